import type { Asker } from "./answers.js";
import { describe, isTemporary, type Reply } from "./connection.js";
import { Experiments } from "./experiments.js";
import { Flags } from "./flags.js";
import type { Outbox } from "./outbox.js";
import { randomId } from "./queue.js";
import { Session } from "./session.js";
import { newState, type PlayerState } from "./state.js";
import { Timeout } from "./timeout.js";
import type { Assignment, Board, BoardAnswer, BoardRequest, Context, Fields, Json, Quest } from "./types.js";

interface Prefetched {
  request: string;
  board: Board;
  at: number;
}

const maxHeld = 100;
const prefetchTimeoutMs = 10_000;
const prefetchLifeMs = 30 * 60_000;

function isLike(value: Json | undefined, fallback: Json): value is Json {
  return value !== undefined && value !== null && typeof value === typeof fallback;
}

/** One player's events, boards and experiments. No method throws, and only those that return a promise wait for anything. */
export class Player {
  /** Is told the name of an experiment or a flag whose answer is no longer the one that the game was given. */
  onChange: ((name: string) => void) | undefined;

  private readonly session: Session;
  private readonly experiments: Experiments;
  private readonly flags: Flags;
  private readonly prefetched = new Map<string, Prefetched>();
  /** Counts what makes a board that is on its way out of date. */
  private changes = 0;
  /** The id before a login, until there is consent to say so. */
  private guest: string | undefined;
  private heldIsComplete = false;
  private serverIsBehind = false;

  /** @internal Use `Questlog.player`. */
  constructor(
    private readonly outbox: Outbox,
    private readonly name: string,
    private state: PlayerState,
    /** Goes with the start of each session, and with every request for a board or a parameter. */
    public context: Context,
    private readonly onClose: () => void,
  ) {
    this.session = new Session(
      outbox,
      () => this.id,
      () => this.context,
    );
    const asker: Asker = {
      outbox,
      session: this.session,
      state: () => this.state,
      question: () => JSON.stringify([this.id, this.session.id, this.signature({})]),
      ask: (experiments, afterEvents) => {
        this.serverIsBehind ||= afterEvents;
        return this.ask("/v1/assignments", { context: { ...this.context }, experiments }, outbox.settings.timeoutMs);
      },
      remember: () => this.remember(),
      tell: (name) => setTimeout(() => this.tell(name)),
    };
    this.experiments = new Experiments(asker);
    this.flags = new Flags(asker);
  }

  get id(): string {
    return this.state.id;
  }

  /** The quests that were accepted here and have not ended. */
  get held(): readonly string[] {
    return [...this.state.held];
  }

  /** Logs an event of any type. */
  track(type: string, fields?: Fields): void {
    this.session.log(type, fields);
  }

  metric(name: string, value: number | boolean): void {
    this.track("metric", { name, value });
  }

  /** Logs that the player took a quest from a board. */
  accept(board: Pick<Board, "proposal">, quest: string): void {
    this.track("quest_accept", { quest, proposal: board?.proposal });
    this.hold([...this.state.held.filter((id) => id !== quest), quest]);
  }

  submit(quest: string): void {
    this.end("quest_submit", quest);
  }

  abandon(quest: string): void {
    this.end("quest_abandon", quest);
  }

  expire(quest: string): void {
    this.end("quest_expire", quest);
  }

  /** Says which quests the player holds, as after loading a saved game. From then on this overrules what Questlog has counted. */
  setHeld(quests: readonly string[]): void {
    this.heldIsComplete = true;
    this.hold([...quests]);
  }

  private end(type: string, quest: string): void {
    this.track(type, { quest });
    this.hold(this.state.held.filter((id) => id !== quest));
  }

  private hold(quests: string[]): void {
    const added = quests.filter((id) => !this.state.held.includes(id));
    for (const [name, { board }] of this.prefetched) {
      if (board.quests.some(({ id }) => added.includes(id))) this.prefetched.delete(name);
    }
    this.changes += added.length;
    this.state.held = quests.slice(-maxHeld);
    this.serverIsBehind = true;
    this.remember();
  }

