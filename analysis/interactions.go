package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis/enrol"
)

const (
	// leastShared is the fewest players in another experiment's variant that are compared with those in its others.
	leastShared = 2 * abtest.MinPlayers
	// maxOverlaps is how many other experiments are looked at: those that share most players.
	maxOverlaps = 100
)

// An overlap is the players that the experiment shares with another under one of that one's sets of weights, by their variant there.
type overlap struct {
	experiment, weights string
	variants            []string
	players             int
}

// findOverlaps takes, of each other experiment, only the players under its commonest weights, so that its variants' are alike in when they joined.
func (b *builder) findOverlaps() []*overlap {
	shared, counts := map[*enrol.Arm]int{}, map[enrol.Arm]int{}
	for _, p := range b.people.players {
		for _, arm := range p.Arms {
			if arm.Until > p.Start {
				shared[arm]++
			}
		}
	}
	for arm, n := range shared {
		counts[*arm] += n
	}
	bySplit := map[enrol.Arm]*overlap{}
	for arm, n := range counts {
		if split := (enrol.Arm{Experiment: arm.Experiment, Weights: arm.Weights}); n >= leastShared && arm.Experiment != b.Experiment {
			o := cmp.Or(bySplit[split], &overlap{experiment: arm.Experiment, weights: arm.Weights})
			o.variants, o.players, bySplit[split] = append(o.variants, arm.Variant), o.players+n, o
		}
	}
	met := map[string]bool{}
	overlaps := slices.DeleteFunc(slices.SortedFunc(maps.Values(bySplit), func(x, y *overlap) int {
		return cmp.Or(y.players-x.players, cmp.Compare(x.experiment, y.experiment), cmp.Compare(x.weights, y.weights))
	}), func(o *overlap) bool {
		drop := len(o.variants) < 2 || met[o.experiment]
		met[o.experiment] = met[o.experiment] || !drop
		return drop
	})
	return overlaps[:min(len(overlaps), maxOverlaps)]
}

// findInteractions looks for other experiments whose variant changes what this one does to the primary metric.
// Experiments are assigned independently, so overlap alone biases nothing and is not reported.
func (b *builder) findInteractions() {
	// Everyone in another experiment is on one side of the holdout.
	if b.Paired || b.IsHoldout() || b.Untrusted() || b.primary == nil || len(b.people.players) < 2*leastShared {
		return
	}
	overlaps := b.findOverlaps()
	for _, o := range overlaps {
		slices.Sort(o.variants)
		groups := b.groups(len(o.variants), func(r *reading, place int) int {
			arms := r.players[place].Arms
			i, in := slices.BinarySearchFunc(arms, o.experiment, func(a *enrol.Arm, id string) int { return cmp.Compare(a.Experiment, id) })
			if !in || arms[i].Weights != o.weights || arms[i].Until <= r.players[place].Start {
				return -1
			}
			return slices.Index(o.variants, arms[i].Variant)
		})
		for _, variant := range b.contenders {
			effects := make([]abtest.Evidence, len(groups))
			for i, g := range groups {
				effects[i], _ = b.evidence(g[variant], b.primary[variant], variant, tamed)
			}
			if contrast, shown := widestContrast(o.variants, effects, b.rule.Among(len(overlaps)*pairsAmong(len(groups)))); shown {
				b.Interactions = append(b.Interactions, Interaction{Experiment: o.experiment, Variant: variant, Contrast: contrast})
			}
		}
	}
}

func pairsAmong(n int) int { return n * (n - 1) / 2 }

// widestContrast returns the two of some named effects that are furthest apart, among those that are shown to differ.
func widestContrast(names []string, effects []abtest.Evidence, bounds abtest.Bounds) (widest Contrast, shown bool) {
	for i, x := range effects {
		for j, y := range effects {
			if x.Difference.Value-y.Difference.Value > widest.Effects[0]-widest.Effects[1] && bounds.Differ(x, y) {
				widest, shown = Contrast{[2]string{names[i], names[j]}, [2]float64{x.Difference.Value, y.Difference.Value}}, true
			}
		}
	}
	return widest, shown
}
