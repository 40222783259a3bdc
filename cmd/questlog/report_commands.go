package main

type reportCommands struct {
	Report      reportCommand      `cmd:"" help:"Compare an experiment's variants, and say whether to ship."`
	Experiments experimentsCommand `cmd:"" help:"List the experiments, with each one's state, traffic and verdict."`
	Plan        planCommand        `cmd:"" help:"Work out the players and days that an experiment needs, from the stored data."`
}
