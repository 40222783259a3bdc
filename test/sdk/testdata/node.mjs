import { existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import * as sdk from "@questlog/sdk";
import { driver } from "./driver.mjs";

function threadCalls() {
  const counts = existsSync("/proc/thread-self/io") ? readFileSync("/proc/thread-self/io", "utf8") : "";
  return [...counts.matchAll(/sysc[rw]: (\d+)/g)].reduce((sum, [, count]) => sum + Number(count), 0);
}

// Plays a story once for each list of choices, and returns its first seed.
async function ink({ compiler, story: source, plays }, player) {
  const { Compiler } = await import(compiler);
  const story = new Compiler(source).Compile();
  const seed = story.state.storySeed;
  sdk.logInk(player, story, "gate");
  for (const choices of plays) {
    for (const choice of choices) {
      story.ContinueMaximally();
      story.ChooseChoiceIndex(choice);
    }
    story.ResetState();
  }
  return seed;
}

const drive = driver(sdk, threadCalls, { ink });
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await drive(JSON.parse(line))));
}
