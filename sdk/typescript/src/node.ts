import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Client } from "./client.js";
import type { Context, Options, Storage } from "./types.js";

export { type InkStory, type InkTrace, logInk } from "./ink.js";
export type { Player } from "./player.js";
export type * from "./types.js";

export interface NodeOptions extends Options {
  /** The folder for the queue. `questlog-queue` by default. */
  directory?: string;
}

function absent(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

function folder(directory: string): Storage {
  // A player's id may hold anything, and differ from another only in case.
  const path = (name: string): string =>
    join(directory, /^v1-[a-z0-9.-]{1,100}$/.test(name) ? name : `v1-${createHash("sha256").update(name).digest("hex")}`);
  return {
    list: async () => ((await readdir(directory).catch(absent)) ?? []).filter((name) => name.startsWith("v1-")),
    read: (name) => readFile(path(name), "utf8").catch(absent),
    remove: (name) => rm(path(name), { force: true }),
    async write(name, text) {
      // A crash may leave this file. One of events is then read as far as it is whole.
      const partial = `${path(name)}.partial`;
      await mkdir(directory, { recursive: true, mode: 0o700 });
      await writeFile(partial, text, { mode: 0o600, flush: true });
      await rename(partial, path(name));
    },
  };
}

const platforms: Record<string, string> = { darwin: "macos", win32: "windows" };

/** A player with an id may be on another machine, as on a game server. */
function context(id: string | undefined): Context {
  return id === undefined ? { platform: platforms[process.platform] ?? process.platform } : {};
}

/** The client for Node. Call `close` before the process exits. */
export class Questlog extends Client {
  constructor(options: NodeOptions) {
    super(options, { storage: folder(options.directory ?? "questlog-queue"), maxQueueBytes: 16 << 20, context });
  }
}
