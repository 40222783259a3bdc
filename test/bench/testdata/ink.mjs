// Makes in inkjs the transitions that ink_test.go lists, as a search would: it loads a saved state, takes a
// choice, runs on, and saves the state. It fails if other choices are then offered, and prints its processor time.
import { readFileSync } from "node:fs";
import { Story } from "inkjs";

const story = new Story(readFileSync(process.argv[2], "utf8"));
const transitions = JSON.parse(readFileSync(0, "utf8"));
const began = process.cpuUsage();
story.ContinueMaximally();
const states = [story.state.ToJson()];
for (const { From, Choice, To, Offers } of transitions) {
  story.state.LoadJson(states[From]);
  story.ChooseChoiceIndex(Choice);
  story.ContinueMaximally();
  const offers = story.currentChoices.map((choice) => choice.text);
  if (offers.join("\n") !== (Offers ?? []).join("\n")) throw new Error(`choice ${Choice} of state ${From} offers ${offers}, not ${Offers}`);
  const saved = story.state.ToJson();
  states[To] ??= saved;
}
const { user, system } = process.cpuUsage(began);
console.log((user + system) / 1e6);
