package history

import (
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/sealed"
	"github.com/questlog/questlog/metric"
)

// Read appends to a history those of a row's events, and of their fields, that some metrics need.
func (r SealedRow) Read(into *metric.History, needs metric.Needs) error {
	all, err := sealed.Read(r.Events)
	if err != nil {
		return err
	}
	return appendSealed(into, all, needs)
}

// Unseal appends a row's events, as a fold takes them.
func (r SealedRow) Unseal(to []Event) ([]Event, error) {
	all, err := sealed.Read(r.Events)
	if err != nil {
		return to, err
	}
	whole, everything := new(metric.History), metric.Needs{}
	for _, shape := range all.Shapes {
		everything[shape.Type] = metric.Need{}
	}
	if err := appendSealed(whole, all, everything); err != nil {
		return to, err
	}
	extras, taken := map[string][]string{}, map[string]int{}
	for eventType, read := range whole.Events {
		extras[eventType] = Extras(read)
	}
	for n, shape := range all.ShapeOf {
		eventType := all.Shapes[shape].Type
		i, fields := taken[eventType], whole.Events[eventType].Fields
		taken[eventType]++
		field := func(name string) (f metric.Field) {
			if column := fields[name]; i < len(column) {
				f = column[i]
			}
			return f
		}
		time := func(name string) int64 { return all.Times[n] + int64(field(name).Number) }
		e := Event{
			Player: r.Player, ID: field(sealedID).Text, Type: events.Type(eventType), Session: field(sealedSession).Text, Extra: extras[eventType][i],
			Sent: time(sealedSent), Time: time(sealedStored), Received: time(sealedReceipt), sealed: true, stamped: field(sealedStamped).Number != 0,
		}
		if e.ID == "" {
			e.ID = reserved + strconv.Itoa(int(field(sealedID).Number))
		}
		to = append(to, e)
	}
	return to, nil
}

func appendSealed(into *metric.History, all *sealed.Events, needs metric.Needs) error {
	// ofShape has the events that those of each shape join, or nil. wanted has, for each name, the shapes whose field is needed.
	ofShape, wanted := make([]*metric.Events, len(all.Shapes)), make([][]int, len(all.Names))
	for i, shape := range all.Shapes {
		need, needed := needs[shape.Type]
		if !needed {
			continue
		}
		ofShape[i] = into.EventsOf(shape.Type)
		for _, name := range shape.Fields {
			if need.Fields == nil || slices.Contains(need.Fields, all.Names[name]) {
				wanted[name] = append(wanted[name], i)
			} else {
				ofShape[i].NoteUnread(all.Names[name])
			}
		}
	}
	places := make([]int, len(all.Times))
	for n, shape := range all.ShapeOf {
		if of := ofShape[shape]; of != nil {
			places[n], of.Times, of.Sessions = len(of.Times), append(of.Times, all.Times[n]), append(of.Sessions, 0)
		}
	}
	for place, name := range all.Names {
		if wanted[place] == nil && name != sealedSession {
			continue
		}
		name = strings.Clone(name) // which outlasts the row
		err := all.Values(place, func(n int, f metric.Field) {
			shape := all.ShapeOf[n]
			of := ofShape[shape]
			if of != nil && name == sealedSession {
				of.Sessions[places[n]] = SessionKey(f.Text)
			}
			if _, isWanted := slices.BinarySearch(wanted[place], shape); isWanted {
				column := of.Fields[name]
				of.Fields[name] = append(append(column, make([]metric.Field, places[n]-len(column))...), f)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
