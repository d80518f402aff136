// Filtering, sorting and folding of the layer table, and the index's filter.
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
  const byName = new Intl.Collator("en", { numeric: true });
  const tables = new Map();
  let sorting = null; // {column, sign}

  function asButton(cell, work) {
    const button = document.createElement("button");
    button.type = "button";
    button.append(...cell.childNodes);
    button.addEventListener("click", work);
    cell.append(button);
    return button;
  }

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

  // Figures start with the largest, and text with A; a third click gives the network's order again.
  function sortBy(column) {
    const first = column > 2 ? -1 : 1;
    if (sorting?.column !== column) sorting = { column, sign: first };
    else sorting = sorting.sign === first ? { column, sign: -first } : null;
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
    for (const head of page.all("thead th", table.element)) {
      const direction = sorting?.sign > 0 ? "ascending" : "descending";
      head.setAttribute("aria-sort", head.cellIndex === sorting?.column ? direction : "none");
    }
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
