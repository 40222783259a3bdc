// The job board plays without leaving the page, and keeps the keyboard's place.
"use strict";

// The second half of a double click would land on the next board.
document.addEventListener("click", (event) => event.detail > 1 && event.target.closest(".play button") && event.preventDefault());

document.addEventListener("submit", async (event) => {
  if (!event.target.matches(".play")) return;
  event.preventDefault();
  const main = document.querySelector("main");
  if (main.ariaBusy) return;
  main.ariaBusy = "true";
  const { name } = event.submitter;
  const place = [...main.querySelectorAll(`button[name=${name}]`)].indexOf(event.submitter);
  try {
    const body = new URLSearchParams(new FormData(event.target, event.submitter));
    // The request above holds as it is typed, whether or not it was sent with Show.
    const address = new URL(event.target.action).searchParams;
    for (const [field, value] of new FormData(main.querySelector(".controls form"))) address.set(field, value);
    const { page, response } = await load(`?${address}`, { method: "POST", body });
    main.replaceChildren(...page.querySelector("main").children);
    history.replaceState(null, "", new URL(response.url).search);
    (main.querySelectorAll(`button[name=${name}]`)[place] ?? main.querySelector(".play button"))?.focus({ preventScroll: true });
  } catch (error) {
    const alert = main.querySelector("#unreachable") ?? event.target.appendChild(document.createElement("p"));
    Object.assign(alert, { id: "unreachable", className: "failure", role: "alert", textContent: `Questlog did not answer (${error.message}). Try again.` });
  } finally {
    main.ariaBusy = null;
  }
});
