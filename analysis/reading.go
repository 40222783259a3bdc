package analysis

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/metric"
)

// A reading is the experiment's players, measured over one window. A variant that was stopped or
// changed has a reading of its own, in which the control is cut short too.
//
// Whatever is known of the players is listed by their place in players.
type reading struct {
	window experiment.Window
	until  int64
	// players are those who count, and strays those who were taken out for being in no variant of the experiment.
	players, strays []*Player
	// excluded counts the people who are left out for each other reason, and switchedFrom has the variants of those who switched.
	excluded     map[string]int
	switchedFrom map[string]bool
	// restarted says that a counted player was also assigned before the start.
	restarted bool

	// variantOf has each player's place among the variants.
	variantOf []uint8
	// splits are the different weights that players were assigned under, in order of first use.
	splits  []*split
	splitOf []int32
	// units numbers the one that each player was assigned with. It is nil if each was by themselves.
	units []int32

	sheet, earlier sheet
	// placeOf finds the player of a row of the sheets, and is -1 for one that does not count.
	placeOf []int32
	// reach is how far the data reach.
	reach int64
}

// A split is one set of weights, and the players who were assigned under it.
type split struct {
	// shares follows the variants, and sums to 1.
	shares []float64
	// assumed marks equal shares that stand in for weights that nobody gave.
	assumed bool
	first   time.Time
	players int
}

func (s *Study) newReading(w experiment.Window) *reading {
	r := &reading{window: w, until: enrol.Millis(w.Until, metric.Forever), excluded: map[string]int{}, switchedFrom: map[string]bool{}, players: make([]*Player, 0, len(s.players))}
	met := map[*enrol.Turns]bool{}
	for i := range s.players {
		switch p := &s.players[i]; p.ExcludedBefore(r.until) {
		case "":
			r.players, r.restarted = append(r.players, p), r.restarted || p.Restarted
		case enrol.Switched:
			r.switchedFrom[p.Variant] = true
			r.excluded[enrol.Switched]++
		case enrol.Outside:
		default:
			if !met[p.Turns] {
				r.excluded[p.Left]++
			}
			met[p.Turns] = p.Turns != nil
		}
	}
	return r
}

// attach gives a reading, whose players have been sorted and measured, their values.
func (r *reading) attach(s *Study, window int, reach int64) {
	r.sheet, r.earlier, r.reach, r.placeOf = s.sheets[window], s.earlier, reach, slices.Repeat([]int32{-1}, int(s.rows))
	for i, p := range r.players {
		r.placeOf[p.row] = int32(i)
	}
}

// each passes visit the values of a column, which may be nil, for the players who count.
func (r *reading) each(c *column, visit func(place int32, value float64)) {
	if c == nil {
		return
	}
	for i, row := range c.rows {
		if place := r.placeOf[row]; place >= 0 {
			visit(place, c.values[i])
		}
	}
}

// count returns how many values the players who count have in a column, and their sum.
func (r *reading) count(c *column) (n int, sum float64) {
	r.each(c, func(_ int32, value float64) { n, sum = n+1, sum+value })
	return n, sum
}

// spread returns a column by player, with a stand-in for those who have no value.
func (r *reading) spread(c *column, absent float64) []float64 {
	values := slices.Repeat([]float64{absent}, len(r.players))
	r.each(c, func(place int32, value float64) { values[place] = value })
	return values
}

// names counts the values that the players have in each column of some kinds, if they have any.
func (r *reading) names(kinds ...about) map[string]int {
	counts := map[string]int{}
	for of, c := range r.sheet {
		if slices.Contains(kinds, of.about) {
			if n, _ := r.count(c); n > 0 {
				counts[of.name] += n
			}
		}
	}
	return counts
}

// timed returns the place of the first player who is not known only from a table.
func (r *reading) timed() int {
	return sort.Search(len(r.players), func(i int) bool { return !r.players[i].FromTable })
}

// firstJoined returns when some players began to join, passing over a few early ones, as from a wrong clock.
// It is zero if all came from a table.
func firstJoined(players []*Player) time.Time {
	timed := slices.IndexFunc(players, func(p *Player) bool { return !p.FromTable })
	if timed < 0 {
		return time.Time{}
	}
	players = players[timed:]
	early := 0
	for few(early+1, len(players)) {
		early++
	}
	return timeOf(players[early].Start)
}

