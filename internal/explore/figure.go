package explore

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/events/columnar"
	"github.com/questlog/questlog/metric"
)

// confidence is that of every interval.
const confidence = 0.95

// A Figure is a metric's value for some players.
type Figure struct {
	// Players counts those whom it is over, and Nonzero those whose own value is not 0, such as payers.
	Players int `json:"players"`
	Nonzero int `json:"nonzero"`
	// Value is the players' mean, or their ratio or percentile. Total is set for a metric that adds up, or is written in SQL.
	Value    *float64         `json:"value"`
	Interval *abtest.Interval `json:"interval"`
	Total    *float64         `json:"total,omitempty"`
}

// A tally adds up the values of players.
type tally struct {
	// players have a value, and away of them did not play. valueless played and have none.
	players, away, valueless, nonzero int
	sum, largest                      float64
	negative                          bool
	parts                             abtest.Ratio
	// samples has the events of a percentile, each player's in order of size, and sampled counts each player's.
	samples []float64
	sampled []int32
}

// counts reports whether a player is among those that a figure is over. One who did not play is only if they have something to show.
func counts(v *metric.Value, played bool) bool {
	switch {
	case played:
		return true
	case v.Metric.Kind == metric.Ratio:
		return math.Abs(v.Parts[0])+math.Abs(v.Parts[1]) > 0
	case v.Number == 0:
		return !v.Metric.ZeroIfAbsent(v.Boolean) && v.Metric.SQL == ""
	}
	return !math.IsNaN(v.Number)
}

// add takes in one player.
func (t *tally) add(v *metric.Value, played bool) {
	part, whole := v.Number, 1.0
	if v.Metric.Kind == metric.Ratio {
		part, whole = v.Parts[0], v.Parts[1]
	} else if !played && v.Metric.Adds() { // what a server bought for someone who was away is shared among those who played
		whole = 0
	}
	if math.IsNaN(part + whole) {
		t.valueless++
		return
	}
	if !played {
		t.away++
	}
	if t.players++; part != 0 {
		t.nonzero++
	}
	t.sum, t.largest, t.negative = t.sum+part, max(t.largest, part), t.negative || part < 0 || whole < 0
	if t.parts.Add(part, whole); v.Samples != nil {
		t.samples, t.sampled = append(columnar.Room(t.samples, len(v.Samples)), v.Samples...), append(columnar.Room(t.sampled, 1), int32(len(v.Samples)))
	}
}

func (t *tally) merge(other *tally) {
	t.players, t.away, t.valueless, t.nonzero = t.players+other.players, t.away+other.away, t.valueless+other.valueless, t.nonzero+other.nonzero
	t.sum, t.largest, t.negative = t.sum+other.sum, max(t.largest, other.largest), t.negative || other.negative
	t.parts.Merge(other.parts)
	t.samples, t.sampled = append(t.samples, other.samples...), append(t.sampled, other.sampled...)
}

// figure may be called on a nil tally. boolean says that all of the metric's values are a yes or a no.
func (t *tally) figure(m *metric.Metric, boolean bool) (f Figure) {
	if t == nil {
		t = new(tally)
	}
	f.Players, f.Nonzero = t.players, t.nonzero
	switch {
	case boolean && m.ZeroIfAbsent(true): // of those who were away, only the ones with a yes are known
		return share(t.nonzero-t.away, t.players-t.away+t.valueless)
	case boolean:
		return share(t.nonzero, t.players)
	case m.Kind == metric.Percentile && t.players > 0:
		f.Value, f.Interval = t.percentile(m.Percentile)
		return f
	}

	if m.Adds() || m.SQL != "" {
		f.Total = rounded(t.sum)
	}
	if m.Adds() {
		f.Players -= t.away
	}
	moments, err := t.parts.Moments()
	if err != nil || f.Players == 0 {
		return f
	}
	f.Value = rounded(moments.Mean)
	if low, high, known := t.interval(); known {
		if m.Kind == metric.Rate {
			high = min(high, 1)
		}
		f.Interval = &abtest.Interval{*rounded(low), *rounded(high)}
	}
	return f
}

// fewestNonzero is how many players must have some value but 0 for an interval to mean anything.
const fewestNonzero = 5

// interval is Student's, with no more degrees of freedom than there are payers. Amounts are skewed, so if none is negative it is that of the mean's logarithm.
func (t *tally) interval() (low, high float64, known bool) {
	e, interval, err := t.parts.Estimate(confidence)
	if err != nil || e.SE == 0 || t.nonzero < fewestNonzero {
		return 0, 0, false
	}
	reach := max(interval[1]-e.Value, e.SE*distuv.StudentsT{Sigma: 1, Nu: float64(t.nonzero - 1)}.Quantile((1+confidence)/2))
	if t.negative {
		return e.Value - reach, e.Value + reach, true
	}
	return e.Value * math.Exp(-reach/e.Value), e.Value * math.Exp(reach/e.Value), reach < 10*e.Value
}

// share is the figure of some players among others.
func share(some, all int) Figure {
	f := Figure{Players: all, Nonzero: some}
	if all > 0 {
		interval := abtest.Wilson(some, all, confidence)
		f.Value, f.Interval = rounded(float64(some)/float64(all)), &abtest.Interval{*rounded(interval[0]), *rounded(interval[1])}
	}
	return f
}

// percentile is over the events of all the players. The share of events below it is a ratio over
// those players, and the ends of that share's interval are read back as values (Woodruff 1952).
func (t *tally) percentile(percent float64) (*float64, *abtest.Interval) {
	all, left := slices.Clone(t.samples), t.samples
	middle := metric.Rank(percent, len(all))
	value := abtest.Select(all, middle)
	var below abtest.Ratio
	for _, own := range t.sampled {
		n := own
		for n > 0 && left[n-1] > value {
			n--
		}
		below.Add(float64(n), float64(own))
		left = left[own:]
	}
	e, interval, err := below.Estimate(confidence)
	reach := interval[1] - e.Value
	if err != nil || reach == 0 || percent/100+reach >= 1 || percent/100-reach <= 0 { // too few events lie beyond it
		return &value, nil
	}
	low, high := metric.Rank(percent-100*reach, len(all)), metric.Rank(percent+100*reach, len(all))
	return &value, &abtest.Interval{abtest.Select(all[:middle+1], low), abtest.Select(all[middle:], high-middle)}
}

// rounded drops the digits that depend on the order in which players were added.
func rounded(v float64) *float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 12, 64), 64) // it has just been written
	return &v
}

// byDay has something for each group's days, by their start, and for all of them under allDays.
type byDay[T any] map[string]map[int64]*T

const allDays = metric.Beginning

// of returns a group's days, which it makes if need be.
func (b byDay[T]) of(group string) map[int64]*T {
	if b[group] == nil {
		b[group] = map[int64]*T{}
	}
	return b[group]
}

// regroup merges into Other the values that have lost their own groups.
func (b byDay[T]) regroup(g *groups, merge func(into, from *T)) {
	for value, days := range b {
		if value != Other && g.groupOf(value) == Other {
			for day, own := range days {
				merge(at(b.of(Other), day), own)
			}
			delete(b, value)
		}
	}
}

// at returns what a map has for a key, which it makes if need be.
func at[K comparable, T any](m map[K]*T, key K) *T {
	found := m[key]
	if found == nil {
		found = new(T)
		m[key] = found
	}
	return found
}
