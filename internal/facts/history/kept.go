package history

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/metric"
)

// Events expire for their players' privacy too, so a sealed event has only the fields that something reads.

// standard lists the fields that Questlog gives a meaning to in its own types of event.
var standard = []string{
	events.SenderField, events.OpenField, "active", "args", "at", "board", "branch", "context", "director", "experiment", "flow", "index", "max_active", "metrics",
	"name", "offered", "prefetched", "propensity", "proposal", "quest", "question", "quests", "seed", "step", "story", "text", "trace", "traits",
	"value", "variables", "variant", "verb", "version", "weights",
}

// AlwaysKept reports whether a field of a type of event is sealed whatever the metrics need.
func AlwaysKept(t events.Type, field string) bool {
	outer, _, _ := strings.Cut(field, ".")
	return field == events.PassiveField || (slices.Contains(events.Types, t) || isExposure(t)) && slices.Contains(standard, outer)
}

// isKept reports whether a field is sealed, given what metrics need.
func isKept(t events.Type, field string, keep metric.Needs) bool {
	need, needed := keep[string(t)]
	return needed && (need.Fields == nil || slices.Contains(need.Fields, field)) || AlwaysKept(t, field)
}
