package facts

import (
	"cmp"
	"fmt"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/metric"
)

// keptFields has, by type of event and then by field, the time from which sealed events have had that field.
type keptFields map[string]map[string]int64

// everyField stands for all those of a type.
const everyField = ""

// after returns what is kept once the events from an earlier bound, or from 0 for none, are sealed with the fields of some needs.
func (k keptFields) after(bound int64, keep metric.Needs) keptFields {
	next := keptFields{}
	for eventType, need := range keep {
		next[eventType] = map[string]int64{}
		if need.Fields == nil {
			need.Fields = []string{everyField}
		}
		for _, field := range need.Fields {
			next[eventType][field] = k.since(eventType, field, cmp.Or(bound, metric.Beginning))
		}
	}
	return next
}

// since returns the time from which a field is whole, given the sealed bound.
func (k keptFields) since(eventType, field string, bound int64) int64 {
	for _, name := range []string{field, everyField} {
		if since, kept := k[eventType][name]; kept {
			bound = min(bound, since)
		}
	}
	return bound
}

// WholeFrom returns the time from which events still have all that some metrics need, or metric.Beginning. Those
// that are written in SQL need the events themselves, which are whole from SealedBefore.
func (s *State) WholeFrom(needs metric.Needs) int64 {
	whole := int64(metric.Beginning)
	for eventType, need := range needs {
		if need.Fields == nil {
			need.Fields = []string{everyField}
		}
		for _, field := range need.Fields {
			if s.SealedBefore != 0 && !history.AlwaysKept(events.Type(eventType), field) {
				whole = max(whole, s.all.kept.since(eventType, field, s.SealedBefore))
			}
		}
	}
	return whole
}

// Expired says why a metric has no values that reach before some time.
func Expired(name string, before int64) string {
	return fmt.Sprintf("The metric %s has no values, as it reads events from before %s, which have expired.", name, time.UnixMilli(before).UTC().Format(time.DateOnly))
}
