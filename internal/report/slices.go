package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/person"
)

const (
	// maxSlices is how many of a field's values get a slice of their own. A number with more is cut at its quartiles.
	maxSlices = 12
	// maxFields is how many of the commonest context fields and traits a report offers.
	maxFields = 50
)

// A slicing cuts players by something that was known when they were assigned. A value that came later may have been caused by the variant.
type slicing struct {
	segments []Segment
	// place returns the index of a player's segment.
	place func(*reading, *unit) int
}

// findFields lists the context fields and the traits that more than a few players had at their assignment.
func (b *builder) findFields() []string {
	players := b.contextFields()
	for name, s := range b.people.traits {
		players[name] = max(players[name], len(s.rows))
	}
	maps.DeleteFunc(players, func(_ string, n int) bool { return n == 0 || few(n, len(b.people.units)) })
	fields := byCount(players)
	fields = append([]string{}, fields[:min(len(fields), maxFields)]...)
	slices.Sort(fields)
	return fields
}

// contextFields counts the players who have each field.
func (b *builder) contextFields() map[string]int {
	players := map[string]int{}
	for _, u := range b.people.units {
		for name := range u.context {
			players[name]++
		}
	}
	return players
}

// byCount returns the names, the commonest first.
func byCount(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(x, y string) int { return cmp.Or(counts[y]-counts[x], cmp.Compare(x, y)) })
}

// slice repeats the metrics for each slice of the players by the field asked for.
func (b *builder) slice() error {
	if b.By == "" {
		return nil
	}
	s, err := b.chooseSlicing()
	if err != nil {
		return err
	}
	var groups []group
	for i, segment := range s.segments {
		if g := b.group(func(r *reading, u *unit) bool { return s.place(r, u) == i }); len(g[b.Control].careers) > 0 {
			groups, b.Segments = append(groups, g), append(b.Segments, segment)
		}
	}
	for i, g := range groups {
		segment := &b.Segments[i]
		missing := gaps{within: fmt.Sprintf(" where %s is %s", b.By, segment.Name)}
		segment.Players, segment.Metrics = b.playersOf(g), b.measure(g, len(groups), &missing)
		b.Warnings = append(b.Warnings, missing.sentences()...)
	}
	for _, name := range b.MetricOrder {
		var family []*Comparison
		for _, segment := range b.Segments {
			family = slices.AppendSeq(family, maps.Values(segment.Metrics[name].Comparisons))
		}
		adjustComparisons(family)
	}
	return nil
}

func (b *builder) chooseSlicing() (slicing, error) {
	field, fields := b.By, b.contextFields()
	if fields[field] == 0 { // as a condition would name it
		field = strings.TrimPrefix(field, "context.")
	}
	trait := b.people.traits[b.By]
	switch {
	case trait != nil && len(trait.rows) >= fields[field]:
		if !trait.hasValues() {
			b.warn("Players only sent %s after they were assigned, when their variant may have caused it, so it is unknown for them all.", b.By)
		}
		return traitSlicing(b.By), nil
	case fields[field] == 0:
		return slicing{}, optionErrorf("no player of experiment %q had the context field or trait %q when they were assigned: they had %s", b.Experiment, b.By, quoted(b.Fields))
	}
	counts := map[string]int{}
	var numbers []float64
	for _, u := range b.people.units {
		if v, ok := u.context[field]; ok {
			if counts[v.String()]++; v.Kind == person.Number {
				numbers = append(numbers, v.Number)
			}
		}
	}
	if len(counts) > maxSlices && 2*len(numbers) > fields[field] {
		return rangeSlicing(field, numbers), nil
	}
	return valueSlicing(field, counts), nil
}

func traitSlicing(name string) slicing {
	value, has := "traits["+literal(name)+"]", "mapContains(traits, "+literal(name)+")"
	spread := map[*reading][]float64{}
	return slicing{
		segments: []Segment{
			{Name: "low", description: "below 0.5", condition: has + " AND " + value + " < 0.5"},
			{Name: "high", description: "0.5 or more", condition: value + " >= 0.5"},
			{Name: "unknown", description: "unknown", condition: "NOT " + has},
		},
		place: func(r *reading, u *unit) int {
			if spread[r] == nil {
				spread[r] = r.spread(r.traits[name])
			}
			switch v := spread[r][u.row]; {
			case math.IsNaN(v):
				return 2
			case v >= 0.5:
				return 1
			}
			return 0
		},
	}
}

