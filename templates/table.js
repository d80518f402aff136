// Filtering, sorting and folding of the layer table; the table of variants; the index's filter.
const byName = new Intl.Collator("en", { numeric: true });

function asButton(cell, work) {
  const button = document.createElement("button");
  button.type = "button";
  button.append(...cell.childNodes);
  button.addEventListener("click", work);
  cell.append(button);
  return button;
}

// After a click on a column's head: the sign `first`, then the other, then the original order.
function nextSorting(sorting, column, first) {
  if (sorting?.column !== column) return { column, sign: first };
  return sorting.sign === first ? { column, sign: -first } : null;
}

function markSorted(table, sorting) {
  const direction = sorting?.sign > 0 ? "ascending" : "descending";
  for (const head of page.all("thead th", table)) {
    head.setAttribute("aria-sort", head.cellIndex === sorting?.column ? direction : "none");
  }
}

page.ready(() => {
  const search = document.getElementById("network-filter");
  search?.addEventListener("input", () => {
    for (const network of page.all(".networks tbody")) {
      network.hidden = !network.querySelector("th").textContent.toLowerCase().includes(search.value.trim().toLowerCase());
    }
  });
});

page.ready(() => {
  const filter = document.getElementById("filter");
  if (!filter) return;
  const foldAll = document.getElementById("fold");
  const tables = new Map();
  let sorting = null; // {column, sign}

  // A table is wired up when its size is first shown.
  function current() {
    const element = document.querySelector(".pane.current .layers");
    if (!tables.has(element)) {
      const table = { element, order: [...element.tBodies[0].rows], stages: [], layers: [], sorting: null };
      for (const row of table.order) {
        if (row.classList.contains("stage")) {
          const stage = { folded: false, button: asButton(row.cells[1], () => fold([stage], !stage.folded)) };
          table.stages.push(stage);
        } else {
          const text = `${row.cells[1].textContent} ${row.cells[2].textContent} ${row.title.slice("With".length)}`;
          table.layers.push({ row, stage: table.stages.at(-1), text: text.toLowerCase() });
        }
      }
      for (const head of page.all("thead th", element)) asButton(head, () => sortBy(head.cellIndex));
      tables.set(element, table);
    }
    return tables.get(element);
  }

  function fold(stages, folded) {
    for (const stage of stages) stage.folded = folded;
    show();
  }

  // Figures start with the largest, and text with A.
  function sortBy(column) {
    sorting = nextSorting(sorting, column, column > 2 ? -1 : 1);
    show();
  }

  // The largest figure in a cell such as `188–204`, `15x20` or `1,024`; NaN if it has none.
  function figure(text) {
    const figures = text.replaceAll(",", "").match(/-?[\d.]+/g);
    return figures ? Math.max(...figures.map(Number)) : NaN;
  }

  function sorted({ layers }) {
    const { column, sign } = sorting;
    const keyed = layers.map(({ row }) => ({ row, text: row.cells[column].textContent }));
    for (const it of keyed) it.figure = figure(it.text);
    const byFigure = (a, b) => isNaN(a.figure) - isNaN(b.figure) || sign * (a.figure - b.figure) || 0;
    return keyed.sort(column > 2 ? byFigure : (a, b) => sign * byName.compare(a.text, b.text)).map(({ row }) => row);
  }

  function show() {
    const table = current();
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const rearranged = Boolean(sorting || words.length);
    if (table.sorting !== sorting) table.element.tBodies[0].append(...(sorting ? sorted(table) : table.order));
    table.sorting = sorting;
    table.element.classList.toggle("rearranged", rearranged);
    markSorted(table.element, sorting);
    for (const { row, stage, text } of table.layers) {
      row.hidden = rearranged ? !words.every((word) => text.includes(word)) : Boolean(stage?.folded);
    }
    for (const { button, folded } of table.stages) button.setAttribute("aria-expanded", !folded);
    foldAll.hidden = rearranged || !table.stages.length;
    foldAll.textContent = table.stages.every((stage) => stage.folded) ? "Unfold all" : "Fold all";
    const shown = table.layers.filter(({ row }) => !row.hidden).length;
    document.getElementById("matches").value = words.length ? `${shown} of ${table.layers.length} rows` : "";
  }

  filter.addEventListener("input", show);
  foldAll.addEventListener("click", () => fold(current().stages, !current().stages.every((stage) => stage.folded)));
  page.hear("size", show);
  page.hear("row", (row) => {
    const { stage } = current().layers.find((layer) => layer.row === row);
    if (row.hidden) filter.value = "";
    fold(stage ? [stage] : [], false);
    document.querySelector(".layers .chosen")?.classList.remove("chosen");
    row.classList.add("chosen");
  });
});

