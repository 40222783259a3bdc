export type Json = string | number | boolean | null | readonly Json[] | { readonly [name: string]: Json | undefined };

/** An event's own fields. */
export type Fields = { readonly [name: string]: Json | undefined };

/** What the game says about a player, such as their platform or level. */
export type Context = Record<string, string | number | boolean>;

export interface Options {
  /** Where Questlog is served, such as `https://questlog.example.com`. */
  url: string;
  /** A game key. A server on loopback may need none. */
  key?: string;
  /** The context that every player starts with, such as `{ version: "1.4.2" }`. It adds to what the SDK can tell. */
  context?: Context;
  /** While false, nothing is sent or stored. True by default. A `setConsent(false)` in an earlier run overrules it. */
  consent?: boolean;
  /** How long a board or a parameter may take before the fallback is used. 2,000 by default. */
  timeoutMs?: number;
  /** How often queued events are sent. 5,000 by default. */
  flushMs?: number;
  /** How long a session may go without an event before a heartbeat is logged. 60,000 by default. */
  heartbeatMs?: number;
  /** Past this size the oldest events are dropped. 2 MiB in a browser and 16 MiB in Node by default. */
  maxQueueBytes?: number;
  /** Is told of whatever goes wrong, since no method throws. `console.warn` by default. */
  onError?: (message: string) => void;
  /** The time in Unix milliseconds. `Date.now` by default. */
  now?: () => number;
  /** Replaces the folder or `localStorage`. */
  storage?: Storage;
}

/** Keeps named texts from one run to the next. */
export interface Storage {
  /** Returns names that `read` and `remove` take. Those of queued events must be as they were written. */
  list(): Promise<string[]>;
  read(name: string): Promise<string | undefined>;
  /** Stores all of the text or, after a crash, none of it. */
  write(name: string, text: string): Promise<void>;
  remove(name: string): Promise<void>;
}

export interface Quest {
  id: string;
  type: string;
  title?: string;
  tags?: Record<string, string>;
  rewards?: { item: string; amount?: number }[];
  data?: Record<string, string>;
  propensity?: number;
}

export interface BoardRequest {
  /** The board's name in the config. */
  board?: string;
  /** Adds to the player's context. */
  context?: Context;
  /** Reward items that the player is after. */
  goals?: readonly string[];
  /** The only quests that may be shown. */
  eligible?: readonly string[];
  exclude?: readonly string[];
  /** Quests to draw from at random if Questlog cannot be reached. */
  fallback?: readonly Quest[];
  /** How many of them to draw. 3 by default. */
  fallbackSize?: number;
}

export interface Board {
  proposal: string;
  quests: Quest[];
  /** For a board with a `refresh`, when a request stops getting this one. */
  refreshesAt?: Date;
  /** Whether the quests were drawn from the request's `fallback`. */
  fallback: boolean;
}

/** What a player is served in an experiment. One who is not enrolled gets the control or the winner. */
export interface Assignment {
  variant: string;
  params: Record<string, Json> | null;
  enrolled: boolean;
  reason: Reason;
}

export type Reason =
  | "split"
  | "winner"
  | "holdout"
  | "not_started"
  | "ended"
  | "when"
  | "traffic"
  | "layer"
  | "stopped"
  | "removed"
  | "not_yet"
  | "unit"
  | "rollout"
  | "override";

/** The body of the answer to `POST /v1/events`. */
export interface Receipt {
  accepted: number;
  rejected: { index: number; error: string }[];
}

/** What is read of the answer to `POST /v1/proposals`. */
export interface BoardAnswer {
  proposal: string;
  quests: Quest[];
  refreshes_at?: string;
}

/** The body of the answer to `POST /v1/assignments`. */
export interface AssignmentsAnswer {
  assignments: Record<string, Assignment>;
  /** Absent if there are none. */
  flags?: Record<string, Json>;
}
