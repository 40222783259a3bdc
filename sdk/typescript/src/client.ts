import { describe } from "./connection.js";
import { Outbox } from "./outbox.js";
import { Player } from "./player.js";
import { newState, type PlayerState } from "./state.js";
import { Timeout } from "./timeout.js";
import type { Context, Options, Storage } from "./types.js";

/** What differs between a browser and Node. */
interface Host {
  storage: Storage;
  maxQueueBytes: number;
  /** Returns what it can tell of a player, who has no id if they are this device's. */
  context(id: string | undefined): Context;
}

/** What a game needs of Questlog, in a browser or in Node. No method throws: see `Options.onError`. */
export class Client {
  protected readonly outbox: Outbox;
  protected readonly players = new Set<Player>();
  private readonly opened = new Map<string, Promise<Player>>();
  private readonly loaded: Promise<void>;
  private readonly timer: ReturnType<typeof setInterval>;
  private readonly contextOf: (id: string | undefined) => Context;

  protected constructor(options: Options, { storage, maxQueueBytes, context }: Host) {
    this.contextOf = (id) => ({ ...context(id), ...options.context });
    const now = options.now ?? Date.now;
    this.outbox = new Outbox({
      url: options.url ?? "",
      key: options.key,
      consent: options.consent ?? true,
      timeoutMs: options.timeoutMs ?? 2000,
      flushMs: options.flushMs ?? 5000,
      heartbeatMs: options.heartbeatMs ?? 60_000,
      maxQueueBytes: options.maxQueueBytes ?? maxQueueBytes,
      onError: options.onError ?? ((message) => console.warn(`Questlog: ${message}`)),
      now: () => Math.floor(now()),
      storage: options.storage ?? storage,
    });
    this.loaded = this.outbox.load().catch((error: unknown) => {
      this.outbox.report(`stored events cannot be read: ${describe(error)}`);
    });
    this.timer = setInterval(() => {
      for (const player of this.players) player.beat();
      void this.loaded.then(() => this.outbox.flushIfDue());
    }, this.outbox.settings.flushMs);
    this.timer.unref?.();
  }

  /** Returns a player, and begins their session. With no id it is this device's: a guest until they log in. */
  player(id?: string): Promise<Player> {
    const name = id ? `v1-player-${id}` : "v1-device";
    const player = this.opened.get(name) ?? this.open(name, id ? String(id) : undefined);
    this.opened.set(name, player);
    return player;
  }

  private async open(name: string, id: string | undefined): Promise<Player> {
    await this.loaded;
    const stored = await this.outbox.queue
      .get(name)
      .then((text) => JSON.parse(text ?? "null") as PlayerState | null)
      .catch((error: unknown) => this.outbox.report(`a player's stored state cannot be read: ${describe(error)}`));
    const state = { ...newState(stored?.id ?? id), ...stored };
    const player: Player = new Player(this.outbox, name, state, this.contextOf(id), () => {
      if (this.players.delete(player)) this.opened.delete(name);
    });
    if (!stored && !id) {
      player.remember(); // before any event, so that no crash leaves one under an id that is then forgotten
      await this.outbox.save();
    }
    this.players.add(player);
    if (this.outbox.hurried) player.suspend();
    else player.resume();
    return player;
  }

  /** Turns sending and storing on or off. Turning it off also erases what this device has stored, and holds in later runs until it is turned on again. */
  setConsent(consent: boolean): void {
    this.outbox.consent = consent;
    this.outbox.queue.answer = consent;
    void this.loaded.then(() => this.outbox.save());
    if (!consent) {
      this.outbox.connection.abort();
      this.outbox.queue.clear();
    }
    for (const player of this.players) player.followConsent();
  }

  /** How many events a full queue has dropped since that was last reported to the server. */
  get dropped(): number {
    return this.outbox.queue.dropped;
  }

  /** Stores what is queued now, as happens anyway within 50 ms, and returns whether it could. */
  save(): Promise<boolean> {
    for (const player of this.players) player.logStart();
    return this.outbox.save();
  }

  /** Sends what is queued now, and returns whether all of it got there. What did not stays queued. */
  async flush(): Promise<boolean> {
    await this.save();
    const sent = await this.outbox.flush();
    await this.save();
    return sent;
  }

  /** Ends every session, stores the queue, and tries for `timeoutMs` to send it. */
  async close(): Promise<void> {
    clearInterval(this.timer);
    for (const player of this.players) player.close();
    const flushed = this.flush();
    if (!(await new Timeout(this.outbox.settings.timeoutMs).within(flushed))) this.outbox.connection.abort();
    await flushed;
  }
}
