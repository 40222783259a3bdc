package main

import (
	"fmt"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}. In ~/.bashrc: eval \"$$(questlog completion bash)\""`
}

// completionScripts have a shell ask completeCommand, and offer file names where it has no answer.
var completionScripts = map[string]string{
	"bash": `complete -o default -C 'questlog complete --' questlog`,
	"zsh": `(( $+functions[compdef] )) || { autoload -U compinit && compinit; }
autoload -U +X bashcompinit && bashcompinit
complete -o default -C 'questlog complete --' questlog`,
	"fish": `complete -c questlog -a '(env COMP_LINE=(commandline -cp) questlog complete)'`,
}

func (c *completionCommand) Run() error {
	_, err := fmt.Println(completionScripts[c.Shell])
	return err
}

// completeCommand prints the words that may follow the line in COMP_LINE.
type completeCommand struct {
	Words []string `arg:"" optional:""`
}

func (*completeCommand) Run(command *kong.Context) error {
	kongplete.Complete(command.Kong)
	return nil
}
