import type { Player } from "./player.js";
import { randomId } from "./queue.js";
import type { Json } from "./types.js";

/** The parts of inkjs's `Story` that are used. */
export interface InkStory {
  readonly currentChoices: readonly { readonly text: string }[];
  readonly state: { readonly storySeed: number };
  readonly variablesState: object;
  ChooseChoiceIndex(index: number): void;
  ResetState(): void;
}

/** Where a playthrough's log has got to. Keep it with a saved game, and pass it to `logInk` after loading. */
export interface InkTrace {
  trace: string;
  step: number;
}

/** Cuts a choice's text to the 256 bytes that an event takes. */
export function choiceText(text: string): string {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(256));
  return text.slice(0, read) || "…";
}

function variable(value: unknown): Json | undefined {
  if (typeof value === "number" || typeof value === "string" || typeof value === "boolean") return value;
  const list = value as { orderedItems?: { Key: { fullName: string } }[] } | null;
  return list?.orderedItems?.map((item) => item.Key.fullName);
}

/**
 * Logs each choice of an inkjs story as a `story_action`. Call it before the first `Continue`.
 * `id` is the story's in Questlog. The result is kept up to date.
 */
export function logInk(
  player: Player,
  story: InkStory,
  id: string,
  options: { version?: string; resume?: InkTrace } = {},
): InkTrace {
  const position: InkTrace = { trace: randomId(), step: 0, ...options.resume };
  const logged = new Map<string, string | undefined>();
  let seed = story.state.storySeed;
  const choose = story.ChooseChoiceIndex.bind(story);
  const reset = story.ResetState.bind(story);

  story.ChooseChoiceIndex = (index) => {
    const offered = story.currentChoices.map((choice) => choiceText(choice.text));
    const values = Object.entries(story.variablesState).map(([name, value]) => [name, variable(value)] as const);
    choose(index); // throws if there is no such choice, and then nothing is logged
    const changed = values.filter(([name, value]) => logged.get(name) !== JSON.stringify(value));
    for (const [name, value] of changed) logged.set(name, JSON.stringify(value));
    player.track("story_action", {
      story: id,
      version: options.version,
      trace: position.trace,
      step: position.step,
      verb: "choose",
      args: offered.slice(index, index + 1),
      index,
      offered,
      seed: position.step === 0 ? seed : undefined,
      variables: Object.fromEntries(changed),
    });
    position.step++;
  };

  story.ResetState = () => {
    reset();
    Object.assign(position, { trace: randomId(), step: 0 });
    logged.clear();
    seed = story.state.storySeed;
  };
  return position;
}
