package main

type directorCommands struct{}
