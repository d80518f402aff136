// The explorer. Every box comes from the tables that rfreport/report/explorer.py writes; this only looks them up.
page.ready(() => {
  const part = (name) => document.getElementById(`explorer-${name}`);
  if (!part("data")) return;
  const data = JSON.parse(part("data").textContent);
  const [select, units, input, answer] = ["layer", "units", "input", "answer"].map(part);
  const numbers = page.all(".explorer-unit");
  const dims = numbers.length;
  const nouns = [["samples"], ["rows", "columns"], ["slices", "rows", "columns"]][dims - 1];
  let layer = null; // {name, size, field, terms, remark}
  let unit = [];

  // Runs hold a difference between neighbours, then how often it repeats.
  function unpacked(runs, index) {
    let value = 0;
    for (let at = 0, left = index + 1; left > 0; left -= runs[at + 1], at += 2) value += runs[at] * Math.min(left, runs[at + 1]);
    return value;
  }

  // The table leaves out `laps` repeats of one period. A first pixel of -1 means that none is read.
  function lookUp([head, period, steps, laps, low, high], index) {
    const lap = Math.min(Math.max(Math.floor((index - head) / period), 0), laps);
    const moves = index < head + (laps + 1) * period ? lap : 0;
    const [first, last] = [low, high].map((runs) => unpacked(runs, index - lap * period));
    return first < 0 ? null : [first + moves * steps[0], last + moves * steps[1]];
  }

  function box() {
    const { bounds } = data[page.size];
    const boxes = layer.terms
      .map((term) => term.map((place, axis) => lookUp(bounds[place], unit[axis])))
      .filter((sides) => sides.every(Boolean));
    const ends = (axis, end) => boxes.map((sides) => sides[axis][end]);
    return boxes.length ? unit.map((_, axis) => [Math.min(...ends(axis, 0)), Math.max(...ends(axis, 1))]) : [];
  }

  function place(mark, sides, size) {
    mark.hidden = !sides.length;
    const properties = [["left", "width"], ["top", "height"]];
    sides.slice(-2).reverse().forEach(([first, last], index) => {
      const [start, extent] = properties[index];
      mark.style[start] = `${(100 * first) / size.at(-1 - index)}%`;
      mark.style[extent] = `${(100 * (last - first + 1)) / size.at(-1 - index)}%`;
    });
  }

  function shape(board, size) {
    const [height, width] = [1, ...size].slice(-2);
    board.style.aspectRatio = dims > 1 ? `${width} / ${height}` : "";
    board.style.backgroundSize = `${100 / width}% ${100 / height}%`;
    board.classList.toggle("gridded", Math.max(height, width) <= 64);
  }

  function move(to) {
    const { size } = data[page.size];
    unit = to.map((index, axis) => Math.min(Math.max(Math.floor(index) || 0, 0), layer.size[axis] - 1));
    numbers.forEach((number, axis) => {
      if (number !== document.activeElement || (number.value && Number(number.value) !== unit[axis])) number.value = unit[axis];
    });
    const sides = layer.terms ? box() : [];
    place(part("unit"), unit.map((index) => [index, index]), layer.size);
    place(part("box"), sides, size);
    if (dims === 3) place(part("depth"), sides.slice(0, 1), size.slice(0, 1));
    answer.dataset.box = layer.terms ? JSON.stringify(sides) : "";
    const read = sides.map(([first, last], axis) => `${nouns[axis]} ${first} to ${last}`).join(", ");
    const extent = sides.map(([first, last]) => last - first + 1).join("x");
    const field = layer.field ? `The layer's field is ${layer.field === "–" ? "unknown" : layer.field}.` : "The layer has no local field.";
    const said = sides.length ? `reads ${read} (${extent})` : layer.terms?.length ? "reads no input" : "reads only further inputs";
    const subject = `Unit ${unit.join(", ")} of ${layer.name}`;
    answer.textContent = layer.terms ? `${subject} ${said}. ${field} ${layer.remark}`.trim() : `${subject} is too irregular for this page; rfreport locate gives its box.`;
  }

  // The unit keeps its relative place from one layer to the next.
  function pick(index) {
    const { layers } = data[page.size];
    select.selectedIndex = Math.min(Math.max(index, 0), layers.length - 1);
    const [name, size, field, remark, terms] = layers[select.selectedIndex];
    const to = size.map((length, axis) => (layer ? ((unit[axis] + 0.5) / layer.size[axis]) * length : length / 5));
    layer = { name, size, field, terms, remark };
    numbers.forEach((number, axis) => (number.max = size[axis] - 1));
    part("units-title").textContent = `${size.join("x")} units of ${name}`;
    shape(units, size);
    move(to);
  }

  const placeOf = (name) => data[page.size].layers.findIndex((it) => it[0] === name);

  page.hear("size", () => {
    const { layers, size } = data[page.size];
    for (const it of page.all("#explorer .controls, #explorer .boards, #explorer-help")) it.hidden = !layers.length;
    answer.textContent = "No layer has a size at this input.";
    if (!layers.length) return;
    select.replaceChildren(...layers.map(([name]) => new Option(name, name)));
    part("input-title").textContent = `The input, ${page.size}`;
    shape(input, size);
    const same = placeOf(layer?.name);
    pick(same >= 0 ? same : layers.findLastIndex(([, , field]) => field));
  });
  page.hear("row", (row) => {
    const index = placeOf(row.querySelector("a").textContent);
    if (index >= 0) pick(index);
  });
  select.addEventListener("change", () => pick(select.selectedIndex));
  for (const number of numbers) number.addEventListener("input", () => move(numbers.map((it) => Number(it.value))));

  function point(event) {
    const { left, top, width, height } = units.getBoundingClientRect();
    const shares = [(event.clientY - top) / height, (event.clientX - left) / width];
    move(unit.map((index, axis) => (axis < dims - 2 ? index : shares.at(axis - dims) * layer.size[axis])));
  }
  units.addEventListener("pointerdown", point);
  units.addEventListener("pointermove", point);

  // For each key: the axis, counted from the last, and the direction.
  const steps = { ArrowLeft: [1, -1], ArrowRight: [1, 1], ArrowUp: [2, -1], ArrowDown: [2, 1], PageUp: [3, -1], PageDown: [3, 1] };
  units.addEventListener("keydown", (event) => {
    const [fromLast, direction] = steps[event.key] ?? [];
    const stride = direction * (event.shiftKey ? 10 : 1);
    if (fromLast <= dims) move(unit.map((index, axis) => index + (axis === dims - fromLast ? stride : 0)));
    else if (event.key === "Home" || event.key === "End") move(layer.size.map((length) => (event.key === "End" ? length : 0)));
    else if (event.key === "[" || event.key === "]") pick(select.selectedIndex + (event.key === "]" ? 1 : -1));
    else return;
    event.preventDefault();
  });

  async function show(file) {
    const canvas = part("picture");
    try {
      const picture = await createImageBitmap(file);
      Object.assign(canvas, { width: picture.width, height: picture.height, hidden: false });
      canvas.getContext("2d").drawImage(picture, 0, 0);
    } catch {
      answer.textContent = "That is not a picture that this browser can read; try a PNG or a JPEG.";
    }
  }
  part("file")?.addEventListener("change", ({ target }) => target.files[0] && show(target.files[0]));
  for (const name of dims > 1 ? ["dragover", "dragleave", "drop"] : []) {
    document.getElementById("explorer").addEventListener(name, (event) => {
      event.preventDefault();
      input.classList.toggle("over", name === "dragover");
      if (name === "drop") show(event.dataTransfer.files[0]);
    });
  }
});
