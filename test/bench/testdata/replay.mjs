// Usage: replay.mjs STORY < REPORT. Plays the route of each trap of a check's JSON in inkjs, and fails unless it leads into that trap.
import { readFileSync } from "node:fs";
import vm from "node:vm";
import { InkList, Story } from "inkjs";

const json = readFileSync(process.argv[2], "utf8").replace(/^\uFEFF/, "");
const { traps } = JSON.parse(readFileSync(0, "utf8"));
const story = new Story(json);
let step;
let errors;
story.onError = (message, type) => type === 2 && errors.push(message);
story.allowExternalFunctionFallbacks = true;

function inkValue(value) {
  if (!Array.isArray(value)) return value;
  const list = new InkList();
  for (const name of value) for (const [item, worth] of story.listDefinitions.FindSingleItemListWithName(name).value) list.set(item, worth);
  return list;
}

// Those that a route answers for are bound, and so are those with no fallback in ink.
const answered = new Set(traps.flatMap((trap) => trap.steps.flatMap((s) => Object.keys(s.externals ?? {}).map((call) => call.split("(")[0]))));
for (const name of new Set(Array.from(json.matchAll(/"x\(\)":"([^"]+)"/g), (match) => match[1]))) {
  if (!answered.has(name) && story.KnotContainerWithName(name)) continue;
  story.BindExternalFunctionGeneral(name, (args) => inkValue(step.externals?.[`${name}(${args.join(", ")})`] ?? (answered.has(name) ? false : null)), true);
}

function runOn() {
  while (story.canContinue) story.Continue();
}

function fault(trap) {
  story.ResetState();
  story.state.storySeed = trap.seed;
  errors = [];
  for (step of trap.steps) {
    if (errors.length > 0) return `it failed on the way: ${errors}`;
    for (const [name, value] of Object.entries(step.variables ?? {})) story.variablesState[name] = inkValue(value);
    if (step.verb === "jump") story.ChoosePathString(step.args[0], true, step.args.slice(1).map((arg) => inkValue(JSON.parse(arg))));
    if (step.verb === "choose" && story.currentChoices[step.index]?.text !== step.args[0]) return `${step.args[0]} is not offered`;
    if (step.verb === "choose") story.ChooseChoiceIndex(step.index);
    if (step === trap.steps.at(-1) && trap.message.includes("million steps")) {
      try {
        vm.runInNewContext("runOn()", { runOn }, { timeout: 5000 });
        return "its last turn ended";
      } catch {
        story._asyncContinueActive = false;
        story._recursiveContinueCount = 0;
        story._stateSnapshotAtLastNewline = null;
        return undefined;
      }
    }
    runOn();
  }
  if (trap.kind === "error") return errors.length > 0 ? undefined : "there was no error";
  for (let turn = 0; turn < 200 && trap.kind === "loop"; turn++) {
    if (story.currentChoices.length === 0) return "it came out of the loop";
    story.ChooseChoiceIndex(Math.floor(Math.random() * story.currentChoices.length));
    runOn();
  }
}

for (const trap of traps) {
  const why = fault(trap);
  if (why) throw new Error(`the route to the ${trap.kind} in ${trap.place} does not replay: ${why}`);
}
console.log(traps.length);
