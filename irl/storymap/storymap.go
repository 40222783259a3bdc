// Package storymap joins what a check found in a story to what its players did:
// the passages and the links between them, the flow along those, where players quit
// and what none has seen.
package storymap

import (
	"cmp"
	"slices"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/check"
	"github.com/questlog/questlog/irl/trace"
)

// Map is a story with its players on it. A trace counts once for a passage or a link, however often it comes back.
type Map struct {
	// Passages are in the order of Story.Passages.
	Passages []Passage `json:"passages"`
	Links    []Link    `json:"links"`
	// Players is nil if there are no traces.
	Players *Players `json:"players"`
}

// Passage is a passage, a room, or a knot or stitch of ink.
type Passage struct {
	Name string `json:"name"`
	// Depth is the fewest links from the start, or -1 if neither the check nor a player came here.
	Depth  int  `json:"depth"`
	Ending bool `json:"ending"` // the story can end here
	Trap   bool `json:"trap"`   // one of the report's traps is here

	Arrived int `json:"arrived"` // also those who went through it between two choices
	Ended   int `json:"ended"`
	Quit    int `json:"quit"`
}

// Link is a way straight from one passage to another, which the check found or a player took.
type Link struct {
	From   int `json:"from"` // in Passages
	To     int `json:"to"`
	Traces int `json:"traces"`
}

// Players is what the traces show.
type Players struct {
	Traces   int `json:"traces"`
	Finished int `json:"finished"`
	Quit     int `json:"quit"`
	Open     int `json:"open"` // still in play, or not followed to their end
	// Quits is where traces stopped short of an ending, most first.
	Quits []trace.PlaceFlow `json:"quits"`
	// Unseen is what can be reached, but no player has come to or been offered. It leaves out the choices of such passages.
	// In both lists, what most players came near to is first.
	Unseen []check.Content `json:"unseen"`
	// Untaken is the choices that players were offered, and none took.
	Untaken []check.Content `json:"untaken"`
}

