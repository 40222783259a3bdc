// Package program turns compiled ink into one list of instructions, and works out all that can be known without playing it.
//
// [Load] reads and links the JSON, and outlines the knots and choices. It then finds which counts and
// variables each part of the story can still read, and guesses what the config does not say of the game.
package program

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// Load reads compiled ink. What is said of the game goes into the story's Source, over anything that the text says of it.
// The story has no Mechanics yet. declare runs the code at an address, and returns the globals as that leaves them.
func Load(text []byte, game story.Game, declare func(*Program, int32) ([]value.Value, error)) (*Program, *story.Story, error) {
	text, err := withGame(text, game)
	if err != nil {
		return nil, nil, err
	}
	f, err := readFile(text)
	if err != nil {
		return nil, nil, err
	}
	p, err := readProgram(f)
	if err != nil {
		return nil, nil, err
	}
	s := &story.Story{Kind: story.Ink, Source: text, Game: f.Game, Warnings: p.externalWarnings(), Fingerprint: fingerprint(f.Root)}
	p.outline(s)
	p.Initial = slices.Repeat([]value.Value{value.Int(0)}, len(p.Globals.List))
	if c := p.Root.named[declarations]; c != nil {
		if p.Initial, err = declare(p, c.Enter); err != nil {
			return nil, nil, err
		}
	}
	p.nameVariables()
	s.Title = p.nameTags()
	s.Features = p.Features.list
	p.nameLabels(s)
	p.InString = p.runInStrings()
	p.markDecorative()
	if err := errors.Join(p.analyse(), p.listVariables()); err != nil {
		return nil, nil, err
	}
	p.guessAnswers()
	p.markTextOnlyCalls()
	p.Random = p.isRandom()
	for i, e := range p.Game.Entries {
		e.Option = int32(len(s.Choices) + 1 + i)
	}
	for _, e := range p.Game.Starts {
		s.Entries = append(s.Entries, e.Path)
	}
	s.Random, s.Digest = p.Random, p.digest(s)
	s.Endings, s.GuessedEndings = p.endings()
	s.Assumptions = p.Game.assumptions
	return p, s, nil
}

// isRandom reports whether a turn may have several outcomes, by dice or by what the game says.
func (p *Program) isRandom() bool {
	for address, c := range p.Game.ExternalCalls {
		if len(c.Values) > 1 || len(c.Values) == 1 && p.Code[address].Op == OpFunction {
			return true
		}
	}
	return len(p.Game.config.Variables) > 0 || slices.ContainsFunc(p.Code, func(in Instruction) bool {
		return in.Op == OpRandom || in.Op == OpListRandom || in.Op == OpShuffle && !in.In.Decorative
	})
}

func withGame(text []byte, game story.Game) ([]byte, error) {
	if game.IsZero() || !bytes.HasSuffix(text, []byte("}")) {
		return text, nil
	}
	added, err := json.Marshal(game)
	if err != nil {
		return nil, fmt.Errorf("externals and variables: %w", err)
	}
	return fmt.Appendf(nil, "%s,%q:%s}", text[:len(text)-1], settingsKey, added), nil
}
