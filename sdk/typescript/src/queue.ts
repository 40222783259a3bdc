import type { Storage } from "./types.js";

const eventsPrefix = "v1-events-";
const droppedName = "v1-dropped";
/** Is stored for as long as consent is withdrawn. */
const refusalName = "v1-no-consent";
const segmentBytes = 64 << 10;

export function randomId(bytes = 10): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Returns the size of a text in UTF-8, by which servers and browsers set their limits. */
export function byteLength(text: string): number {
  let bytes = text.length;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    const isHalfOfPair = unit >= 0xd800 && unit < 0xe000;
    if (unit >= 0x80) bytes += unit < 0x800 || isHalfOfPair ? 1 : 2;
  }
  return bytes;
}

/** A run of events that is stored under one name. */
export interface Segment {
  /** Starts with the time of the first event, so that names sort by age. */
  readonly id: string;
  /** Changes with the events. A stored text is never rewritten, so another tab may send and remove it. */
  name: string;
  events: string[];
  bytes: number;
  gone: boolean;
}

/** Events that wait to be sent, and other state. All is in memory; `save` makes the storage match. */
export class Queue {
  /** Events that were dropped and have not been reported. */
  dropped = 0;
  /** What `setConsent` was last told, until that is stored. */
  answer: boolean | undefined;
  private waiting: Segment[] = [];
  private sending: Segment[] = [];
  private waitingBytes = 0;
  private readonly stored = new Map<string, Segment>();
  private readonly unsaved = new Map<string, string>();
  private readonly run = randomId();
  private changes = 0;
  private wiping = false;
  private saving: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly storage: Storage,
    private readonly maxBytes: number,
  ) {}

  get bytes(): number {
    return this.waitingBytes;
  }

  get newest(): Segment | undefined {
    return this.waiting[this.waiting.length - 1] ?? this.sending[this.sending.length - 1];
  }

  /** Returns whether an earlier run withdrew consent, and this one has not answered since. */
  wasRefused(): Promise<boolean> {
    return this.inTurn(async () => Boolean(await this.storage.read(refusalName)) && this.answer === undefined);
  }

  /** Takes over what earlier runs left. It comes before any event is added. */
  load(): Promise<void> {
    return this.inTurn(async () => {
      this.dropped = Number(await this.storage.read(droppedName)) || 0;
      for (const name of (await this.storage.list()).filter((name) => name.startsWith(eventsPrefix)).sort()) {
        const text = (await this.storage.read(name)) ?? "";
        const events = text.split("\n").filter((line) => line.startsWith('{"') && line.endsWith("}"));
        const id = name.split(".")[0] ?? name;
        const segment = { id, name, events, bytes: events.reduce((sum, event) => sum + byteLength(event), 0), gone: false };
        this.stored.set(name, segment);
        this.waiting.push(segment);
        this.waitingBytes += segment.bytes;
      }
      if (this.wiping) this.clear();
      this.trim();
    });
  }

  add(event: string, bytes: number): void {
    let segment = this.waiting[this.waiting.length - 1];
    if (!segment || segment.bytes + bytes > segmentBytes) {
      const id = `${eventsPrefix}${Date.now()}-${String(this.changes).padStart(12, "0")}`;
      segment = { id, name: "", events: [], bytes: 0, gone: false };
      this.waiting.push(segment);
    }
    segment.events.push(event);
    this.resize(segment, bytes);
    this.trim();
  }

  private resize(segment: Segment, bytes: number): void {
    segment.bytes += bytes;
    segment.name = `${segment.id}.${this.run}-${this.changes++}`;
    this.waitingBytes += bytes;
  }

  private trim(): void {
    for (let oldest = this.waiting[0]; oldest && this.waitingBytes > this.maxBytes; oldest = this.waiting[0]) {
      const event = oldest.events.shift();
      if (event === undefined) {
        oldest.gone = true;
        this.waiting.shift();
      } else {
        this.resize(oldest, -byteLength(event));
        this.setDropped(this.dropped + 1);
      }
    }
  }

  setDropped(count: number): void {
    this.dropped = count;
    this.put(droppedName, String(count));
  }

  /** Returns the oldest events, which stay stored until `settle` is told that they were sent. */
  take(maxBytes: number): string[] {
    let bytes = 0;
    for (let next = this.waiting[0]; next && (bytes === 0 || bytes + next.bytes <= maxBytes); next = this.waiting[0]) {
      this.waiting.shift();
      this.sending.push(next);
      bytes += next.bytes;
    }
    this.waitingBytes -= bytes;
    return this.sending.flatMap((segment) => segment.events);
  }

  settle(sent: boolean): void {
    for (const segment of this.sending.reverse()) {
      segment.gone = sent;
      if (!sent) {
        this.waiting.unshift(segment);
        this.waitingBytes += segment.bytes;
      }
    }
    this.sending = [];
    this.trim();
  }

  /** Returns the newest events that fit in a size, and leaves them queued. */
  latest(maxBytes: number): string[] {
    const events = [...this.sending, ...this.waiting].slice(-3).flatMap((segment) => segment.events);
    let bytes = 0;
    return events
      .reverse()
      .filter((event) => {
        const fits = bytes + byteLength(event) <= maxBytes;
        if (fits) bytes += byteLength(event);
        return fits;
      })
      .reverse();
  }

  put(name: string, text: string): void {
    this.unsaved.set(name, text);
  }

  get(name: string): Promise<string | undefined> {
    return this.inTurn(async () => this.unsaved.get(name) ?? (this.wiping ? undefined : this.storage.read(name)));
  }

  /** Forgets everything. The next `save` empties the storage. */
  clear(): void {
    for (const segment of [...this.sending, ...this.waiting]) segment.gone = true;
    this.waiting = [];
    this.sending = [];
    this.waitingBytes = this.dropped = 0;
    this.unsaved.clear();
    this.wiping = true;
  }

  /** Writes events before other state and removes last, so that a crash can repeat an event but not lose one. */
  save(mayWrite: () => boolean): Promise<void> {
    return this.inTurn(async () => {
      if (this.wiping) {
        for (const name of await this.storage.list()) if (name !== refusalName) await this.storage.remove(name);
        this.stored.clear();
        this.wiping = false;
      }
      await this.storeAnswer();
      const replaced = new Map<Segment, string>();
      const state = [...this.unsaved];
      try {
        for (const segment of [...this.sending, ...this.waiting]) {
          const name = segment.name;
          if (this.stored.has(name) || segment.gone || !mayWrite()) continue;
          await this.storage.write(name, `${segment.events.join("\n")}\n`);
          this.stored.set(name, segment);
          replaced.set(segment, name);
        }
        for (const [name, text] of state) {
          if (mayWrite()) await this.storage.write(name, text);
          if (mayWrite() && this.unsaved.get(name) === text) this.unsaved.delete(name);
        }
      } finally {
        for (const [name, segment] of this.stored) {
          if (!segment.gone && (replaced.get(segment) ?? name) === name) continue;
          if (mayWrite()) await this.storage.remove(name);
          this.stored.delete(name);
        }
      }
    });
  }

  private async storeAnswer(): Promise<void> {
    const answer = this.answer;
    if (answer === undefined) return;
    await (answer ? this.storage.remove(refusalName) : this.storage.write(refusalName, "1"));
    if (this.answer === answer) this.answer = undefined;
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.saving.then(work);
    this.saving = result.catch(() => {});
    return result;
  }
}
