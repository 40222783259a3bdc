package analysis

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// values is one metric's values in one reading, by player. One who has none has NaN.
type values struct {
	*metric.Metric
	// raw has each player's own. capped is what the verdict reads, and is nil for a ratio or a percentile.
	raw, capped []float64
	// whole has only the bots tamed. It is nil if that is no different from capped.
	whole []float64
	cap   *Capping
	// earlier is of the previous 14 days, and nil if there are none. The verdict adjusts by expected, if that is not nil.
	earlier, expected []float64
	// boolean says that every value is a yes or a no, and share that all are from 0 to 1 by their nature.
	boolean, share, negative bool

	// parts are those of a ratio, and samples the events of a percentile.
	parts   [2]*values
	samples *samples
}

// nature is what all readings take a metric to be. Only the data say whether one that the game sends is a boolean.
type nature struct{ boolean, zero bool }

func (b *builder) natureOf(m *metric.Metric) nature {
	has := func(kind about) bool {
		c := b.people.sheet[subject{about: kind, name: m.Name}]
		return c != nil && slices.ContainsFunc(c.rows, func(row int32) bool { return b.people.placeOf[row] >= 0 })
	}
	numbers, booleans := has(aboutNumber), has(aboutBoolean)
	measured := b.people.timed() < len(b.people.players) && !m.Sent() && m.SQL == ""
	return nature{
		boolean: (booleans || has(aboutTableBoolean) || m.Kind == metric.YesOrNo) && !numbers && !has(aboutTableNumber) && (!measured || m.Kind == metric.YesOrNo),
		zero:    m.ZeroIfAbsent(booleans) && (numbers || booleans || !m.Sent()),
	}
}

// valuesIn returns a metric's values in each variant's reading.
func (b *builder) valuesIn(name string) map[string]*values {
	byVariant, made := map[string]*values{}, map[*reading]*values{}
	for variant, r := range b.readings {
		if made[r] == nil {
			made[r] = b.valuesOf(r, b.study.metrics.Find(name))
		}
		byVariant[variant] = made[r]
	}
	return byVariant
}

// rawOf returns each player's own value of a metric that is no ratio or percentile.
// One who has had less than some time since their start has none yet.
func (b *builder) rawOf(r *reading, m *metric.Metric, wait int64) []float64 {
	raw, timed := r.spread(nil, math.NaN()), r.timed()
	if b.study.Failed[m.Name] != "" {
		return raw
	}
	if b.natureOf(m).zero {
		clear(raw[timed:])
	}
	set := func(place int32, value float64) { raw[place] = value }
	r.each(r.sheet[subject{about: aboutNumber, name: m.Name}], set)
	r.each(r.sheet[subject{about: aboutBoolean, name: m.Name}], set)
	for place := r.waited(wait); place < len(raw); place++ {
		raw[place] = math.NaN()
	}
	r.each(r.sheet[subject{about: aboutTableNumber, name: m.Name}], set)
	r.each(r.sheet[subject{about: aboutTableBoolean, name: m.Name}], set)
	return raw
}

// waited returns the place of the first player who has had less than some time, within both the window and the data.
func (r *reading) waited(wait int64) int {
	return sort.Search(len(r.players), func(i int) bool {
		return wait > 0 && !r.players[i].FromTable && r.players[i].Start+wait > min(r.until, r.reach)
	})
}

// ownValues returns a metric's values as they are, with nothing that only the verdict needs.
func (b *builder) ownValues(r *reading, m *metric.Metric, wait int64) *values {
	v := &values{Metric: m}
	switch m.Kind {
	case metric.Ratio:
		v.parts = [2]*values{b.ownValues(r, m.Parts[0], wait), b.ownValues(r, m.Parts[1], wait)}
		v.raw = r.spread(nil, math.NaN())
		for place, whole := range v.parts[1].raw {
			if whole != 0 {
				v.raw[place] = v.parts[0].raw[place] / whole
			}
		}
	case metric.Percentile:
		waited := r.waited(wait)
		if b.study.Failed[m.Name] != "" {
			waited = 0
		}
		v.samples, v.raw = r.samplesOf(m, waited)
	default:
		v.raw, v.boolean = b.rawOf(r, m, wait), b.natureOf(m).boolean
	}
	v.negative = slices.ContainsFunc(v.raw, func(x float64) bool { return x < 0 })
	// An imported table may have a column with a rate's name, in other units.
	v.share = v.boolean || m.Kind == metric.Rate && !slices.ContainsFunc(v.raw, func(x float64) bool { return x > 1 })
	return v
}

// valuesOf reads a metric. A player has a value once its own window has closed for them.
func (b *builder) valuesOf(r *reading, m *metric.Metric) *values {
	return b.valuesAfter(r, m, m.Wait().Milliseconds())
}

