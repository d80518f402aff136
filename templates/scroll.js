// Marks each `.scroll` that is too wide for the page with the sides on which more lies; screen.css shows the cue.
// Also gives the stylesheets the height of the bar at the top, as `--nav-height`.
document.addEventListener("DOMContentLoaded", () => {
  function mark(box) {
    // Measuring a long table that is still off the screen would force its layout.
    if (!box.checkVisibility({ contentVisibilityAuto: true })) return;
    const sides = { left: box.scrollLeft, right: box.scrollWidth - box.clientWidth - box.scrollLeft };
    box.dataset.more = Object.keys(sides).filter((side) => sides[side] > 1).join(" ");
  }

  // The cue changes the box's height, which an observer may not do while it reports.
  const sizes = new ResizeObserver((entries) =>
    requestAnimationFrame(() => entries.forEach(({ target }) => mark(target.closest(".scroll")))),
  );
  for (const box of document.querySelectorAll(".scroll")) {
    for (const part of [box, ...box.children]) sizes.observe(part);
    box.addEventListener("scroll", () => mark(box), { passive: true });
    mark(box);
  }

  const bar = document.querySelector("body > nav");
  if (!bar) return;
  const measure = () => document.documentElement.style.setProperty("--nav-height", `${bar.offsetHeight}px`);
  measure();
  window.addEventListener("resize", measure);
});
