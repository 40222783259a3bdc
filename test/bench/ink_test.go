package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/shareddata"
	"github.com/questlog/questlog/irl/story"
)

type transition struct {
	From, Choice, To int
	Offers           []string
}

// enumerate goes through every state of a story with no chance, as training would.
func enumerate(s *story.Story) (states []story.State, transitions []transition) {
	start, _ := s.Start("")
	states, index := []story.State{start}, map[string]int{s.Future(start).Key(): 0}
	var moves story.Moves
	for from := 0; from < len(states); from++ {
		s.Moves(states[from], &moves)
		for i := range moves.Actions {
			next := s.Future(moves.Next(i))
			to, known := index[next.Key()]
			if !known {
				to = len(states)
				index[next.Key()], states = to, append(states, slices.Clone(next))
			}
			transitions = append(transitions, transition{From: from, Choice: i, To: to})
		}
	}
	return states, transitions
}

// BenchmarkInk enumerates The Intercept, and has inkjs make the same transitions and confirm what each offers.
func BenchmarkInk(b *testing.B) {
	path := shareddata.Path(b, "ink/the-intercept/story.json")
	var states []story.State
	var transitions []transition
	var s *story.Story
	var spent time.Duration
	for b.Loop() {
		var err error
		if s, err = storyfile.Find(path, nil); err != nil { // anew, so that it remembers no moves
			b.Fatal(err)
		}
		before := embeddedtest.CPU(b)
		states, transitions = enumerate(s)
		spent += embeddedtest.CPU(b) - before
	}
	for i, t := range transitions {
		transitions[i].Offers = s.Scene(states[t.To]).Exits
	}
	ours, theirs := float64(b.N*len(transitions))/spent.Seconds(), float64(len(transitions))/number(b, withInkjs(b)(transitions, "ink.mjs", path))
	b.ReportMetric(float64(len(states)), "states")
	b.ReportMetric(float64(len(transitions)), "transitions")
	b.ReportMetric(ours, "transitions/cpu-s")
	b.ReportMetric(theirs, "inkjs-transitions/cpu-s")
	b.ReportMetric(ours/theirs, "x-inkjs")
}
