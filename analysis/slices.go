package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/person"
)

const (
	// maxSlices is how many of a field's values get a slice of their own. A number with more is cut at its quartiles.
	maxSlices = 12
	// maxFields is how many of the commonest context fields and traits a report offers.
	maxFields = 50
)

// A Slice is the players who had something at their assignment. A value that came later may have been caused by the variant.
type Slice struct {
	// Field is of the context, or a trait.
	Field string
	Trait bool
	// It is those whose value is one of Among, or else a number from Low and below High, or else one that is not among Except.
	// With Lacking it is those who have no value, or with Numeric too no number.
	Among, Except    []string
	Numeric, Lacking bool
	Low, High        float64
}

func (s *Slice) valueOf(p *Player) (person.Value, bool) {
	if !s.Trait {
		return p.Context.Get(s.Field)
	}
	if i := slices.IndexFunc(p.Traits, func(t enrol.Number) bool { return t.Name == s.Field }); i >= 0 {
		return person.NumberValue(p.Traits[i].Value), true
	}
	return person.Value{}, false
}

func (s *Slice) has(p *Player) bool {
	v, known := s.valueOf(p)
	switch known = known && (!s.Numeric || v.Kind == person.Number); {
	case s.Lacking || !known:
		return s.Lacking && !known
	case s.Numeric:
		return v.Number >= s.Low && v.Number < s.High
	case s.Among != nil:
		return slices.Contains(s.Among, v.String())
	}
	return !slices.Contains(s.Except, v.String())
}

// fields counts the players who had each context field, and each trait, at their assignment.
func (r *reading) fields() (context, traits map[string]int) {
	contexts, context, traits := map[*enrol.Context]int{}, map[string]int{}, map[string]int{}
	for _, p := range r.players {
		if p.Context != nil {
			contexts[p.Context]++
		}
		for _, t := range p.Traits {
			traits[t.Name]++
		}
	}
	for c, n := range contexts {
		for _, f := range c.Fields {
			context[f.Name] += n
		}
	}
	return context, traits
}

// findFields lists the context fields and the traits that more than a few players had, and then the EventFields.
func (b *builder) findFields() []string {
	players, traits := b.people.fields()
	for name, n := range traits {
		players[name] = max(players[name], n)
	}
	maps.DeleteFunc(players, func(_ string, n int) bool { return few(n, len(b.people.players)) })
	fields := byCount(players)
	fields = append([]string{}, fields[:min(len(fields), maxFields)]...)
	slices.Sort(fields)
	for _, name := range slices.Sorted(maps.Keys(b.study.eventFields))[:min(len(b.study.eventFields), maxFields)] {
		fields = append(fields, EventField+name)
	}
	return fields
}

// slice cuts the players by the field asked for, and returns the group of each of the Segments.
func (b *builder) slice() (groups []group, err error) {
	if b.By == "" || strings.HasPrefix(b.By, EventField) {
		return nil, b.breakDown()
	}
	segments, err := b.chooseSegments()
	if err != nil {
		return nil, err
	}
	for i, g := range b.groups(len(segments), func(r *reading, place int) int {
		return slices.IndexFunc(segments, func(s Segment) bool { return s.has(r.players[place]) })
	}) {
		if g[b.Control].people > 0 {
			segments[i].Players, segments[i].Metrics = b.playersOf(g), map[string]*Metric{}
			groups, b.Segments = append(groups, g), append(b.Segments, segments[i])
		}
	}
	return groups, nil
}