// days counts the whole days that the reading has had players.
func (r *reading) days() int {
	first := firstJoined(r.players)
	if first.IsZero() {
		return 0
	}
	return int(r.window.Length(first, timeOf(r.reach)).Milliseconds() / metric.Day)
}

// revisionOf returns the index of the revision that was in force at a player's start, or -1.
func (s *Study) revisionOf(p *Player) int {
	if p.FromTable || !s.design.Defined() {
		return -1
	}
	return s.design.Revisions.InForce(timeOf(p.Start))
}

// sortPlayers takes the strays out of a reading, and groups the rest by the weights that they were assigned under.
// A player in a variant that had no weight is a stray too if strays are few. If they are many, the weights are wrong.
func (s *Study) sortPlayers(r *reading) {
	type source struct {
		weights  *enrol.Weights
		revision int
	}
	const undefined = maxVariants
	r.splitOf, r.variantOf = make([]int32, len(r.players)), make([]uint8, len(r.players))
	bySource, byShares := map[source]int32{}, map[string]int32{}
	var unknown, unweighted []int
	last, split := source{revision: -2}, int32(0)
	for i, p := range r.players {
		if from := (source{p.Weights, s.revisionOf(p)}); from != last {
			var known bool
			if split, known = bySource[from]; !known {
				split = r.addSplit(s.splitFor(p, from.revision), byShares)
			}
			last, bySource[from] = from, split
		}
		variant := slices.Index(s.variants, p.Variant)
		if variant < 0 {
			variant, unknown = undefined, append(unknown, i)
		} else if r.splits[split].shares[variant] == 0 {
			unweighted = append(unweighted, i)
		}
		r.splitOf[i], r.variantOf[i] = split, uint8(variant)
	}

	strays := slices.Sorted(slices.Values(slices.Concat(unknown, unweighted)))
	if len(strays) > 1 && !few(len(strays), len(r.players)) {
		strays = unknown
	}
	kept := 0
	for i, p := range r.players {
		if len(strays) > 0 && strays[0] == i {
			r.strays, strays = append(r.strays, p), strays[1:]
			continue
		}
		r.players[kept], r.splitOf[kept], r.variantOf[kept] = p, r.splitOf[i], r.variantOf[i]
		r.splits[r.splitOf[kept]].players++
		kept++
	}
	r.players, r.splitOf, r.variantOf = r.players[:kept], r.splitOf[:kept], r.variantOf[:kept]
}

// addSplit returns the place of the split with the same shares, which it adds if there is none.
func (r *reading) addSplit(s *split, byShares map[string]int32) int32 {
	key := fmt.Sprintf("%.5g", s.shares)
	if _, known := byShares[key]; !known {
		byShares[key], r.splits = int32(len(r.splits)), append(r.splits, s)
	}
	same := r.splits[byShares[key]]
	same.assumed = same.assumed && s.assumed
	return byShares[key]
}

// splitFor returns the weights logged with a player's assignment, or else those that the config then had, or else equal ones.
func (s *Study) splitFor(p *Player, revision int) *split {
	found, logged := &split{shares: make([]float64, len(s.variants))}, map[string]float64{}
	if !p.FromTable {
		found.first = timeOf(p.Start)
	}
	if p.Weights != nil {
		for _, w := range *p.Weights {
			logged[w.Name] = w.Value
		}
	}
	for _, weights := range []map[string]float64{logged, s.design.weightsUnder(revision)} {
		var total float64
		for _, name := range s.variants {
			total += weights[name]
		}
		if total > 0 {
			for i, name := range s.variants {
				found.shares[i] = weights[name] / total
			}
			return found
		}
	}
	for i := range found.shares {
		found.shares[i] = 1 / float64(len(found.shares))
	}
	found.assumed = true
	return found
}

// those returns the players of whom something holds.
func those(players []*Player, holds func(*Player) bool) (found []*Player) {
	for _, p := range players {
		if holds(p) {
			found = append(found, p)
		}
	}
	return found
}