  /** Returns a board to show now: the one prefetched, a new one, or else one drawn from `fallback`. */
  async board(request: BoardRequest = {}): Promise<Board> {
    const name = request.board ?? "";
    const ready = this.prefetched.get(name);
    this.prefetched.delete(name);
    if (ready?.request === this.signature(request) && this.outbox.settings.now() - ready.at < prefetchLifeMs)
      return this.view(ready.board);
    const id = randomId();
    const reply = await this.askForBoard(id, request, this.outbox.settings.timeoutMs);
    if (reply.ok) return this.view(reply.answer);
    if (reply.status === 422) return { proposal: id, quests: [], fallback: false };
    const quests = this.draw(request);
    if (quests.length > 0) {
      const shown = quests.map(({ id, type, tags }) => ({ id, type, tags }));
      const context = { ...this.context, ...request.context };
      this.track("quest_proposal", { proposal: id, board: request.board, quests: shown, context, active: this.active() });
    }
    return { proposal: id, quests, fallback: true };
  }

  /** Fetches a board, so that `board` with the same request need not wait. It counts only once it is shown. */
  async prefetch(request: BoardRequest = {}): Promise<void> {
    const [signature, changes] = [this.signature(request), this.changes];
    const reply = await this.askForBoard(randomId(), request, prefetchTimeoutMs);
    if (reply.ok && changes === this.changes) {
      this.prefetched.set(request.board ?? "", { request: signature, board: reply.answer, at: this.outbox.settings.now() });
    }
  }

  private signature({ context, goals, eligible, exclude }: BoardRequest): string {
    return String([Object.entries({ ...this.context, ...context }).sort(), goals, eligible, exclude].map((part) => `${part}\n`));
  }

  private active(): string[] | undefined {
    return this.heldIsComplete ? this.state.held : undefined;
  }

  private view(board: Board): Board {
    this.track("board_view", { proposal: board.proposal });
    this.serverIsBehind = true;
    return board;
  }

  // Every board is asked for as a prefetch, so one that is lost to a timeout or a crash is not taken as refused.
  private async askForBoard(id: string, request: BoardRequest, timeoutMs: number): Promise<Reply<Board>> {
    const { board, goals, eligible } = request;
    const context = { ...this.context, ...request.context };
    const exclude = [...(request.exclude ?? []), ...this.state.held];
    const body = { id, prefetch: true, board, context, goals, eligible, exclude, active: this.active() };
    const reply = await this.ask<BoardAnswer | null>("/v1/proposals", body, timeoutMs);
    if (!reply.ok) return reply;
    if (!Array.isArray(reply.answer?.quests)) return { ok: false, status: 0, error: "the answer is not Questlog's" };
    const { proposal, quests, refreshes_at } = reply.answer;
    return {
      ok: true,
      answer: { proposal, quests, fallback: false, refreshesAt: refreshes_at ? new Date(refreshes_at) : undefined },
    };
  }

  private draw({ fallback = [], fallbackSize = 3, eligible, exclude }: BoardRequest): Quest[] {
    const pool = fallback.filter(
      ({ id }) => eligible?.includes(id) !== false && !exclude?.includes(id) && !this.state.held.includes(id),
    );
    const quests: Quest[] = [];
    while (pool.length > 0 && quests.length < fallbackSize)
      quests.push(...pool.splice(Math.floor(Math.random() * pool.length), 1));
    return quests;
  }

  /** Returns a parameter of the player's variant, or the default if there is none of its type. */
  param(experiment: string, name: string, fallback: number): Promise<number>;
  param(experiment: string, name: string, fallback: string): Promise<string>;
  param(experiment: string, name: string, fallback: boolean): Promise<boolean>;
  param<T extends Json>(experiment: string, name: string, fallback: T): Promise<T>;
  async param(experiment: string, name: string, fallback: Json): Promise<Json> {
    const assignment = await this.assignment(experiment);
    const value = assignment?.params?.[name];
    if (isLike(value, fallback)) return value;
    if (assignment) this.outbox.report(`variant ${assignment.variant} of ${experiment} has no ${typeof fallback} named ${name}`);
    return fallback;
  }

  /**
   * Enrols the player, if they are due, and returns what they are served. It is asked for again when their session, id or
   * context has changed, and every few minutes. Offline it is the last answer that this device had, if any.
   */
  assignment(experiment: string): Promise<Assignment | undefined> {
    if (!this.outbox.consent) return Promise.resolve(undefined);
    return this.experiments.get(String(experiment));
  }

