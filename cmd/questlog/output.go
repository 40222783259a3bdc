package main

import (
	"encoding/json"
	"fmt"
	"os"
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

func printJSON[T any](value T) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return out.Encode(value)
}
