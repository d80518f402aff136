// A table that sorts and filters, from the markup of parts/sortable.html.j2. table.js sets up the three that there are.
//
// Its keys in the page's state start with its name: `layers.filter`, `layers.sort` (`macs`, or `-macs` for the
// largest first), `layers.maybe`, and those that table.js adds.
const PHONE = matchMedia("screen and (max-width: 40rem)");
const counted = new Intl.NumberFormat("en", { maximumFractionDigits: 15 });

class Sortable {
  #tables = new Map(); // by input size
  #drawn = "";
  #afterTyping = null;

  // `load()` gives the `{element, values}` of the size that is shown. `show(table, view)` puts the rows on the page.
  constructor(root, { load, show }) {
    Object.assign(this, { root, load, show, name: root.dataset.sortable, columns: JSON.parse(root.dataset.columns) });
    this.headed = this.columns.filter((column) => column.head);
    for (const control of page.all("[data-key]", root)) control.addEventListener("input", () => this.#take(control));
    this.part("reset").addEventListener("click", () => {
      this.set(Object.fromEntries(Object.keys(this.state).map((key) => [key, ""])));
      this.table.element.parentElement.focus({ preventScroll: true });
    });
    page.watch(() => this.#draw());
    PHONE.addEventListener("change", () => this.#draw());
    for (const event of ["scroll", "resize"]) window.addEventListener(event, () => this.#keepHeadsInView(), { passive: true });
    window.addEventListener("beforeprint", () => this.#measureForPaper());
    matchMedia("print").addEventListener("change", () => this.#measureForPaper());
  }

  part(name) {
    return this.root.querySelector(`[data-part="${name}"]`);
  }

  // This table's share of the page's state.
  get state() {
    const own = Object.entries(page.state).filter(([key]) => key.startsWith(`${this.name}.`));
    return Object.fromEntries(own.map(([key, value]) => [key.slice(this.name.length + 1), value]));
  }

  set(changes, { push = true, at = this.root.id } = {}) {
    const named = Object.entries(changes).map(([key, value]) => [`${this.name}.${key}`, value]);
    page.set({ ...Object.fromEntries(named), at }, { push });
  }

  // The table at the size that is shown. It is read when it is first needed.
  get table() {
    if (!this.#tables.has(page.state.size)) {
      const { element, values } = this.load();
      const isSearched = (_, place) => this.columns[place].searched;
      const rows = values.map((values) => ({ values, text: values.filter(isSearched).join("\n").toLowerCase() }));
      this.#wireHeads(element);
      this.#tables.set(page.state.size, { element, rows });
    }
    return this.#tables.get(page.state.size);
  }

  // A run of typing is one step for Back.
  #take(control) {
    const value = control.type === "checkbox" ? (control.checked ? "yes" : "") : control.value;
    const isTyping = control.type === "search";
    this.set({ [control.dataset.key]: value }, { push: !isTyping || page.state !== this.#afterTyping });
    if (isTyping) this.#afterTyping = page.state;
  }

  // A click sorts figures from the largest and text from A; the second reverses that, and the third undoes it.
  #wireHeads(element) {
    for (const head of page.all("th[data-column]:not(:has(button))", element)) {
      const { key, kind } = this.headed[head.dataset.column];
      const cycle = kind === "text" ? [key, `-${key}`, ""] : [`-${key}`, key, ""];
      asButton(head, () => {
        this.set({ sort: cycle[cycle.indexOf(this.state.sort) + 1] });
        if (element.getBoundingClientRect().top < 0) this.part("filter").scrollIntoView();
      });
    }
  }

  #draw() {
    const wanted = JSON.stringify([page.state.size, this.state, PHONE.matches]);
    if (wanted === this.#drawn) return;
    this.#drawn = wanted;
    const view = this.#view();
    const lines = this.show(this.table, view);
    for (const line of [this.table.element.tHead.rows[0], ...lines]) this.#arrange(line);
    this.#drawControls(view);
    requestAnimationFrame(() => this.#keepHeadsInView());
  }

  // `ordered` are all the rows, and `shown` those that pass, of which `doubtful` may not.
  #view() {
    const { filter = "", kind = "", sort = "", maybe } = this.state;
    const { rows } = this.table;
    const column = this.headed.find(({ key }) => key === sort.replace(/^-/, ""));
    const sign = sort.startsWith("-") ? -1 : 1;
    const ordered = column ? query.sorted(rows, this.columns, column, sign) : rows;
    const { verdict, problems, isEmpty } = query.filter(`${kind} ${filter}`, this.columns, rows);
    if (sort && !column) problems.push(`There is no column “${sort.replace(/^-/, "")}” to sort by.`);
    const verdicts = new Map(ordered.map((row) => [row, verdict(row)]));
    const doubtful = new Set(ordered.filter((row) => verdicts.get(row) === query.MAYBE));
    const shown = new Set(ordered.filter((row) => verdicts.get(row) >= (maybe ? query.MAYBE : query.YES)));
    return { ordered, shown, doubtful, problems, isFiltered: !isEmpty, sorting: column && { column, sign } };
  }

  #drawControls({ ordered, shown, doubtful, problems, isFiltered, sorting }) {
    for (const control of page.all("[data-key]", this.root)) {
      const value = this.state[control.dataset.key] ?? "";
      if (control.type === "checkbox") control.checked = Boolean(value);
      else if (control.value !== value) control.value = value;
    }
    for (const head of page.all("th[data-column]", this.table.element)) {
      const isSorted = this.headed[head.dataset.column] === sorting?.column;
      head.ariaSort = isSorted ? (sorting.sign > 0 ? "ascending" : "descending") : null;
    }
    const count = isFiltered && `${counted.format(shown.size)} of ${counted.format(ordered.length)} rows`;
    const order = sorting && `${count ? "sorted" : "Sorted"} by ${sorting.column.head}, ${directionOf(sorting)}`;
    this.part("status").textContent = [count, order].filter(Boolean).join(", ");
    this.part("status").dataset.filter = isFiltered ? [this.state.kind, this.state.filter].join(" ").trim() : "";
    this.part("problems").textContent = problems.join(" ");
    this.part("filter").ariaInvalid = problems.length > 0;
    this.part("reset").hidden = !["filter", "kind", "sort"].some((key) => this.state[key]);
    this.part("maybe").hidden = !doubtful.size;
    this.part("doubtful").textContent = counted.format(doubtful.size);
  }

  // On a phone the main columns come first, since the others need scrolling to.
  #arrange(line) {
    if (PHONE.matches === Boolean(line.usualCells)) return;
    const cells = line.usualCells ?? [...line.cells].slice(-this.headed.length);
    const areMain = (wanted) => cells.filter((_, place) => this.headed[place].main === wanted);
    line.append(...(PHONE.matches ? [...areMain(true), ...areMain(false)] : cells));
    line.usualCells = PHONE.matches ? cells : null;
  }

  // Heads cannot stick to the window from inside a box that scrolls sideways, so there they are moved by hand.
  #keepHeadsInView() {
    const { element } = this.table;
    let drop = 0;
    if (element.parentElement.dataset.more) {
      const { top, height } = element.getBoundingClientRect();
      const barHeight = document.querySelector("body > nav")?.getBoundingClientRect().bottom ?? 0;
      drop = Math.min(Math.max(barHeight, 0) - top, height - element.tHead.offsetHeight);
    }
    element.tHead.style.setProperty("--drop", `${Math.max(drop, 0)}px`);
  }

  // Paper cannot scroll, so the stylesheet sets the font by the least width of the table, in ems.
  #measureForPaper() {
    const { element } = this.table;
    element.classList.add("narrowest");
    const ems = element.offsetWidth / parseFloat(getComputedStyle(element).fontSize);
    element.classList.remove("narrowest");
    element.style.setProperty("--ems", ems);
  }
}

function directionOf({ column, sign }) {
  const [ascending, descending] = { text: ["A to Z", "Z to A"], flag: ["no first", "yes first"] }[column.kind] ?? ["smallest first", "largest first"];
  return sign > 0 ? ascending : descending;
}

function asButton(cell, work) {
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.append(...cell.childNodes);
  button.addEventListener("click", work);
  cell.append(button);
  return button;
}
