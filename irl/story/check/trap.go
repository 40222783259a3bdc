package check

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"
)

// maxTraps limits how many traps are listed, each with its route.
const maxTraps = 200

// hopeless marks the nodes from which no ending can be reached. A node whose
// moves are not all known is given the benefit of the doubt, and so are those that lead to it.
func (e *explorer) hopeless() []bool {
	first := make([]int32, len(e.nodes)+2) // of each node's edges in, once they are placed
	for _, to := range e.edges {
		first[to+2]++
	}
	for i := 2; i < len(first); i++ {
		first[i] += first[i-1]
	}
	into := make([]int32, len(e.edges))
	var queue []int32
	hopeless := make([]bool, len(e.nodes))
	for n := range int32(len(e.nodes)) {
		for _, to := range e.next(n) {
			into[first[to+1]] = n
			first[to+1]++
		}
		if hopeless[n] = !e.mayEndAt(n); !hopeless[n] {
			queue = append(queue, n)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, from := range into[first[queue[0]]:first[queue[0]+1]] {
			if hopeless[from] {
				hopeless[from], queue = false, append(queue, from)
			}
		}
	}
	return hopeless
}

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

// traps finds where a player is left with no way to an ending: the states with no
// choice, and the groups of hopeless states that lead nowhere but to each other.
func (e *explorer) traps(withLoops bool) []Trap {
	hopeless, loops := e.hopeless(), simple.NewDirectedGraph()
	traps, listed := []Trap{}, map[string]bool{}
	add := func(n int32, kind Kind, message string, places []string) {
		key := fmt.Sprint(kind, places, message)
		if listed[key] || len(traps) == maxTraps {
			return
		}
		// Where the states never repeat, a loop began where the player first came to its place with no hope.
		for kind == Loop && e.nodes[n].parent != none && hopeless[e.nodes[n].parent] && slices.Contains(places, e.story.Place(e.state(e.nodes[n].parent))) {
			n = e.nodes[n].parent
		}
		at := e.story.Passages[e.passageOf(e.state(n))]
		listed[key], traps = true, append(traps, Trap{Kind: kind, Place: at.Name, Position: at.Position, Places: places, Message: message, Route: e.route(n)})
	}
	for n := range int32(len(e.nodes)) {
		if !hopeless[n] {
			continue
		}
		switch state := e.state(n); {
		case e.story.Fault(state) != "":
			add(n, RuntimeError, e.story.Fault(state), []string{e.story.Place(state)})
		case e.nodes[n].expanded && !e.nodes[n].hasActions:
			add(n, DeadEnd, "it has no choices and is not an ending", []string{e.story.Place(state)})
		case withLoops:
			loops.AddNode(simple.Node(n))
		}
	}
	for _, loop := range e.closedLoops(loops) {
		var places []string
		for _, n := range loop {
			places = append(places, e.story.Place(e.state(n)))
		}
		places = slices.Compact(slices.Sorted(slices.Values(places)))
		message := "players can go round " + strings.Join(places[:min(len(places), 8)], ", ")
		if len(places) > 8 {
			message += fmt.Sprintf(" and %d more", len(places)-8)
		}
		add(loop[0], Loop, message+" for ever, but reach no ending", places)
	}
	return traps
}

// closedLoops joins the nodes of g by their edges, and returns its strongly
// connected parts that no edge leaves, each in order, the nearest first.
func (e *explorer) closedLoops(g *simple.DirectedGraph) [][]int32 {
	for n := range int32(len(e.nodes)) {
		for _, to := range e.next(n) {
			if from, to := g.Node(int64(n)), g.Node(int64(to)); from != nil && to != nil && from != to {
				g.SetEdge(g.NewEdge(from, to))
			}
		}
	}
	var loops [][]int32
	for _, part := range topo.TarjanSCC(g) {
		var loop []int32
		for _, n := range part {
			loop = append(loop, int32(n.ID()))
		}
		slices.Sort(loop)
		isOutside := func(n int32) bool {
			_, inside := slices.BinarySearch(loop, n)
			return !inside
		}
		if !slices.ContainsFunc(loop, func(n int32) bool { return slices.ContainsFunc(e.next(n), isOutside) }) {
			loops = append(loops, loop)
		}
	}
	slices.SortFunc(loops, func(a, b []int32) int { return int(a[0] - b[0]) })
	return loops
}
