import { Connection, describe } from "./connection.js";
import { byteLength, Queue, randomId } from "./queue.js";
import { Timeout } from "./timeout.js";
import type { Fields, Options, Receipt } from "./types.js";

export type Settings = Required<Omit<Options, "key" | "context">> & Pick<Options, "key">;

const eventsPath = "/v1/events";
const envelope = ["id", "type", "time", "player", "session", "sent_at", "_received_at"];
const maxEventBytes = 64 << 10;
export const saveDelayMs = 50;
const uploadTimeoutMs = 30_000;
const maxBackoffMs = 60_000;

/** Takes events from every player, stores them and sends them. */
export class Outbox {
  readonly queue: Queue;
  readonly connection: Connection;
  consent: boolean;
  /** Set while the page is hidden, when a timer may never fire. */
  hurried = false;

  private readonly run = randomId();
  private count = 0;
  private lastPlayer = "";
  private lastError = "";
  private saveDue = false;
  private uploading: Promise<boolean> | undefined;
  private batchBytes = 512 << 10;
  private failures = 0;
  private retryAt = 0;

  constructor(readonly settings: Settings) {
    this.consent = settings.consent;
    this.queue = new Queue(settings.storage, settings.maxQueueBytes);
    this.connection = new Connection(settings.url, settings.key, () => this.consent);
  }

  /** Takes over what earlier runs left: a refusal of consent, or events. */
  async load(): Promise<void> {
    const refusal = this.queue.wasRefused().then((refused) => {
      if (refused) this.consent = false;
    });
    await Promise.all([refusal, this.queue.load()]);
  }

  get failing(): boolean {
    return this.failures > 0;
  }

  report(message: string): void {
    if (message === this.lastError) return;
    this.lastError = message;
    try {
      this.settings.onError(message);
    } catch {
      // There is nobody left to tell.
    }
  }

  /** Queues an event. Its id and time are fixed here, so every retry is a copy of it. */
  add(type: string, time: number, player: string, session: string | undefined, fields: Fields = {}): void {
    if (!this.consent) return;
    try {
      const event: Record<string, unknown> = { id: `${this.run}-${this.count++}`, type, time, player, session };
      for (const [name, value] of Object.entries(fields)) event[envelope.includes(name) ? `original_${name}` : name] = value;
      const text = JSON.stringify(event);
      const bytes = byteLength(text);
      if (bytes > maxEventBytes) throw new Error("it is larger than 64 KiB");
      this.queue.add(text, bytes);
    } catch (error) {
      this.report(`an event of type ${type} is left out: ${describe(error)}`);
    }
    this.lastPlayer = player;
    this.saveSoon();
  }

  remember(name: string, text: string): void {
    if (!this.consent) return;
    this.queue.put(name, text);
    this.saveSoon();
  }

  private saveSoon(): void {
    if (this.hurried) queueMicrotask(() => this.save());
    if (this.saveDue) return;
    this.saveDue = true;
    setTimeout(() => {
      this.saveDue = false;
      void this.save();
      if (this.queue.bytes >= this.batchBytes) this.flushIfDue();
    }, saveDelayMs);
  }

  async save(): Promise<boolean> {
    try {
      await this.queue.save(() => this.consent);
      return true;
    } catch (error) {
      this.report(`events are kept only in memory, as they cannot be stored: ${describe(error)}`);
      return false;
    }
  }

  flushIfDue(): void {
    if (!this.uploading && performance.now() >= this.retryAt) void this.flush();
  }

  /** Sends all that is queued now, and stops at the first failure. */
  async flush(): Promise<boolean> {
    for (let last = this.queue.newest; last && !last.gone; ) {
      this.uploading ??= this.upload().finally(() => {
        this.uploading = undefined;
      });
      if (!(await this.uploading)) return false;
      if (this.queue.dropped > 0 && this.lastPlayer) {
        const count = this.queue.dropped;
        this.queue.setDropped(0);
        this.report(`the queue was full, and its ${count} oldest events were dropped`);
        this.add("events_dropped", this.settings.now(), this.lastPlayer, undefined, { count });
        last = this.queue.newest;
      }
    }
    return true;
  }

  /** Sends the newest events in a request that outlives the page. They stay queued, as its answer may never be seen. */
  sendBeforeUnload(): void {
    const events = this.queue.latest(32 << 10);
    if (events.length > 0) void this.connection.post(eventsPath, this.body(events), new Timeout(uploadTimeoutMs), true);
  }

  private body(events: readonly string[]): string {
    const start = `{"sent_at":${this.settings.now()},`;
    return events.map((event) => `${start}${event.slice(1)}\n`).join("");
  }

  private async upload(): Promise<boolean> {
    if (!this.consent || this.connection.pauseMs(eventsPath) > 0) return false;
    const events = this.queue.take(this.batchBytes);
    const fault = events.length === 0 ? undefined : await this.send(events);
    this.queue.settle(fault === undefined);
    this.failures = fault === undefined ? 0 : this.failures + 1;
    this.retryAt = 0;
    if (fault === undefined) {
      this.saveSoon();
      return true;
    }
    const backoffMs = Math.min(this.settings.flushMs * 2 ** (this.failures - 1), maxBackoffMs);
    this.retryAt = performance.now() + backoffMs * (0.5 + Math.random() / 2);
    if (this.consent) this.report(`events stay queued, as they cannot be sent: ${fault}`);
    return false;
  }

  private async send(events: readonly string[]): Promise<string | undefined> {
    const reply = await this.connection.post<Partial<Receipt> | null>(
      eventsPath,
      this.body(events),
      new Timeout(uploadTimeoutMs),
    );
    if (!reply.ok) {
      if (reply.status === 413) this.batchBytes = Math.max(this.batchBytes / 2, maxEventBytes);
      return reply.error;
    }
    // A hotel's login page also answers 200.
    const rejected = reply.answer?.rejected;
    if (!Array.isArray(rejected) || reply.answer?.accepted !== events.length - rejected.length)
      return "the answer is not Questlog's";
    for (const { index, error } of rejected) this.report(`an event was refused: ${error}: ${events[index]?.slice(0, 200)}`);
    return undefined;
  }
}
