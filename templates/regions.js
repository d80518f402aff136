// Sets of positions on any number of axes, at a cost that follows their outline and never their area.
//
// A region is a list of bands on its first axis, in order and apart. A band holds the indices from `first` up to
// `end`, and `inner`, the region that each of them has on the other axes. On the last axis, `inner` is POINT.
// Bands that touch differ in `inner`, so a set has only one form. Regions are never changed, and share their parts.
const regions = (() => {
  const POINT = Object.freeze([null]);

  class TooIntricate extends Error {}
  let allowance = Infinity;

  // The result of `work`, or null if it takes more than so many steps.
  function within(steps, work) {
    allowance = steps;
    try {
      return work();
    } catch (error) {
      if (error instanceof TooIntricate) return null;
      throw error;
    } finally {
      allowance = Infinity;
    }
  }

  function spend(steps) {
    allowance -= steps;
    if (allowance < 0) throw new TooIntricate();
  }

  // Sides are the first index and the end, on each axis.
  const block = (sides) => sides.reduceRight((inner, [first, end]) => [{ first, end, inner }], POINT);

  function equal(one, other) {
    if (one === other) return true;
    const same = (band, at) => band.first === other[at].first && band.end === other[at].end && equal(band.inner, other[at].inner);
    return one.length === other.length && one.every(same);
  }

  // Add a band to the end of a region that is being built.
  function append(region, first, end, inner) {
    if (first >= end || !inner.length) return;
    const last = region[region.length - 1];
    if (last?.end === first && equal(last.inner, inner)) last.end = end;
    else region.push({ first, end, inner });
  }

  const PAST_THE_END = { first: 2 ** 53, end: 2 ** 53, inner: [] };

  function union(one, other) {
    if (one === other || !other.length) return one;
    if (!one.length) return other;
    spend(one.length + other.length);
    const united = [];
    let [i, j, done] = [0, 0, Math.min(one[0].first, other[0].first)];
    while (i < one.length || j < other.length) {
      const ours = i < one.length ? one[i] : PAST_THE_END;
      const theirs = j < other.length ? other[j] : PAST_THE_END;
      const first = Math.max(done, Math.min(ours.first, theirs.first));
      const inOurs = ours.first <= first;
      const inTheirs = theirs.first <= first;
      done = Math.min(inOurs ? ours.end : ours.first, inTheirs ? theirs.end : theirs.first);
      append(united, first, done, inOurs && inTheirs ? union(ours.inner, theirs.inner) : (inOurs ? ours : theirs).inner);
      if (ours.end === done) i += 1;
      if (theirs.end === done) j += 1;
    }
    return united;
  }

  // By halves, so that no band is copied more often than need be.
  function unionOf(list, from = 0, to = list.length) {
    if (to - from < 2) return list[from] ?? [];
    const middle = (from + to) >> 1;
    return union(unionOf(list, from, middle), unionOf(list, middle, to));
  }

  // These three act on the first axis.

  const shifted = (region, by) => (by ? region.map(({ first, end, inner }) => ({ first: first + by, end: end + by, inner })) : region);

  function clipped(region, from, to) {
    if (!region.length || (region[0].first >= from && region.at(-1).end <= to)) return region;
    const kept = [];
    for (const { first, end, inner } of region) append(kept, Math.max(first, from), Math.min(end, to), inner);
    return kept;
  }

  // So many copies, each `apart` from the last, by doubling.
  function repeated(region, copies, apart) {
    let made = 1;
    while (made < copies && apart) {
      const more = Math.min(made, copies - made);
      region = union(region, shifted(region, more * apart));
      made += more;
    }
    return region;
  }

  // Measures.

  const sum = (region, each) => region.reduce((total, band, at) => total + each(band, at), 0);
  const count = (region) => (region === POINT ? 1 : sum(region, ({ first, end, inner }) => (end - first) * count(inner)));

  // The region as seen along its first axis.
  const flattened = (region) => unionOf([...new Set(region.map((band) => band.inner))]);

  // The sides of the least block that holds it.
  const bounds = (region) => (region === POINT || !region.length ? [] : [[region[0].first, region.at(-1).end], ...bounds(flattened(region))]);

  // Whether some line along an axis leaves the region and enters it again: then there are more entries than lines.
  function hasHoles(region) {
    if (region === POINT) return false;
    if (region.some((band) => hasHoles(band.inner))) return true;
    const entries = sum(region, ({ first, inner }, at) => {
      const before = region[at - 1]?.end === first ? region[at - 1].inner : [];
      return count(union(before, inner)) - count(before);
    });
    return entries > count(flattened(region));
  }

  // The region with each band's `inner` replaced.
  function mapped(region, change) {
    const changed = [];
    for (const { first, end, inner } of region) append(changed, first, end, change(inner));
    return changed;
  }

  // The least region that holds it and is a product of one set for each axis.
  function crossed(region) {
    if (region === POINT || !region.length) return region;
    const inner = crossed(flattened(region));
    return mapped(region, () => inner);
  }

  const slice = (region, index) => region.find(({ first, end }) => first <= index && index < end)?.inner ?? [];

  return { within, spend, block, union, unionOf, shifted, clipped, repeated, mapped, crossed, slice, count, flattened, bounds, hasHoles };
})();
