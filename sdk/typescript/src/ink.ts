import type { Player } from "./player.js";
import { choiceText, hash, hex, Playthrough, type Point } from "./playthrough.js";
import type { Fields, Json } from "./types.js";

/** The parts of inkjs's `Story` that are used. */
export interface InkStory {
  readonly currentChoices: readonly { readonly text: string }[];
  readonly currentFlowName?: string;
  readonly currentFlowIsDefaultFlow?: boolean;
  readonly state: { readonly storySeed: number };
  readonly variablesState: object;
  ChooseChoiceIndex(index: number): void;
  ChoosePathString(path: string, resetCallstack?: boolean, args?: unknown[]): void;
  ResetState(): void;
  // biome-ignore lint/suspicious/noConfusingVoidType: it is inkjs's own type
  ToJson(): string | void;
}

/** Where a playthrough's log has got to. A state that inkjs saves carries it. */
export type InkTrace = Point;

/** The parts of inkjs's `StoryState` that save and load. */
interface InkState {
  readonly story: InkStory;
  ToJson(indented?: boolean): string;
  LoadJson(json: string): void;
}

const loggers = new WeakMap<InkStory, { point: Point; loaded(point: Point | undefined): void }>();
const patched = new WeakSet<InkState>();

// A story replaces its state as it runs, so this is done to the class. inkjs passes over the added key when it loads.
function followSaves(story: InkStory): void {
  const states: InkState = Object.getPrototypeOf(story.state);
  if (patched.has(states)) return;
  patched.add(states);
  const { ToJson, LoadJson } = states;
  states.ToJson = function (this: InkState, indented) {
    const [json, logger] = [ToJson.call(this, indented), loggers.get(this.story)];
    return logger ? `${json.slice(0, -1)},"questlog":${JSON.stringify(logger.point)}}` : json;
  };
  states.LoadJson = function (this: InkState, json) {
    LoadJson.call(this, json);
    loggers.get(this.story)?.loaded((JSON.parse(json) as { questlog?: Point }).questlog);
  };
}

function variable(value: unknown): Json | undefined {
  if (typeof value === "number" || typeof value === "string" || typeof value === "boolean") return value;
  const list = value as { orderedItems?: { Key: { fullName: string } }[] } | null;
  return list?.orderedItems?.map((item) => item.Key.fullName);
}

/** What counts of a string that follows a key. Runtimes spell a path to a container around it in several ways. */
function hashed(key: string, text: string, around: string[]): string {
  if (key === "CNT?" || /^\^|[\\\u0080-\uffff]/.test(text)) return "";
  if (!["->", "->t->", "f()", "*", "^->"].includes(key)) return text;
  const steps = `${text.replace(/^[.^]+/, "")}.`.split(".");
  const names = steps.slice(
    0,
    steps.findIndex((step) => /^\d*$/.test(step)),
  );
  const name = names[text.startsWith(".") ? 0 : names.length - 1] ?? "";
  return around.includes(name) ? "" : name;
}

/** Hashes the story's rules and not its text, as Questlog does the story's file. */
function fingerprint(json: string): string {
  const root = json.slice(json.indexOf('"root":') + 7, json.lastIndexOf('"listDefs":'));
  const around: string[] = [];
  let [rules, last] = ["", ""];
  for (const [token, text, digits] of root.matchAll(/"([^"\\]*(?:\\.[^"\\]*)*)"|(\d+)[-+.eE\d]*|[[\],]/g)) {
    if (token === "[") around.push(last);
    if (token === "]") around.pop();
    rules += text === undefined ? (digits ?? "") : hashed(last, text, around);
    last = text ?? "";
  }
  return `ink-${hex(hash(rules))}`;
}

/**
 * Logs an inkjs story as `story_action` events: its choices, the game's jumps, and the loading of a saved state,
 * be that an undo or a saved game. Call it before the first `Continue` or `LoadJson`. `id` is the story's in Questlog.
 * The result is kept up to date. `resume` takes a copy of it, for a state that was loaded before this call.
 */
export function logInk(
  player: Player,
  story: InkStory,
  id: string,
  options: { version?: string; resume?: InkTrace } = {},
): InkTrace {
  const version = options.version ?? fingerprint(story.ToJson() ?? "");
  const playthrough = new Playthrough(player, id, version);
  const logged = new Map<string, string | undefined>();
  let seed: number | undefined = story.state.storySeed;
  let resume = options.resume;
  if (resume) playthrough.goTo(resume);

  // The step is logged only if it does not throw, and with the variables from before it.
  const logStep = (take: () => void, verb: string, args: string[], fields: Fields = {}): void => {
    const values = Object.entries(story.variablesState).map(([name, value]) => [name, variable(value)] as const);
    take();
    const changed = values.filter(([name, value]) => logged.get(name) !== JSON.stringify(value));
    for (const [name, value] of changed) logged.set(name, JSON.stringify(value));
    playthrough.log(verb, args, {
      ...fields,
      flow: story.currentFlowIsDefaultFlow === false ? story.currentFlowName : undefined,
      seed: playthrough.isNew ? seed : undefined,
      variables: Object.fromEntries(changed),
    });
    resume = undefined;
  };

  const choose = story.ChooseChoiceIndex.bind(story);
  story.ChooseChoiceIndex = (index) => {
    const offered = story.currentChoices.map((choice) => choiceText(choice.text));
    logStep(() => choose(index), "choose", offered.slice(index, index + 1), { index, offered });
  };

  const jump = story.ChoosePathString.bind(story);
  story.ChoosePathString = (path, resetCallstack, args) => {
    const given = (args ?? []).map((arg) => choiceText(JSON.stringify(variable(arg) ?? null)));
    logStep(() => jump(path, resetCallstack, args), "jump", [path, ...given]);
  };

  const reset = story.ResetState.bind(story);
  story.ResetState = () => {
    reset();
    playthrough.restart();
    logged.clear();
    seed = story.state.storySeed;
  };

  followSaves(story);
  loggers.set(story, {
    point: playthrough.point,
    loaded(point = resume) {
      if (point) playthrough.goTo(point);
      else playthrough.restart();
      logged.clear();
      seed = story.state.storySeed;
    },
  });
  return playthrough.point;
}
