// Usage: harbour.mjs INKJS STORY PLAYERS. Simulated players play examples/harbour.ink as a game would run it, with jumps, flows,
// undo, saved games and restarts of the game. They seek kindness and shun theft, and 3 in 10 who come to customs leave there.
// It writes the events that logInk sends, and last what each player really did.
import { readFileSync } from "node:fs";
import { logInk } from "@questlog/sdk";

const { Story } = await import(process.argv[2]);
const json = readFileSync(process.argv[3], "utf8");
let state = 12345;
const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
const any = (list) => list[Math.floor(random() * list.length)];
const taste = { "Work the bellows": 1.5, "Share your bread": 1.5, "Carry his pack": 1.5, "Pocket a nail": -1.5, "Lift his bowl": -1.5, "Cut his purse": -1.5 };
let sent = 0;

function choose(choices) {
  const utilities = choices.map((choice) => (taste[choice.text] ?? 0) - Math.log(-Math.log(random())));
  return utilities.indexOf(Math.max(...utilities));
}

function play(player) {
  const track = (type, fields) => console.log(JSON.stringify({ id: `e${sent++}`, type, player, time: new Date(1.7e12 + 1000 * sent), ...fields }));
  const hasKey = random() < 0.3;
  const launch = () => {
    const story = new Story(json);
    story.BindExternalFunction("has_key", () => hasKey, true);
    story.state.storySeed = Math.floor(random() * 100);
    logInk({ track }, story, "harbour");
    return story;
  };
  let story = launch();
  if (random() < 0.5) story.ContinueMaximally();
  let choices = [];
  const saves = [];
  const save = () => ({ state: story.state.ToJson(), choices });
  const load = (saved) => {
    story.state.LoadJson(saved.state);
    choices = saved.choices;
  };
  for (let atCustoms = false; ; ) {
    if (story.currentChoices.length === 0) {
      const entry = any(["smith", "beggar", "guard"]);
      if (entry === "beggar") story.SwitchFlow("street");
      else story.SwitchToDefaultFlow();
      if (random() < 0.3) story.variablesState.gold += 7;
      story.ChoosePathString(entry, true, entry === "beggar" ? [any(["cold", "merry"])] : []);
      story.ContinueMaximally();
    }
    const u = random();
    if (u < 0.1) {
      saves.push(save());
    } else if (u < 0.2 && !atCustoms) {
      const before = save(); // a slip of the finger, undone
      story.ChooseChoiceIndex(story.currentChoices.length - 1);
      story.ContinueMaximally();
      load(before);
    } else if (u < 0.26 && saves.length > 0 && !atCustoms) {
      if (random() < 0.7) story = launch();
      load(any(saves));
    }
    atCustoms = story.currentChoices[0].text === "Fill them in";
    if (atCustoms && random() < 0.3) return { player, choices, quit: true };
    const index = choose(story.currentChoices);
    const text = story.currentChoices[index].text;
    choices = [...choices, text];
    story.ChooseChoiceIndex(index);
    story.ContinueMaximally();
    if (text === "Fill them in") return { player, choices, quit: false };
    atCustoms = story.currentChoices[0]?.text === "Fill them in";
  }
}

console.log(JSON.stringify(Array.from({ length: Number(process.argv[4]) }, (_, i) => play(`p${i}`))));
