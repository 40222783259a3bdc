// Returns the function that carries out the suite's commands, in Node or in a page.
export function driver(sdk, countCalls, extras = {}) {
  const game = { errors: [], changes: [] };
  const commands = {
    async open(options) {
      game.client = new sdk.Questlog({ ...options, now: () => game.at ?? Date.now(), onError: (message) => game.errors.push(message) });
      game.player = await game.client.player(options.player);
      game.player.onChange = (name) => game.changes.push(name);
      if (options.level) game.player.context.level = options.level;
    },
    context: ({ name, value }) => void (game.player.context[name] = value),
    track: ({ type, fields }) => game.player.track(type, fields),
    burst({ count }) {
      const before = countCalls();
      for (let n = 0; n < count; n++) game.player.track("step", { n });
      return countCalls() - before;
    },
    async board({ board, fallback }) {
      game.board = await game.player.board({ board: board || undefined, fallback: fallback.map((id) => ({ id, type: "own" })) });
      return { ...game.board, refreshes: game.board.refreshesAt > new Date(), quests: game.board.quests.map(({ id }) => id) };
    },
    quest: () => game.board.quests[0],
    assignment: ({ experiment }) => game.player.assignment(experiment),
    changes: () => game.changes.splice(0),
    prefetch: ({ board }) => game.player.prefetch({ board: board || undefined }),
    accept: ({ quest }) => game.player.accept(game.board, quest),
    submit: ({ quest }) => game.player.submit(quest),
    held: () => game.player.held,
    setHeld: ({ quests }) => game.player.setHeld(quests),
    param: ({ experiment, name }) => game.player.param(experiment, name, -1),
    flag: ({ name }) => game.player.flag(name, -1),
    login: ({ account }) => game.player.login(account),
    logout: () => game.player.logout(),
    suspend: () => game.player.suspend(),
    resume: () => game.player.resume(),
    consent: ({ value }) => game.client.setConsent(value),
    save: () => game.client.save(),
    flush: () => game.client.flush(),
    close: () => game.client.close(),
    async discard() {
      game.player.onChange = undefined;
      game.client.setConsent(false);
      await game.client.close();
      game.changes = [];
    },
    ...extras,
  };
  return async (command) => {
    game.at = command.at;
    const done = commands[command.op](command, game.player);
    for (const until = performance.now() + (command.stallMs ?? 0); performance.now() < until; );
    const result = (await done) ?? game.player.id;
    return { result, errors: game.errors.splice(0) };
  };
}
