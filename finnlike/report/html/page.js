// Without this, the page still shows all that it has: each block has a heading that opens it.
document.documentElement.classList.add("scripted");

// A click on a block opens its drawing under the one that it lies in, or closes it again.
for (const link of document.querySelectorAll("svg a[href^='#block:']")) {
  link.addEventListener("click", event => {
    const block = document.getElementById(link.getAttribute("href").slice(1));
    event.preventDefault();
    block.open = !block.open;
    if (block.open) block.scrollIntoView({ block: "nearest" });
  });
}

// A click on a heading sorts by its column: numbers falling and words rising, and then reversed.
for (const heading of document.querySelectorAll("table.sortable th")) {
  heading.addEventListener("click", () => {
    const numeric = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const falling = before ? before === "ascending" : numeric;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", falling ? "descending" : "ascending");

    const words = new Intl.Collator("en", { numeric: true });
    const compare = numeric ? (a, b) => a - b : words.compare;
    const key = row => {
      const cell = row.cells[heading.cellIndex];
      const text = cell.dataset.key ?? cell.textContent.trim();
      return numeric ? Number(text.match(/[\d,.]+/)?.[0].replaceAll(",", "") ?? -1) : text;
    };
    const body = heading.closest("table").tBodies[0];
    const keyed = [...body.rows].map(row => [key(row), row]);
    keyed.sort(([a], [b]) => (falling ? compare(b, a) : compare(a, b)));
    body.append(...keyed.map(([, row]) => row));
  });
}
