package person

import (
	"slices"
	"strings"
)

// StaffPrefix starts the id of a player who is staff without being listed.
const StaffPrefix = "staff:"

// The reasons that a config gives for leaving someone out.
const (
	Staff  = "staff"
	Listed = "listed"
)

// LeftOut says whom a config leaves out of reports, and of what is learned about the population. A nil one lists nobody.
type LeftOut struct {
	reasons  map[string]string
	prefixes []string
	// conceals is set if any id is listed in its concealed form.
	conceals bool
}

// NewLeftOut takes the ids that are listed as staff, and as excluded. One of the latter that ends in * stands for all that start so.
func NewLeftOut[ID ~string](staff, excluded []ID) *LeftOut {
	l := &LeftOut{reasons: map[string]string{}}
	for _, id := range excluded {
		if prefix, wild := strings.CutSuffix(string(id), "*"); wild {
			l.prefixes = append(l.prefixes, prefix)
		}
		l.reasons[string(id)] = Listed
	}
	for _, id := range staff {
		l.reasons[string(id)] = Staff
	}
	for id := range l.reasons {
		l.conceals = l.conceals || IsConcealed(id)
	}
	return l
}

// Reason returns why the person with some ids is left out, or nothing. Any one of their ids is enough.
func (l *LeftOut) Reason(ids ...string) (reason string) {
	for _, id := range ids {
		switch listed := l.listedAs(id); {
		case strings.HasPrefix(id, StaffPrefix) || listed == Staff:
			return Staff
		case listed == Listed || l != nil && slices.ContainsFunc(l.prefixes, func(prefix string) bool { return strings.HasPrefix(id, prefix) }):
			reason = Listed
		}
	}
	return reason
}

func (l *LeftOut) listedAs(id string) string {
	switch {
	case l == nil:
		return ""
	case l.conceals && l.reasons[id] == "":
		return l.reasons[Concealed(id)]
	}
	return l.reasons[id]
}