  /** Returns a flag's value, or the default if there is none of its type. It enrols nobody, and is asked for again as `assignment` is. */
  flag(name: string, fallback: number): Promise<number>;
  flag(name: string, fallback: string): Promise<string>;
  flag(name: string, fallback: boolean): Promise<boolean>;
  flag<T extends Json>(name: string, fallback: T): Promise<T>;
  async flag(name: string, fallback: Json): Promise<Json> {
    const value = this.outbox.consent ? await this.flags.get(String(name)) : undefined;
    if (isLike(value, fallback)) return value;
    if (value !== undefined) this.outbox.report(`the flag ${name} is not a ${typeof fallback}`);
    return fallback;
  }

  /** Asks on the player's behalf, after giving events that bear on the answer half of the time to get there first. */
  private async ask<Answer>(path: string, body: object, timeoutMs: number): Promise<Reply<Answer>> {
    if (!this.outbox.consent) return { ok: false, status: 0, error: "there is no consent" };
    const timeout = new Timeout(timeoutMs);
    this.session.touch();
    const request = { player: this.id, session: this.session.id, ...body };
    if (this.serverIsBehind && !this.outbox.failing) {
      this.serverIsBehind = false;
      await timeout.within(this.outbox.flush(), timeoutMs / 2);
    }
    const reply = await this.outbox.connection
      .ask<Answer>(path, request, timeout)
      .catch((error: unknown): Reply<Answer> => ({ ok: false, status: 400, error: describe(error) }));
    if (!reply.ok && !isTemporary(reply.status)) this.outbox.report(`${path}: ${reply.error}`);
    return reply;
  }

  /** Goes on as an account. A guest is joined to it, with their history and variants; another account is not. */
  login(account: string): void {
    if (account === this.id) return;
    if (typeof account !== "string" || account === "") {
      this.outbox.report("login needs the account's id, as text");
      return;
    }
    if (this.state.loggedIn) {
      this.become({ ...newState(account), loggedIn: true });
      return;
    }
    this.session.touch();
    this.session.logStart();
    this.guest = this.id;
    this.state.id = account;
    this.state.loggedIn = true;
    this.experiments.expire();
    this.flags.expire();
    this.joinGuest();
  }

  private joinGuest(): void {
    if (this.guest !== undefined && this.outbox.consent) {
      this.track("alias", { previous: this.guest, proof: this.state.secret });
      this.guest = this.state.secret = undefined;
      this.serverIsBehind = true;
    }
    this.remember();
  }

  /** Goes on as a new guest. */
  logout(): void {
    if (this.state.loggedIn) this.become(newState());
  }

  private become(state: PlayerState): void {
    this.session.end();
    this.state = state;
    this.guest = undefined;
    this.heldIsComplete = false;
    this.changes++;
    this.prefetched.clear();
    this.experiments.forget();
    this.flags.forget();
    this.remember();
    this.session.touch();
  }

  /** Ends the session. Events that follow belong to none, and are not play. A browser page does this when it is hidden. */
  suspend(): void {
    this.session.suspend();
  }

  /** Begins a new session. */
  resume(): void {
    this.session.resume();
  }

  /** Ends the session and lets go of the player, as when they leave a server. */
  close(): void {
    this.suspend();
    this.onClose();
  }

  /** @internal */
  beat(): void {
    const now = this.session.beat();
    if (this.session.id === undefined) return;
    this.experiments.refresh(now);
    this.flags.refresh(now);
  }

  /** @internal */
  logStart(): void {
    this.session.logStart();
  }

  private tell(name: string): void {
    try {
      this.onChange?.(name);
    } catch (error) {
      this.outbox.report(`onChange threw: ${describe(error)}`);
    }
  }

  /** @internal */
  remember(): void {
    this.outbox.remember(this.name, JSON.stringify(this.state));
  }

  /** @internal */
  followConsent(): void {
    if (this.outbox.consent) {
      this.session.touch();
      this.joinGuest();
      return;
    }
    this.session.id = undefined;
    this.state.assignments = {};
    this.state.missed = [];
    this.state.flags = undefined;
    this.changes++;
    this.prefetched.clear();
    this.experiments.forget();
    this.flags.forget();
  }
}
