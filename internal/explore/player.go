package explore

import (
	"iter"
	"slices"

	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/metric"
)

// A player is one person's history, with the contexts of their sessions. It lasts while they are being counted.
type player struct {
	*facts.Visitor
	*metric.History
	starts
	groups *groups
	// values has that of no session, and then that of each start.
	values  []string
	columns [][]metric.Field
	// putOff says that they are to be counted once the groups are settled.
	putOff bool

	// The rest is room for parts. takes says of each of values whether the latest part has it.
	takes          []bool
	groupOf, found []string
}

func startsOf(h *metric.History) starts {
	if events := h.Events[sessionStart]; events != nil {
		return starts{times: events.Times, sessions: events.Sessions}
	}
	return starts{}
}

// become turns to another person.
func (p *player) become(v *facts.Visitor, h *metric.History) {
	p.Visitor, p.History, p.starts, p.values, p.columns, p.putOff = v, h, starts{}, p.values[:0], p.columns[:0], false
	if p.groups.people++; len(p.groups.fields) > 0 {
		p.starts = startsOf(h)
	}
	for _, field := range p.groups.fields {
		var column []metric.Field
		if len(p.times) > 0 {
			column = h.Events[sessionStart].Fields[contextPrefix+field]
		}
		p.columns = append(p.columns, column)
	}
	for n := -1; n < len(p.times); n++ {
		differs := func(column []metric.Field) bool { return n >= len(column) || column[n] != column[n-1] }
		if n < 1 || slices.ContainsFunc(p.columns, differs) {
			p.values = append(p.values, p.groups.valueOf(p.columns, n))
		} else {
			p.values = append(p.values, p.values[n])
		}
	}
}

// moments yields the session and the time of each sitting in a span, and of its first event of each type.
func moments(h *metric.History, span metric.Span) iter.Seq2[uint32, int64] {
	return func(yield func(uint32, int64) bool) {
		for i := range h.Blocks {
			if b := &h.Blocks[i]; b.Time >= span.From && b.Since < span.Until && !yield(b.Session, b.Since) {
				return
			}
		}
		for _, events := range h.Events {
			if i, _ := slices.BinarySearch(events.Times, span.From); i < len(events.Times) && events.Times[i] < span.Until && !yield(events.Sessions[i], events.Times[i]) {
				return
			}
		}
	}
}

// needsEarlierStarts reports whether the context of something in a span may be that of a session_start that was not read.
func needsEarlierStarts(h *metric.History, span metric.Span) bool {
	s := startsOf(h)
	for session, time := range moments(h, span) {
		if _, sure := s.find(session, time); !sure {
			return true
		}
	}
	return false
}

// withEveryone returns the groups that the members of one count in.
func withEveryone(group string) []string {
	switch group {
	case nobody:
		return nil
	case everyone:
		return []string{everyone}
	}
	return []string{everyone, group}
}

// groupsAt returns those that the player counts in if they are placed by one moment.
func (p *player) groupsAt(session uint32, time int64) []string {
	n, _ := p.find(session, time)
	return withEveryone(p.groups.count(p.values[n+1]))
}

// parts divides what the player did in a span by the context that they did it in. It yields the groups that each
// part counts in, and whether it is all that they did. If it is not, owns says what is in it until the next.
func (p *player) parts(span metric.Span) iter.Seq2[[]string, bool] {
	return func(yield func([]string, bool) bool) {
		present := p.groupsIn(span)
		if len(present) == 1 && present[0] != nobody {
			yield(withEveryone(present[0]), true)
			return
		}
		if p.putOff = len(present) > 1 && p.groups.putsOff(); p.putOff || len(present) < 2 {
			return
		}
		p.groupOf = p.groupOf[:0]
		for n, value := range p.values {
			if n > 0 && value == p.values[n-1] {
				p.groupOf = append(p.groupOf, p.groupOf[n-1])
			} else {
				p.groupOf = append(p.groupOf, p.groups.groupOf(value))
			}
		}
		if !slices.Contains(present, everyone) {
			present = append(present, everyone)
		}
		for i, group := range present {
			for n, other := range p.groupOf {
				p.takes[n] = other == group || group == everyone && other != nobody
			}
			if group != nobody && !yield(present[i:i+1], group == everyone && !slices.Contains(present, nobody)) {
				return
			}
		}
	}
}

// owns reports whether something is in the latest of the parts.
func (p *player) owns(session uint32, time int64) bool {
	n, _ := p.find(session, time)
	return p.takes[n+1]
}

// groupsIn counts the values that the player has in a span, and returns their groups.
func (p *player) groupsIn(span metric.Span) []string {
	if len(p.groups.fields) == 0 {
		return append(p.found[:0], everyone)
	}
	p.takes = append(p.takes[:0], make([]bool, len(p.values))...)
	for session, time := range moments(p.History, span) {
		n, _ := p.find(session, time)
		p.takes[n+1] = true
	}
	p.found = p.found[:0]
	for n, value := range p.values {
		inSpan := n > 0 && p.times[n-1] >= span.From && p.times[n-1] < span.Until
		if (p.takes[n] || inSpan) && (len(p.found) == 0 || value != p.found[len(p.found)-1]) {
			p.found = append(p.found, value)
		}
	}
	slices.Sort(p.found)
	present := p.found[:0]
	for _, value := range slices.Compact(p.found) {
		if group := p.groups.count(value); !slices.Contains(present, group) {
			present = append(present, group)
		}
	}
	return present
}

// playedDays returns the start of each day on which the player played within a window, in order.
func (p *player) playedDays(days []int64, w *metric.Window) []int64 {
	for i := range p.Stretches {
		if s := &p.Stretches[i]; s.Time >= w.From && s.Since < w.Until && (w.Owns == nil || w.Owns(s.Session, s.Since)) {
			days = append(days, midnight(s.Since))
		}
	}
	slices.Sort(days)
	return slices.Compact(days)
}

// eventfulDays returns some days, and those of a span on which the player has any of the events that were read, in order.
func (p *player) eventfulDays(days []int64, span metric.Span) []int64 {
	days = slices.Clone(days)
	for _, events := range p.Events {
		for _, time := range events.Times {
			if time >= span.From && time < span.Until {
				days = append(days, midnight(time))
			}
		}
	}
	slices.Sort(days)
	return slices.Compact(days)
}

// firstSession returns the session of the player's first play.
func (p *player) firstSession() uint32 {
	for i := range p.Stretches {
		if p.Stretches[i].Since == p.First {
			return p.Stretches[i].Session
		}
	}
	return 0
}

func (p *player) beganIn(span metric.Span) bool { return beganIn(p.Visitor, span) }

func beganIn(v *facts.Visitor, span metric.Span) bool {
	return v.First != 0 && v.First >= span.From && v.First < span.Until
}
