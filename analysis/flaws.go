package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// sourcesOf returns a metric or, for a ratio, its parts.
func (b *builder) sourcesOf(name string) []*metric.Metric {
	m := b.study.metrics.Find(name)
	if m.Kind == metric.Ratio {
		return m.Parts[:]
	}
	return []*metric.Metric{m}
}

// checkFlaws counts and names the events that could not count as their senders meant.
func (b *builder) checkFlaws() {
	for _, name := range b.MetricOrder {
		for _, m := range b.sourcesOf(name) {
			if !m.ReadsEvents() {
				continue
			}
			sentences, unreadable := b.flawsOf(m)
			if b.Metrics[name].Unreadable += unreadable; m.Name == name && sentences != nil {
				b.check("values:"+name, Warned, "%s", strings.Join(sentences, " "))
			}
		}
	}
}

func (b *builder) flawsOf(m *metric.Metric) (sentences []string, unreadable int) {
	r, counts := b.people, map[metric.FlawKind]map[string]int{}
	for flaw, c := range r.sheet.flaws(m.Name) {
		if _, n := r.count(c); n > 0 {
			if counts[flaw.Kind] == nil {
				counts[flaw.Kind] = map[string]int{}
			}
			counts[flaw.Kind][flaw.Text] += int(n)
		}
	}
	var unmet []string
	for of, c := range r.sheet.all(aboutFieldMet) {
		if players, met := r.count(c); of.name == m.Name && players > 0 && met == 0 {
			unmet = append(unmet, of.detail)
		}
	}
	return WordFlaws(m, counts, unmet, b.study.currencies[m.Name])
}

// WordFlaws says what a metric leaves out, and counts the events whose worth is unknown. It takes the number of events with each flaw,
// the fields that it reads and no event has, and the currency that it is counted in if no config has given that one a rate.
func WordFlaws(m *metric.Metric, counts map[metric.FlawKind]map[string]int, unmet []string, currency string) (sentences []string, unreadable int) {
	event, needRates := cmp.Or(m.EventType(), "step")+" event", "each"
	if currency != "" {
		needRates = FirstFew(append([]string{currency}, byCount(counts[metric.NoRate])...)) + " each"
	}
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		texts, n := byCount(counts[kind]), 0
		for i, text := range texts {
			n, texts[i] = n+counts[kind][text], strconv.Quote(text)
		}
		why := map[metric.FlawKind]string{
			metric.NotANumber: fmt.Sprintf("whose value is not a number: %s.", FirstFew(texts)),
			metric.NoRate:     fmt.Sprintf("in a currency that has no rate: %s. Give %s one under currencies.", FirstFew(texts), needRates),
			metric.Undecided:  fmt.Sprintf("of which its where cannot be decided: %s.", FirstFew(texts)),
			metric.NoValue:    fmt.Sprintf("with no %s.", texts[0]),
		}[kind]
		if why != "" {
			sentences = append(sentences, fmt.Sprintf("%s leaves out %s %s", m.Name, plural(n, event), why))
		}
		if (metric.Flaw{Kind: kind}).Unreadable() {
			unreadable += n
		}
	}
	if slices.Sort(unmet); unmet != nil {
		sentences = append(sentences, fmt.Sprintf("%s reads %s, which no %s has: check the spelling.", m.Name, Quoted(unmet), event))
	}
	return sentences, unreadable
}

// doubt returns how far a variant's difference in a metric could be too low, and too high, for the events that could not be
// read. Each may have been worth as much as the largest that could be. It also reports whether they are too many to bound so.
func (b *builder) doubt(name, variant string) (low, high float64, many bool) {
	r, e := b.readings[variant], b.JudgedOf(name, variant).Evidence
	for _, m := range b.sourcesOf(name) {
		var events, readable [2]float64
		side := func(place int32) int { return slices.Index([]string{variant, b.Control}, r.players[place].Variant) }
		affected := map[int32]bool{}
		for flaw, c := range r.sheet.flaws(m.Name) {
			r.each(c, func(place int32, n float64) {
				if i := side(place); i >= 0 && flaw.Unreadable() {
					events[i], affected[place] = events[i]+n, true
				}
			})
		}
		if len(affected) == 0 {
			continue
		}
		var totals [2]float64
		own, largest := b.ownValues(r, m, 0).raw, []float64{}
		for place, v := range own {
			if i := side(int32(place)); i >= 0 && isNonZero(v) {
				readable[i], totals[i] = readable[i]+1, totals[i]+max(v, -v)
			}
		}
		r.each(r.sheet[subject{about: aboutLargest, name: m.Name}], func(_ int32, v float64) { largest = append(largest, v) })
		most := 1.0 // for a count
		if len(largest) > 0 && m.Kind != metric.YesOrNo {
			most = min(slices.Max(largest), abtest.Cap(largest, abtest.DefaultCap)[1])
		}
		// As a share of all that is known, it holds for a mean and for either part of a ratio.
		swing := func(i int) float64 {
			return events[i] * most / max(totals[i], most) * max(e.Baseline+e.Difference.Value*float64(1-i), -e.Baseline, e.Baseline)
		}
		low, high, many = low+swing(0), high+swing(1), many || 20*float64(len(affected)) > readable[0]+readable[1]
		if m != b.sourcesOf(name)[0] || m.Kind == metric.Percentile || m.Aggregate == "mean" || m.Aggregate == "last" { // which they could lower too
			low, high = low+swing(1), high+swing(0)
		}
	}
	return low, high, many
}

// doubtOverFlaws returns why there is no verdict, if events that could not be read might change it.
// It takes back what is claimed of any metric that they might.
func (b *builder) doubtOverFlaws() (reason string) {
	for _, name := range b.MetricOrder {
		if b.Metrics[name].Unreadable == 0 || !slices.ContainsFunc(b.contenders, func(variant string) bool { return b.inDoubt(name, variant) }) {
			continue
		}
		if b.withholdChangesOf(name); reason == "" && b.Verdict.RestsOn(name) {
			var sentences []string
			for _, m := range b.sourcesOf(name) {
				own, _ := b.flawsOf(m)
				sentences = append(sentences, own...)
			}
			reason = "values that cannot be read could change it. " + strings.Join(sentences, " ")
		}
	}
	return reason
}

// inDoubt reports whether unreadable events could change what is said of a metric or, if the verdict rests on it, of the variant.
func (b *builder) inDoubt(name, variant string) bool {
	low, high, many := b.doubt(name, variant)
	said := func(shift float64) string {
		evidence := func(other string) abtest.Evidence {
			e := b.JudgedOf(other, variant).Evidence
			if other == name {
				e.Difference.Value += shift
			}
			return e
		}
		if b.Verdict.RestsOn(name) {
			return string(b.applyRule(evidence).Outcome)
		}
		return string(b.boundsOf(name, 1, evidence(name)).Read(evidence(name)).Change)
	}
	return many || said(low) != said(0) || said(-high) != said(0)
}
