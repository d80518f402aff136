// The three tables that sortable.js sorts and filters: the layers, the index's networks and a sweep's variants.

// For a table whose rows are in the markup: they are hidden and moved, but never made. Gives each row its `line`.
function showWritten(table, { ordered, shown, doubtful, sorting }) {
  const body = table.element.tBodies[0];
  if (!table.written) {
    table.written = [...body.rows];
    table.written.filter((line) => !line.matches(".stage")).forEach((line, place) => (table.rows[place].line = line));
  }
  const order = sorting && `${sorting.sign} ${sorting.column.key}`;
  if (order !== table.order) {
    const headings = table.written.filter((line) => line.matches(".stage"));
    body.replaceChildren(...(sorting ? [...ordered.map((row) => row.line), ...headings] : table.written));
    table.order = order;
  }
  for (const row of ordered) {
    row.line.hidden = !shown.has(row);
    row.line.classList.toggle("doubtful", doubtful.has(row));
  }
  return ordered.map((row) => row.line);
}

const writtenIn = (element) => ({ element, values: JSON.parse(element.dataset.values) });

// The layers. `layers.folded` is `all`, or the numbers of the folded stages.
page.ready(() => {
  const root = document.querySelector('[data-sortable="layers"]');
  if (!root) return;
  const sortable = new Sortable(root, { load: () => writtenIn(root.querySelector(".current .layers")), show });

  function stagesOf(table) {
    if (table.stages) return table.stages;
    table.stages = [];
    for (const line of table.written) {
      if (!line.matches(".stage")) table.stages.at(-1)?.lines.push(line);
      else {
        const stage = { number: String(table.stages.length + 1), lines: [] };
        stage.button = asButton(line.querySelector("th > div"), () => sortable.set(folding(stage, !isFolded(stage))));
        table.stages.push(stage);
      }
    }
    return table.stages;
  }

  const isFolded = ({ number }) => sortable.state.folded === "all" || Boolean(sortable.state.folded?.split(",").includes(number));

  function folding(stage, folded) {
    const { stages } = sortable.table;
    const numbers = stages.filter((it) => (it === stage ? folded : isFolded(it))).map((it) => it.number);
    return { folded: numbers.length === stages.length ? "all" : numbers.join(",") };
  }

  // Stages and the graph mean nothing once rows are left out or moved.
  function show(table, view) {
    const lines = showWritten(table, view);
    const isRearranged = view.isFiltered || Boolean(view.sorting);
    table.element.classList.toggle("rearranged", isRearranged);
    for (const stage of stagesOf(table)) {
      stage.button.ariaExpanded = !isFolded(stage);
      if (!isRearranged && isFolded(stage)) for (const line of stage.lines) line.hidden = true;
    }
    sortable.part("fold").hidden = isRearranged || !table.stages.length;
    sortable.part("fold").textContent = table.stages.every(isFolded) ? "Unfold all" : "Fold all";
    return lines;
  }

  sortable.part("fold").addEventListener("click", () => sortable.set({ folded: sortable.table.stages.every(isFolded) ? "" : "all" }));

  page.watch(({ layer }) => {
    const [before, line] = [root.querySelector(".chosen"), page.rowOf(layer)];
    if (before !== line) before?.classList.remove("chosen");
    line?.classList.add("chosen");
    line?.classList.toggle("host", line.cells[1].textContent !== layer);
  });

  // A link to a hidden row gives up the filter and the fold that hide it.
  page.beforeScrollToRow((line) => {
    const quietly = { push: false, at: "" };
    if (line.hidden) sortable.set({ filter: "" }, quietly);
    if (line.hidden) sortable.set(folding(sortable.table.stages.find((it) => it.lines.includes(line)), false), quietly);
  });
});

// The networks. `networks.exact` spells out their costs.
page.ready(() => {
  const root = document.querySelector('[data-sortable="networks"]');
  if (!root) return;
  const sortable = new Sortable(root, { load: () => writtenIn(root.querySelector(".networks")), show });

  // A network has a row for each size and head. Its title, baseline and findings show in the first of a run.
  function show(table, view) {
    const lines = showWritten(table, view);
    [...view.shown].forEach((row, place, rows) => row.line.classList.toggle("again", row.values[0] === rows[place - 1]?.values[0]));
    table.element.classList.toggle("exact", Boolean(sortable.state.exact));
    return lines;
  }
});

// The variants may be many, so they are kept as data, and only the first `variants.rows` of those that match are made.
page.ready(() => {
  const root = document.querySelector('[data-sortable="variants"]');
  if (!root) return;
  const FIRST_ROWS = 25;
  const element = root.querySelector("table");
  const bySize = JSON.parse(element.dataset.values);
  const sortable = new Sortable(root, { load: () => ({ element, values: bySize[page.state.size].map(withName) }), show });
  const swept = sortable.columns.filter((column) => column.kind === "either");
  const most = () => (Number(sortable.state.rows) > 0 ? Number(sortable.state.rows) : FIRST_ROWS);

  const withName = (values) => [swept.map(({ key }, place) => `${key}=${values[place]}`).join(" "), ...values];

  function spelled(value) {
    if (value?.high !== undefined) return `≤${spelled(value.high)}`;
    if (Array.isArray(value)) return value.map((it) => it ?? "?").join("x");
    if (typeof value === "boolean") return value ? "yes" : "no";
    return query.isNumber(query.exact(value)) ? counted.format(query.exact(value)) : (value ?? "–");
  }

  function lineOf({ values }, isDoubtful) {
    const line = document.createElement("tr");
    const valueOf = (key) => values[sortable.columns.findIndex((column) => column.key === key)];
    line.classList.toggle("on-front", valueOf("pareto") === true);
    line.classList.toggle("muted", !valueOf("holds"));
    line.classList.toggle("doubtful", isDoubtful);
    const name = Object.assign(document.createElement("th"), { scope: "row" });
    name.appendChild(document.createElement("div")).textContent = values[0];
    line.append(name);
    for (let place = 1; place < values.length; place += 1) {
      const className = sortable.columns[place].kind === "text" ? "text" : "";
      Object.assign(line.insertCell(), { textContent: spelled(values[place]), className });
    }
    return line;
  }

  function show(_, { shown, doubtful }) {
    const lines = [...shown].slice(0, most()).map((row) => lineOf(row, doubtful.has(row)));
    element.tBodies[0].replaceChildren(...lines);
    sortable.part("rest").hidden = lines.length === shown.size;
    sortable.part("made").textContent = `The first ${spelled(lines.length)} of ${spelled(shown.size)} rows.`;
    sortable.part("more").textContent = `Show ${spelled(Math.min(3 * most(), shown.size - lines.length))} more`;
    return lines;
  }

  sortable.part("more").addEventListener("click", () => sortable.set({ rows: 4 * most() }, { push: false }));
});
