// The explorer's boards. Each shows a part of a plane in its true proportions, and paints regions on it.
// A view is the first index and the end of the rows that are shown, then those of the columns.
class Board {
  static MOST_OBLONG = 24; // a board that is more so could not be seen or pointed at
  static LEAST_RULED = 7; // CSS pixels in a cell that has lines around it

  constructor(element) {
    this.element = element;
    this.canvas = element.querySelector("canvas");
    this.context = this.canvas.getContext("2d");
  }

  // Clear it for a new view. A signal's one row is as high as the stylesheet says.
  open(view, title, isSignal) {
    this.view = view;
    this.sides = view.map(([first, end]) => end - first);
    const ratio = this.sides[1] / this.sides[0];
    const shown = Math.min(Math.max(ratio, 1 / Board.MOST_OBLONG), Board.MOST_OBLONG);
    this.element.style.setProperty("--ratio", shown);
    this.element.closest("figure").querySelector("figcaption").textContent = shown === ratio || isSignal ? title : `${title}, not to scale`;
    const { width, height } = this.element.getBoundingClientRect();
    [this.canvas.width, this.canvas.height] = [width, height].map((side) => Math.max(Math.round(side * devicePixelRatio), 1));
    this.dots = [this.canvas.height, this.canvas.width];
  }

  colour(name) {
    return getComputedStyle(this.element).getPropertyValue(name);
  }

  // `size` is that of the whole plane, over which the picture is stretched.
  lay(picture, size) {
    const [[top], [left]] = this.view;
    const [down, across] = this.dots.map((dots, axis) => dots / this.sides[axis]);
    this.context.drawImage(picture, -left * across, -top * down, size[1] * across, size[0] * down);
  }

  // Where the screen has fewer dots than the view has pixels, a cell stands for several. One that is only partly
  // read is paler, and never so pale or so strong as to pass for unread or for full. Returns whether there is any.
  paint(region, colour, opacity) {
    const [high, wide] = this.sides.map((side, axis) => Math.ceil(side / this.dots[axis]));
    const [rows, columns] = [Math.ceil(this.sides[0] / high), Math.ceil(this.sides[1] / wide)];
    const counts = new Float64Array(rows * columns);
    for (const band of regions.clipped(region, ...this.view[0])) {
      const line = new Float64Array(columns);
      for (const run of regions.clipped(band.inner, ...this.view[1])) this.share(run, 1, wide, (column, pixels) => (line[column] += pixels));
      this.share(band, 0, high, (row, lines) => line.forEach((pixels, column) => (counts[row * columns + column] += pixels * lines)));
    }
    const cells = new ImageData(columns, rows);
    let anyPartly = false;
    counts.forEach((count, at) => {
      if (!count) return;
      const area = Math.min(high, this.sides[0] - Math.floor(at / columns) * high) * Math.min(wide, this.sides[1] - (at % columns) * wide);
      anyPartly ||= count < area;
      cells.data[4 * at + 3] = 255 * opacity * (count < area ? 0.3 + (0.45 * count) / area : 1);
    });
    const stencil = new OffscreenCanvas(columns, rows).getContext("2d");
    stencil.putImageData(cells, 0, 0);
    Object.assign(stencil, { globalCompositeOperation: "source-in", fillStyle: this.colour(colour) }).fillRect(0, 0, columns, rows);
    this.context.imageSmoothingEnabled = false;
    this.context.drawImage(stencil.canvas, 0, 0, (this.dots[1] * columns * wide) / this.sides[1], (this.dots[0] * rows * high) / this.sides[0]);
    return anyPartly;
  }

  // Tell each cell on an axis how many of a band's indices it holds.
  share(band, axis, perCell, take) {
    const [first, end] = [band.first - this.view[axis][0], band.end - this.view[axis][0]];
    for (let cell = Math.floor(first / perCell); cell * perCell < end; cell += 1) {
      take(cell, Math.min(end, (cell + 1) * perCell) - Math.max(first, cell * perCell));
    }
  }

  // Lines between the cells, where those are large enough.
  rule() {
    const [down, across] = this.dots.map((dots, axis) => dots / this.sides[axis]);
    if (Math.min(down, across) < Board.LEAST_RULED * devicePixelRatio) return;
    this.context.fillStyle = this.colour("--paper");
    for (let row = 1; row < this.sides[0]; row += 1) this.context.fillRect(0, Math.round(row * down), this.dots[1], 1);
    for (let column = 1; column < this.sides[1]; column += 1) this.context.fillRect(Math.round(column * across), 0, 1, this.dots[0]);
  }

  // Set an outline on some rows and columns, or hide it.
  outline(mark, sides) {
    mark.hidden = !sides?.length;
    if (mark.hidden) return;
    const percent = (length, axis) => `${(100 * length) / this.sides[axis]}%`;
    const [top, left] = sides.map(([first], axis) => percent(first - this.view[axis][0], axis));
    const [height, width] = sides.map(([first, end], axis) => percent(end - first, axis));
    Object.assign(mark.style, { top, left, height, width });
  }

  // The row and the column under a pointer.
  cellAt({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    const shares = [(clientY - top) / height, (clientX - left) / width];
    return shares.map((share, axis) => Math.min(Math.max(Math.floor(share * this.sides[axis]), 0), this.sides[axis] - 1));
  }
}
