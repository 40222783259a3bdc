// Package check goes through the states of a story, to find the traps that players
// can fall into and the content that they cannot reach. It needs no traces.
package check

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// DefaultMaxStates is how many states a check goes through before it stops.
const DefaultMaxStates = 500_000

// Kind tells findings apart.
type Kind string

// The kinds of trap.
const (
	DeadEnd      Kind = "dead_end"
	Loop         Kind = "loop"
	RuntimeError Kind = "error"
)

// The kinds of content.
const (
	Passage   Kind = "passage"
	Choice    Kind = "choice"
	PlotPoint Kind = "plot_point"
	Ending    Kind = "ending"
	Text      Kind = "text"
)

// Trap is a place from which a player can reach no ending.
type Trap struct {
	Kind  Kind   `json:"kind"`
	Place string `json:"place"`
	story.Position
	Places  []string `json:"places"` // all those of a loop
	Message string   `json:"message"`
	// Route is the choices and the game's jumps that lead there from the start, in words.
	Route []string `json:"route"`
	// Steps has all that it takes to repeat the route, with Seed for the random numbers of an ink story.
	Steps []story.RouteStep `json:"steps,omitempty"`
	Seed  *int64            `json:"seed,omitempty"`
	// Accepted says that a baseline lists it.
	Accepted bool `json:"accepted,omitempty"`
}

// Content is a part of a story.
type Content struct {
	Kind  Kind   `json:"kind"`
	Place string `json:"place"` // the passage, or the name of a plot point or an ending
	story.Position
	Text string `json:"text,omitempty"` // of a choice, or the beginning of some text
	Key  string `json:"key,omitempty"`  // of a choice
	// Accepted says that a baseline lists it as unreachable.
	Accepted bool `json:"accepted,omitempty"`
	// Players is how many playthroughs came near enough to see it, where a map has counted them.
	Players int `json:"players,omitempty"`
}

// Count is how much of one kind of content was reached.
type Count struct {
	Reached int `json:"reached"`
	Total   int `json:"total"`
}

// Coverage says how much of a story a check went through.
type Coverage struct {
	// Complete says that every state was seen, with all that may come of its choices.
	Complete bool `json:"complete"`
	// Stopped says that the story has more states, or takes more work, than the limit.
	Stopped     bool `json:"stopped"`
	States      int  `json:"states"`     // gone through
	Unexplored  int  `json:"unexplored"` // met, but not gone through
	Transitions int  `json:"transitions"`
	// Steered counts the turns of the search that follows in an ink story whose states were not all gone through.
	Steered  int   `json:"steered"`
	Passages Count `json:"passages"`
	Choices  Count `json:"choices"`
}

// Link says that a player can go straight from one passage to another.
type Link struct {
	From, To int // in Story.Passages
}

// Report is what a check found.
type Report struct {
	Coverage Coverage `json:"coverage"`
	Endings  []string `json:"endings"` // those that can be reached
	Traps    []Trap   `json:"traps"`
	// Unconfirmed are traps that some draws would lead to, but that no seed was found for. Their routes count on luck.
	Unconfirmed []Trap `json:"unconfirmed"`
	// Entries are the paths that the game was taken to start, and Assumptions all that was guessed or not understood.
	Entries     []string `json:"entries"`
	Assumptions []string `json:"assumptions"`
	// Guarded are the passages that every way to has a condition which was not tested.
	Guarded []Content `json:"guarded"`
	// Unreachable is what no player can come to. It leaves out the text of such passages and choices.
	Unreachable []Content `json:"unreachable"`
	// NotReached is what a check that is not complete did not come to, and cannot rule out.
	NotReached []Content `json:"not_reached"`

	Links    []Link `json:"-"`
	Passages []bool `json:"-"` // which of the story's were reached
	EndsIn   []bool `json:"-"` // which passages the story can end in
	Choices  []bool `json:"-"` // which of the story's were offered
}

// Options say how far a check goes.
type Options struct {
	// MaxStates bounds the states that are kept and, in proportion, the work and the memory. 0 is DefaultMaxStates.
	MaxStates int
	// Playthroughs are followed as further starts for a search that cannot go through every state.
	Playthroughs []Playthrough
}

// Playthrough is a trace, replayed on the story.
type Playthrough struct {
	story.Path
	Seed *int64
}

