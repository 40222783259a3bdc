import type { Reply } from "./connection.js";
import type { Outbox } from "./outbox.js";
import type { Session } from "./session.js";
import type { PlayerState } from "./state.js";
import type { AssignmentsAnswer } from "./types.js";

/** What asking for experiments and flags needs of a player. */
export interface Asker {
  readonly outbox: Outbox;
  readonly session: Session;
  state(): PlayerState;
  /** Is equal for two moments at which the server would be told the same of the player. */
  question(): string;
  /** With no experiments it asks for the flags. With `afterEvents`, the queue is sent first. */
  ask(experiments: string[], afterEvents: boolean): Promise<Reply<AssignmentsAnswer | null>>;
  remember(): void;
  tell(name: string): void;
}

/** An answer is asked for again after this, so that a stopped variant is gone within five minutes. */
const answerLifeMs = 4 * 60_000;
const retryMs = 5000;

/** The state of asking for something that the game has used in this run. */
export class InUse {
  /** Counts requests, so that the answer to an older one is dropped. */
  requests = 0;
  /** What the game's latest request told the server of the player. */
  private question = "";
  /** Ends when that request has. */
  private asked = Promise.resolve();
  private askedAt = 0;
  private lifeMs = 0;
  private failures = 0;

  /** Asks for the game if the question is a new one or an answer is due, and waits for its latest request. */
  async answer(question: string, isDue: boolean, ask: () => Promise<void>): Promise<void> {
    if (isDue || question !== this.question) [this.question, this.asked] = [question, ask()];
    for (let awaited: Promise<void> | undefined; awaited !== this.asked; await awaited) awaited = this.asked;
  }

  isStale(now: number): boolean {
    return now < this.askedAt || now >= this.askedAt + this.lifeMs;
  }

  expire(): void {
    this.lifeMs = 0;
  }

  /** Keeps the answer fresh while a request is under way, and returns the request's number. */
  begin(now: number): number {
    [this.askedAt, this.lifeMs] = [now, answerLifeMs];
    return ++this.requests;
  }

  /** Makes the next request due at once after a first failure, and then later and later. */
  settle(answered: boolean): void {
    this.failures = answered ? 0 : this.failures + 1;
    if (!answered) this.lifeMs = Math.min((2 ** (this.failures - 1) - 1) * retryMs, answerLifeMs);
  }
}
