import { Client } from "./client.js";
import type { Options, Storage } from "./types.js";

export { type InkStory, type InkTrace, logInk } from "./ink.js";
export type { Player } from "./player.js";
export { logTwine } from "./twine.js";
export type * from "./types.js";

// Unlike IndexedDB, localStorage can be written while a page is being closed.
// Games on one portal share an origin, so names start with the server.
function local(url: string): Storage {
  const prefix = `questlog ${url} `;
  return {
    list: async () =>
      Object.keys(localStorage)
        .filter((key) => key.startsWith(prefix))
        .map((key) => key.slice(prefix.length)),
    read: async (name) => localStorage.getItem(prefix + name) ?? undefined,
    write: async (name, text) => localStorage.setItem(prefix + name, text),
    remove: async (name) => localStorage.removeItem(prefix + name),
  };
}

/** The client for a browser. It suspends its players while the page is hidden. */
export class Questlog extends Client {
  private readonly listening = new AbortController();

  constructor(options: Options) {
    super(options, { storage: local(options.url), maxQueueBytes: 2 << 20, context: () => ({ platform: "web" }) });
    if (typeof document === "undefined") return; // a worker
    const { signal } = this.listening;
    const follow = (): void => this.setHidden(document.visibilityState === "hidden");
    document.addEventListener("visibilitychange", follow, { signal });
    window.addEventListener("pageshow", follow, { signal });
    window.addEventListener("pagehide", () => this.setHidden(true), { signal });
    follow();
  }

  private setHidden(hidden: boolean): void {
    if (hidden === this.outbox.hurried) return;
    this.outbox.hurried = hidden;
    for (const player of this.players) {
      if (hidden) player.suspend();
      else player.resume();
    }
    if (hidden) {
      void this.save();
      this.outbox.sendBeforeUnload();
    }
  }

  override close(): Promise<void> {
    this.listening.abort();
    return super.close();
  }
}
