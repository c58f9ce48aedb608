// Long tables fold, and sort by any column. Without this script, and in print, they show whole.

const FOLDED_ROWS = 12; // The same number is in report.css.
const byText = new Intl.Collator("en", { numeric: true }).compare;

function button(text, onClick) {
  const element = document.createElement("button");
  element.type = "button";
  element.textContent = text;
  element.addEventListener("click", onClick);
  return element;
}

// Cells sort by the number that they start with. Those with none go last, in either direction.
function sortRows(body, column, direction) {
  const cells = [...body.rows].map((row) => {
    const text = row.cells[column].textContent;
    return { row, text, number: parseFloat(text.replaceAll(",", "")) };
  });
  cells.sort(
    (a, b) =>
      Number.isNaN(a.number) - Number.isNaN(b.number) ||
      direction * (a.number - b.number || byText(a.text, b.text)),
  );
  body.replaceChildren(...cells.map((cell) => cell.row));
}

function makeSortable(table) {
  const heads = table.querySelectorAll("thead th");
  for (const head of heads) {
    const sort = () => {
      const ascending = head.getAttribute("aria-sort") !== "ascending";
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      sortRows(table.tBodies[0], head.cellIndex, ascending ? 1 : -1);
    };
    head.replaceChildren(button(head.textContent, sort));
  }
}

function makeFoldable(section, rows) {
  const toggle = button("", () => fold(section.classList.contains("unfolded")));
  function fold(folded) {
    section.classList.toggle("unfolded", !folded);
    toggle.textContent = folded ? `Show all ${rows.toLocaleString("en")} rows` : "Show fewer rows";
    toggle.setAttribute("aria-expanded", !folded);
  }
  toggle.className = "fold";
  section.querySelector(".scroll").after(toggle);
  fold(true);
}

for (const section of document.querySelectorAll("section.table")) {
  const table = section.querySelector("table");
  const rows = table.tBodies[0].rows.length;
  if (rows > FOLDED_ROWS) {
    makeSortable(table);
    makeFoldable(section, rows);
  }
}