// valueSlicing gives each of a field's commonest values a slice, in order of size or, if they are numbers, of value.
func valueSlicing(field string, counts map[string]int) slicing {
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
	var s slicing
	text, has := contextTextSQL(field), contextHasSQL(field)
	for _, value := range values {
		s.segments = append(s.segments, Segment{Name: value, description: value, condition: has + " AND " + text + " = " + literal(value)})
	}
	s.segments = append(s.segments,
		Segment{Name: "(other)", description: "anything else", condition: has + " AND " + text + " NOT IN " + literals(values)},
		Segment{Name: "unknown", description: "unknown", condition: "NOT " + has})
	if slices.Contains(values, "unknown") {
		s.segments[len(values)+1].Name, s.segments[len(values)+1].description = "(not sent)", "not sent"
	}
	s.place = func(_ *reading, u *unit) int {
		v, ok := u.context[field]
		if !ok {
			return len(values) + 1
		}
		if i := slices.Index(values, v.String()); i >= 0 {
			return i
		}
		return len(values)
	}
	return s
}

// rangeSlicing cuts a number at its quartiles, each moved up past the values that tie with the last.
func rangeSlicing(field string, numbers []float64) slicing {
	slices.Sort(numbers)
	var cuts []float64
	for quarter, last := 1, numbers[0]; quarter < 4; quarter++ {
		rest := numbers[quarter*len(numbers)/4:]
		if i := slices.IndexFunc(rest, func(n float64) bool { return n > last }); i >= 0 {
			cuts, last = append(cuts, rest[i]), rest[i]
		}
	}
	var s slicing
	value := contextNumberSQL(field)
	for i := range len(cuts) + 1 {
		var words []string
		condition := value + " IS NOT NULL"
		if i > 0 {
			low := person.NumberValue(cuts[i-1]).String()
			words, condition = append(words, low+" or more"), value+" >= "+low
		}
		if i < len(cuts) {
			high := person.NumberValue(cuts[i]).String()
			words, condition = append(words, "below "+high), condition+" AND "+value+" < "+high
		}
		name := cmp.Or(strings.Join(words, ", and "), "a number")
		s.segments = append(s.segments, Segment{Name: name, description: name, condition: condition})
	}
	s.segments = append(s.segments, Segment{Name: "unknown", description: "unknown", condition: value + " IS NULL"})
	s.place = func(_ *reading, u *unit) int {
		v, ok := u.context[field]
		if !ok || v.Kind != person.Number {
			return len(cuts) + 1
		}
		i, onCut := slices.BinarySearch(cuts, v.Number)
		if onCut {
			i++
		}
		return i
	}
	return s
}

// compareSlices says whether any variant is shown to do something else to the primary metric in one slice than in another.
// That one slice shows a change while another does not is no evidence of it.
func (b *builder) compareSlices() {
	primary := b.Metrics[b.Verdict.Primary]
	if len(b.Segments) < 2 || primary == nil {
		return
	}
	var sentences []string
	for _, variant := range b.contenders {
		effects := make([]abtest.Evidence, len(b.Segments))
		for i, segment := range b.Segments {
			effects[i] = segment.Metrics[b.Verdict.Primary].Comparisons[variant].Judged.evidence
		}
		if i, j, shown := widestDifference(effects, b.rule.Among(pairsAmong(len(effects)))); shown {
			write := scaleOf(primary).difference
			sentences = append(sentences, fmt.Sprintf("What %s does to %s depends on %s: %s where that is %s, and %s where it is %s.", variant, b.Verdict.Primary, b.By,
				write(effects[i].Difference.Value), b.Segments[i].description, write(effects[j].Difference.Value), b.Segments[j].description))
		}
	}
	b.SegmentsSummary = cmp.Or(strings.Join(sentences, " "), fmt.Sprintf("No variant's effect on %s is shown to depend on %s.", b.Verdict.Primary, b.By))
}

func pairsAmong(n int) int { return n * (n - 1) / 2 }

// widestDifference returns the two effects that are furthest apart, the larger first, among those that are shown to differ.
func widestDifference(effects []abtest.Evidence, bounds abtest.Bounds) (larger, smaller int, shown bool) {
	var widest float64
	for i, x := range effects {
		for j, y := range effects {
			if apart := x.Difference.Value - y.Difference.Value; apart > widest && bounds.Differ(x, y) {
				larger, smaller, widest = i, j, apart
			}
		}
	}
	return larger, smaller, widest > 0
}
