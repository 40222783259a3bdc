package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// MaxTraps limits how many traps are listed, each with its route.
const MaxTraps = 200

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
	node := &e.nodes[n]
	return node.mayStop || node.partial || !node.expanded && e.story.Fault(e.state(n)) == ""
}

// sinks returns the groups of nodes that lead to each other and nowhere else, and so to no ending.
// Each is in order, and the nearest comes first.
func (e *explorer) sinks() (sinks [][]int32) {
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
	return sinks
}

// sinkTrap is a trap with the node that it was first met in.
type sinkTrap struct {
	Trap
	node int32
	sink []int32
}

// traps finds where a player is left with no way to an ending.
func (e *explorer) traps(withLoops bool) (traps []sinkTrap) {
	listed := map[string]bool{}
	for _, sink := range e.sinks() {
		t := e.describe(sink)
		if !listed[t.key()] && len(traps) < MaxTraps && (t.Kind != Loop || withLoops) {
			listed[t.key()], traps = true, append(traps, sinkTrap{t, sink[0], sink})
		}
	}
	return traps
}

func (e *explorer) describe(sink []int32) Trap {
	first := e.state(sink[0])
	at := e.story.Passages[e.passageOf(first)]
	if fault := e.story.Fault(first); fault != "" {
		return newTrap(RuntimeError, at, fault)
	}
	if !e.nodes[sink[0]].hasActions {
		return newTrap(DeadEnd, at, noChoices)
	}
	return newLoop(at, e.placesOf(sink))
}

func (e *explorer) placesOf(nodes []int32) (places []string) {
	for _, n := range nodes {
		places = append(places, e.story.Place(e.state(n)))
	}
	slices.Sort(places)
	return slices.Compact(places)
}

const noChoices = "it has no choices and is not an ending"

func newTrap(kind Kind, at story.Passage, message string) Trap {
	return Trap{Kind: kind, Place: at.Name, Position: at.Position, Places: []string{at.Name}, Message: message}
}

func newLoop(at story.Passage, places []string) Trap {
	const named = 8
	list := strings.Join(places[:min(len(places), named)], ", ")
	if len(places) > named {
		list += fmt.Sprintf(" and %d more", len(places)-named)
	}
	t := newTrap(Loop, at, "players can go round "+list+" for ever, but reach no ending")
	t.Places = places
	return t
}

var numbers = regexp.MustCompile(`-?\b\d+(\.\d+)?\b`)

// key is the same for two findings of one trap. A runtime error's numbers may differ.
func (t *Trap) key() string {
	if t.Kind == Loop {
		return fmt.Sprint(t.Kind, t.Places)
	}
	return fmt.Sprint(t.Kind, " ", t.Place, " ", numbers.ReplaceAllString(t.Message, "N"))
}

// Same reports whether two traps are one, although they were found in different versions of a story or by different ways.
func (t *Trap) Same(other *Trap) bool {
	if t.Kind == Loop && other.Kind == Loop {
		return t.Place == other.Place || slices.Contains(t.Places, other.Place) || slices.Contains(other.Places, t.Place)
	}
	return t.key() == other.key() || t.Kind == other.Kind && t.Place == other.Place && other.Message == ""
}

// take gives the trap the steps that lead to it.
func (t *Trap) take(steps []story.RouteStep) {
	t.Steps, t.Route = steps, []string{}
	for _, step := range steps {
		if step.Verb != story.Start {
			t.Route = append(t.Route, strings.TrimPrefix(step.String(), story.Choose+" "))
		}
	}
}

// steps gives those that first led to a node, in a story whose code is not run.
func (e *explorer) steps(n int32) (steps []story.RouteStep) {
	for _, n := range e.pathTo(n) {
		step := story.RouteStep{Command: story.Command{Verb: story.Start, Args: []string{}}}
		if node := &e.nodes[n]; node.parent != none {
			from := e.state(node.parent)
			e.fill(from)
			action := e.moves.Actions[node.action]
			step.Command, step.Index = e.story.Command(action), new(max(0, slices.Index(e.story.Actions(from), action)))
		}
		if e.story.Random {
			step.To = e.story.Place(e.state(n))
		}
		steps = append(steps, step)
	}
	return steps
}
