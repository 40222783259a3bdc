// Compiles the stories of a file such as language.txt with inkjs 2.4.0, plays them at random, and prints what it showed:
//   npm install --no-save inkjs@2.4.0 && node record.mjs language.txt | gzip -n > language.jsonl.gz
// With a second argument it only compiles them.
import { readFileSync } from "node:fs";
import { Compiler, Story } from "inkjs/full";

function play(json, seed) {
  const story = new Story(json);
  const run = { seed, input: [], turns: [] };
  let failed = false;
  let draw = seed + 1;
  story.allowExternalFunctionFallbacks = true;
  story.state.storySeed = seed;
  story.onError = (_, type) => (failed ||= type === 2);
  for (;;) {
    let text = "";
    while (story.canContinue) text += story.Continue();
    const choices = story.currentChoices.map((choice) => choice.text);
    run.turns.push({ text, choices, failed });
    if (choices.length === 0 || run.input.length === 16) return run;
    draw = (draw * 16807 + 12345) % 2147483647;
    const index = (draw >> 4) % choices.length;
    run.input.push(index + 1);
    story.ChooseChoiceIndex(index);
  }
}

for (const part of readFileSync(process.argv[2], "utf8").split(/^---- /m).slice(1)) {
  const name = part.slice(0, part.indexOf("\n"));
  const compiler = new Compiler(part.slice(name.length + 1), { errorHandler() {} });
  try {
    const story = compiler.Compile().ToJson();
    console.log(JSON.stringify({ name, story, runs: (process.argv[3] ? [] : [0, 7, 19, 42, 63, 99]).map((seed) => play(story, seed)) }));
  } catch (error) {
    console.error(name, compiler.errors, error.message);
    process.exitCode = 1;
  }
}
