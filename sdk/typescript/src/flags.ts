import { type Asker, InUse } from "./answers.js";
import type { Json } from "./types.js";

/** One player's flags, which are all asked for at once. */
export class Flags {
  /** Absent until the game has used a flag in this run. */
  private use: InUse | undefined;
  /** Each flag as the game was last given it or told of it. */
  private readonly known = new Map<string, string>();

  constructor(private readonly player: Asker) {}

  async get(name: string): Promise<Json | undefined> {
    const now = this.player.session.touch();
    const use = this.use ?? new InUse();
    this.use = use;
    await use.answer(this.player.question(), use.isStale(now) && !this.player.state().flags, () => this.ask(use, now));
    return this.know(name);
  }

  refresh(now: number): void {
    if (this.use?.isStale(now)) void this.ask(this.use, now);
  }

  expire(): void {
    this.use?.expire();
  }

  /** Lets go of the values, as when another person takes over, and tells the game that they no longer hold. */
  forget(): void {
    if (this.use) this.use.requests++;
    this.use = undefined;
    for (const [name, value] of this.known) if (value) this.player.tell(name);
    this.known.clear();
  }

  private know(name: string): Json | undefined {
    const value = Object.getOwnPropertyDescriptor(this.player.state().flags ?? {}, name)?.value as Json | undefined;
    const text = JSON.stringify(value) ?? "";
    if ((this.known.get(name) ?? text) !== text) this.player.tell(name);
    this.known.set(name, text);
    return value;
  }

  private async ask(use: InUse, now: number): Promise<void> {
    const request = use.begin(now);
    const reply = await this.player.ask([], false);
    if (request !== use.requests) return;
    const flags = reply.ok && reply.answer?.assignments ? (reply.answer.flags ?? {}) : undefined;
    use.settle(flags !== undefined);
    if (!flags) return;
    this.player.state().flags = flags;
    this.player.remember();
    for (const name of this.known.keys()) this.know(name);
  }
}
