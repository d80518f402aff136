"use strict";
// The page's state: all that the reader chose, as flat strings, kept in the address.
// Controls call `page.set`, and everything is drawn from the state by `page.watch`, the controls too.
//
// An address is `#SIZE:LAYER&key=value&...`, and every part is optional. The key `at` names the section
// to scroll to; without it, the page scrolls to the layer's row. `#glossary` is short for `#at=glossary`.
document.documentElement.classList.add("js");
// A long table that waits to be laid out only guesses its height, so it may wait only until a place is scrolled to.
document.documentElement.classList.toggle("lazy", history.state === null);

const page = (() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const SIZE_AND_LAYER = /^(\d+(?:x\d+)*)(?:(?::|%3A)(.*))?$/i;
  const watchers = [];
  const rowWatchers = [];
  const rowsBySize = new Map();
  let sizes = [];
  let leadingSize = "";
  let state = Object.freeze({});

  // The row of the layer table that holds a layer, which may be folded into it.
  function rowOf(layer, size = state.size) {
    if (!rowsBySize.has(size)) {
      const pane = all("#layers .pane").find((it) => it.dataset.size === size);
      const rows = pane ? all("tr[id]", pane) : [];
      const names = (row) => [row.cells[1].textContent, ...JSON.parse(row.dataset.with ?? "[]")];
      rowsBySize.set(size, new Map(rows.flatMap((row) => names(row).map((name) => [name, row]))));
    }
    return rowsBySize.get(size).get(layer);
  }

  // Reading and writing addresses.

  const encoded = (text) => encodeURIComponent(text.toWellFormed()).replace(/%2C|%2F|%3A/g, decodeURIComponent);

  // Run by run, since a name typed into the address may hold a bare `%`.
  const decoded = (text) =>
    text.replace(/(%[0-9a-f]{2})+/gi, (run) => {
      const bytes = Uint8Array.from(run.slice(1).split("%"), (digits) => parseInt(digits, 16));
      return new TextDecoder().decode(bytes);
    });

  function address({ size, layer, ...rest }) {
    const place = [size, layer].filter(Boolean).map(encoded).join(":");
    const pairs = Object.keys(rest).sort().map((key) => `${key}=${encoded(rest[key])}`);
    return `#${[place, ...pairs].filter(Boolean).join("&")}`;
  }

  // A name may come percent-encoded, as a row's id spells it (`a~20~b`), or just as it is.
  function layerNamed(text, size) {
    const unescaped = decoded(text).replace(/~([0-9a-f]{1,5})~/g, (_, code) => String.fromCodePoint(parseInt(code, 16)));
    return [decoded(text), unescaped, text].find((name) => rowOf(name, size));
  }

  // What the start of an address names, and in `gone` what it names in vain.
  function readPlace(text, shownSize) {
    if (!text) return {};
    if (sizes.includes(text)) return { size: text };
    const section = document.getElementById(decoded(text));
    if (section && !section.closest("tr")) return { at: section.id };
    if (!sizes.length) return { gone: [`This page has no part named “${decoded(text)}”.`] };
    const sized = layerNamed(text, shownSize) ? null : text.match(SIZE_AND_LAYER);
    const [size, name = ""] = sized ? sized.slice(1) : [shownSize, text];
    const place = { size: sizes.includes(size) ? size : shownSize, at: "", gone: [] };
    place.layer = layerNamed(name, place.size);
    if (place.size !== size) place.gone.push(`This report has no size ${size}, so it shows ${shownSize}.`);
    if (name && !place.layer) place.gone.push(`This report has no layer named “${decoded(name)}”.`);
    return place;
  }

  function read(hash, shownSize) {
    const parts = hash.slice(1).split(/&(?=[a-z][\w.]*=)/);
    const isPair = (part) => /^[a-z][\w.]*=/.test(part) && !layerNamed(part, shownSize);
    const place = readPlace(isPair(parts[0]) ? "" : parts.shift(), shownSize);
    const pairs = parts.map((part) => part.match(/^(.*?)=(.*)$/)).map(([, key, value]) => [key, decoded(value)]);
    return { ...place, ...Object.fromEntries(pairs.filter(([key]) => !["size", "layer", "gone"].includes(key))) };
  }

  // Browsers refuse about a hundred changes of the address in ten seconds, which a held key would reach.
  let recentWrites = 0;
  let lateWrite = null;

  function write(method) {
    clearTimeout(lateWrite);
    lateWrite = null;
    history[method]("seen", "", address(state));
    recentWrites += 1;
    setTimeout(() => (recentWrites -= 1), 10_000);
  }

  // Changing the state.

  function cleaned(values) {
    const texts = Object.entries(values).map(([key, value]) => [key, String(value ?? "")]);
    return Object.freeze(Object.fromEntries(texts.filter(([, text]) => text)));
  }

  function draw() {
    for (const pane of all(".pane")) pane.classList.toggle("current", pane.dataset.size === state.size);
    for (const button of all("[data-choose]")) button.setAttribute("aria-pressed", button.dataset.choose === state.size);
    for (const watcher of watchers) watcher(state);
  }

  // An empty value removes its key. With `push`, Back undoes the change.
  function set(changes, { push = false } = {}) {
    const next = cleaned({ ...state, ...changes });
    if (address(next) === address(state) && !document.getElementById("gone")) return;
    if (push && lateWrite) write("replaceState");
    state = next;
    if (push || recentWrites < 50) write(push ? "pushState" : "replaceState");
    else lateWrite ??= setTimeout(write, 250, "replaceState");
    sayGone([]);
    draw();
  }

  function sayGone(sentences) {
    document.getElementById("gone")?.remove();
    if (!sentences.length) return;
    const notice = Object.assign(document.createElement("p"), { id: "gone", role: "alert", textContent: sentences.join(" ") });
    document.querySelector("main").prepend(notice);
    scrollTo(0, 0);
  }

  function scrollToPlace() {
    const row = state.at ? null : rowOf(state.layer);
    if (row) for (const watcher of rowWatchers) watcher(row);
    const target = row ?? document.getElementById(state.at);
    if (!target) return;
    document.documentElement.classList.remove("lazy");
    target.scrollIntoView({ block: row ? "center" : "start" });
    if (!row && !target.hasAttribute("tabindex")) target.tabIndex = -1;
    (row?.querySelector("a") ?? target).focus({ preventScroll: true });
  }

  // After a reload or Back, the browser itself scrolls to where the reader was.
  function followAddress() {
    clearTimeout(lateWrite);
    lateWrite = null;
    const { gone = [], ...chosen } = read(location.hash, leadingSize);
    const isNew = history.state === null;
    history.replaceState("seen", "");
    state = cleaned({ size: leadingSize, ...chosen });
    draw();
    sayGone(gone);
    if (isNew && !gone.length) scrollToPlace();
  }

  // A link within the page changes only what it names, but another layer has other units.
  function linkChanges(link) {
    const { gone, ...changes } = read(link.dataset.link ?? link.getAttribute("href"), state.size);
    const moved = changes.layer && (changes.layer !== state.layer || changes.size !== state.size);
    return moved ? { unit: "", slice: "", ...changes } : changes;
  }

  function onClick(event) {
    const button = event.target.closest("[data-choose]");
    if (button) set({ size: button.dataset.choose }, { push: true });
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    set(linkChanges(link), { push: true });
    scrollToPlace();
  }

  // On `window`, this runs after the other scripts have set themselves up on `document`.
  window.addEventListener("DOMContentLoaded", () => {
    sizes = [...new Set(all(".pane").map((pane) => pane.dataset.size))];
    leadingSize = document.querySelector(".pane.current")?.dataset.size ?? "";
    // Else a browser would put back what the controls held, whatever the address says.
    for (const control of all("input, select")) control.autocomplete = "off";
    // So that a section's link keeps the state in a new tab too.
    const sectionLinks = all('nav a[href^="#"]');
    for (const link of sectionLinks) link.dataset.link = link.getAttribute("href");
    watchers.push(() => sectionLinks.forEach((link) => (link.href = address(cleaned({ ...state, ...linkChanges(link) })))));
    // The baseline opens at the size that the reader is looking at.
    for (const link of all('[data-beside="baseline"][href$=".html"]')) watchers.push(() => (link.hash = state.size));
    window.addEventListener("popstate", followAddress);
    document.addEventListener("click", onClick);
    followAddress();
  });

  return {
    get state() {
      return state;
    },
    set,
    watch: (watcher) => watchers.push(watcher),
    beforeScrollToRow: (watcher) => rowWatchers.push(watcher),
    rowOf,
    all,
    ready: (work) => document.addEventListener("DOMContentLoaded", work),
  };
})();
