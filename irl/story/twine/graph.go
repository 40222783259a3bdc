package twine

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// graph plays a story's links. Its actions hold a link's place among those offered in A, and the link in B.
type graph struct {
	start          int
	passages       []passage
	links          []link
	choices        []story.Option // by link
	index          map[string]int
	byText         map[string]int // the first link with each text
	includesByCode bool
	first          int // the feature of taking the first of several links
}

// position is a state, unpacked.
type position struct {
	passage  int
	previous int   // where a link back leads, or none
	failed   int   // the broken link that was taken, or none
	offered  []int // the links that a player was shown, or nil for all
	// The step that led here: its link, or none, and the passages that it went through.
	link   int
	passed []int
}

// A state's words are the length of its future, the first three fields of its
// position, the offered links, and after the future the link and the passages.
const headWords = 4

func (p position) state() story.State {
	s := story.State{uint64(headWords + len(p.offered)), uint64(p.passage), uint64(p.previous), uint64(p.failed)}
	for _, n := range slices.Concat(p.offered, []int{p.link}, p.passed) {
		s = append(s, uint64(n))
	}
	return s
}

func positionOf(s story.State) position {
	p := position{passage: int(s[1]), previous: int(s[2]), failed: int(s[3]), link: none}
	for i, word := range s[headWords:] {
		switch end := int(s[0]) - headWords; {
		case i < end:
			p.offered = append(p.offered, int(word))
		case i == end:
			p.link = int(word)
		default:
			p.passed = append(p.passed, int(word))
		}
	}
	return p
}

func (g *graph) Future(s story.State) story.State { return s[:s[0]] }

func (g *graph) offered(p position) []int {
	switch here := &g.passages[p.passage]; {
	case p.offered != nil:
		return p.offered
	case p.failed != none || here.isEnding || !here.staysOpen:
		return nil
	default:
		return here.links
	}
}

// at is the position of having come to a passage.
func (g *graph) at(passage, from, link int, passed []int) position {
	if !g.passages[passage].linksBack {
		from = none
	}
	return position{passage: passage, previous: from, failed: none, link: link, passed: passed}
}

// landings follows redirects from some targets to the passages that may be shown.
// It reports false if code computes where one of them leads.
func (g *graph) landings(from position, link int, targets []int) (landings []position, known bool) {
	type visit struct {
		target int
		passed []int
	}
	var queue []visit
	for _, target := range targets {
		queue = append(queue, visit{target: target})
	}
	seen, last := map[int]bool{}, from.passage
	for known = true; len(queue) > 0; queue = queue[1:] {
		to, passed := queue[0].target, queue[0].passed
		if to == back && len(passed) > 0 {
			to = from.passage
		} else if to == back {
			to = from.previous
		}
		switch {
		case seen[to]:
		case to == broken && len(passed) == 0:
			landings = append(landings, position{passage: from.passage, previous: none, failed: link, link: link})
		case to == broken:
		case to < 0:
			known = false
		default:
			// The path is cut short so that a long chain of redirects takes linear time.
			last, passed = to, append(slices.Clone(passed[:min(len(passed), 16)]), to)
			if g.passages[to].staysOpen {
				landings = append(landings, g.at(to, g.before(from, link, to), link, passed))
			}
			for _, onward := range g.passages[to].redirects {
				queue = append(queue, visit{onward, passed})
			}
		}
		seen[to] = true
	}
	if len(landings) == 0 && !known && link != none {
		landings = []position{g.at(from.passage, from.previous, link, nil)}
	} else if len(landings) == 0 {
		landings = []position{g.at(last, none, link, nil)}
	}
	return landings, known
}

// before is where a link back leads, after a link has led to a passage.
func (g *graph) before(from position, link, to int) int {
	switch {
	case link != none && g.links[link].undoes:
		return none // to the turn before that one, which a state does not keep
	case to == from.passage:
		return from.previous
	}
	return from.passage
}

func (g *graph) follow(from position, link int) ([]position, bool) {
	return g.landings(from, link, g.links[link].targets)
}

func (g *graph) beginnings(passage int) []position {
	landings, _ := g.landings(g.at(passage, none, none, nil), none, []int{passage})
	for i := range landings {
		landings[i].previous = none
	}
	return landings
}