// Build maps a story, given its check and traces such as [trace.Usable] returns, if there are any.
func Build(s *story.Story, report *check.Report, traces []*trace.Trace) *Map {
	m := &Map{Passages: make([]Passage, len(s.Passages)), Links: []Link{}}
	named := map[string]*Passage{}
	for i, p := range s.Passages {
		m.Passages[i] = Passage{Name: p.Name, Depth: -1, Ending: report.EndsIn[i]}
		named[p.Name] = &m.Passages[i]
	}
	for _, trap := range report.Traps {
		for _, place := range trap.Places {
			named[place].Trap = true
		}
	}
	c := count(s, traces)
	for _, link := range report.Links {
		c.links[link] += 0
	}
	for link, n := range c.links {
		m.Links = append(m.Links, Link{link.From, link.To, n})
	}
	slices.SortFunc(m.Links, func(a, b Link) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	m.findDepths(s, traces)
	if len(traces) == 0 {
		return m
	}
	flow := trace.CountFlow(s, traces)
	for _, place := range flow.Places {
		named[place.Place].Ended, named[place.Place].Quit = place.Ended, place.Quit
	}
	for i, n := range c.arrived {
		m.Passages[i].Arrived = n
	}
	m.Players = &Players{Traces: flow.Traces, Finished: flow.Finished, Quit: flow.Quit, Open: flow.Open, Quits: flow.Quits()}
	m.Players.Unseen, m.Players.Untaken = c.missed(s, report)
	return m
}

func (m *Map) findDepths(s *story.Story, traces []*trace.Trace) {
	var queue []int
	reach := func(passage, depth int) {
		if m.Passages[passage].Depth < 0 {
			m.Passages[passage].Depth, queue = depth, append(queue, passage)
		}
	}
	spread := func(from story.State) {
		for reach(s.Passed(nil, from)[0], 0); len(queue) > 0; queue = queue[1:] {
			i, _ := slices.BinarySearchFunc(m.Links, queue[0], func(l Link, from int) int { return l.From - from })
			for ; i < len(m.Links) && m.Links[i].From == queue[0]; i++ {
				reach(m.Links[i].To, m.Passages[queue[0]].Depth+1)
			}
		}
	}
	start, _ := s.Start("")
	spread(start)
	for _, t := range traces {
		spread(t.States[0]) // it may have begun elsewhere
	}
}

type counts struct {
	arrived    []int // by passage
	links      map[check.Link]int
	offered    map[string]int // by key of choice
	taken      map[string]bool
	plotPoints map[int]bool
}

func count(s *story.Story, traces []*trace.Trace) *counts {
	c := &counts{make([]int, len(s.Passages)), map[check.Link]int{}, map[string]int{}, map[string]bool{}, map[int]bool{}}
	arrived, linked, offered := map[int]bool{}, map[check.Link]bool{}, map[string]bool{}
	offers := map[string][]string{} // by state
	var passed []int
	for _, t := range traces {
		clear(arrived)
		clear(linked)
		clear(offered)
		passed = passed[:0]
		for _, state := range t.States {
			passed = s.Passed(passed, state)
			future := s.Future(state).Key()
			if s.Choices != nil && offers[future] == nil {
				for _, a := range s.Actions(state) {
					offers[future] = append(offers[future], s.Key(a))
				}
			}
			for _, key := range offers[future] {
				offered[key] = true
			}
		}
		for key := range offered {
			c.offered[key]++
		}
		for i, passage := range passed {
			if !arrived[passage] {
				arrived[passage] = true
				c.arrived[passage]++
			}
			if link := (check.Link{From: passed[max(0, i-1)], To: passage}); link.From != link.To && !linked[link] {
				linked[link] = true
				c.links[link]++
			}
		}
		for _, a := range t.Actions {
			c.taken[s.Key(a)] = true
		}
		for _, undone := range t.Undone {
			c.taken[s.Key(undone.Action)] = true
		}
		if t.Diverted != nil {
			c.taken[s.Key(*t.Diverted)] = true
		}
		for _, plotPoint := range s.Reached(nil, t.Last()) {
			c.plotPoints[plotPoint] = true
		}
	}
	return c
}

func (c *counts) missed(s *story.Story, report *check.Report) (unseen, untaken []check.Content) {
	unseen, untaken = []check.Content{}, []check.Content{}
	near := make([]int, len(s.Passages)) // those who came to the busiest passage that leads there
	for link := range c.links {
		near[link.To] = max(near[link.To], c.arrived[link.From])
	}
	seenBy := func(players int, part check.Content) check.Content {
		part.Players = players
		return part
	}
	for i, reachable := range report.Passages {
		if reachable && c.arrived[i] == 0 && !s.Passages[i].Epilogue && !s.Passages[i].Indirect {
			unseen = append(unseen, seenBy(near[i], check.PassageContent(s, i)))
		}
	}
	for i, choice := range s.Choices {
		switch offered := c.offered[choice.Key] > 0; {
		case offered && !c.taken[choice.Key]:
			untaken = append(untaken, seenBy(c.offered[choice.Key], check.ChoiceContent(s, i)))
		case !offered && report.Choices[i] && c.arrived[choice.Passage] > 0 && (s.Kind != story.Twine || !report.EndsIn[choice.Passage]):
			unseen = append(unseen, seenBy(c.arrived[choice.Passage], check.ChoiceContent(s, i)))
		}
	}
	// The plot points of other kinds of story are passages.
	for i := 0; s.Kind == story.World && i < len(s.PlotPoints); i++ {
		name := s.PlotPoints[i].Name
		if !c.plotPoints[i] && !slices.ContainsFunc(report.Unreachable, func(c check.Content) bool { return c.Kind != check.Passage && c.Place == name }) {
			unseen = append(unseen, check.Content{Kind: check.PlotPoint, Place: name})
		}
	}
	slices.SortStableFunc(unseen, ByPlayers)
	slices.SortStableFunc(untaken, ByPlayers)
	return unseen, untaken
}

// ByPlayers puts first the part of a story that more players came near to.
func ByPlayers(a, b check.Content) int { return b.Players - a.Players }

// Playthroughs gives traces to a check.
func Playthroughs(traces []*trace.Trace) []check.Playthrough {
	all := make([]check.Playthrough, len(traces))
	for i, t := range traces {
		all[i] = check.Playthrough{Path: story.Path{States: t.States, Actions: t.Actions, Handovers: t.Handovers}, Seed: t.Seed}
	}
	return all
}
