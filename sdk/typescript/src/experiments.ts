import { type Asker, InUse } from "./answers.js";
import { isTemporary } from "./connection.js";
import type { Assignment } from "./types.js";

/** Asking again cannot enrol a player who has such an answer, so it may be done while the game is not looking. */
function isSettled(assignment: Assignment | undefined): boolean {
  return assignment !== undefined && (assignment.enrolled || ["winner", "rollout", "override"].includes(assignment.reason));
}

/** One player's assignments. */
export class Experiments {
  private readonly inUse = new Map<string, InUse>();
  /** Each answer as the game was last given it or told of it. */
  private readonly known = new Map<string, string>();

  constructor(private readonly player: Asker) {}

  private held(experiment: string): Assignment | undefined {
    return Object.getOwnPropertyDescriptor(this.player.state().assignments, experiment)?.value as Assignment | undefined;
  }

  async get(experiment: string): Promise<Assignment | undefined> {
    const now = this.player.session.touch();
    const use = this.inUse.get(experiment) ?? new InUse();
    this.inUse.set(experiment, use);
    const isDue = use.isStale(now) && !isSettled(this.held(experiment));
    await use.answer(this.player.question(), isDue, () => this.ask(experiment, use, now));
    return this.held(experiment);
  }

  /** Asks again for the answers that have grown old. */
  refresh(now: number): void {
    for (const [experiment, use] of this.inUse) {
      if (use.isStale(now) && isSettled(this.held(experiment))) void this.ask(experiment, use, now);
    }
  }

  expire(): void {
    for (const use of this.inUse.values()) use.expire();
  }

  /** Lets go of the answers, as when another person takes over, and tells the game that they no longer hold. */
  forget(): void {
    for (const [experiment, use] of this.inUse) {
      use.requests++;
      if (this.known.get(experiment)) this.player.tell(experiment);
    }
    this.inUse.clear();
    this.known.clear();
  }

  private async ask(experiment: string, use: InUse, now: number): Promise<void> {
    const request = use.begin(now);
    const state = this.player.state();
    // A variant that crashes the game must still count, so the word that it arrived goes ahead of it.
    const wasMissed = state.missed.includes(experiment);
    if (wasMissed) {
      this.player.session.note("assignment_received", now, { experiment });
      state.missed = state.missed.filter((id) => id !== experiment);
      this.player.remember();
      await this.player.outbox.save();
    }
    const reply = await this.player.ask([experiment], wasMissed);
    if (request !== use.requests) return;
    const answers = reply.ok ? reply.answer?.assignments : reply.status === 404 ? {} : undefined;
    use.settle(answers !== undefined);
    if (answers) {
      const { [experiment]: _, ...others } = state.assignments;
      state.assignments = { ...others, ...answers };
    } else if (wasMissed || (!isSettled(this.held(experiment)) && (reply.ok || isTemporary(reply.status)))) {
      this.player.session.note("assignment_missed", now + 1, { experiment });
      state.missed.push(experiment);
    }
    this.player.remember();
    const held = this.held(experiment);
    const known = held ? JSON.stringify([held.variant, held.params]) : "";
    if ((this.known.get(experiment) ?? known) !== known) this.player.tell(experiment);
    this.known.set(experiment, known);
  }
}
