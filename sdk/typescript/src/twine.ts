import { choiceText } from "./ink.js";
import type { Player } from "./player.js";
import { randomId } from "./queue.js";

// Each selector has Harlowe's elements, then SugarCube's.
const passageSelector = "tw-passage, #passages .passage";
const linkSelector = "tw-link, .enchantment-link, a.link-internal, button.link-internal";

/** A redirect shows its next passage within this time. */
const settleMs = 100;

function currentPassage(): HTMLElement | undefined {
  const leaving = ".passage-out, tw-transition-container.transition-out";
  return Array.from(document.querySelectorAll<HTMLElement>(passageSelector))
    .filter((passage) => !passage.closest(leaving))
    .pop();
}

function nameOf(passage: HTMLElement): string {
  return passage.dataset.passage ?? passage.querySelector(".questlog-passage")?.textContent?.trim() ?? "";
}

/**
 * Logs a Harlowe or SugarCube story: a `story_action` for each click that leads to another showing of a passage.
 * `id` is the story's in Questlog. Harlowe needs a header passage that gives each passage's name.
 */
export function logTwine(player: Player, id: string, options: { version?: string } = {}): void {
  const trace = randomId();
  let step = 0;
  let click: { passage: HTMLElement; at: string; offered: string[]; index: number } | undefined;

  const logIfMoved = (): void => {
    const next = currentPassage();
    if (!click || !next || next === click.passage) return;
    const { at, offered, index } = click;
    click = undefined;
    const args = [offered[index] ?? "", nameOf(next)].filter((text) => text !== "");
    player.track("story_action", {
      story: id,
      version: options.version,
      trace,
      step: step++,
      verb: "choose",
      at,
      args,
      index,
      offered,
    });
  };

  const onClick = (event: Event): void => {
    logIfMoved();
    click = undefined;
    const passage = currentPassage();
    if (!passage || !(event.target instanceof Element)) return;
    const links = Array.from(passage.querySelectorAll(linkSelector)).filter(
      (link) => link.getClientRects().length > 0 && !link.closest("tw-sidebar"),
    );
    const clicked = event.target.closest(linkSelector);
    const index = clicked ? links.indexOf(clicked) : -1;
    if (index >= 0)
      click = { passage, at: nameOf(passage), offered: links.map((link) => choiceText(link.textContent?.trim() ?? "")), index };
  };

  let timer: ReturnType<typeof setTimeout> | undefined;
  new MutationObserver(() => {
    if (!click || timer !== undefined) return;
    timer = setTimeout(() => {
      timer = undefined;
      logIfMoved();
    }, settleMs);
  }).observe(document.documentElement, { childList: true, subtree: true });
  document.addEventListener("click", onClick, true);
  document.addEventListener("keydown", (event) => event.key === "Enter" && onClick(event), true);
  window.addEventListener("pagehide", logIfMoved);
}
