package history

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/quest"
)

// Sealed events are cut down to what a fold and a metric read of them: they lose their ids, and most of what is logged with a board.
// A fold takes them in place of the events themselves and gives the same pages, so nothing needs an event once it is sealed.

// sealVersion starts a SealedRow's Events. It is stored data: a later release must read every earlier version.
const sealVersion = 1

// SealedDays is how many days a SealedRow covers.
const SealedDays = 32

// A SealedRow is the events of one id and one type, over SealedDays from a Day.
type SealedRow struct {
	Player string
	Day    int64
	Type   events.Type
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
// It needs those of the day after the bound too, by which clocks are put right.
func Seal(all []Event, bound int64) (sealed []SealedRow) {
	all = prepare(all)
	putInOrder(all)
	all = slices.DeleteFunc(all, func(e Event) bool { return e.Time >= bound || !Seals(e.Type) })
	var fields fieldReader
	for sameSent := map[int64]int{}; len(all) > 0; {
		day, writers := FirstSealedDay(all[0].Time), map[events.Type]*packed.EventWriter{}
		player := all[0].Player
		for ; len(all) > 0 && FirstSealedDay(all[0].Time) == day; all = all[1:] {
			e := &all[0]
			if writers[e.Type] == nil {
				writers[e.Type] = new(packed.EventWriter)
				writers[e.Type].Reset(day)
			}
			e.seal(writers[e.Type], &fields, sameSent[e.Sent])
			sameSent[e.Sent]++
		}
		for _, eventType := range slices.Sorted(maps.Keys(writers)) {
			sealed = append(sealed, SealedRow{player, day, eventType, string(rune(sealVersion)) + string(writers[eventType].Bytes())})
		}
	}
	return sealed
}

// seal packs an event. In place of its id it keeps its place among those that were sent at the same time.
func (e *Event) seal(w *packed.EventWriter, fields *fieldReader, place int) {
	number := func(name string, n int64) {
		if n != 0 {
			w.Set(name, metric.Field{Kind: metric.Numeric, Number: float64(n)})
		}
	}
	w.Add(e.Time, SessionKey(e.session))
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
	fields.read(e, forSealing, func(name string, f metric.Field) {
		if e.Type == events.QuestProposal && name == "quests" {
			f.Text = gjson.Get(f.Text, "#.{id,type,propensity}").Raw
		}
		if !strings.HasPrefix(name, reserved) {
			w.Set(name, f)
		}
	})
}

func isExposure(t events.Type) bool {
	return t == events.Assignment || t == events.PlayerRow || t == AssignmentMissed || t == AssignmentReceived
}

// Read appends a row's events to a history, with some fields or, for nil, with all.
func (r SealedRow) Read(into *packed.Reader, fields []string) error {
	if r.Events == "" || r.Events[0] != sealVersion {
		return fmt.Errorf("sealed facts are of a later version than %d, which this release reads: upgrade it", sealVersion)
	}
	return into.ReadEvents(string(r.Type), r.Day, r.Events[1:], fields)
}

// Unseal appends a row's events, as a fold takes them.
func (r SealedRow) Unseal(all []Event) ([]Event, error) {
	var u packed.Reader
	if err := r.Read(&u, nil); err != nil {
		return all, err
	}
	read := u.Events[string(r.Type)]
	for i, extra := range Extras(read) {
		field := func(name string) (f metric.Field) {
			if column := read.Fields[name]; i < len(column) {
				f = column[i]
			}
			return f
		}
		time := func(name string) int64 { return read.Times[i] + int64(field(name).Number) }
		e := Event{
			Player: r.Player, ID: field(sealedID).Text, Type: r.Type, Session: field(sealedSession).Text, Extra: extra,
			Sent: time(sealedSent), Time: time(sealedStored), Received: time(sealedReceipt), sealed: true, stamped: field(sealedStamped).Number != 0,
		}
		if e.ID == "" {
			e.ID = reserved + strconv.Itoa(int(field(sealedID).Number))
		}
		all = append(all, e)
	}
	return all, nil
}

// prepare keeps the first copy of each event, and dates those from a clock that is far ahead by their receipt.
func prepare(all []Event) []Event {
	all = dropSealedCopies(distinct(all))
	for i := range all {
		all[i].Time = quest.Dated(all[i].Time, all[i].Received)
	}
	return all
}

// dropSealedCopies takes events in order of Sent. With its id gone, a sealed event's copy is known by saying the same at the same time.
// It is the sealed one that goes, so that events of one instant keep the order of their ids.
func dropSealedCopies(all []Event) []Event {
	if !slices.ContainsFunc(all, func(e Event) bool { return e.sealed }) {
		return all
	}
	var fields fieldReader
	says := func(e Event) string {
		var w packed.EventWriter
		e.Time, e.Sent, e.stored, e.Received, e.stamped, e.session = 0, 0, 0, 0, false, sessionOf(&e)
		e.seal(&w, &fields, 0)
		again, _ := SealedRow{Events: string(rune(sealVersion)) + string(w.Bytes())}.Unseal(nil) // it has just been packed
		return fmt.Sprintf("%q %q %q %s", e.Player, e.Type, e.session, again[0].Extra)
	}
	kept := all[:0]
	for len(all) > 0 {
		n := 1
		for n < len(all) && all[n].Sent == all[0].Sent {
			n++
		}
		instant, copies := all[:n], map[string]int(nil)
		if slices.ContainsFunc(instant, func(e Event) bool { return e.sealed != instant[0].sealed }) {
			copies = map[string]int{}
			for _, e := range instant {
				if !e.sealed {
					copies[says(e)]++
				}
			}
		}
		for _, e := range instant {
			if copies != nil && e.sealed && copies[says(e)] > 0 {
				copies[says(e)]--
			} else {
				kept = append(kept, e)
			}
		}
		all = all[n:]
	}
	return kept
}
