// Usage: random.mjs STORY SECONDS [ENTRY...]. Plays a story at random in inkjs for so much processor time, and prints how many of
// its choices were offered. External functions return true or false, and a conversation that is over is followed by any entry.
import { readFileSync } from "node:fs";
import vm from "node:vm";
import { Story } from "inkjs";

const [file, seconds, ...entries] = process.argv.slice(2);
const json = readFileSync(file, "utf8").replace(/^\uFEFF/, "");
const any = (list) => list[Math.floor(Math.random() * list.length)];
const story = new Story(json);
story.onError = () => {};
for (const name of new Set(Array.from(json.matchAll(/"x\(\)":"([^"]+)"/g), (match) => match[1]))) {
  story.BindExternalFunctionGeneral(name, () => Math.random() < 0.5, true);
}
const offered = new Set();
const began = process.cpuUsage();
const hasTime = () => Object.values(process.cpuUsage(began)).reduce((a, b) => a + b) < seconds * 1e6;

function play() {
  story.ResetState();
  story.state.storySeed = Math.floor(Math.random() * 1e6);
  for (let turn = 0; turn < 2000 && hasTime(); turn++) {
    while (story.canContinue) story.Continue();
    for (const choice of story.currentChoices) offered.add(choice.sourcePath);
    if (story.currentChoices.length > 0) story.ChooseChoiceIndex(any(story.currentChoices).index);
    else if (entries.length > 0) story.ChoosePathString(any(entries));
    else return;
  }
}

while (hasTime()) {
  try {
    vm.runInNewContext("play()", { play }, { timeout: 1000 * Math.ceil(4 * seconds) }); // a turn may never end
  } catch {
    // Nor is an error in one playthrough the end of the search.
  }
}
console.log(offered.size);
