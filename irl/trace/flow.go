package trace

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/irl/story"
)

// Flow is where traces went and where they stopped. It is counted, not modelled,
// and a trace counts once for a place or a move however often it comes back.
type Flow struct {
	Traces   int `json:"traces"`
	Finished int `json:"finished"`
	Quit     int `json:"quit"` // stopped short of an ending, by choice or at a dead end
	Open     int `json:"open"` // still in play, or not followed to their end
	// Places and Moves come busiest first.
	Places []PlaceFlow `json:"places"`
	Moves  []Move      `json:"moves"`
	// Earlier has the quits on other versions that this one would put elsewhere. They are counted in Quit.
	Earlier []PlaceFlow `json:"earlier,omitempty"`
}

// PlaceFlow counts the traces that came to a passage or a room.
type PlaceFlow struct {
	Place   string `json:"place"`
	Arrived int    `json:"arrived"`
	Started int    `json:"started"`
	Ended   int    `json:"ended"` // with an ending
	Quit    int    `json:"quit"`
	// QuitCI is a 95% interval for the share of those who arrive that quit here.
	QuitCI [2]float64 `json:"quit_ci"`
	// Version is set if the place is one of another version. Gone says that this one has no passage of its name.
	Version string `json:"version,omitempty"`
	Gone    bool   `json:"gone,omitempty"`
}

// Name is the place, with its version if that is another.
func (p PlaceFlow) Name() string {
	switch {
	case p.Gone:
		return p.Place + " (in version " + p.Version + ", and now gone)"
	case p.Version != "":
		return p.Place + " (in version " + p.Version + ")"
	}
	return p.Place
}

// Move counts the traces that went straight from one place to another.
type Move struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Traces int    `json:"traces"`
}

// CountFlow counts traces such as [Usable] returns.
func CountFlow(s *story.Story, traces []*Trace) Flow {
	f := Flow{Traces: len(traces), Places: []PlaceFlow{}, Moves: []Move{}, Earlier: earlierQuits(s, traces)}
	places, moves := map[string]*PlaceFlow{}, map[Move]int{}
	arrived, moved := map[string]bool{}, map[Move]bool{}
	for _, t := range traces {
		clear(arrived)
		clear(moved)
		var here *PlaceFlow
		for _, state := range t.States {
			place := s.Place(state)
			if places[place] == nil {
				places[place] = &PlaceFlow{Place: place}
			}
			if here == nil {
				places[place].Started++
			} else if move := (Move{From: here.Place, To: place}); move.From != move.To && !moved[move] {
				moved[move] = true
				moves[move]++
			}
			if here = places[place]; !arrived[place] {
				arrived[place] = true
				here.Arrived++
			}
		}
		if t.Played != nil {
			here = new(PlaceFlow) // it did not stop there
		}
		switch stop := t.Stop(s); {
		case stop.Ending != "":
			f.Finished, here.Ended = f.Finished+1, here.Ended+1
		case stop.Open:
			f.Open++
		default:
			f.Quit, here.Quit = f.Quit+1, here.Quit+1
		}
	}
	for _, p := range places {
		p.QuitCI = wilson(p.Quit, p.Arrived)
		f.Places = append(f.Places, *p)
	}
	for move, n := range moves {
		f.Moves = append(f.Moves, Move{move.From, move.To, n})
	}
	slices.SortFunc(f.Places, func(a, b PlaceFlow) int { return cmp.Or(b.Arrived-a.Arrived, strings.Compare(a.Place, b.Place)) })
	slices.SortFunc(f.Moves, func(a, b Move) int {
		return cmp.Or(b.Traces-a.Traces, strings.Compare(a.From, b.From), strings.Compare(a.To, b.To))
	})
	return f
}

func earlierQuits(s *story.Story, traces []*Trace) (quits []PlaceFlow) {
	counts := map[PlaceFlow]int{}
	for _, t := range traces {
		if t.Played != nil && t.Played.Quit() {
			counts[PlaceFlow{Place: t.Played.Place, Version: t.Played.Version}]++
		}
	}
	for p, n := range counts {
		p.Quit, p.Gone = n, !slices.ContainsFunc(s.Passages, func(passage story.Passage) bool { return passage.Name == p.Place })
		for _, t := range traces {
			if t.playedOn == p.Version && t.visited[p.Place] {
				p.Arrived++
			}
		}
		p.QuitCI = wilson(p.Quit, p.Arrived)
		quits = append(quits, p)
	}
	slices.SortFunc(quits, func(a, b PlaceFlow) int {
		return cmp.Or(b.Quit-a.Quit, strings.Compare(a.Version, b.Version), strings.Compare(a.Place, b.Place))
	})
	return quits
}

// Quits returns the places where traces stopped short of an ending, most first.
func (f Flow) Quits() []PlaceFlow {
	quits := slices.DeleteFunc(append(slices.Clone(f.Places), f.Earlier...), func(p PlaceFlow) bool { return p.Quit == 0 })
	slices.SortStableFunc(quits, func(a, b PlaceFlow) int { return b.Quit - a.Quit })
	return quits
}

// What a model keeps of its flow.
const (
	storedPlaces = 300
	storedQuits  = 50
	storedMoves  = 1000
)

// Busiest keeps the busiest places and those where most quit, and the busiest moves between them.
func (f Flow) Busiest() *Flow {
	kept, quits := map[string]bool{}, f.Quits()
	for _, p := range slices.Concat(f.Places[:min(len(f.Places), storedPlaces)], quits[:min(len(quits), storedQuits)]) {
		kept[p.Place] = true
	}
	f.Places = slices.DeleteFunc(f.Places, func(p PlaceFlow) bool { return !kept[p.Place] })
	f.Moves = slices.DeleteFunc(f.Moves, func(m Move) bool { return !kept[m.From] || !kept[m.To] })
	f.Moves, f.Earlier = f.Moves[:min(len(f.Moves), storedMoves)], f.Earlier[:min(len(f.Earlier), storedQuits)]
	return &f
}

// wilson is Wilson's 95% interval for k of n, to four places.
func wilson(k, n int) [2]float64 {
	interval := abtest.Wilson(k, n, 0.95)
	return [2]float64{math.Round(interval[0]*1e4) / 1e4, math.Round(interval[1]*1e4) / 1e4}
}
