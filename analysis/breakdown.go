package analysis

import (
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/metric"
)

// EventField starts the name of a field of a metric's own events, in Options.By. The variant may have caused its
// value, as it may what version a player goes on to install. So it describes where a change lies, and compares nothing.
const EventField = "event."

// A Breakdown is one of the verdict's metrics, by a field of its events.
type Breakdown struct {
	Metric string `json:"metric"`
	Field  string `json:"field"`
	// Parts has the commonest values of the field first.
	Parts []Part `json:"parts"`
}

// A Part is a metric among the events that have one value of a field, which is empty for those that lack it.
type Part struct {
	Value string `json:"value"`
	// Players counts, by variant, those who had any such event. Mean is over all who count.
	Players map[string]int     `json:"players"`
	Mean    map[string]float64 `json:"mean"`
}

// named lists the metrics that anyone has said the verdict rests on.
func (s *Study) named() []string {
	names := []string{s.followed}
	for _, g := range s.design.Guardrails {
		names = append(names, g.Metric)
	}
	return names
}

// divisible returns those of them that are made of events, and that those add up to.
func (s *Study) divisible() (metrics []*metric.Metric) {
	for _, name := range s.named() {
		if m := s.metrics.Find(name); m.EventType() != "" && m.ZeroIfAbsent(false) && !slices.Contains(metrics, m) {
			metrics = append(metrics, m)
		}
	}
	return metrics
}

// recordParts keeps the metrics by the field that was asked for, and notes what others their events have.
func (r *Recorder) recordParts(row int32, h *metric.History, w *metric.Window) {
	field, asked := strings.CutPrefix(r.study.options.By, EventField)
	for _, m := range r.divisible {
		if events := h.Events[m.EventType()]; events != nil && len(events.Times) > 0 {
			maps.Copy(r.eventFields, events.Unread)
			if asked && len(events.Fields[field]) > 0 {
				r.eventFields[field] = true
			}
		}
		if asked {
			r.measurer.ByField(m, field, w, func(value string, v metric.Value) {
				if isNonZero(v.Number) {
					r.sheets[0].column(subject{about: aboutPart, name: m.Name, detail: value}).add(row, v.Number)
				}
			})
		}
	}
}

// breakDown fills in the Breakdowns, if they were asked for.
func (b *builder) breakDown() error {
	field, asked := strings.CutPrefix(b.By, EventField)
	if !asked {
		return nil
	}
	r, met := b.study.own, false
	for _, m := range b.study.divisible() {
		parts, players, counted := map[string]Part{}, map[string]int{}, map[string]float64{}
		waited := int32(r.waited(m.Wait().Milliseconds()))
		for _, p := range r.players[r.timed():waited] {
			counted[p.Variant]++
		}
		for of, c := range r.sheet.all(aboutPart) {
			part := Part{Value: of.detail, Players: map[string]int{}, Mean: map[string]float64{}}
			for _, variant := range b.Variants {
				if part.Players[variant] = 0; counted[variant] > 0 {
					part.Mean[variant] = 0
				}
			}
			r.each(c, func(place int32, v float64) {
				if variant := r.players[place].Variant; of.name == m.Name && place < waited {
					part.Players[variant], part.Mean[variant] = part.Players[variant]+1, part.Mean[variant]+v/counted[variant]
					parts[of.detail], players[of.detail], met = part, players[of.detail]+1, met || of.detail != ""
				}
			})
		}
		breakdown := Breakdown{Metric: m.Name, Field: field, Parts: []Part{}}
		for _, value := range byCount(players)[:min(len(players), 2*maxSlices)] {
			breakdown.Parts = append(breakdown.Parts, parts[value])
		}
		b.Breakdowns = append(b.Breakdowns, breakdown)
	}
	if !met {
		return OptionErrorf("no event behind the primary metric or a guardrail of experiment %q has the field %q: use one of %s", b.Experiment, field, Quoted(b.Fields))
	}
	return nil
}
