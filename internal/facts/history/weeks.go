package history

import (
	"cmp"
	"slices"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
)

// A WeekRow is what a page has for the packed.Week from a Day: its tallies, or its events of one type.
type WeekRow struct {
	// Type is empty for the tallies.
	Type events.Type
	Day  int64
	// Tallies have Totals and Details beside their Outline, and events have Fields.
	Outline, Totals, Details, Fields []byte
}

// weeks packs pages into rows.
type weeks struct {
	// contributions are in order of time. ofQuests has those that come at the end of the page, and merged is room for both.
	contributions, ofQuests, merged []packed.Contribution
	stretches                       []metric.Stretch
	tallies                         packed.TallyWriter
	// types has the writer of each type of event that the week has.
	types   map[events.Type]*packed.EventWriter
	order   []events.Type
	writers []*packed.EventWriter
	fields  fieldReader
	// room holds the bytes of the page's rows.
	room []byte
}

// count adds a contribution of one event.
func (f *Folder) count(e *Event, what metric.Counted, name string, value float64) {
	f.add(packed.Contribution{What: what, Name: name, Since: e.Time, Time: e.Time, Session: SessionKey(e.session), Value: value, Rank: e.rank})
}

func (f *Folder) add(c packed.Contribution) { f.weeks.contributions = append(f.weeks.contributions, c) }

// takeContributions returns all of the page's in order of time. They last until it is next called.
func (d *weeks) takeContributions() []packed.Contribution {
	ofQuests := d.ofQuests
	slices.SortStableFunc(ofQuests, func(a, b packed.Contribution) int { return cmp.Compare(a.Time, b.Time) })
	d.merged = d.merged[:0]
	for i := range d.contributions {
		for ; len(ofQuests) > 0 && ofQuests[0].Time < d.contributions[i].Time; ofQuests = ofQuests[1:] {
			d.merged = append(d.merged, ofQuests[0])
		}
		d.merged = append(d.merged, d.contributions[i])
	}
	d.merged = append(d.merged, ofQuests...)
	d.contributions, d.ofQuests = d.contributions[:0], d.ofQuests[:0]
	return d.merged
}

// pack gives a page the rows of its contributions, stretches and events. Before the sealed bound it takes
// only the instants that have an event which is not sealed, as one that came late. Readers prefer those to the sealed ones.
func (d *weeks) pack(p *Page, all []Event, sealedBefore int64) {
	d.room = d.room[:0]
	stretches := p.Stretches // which are in order of their start
	for left := d.takeContributions(); len(left) > 0; {
		day := packed.WeekOf(left[0].Time)
		n, _ := slices.BinarySearchFunc(left, day*metric.Day+packed.Week, func(c packed.Contribution, end int64) int { return cmp.Compare(c.Time, end) })
		for d.stretches = d.stretches[:0]; len(stretches) > 0 && packed.WeekOf(stretches[0].Start) == day; stretches = stretches[1:] {
			s := &stretches[0]
			d.stretches = append(d.stretches, metric.Stretch{Since: s.Start, Time: s.End, Session: SessionKey(s.Session), Length: s.Length, Types: s.Types})
		}
		outline, totals, details := d.tallies.Write(day, left[:n], d.stretches)
		p.Weeks, left = append(p.Weeks, WeekRow{Day: day, Outline: d.keep(outline), Totals: d.keep(totals), Details: d.keep(details)}), left[n:]
	}

	for len(all) > 0 {
		day := packed.WeekOf(all[0].Time)
		for len(all) > 0 && all[0].Time < day*metric.Day+packed.Week {
			instant := firstInstant(all)
			if all = all[len(instant):]; instant[0].Time < sealedBefore && !slices.ContainsFunc(instant, func(e Event) bool { return !e.sealed }) {
				continue
			}
			for i := range instant {
				if e := &instant[i]; e.Type != events.PlayerRow {
					w := d.writerOf(e.Type, day)
					w.Add(e.Time, SessionKey(e.session))
					d.fields.read(e, forMetrics, w.Set)
				}
			}
		}
		for i, eventType := range d.order {
			outline, fields := d.writers[i].Parts()
			p.Weeks = append(p.Weeks, WeekRow{Type: eventType, Day: day, Outline: d.keep(outline), Fields: d.keep(fields)})
		}
		d.order = d.order[:0]
		clear(d.types)
	}
}

func (d *weeks) writerOf(eventType events.Type, day int64) *packed.EventWriter {
	w := d.types[eventType]
	if w != nil {
		return w
	}
	if len(d.order) == len(d.writers) {
		d.writers = append(d.writers, new(packed.EventWriter))
	}
	if d.types == nil {
		d.types = map[events.Type]*packed.EventWriter{}
	}
	w = d.writers[len(d.order)]
	w.Reset(day)
	d.types[eventType], d.order = w, append(d.order, eventType)
	return w
}

func (d *weeks) keep(data []byte) []byte {
	d.room = append(d.room, data...)
	return d.room[len(d.room)-len(data):]
}
