import type { Player } from "./player.js";
import { choiceText, hash, hex, Playthrough, type Point } from "./playthrough.js";

// Each selector has Harlowe's elements, then SugarCube's.
const passageSelector = "tw-passage, #passages .passage";
const linkSelector = "tw-link, .enchantment-link, a.link-internal, button.link-internal";
/** What goes back or forward in the story's history, or loads a saved game. */
const historySelector =
  "tw-sidebar tw-icon, #ui-bar-history, #saves-list, #saves-import, #ui-dialog-body.jumpto, #ui-dialog-body.saves";

/** A redirect shows its next passage within this time. */
const settleMs = 100;
/** How many of the passages that a player has been in are remembered, for a saved game to be loaded at. */
const remembered = 500;

/** A passage that was shown, with the point that the log had got to. */
interface Visit extends Point {
  at: string;
}

function currentPassage(): HTMLElement | undefined {
  const leaving = ".passage-out, tw-transition-container.transition-out";
  return Array.from(document.querySelectorAll<HTMLElement>(passageSelector))
    .filter((passage) => !passage.closest(leaving))
    .pop();
}

function nameOf(passage: HTMLElement): string {
  return passage.dataset.passage ?? passage.querySelector(".questlog-passage")?.textContent?.trim() ?? "";
}

/** The text of each passage, which a published story keeps in its page. */
function sources(): Map<string, string> {
  const passages = Array.from(document.querySelectorAll("tw-passagedata"));
  const shown = passages.filter((passage) => !/(^| )(script|stylesheet)( |$)/i.test(passage.getAttribute("tags") ?? ""));
  return new Map(shown.map((passage) => [passage.getAttribute("name")?.trim() ?? "", passage.textContent ?? ""]));
}

/** Hashes the passages' names and links, in any order. */
function fingerprint(texts: Map<string, string>): string | undefined {
  let sum = 0;
  for (const [name, text] of texts) {
    if (name !== "StoryTitle" && name !== "StoryData") sum += hash(name + (text.match(/\[\[[^[\]\n]+\]\]/g) ?? []).join(""));
  }
  return texts.size > 0 ? `twine-${hex(sum)}` : undefined;
}

/** Keeps a value in a browser's storage, which may be refused or full. The log then only loses track of a reload. */
function stored<T>(storage: () => Storage, key: string): { read(): T | undefined; write(value: T): void } {
  return {
    read() {
      try {
        return JSON.parse(storage().getItem(key) ?? "null") ?? undefined;
      } catch {
        return undefined;
      }
    },
    write(value) {
      try {
        storage().setItem(key, JSON.stringify(value));
      } catch {}
    },
  };
}

/**
 * Logs a Harlowe or SugarCube story as `story_action` events: each click that leads to another showing of a passage,
 * the story's own jumps, and undo, redo and saved games. A reloaded page goes on with the same playthrough.
 * `id` is the story's in Questlog. Harlowe needs a header passage that gives each passage's name.
 */
export function logTwine(player: Player, id: string, options: { version?: string } = {}): void {
  const texts = sources();
  const playthrough = new Playthrough(player, id, options.version ?? fingerprint(texts));
  // The story formats keep a tab's place in sessionStorage and saved games in localStorage, and so does this.
  const inTab = stored<{ way: Visit[]; undone: Visit[] }>(() => sessionStorage, `questlog story ${id}`);
  const onDevice = stored<Visit[]>(() => localStorage, `questlog story ${id}`);
  /** The visits that led here, the present one last, and those that were undone, the nearest last. */
  let way: Visit[] = [];
  let undone: Visit[] = [];
  let shown: HTMLElement | undefined;
  let click: { offered: string[]; index: number } | { control: Element } | undefined;

  const arrive = (at: string): void => {
    const visit = { ...playthrough.point, at };
    way = [...way.slice(-remembered), visit];
    inTab.write({ way, undone });
    if (!playthrough.isNew) onDevice.write([...(onDevice.read() ?? []).slice(-remembered), visit]);
  };

  // goBack finds the visit that history or a saved game has come to. It reports false if there is none.
  const goBack = (at: string, control?: Element): boolean => {
    const latest = (visits: Visit[]): number => visits.map((visit) => visit.at).lastIndexOf(at);
    const [behind, ahead] = [latest(way.slice(0, -1)), latest(undone)];
    const isRedo = /forward|redo/i.test(`${control?.id} ${control?.getAttribute("alt")} ${control?.getAttribute("title")}`);
    const visits = onDevice.read() ?? [];
    let visit: Visit | undefined;
    if (ahead >= 0 && (isRedo || behind < 0)) {
      way.push(...undone.splice(ahead).reverse());
      visit = way.pop();
    } else if (behind >= 0) {
      undone.push(...way.splice(behind + 1).reverse());
      visit = way.pop();
    } else if (latest(visits) >= 0) {
      [visit, way, undone] = [visits[latest(visits)], [], []];
    }
    if (visit) playthrough.goTo(visit);
    return visit !== undefined;
  };

  const begin = (at: string): void => {
    const before = inTab.read();
    const last = before?.way.pop();
    const startId = document.querySelector("tw-storydata")?.getAttribute("startnode");
    const start = document.querySelector(`tw-passagedata[pid="${startId}"]`)?.getAttribute("name");
    if (before && last?.at === at) {
      ({ way, undone } = before);
      playthrough.goTo(last);
    } else if (start && at !== start.trim()) {
      goBack(at); // the story has loaded a saved game by itself
    }
  };

  const move = (from: string, at: string): void => {
    const source = texts.get(from) ?? "";
    const loads = /\(load-?game:|Save\.[\w.]*(load|continue)/i.test(source) && !source.includes(at);
    if ((loads || (click && "control" in click)) && goBack(at, click && "control" in click ? click.control : undefined)) return;
    undone = [];
    if (click && "index" in click) {
      const args = [click.offered[click.index] ?? "", at].filter((text) => text !== "");
      playthrough.log("choose", args, { at: from, ...click });
    } else if (at !== from && at !== "") {
      playthrough.log("jump", [at]);
    }
  };

  const logIfMoved = (): void => {
    const next = currentPassage();
    if (!next || next === shown) return;
    const from = way[way.length - 1]?.at;
    if (from === undefined) begin(nameOf(next));
    else move(from, nameOf(next));
    arrive(nameOf(next));
    [shown, click] = [next, undefined];
  };

  const onClick = (event: Event): void => {
    logIfMoved();
    click = undefined;
    if (!shown || !(event.target instanceof Element)) return;
    const links = Array.from(shown.querySelectorAll(linkSelector)).filter(
      (link) => link.getClientRects().length > 0 && !link.closest("tw-sidebar"),
    );
    const clicked = event.target.closest(linkSelector);
    const index = clicked ? links.indexOf(clicked) : -1;
    if (index >= 0) click = { index, offered: links.map((link) => choiceText(link.textContent?.trim() ?? "")) };
    else if (event.target.closest(historySelector)) click = { control: event.target.closest("button, tw-icon") ?? event.target };
  };

  let timer: ReturnType<typeof setTimeout> | undefined;
  new MutationObserver(() => {
    if (timer !== undefined) return;
    timer = setTimeout(() => {
      timer = undefined;
      logIfMoved();
    }, settleMs);
  }).observe(document.documentElement, { childList: true, subtree: true });
  logIfMoved();
  document.addEventListener("click", onClick, true);
  document.addEventListener("keydown", (event) => event.key === "Enter" && onClick(event), true);
  window.addEventListener("pagehide", logIfMoved, true);
}
