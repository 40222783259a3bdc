package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/person"
)

// New players have no past play to adjust by. But what their context and traits predict of them is no part of a variant's effect either.

const (
	// leastToPredict is the fewest players from whom anything is predicted.
	leastToPredict = 200
	// A prediction takes the commonest fields and traits, and the commonest values of each, while each has enough players.
	predictingFields, predictingValues, playersPerValue = 12, 20, 20
)

// An encoding turns the values of one field into features.
type encoding struct {
	// first is the number of its first feature.
	first int
	// values numbers those that have a feature each. If it is nil, the field is a number with a feature for each of the cuts.
	values map[string]int
	cuts   []float64
}

func (e *encoding) width() int { return len(e.values) + len(e.cuts) }

func newEncoding(all []person.Value) *encoding {
	counts, e := map[string]int{}, new(encoding)
	var numbers []float64
	for _, v := range all {
		if v.Kind == person.Number {
			numbers = append(numbers, v.Number)
		}
		if len(counts) < 100*predictingValues {
			counts[v.String()]++
		}
	}
	if abtest.Sort(numbers); len(counts) > predictingValues && 2*len(numbers) > len(all) {
		// The last ranges are narrower, as the highest few often matter most.
		for _, p := range []float64{0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 1} {
			e.cuts = append(e.cuts, abtest.Quantile(numbers, p))
		}
		e.cuts = slices.Compact(e.cuts)
		return e
	}
	e.values = map[string]int{}
	for _, value := range byCount(counts) {
		if counts[value] >= playersPerValue && len(e.values) < predictingValues {
			e.values[value] = len(e.values)
		}
	}
	return e
}

// set gives a number the two cuts around it, each by how near it is. The prediction is then a line between each cut and the next.
func (e *encoding) set(f *abtest.Features, v person.Value) {
	if e.values != nil || v.Kind != person.Number || len(e.cuts) < 2 {
		if i, has := e.values[v.String()]; has {
			f.Set(e.first+i, 1)
		}
		return
	}
	i := min(max(sort.SearchFloat64s(e.cuts, v.Number), 1), len(e.cuts)-1)
	along := min(max((v.Number-e.cuts[i-1])/(e.cuts[i]-e.cuts[i-1]), 0), 1)
	f.Set(e.first+i-1, 1-along)
	f.Set(e.first+i, along)
}

// predict returns what was to be expected of each player's capped value from what was known at their assignment, or nil if nothing was.
// With no context and no traits, that is their earlier value.
func (r *reading) predict(capped, earlier []float64) []float64 {
	context, traits := r.fields()
	if len(r.players) < leastToPredict || len(context)+len(traits) == 0 {
		return earlier
	}
	var sources []Slice
	for _, name := range slices.Sorted(maps.Keys(context)) {
		sources = append(sources, Slice{Field: name})
	}
	for _, name := range slices.Sorted(maps.Keys(traits)) {
		sources = append(sources, Slice{Field: name, Trait: true})
	}
	players := func(s Slice) int { return map[bool]int{false: context[s.Field], true: traits[s.Field]}[s.Trait] }
	slices.SortStableFunc(sources, func(a, b Slice) int { return cmp.Compare(players(b), players(a)) })
	sources = sources[:min(len(sources), predictingFields)]

	encodings, width := make([]*encoding, len(sources)), 1
	for i, source := range sources {
		var some []person.Value
		for place := 0; place < len(r.players); place += 1 + len(r.players)/20_000 {
			if v, has := source.valueOf(r.players[place]); has {
				some = append(some, v)
			}
		}
		encodings[i] = newEncoding(some)
		encodings[i].first, width = width, width+encodings[i].width()
	}
	var features abtest.Features
	past := abtest.Describe(present(earlier))
	for place, p := range r.players {
		if past.Variance > 0 && hasValue(earlier[place]) {
			features.Set(0, (earlier[place]-past.Mean)/math.Sqrt(past.Variance))
		}
		for i := range sources {
			if v, has := sources[i].valueOf(p); has {
				encodings[i].set(&features, v)
			}
		}
		features.Next()
	}
	return abtest.Predict(capped, &features, func(place int) int {
		if r.units != nil {
			place = int(r.units[place])
		}
		return place % abtest.Folds
	})
}