// valuesAfter reads a metric, among the players who have had some time.
func (b *builder) valuesAfter(r *reading, m *metric.Metric, wait int64) *values {
	v := b.ownValues(r, m, wait)
	switch m.Kind {
	case metric.Ratio:
		for _, part := range v.parts {
			part.holdTo(b.capOf(part, m.Name))
		}
		v.cap = v.parts[0].cap
	case metric.Percentile:
	default:
		said := b.capOf(v, m.Name)
		v.holdTo(said)
		// After a restart, the days before a player's assignment were already spent under their variant.
		if v.earlier = b.earlierValues(r, v); v.earlier != nil && !r.restarted {
			v.expected, _ = capped(v.earlier, said)
		}
		if b.Verdict.RestsOn(m.Name) && !b.Paired {
			v.expected = r.predict(v.capped, v.expected)
		}
	}
	return v
}

func (v *values) holdTo(said Cap) {
	if v.capped, v.cap = capped(v.raw, said); v.cap != nil && (v.cap.Players > 1 || said.Value > 0) {
		v.whole, _ = capped(v.raw, Cap{Quantile: 1})
		// Held only to the largest true value, bots would pass for large spenders.
		bots := abtest.BotLimit(present(v.raw))
		for place, raw := range v.raw {
			if raw > bots {
				v.whole[place] = min(v.whole[place], v.capped[place])
			}
		}
	}
}

// capOf returns the cap of some values: that of the metric that they are read for, or their own, or the default.
func (b *builder) capOf(v *values, readFor string) Cap {
	if said, ok := b.design.Caps[readFor]; ok && (readFor == v.Name || said.Value == 0) {
		return said
	}
	if said, ok := b.design.Caps[v.Name]; ok || v.share {
		return said
	}
	return Cap{Quantile: abtest.DefaultCap}
}

// capped returns values held to a cap. The Capping is nil if that changed no value.
func capped(raw []float64, said Cap) ([]float64, *Capping) {
	limits := abtest.Unlimited
	switch {
	case said.Value > 0:
		limits[1] = said.Value
	case said.Quantile > 0:
		limits = abtest.Cap(present(raw), said.Quantile)
	}
	beyond := func(v float64) bool { return v < limits[0] || v > limits[1] }
	if !slices.ContainsFunc(raw, beyond) {
		return raw, nil
	}
	held, applied := slices.Clone(raw), &Capping{High: limits[1]}
	for place, v := range raw {
		if beyond(v) {
			held[place] = limits.Clamp(v)
			applied.Players, applied.Removed = applied.Players+1, applied.Removed+math.Abs(v-held[place])
			if v < limits[0] {
				applied.Raised++
			}
		}
	}
	if !math.IsInf(limits[0], 0) {
		applied.Low = &limits[0]
	}
	return held, applied
}

// earlierValues returns each player's value in their previous 14 days, or nil if nobody has one. A player with
// no outcome has none. One with no earlier rate is given the mean, and so is not adjusted.
func (b *builder) earlierValues(r *reading, v *values) []float64 {
	numbers, booleans := r.earlier[subject{about: aboutNumber, name: v.Name}], r.earlier[subject{about: aboutBoolean, name: v.Name}]
	if numbers == nil && booleans == nil {
		return nil
	}
	earlier := r.spread(numbers, math.NaN())
	r.each(booleans, func(place int32, value float64) { earlier[place] = value })
	var sum, n float64
	for place, outcome := range v.raw {
		if math.IsNaN(outcome) {
			earlier[place] = outcome
		} else if !math.IsNaN(earlier[place]) {
			sum, n = sum+earlier[place], n+1
		}
	}
	if idle, inSQL := b.study.Idle[v.Name]; n == 0 {
		return nil
	} else if v.ZeroIfAbsent(booleans != nil) || inSQL && idle == 0 {
		sum = 0
	}
	for place, outcome := range v.raw {
		if !math.IsNaN(outcome) && math.IsNaN(earlier[place]) {
			earlier[place] = sum / n
		}
	}
	return earlier
}

// samples are the events behind a percentile, in order of size.
type samples struct {
	values []float64
	places []int32
	// counts has each player's. In the verdict, nobody's events together weigh more than most's.
	counts []float64
	most   float64
}

// samplesOf returns those of the players before some place, and each player's own percentile.
func (r *reading) samplesOf(m *metric.Metric, waited int) (*samples, []float64) {
	type sample struct {
		value float64
		place int32
	}
	var all []sample
	s, own := &samples{counts: r.spread(nil, math.NaN())}, r.spread(nil, math.NaN())
	r.each(r.sheet[subject{about: aboutSample, name: m.Name}], func(place int32, value float64) {
		if int(place) < waited {
			all = append(all, sample{value, place})
		}
	})
	for left := all; len(left) > 0; { // a player's are together, and in order
		n := 1
		for n < len(left) && left[n].place == left[0].place {
			n++
		}
		s.counts[left[0].place], own[left[0].place], left = float64(n), left[metric.Rank(m.Percentile, n)].value, left[n:]
	}
	slices.SortFunc(all, func(a, b sample) int { return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.place, b.place)) })
	for _, one := range all {
		s.values, s.places = append(s.values, one.value), append(s.places, one.place)
	}
	s.most = abtest.Cap(present(s.counts), abtest.DefaultCap)[1]
	return s, own
}
