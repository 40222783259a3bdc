package experiment

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"
)

// Assignment is a logged enrolment.
type Assignment struct {
	Experiment, Variant string
	// Time and Received are in Unix milliseconds. Questlog dates most of its own from the start
	// of their second, so within a second only the time of receipt says which of two came first.
	Time, Received int64
	// Weighted is set if it was logged with its weights, as all of Questlog's own are.
	Weighted bool
}

func (a Assignment) compare(b Assignment) int {
	return cmp.Or(strings.Compare(a.Experiment, b.Experiment), cmp.Compare(time.UnixMilli(a.Time).Unix(), time.UnixMilli(b.Time).Unix()),
		cmp.Compare(a.Received, b.Received), cmp.Compare(a.Time, b.Time), strings.Compare(a.Variant, b.Variant))
}

// History is one player's assignments, sorted by experiment, then by second, and then by receipt.
type History []Assignment

// Bounds on a History, which a game's own assignments could otherwise grow without end.
const (
	maxAssignments = 4096
	// maxRepeats is how many are kept for one experiment: the first, and the latest in case its start is moved.
	maxRepeats = 8
)

// With returns the history with one more assignment. Like append, it may reuse h's memory.
func (h History) With(a Assignment) History {
	at, found := slices.BinarySearchFunc(h, a, Assignment.compare)
	if found {
		h[at].Weighted = h[at].Weighted || a.Weighted
		return h
	}
	h = slices.Insert(h, at, a)
	if first := h.index(a.Experiment); first+maxRepeats < len(h) && h[first+maxRepeats].Experiment == a.Experiment {
		h = slices.Delete(h, first+1, first+2)
	}
	if len(h) > maxAssignments {
		at := slices.Index(h, slices.MinFunc(h, byWorth))
		h = slices.Delete(h, at, at+1)
	}
	return h
}

// byWorth puts first what Questlog would not serve from: a game's own assignments, and then old ones.
func byWorth(a, b Assignment) int {
	switch {
	case a.Weighted == b.Weighted:
		return cmp.Compare(a.Time, b.Time)
	case a.Weighted:
		return 1
	}
	return -1
}

func (h History) index(experiment string) int {
	return sort.Search(len(h), func(i int) bool { return h[i].Experiment >= experiment })
}

// First returns the assignment that stands in an experiment: the earliest since its start. It is nil if there is none.
func (h History) First(experiment string, start time.Time) *Assignment {
	for i := h.index(experiment); i < len(h) && h[i].Experiment == experiment; i++ {
		if h[i].Time >= start.UnixMilli() {
			return &h[i]
		}
	}
	return nil
}
