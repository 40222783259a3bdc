package main

// trainCommands are for an outside scheduler.
type trainCommands struct{}
