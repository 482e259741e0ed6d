// Lists what is wrong with the layout of the page: text that is small, cut off or overlapping.
() => {
  const faults = new Set();
  const pageWidth = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > pageWidth) faults.add("the page is too wide");
  for (const section of document.querySelectorAll("section")) {
    if (section.scrollWidth > section.clientWidth + 1) faults.add(`too wide: #${section.id}`);
  }
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  while (texts.nextNode()) {
    const text = texts.currentNode.data.trim();
    const parent = texts.currentNode.parentElement;
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect();
    if (!text || !box.width) continue;
    const scale = parent.getScreenCTM?.().d ?? 1;
    if (scale * parseFloat(getComputedStyle(parent).fontSize) < 10) faults.add(`small: ${text}`);
    const frame = (parent.closest("section") ?? document.body).getBoundingClientRect();
    if (box.left < frame.left - 1 || box.right > frame.right + 1) faults.add(`cut off: ${text}`);
  }
  for (const chart of document.querySelectorAll(".chart, .forest")) {
    const labels = [...chart.querySelectorAll("text")];
    const boxes = labels.map((label) => label.getBoundingClientRect());
    boxes.forEach((a, i) => boxes.slice(0, i).forEach((b) => {
      if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom) {
        faults.add(`overlapping: ${labels[i].textContent}`);
      }
    }));
  }
  return [...faults];
}
