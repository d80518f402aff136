// What one unit reads, found by following it back through the tables of taps that rfreport/report/explorer.py writes.
// All that is known of ops, padding and branches is in those tables; rfreport/geometry/tap_tables.py explains them.
const footprints = (() => {
  const { block, union, unionOf, shifted, clipped, repeated } = regions;

  // A packed column holds each difference between neighbours, then how often it repeats.
  function unpacked(column) {
    const values = [];
    for (let at = 0, value = 0; at < column.length; at += 2) {
      for (let left = column[at + 1]; left > 0; left -= 1) values.push((value += column[at]));
    }
    return values;
  }

  function tableOf([period, step, spacing, behind, ahead, onwardSpacing, ...columns]) {
    const [units, firsts, counts, before, after] = columns.map(unpacked);
    const runs = [];
    units.forEach((unit, row) => (runs[unit] ??= []).push({ first: firsts[row], count: counts[row] }));
    return { period, step, spacing, runs, before, after, behind, ahead, onwardSpacing };
  }

  // The layers at one size, from the input on. A branch with no tables reads its source unit for unit.
  function layersOf(data) {
    const tables = data.tables.map(tableOf);
    const layers = data.layers.map(([name, size, notes, field], place) => ({ name, size, field, place, ...data.notes[notes] }));
    data.layers.forEach(([, , , , branches], place) => {
      layers[place].branches = branches.map(([source, direct, ...own]) => ({ source: layers[source], direct, tables: own.map((it) => tables[it]) }));
    });
    return layers;
  }

  // The steps through one table, on a region's first axis.

  function tapsOfUnits(first, end, inner, { period, step, spacing, runs }) {
    const parts = [];
    regions.spend(end - first);
    for (let unit = first; unit < end; unit += 1) {
      for (const run of runs[unit % period] ?? []) {
        const start = run.first + Math.floor(unit / period) * step;
        const [width, copies] = spacing === 1 ? [run.count, 1] : [1, run.count];
        parts.push(repeated([{ first: start, end: start + width, inner }], copies, spacing));
      }
    }
    return unionOf(parts);
  }

  // Only one period of units is listed, however long the band, and what is left over at its end.
  function tapsOfBand({ first, end, inner }, table) {
    const laps = Math.floor((end - first) / table.period);
    const whole = laps ? repeated(tapsOfUnits(first, first + table.period, inner, table), laps, table.step) : [];
    return union(whole, tapsOfUnits(first + laps * table.period, end, inner, table));
  }

  function taps(units, table) {
    if (table.period > 1 || table.step !== 1) return unionOf(units.map((band) => tapsOfBand(band, table)));
    // Most layers have no stride, so all bands move as one.
    return unionOf((table.runs[0] ?? []).map((run) => repeated(shifted(units, run.first), run.count, table.spacing)));
  }

  function samplesRead(units, table, length) {
    const read = taps(units, table);
    const parts = [clipped(read, 0, length)];
    const land = (sample, tap) => sample >= 0 && parts.push(shifted(clipped(read, tap, tap + 1), sample - tap));
    if (read[0]?.first < 0) table.before.forEach((sample, out) => land(sample, -1 - out));
    if (read.at(-1)?.end > length) table.after.forEach((sample, out) => land(sample, length + out));
    let samples = unionOf(parts);
    const copies = Math.ceil(length / table.onwardSpacing);
    if (table.behind) samples = clipped(repeated(samples, copies, -table.onwardSpacing), 0, length);
    if (table.ahead) samples = clipped(repeated(samples, copies, table.onwardSpacing), 0, length);
    return samples;
  }

  function through(units, { source, tables }) {
    if (tables.includes(undefined)) regions.spend(Infinity); // a table was too long for the page
    const known = new Map();
    function from(axis, region) {
      if (!known.has(region)) {
        regions.spend(region.length);
        const inside = axis + 1 < tables.length ? regions.mapped(region, (inner) => from(axis + 1, inner)) : region;
        known.set(region, samplesRead(inside, tables[axis], source.size[axis]));
      }
      return known.get(region);
    }
    return tables.length ? from(0, units) : units;
  }

  // The pixels of the input, and the names of further inputs that are read. Without context, this is the footprint:
  // branches that read the whole input are left out wherever a layer has another, and so are a norm's statistics.
  // A coarse walk follows each axis alone, which is quick, and gives an upper bound.
  function walk(layers, start, unit, { withContext, coarse }) {
    const wanted = new Map([[start, block(unit.map((index) => [index, index + 1]))]]);
    const furtherInputs = [];
    for (const layer of layers.slice(1, start.place + 1).reverse()) {
      let units = wanted.get(layer);
      if (!units?.length) continue;
      wanted.delete(layer);
      if (layer.isInput) furtherInputs.unshift(layer.name);
      if (withContext && layer.globalStatistics) units = block(layer.size.map((length) => [0, length]));
      for (const branch of layer.branches.filter((it) => it.direct || withContext)) {
        const samples = union(wanted.get(branch.source) ?? [], through(units, branch));
        wanted.set(branch.source, coarse ? regions.crossed(samples) : samples);
      }
    }
    return { pixels: wanted.get(layers[0]) ?? [], furtherInputs, coarse };
  }

  // A walk without context and one with it. Either is null where even a coarse one takes too many steps.
  function read(layers, layer, unit, steps) {
    const attempt = (withContext, coarse) => regions.within(steps, () => walk(layers, layer, unit, { withContext, coarse }));
    const best = (withContext) => attempt(withContext, false) ?? attempt(withContext, true);
    const direct = best(false);
    return { direct, withContext: direct && layer.context ? best(true) : direct };
  }

  return { layersOf, read };
})();
