// Package check goes through the states of a story, to find the traps that players
// can fall into and the content that they cannot reach. It needs no traces.
package check

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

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
	// Route is the choices that lead there from the start, with luck if the story is random.
	Route []string `json:"route"`
}

// Content is a part of a story.
type Content struct {
	Kind  Kind   `json:"kind"`
	Place string `json:"place"` // the passage, or the name of a plot point or an ending
	story.Position
	Text string `json:"text,omitempty"` // of a choice, or the beginning of some text
	Key  string `json:"key,omitempty"`  // of a choice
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
	Stopped     bool  `json:"stopped"`
	States      int   `json:"states"`     // gone through
	Unexplored  int   `json:"unexplored"` // met, but not gone through
	Transitions int   `json:"transitions"`
	Passages    Count `json:"passages"`
	Choices     Count `json:"choices"`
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
	// Unreachable is what no player can come to. It leaves out the text of such passages and choices.
	Unreachable []Content `json:"unreachable"`
	// NotReached is what a check that is not complete did not come to, and cannot rule out.
	NotReached []Content `json:"not_reached"`

	Links    []Link `json:"-"`
	Passages []bool `json:"-"` // which of the story's were reached
	EndsIn   []bool `json:"-"` // which passages the story can end in
	Choices  []bool `json:"-"` // which of the story's were offered
}

// Run checks a story, through at most about so many states. Its only errors are those of ctx.
func Run(ctx context.Context, s *story.Story, maxStates int) (*Report, error) {
	e := newExplorer(s)
	whole, err := e.explore(ctx, maxStates)
	if err != nil {
		return nil, err
	}
	r := &Report{Endings: []string{}, Unreachable: []Content{}, NotReached: []Content{}, Passages: e.passed, EndsIn: make([]bool, len(s.Passages))}
	r.Coverage = Coverage{Complete: whole && !e.partialOpening, Stopped: !whole, Transitions: e.transitions}
	endings := map[string]bool{}
	for n, node := range e.nodes {
		if node.expanded {
			r.Coverage.States++
		}
		if !node.hasActions {
			if state := e.state(int32(n)); s.Ending(state) != "" {
				endings[s.Ending(state)], r.EndsIn[e.passageOf(state)] = true, true
			}
		}
		r.Coverage.Complete = r.Coverage.Complete && !node.partial
	}
	r.Coverage.Unexplored = len(e.nodes) - r.Coverage.States
	r.Endings = slices.AppendSeq(r.Endings, maps.Keys(endings))
	slices.Sort(r.Endings)
	// A Twine story whose last passages all link back to the start has no endings that can be told.
	r.Traps = e.traps(s.Kind != story.Twine || len(s.Endings) > 0)
	r.listContent(e)
	if s.Kind == story.World {
		r.listPlotPoints(s)
	}
	for link := range e.links {
		r.Links = append(r.Links, Link{link[0], link[1]})
	}
	slices.SortFunc(r.Links, func(a, b Link) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	return r, nil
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

func (r *Report) listContent(e *explorer) {
	s, isCertain := e.story, r.Coverage.Complete && !e.story.ComputesNames
	var passages, choices []bool
	if e.inspection != nil {
		passages, choices = e.inspection.Possible()
	}
	for i, passage := range s.Passages {
		if !passage.Indirect || e.passed[i] {
			r.Coverage.Passages.add(e.passed[i])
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
	if e.inspection == nil {
		return
	}
	for _, excerpt := range e.inspection.Unshown() {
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
