package experiment

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
	"time"
	"unique"

	"github.com/questlog/questlog/events"
)

// Source says on whose word an assignment rests.
type Source uint8

const (
	// Stated is from the studio's server or files, or from a game and for a variant that was then open.
	Stated Source = iota
	// Served is one that Questlog gave.
	Served
	// Claimed is any other from a game. Reports count it, but it gets a player no variant that is closed.
	Claimed
)

// Assignment is a logged enrolment.
type Assignment struct {
	Experiment, Variant string
	// Time and Received are in Unix milliseconds. Questlog dates most of its own from the start
	// of their second, so within a second only the time of receipt says which of two came first.
	Time, Received int64
	Source         Source
}

// AssignmentOf returns what an event of the type Assignment says. It shares no memory with the event.
func AssignmentOf(e *events.Event) Assignment {
	// Players share one copy of each name, which is then always in the processor's cache.
	a := Assignment{Experiment: unique.Make(e.Experiment).Value(), Variant: unique.Make(e.Variant).Value(), Time: e.Time.UnixMilli(), Received: e.ReceivedAt.UnixMilli()}
	switch {
	case e.Sender == events.FromGame && !e.Open:
		a.Source = Claimed
	case e.Sender != events.FromGame && len(e.Numbers) > 0: // all of Questlog's own have their weights
		a.Source = Served
	}
	return a
}

// Compare orders assignments as a History has them.
func (a Assignment) Compare(b Assignment) int {
	return cmp.Or(strings.Compare(a.Experiment, b.Experiment), a.compareTime(b), strings.Compare(a.Variant, b.Variant), cmp.Compare(a.Source, b.Source))
}

func (a Assignment) compareTime(b Assignment) int {
	return cmp.Or(cmp.Compare(time.UnixMilli(a.Time).Unix(), time.UnixMilli(b.Time).Unix()), cmp.Compare(a.Received, b.Received), cmp.Compare(a.Time, b.Time))
}

// History is one person's assignments, sorted by experiment, then by second, and then by receipt.
type History []Assignment

// Bounds on a History, which a game's own assignments could otherwise grow without end.
const (
	maxAssignments = 4096
	// maxRepeats is how many are kept for one experiment from one source: the first, and the latest in case its start is moved.
	maxRepeats = 8
)

// With returns the history with one more assignment. Like append, it may reuse h's memory.
func (h History) With(a Assignment) History {
	at, found := slices.BinarySearchFunc(h, a, Assignment.Compare)
	if found {
		return h
	}
	h = slices.Insert(h, at, a)
	var repeats []int
	for i := h.index(a.Experiment); i < len(h) && h[i].Experiment == a.Experiment; i++ {
		if h[i].Source == a.Source {
			repeats = append(repeats, i)
		}
	}
	if len(repeats) > maxRepeats {
		h = slices.Delete(h, repeats[1], repeats[1]+1)
	}
	if len(h) > maxAssignments {
		at := slices.Index(h, slices.MinFunc(h, byWorth))
		h = slices.Delete(h, at, at+1)
	}
	return h
}

// Merge returns the history of a person who has two. It changes neither, and may return one of them.
func (h History) Merge(other History) History {
	if len(h) == 0 {
		return other
	}
	if len(other) == 0 {
		return h
	}
	merged := make(History, 0, len(h)+len(other))
	for len(h) > 0 && len(other) > 0 {
		if h[0].Compare(other[0]) > 0 {
			h, other = other, h
		}
		merged, h = append(merged, h[0]), h[1:]
	}
	return append(append(merged, h...), other...)
}

// byWorth puts first what Questlog is least bound to serve, and of those the oldest.
func byWorth(a, b Assignment) int {
	worth := [...]int{Claimed: 0, Stated: 1, Served: 2}
	return cmp.Or(cmp.Compare(worth[a.Source], worth[b.Source]), cmp.Compare(a.Time, b.Time))
}

func (h History) index(experiment string) int {
	return sort.Search(len(h), func(i int) bool { return h[i].Experiment >= experiment })
}

// of returns the assignments in one experiment.
func (h History) of(experiment string) History { return h[h.index(experiment):].leading(experiment) }

// leading returns the assignments in one experiment that h starts with.
func (h History) leading(experiment string) History {
	n := 0
	for n < len(h) && h[n].Experiment == experiment {
		n++
	}
	return h[:n]
}

// First returns the assignment under which a person counts in an experiment, or nil. That is their earliest since
// its start, but what Questlog served is never displaced by one that arrived later, nor anything by a mere claim.
func (h History) First(experiment string, start time.Time) *Assignment {
	binding, claim := h.standing(experiment, start)
	if claim != nil && (binding == nil || claim.Variant == binding.Variant && claim.compareTime(*binding) < 0 && claim.Received <= binding.Received) {
		return claim
	}
	return binding
}

// standing returns the assignment that a person must be served, and their earliest that is Claimed. Either may be nil.
func (h History) standing(experiment string, start time.Time) (binding, claim *Assignment) {
	h = h.of(experiment)
	since := start.UnixMilli()
	earliest := func(source Source, receivedBy int64) *Assignment {
		for i := range h {
			if h[i].Source == source && h[i].Time >= since && h[i].Received <= receivedBy {
				return &h[i]
			}
		}
		return nil
	}
	served, claim := earliest(Served, math.MaxInt64), earliest(Claimed, math.MaxInt64)
	if served == nil {
		return earliest(Stated, math.MaxInt64), claim
	}
	if stated := earliest(Stated, served.Received); stated != nil && stated.Compare(*served) < 0 {
		return stated, claim
	}
	return served, claim
}

// FirstOf returns the experiment that a person joined first, of some that share a layer, or nil. They count in that
// one alone. A guest and an account may each have joined one before they were known to be one person.
func (h History) FirstOf(layer []*Definition) (first *Definition) {
	var earliest *Assignment
	for _, d := range layer {
		a, _ := h.standing(d.ID, d.Start)
		if a != nil && (earliest == nil || a.arrivesBefore(*earliest)) {
			first, earliest = d, a
		}
	}
	return first
}

// arrivesBefore goes by receipt where Questlog served one of the two, so that no date can displace that one.
func (a Assignment) arrivesBefore(b Assignment) bool {
	if a.Source != b.Source && a.Received != b.Received {
		return a.Received < b.Received
	}
	return cmp.Or(a.compareTime(b), strings.Compare(a.Experiment, b.Experiment)) < 0
}
