// Keeps a page up to date. morphdom changes only what differs, so scrolling, focus and selections stay.
"use strict";

(() => {
  const status = document.getElementById("live");
  const pause = document.getElementById("pause");
  let paused = false;
  const say = (tone, words) => status.textContent === words || Object.assign(status, { className: tone, textContent: words });

  // keep carries over what the visitor has chosen, and says whether to go on into an element.
  function keep(old, fresh) {
    if (old.matches(".actions.touched")) return false;
    if (old.matches("details")) fresh.open = old.open;
    if (old.matches(".view")) fresh.hidden = old.hidden;
    if (old.matches("[data-views]")) return old.innerHTML !== fresh.innerHTML;
    if (old.matches(".canvas") && fresh.matches(".canvas")) {
      if (old.firstElementChild.dataset.chart !== fresh.firstElementChild.dataset.chart) old.replaceChildren(fresh.firstElementChild.cloneNode());
      return false;
    }
    return !old.isEqualNode(fresh);
  }

  document.addEventListener("input", ({ target }) => target.closest(".actions")?.classList.add("touched"));

  function update(page) {
    for (const part of [".heading", "#panels"]) morphdom(document.querySelector(part), page.querySelector(part), { onBeforeElUpdated: keep });
    document.querySelectorAll("[data-views]").forEach(showView);
    drawCharts();
  }

  async function poll() {
    if (!paused && !document.hidden) {
      try {
        const { page } = await load(location.search, { headers: { "Questlog-Poll": "true" } });
        if (!paused) {
          update(page);
          say(...(page.querySelector(".failure") ? ["doubt", "Trying again"] : ["good", "Live"]));
        }
      } catch {
        say("bad", "Questlog does not answer");
      }
    }
    setTimeout(poll, status.dataset.every);
  }
  setTimeout(poll, status.dataset.every);

  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    say(paused ? "neutral" : "good", paused ? "Paused" : "Live");
  });
})();
