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

// A part is what a player did in some groups' sessions.
type part struct {
	groups []string
	// owns is nil if it is all that they did.
	owns func(session uint32, time int64) bool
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

// parts divides what the player did in a span by the context that they did it in.
func (p *player) parts(span metric.Span) []part {
	if len(p.groups.fields) == 0 {
		return []part{{groups: []string{everyone}}}
	}
	used := make([]bool, len(p.values))
	for session, time := range moments(p.History, span) {
		n, _ := p.find(session, time)
		used[n+1] = true
	}
	values := make([]string, 0, 8)
	for n, value := range p.values {
		inSpan := n > 0 && p.times[n-1] >= span.From && p.times[n-1] < span.Until
		if (used[n] || inSpan) && (len(values) == 0 || value != values[len(values)-1]) {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	present := make([]string, 0, 8)
	for _, value := range slices.Compact(values) {
		if group := p.groups.count(value); !slices.Contains(present, group) {
			present = append(present, group)
		}
	}
	if len(present) == 1 && present[0] != nobody {
		return []part{{groups: withEveryone(present[0])}}
	}
	if p.putOff = len(present) > 1 && p.groups.putsOff(); p.putOff {
		return nil
	}

	groupOf := make([]string, len(p.values))
	for n, value := range p.values {
		groupOf[n] = p.groups.groupOf(value)
	}
	in := func(takes func(group string) bool) func(uint32, int64) bool {
		return func(session uint32, time int64) bool {
			n, _ := p.find(session, time)
			return takes(groupOf[n+1])
		}
	}
	var parts []part
	for _, group := range present {
		if group != nobody && parts == nil {
			parts = append(parts, part{[]string{everyone}, in(func(other string) bool { return other != nobody })})
		}
		if group != nobody && group != everyone {
			parts = append(parts, part{[]string{group}, in(func(other string) bool { return other == group })})
		}
	}
	return parts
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
