package check

import (
	"fmt"
	"slices"
	"strings"
)

// maxTraps limits how many traps are listed, each with its route.
const maxTraps = 200

// predecessors returns a function that gives the nodes with an edge to a node.
func (e *explorer) predecessors() func(n int32) []int32 {
	first := make([]int32, len(e.nodes)+2) // of each node's edges in, once they are placed
	for _, to := range e.edges {
		first[to+2]++
	}
	for i := 2; i < len(first); i++ {
		first[i] += first[i-1]
	}
	from := make([]int32, len(e.edges))
	for n := range int32(len(e.nodes)) {
		for _, to := range e.next(n) {
			from[first[to+1]] = n
			first[to+1]++
		}
	}
	return func(n int32) []int32 { return from[first[n]:first[n+1]] }
}

// flood marks a node and all the unmarked ones that it leads to, and returns them.
func flood(n int32, next func(int32) []int32, marked []bool) []int32 {
	marked[n] = true
	reached := []int32{n}
	for i := 0; i < len(reached); i++ {
		for _, to := range next(reached[i]) {
			if !marked[to] {
				marked[to], reached = true, append(reached, to)
			}
		}
	}
	return reached
}

// mayEndAt gives a node whose moves are not all known the benefit of the doubt.
func (e *explorer) mayEndAt(n int32) bool {
	switch node := &e.nodes[n]; {
	case node.expanded && node.hasActions && !node.partial:
		return false
	case e.story.Ending(e.state(n)) != "":
		return true
	case node.expanded && !node.partial || e.story.Fault(e.state(n)) != "":
		return false
	}
	return e.inspection == nil || e.inspection.MayEnd(e.state(n))
}

// sinks marks the nodes that may lead to an ending. Of the others it returns the
// groups that lead to each other and nowhere else, each in order, the nearest first.
func (e *explorer) sinks() (mayEnd []bool, sinks [][]int32) {
	previous, mayEnd := e.predecessors(), make([]bool, len(e.nodes))
	for n := range int32(len(e.nodes)) {
		if !mayEnd[n] && e.mayEndAt(n) {
			flood(n, previous, mayEnd)
		}
	}
	// As in Kosaraju's algorithm: the last node that a backward flood has to begin
	// at is in a sink, and so is each earlier one that leads to none of the later.
	var roots []int32
	marked := slices.Clone(mayEnd)
	for n := range int32(len(e.nodes)) {
		if !marked[n] {
			roots = append(roots, n)
			flood(n, previous, marked)
		}
	}
	copy(marked, mayEnd)
	inSink := slices.Clone(mayEnd)
	for _, root := range slices.Backward(roots) {
		if !marked[root] {
			flood(root, previous, marked)
			sink := flood(root, e.next, inSink)
			slices.Sort(sink)
			sinks = append(sinks, sink)
		}
	}
	slices.SortFunc(sinks, func(a, b []int32) int { return int(a[0] - b[0]) })
	return mayEnd, sinks
}

// traps finds where a player is left with no way to an ending.
func (e *explorer) traps(withLoops bool) []Trap {
	mayEnd, sinks := e.sinks()
	traps, listed := []Trap{}, map[string]bool{}
	for _, sink := range sinks {
		t := e.describe(sink)
		key := fmt.Sprint(t.Places, t.Message)
		if listed[key] || len(traps) == maxTraps || t.Kind == Loop && !withLoops {
			continue
		}
		// Where the states never repeat, a loop began where the player first came to its place with no hope.
		n := sink[0]
		for parent := e.nodes[n].parent; t.Kind == Loop && parent != none; parent = e.nodes[n].parent {
			if _, inLoop := slices.BinarySearch(t.Places, e.story.Place(e.state(parent))); mayEnd[parent] || !inLoop {
				break
			}
			n = parent
		}
		at := e.story.Passages[e.passageOf(e.state(n))]
		t.Place, t.Position, t.Route = at.Name, at.Position, e.route(n)
		listed[key], traps = true, append(traps, t)
	}
	return traps
}

func (e *explorer) describe(sink []int32) Trap {
	var places []string
	for _, n := range sink {
		places = append(places, e.story.Place(e.state(n)))
	}
	slices.Sort(places)
	places = slices.Compact(places)
	if fault := e.story.Fault(e.state(sink[0])); fault != "" {
		return Trap{Kind: RuntimeError, Places: places, Message: fault}
	}
	if node := e.nodes[sink[0]]; node.expanded && !node.hasActions {
		return Trap{Kind: DeadEnd, Places: places, Message: "it has no choices and is not an ending"}
	}
	const named = 8
	list := strings.Join(places[:min(len(places), named)], ", ")
	if len(places) > named {
		list += fmt.Sprintf(" and %d more", len(places)-named)
	}
	return Trap{Kind: Loop, Places: places, Message: "players can go round " + list + " for ever, but reach no ending"}
}
