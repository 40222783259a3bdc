// Package ink plays stories compiled from inkle's ink, following inkle's
// description of the JSON runtime format. Where runtimes differ, in numbers and
// random draws, it does as inkjs does.
//
// Package program reads and analyses a story before it is played, and package value has what its
// variables hold. This package has the machine that runs a program, and the four uses of it:
//
//	tell.go     plays with all the text, line by line
//	outcome.go  lists what may come of a choice, as states that hold only what the story can still read
//	replay.go   follows a logged trace
//	probe.go    plays for a check, and says which conditions each turn nearly met
package ink

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// Inky's export for the web wraps the JSON in a script.
var (
	script   = regexp.MustCompile(`^\s*(?:var|let|const)\s+\w+\s*=\s*`)
	compiled = regexp.MustCompile(`"inkVersion"\s*:`)
)

func unwrap(text []byte) []byte {
	return bytes.Trim(text[len(script.Find(text)):], "; \t\r\n")
}

// Is reports whether text is compiled ink, even if damaged.
func Is(text []byte) bool { return compiled.Match(text) }

// Parse reads compiled ink. What is said of the game goes into the story's Source, over anything that the text says of it.
func Parse(text []byte, game story.Game) (*story.Story, error) {
	p, s, err := program.Load(unwrap(text), game, declareGlobals)
	if err != nil {
		return nil, err
	}
	s.Mechanics = newMechanics(p)
	return s, nil
}

func declareGlobals(p *program.Program, address int32) ([]value.Value, error) {
	m := newMachine(p)
	m.address, m.quiet = address, true
	if m.run(); m.fault != "" {
		return nil, fmt.Errorf("the story's variables cannot be declared: %s", m.fault)
	}
	return m.variables, nil
}
