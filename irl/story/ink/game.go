package ink

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// game is what is known or guessed of the game that runs a story.
type game struct {
	story.Game
	entries []*entry
	byPath  map[string]*entry
	// starts are the entries that may follow a conversation, and interrupts those that may cut one short.
	starts, interrupts []*entry
	driven             bool   // the config or the story's shape says so, and not only traces
	endings            []bool // by passage, if the config names them
	endsByEnd          bool   // -> DONE only ends a conversation

	calls     map[int32]*call // by address
	variables []gameVariable
	// readFrom gives what can be read from an address on.
	readFrom func(address int32) set
	// assumptions are sentences for [story.Story.Assumptions].
	assumptions []string
}

// entry is a path that the game may start.
type entry struct {
	target
	// params has the values that each parameter may be given.
	params [][]value
	option int32 // its number among a probe's options
	// knot is the passage that an interrupt is confined to, or none.
	knot int32
}

// gameVariable is a global that the game sets.
type gameVariable struct {
	global  int32
	values  []value
	guessed bool
}

// isEnding reports whether the flow's stopping in a passage ends the whole story.
func (p *program) isEnding(passage int32, by stop) bool {
	switch g := &p.game; {
	case by == byNothing:
		return false
	case g.endings != nil:
		return g.endings[passage] || g.endings[p.passages[passage].knot]
	case g.endsByEnd:
		return by == byEnd
	default:
		return passage > 0 || !g.driven
	}
}

// rests reports whether the game may start a conversation after the flow has stopped so.
// It may after an ending too, unless the story tells its endings from the ends of conversations.
func (p *program) rests(passage int32, by stop) bool {
	g := &p.game
	return by != byNothing && len(g.starts) > 0 && (g.endings == nil && !g.endsByEnd || !p.isEnding(passage, by))
}

// jumpsIn lists the entries that the game may start where a machine has stopped.
func (p *program) jumpsIn(m *machine) []*entry {
	if m.fault != "" {
		return nil
	}
	if len(m.offers) == 0 && m.stoppedBy != byNothing {
		if p.game.endings != nil && p.isEnding(m.passage, m.stoppedBy) {
			return nil
		}
		return p.game.starts
	}
	var jumps []*entry
	for _, e := range p.game.interrupts {
		if e.knot == none || e.knot == p.passages[m.passage].knot {
			jumps = append(jumps, e)
		}
	}
	return jumps
}

// entryAt returns the entry of a path, listed or not, or nil if a game cannot start it.
func (p *program) entryAt(path string) *entry {
	if e := p.game.byPath[path]; e != nil {
		return e
	}
	if path == "" || path[0] == '.' {
		return nil
	}
	t := p.targetOf(p.root, path, insideContainer)
	if t.address == none || p.code[t.address].in.passage == none {
		return nil
	}
	return &entry{target: t, params: slices.Repeat([][]value{{integer(0)}}, parameters(t.named)), knot: none}
}

// parameters counts those of a knot, a stitch or a function, which begins by taking them off the stack.
func parameters(c *container) (n int) {
	for c != nil && n < len(c.content) && c.content[n].op == opDeclare {
		n++
	}
	return n
}

func (g *game) add(e *entry, to *[]*entry) {
	if g.byPath[e.path] == nil {
		g.byPath[e.path], g.entries = e, append(g.entries, e)
	}
	if !slices.Contains(*to, e) {
		*to = append(*to, e)
	}
}

// unknown is the error of a name in the config, or nil if the config is another version's.
func (g *game) unknown(key, what, name string, known []string) error {
	if g.Borrowed {
		return nil
	}
	return fmt.Errorf("%s: the story has no %s %.100q%s", key, what, name, story.Nearest(name, known))
}

// listEntries reads the paths that the config and traces name.
func (p *program) listEntries() error {
	g := &p.game
	g.byPath, g.driven = map[string]*entry{}, len(g.Entries) > 0
	var errs []error
	each := func(key string, paths []string, use func(*entry)) {
		for _, name := range paths {
			matches := p.match(name)
			if len(matches) == 0 {
				errs = append(errs, g.unknown(key, "knot or stitch", name, p.passageNames()))
			}
			for _, e := range matches {
				use(e)
			}
		}
	}
	each("entries", g.Entries, func(e *entry) { g.add(e, &g.starts) })
	each("interrupts", g.Interrupts, p.addInterrupt)
	each("endings", g.Endings, func(e *entry) {
		if g.endings == nil {
			g.endings = make([]bool, len(p.passages))
		}
		g.endings[p.code[e.address].in.passage] = true
	})
	for _, path := range g.Jumps {
		if e := p.entryAt(path); e != nil && g.byPath[path] == nil {
			g.byPath[path], g.entries = e, append(g.entries, e)
		}
	}
	return errors.Join(errs...)
}

func (p *program) passageNames() (names []string) {
	for _, passage := range p.passages[1:] {
		names = append(names, passage.name)
	}
	return names
}

// match returns the entry of a path, or those of the passages that a pattern with * matches.
func (p *program) match(pattern string) (entries []*entry) {
	names := []string{pattern}
	if strings.Contains(pattern, "*") {
		names = slices.DeleteFunc(p.passageNames(), func(name string) bool {
			matches, _ := path.Match(pattern, name) // a bad pattern matches nothing, which is reported
			return !matches
		})
	}
	for _, name := range names {
		if e := p.entryAt(name); e != nil {
			entries = append(entries, e)
		}
	}
	return entries
}

func (p *program) addInterrupt(e *entry) {
	if at := p.code[e.address].in.passage; p.passages[at].knot != at {
		e.knot = p.passages[at].knot
	}
	p.game.add(e, &p.game.interrupts)
}

// startEntry does as ChoosePathString does.
func (m *machine) startEntry(next move) {
	m.nextTurn()
	m.become(thread{frames: []frame{{}}})
	m.offers = m.offers[:0]
	if !next.logged {
		m.setVariables(next.entry.address, next)
	}
	m.stack = append(m.stack, next.args...)
	for _, values := range next.entry.params[min(len(next.args), len(next.entry.params)):] {
		m.push(m.ask(answer{kind: argumentAnswer}, values))
	}
	m.arrive(m.code[next.entry.address].in.passage)
	m.jump(m.root, &next.entry.target)
}
