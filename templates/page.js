"use strict";
// The input size that is shown, and links to layers. The other scripts listen for its events.
document.documentElement.classList.add("js");

const page = {
  size: undefined,
  all: (selector, within = document) => [...within.querySelectorAll(selector)],
  ready: (work) => document.addEventListener("DOMContentLoaded", work),
  tell: (name, detail) => document.dispatchEvent(new CustomEvent(name, { detail })),
  hear: (name, work) => document.addEventListener(name, (event) => work(event.detail)),

  choose(size) {
    if (size === page.size) return;
    page.size = size;
    for (const pane of page.all(".pane")) pane.classList.toggle("current", pane.dataset.size === size);
    for (const button of page.all("[data-choose]")) button.setAttribute("aria-pressed", button.dataset.choose === size);
    page.tell("size");
  },

  // `#224x224:conv1` names a row, `#conv1` that row at the size shown, and `#224x224` a size.
  follow(hash) {
    const id = hash.slice(1);
    const row = [id, `${page.size}:${id}`].map((it) => document.getElementById(it)).find(Boolean);
    if (page.all("[data-choose]").some((button) => button.dataset.choose === id)) page.choose(id);
    if (!row?.matches(".layers tr")) return;
    page.choose(row.closest(".pane").dataset.size);
    page.tell("row", row);
    row.scrollIntoView({ block: "center" });
    row.querySelector("a").focus({ preventScroll: true });
  },
};

// On `window`, this runs after the other scripts have set themselves up on `document`.
window.addEventListener("DOMContentLoaded", () => {
  const current = document.querySelector(".pane.current");
  if (!current) return;
  page.choose(current.dataset.size);
  page.follow(location.hash);
  window.addEventListener("hashchange", () => page.follow(location.hash));
  document.addEventListener("click", ({ target }) => {
    const { choose } = target.dataset;
    if (choose) page.choose(choose);
    // A link to the present address changes no hash, yet its row may have been hidden since.
    if (target.hash && target.hash === location.hash) page.follow(target.hash);
  });
});
