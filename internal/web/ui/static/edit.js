// The form of an experiment sizes it as it is filled in.
"use strict";

const planned = document.querySelector("form[data-plans]");
let planning, planTimer;

async function plan() {
  planning?.abort();
  planning = new AbortController();
  const body = new URLSearchParams(new FormData(planned));
  body.set("plan", "true");
  try {
    const { page } = await load("", { method: "POST", body, signal: planning.signal });
    document.getElementById("plan").replaceChildren(...page.getElementById("plan").children);
  } catch (error) {
    if (error.name !== "AbortError") document.querySelector("#plan > :last-child").textContent = `No plan: Questlog did not answer (${error.message}).`;
  }
}

if (planned) {
  plan();
  planned.addEventListener("input", () => {
    clearTimeout(planTimer);
    planTimer = setTimeout(plan, 400);
  });
}
document.querySelector("[aria-invalid]")?.focus();
