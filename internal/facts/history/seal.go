package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/internal/facts/sealed"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/quest"
)

// Sealed events are cut down to what a fold and a metric read of them: they lose their ids, and the fields that nothing reads.
// A fold takes them in place of the events themselves and gives the same pages, so nothing needs an event once it is sealed.

// SealedDays is how many days a SealedRow covers.
const SealedDays = 32

// A SealedRow is the events of one id over SealedDays from a Day, as the package sealed packs them.
type SealedRow struct {
	Player string
	Day    int64
	// Types lists those of its events. Only Seal sets it.
	Types  []string
	Events string
}

// FirstSealedDay returns the Day of the row that a time belongs to.
func FirstSealedDay(time int64) int64 { return packed.DayOf(time) &^ (SealedDays - 1) }

// What is not a field of a sealed event is packed under a name that starts with reserved. The times are given from its time.
const (
	reserved      = "\x00"
	sealedSession = reserved + "session"
	sealedID      = reserved + "id"
	sealedSent    = reserved + "sent"
	sealedStored  = reserved + "stored"
	sealedStamped = reserved + "stamped"
	sealedReceipt = reserved + "received"
)

// Seals reports whether events of a type are ever sealed. The rest say who is who, and what the config was.
func Seals(t events.Type) bool { return t != events.Alias && t != events.Config }

// Seal packs those of one id's events that happened before a bound, of which some may be sealed already.
// It needs those of the day after the bound too, by which clocks are put right. They keep the fields that some metrics need.
func Seal(all []Event, bound int64, keep metric.Needs) (rows []SealedRow) {
	all = prepare(all)
	putInOrder(all)
	all = slices.DeleteFunc(all, func(e Event) bool { return e.Time >= bound || !Seals(e.Type) })
	var fields fieldReader
	for sameSent := map[int64]int{}; len(all) > 0; {
		row, w := SealedRow{Player: all[0].Player, Day: FirstSealedDay(all[0].Time)}, new(sealed.Writer)
		types := map[string]bool{}
		for ; len(all) > 0 && FirstSealedDay(all[0].Time) == row.Day; all = all[1:] {
			e := &all[0]
			e.seal(w, &fields, sameSent[e.Sent], keep)
			sameSent[e.Sent]++
			types[string(e.Type)] = true
		}
		row.Types, row.Events = slices.Sorted(maps.Keys(types)), string(w.Bytes())
		rows = append(rows, row)
	}
	return rows
}

// seal packs an event. In place of its id it keeps its place among those that were sent at the same time.
func (e *Event) seal(w *sealed.Writer, fields *fieldReader, place int, keep metric.Needs) {
	number := func(name string, n int64) {
		if n != 0 {
			w.Set(name, metric.Field{Kind: metric.Numeric, Number: float64(n)})
		}
	}
	w.Add(string(e.Type), e.Time)
	w.Set(sealedSession, metric.Field{Kind: metric.Text, Text: e.session})
	number(sealedSent, e.Sent-e.Time)
	number(sealedStored, e.stored-e.Time)
	if e.stamped {
		number(sealedStamped, 1)
	}
	if isExposure(e.Type) { // whose row is found by its identity
		w.Set(sealedID, metric.Field{Kind: metric.Text, Text: e.ID})
		number(sealedReceipt, e.Received-e.Time)
	} else {
		number(sealedID, int64(place))
	}
	e.eachSealable(fields, func(name string, f metric.Field) {
		if isKept(e.Type, name, keep) {
			w.Set(name, f)
		}
	})
}

// eachSealable passes visit the fields that an event can be sealed with.
func (e *Event) eachSealable(fields *fieldReader, visit func(name string, f metric.Field)) {
	fields.read(e, forSealing, func(name string, f metric.Field) {
		if e.Type == events.QuestProposal && name == "quests" {
			f.Text = gjson.Get(f.Text, "#.{id,type,propensity}").Raw
		}
		if !strings.HasPrefix(name, reserved) {
			visit(name, f)
		}
	})
}

func isExposure(t events.Type) bool {
	return t == events.Assignment || t == events.PlayerRow || t == AssignmentMissed || t == AssignmentReceived
}

// prepare keeps the first copy of each event, and dates those from a clock that is far ahead by their receipt.
func prepare(all []Event) []Event {
	all = dropSealedCopies(distinct(all))
	for i := range all {
		all[i].Time = quest.Dated(all[i].Time, all[i].Received)
	}
	return all
}

// dropSealedCopies takes events in order of Sent. With its id gone, a sealed event's copy is known by saying all that it does at the same time.
// It is the sealed one that goes, so that events of one instant keep the order of their ids.
func dropSealedCopies(all []Event) []Event {
	if !slices.ContainsFunc(all, func(e Event) bool { return e.sealed }) {
		return all
	}
	var fields fieldReader
	kept := all[:0]
	for len(all) > 0 {
		n := 1
		for n < len(all) && all[n].Sent == all[0].Sent {
			n++
		}
		var copied []bool
		if slices.ContainsFunc(all[:n], func(e Event) bool { return e.sealed != all[0].sealed }) {
			copied = findCopied(all[:n], &fields)
		}
		for i, e := range all[:n] {
			if copied == nil || !copied[i] {
				kept = append(kept, e)
			}
		}
		all = all[n:]
	}
	return kept
}

// findCopied marks the sealed events of one instant that have a whole copy in it.
func findCopied(instant []Event, reader *fieldReader) []bool {
	// Sealed events are taken by the names of their fields, those with most first.
	fields, byNames := make([]map[string]metric.Field, len(instant)), map[string][]int{}
	for i := range instant {
		fields[i] = map[string]metric.Field{}
		if instant[i].eachSealable(reader, func(name string, f metric.Field) { fields[i][name] = f }); instant[i].sealed {
			names := strings.Join(slices.Sorted(maps.Keys(fields[i])), reserved)
			byNames[names] = append(byNames[names], i)
		}
	}
	paired := make([]bool, len(instant))
	for _, names := range slices.SortedFunc(maps.Keys(byNames), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		says := func(i int) string {
			text := fmt.Appendf(nil, "%q %q %q", instant[i].Player, instant[i].Type, sessionOf(&instant[i]))
			for name := range strings.SplitSeq(names, reserved) {
				text = fmt.Appendf(text, " %#v", fields[i][name])
			}
			return string(text)
		}
		whole := map[string][]int{}
		for i := range instant {
			if !instant[i].sealed && !paired[i] {
				whole[says(i)] = append(whole[says(i)], i)
			}
		}
		for _, i := range byNames[names] {
			if copies := whole[says(i)]; len(copies) > 0 {
				paired[i], paired[copies[0]], whole[says(i)] = true, true, copies[1:]
			}
		}
	}
	for i := range paired {
		paired[i] = paired[i] && instant[i].sealed
	}
	return paired
}
