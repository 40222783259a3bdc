package program

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// Game is what is known or guessed of the game that runs a story.
type Game struct {
	config  story.Game
	Entries []*Entry
	ByPath  map[string]*Entry
	// Starts are the entries that may follow a conversation, and interrupts those that may cut one short.
	Starts, Interrupts []*Entry
	driven             bool   // the config or the story's shape says so, and not only traces
	Endings            []bool // by passage, if the config names them
	EndsByEnd          bool   // -> DONE only ends a conversation

	ExternalCalls map[int32]*ExternalCall // by address
	Variables     []GameVariable
	// assumptions are sentences for [story.Story.Assumptions].
	assumptions []string
}

// Entry is a path that the game may start.
type Entry struct {
	Target
	// Params has the values that each parameter may be given.
	Params [][]value.Value
	Option int32 // its number among a probe's options
	// Knot is the passage that an interrupt is confined to, or none.
	Knot int32
}

// GameVariable is a global that the game sets.
type GameVariable struct {
	Global  int32
	Values  []value.Value
	Guessed bool
}

// IsEnding reports whether the flow's stopping in a passage ends the whole story.
func (p *Program) IsEnding(passage int32, by StopCause) bool {
	switch g := &p.Game; {
	case by == ByNothing:
		return false
	case g.Endings != nil:
		return g.Endings[passage] || g.Endings[p.Passages[passage].Knot]
	case g.EndsByEnd:
		return by == ByEnd
	default:
		return passage > 0 || !g.driven
	}
}

// MayStartConversation reports whether the game may start a conversation after the flow has stopped so.
// It may after an ending too, unless the story tells its endings from the ends of conversations.
func (p *Program) MayStartConversation(passage int32, by StopCause) bool {
	g := &p.Game
	return by != ByNothing && len(g.Starts) > 0 && (g.Endings == nil && !g.EndsByEnd || !p.IsEnding(passage, by))
}

// EntryAt returns the entry of a path, listed or not, or nil if a game cannot start it.
func (p *Program) EntryAt(path string) *Entry {
	if e := p.Game.ByPath[path]; e != nil {
		return e
	}
	if path == "" || path[0] == '.' {
		return nil
	}
	t := p.targetOf(p.Root, path, insideContainer)
	if t.Address == none || p.Code[t.Address].In.Passage == none {
		return nil
	}
	return &Entry{Target: t, Params: slices.Repeat([][]value.Value{{value.Int(0)}}, Parameters(t.Named)), Knot: none}
}

// Parameters counts the parameters of a knot, a stitch or a function, which begins by taking them off the stack.
func Parameters(c *Container) (n int) {
	for c != nil && n < len(c.content) && c.content[n].Op == OpDeclare {
		n++
	}
	return n
}

func (g *Game) add(e *Entry, to *[]*Entry) {
	if g.ByPath[e.Path] == nil {
		g.ByPath[e.Path], g.Entries = e, append(g.Entries, e)
	}
	if !slices.Contains(*to, e) {
		*to = append(*to, e)
	}
}

// unknown is the error of a name in the config, or nil if the config is another version's.
func (g *Game) unknown(key, what, name string, known []string) error {
	if g.config.Borrowed {
		return nil
	}
	return fmt.Errorf("%s: the story has no %s %.100q%s", key, what, name, story.Nearest(name, known))
}

// listEntries reads the paths that the config and traces name.
func (p *Program) listEntries() error {
	g := &p.Game
	g.ByPath, g.driven = map[string]*Entry{}, len(g.config.Entries) > 0
	var errs []error
	each := func(key string, paths []string, use func(*Entry)) {
		for _, name := range paths {
			matches := p.match(name)
			if len(matches) == 0 {
				errs = append(errs, g.unknown(key, "knot or stitch", name, p.PassageNames()))
			}
			for _, e := range matches {
				use(e)
			}
		}
	}
	each("entries", g.config.Entries, func(e *Entry) { g.add(e, &g.Starts) })
	each("interrupts", g.config.Interrupts, p.addInterrupt)
	each("endings", g.config.Endings, func(e *Entry) {
		if g.Endings == nil {
			g.Endings = make([]bool, len(p.Passages))
		}
		g.Endings[p.Code[e.Address].In.Passage] = true
	})
	for _, path := range g.config.Jumps {
		if e := p.EntryAt(path); e != nil && g.ByPath[path] == nil {
			g.ByPath[path], g.Entries = e, append(g.Entries, e)
		}
	}
	return errors.Join(errs...)
}

// PassageNames lists the knots and stitches.
func (p *Program) PassageNames() (names []string) {
	for _, passage := range p.Passages[1:] {
		names = append(names, passage.Name)
	}
	return names
}

// match returns the entry of a path, or those of the passages that a pattern with * matches.
func (p *Program) match(pattern string) (entries []*Entry) {
	names := []string{pattern}
	if strings.Contains(pattern, "*") {
		names = slices.DeleteFunc(p.PassageNames(), func(name string) bool {
			matches, _ := path.Match(pattern, name) // a bad pattern matches nothing, which is reported
			return !matches
		})
	}
	for _, name := range names {
		if e := p.EntryAt(name); e != nil {
			entries = append(entries, e)
		}
	}
	return entries
}

func (p *Program) addInterrupt(e *Entry) {
	if at := p.Code[e.Address].In.Passage; p.Passages[at].Knot != at {
		e.Knot = p.Passages[at].Knot
	}
	p.Game.add(e, &p.Game.Interrupts)
}

// ExternalCall is a place where the story calls an external function.
type ExternalCall struct {
	Name string
	Args int
	// Values are what it may return. With none, it runs its fallback in ink, or else returns nothing.
	Values []value.Value
	stated bool // by the config; otherwise they are guessed from how the story uses the result
}

// listVariables reads those that the config says the game sets.
func (p *Program) listVariables() error {
	g := &p.Game
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(g.config.Variables)) {
		i, known := p.Globals.Index[name]
		if !known {
			errs = append(errs, g.unknown("variables", "variable", name, p.Globals.List))
			continue
		}
		values := p.statedValues(g.config.Variables[name], p.Initial[i].Kind)
		if slices.ContainsFunc(values, func(v value.Value) bool { return v.Kind == value.VoidKind }) {
			errs = append(errs, fmt.Errorf("variables: %s holds %s, and cannot be set to %v", name, value.KindNames[p.Initial[i].Kind], g.config.Variables[name]))
		} else if len(values) > 0 {
			g.Variables = append(g.Variables, GameVariable{Global: i, Values: values})
		}
	}
	return errors.Join(errs...)
}

func (p *Program) externalWarnings() (warnings []story.Problem) {
	called := map[string]bool{}
	for _, c := range p.Game.ExternalCalls {
		called[c.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(p.Game.config.Externals)) {
		if !called[name] && !p.Game.config.Borrowed {
			warnings = append(warnings, story.ProblemAt(0, "the config gives a value for %s, but the story calls no external function of that name%s",
				name, story.Nearest(name, slices.Collect(maps.Keys(called)))))
		}
	}
	return warnings
}

// statedValues reads a value of the config, or a list of them.
func (p *Program) statedValues(given any, declared value.Kind) (values []value.Value) {
	list, isList := given.([]any)
	if !isList {
		list = []any{given}
	}
	for _, v := range list {
		values = append(values, p.LoggedValue(v, declared))
	}
	return values
}

// StopCause is the command that the flow stopped at.
type StopCause uint8

const (
	ByNothing StopCause = iota
	ByDone
	ByEnd
)
