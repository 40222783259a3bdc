// Package ink plays stories compiled from inkle's ink, following inkle's
// description of the JSON runtime format. Where runtimes differ, in numbers and
// random draws, it does as inkjs does.
//
// One machine serves two uses. A telling writes all the text, line by line. A
// runner writes none, and turns the machine between two choices into a
// [story.State] that holds only what the story can still read.
package ink

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/questlog/questlog/irl/story"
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
	text, err := withGame(unwrap(text), game)
	if err != nil {
		return nil, err
	}
	f, err := readFile(text)
	if err != nil {
		return nil, err
	}
	p, err := compile(f)
	if err != nil {
		return nil, err
	}
	s := &story.Story{Kind: story.Ink, Source: text, Game: f.Game, Warnings: p.externalWarnings(), Fingerprint: fingerprint(f.Root)}
	p.outline(s)
	if err := p.declareGlobals(); err != nil {
		return nil, err
	}
	p.nameVariables()
	s.Title = p.nameTags()
	s.Features = p.features.list
	p.nameLabels(s)
	p.inString = p.runInStrings()
	p.markDecorative()
	l, err := p.analyse()
	if err = errors.Join(err, p.listVariables()); err != nil {
		return nil, err
	}
	p.guessAnswers()
	p.markWording()
	p.random = p.isRandom()
	for i, e := range p.game.entries {
		e.option = int32(len(s.Choices) + 1 + i)
	}
	for _, e := range p.game.starts {
		s.Entries = append(s.Entries, e.path)
	}
	s.Mechanics, s.Random, s.Digest = newMechanics(l, s.Choices), p.random, p.digest(s)
	s.Endings, s.GuessedEndings = l.endings()
	s.Assumptions = p.game.assumptions
	return s, nil
}

// isRandom reports whether a turn may have several outcomes, by dice or by what the game says.
func (p *program) isRandom() bool {
	for address, c := range p.game.calls {
		if len(c.values) > 1 || len(c.values) == 1 && p.code[address].op == opFunction {
			return true
		}
	}
	return len(p.game.Variables) > 0 || slices.ContainsFunc(p.code, func(in instruction) bool {
		return in.op == opRandom || in.op == opListRandom || in.op == opShuffle && !in.in.decorative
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

func (p *program) declareGlobals() error {
	p.initial = slices.Repeat([]value{integer(0)}, len(p.globals.list))
	c := p.root.named[declarations]
	if c == nil {
		return nil
	}
	m := p.newMachine()
	m.address, m.quiet = c.enter, true
	if m.run(); m.fault != "" {
		return fmt.Errorf("the story's variables cannot be declared: %s", m.fault)
	}
	p.initial = m.variables
	return nil
}

// digest hashes the rules, the choices and the tags. Other text is left out.
func (p *program) digest(s *story.Story) string {
	h := sha256.New()
	for address, in := range p.code {
		switch {
		case in.op == opConstant:
			fmt.Fprintf(h, "%d %q;", p.values[in.arg].kind, p.print(p.values[in.arg]))
		case in.op == opChoice:
			fmt.Fprintf(h, "%d %s;", p.points[in.arg].flags, s.Passages[max(0, in.in.passage)].Name)
		case in.isDivert() && in.flags&indirect == 0 || in.op == opAddress || in.op == opReadCount:
			fmt.Fprintf(h, "%d %d %d;", in.op, in.flags&^(external|wording), p.targets[in.arg].address)
		case in.op != opText || p.inString[address]:
			fmt.Fprintf(h, "%d %d %q;", in.op, in.arg, in.text)
		}
	}
	// A single result of an external is hashed as a value, and all else that the config says as JSON.
	single, rest := map[string]value{}, p.game.Game
	rest.Externals, rest.Jumps, rest.Borrowed = maps.Clone(rest.Externals), nil, false
	for name, result := range rest.Externals {
		if _, isList := result.([]any); !isList {
			single[name] = fromJSON(result)
			delete(rest.Externals, name)
		}
	}
	if fmt.Fprint(h, single); !rest.IsZero() {
		_ = json.NewEncoder(h).Encode(rest) // it was read from JSON
	}
	for i, item := range p.lists.items {
		fmt.Fprint(h, p.lists.fullName(int32(i)), item.value)
	}
	return hex.EncodeToString(h.Sum(nil)[:6])
}
