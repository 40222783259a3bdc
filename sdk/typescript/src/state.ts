import { newGuest } from "./guest.js";
import type { Assignment, Json } from "./types.js";

/** What is kept of a player from one run to the next. */
export interface PlayerState {
  id: string;
  /** Proves that a guest's id is this device's. An id from an earlier SDK has none. */
  secret?: string;
  loggedIn: boolean;
  held: string[];
  assignments: Record<string, Assignment>;
  /** Absent until the server has answered. */
  flags?: Record<string, Json>;
  /** The experiments whose last request got no answer, so that the game went on without its variant. */
  missed: string[];
}

/** With no id, the player is a new guest. */
export function newState(id?: string): PlayerState {
  return { ...(id === undefined ? newGuest() : { id }), loggedIn: false, held: [], assignments: {}, missed: [] };
}
