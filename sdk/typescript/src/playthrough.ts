import type { Player } from "./player.js";
import { randomId } from "./queue.js";
import type { Fields } from "./types.js";

/** A point in a playthrough's log: just before the step with this number. */
export interface Point {
  trace: string;
  step: number;
  /** Steps are numbered from 0 again each time that a playthrough is taken up, and this tells those stretches apart. */
  branch?: string;
}

/** Cuts a choice's text to the 256 bytes that an event takes. */
export function choiceText(text: string): string {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(256));
  return text.slice(0, read) || "…";
}

/** FNV-1a of the ASCII characters of a text, as Questlog computes it for a story's file. */
export function hash(text: string): number {
  let sum = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) {
    if (text.charCodeAt(i) < 128) sum = Math.imul(sum ^ text.charCodeAt(i), 0x01000193);
  }
  return sum >>> 0;
}

export function hex(sum: number): string {
  return (sum >>> 0).toString(16).padStart(8, "0");
}

/** Numbers the steps of one story's playthroughs, and sends them. */
export class Playthrough {
  /** Where play has got to. It is one object, kept up to date. */
  readonly point: Point = { trace: randomId(), step: 0 };
  /** The point is from an earlier run of the game, whose later steps are not known here. */
  private resumed = false;

  constructor(
    private readonly player: Player,
    private readonly story: string,
    private readonly version: string | undefined,
  ) {}

  get isNew(): boolean {
    return this.point.step === 0 && this.point.branch === undefined;
  }

  restart(): void {
    this.moveTo({ trace: randomId(), step: 0 }, false);
  }

  /** Goes back to a point, or forward to one that was undone. That of another run is logged only if play goes on from it. */
  goTo(point: Point): void {
    const { trace, step, branch } = this.point;
    if (point.trace === trace && !this.resumed) {
      if (point.step !== step || point.branch !== branch) this.undo(point);
    } else if (point.step === 0 && point.branch === undefined) {
      this.restart();
    } else {
      this.moveTo(point, true);
    }
  }

  log(verb: string, args: string[], fields: Fields = {}): void {
    if (this.resumed) {
      const from = { ...this.point };
      this.moveTo({ trace: from.trace, step: 0, branch: randomId().slice(0, 8) }, false);
      this.undo(from);
    }
    this.player.track("story_action", { story: this.story, version: this.version, ...this.point, verb, args, ...fields });
    this.point.step++;
  }

  private undo({ step, branch }: Point): void {
    this.log("undo", branch === this.point.branch ? [`${step}`] : [`${step}`, branch ?? "-"]);
  }

  private moveTo({ trace, step, branch }: Point, resumed: boolean): void {
    delete this.point.branch;
    Object.assign(this.point, { trace, step }, branch === undefined ? {} : { branch });
    this.resumed = resumed;
  }
}
