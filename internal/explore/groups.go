package explore

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/person"
)

// MaxGroups is how many of a field's values get figures of their own.
const MaxGroups = 12

// The groups that are no value of a field.
const (
	// Other is all the values but the commonest.
	Other = "(other)"
	// NotSent is the sessions that lack the field, and what happened before any session.
	NotSent = "(not sent)"

	everyone = ""
	// nobody is the group of what the query's filter leaves out.
	nobody = "\x00"
)

const (
	sessionStart  = string(events.SessionStart)
	contextPrefix = "context."
	// justBefore is how long before a person's first session something may happen and have its context.
	justBefore = metric.Day / 24
	// maxSeen bounds the values of a field that are remembered in order to suggest one, and those that are counted apart.
	maxSeen = 2000
	// firstPlayers is how many are counted while it may yet turn out, at no great cost, that there are too many values.
	firstPlayers = 1000
)

// groups deals what people did into groups, by the contexts of their sessions.
//
// Each value has a group of its own until settle, after which all but the commonest are merged. That would count
// a player twice who has two of them, so once there are too many values such players are put off until then.
type groups struct {
	only map[string][]string
	by   string
	// fields has those of the filter, and then by. met says which any session has had, and seen has some of their values.
	fields []string
	met    []bool
	seen   []map[string]bool
	// people counts those who were looked at, and players those who have each value.
	people  int
	players map[string]int
	// own has the values that have groups of their own, each as its own lasting copy. It grows until it is settled.
	own     map[string]string
	settled bool
	values  int
	// tangled says that someone was counted in a way that no merging can mend.
	tangled bool
}

func newGroups(q Query) *groups {
	g := &groups{only: q.Only, by: q.By, fields: slices.Sorted(maps.Keys(q.Only)), players: map[string]int{}, own: map[string]string{}}
	if q.By != "" {
		g.fields = append(g.fields, q.By)
	}
	for range g.fields {
		g.met, g.seen = append(g.met, false), append(g.seen, map[string]bool{})
	}
	return g
}

// need returns what is read of each session_start.
func (g *groups) need() (need metric.Need) {
	for _, field := range g.fields {
		need.Fields = append(need.Fields, contextPrefix+field)
	}
	return need
}

// valueAt returns the nth value of a column as text.
func valueAt(column []metric.Field, n int) string {
	if n < 0 || n >= len(column) || column[n].Kind > metric.Text || len(column[n].Text) > person.MaxFieldText || column[n].Text == nobody {
		return NotSent
	}
	return cmp.Or(column[n].String(), NotSent)
}

// valueOf returns what the nth of some starts has for the field that is broken down by, or nobody. For -1 it is of no session.
func (g *groups) valueOf(columns [][]metric.Field, n int) (value string) {
	passes := true
	for i, field := range g.fields {
		value = valueAt(columns[i], n)
		if g.met[i] = g.met[i] || value != NotSent; i == len(g.only) {
			break
		}
		wanted := slices.Contains(g.only[field], value)
		if !g.seen[i][value] && (wanted || len(g.seen[i]) < maxSeen) {
			g.seen[i][strings.Clone(value)] = true
		}
		passes, value = passes && wanted, everyone
	}
	if !passes {
		return nobody
	}
	return value
}

// groupOf returns the group of a value.
func (g *groups) groupOf(value string) string {
	switch own, known := g.own[value]; {
	case known:
		return own
	case value == nobody || value == everyone || value == NotSent:
		return strings.Clone(value)
	case g.settled || len(g.own) == maxSeen:
		g.tangled = true
		return Other
	}
	value = strings.Clone(value)
	g.own[value] = value
	return value
}

// count records that one more player has a value, and returns its group.
func (g *groups) count(value string) string {
	group := g.groupOf(value)
	switch {
	case g.settled || g.by == "" || value == nobody || value == NotSent:
	case group == value:
		g.players[group]++
	default:
		g.players[strings.Clone(value)]++
	}
	return group
}

// putsOff reports whether a player with several values must wait until the groups are settled.
func (g *groups) putsOff() bool {
	if g.settled || g.by == "" {
		return false
	}
	waits := len(g.players) > MaxGroups
	g.tangled = g.tangled || !waits
	return waits
}

// untangle reports whether those who have been counted so far must be put off after all.
func (g *groups) untangle() bool {
	mistaken := g.tangled && !g.settled && len(g.players) > MaxGroups && len(g.own) < maxSeen
	g.tangled = g.tangled && !mistaken
	return mistaken
}

// settle leaves only the commonest values their own groups, and reports whether everyone must be counted again.
func (g *groups) settle() (again bool) {
	if g.settled {
		return false
	}
	full := len(g.own) == maxSeen
	commonest := slices.SortedFunc(maps.Keys(g.players), func(a, b string) int { return cmp.Or(g.players[b]-g.players[a], strings.Compare(a, b)) })
	g.own, g.settled, g.values = map[string]string{}, true, len(commonest)
	for _, value := range commonest[:min(len(commonest), MaxGroups)] {
		g.own[value] = value
	}
	return g.tangled && (g.values > MaxGroups || full)
}

// inOrder lists some groups but everyone, the largest first, and those that are no value last.
func inOrder[T any](all map[string]T, size func(T) int) []string {
	rank := func(name string) int { return slices.Index([]string{Other, NotSent}, name) }
	names := slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		return cmp.Or(rank(a)-rank(b), size(all[b])-size(all[a]), strings.Compare(a, b))
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == everyone })
}

// starts is one person's events of the type session_start.
type starts struct {
	times    []int64
	sessions []uint32
	// passed counts those up to the time that was last looked for, as the next is mostly near it.
	passed int
	// bySession has the places of each session's, and is made when it is first needed.
	bySession map[uint32][]int
}

// find returns the place of the start whose context something has, or -1. It is that of its own session, and outside any the
// last before it. If it is not sure, a start from before those that were read could change the answer.
func (s *starts) find(session uint32, time int64) (n int, sure bool) {
	if i := s.passed; i > 0 && s.times[i-1] > time || i+1 < len(s.times) && s.times[i+1] <= time {
		s.passed = sort.Search(len(s.times), func(i int) bool { return s.times[i] > time })
	} else if i < len(s.times) && s.times[i] <= time {
		s.passed++
	}
	n = s.passed - 1
	if n >= 0 && session == 0 || session != 0 && len(s.times) > 0 && s.sessions[max(n, 0)] == session {
		return max(n, 0), true
	}
	if session != 0 && s.bySession == nil {
		s.bySession = map[uint32][]int{}
		for i, key := range s.sessions {
			s.bySession[key] = append(s.bySession[key], i)
		}
	}
	if own := s.bySession[session]; session != 0 && own != nil {
		return own[max(sort.SearchInts(own, n+1)-1, 0)], true
	}
	if n < 0 && len(s.times) > 0 && s.times[0]-time < justBefore {
		n = 0
	}
	return n, false
}
