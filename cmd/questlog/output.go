package main

import (
	"fmt"
	"os"

	"github.com/questlog/questlog/internal/cli/plaintext"
)

// textOrJSON is the flag of a command whose result has those two forms.
type textOrJSON struct {
	Format string `short:"f" enum:"text,json" default:"text" help:"How to print the result: ${enum}."`
}

func (f textOrJSON) print(result interface{ Text() string }) error {
	if f.Format == "json" {
		return printJSON(result)
	}
	_, err := fmt.Print(result.Text())
	return err
}

func printJSON[T any](value T) error { return plaintext.WriteJSON(os.Stdout, value) }