// Run checks a story. Its result depends on neither the clock nor the number of cores. Its only errors are those of ctx.
func Run(ctx context.Context, s *story.Story, o Options) (*Report, error) {
	o.MaxStates = cmp.Or(o.MaxStates, DefaultMaxStates)
	var inspection story.Inspection
	if inspector, ok := s.Mechanics.(story.Inspector); ok {
		inspection = inspector.Inspect()
	}
	e := newExplorer(s, inspection)
	e.open()
	r := &Report{
		Traps: []Trap{}, Unconfirmed: []Trap{}, Unreachable: []Content{}, NotReached: []Content{}, Guarded: []Content{},
		Entries: append([]string{}, s.Entries...), Assumptions: append([]string{}, s.Assumptions...), Passages: e.passed, EndsIn: e.endsIn,
	}
	if code, hasCode := inspection.(story.CodeInspection); hasCode {
		r.searchCode(ctx, e, code, o)
	} else {
		r.searchStates(ctx, e, o.MaxStates)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c := &r.Coverage
	c.Stopped, c.States, c.Unexplored, c.Transitions = !e.isWhole(), e.expanded, len(e.nodes)-e.expanded, e.transitions
	searched := slices.Clone(e.passed)
	contradicted := e.addPlaythroughs(o.Playthroughs) && s.Kind == story.Ink && e.isExact()
	for i, p := range s.Passages {
		if s.Kind != story.Ink && e.isExact() && e.passed[i] && !searched[i] && !p.Indirect {
			r.Assumptions = append(r.Assumptions, "Players came to passages that no link leads to, such as "+p.Name+". Those were not checked for traps.")
			break
		}
	}
	if contradicted {
		r.Assumptions = append(r.Assumptions, "Players have reached what the story cannot reach by itself, so the game changes it: say how under variables and externals in the config.")
	}
	r.listContent(e, e.isExact() && !contradicted)
	if s.Kind == story.World {
		r.listPlotPoints(s)
	}
	if guessed := slices.DeleteFunc(slices.Clone(s.GuessedEndings), func(name string) bool { return !e.endings[name] }); len(guessed) > 0 {
		r.Assumptions = append(r.Assumptions, "Stopping at -> DONE in "+strings.Join(guessed, ", ")+" is taken as an ending. List the real ones under endings in the config.")
	}
	c.Complete = e.isExact() && len(r.Assumptions)+len(r.Guarded)+len(r.NotReached) == 0
	r.Endings = append([]string{}, slices.Sorted(maps.Keys(e.endings))...)
	r.Links = slices.SortedFunc(maps.Keys(e.links), func(a, b Link) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	return r, nil
}

// isExact reports whether every state was gone through, with all that may come of its moves.
func (e *explorer) isExact() bool {
	return e.isWhole() && !e.partialOpening && !slices.ContainsFunc(e.nodes, func(n node) bool { return n.partial })
}

func (r *Report) searchStates(ctx context.Context, e *explorer, maxStates int) {
	e.breadthFirst(ctx, func() bool { return e.within(maxStates - maxStates/3) })
	e.rarestFirst(ctx, maxStates)
	// A Twine story whose last passages all link back to the start has no endings that can be told.
	for _, t := range e.traps(e.story.Kind != story.Twine || len(e.story.Endings) > 0) {
		t.take(e.steps(t.node))
		r.Traps = append(r.Traps, t.Trap)
	}
}

// searchCode goes through every state if that looks like coming to an end, and otherwise steers by coverage.
func (r *Report) searchCode(ctx context.Context, e *explorer, code story.CodeInspection, o Options) {
	e.breadthFirst(ctx, func() bool {
		dwindles := 4*(len(e.nodes)-e.expanded) < e.expanded
		return e.within(o.MaxStates) && (dwindles || e.work < o.MaxStates*workPerState/8)
	})
	s := newSteering(e, code, o.MaxStates*steeredWorkPerState)
	var unconfirmed []Trap
	for _, t := range e.traps(true) {
		if !s.confirm(t) {
			unconfirmed = append(unconfirmed, t.Trap)
			unconfirmed[len(unconfirmed)-1].take(e.steps(t.node))
		}
	}
	if !e.isExact() || unconfirmed != nil {
		s.run(ctx, o.Playthroughs)
	}
	r.Traps, r.Coverage.Steered = s.routes(), s.turns
	for _, t := range unconfirmed {
		if !slices.ContainsFunc(r.Traps, func(found Trap) bool { return found.Same(&t) }) {
			r.Unconfirmed = append(r.Unconfirmed, t)
		}
	}
}

// addPlaythroughs counts all that players came to as reached. It reports whether any of it was not.
func (e *explorer) addPlaythroughs(playthroughs []Playthrough) (isNew bool) {
	for _, p := range playthroughs {
		for i, state := range p.States {
			e.passages = e.story.Passed(e.passages[:0], state)
			for _, passage := range e.passages {
				isNew, e.passed[passage] = isNew || !e.passed[passage], true
			}
			if ending := e.story.Ending(state); ending != "" {
				e.end(ending, e.passageOf(state))
			}
			if i < len(p.Actions) && e.story.Choices != nil {
				key := e.story.Key(p.Actions[i])
				isNew, e.offered[key] = isNew || !e.offered[key], true
			}
		}
	}
	return isNew
}

// SawLittle reports whether the check reached under half of the choices that it could not
// rule out or, in a story where it knows of none, of the passages.
func (r *Report) SawLittle() bool {
	count, kind := r.Coverage.Choices, Choice
	if count.Total == 0 {
		count, kind = r.Coverage.Passages, Passage
	}
	missed := 0
	for _, c := range r.NotReached {
		if c.Kind == kind {
			missed++
		}
	}
	return missed > count.Reached
}

func (r *Report) missed(c Content, isCertain bool) {
	if isCertain {
		r.Unreachable = append(r.Unreachable, c)
	} else {
		r.NotReached = append(r.NotReached, c)
	}
}

// PassageContent describes one of a story's passages.
func PassageContent(s *story.Story, i int) Content {
	return Content{Kind: Passage, Place: s.Passages[i].Name, Position: s.Passages[i].Position}
}

// ChoiceContent describes one of a story's choices.
func ChoiceContent(s *story.Story, i int) Content {
	c := PassageContent(s, s.Choices[i].Passage)
	c.Kind, c.Text, c.Key = Choice, s.Choices[i].Text, s.Choices[i].Key
	return c
}

func (r *Report) listContent(e *explorer, isCertain bool) {
	s := e.story
	// Where the game's part was guessed, only the lack of any path rules something out.
	isCertain = isCertain && !s.ComputesNames && (s.Kind != story.Ink || len(s.Assumptions) == 0)
	var passages, choices []bool
	code, hasCode := e.inspection.(story.CodeInspection)
	if hasCode {
		passages, choices = code.Possible()
	}
	for i, passage := range s.Passages {
		if !passage.Indirect || e.passed[i] {
			r.Coverage.Passages.add(e.passed[i])
		}
		if passage.Guarded && e.passed[i] {
			r.Guarded = append(r.Guarded, PassageContent(s, i))
		}
		if !passage.Indirect && !e.passed[i] {
			r.missed(PassageContent(s, i), isCertain || passages != nil && !passages[i])
		}
	}
	for i, choice := range s.Choices {
		offered := e.offered[choice.Key]
		r.Choices = append(r.Choices, offered)
		// A Twine link is offered wherever it stands, unless that is an ending or is not a passage of its own.
		if !offered && s.Kind == story.Twine && (e.passed[choice.Passage] || s.Passages[choice.Passage].Indirect) {
			continue
		}
		if r.Coverage.Choices.add(offered); !offered {
			r.missed(ChoiceContent(s, i), isCertain || choices != nil && !choices[i])
		}
	}
	if !hasCode {
		return
	}
	for _, excerpt := range code.Unshown() {
		if e.passed[excerpt.Passage] {
			r.missed(Content{Kind: Text, Place: s.Passages[excerpt.Passage].Name, Text: excerpt.Text}, isCertain)
		}
	}
}

func (c *Count) add(reached bool) {
	if c.Total++; reached {
		c.Reached++
	}
}

// listPlotPoints searches for each plot point of a world, since the check itself leaves out side plots.
func (r *Report) listPlotPoints(s *story.Story) {
	start, _ := s.Start("")
	budget := 4 * story.SearchBudget
	for _, p := range s.PlotPoints {
		if slices.Contains(r.Endings, p.Name) {
			continue
		}
		c := Content{Kind: PlotPoint, Place: p.Name}
		if slices.Contains(s.Endings, p.Name) {
			c.Kind = Ending
		}
		if _, err := s.RouteWithin(start, p.Name, &budget); err != nil {
			r.missed(c, errors.Is(err, story.ErrUnreachable))
		}
	}
}
