// What every page does in the browser. The server writes all markup; no script here builds any from text.
"use strict";

function showView(select) {
  for (const view of select.closest(".panel").querySelectorAll(".view")) view.hidden = view.id !== select.value;
}
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-views]")) return;
  showView(target);
  drawCharts();
});

// A mailed report starts with everything in view, in case its scripts are not run.
if (document.body.matches(".unscripted")) {
  document.body.classList.remove("unscripted");
  document.querySelectorAll("[data-views]").forEach(showView);
  for (const table of document.querySelectorAll("details.folded")) table.open = false;
}

drawCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts(true));

// Figures sort highest first and words from A, then the other way. Blank cells stay last.
document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-sort]")) return;
  const header = target.parentElement;
  const numeric = header.matches(".figures");
  const ascending = header.ariaSort ? header.ariaSort === "descending" : !numeric;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = ascending ? "ascending" : "descending";

  const value = (row) => row.cells[header.cellIndex].dataset.value;
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const body = header.closest("table").tBodies[0];
  body.append(...[...body.rows].sort((a, b) => !value(a) - !value(b) || (ascending ? 1 : -1) * compare(value(a), value(b))));
});

// load asks the server for this page under a query. The address leaves out any key that the visitor typed into it.
async function load(query, options) {
  const response = await fetch(location.origin + location.pathname + query, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("panels")) throw new Error(`status ${response.status}`);
  return { page, response };
}
