// The explorer. The page's state holds its `layer`, the pinned `unit`, and in 3-D the input's `slice`.
// A unit under the pointer is only a preview, and never enters the state.
page.ready(() => {
  const part = (name) => document.getElementById(`explorer-${name}`);
  if (!part("data")) return;
  const data = JSON.parse(part("data").textContent);
  const select = part("layer");
  const fields = page.all(".explorer-unit");
  const dims = fields.length;
  const noun = ["sample", "pixel", "voxel"][dims - 1];
  const axisNouns = [["sample"], ["row", "column"], ["slice", "row", "column"]][dims - 1];
  const [units, input, closeUp, side] = ["units", "input", "close-up", "side"].map((name) => part(name) && new Board(part(name)));
  const STEPS = { pinned: 12_000_000, preview: 1_500_000 }; // about a second, and a tenth

  const layersBySize = {};
  let chosen = null; // {layers, layer, unit}, from the state
  let preview = null; // a unit
  let picture = null;

  // What the state chooses.

  const clamped = (index, length) => Math.min(Math.max(Math.floor(Number(index)) || 0, 0), length - 1);
  const inside = (unit, layer) => layer.size.map((length, axis) => clamped(unit[axis], length));

  function choose(state) {
    const layers = (layersBySize[state.size] ??= footprints.layersOf(data[state.size]));
    const offered = layers.slice(1);
    const layer = offered.find((it) => it.name === state.layer) ?? offered.findLast((it) => it.field !== null) ?? offered[0];
    return layer && { layers, layer, unit: inside(state.unit?.split(",") ?? layer.size.map((length) => length / 5), layer) };
  }

  function pin(unit, { layer = chosen.layer, push = false } = {}) {
    preview = null;
    page.set({ layer: layer.name, unit: inside(unit, layer).join(), slice: "", at: "explorer" }, { push });
    draw();
  }

  // The unit keeps its relative place from one layer to the next.
  function pickLayer(place, push) {
    const layer = chosen.layers[1 + clamped(place - 1, chosen.layers.length - 1)];
    pin(layer.size.map((length, axis) => ((chosen.unit[axis] + 0.5) / chosen.layer.size[axis]) * length), { layer, push });
  }

  const pickSlice = (slice, push) => page.set({ slice: clamped(slice, chosen.layers[0].size[0]), at: "explorer" }, { push });

  // What a unit reads. The pinned one is kept, since every preview ends in it.

  const lastFound = {};

  function find(unit, kind) {
    const { layers, layer } = chosen;
    const kept = Object.values(lastFound).find((it) => it.layer === layer && it.unit.join() === unit.join() && [kind, "pinned"].includes(it.kind));
    if (kept) return kept;
    const { direct, withContext } = footprints.read(layers, layer, unit, STEPS[kind]);
    const pixels = direct?.pixels ?? [];
    const box = regions.bounds(pixels);
    const area = box.reduce((product, [first, end]) => product * (end - first), 1);
    const isBound = Boolean(layer.doubt || direct?.coarse);
    return (lastFound[kind] = { kind, layer, unit, direct, withContext, pixels, box, area, isBound, count: regions.count(pixels) });
  }

  // Words.

  const figure = (count) => count.toLocaleString("en-US");
  const counted = (count) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

  function shapeWords({ pixels, box, count, area }) {
    if (count === area) return "";
    if (regions.hasHoles(pixels)) return "with holes between them";
    const widths = new Set(pixels.map((band) => JSON.stringify(regions.bounds(band.inner))));
    return dims === 2 && widths.size === 2 && widths.has(JSON.stringify(box.slice(1))) ? "in a cross" : "with no holes, but short of the corners";
  }

  function readSentence(found) {
    const { layer, unit, direct, box, count, area, isBound } = found;
    const subject = `${preview ? "Preview: unit" : "Unit"} ${unit.join(", ")} of ${layer.name}`;
    if (!direct) return `${subject} is too irregular for this page, so nothing is drawn. The command rfreport locate gives its box.`;
    if (!count) return `${subject} reads no ${noun} of the input${found.withContext?.pixels.length ? " directly" : ""}.`;
    const spans = box.map(([first, end], axis) => (end - first > 1 ? `${axisNouns[axis]}s ${first} to ${end - 1}` : `${axisNouns[axis]} ${first}`));
    const where = spans.join(", ") + (dims > 1 ? ` (${box.map(([first, end]) => end - first).join("x")})` : "");
    if (isBound) return `${subject} reads at most ${counted(count)}, within ${where}.`;
    if (count === area) return `${subject} reads ${where}: ${count > 1 ? "all " : ""}${counted(count)}.`;
    return `${subject} reads ${figure(count)} of the ${counted(area)} in ${where}, ${shapeWords(found)}.`;
  }

  function contextSentence({ layer, direct, withContext, count }) {
    if (!layer.context || !direct) return layer.context;
    if (!withContext) return `${layer.context} It is too irregular to draw.`;
    const total = regions.count(withContext.pixels);
    if (total === count) return layer.context;
    const isAll = total === chosen.layers[0].size.reduce((product, length) => product * length);
    const amount = layer.contextIsBound || withContext.coarse ? "at most " : isAll ? "all " : "";
    return `${layer.context} With it, the unit depends on ${amount}${counted(total)}.`;
  }

  function remarks(found) {
    const { layer, kind } = found;
    const { layer: named, unit: typed, size } = page.state;
    const others = found.withContext?.furtherInputs ?? [];
    const remedy = kind === "preview" ? "Pin the unit for a closer look." : "The command rfreport locate counts them.";
    return [
      named && named !== layer.name && `${named} has no size at ${size}, so this is ${layer.name}.`,
      typed && typed !== chosen.unit.join() && `${layer.name} has no unit ${typed} at ${size}, so the nearest is pinned.`,
      found.direct?.coarse && `This is an upper bound: the ${noun}s are too scattered to follow one by one. ${remedy}`,
      layer.doubt,
      contextSentence(found),
      layer.windows,
      others.length && `It also reads ${others.join(", ")}, which ${others.length > 1 ? "are" : "is"} not drawn.`,
      layer.field === null ? "The layer has no local field." : `The layer's field is ${layer.field || "unknown"}.`,
    ].filter(Boolean);
  }

  // A long name may break between its parts.
  function say(element, text) {
    const pieces = text.split(/(?<=[._/:])(?=\p{L})/u);
    element.replaceChildren(...pieces.flatMap((piece) => [document.createElement("wbr"), piece]).slice(1));
  }

  // Drawing.

  const plane = (sides) => [[0, 1], ...sides].slice(-2);
  const whole = (size) => size.map((length) => [0, length]);
  const cell = (unit) => plane(unit.map((index) => [index, index + 1]));

  // Typing is not interrupted while the field is empty, or holds another spelling of the same number.
  function fill(field, value, length) {
    field.max = length - 1;
    if (field !== document.activeElement || (field.value && Number(field.value) !== value)) field.value = value;
  }

  // Unless the reader chose one, the slice that is read nearest to the middle of the box.
  function sliceShown({ pixels, box }) {
    if (page.state.slice && !preview) return clamped(page.state.slice, chosen.layers[0].size[0]);
    const middle = pixels.length ? Math.floor((box[0][0] + box[0][1] - 1) / 2) : 0;
    return Math.max(middle, pixels.find((band) => band.end > middle)?.first ?? 0);
  }

  // `flat` takes a region to the board's plane. Returns whether some cell is only partly read.
  function paint(board, found, flat, laid) {
    if (laid) board.lay(laid, chosen.layers[0].size.slice(-2));
    if (hasContext(found)) board.paint(flat(found.withContext.pixels), "--good", 0.25);
    const anyPartly = board.paint(flat(found.pixels), found.isBound ? "--edge" : "--accent-mid", laid ? 0.6 : 1);
    board.rule();
    return anyPartly;
  }

  const hasContext = ({ withContext, direct, count }) => Boolean(withContext) && withContext !== direct && regions.count(withContext.pixels) > count;

  function drawInput(found) {
    const { size } = chosen.layers[0];
    const { box } = found;
    const slice = dims === 3 ? sliceShown(found) : 0;
    const flat = (region) => [[{ first: 0, end: 1, inner: region }], region, regions.slice(region, slice)][dims - 1];
    const inSlice = dims === 3 ? `, slice ${slice}` : "";
    input.open(plane(whole(size)), `The input, ${dims > 1 ? page.state.size : counted(size[0])}${inSlice}`, dims === 1);
    input.outline(part("box"), box.length && plane(box));
    const partly = [paint(input, found, flat, picture)];
    closeUp.open(plane(box.length ? box : whole(size)), box.length ? `The box, enlarged${inSlice}` : "No box", dims === 1);
    closeUp.element.classList.toggle("empty", !box.length);
    if (box.length) partly.push(paint(closeUp, found, flat, picture));
    if (side) {
      side.open(whole([size[0], size[2]]), "From above: slices by columns");
      side.outline(part("cut"), [[slice, slice + 1], [0, size[2]]]);
      partly.push(paint(side, found, (region) => regions.mapped(region, regions.flattened)));
      fill(part("slice"), slice, size[0]);
    }
    const keys = { read: !found.isBound, bound: found.isBound, context: hasContext(found), partly: partly.includes(true) && found.count < found.area };
    for (const key of page.all("#explorer [data-key]")) key.hidden = !keys[key.dataset.key];
  }

  function draw() {
    for (const it of page.all("#explorer .when-sized")) it.hidden = !chosen;
    if (!chosen) {
      part("answer").textContent = "No layer has a size at this input.";
      return;
    }
    const { layer, unit } = chosen;
    select.value = layer.name;
    fields.forEach((field, axis) => fill(field, unit[axis], layer.size[axis]));
    units.open(plane(whole(layer.size)), `${layer.size.join("x")} units${dims === 3 ? `, slice ${unit[0]}` : ""}`, dims === 1);
    units.rule();
    units.outline(part("unit"), cell(unit));
    units.outline(part("preview"), preview && cell(preview));
    const found = preview ? find(preview, "preview") : find(unit, "pinned");
    drawInput(found);
    say(part("answer"), readSentence(found));
    say(part("remarks"), remarks(found).join(" "));
    part("remove")?.toggleAttribute("hidden", !picture);
  }

  let drawnState = "";
  page.watch((state) => {
    const own = JSON.stringify([state.size, state.layer, state.unit, state.slice]);
    if (own === drawnState) return;
    drawnState = own;
    const before = chosen?.layers;
    [chosen, preview] = [choose(state), null];
    if (chosen && chosen.layers !== before) select.replaceChildren(...chosen.layers.slice(1).map(({ name }) => new Option(name, name)));
    draw();
  });
  // A canvas follows neither its size nor the theme by itself.
  window.addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

  // Controls.

  select.addEventListener("change", () => pickLayer(select.selectedIndex + 1, true));
  fields.forEach((field, axis) => field.addEventListener("input", () => field.value && pin(chosen.unit.with(axis, field.value))));
  part("slice")?.addEventListener("input", ({ target }) => target.value && pickSlice(target.value));
  part("side")?.addEventListener("click", (event) => pickSlice(side.cellAt(event)[0], true));
  for (const field of page.all('#explorer [type="number"]')) field.addEventListener("blur", draw);

  const unitAt = (event) => [chosen.unit[0], ...units.cellAt(event)].slice(-dims);

  function showPreview(unit) {
    const next = unit?.join() === chosen.unit.join() ? null : unit;
    if (next?.join() === preview?.join()) return;
    preview = next;
    draw();
  }

  // A finger that scrolls the page cancels its pointer, and so pins nothing.
  let pressed = false;
  units.element.addEventListener("pointerdown", (event) => (pressed = event.button === 0));
  units.element.addEventListener("pointermove", (event) => showPreview(unitAt(event)));
  units.element.addEventListener("pointerup", (event) => {
    if (pressed) pin(unitAt(event), { push: true });
    pressed = false;
  });
  units.element.addEventListener("pointerleave", () => {
    pressed = false;
    showPreview(null);
  });

  // For each key: the axis, counted from the last, and the direction.
  const MOVES = { ArrowLeft: [1, -1], ArrowRight: [1, 1], ArrowUp: [2, -1], ArrowDown: [2, 1], PageUp: [3, -1], PageDown: [3, 1] };
  units.element.addEventListener("keydown", (event) => {
    const { key, altKey, ctrlKey, metaKey } = event;
    const isBracket = key === "[" || key === "]";
    // With a modifier a key is the browser's, but many keyboards need AltGr or Option to type a bracket.
    if (metaKey || (isBracket ? ctrlKey && !altKey : ctrlKey || altKey)) return;
    const [fromLast, direction] = MOVES[key] ?? [];
    const { layer, unit } = chosen;
    if (fromLast <= dims) pin(unit.with(-fromLast, unit.at(-fromLast) + direction * (event.shiftKey ? 10 : 1)));
    else if (key === "Home" || key === "End") pin(layer.size.map((length) => (key === "End" ? length : 0)));
    else if (isBracket) pickLayer(layer.place + (key === "]" ? 1 : -1));
    else return;
    event.preventDefault();
  });

  // A picture of the reader's own.

  async function usePicture(file) {
    try {
      picture = file && (await createImageBitmap(file));
      part("picture-fault").hidden = true;
    } catch {
      part("picture-fault").hidden = false;
    }
    part("file").value = ""; // so that the same file can be chosen again
    draw();
  }

  if (dims === 1) return;
  part("file").addEventListener("change", ({ target }) => target.files[0] && usePicture(target.files[0]));
  part("remove").addEventListener("click", () => {
    part("file").focus();
    usePicture(null);
  });
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.getElementById("explorer").addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      input.element.classList.toggle("over", name === "dragover");
      if (name === "drop") usePicture(event.dataTransfer.files[0]);
    });
  }
});
