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

// Parse reads compiled ink. externals gives the results of external functions,
// and goes into the story's Source.
func Parse(text []byte, externals map[string]any) (*story.Story, error) {
	text, err := withExternals(unwrap(text), externals)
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
	s := &story.Story{Kind: story.Ink, Source: text, Externals: f.Settings.Externals, Warnings: p.externalWarnings()}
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
	p.random = slices.ContainsFunc(p.code, func(in instruction) bool {
		return in.op == opRandom || in.op == opListRandom || in.op == opShuffle && !in.in.decorative
	})
	l := p.analyse()
	s.Mechanics, s.Endings, s.Random, s.Digest = newMechanics(l, s.Choices), l.endings(), p.random, p.digest(s)
	return s, nil
}

func withExternals(text []byte, externals map[string]any) ([]byte, error) {
	if len(externals) == 0 || !bytes.HasSuffix(text, []byte("}")) {
		return text, nil
	}
	added, err := json.Marshal(settings{externals})
	if err != nil {
		return nil, fmt.Errorf("externals: %w", err)
	}
	return fmt.Appendf(nil, "%s,%q:%s}", text[:len(text)-1], settingsKey, added), nil
}

func (p *program) externalWarnings() []story.Problem {
	missing, called := map[string]bool{}, map[string]bool{}
	for i, in := range p.code {
		if in.op != opExternal {
			continue
		}
		called[in.text] = true
		if _, given := p.externals[in.text]; !given && p.code[i+1].op != opPop {
			missing[in.text] = true
		}
	}
	var warnings []story.Problem
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		warnings = append(warnings, story.Problem{Message: missingExternal(name)})
	}
	for _, name := range slices.Sorted(maps.Keys(p.externals)) {
		if !called[name] {
			warnings = append(warnings, story.Problem{Message: fmt.Sprintf("the config gives a value for %s, but the story calls no external function of that name", name)})
		}
	}
	return warnings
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
			fmt.Fprintf(h, "%d %d %d;", in.op, in.flags, p.targets[in.arg].address)
		case in.op != opText || p.inString[address]:
			fmt.Fprintf(h, "%d %d %q;", in.op, in.arg, in.text)
		}
	}
	fmt.Fprint(h, p.externals)
	for i, item := range p.lists.items {
		fmt.Fprint(h, p.lists.fullName(int32(i)), item.value)
	}
	return hex.EncodeToString(h.Sum(nil)[:6])
}