// A sweep's variants. They are kept as data, and only the first of those that match become rows.
page.ready(() => {
  const source = document.getElementById("variants-data");
  if (!source) return;
  const { keys, heads, rows } = JSON.parse(source.textContent);
  const [table, kind, filter, more, matches] = ["table", "kind", "filter", "more", "matches"].map((name) =>
    document.getElementById(`variants-${name}`),
  );
  const PAGE = 1000;
  const SCALES = { k: 3, m: 6, g: 9, t: 12 };
  const RELATIONS = { "=": [0], "==": [0], "!=": [-1, 1], "<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1] };
  const isText = (column) => ["layer", "reason"].includes(keys[column]);
  const isNumber = (value) => typeof value === "number" || typeof value === "bigint";
  const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 15, useGrouping: "min2" });
  const onAxes = (cell) => (Array.isArray(cell) ? cell : [cell]);
  let sorting = null;
  let found = [];

  // Counts that a number cannot hold exactly come as text.
  const exact = (cell) => (typeof cell === "string" && /^\d{16,}$/.test(cell) ? BigInt(cell) : cell);

  function spelled(cell) {
    if (Array.isArray(cell)) return cell.map((it) => it ?? "?").join("x");
    if (typeof cell === "boolean") return cell ? "yes" : "no";
    return isNumber(exact(cell)) ? grouped.format(exact(cell)) : (cell ?? "–");
  }

  function compare(a, b) {
    if (isNumber(a) && isNumber(b)) return (a > b) - (a < b);
    return Math.sign(isNumber(b) - isNumber(a) || byName.compare(String(a), String(b)));
  }

  function typed(text) {
    const [, digits, scale] = text.replaceAll(",", "").match(/^(-?\d*\.?\d+)([kmgt])?b?$/i) ?? [];
    if (!digits) return text.replace(/^yes$/, "true").replace(/^no$/, "false");
    if (scale) return Number(`${digits}e${SCALES[scale.toLowerCase()]}`);
    return isNumber(exact(digits)) ? exact(digits) : Number(digits);
  }

  // `macs<5G` must hold on every axis; any other word may be anywhere in the row.
  function test(word) {
    const [, name, relation, text] = word.match(/^(\w+)(<=|>=|!=|==|[<>=])(.+)$/) ?? [];
    const column = keys.includes(name) ? keys.indexOf(name) : heads.findIndex((it) => it.toLowerCase() === name?.toLowerCase());
    if (column < 0) return (row) => row.some((cell) => String(cell ?? "").toLowerCase().includes(word.toLowerCase()));
    const wanted = typed(text);
    const holds = (cell) => {
      if (cell === null) return false;
      if (cell === text) return RELATIONS[relation].includes(0);
      if (isNumber(exact(cell)) !== isNumber(wanted)) return relation === "!=";
      return RELATIONS[relation].includes(compare(exact(cell), wanted));
    };
    return (row) => onAxes(row[column]).every(holds);
  }

  // By the largest axis, and unknown figures last.
  function sorted(chosen) {
    const { column, sign } = sorting;
    const key = (cell) => (Array.isArray(cell) ? Math.max(...cell) : typeof cell === "boolean" ? Number(cell) : exact(cell));
    const keyed = chosen.map((row) => ({ row, key: key(row[column]) }));
    keyed.sort((a, b) => (a.key === null) - (b.key === null) || sign * compare(a.key, b.key));
    return keyed.map(({ row }) => row);
  }

  function showMore() {
    const body = table.tBodies[0];
    const lines = found.slice(body.rows.length, body.rows.length + PAGE).map((row) => {
      const line = document.createElement("tr");
      line.className = row[keys.indexOf("pareto")] ? "on-front" : row[keys.indexOf("holds")] ? "" : "muted";
      row.forEach((cell, column) => Object.assign(line.insertCell(), { textContent: spelled(cell), className: isText(column) ? "text" : "" }));
      return line;
    });
    body.append(...lines);
    more.hidden = body.rows.length === found.length;
    const first = more.hidden ? "" : `; the first ${spelled(body.rows.length)} are shown`;
    matches.value = `${spelled(found.length)} of ${spelled(rows[page.size].length)} rows at ${page.size}${first}`;
  }

  function show() {
    const words = `${kind.value} ${filter.value.replace(/\s*([<>=!]+)\s*/g, "$1")}`.split(/\s+/).filter(Boolean);
    const tests = words.map(test);
    found = rows[page.size].filter((row) => tests.every((passes) => passes(row)));
    if (sorting) found = sorted(found);
    markSorted(table, sorting);
    table.tBodies[0].replaceChildren();
    table.parentElement.scrollTop = 0;
    showMore();
  }

  heads.forEach((text, column) => {
    const head = Object.assign(document.createElement("th"), { textContent: text, scope: "col" });
    head.classList.toggle("text", isText(column));
    table.tHead.rows[0].append(head);
    asButton(head, () => {
      sorting = nextSorting(sorting, column, isText(column) ? 1 : -1);
      show();
    });
  });
  for (const control of [kind, filter]) control.addEventListener("input", show);
  more.addEventListener("click", showMore);
  page.hear("size", show);
});