func (b *builder) chooseSegments() ([]Segment, error) {
	fields, traits := b.people.fields()
	field, trait := b.By, strings.TrimPrefix(b.By, "traits.")
	if fields[field] == 0 { // as a condition would name it
		field = strings.TrimPrefix(field, "context.")
	}
	switch later := b.people.names(aboutLaterTrait); {
	case traits[trait]+later[trait] > 0 && traits[trait] >= fields[field]:
		if traits[trait] == 0 {
			b.warn("Players only sent %s after they were assigned, when their variant may have caused it, so it is unknown for them all.", b.By)
		}
		return []Segment{
			{Name: "low", Description: "below 0.5", Slice: Slice{Field: trait, Trait: true, Numeric: true, Low: math.Inf(-1), High: 0.5}},
			{Name: "high", Description: "0.5 or more", Slice: Slice{Field: trait, Trait: true, Numeric: true, Low: 0.5, High: math.Inf(1)}},
			{Name: "unknown", Description: "unknown", Slice: Slice{Field: trait, Trait: true, Lacking: true}},
		}, nil
	case fields[field] == 0:
		return nil, OptionErrorf("no player of experiment %q had the context field or trait %q when they were assigned: they had %s", b.Experiment, b.By, Quoted(b.Fields))
	}
	counts := map[string]int{}
	var numbers []float64
	for _, p := range b.people.players {
		if v, ok := p.Context.Get(field); ok {
			if counts[v.String()]++; v.Kind == person.Number {
				numbers = append(numbers, v.Number)
			}
		}
	}
	if len(counts) > maxSlices && 2*len(numbers) > fields[field] {
		return segmentsByRange(field, numbers), nil
	}
	return segmentsByValue(field, counts), nil
}

// segmentsByValue gives each of a field's commonest values a slice, in order of size or, if they are numbers, of value.
func segmentsByValue(field string, counts map[string]int) (segments []Segment) {
	values := byCount(counts)
	values = values[:min(len(values), maxSlices)]
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return math.Inf(1)
		}
		return n
	}
	slices.SortStableFunc(values, func(x, y string) int { return cmp.Compare(number(x), number(y)) })
	for _, value := range values {
		segments = append(segments, Segment{Name: value, Description: value, Slice: Slice{Field: field, Among: []string{value}}})
	}
	lacking := Segment{Name: "unknown", Description: "unknown", Slice: Slice{Field: field, Lacking: true}}
	if slices.Contains(values, "unknown") {
		lacking.Name, lacking.Description = "(not sent)", "not sent"
	}
	return append(segments, Segment{Name: "(other)", Description: "anything else", Slice: Slice{Field: field, Except: values}}, lacking)
}

// segmentsByRange cuts a number at its quartiles, each moved up past the values that tie with the last.
func segmentsByRange(field string, numbers []float64) (segments []Segment) {
	abtest.Sort(numbers)
	cuts := []float64{math.Inf(-1)}
	for quarter, last := 1, numbers[0]; quarter < 4; quarter++ {
		rest := numbers[quarter*len(numbers)/4:]
		if i := slices.IndexFunc(rest, func(n float64) bool { return n > last }); i >= 0 {
			cuts, last = append(cuts, rest[i]), rest[i]
		}
	}
	cuts = append(cuts, math.Inf(1))
	for i, low := range cuts[:len(cuts)-1] {
		var words []string
		if i > 0 {
			words = append(words, person.NumberValue(low).String()+" or more")
		}
		if i+2 < len(cuts) {
			words = append(words, "below "+person.NumberValue(cuts[i+1]).String())
		}
		name := cmp.Or(strings.Join(words, ", and "), "a number")
		segments = append(segments, Segment{Name: name, Description: name, Slice: Slice{Field: field, Numeric: true, Low: low, High: cuts[i+1]}})
	}
	return append(segments, Segment{Name: "unknown", Description: "unknown", Slice: Slice{Field: field, Numeric: true, Lacking: true}})
}

// compareSlices finds the variants that are shown to do something else to the primary metric in one slice than in another.
// That one slice shows a change while another does not is no evidence of it.
func (b *builder) compareSlices() {
	if len(b.Segments) < 2 || b.Metrics[b.Verdict.Primary] == nil {
		return
	}
	b.SegmentContrasts = map[string]Contrast{}
	for _, variant := range b.contenders {
		names, effects := make([]string, len(b.Segments)), make([]abtest.Evidence, len(b.Segments))
		for i, segment := range b.Segments {
			names[i], effects[i] = segment.Description, segment.Metrics[b.Verdict.Primary].Comparisons[variant].Judged.Evidence
		}
		if contrast, shown := widestContrast(names, effects, b.rule.Among(pairsAmong(len(effects)))); shown {
			b.SegmentContrasts[variant] = contrast
		}
	}
}
