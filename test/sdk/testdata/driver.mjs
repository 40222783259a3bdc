// Returns the function that carries out the suite's commands, in Node or in a page.
export function driver(sdk, countCalls, extras = {}) {
  const game = { errors: [] };
  const commands = {
    async open(options) {
      game.client = new sdk.Questlog({ ...options, now: () => game.at ?? Date.now(), onError: (message) => game.errors.push(message) });
      game.player = await game.client.player(options.player);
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
    prefetch: ({ board }) => game.player.prefetch({ board: board || undefined }),
    accept: ({ quest }) => game.player.accept(game.board, quest),
    submit: ({ quest }) => game.player.submit(quest),
    held: () => game.player.held,
    setHeld: ({ quests }) => game.player.setHeld(quests),
    param: ({ experiment, name }) => game.player.param(experiment, name, -1),
    login: ({ account }) => game.player.login(account),
    logout: () => game.player.logout(),
    suspend: () => game.player.suspend(),
    resume: () => game.player.resume(),
    consent: ({ value }) => game.client.setConsent(value),
    save: () => game.client.save(),
    flush: () => game.client.flush(),
    close: () => game.client.close(),
    ...extras,
  };
  return async (command) => {
    game.at = command.at;
    const result = (await commands[command.op](command, game.player)) ?? game.player.id;
    return { result, errors: game.errors.splice(0) };
  };
}
