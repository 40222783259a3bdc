package main

type reportCommands struct {
	Report      reportCommand      `cmd:"" help:"Compare an experiment's variants, and say whether to ship."`
	Experiments experimentsCommand `cmd:"" help:"List the experiments, with each one's state, traffic and verdict."`
}
