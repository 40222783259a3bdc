// Usage: generate.mjs SEED CHAPTERS. Writes a compiled ink story in which every choice can be reached, with side rooms behind
// counters, lists, external functions and dice. Some rooms are traps, and only those: their names begin with trap_.
import { Compiler } from "inkjs/full";

let state = Number(process.argv[2]) * 7919 + 1;
const below = (n) => (state = (state * 48271) % 2147483647) % n;
const between = (least, most) => least + below(most - least + 1);
const prose = () => Array.from({ length: between(8, 24) }, () => ["rain", "salt", "the", "lamp", "old", "turns", "over", "stone"][below(8)]).join(" ");
const chapters = Number(process.argv[3]);
const head = ["EXTERNAL level()", "EXTERNAL owns(item)"];
const body = [];

// A scene has three ways through it, and one of them may have an effect.
const scenes = Array.from({ length: chapters }, () => Array.from({ length: 5 }, () => [[], [], []]));
// plant gives an effect to one way of some scenes up to a chapter. All effects in a scene share their way, so none rules out another.
const ways = scenes.map((chapter) => chapter.map(() => below(3)));
function plant(chapter, effects) {
  const places = [];
  for (let c = Math.max(0, chapter - 2); c <= chapter; c++) for (let s = 0; s < 5; s++) places.push([c, s]);
  for (const effect of effects) {
    const [[c, s]] = places.splice(below(places.length), 1);
    scenes[c][s][ways[c][s]].push(effect);
  }
}

const gates = [
  (id, _, hub) => (hub.push(`+ [Drill ${id}] -> drill_${id}`), body.push(`== drill_${id}`, prose(), "-> HUB"), `drill_${id} >= ${between(6, 40)}`),
  (id, _, hub) => {
    head.push(`VAR heat_${id} = 0`);
    hub.push(`+ [Stoke ${id}]\n~ heat_${id} += 3\n-> HUB`, `+ [Douse ${id}]\n~ heat_${id} -= 2\n-> HUB`);
    return `heat_${id} == ${between(20, 60)}`;
  },
  (id, chapter) => {
    const needed = between(3, 5);
    head.push(`VAR favour_${id} = 0`);
    plant(chapter, Array(needed).fill(`~ favour_${id}++`));
    return `favour_${id} >= ${needed}`;
  },
  (id, chapter) => {
    const items = Array.from({ length: between(3, 5) }, (_, i) => `part_${id}_${i}`);
    head.push(`LIST kit_${id} = ${items.join(", ")}`);
    plant(chapter, items.map((item) => `~ kit_${id} += ${item}`));
    return `kit_${id} ? (${items.join(", ")})`;
  },
  (id) => `level() == ${between(2, 99)} && owns("key ${id}") && not owns("curse ${id}")`,
  () => `RANDOM(1, ${between(10, 30)}) == 1`,
];

const traps = [
  (name) => [`== ${name}`, prose(), `* [Search] -> ${name}`, `* [Shout] -> ${name}`],
  (name) => [`== ${name}`, prose(), "+ [Climb] -> ledge", `+ [Wait] -> ${name}`, "= ledge", `+ [Slip] -> ${name}`],
  (name) => [`== ${name}`, prose(), "+ [Open the door]", prose()],
];

const hubs = scenes.map((_, c) => {
  const hub = [];
  const first = body.length;
  for (let g = 0; g < 3; g++) {
    const id = `${c}_${g}`;
    const condition = gates[below(gates.length)](id, c, hub);
    hub.push(`+ {${condition}} [Enter ${id}] -> room_${id}`);
    body.push(`== room_${id}`, prose(), ...Array.from({ length: between(2, 4) }, (_, i) => `+ [Look at ${i}]\n${prose()}\n-> HUB`));
    if (below(4) === 0) body.push(`+ [Go deeper] -> trap_${id}`, ...traps[below(traps.length)](`trap_${id}`));
  }
  for (let i = first; i < body.length; i++) body[i] = body[i].replace("HUB", `hub_${c}`);
  return hub.map((line) => line.replace("HUB", `hub_${c}`));
});

scenes.forEach((chapter, c) => {
  chapter.forEach((scene, s) => {
    body.push(`== scene_${c}_${s}`, prose());
    scene.forEach((effects, way) => body.push(`* [Way ${way}]`, prose(), ...effects));
    if (below(6) === 0) body.push("* [Give up] -> END");
    body.push(`- -> ${s < 4 ? `scene_${c}_${s + 1}` : `hub_${c}`}`);
  });
  body.push(`== hub_${c}`, prose(), ...hubs[c], `+ [Move on] -> ${c + 1 < chapters ? `scene_${c + 1}_0` : "END"}`);
});

const compiler = new Compiler([...head, "-> scene_0_0", ...body].join("\n"), { errorHandler: (message, type) => type === 2 && console.error(message) });
console.log(compiler.Compile().ToJson());
