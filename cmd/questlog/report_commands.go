package main

type reportCommands struct {
	Report reportCommand `cmd:"" help:"Compare an experiment's variants, and say whether to ship."`
}
