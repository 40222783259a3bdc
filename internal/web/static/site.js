// What pages do in the browser. The server writes all markup; nothing here builds any from text.
"use strict";

drawCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts(true));

function showView(select) {
  for (const view of select.closest(".panel").querySelectorAll(".view")) view.hidden = view.id !== select.value;
  drawCharts();
}
document.addEventListener("change", ({ target }) => target.matches("[data-views]") && showView(target));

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

// load asks the server for this page again. The address leaves out any key that the visitor typed into it.
async function load(query, options) {
  const response = await fetch(location.origin + location.pathname + query, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("panels")) throw new Error(`status ${response.status}`);
  return page;
}

// The job board plays without leaving the page, and keeps the keyboard's place.
document.addEventListener("submit", async (event) => {
  if (!event.target.matches(".play")) return;
  event.preventDefault();
  const main = document.querySelector("main");
  if (main.ariaBusy) return;
  main.ariaBusy = "true";
  const { name } = event.submitter;
  const place = [...main.querySelectorAll(`button[name=${name}]`)].indexOf(event.submitter);
  try {
    const page = await load("", { method: "POST", body: new URLSearchParams(new FormData(event.target, event.submitter)) });
    main.replaceChildren(...page.querySelector("main").children);
    const player = main.querySelector("input[name=player]")?.value;
    if (player) history.replaceState(null, "", `?${new URLSearchParams({ player })}`);
    (main.querySelectorAll(`button[name=${name}]`)[place] ?? main.querySelector(".play button"))?.focus({ preventScroll: true });
  } catch (error) {
    const alert = main.querySelector("#unreachable") ?? event.target.appendChild(document.createElement("p"));
    Object.assign(alert, { id: "unreachable", className: "failure", role: "alert", textContent: `Questlog did not answer (${error.message}). Try again.` });
  } finally {
    main.ariaBusy = null;
  }
});

// A live page swaps in the panels that have changed, but not one that the visitor is using.
function follow(status, pause) {
  const panels = document.getElementById("panels");
  const written = new Map();
  let paused = false;
  const say = (tone, words) => status.textContent === words || Object.assign(status, { className: tone, textContent: words });
  const inUse = (panel) =>
    panel.querySelector("details[open], :focus-visible") ||
    [...panel.querySelectorAll(".scroll")].some((box) => box.scrollTop || box.scrollLeft) ||
    (!getSelection().isCollapsed && getSelection().containsNode(panel, true));

  function swap(page) {
    document.querySelector(".heading").replaceWith(page.querySelector(".heading"));
    const fresh = [...page.getElementById("panels").children];
    for (const panel of [...panels.children]) {
      if (!page.getElementById(panel.id)) panel.remove();
    }
    let previous = null;
    for (const panel of fresh) {
      const old = document.getElementById(panel.id);
      const markup = panel.outerHTML;
      if (panel.matches("[data-unchanged]") || (old && (written.get(panel.id) === markup || inUse(old)))) {
        previous = old ?? previous;
        continue;
      }
      written.set(panel.id, markup);
      if (old) old.replaceWith(panel);
      else if (previous) previous.after(panel);
      else panels.prepend(panel);
      const [was, select] = [old, panel].map((one) => one?.querySelector("[data-views]"));
      if (was && select && was.selectedIndex < select.length) showView(Object.assign(select, { selectedIndex: was.selectedIndex }));
      previous = panel;
    }
    drawCharts();
  }

  // A poll is quick, and leaves out the panels that cost more, except about once a minute.
  const every = Number(status.dataset.every);
  async function poll(count) {
    if (!paused && !document.hidden) {
      try {
        const page = await load(location.search, { headers: { "Questlog-Poll": (count * every) % 60000 ? "quick" : "whole" } });
        if (!paused) {
          swap(page);
          say("good", "Live");
        }
      } catch {
        say("bad", "Questlog does not answer");
      }
    }
    setTimeout(poll, every, count + 1);
  }
  setTimeout(poll, every, 1);

  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    say(paused ? "neutral" : "good", paused ? "Paused" : "Live");
  });
}
if (document.getElementById("live")) follow(document.getElementById("live"), document.getElementById("pause"));
