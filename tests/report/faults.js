// What a reader of the page as it is laid out now could not read: a list of faults, each with its text.
() => {
  const faults = new Set();
  const page = document.documentElement;
  const style = (element, pseudo) => getComputedStyle(element, pseudo);
  const hasCue = (box) => ["::before", "::after"].some((it) => /[←→]/.test(style(box, it).content));
  const scrolls = (box) => /auto|scroll/.test(style(box).overflowX);
  const outside = (rect, box) => rect.left < box.left - 1.5 || rect.right > box.right + 1.5;

  function rectangles(node, from = 0, to = node.length) {
    const range = new Range();
    range.setStart(node, from);
    range.setEnd(node, to);
    return [...range.getClientRects()].filter((rect) => rect.width > 0);
  }

  function isCut(element, rect) {
    for (let box = element; box !== page; box = box.parentElement) {
      if (style(box).overflowX === "visible") continue;
      if (scrolls(box) && hasCue(box)) return false;
      if (outside(rect, box.getBoundingClientRect())) return true;
    }
    return outside(rect, { left: 0, right: page.clientWidth });
  }

  // Colours as [red, green, blue, alpha], and their contrast as WCAG 2 defines it.
  const channels = (colour) => [...colour.match(/[\d.]+/g).map(Number), 1].slice(0, 4);
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const luminance = ([r, g, b]) => 0.2126 * linear(r / 255) + 0.7152 * linear(g / 255) + 0.0722 * linear(b / 255);

  function contrast(element) {
    let ground = element;
    while (ground !== page && channels(style(ground).backgroundColor)[3] < 1) ground = ground.parentElement;
    const [ink, paper] = [style(element).color, style(ground).backgroundColor].map((it) => luminance(channels(it)) + 0.05);
    return Math.max(ink / paper, paper / ink);
  }

  if (page.scrollWidth > page.clientWidth) faults.add("the page is wider than the window");
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = texts.currentNode;
    const element = node.parentElement;
    if (!node.data.trim() || !element.checkVisibility({ visibilityProperty: true })) continue;
    const say = (fault, text = node.data) => faults.add(`${fault} in #${element.closest("section")?.id}: ${text.trim().slice(0, 60)}`);
    const lines = rectangles(node);
    const cell = element.closest("td, th");
    if (lines.some((rect) => isCut(element, rect))) say("cut off");
    if (cell && !element.closest(".drawing") && lines.some((rect) => outside(rect, cell.getBoundingClientRect()))) say("outside its cell");
    if (!element.closest(":disabled") && contrast(element) < 4.5) say("faint");
    for (const word of lines.length > 1 ? node.data.matchAll(/\d[\d,]*\d|[a-z\d]+/gi) : []) {
      if (new Set(rectangles(node, word.index, word.index + word[0].length).map((rect) => rect.top)).size > 1) say("broken", word[0]);
    }
  }

  for (const drawing of document.querySelectorAll(".drawing")) {
    const labels = [...drawing.querySelectorAll(":scope > span")].filter((it) => it.checkVisibility());
    const boxes = labels.map((it) => it.getBoundingClientRect());
    boxes.forEach((one, first) => boxes.slice(0, first).forEach((other, second) => {
      const meet = Math.min(one.right, other.right) > Math.max(one.left, other.left) + 1;
      const near = Math.abs(one.top - other.top) < 0.8 * parseFloat(style(labels[first]).fontSize);
      if (meet && near) faults.add(`labels overlap: ${labels[second].textContent} and ${labels[first].textContent}`);
    }));
  }
  return [...faults];
}