func (g *graph) Start(at string) (story.State, bool) {
	passage, known := g.index[strings.TrimSpace(at)]
	if !known {
		passage = g.start
	}
	return g.beginnings(passage)[0].state(), known || at == ""
}

func (g *graph) Openings() []story.Opening {
	var openings []story.Opening
	landings := g.beginnings(g.start)
	for _, p := range landings {
		openings = append(openings, story.Opening{State: p.state(), Chance: 1 / float64(len(landings))})
	}
	return openings
}

func (g *graph) Actions(s story.State) []story.Action {
	var actions []story.Action
	for i, link := range g.offered(positionOf(s)) {
		actions = append(actions, story.Action{A: int32(i), B: int32(link)})
	}
	return actions
}

// Moves takes the passages that a link may lead to as equally likely.
func (g *graph) Moves(s story.State, m *story.Moves) {
	m.Reset()
	from := positionOf(s)
	m.Partial, m.Unfiltered = slices.Contains(g.passages[from.passage].redirects, computed), from.offered == nil
	for i, link := range g.offered(from) {
		landings, known := g.follow(from, link)
		chance := 1 / float64(len(landings))
		m.Add(story.Action{A: int32(i), B: int32(link)}, landings[0].state(), chance)
		for _, other := range landings[1:] {
			m.AddOutcome(other.state(), chance)
		}
		m.Partial, m.Work = m.Partial || !known, m.Work+100*len(landings)
	}
}

func (g *graph) Apply(s story.State, a story.Action) story.State {
	landings, _ := g.follow(positionOf(s), int(a.B))
	return landings[0].state()
}

func (g *graph) Find(s story.State, c story.Command) (story.Action, bool) {
	for _, a := range g.Actions(s) {
		if strings.EqualFold(c.Verb, story.Choose) && len(c.Args) > 0 && story.SameText(c.Args[0], g.links[a.B].text) {
			return a, true
		}
	}
	return story.Action{}, false
}

func (g *graph) Command(a story.Action) story.Command {
	return story.Command{Verb: story.Choose, Args: []string{g.links[a.B].text}}
}

func (g *graph) Key(a story.Action) string { return g.choices[a.B].Key }

func (g *graph) Change(dst []story.Term, from, to story.State) []story.Term {
	if from == nil {
		return dst
	}
	p := positionOf(to)
	if p.link != none && g.links[p.link].label != none {
		dst = append(dst, story.Term{Feature: g.links[p.link].label, Value: 1})
	}
	if offered := g.offered(positionOf(from)); len(offered) > 1 && offered[0] == p.link {
		dst = append(dst, story.Term{Feature: g.first, Value: 1})
	}
	for _, passage := range p.passed {
		for _, feature := range g.passages[passage].features {
			dst = append(dst, story.Term{Feature: feature, Value: 1})
		}
	}
	return dst
}

func (g *graph) IdleChange() []story.Term { return nil }

func (g *graph) Passed(dst []int, s story.State) []int {
	p := positionOf(s)
	if dst = append(dst, p.passed...); len(p.passed) == 0 || dst[len(dst)-1] != p.passage {
		dst = append(dst, p.passage)
	}
	return dst
}

func (g *graph) Reached(dst []int, s story.State) []int { return g.Passed(dst, s) }

func (g *graph) Ending(s story.State) string {
	p := positionOf(s)
	if here := &g.passages[p.passage]; here.isEnding && !here.isDeadEnd && p.offered == nil && p.failed == none {
		return here.name
	}
	return ""
}

func (g *graph) Fault(s story.State) string {
	p := positionOf(s)
	switch here := &g.passages[p.passage]; {
	case p.failed != none:
		return brokenLink(here.name, g.links[p.failed].missing)
	case !here.staysOpen && p.offered == nil && !slices.Contains(here.redirects, computed):
		return "its redirects lead to no passage that is shown"
	}
	return ""
}

func (g *graph) Place(s story.State) string { return g.passages[s[1]].name }

func (g *graph) Scene(s story.State) story.Scene {
	p := positionOf(s)
	scene := story.Scene{Place: g.Place(s)}
	if p.failed == none {
		scene.Text = readable(g.passages[p.passage].text)
	}
	for _, link := range g.offered(p) {
		scene.Exits = append(scene.Exits, g.links[link].text)
	}
	return scene
}
