import { type Outbox, saveDelayMs } from "./outbox.js";
import { randomId } from "./queue.js";
import type { Context, Fields } from "./types.js";

/** A clock that goes back by less than this is being adjusted, and not set. */
const clockSlackMs = 5000;

/** Logs one player's events, and begins and ends their sessions. */
export class Session {
  id: string | undefined;
  private suspended = false;
  private last = 0;
  /** The time of a start that has yet to be logged. */
  private startedAt: number | undefined;

  constructor(
    private readonly outbox: Outbox,
    private readonly player: () => string,
    private readonly context: () => Context,
  ) {}

  /** Makes sure that a session is open, unless play is suspended, and returns the time. */
  touch(): number {
    const { now, heartbeatMs, flushMs } = this.outbox.settings;
    const time = now();
    // Heartbeats were missed, so the device slept without a word, or its clock was set.
    if (time - this.last > 3 * Math.max(heartbeatMs, flushMs) || time < this.last - clockSlackMs) {
      this.endAt(this.last);
      this.last = time;
    }
    if (this.id === undefined && !this.suspended && this.outbox.consent) {
      this.id = randomId();
      this.startedAt = this.last = Math.max(time, this.last);
      setTimeout(() => this.logStart(), saveDelayMs);
    }
    return time;
  }

  /** The start waits a moment, so that it has the context that a game sets right after opening its player. */
  logStart(): void {
    const time = this.startedAt;
    this.startedAt = undefined;
    if (time !== undefined && this.id !== undefined)
      this.outbox.add("session_start", time, this.player(), this.id, { context: this.context() });
  }

  /** Logs what the SDK has to say of an earlier moment. */
  note(type: string, time: number, fields: Fields): void {
    this.logStart();
    this.outbox.add(type, time, this.player(), this.id, fields);
  }

  log(type: string, fields?: Fields): void {
    const time = this.touch();
    // The order of a quest's events matters, and only their times give it.
    this.logAt(String(type).startsWith("quest_") ? Math.max(time, this.last + 1) : time, type, fields);
  }

  private logAt(time: number, type: string, fields: Fields = {}): void {
    this.last = Math.max(time, this.last);
    this.note(type, this.last, fields);
  }

  private endAt(time: number): void {
    if (this.id !== undefined) this.logAt(time, "session_end");
    this.id = undefined;
  }

  end(): void {
    if (this.id !== undefined) this.endAt(this.touch());
  }

  beat(): number {
    const time = this.touch();
    if (this.id !== undefined && time - this.last >= this.outbox.settings.heartbeatMs) this.logAt(time, "session_heartbeat");
    return time;
  }

  suspend(): void {
    this.suspended = true;
    this.end();
  }

  resume(): void {
    this.suspended = false;
    this.touch();
  }
}
