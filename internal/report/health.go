package report

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/abtest"
)

const (
	// maxSwitched is the share of players who may have switched before those left can no longer stand for all.
	maxSwitched = 0.01
	// maxSessionHours is longer than anyone plays at a sitting.
	maxSessionHours = 24
)

func (b *builder) checkHealth(c cohort) {
	b.checkSplit(c)
	if b.Paired {
		b.checkOrder(c)
	} else {
		b.checkSwitching(len(c.careers))
	}
	if n := b.people.joinedAnother; n > 0 {
		b.check("overlap", Warned, "%s later joined another experiment, and their events since then count here too. Give this one an end in the config that is before the other began, or use --to.", count(n, "player"))
	}
	b.checkSessions()
	if accepted := b.people.accepted.total(); accepted > 0 && b.people.endedQuests == 0 {
		b.warn("No quest has ended, of %d accepted, so completion_rate and abandon_rate are 0. Check that the game sends quest_submit, quest_abandon and quest_expire.", accepted)
	}
	if n := b.people.strayAccepts; n > 0 {
		b.check("unmatched_accepts", Warned, "%s matched no quest on a logged board, and did not count.", count(n, "quest_accept event"))
	}
	for _, name := range b.Verdict.Guardrails {
		if !b.people.metrics[name].hasValues() && len(c.careers) > 0 {
			b.check("guardrail:"+name, Warned, "No player has a value for the guardrail %s, so it guards nothing.", name)
		}
	}
}

// checkSessions names the players with a session too long to be real, the longest first.
func (b *builder) checkSessions() {
	const named = 5
	long := slices.DeleteFunc(slices.Clone(b.people.units), func(u *unit) bool { return u.longestSession <= maxSessionHours*60 })
	slices.SortStableFunc(long, func(x, y *unit) int { return cmp.Compare(y.longestSession, x.longestSession) })
	var names []string
	players := map[string]bool{}
	for _, u := range long {
		if !players[u.player] && len(names) < named {
			names = append(names, fmt.Sprintf("%q (%.0f hours)", u.player, u.longestSession/60))
		}
		players[u.player] = true
	}
	if more := len(players) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	if names != nil {
		b.playersNamed = ": " + strings.Join(names, ", ")
		b.check("long_sessions", Warned, "%s had a session of over %d hours, which distorts mean playtime%s. Look for a wrong clock or a reused session id. To leave a player out, list them under staff.",
			count(len(players), "player"), maxSessionHours, b.playersNamed)
	}
}

// check records a health check. One that did not pass is a warning too.
func (b *builder) check(name string, status Status, format string, args ...any) {
	b.Health = append(b.Health, Check{Name: name, Status: status, Summary: fmt.Sprintf(format, args...)})
	if status != Passed {
		b.warn(format, args...)
	}
}

// weightsOf returns the weights that a player was assigned under, or nil if they are not known.
func (b *builder) weightsOf(u *unit) map[string]float64 {
	for _, weight := range u.weights {
		if weight > 0 {
			return u.weights
		}
	}
	return b.definition.inForce(u.assignedAt).weights
}

// checkSplit tests the first variant of each counted player against the weights that they met.
func (b *builder) checkSplit(c cohort) {
	observed, expected := make([]int, len(b.Variants)), make([]float64, len(b.Variants))
	assumed := false
	for _, career := range c.careers {
		observed[slices.Index(b.Variants, career[0].variant)]++
		weights, total := b.weightsOf(career[0]), 0.0
		for _, name := range b.Variants {
			total += weights[name]
		}
		for i, name := range b.Variants {
			if total > 0 {
				expected[i] += weights[name] / total
			} else {
				expected[i], assumed = expected[i]+1/float64(len(b.Variants)), true
			}
		}
	}
	if assumed {
		b.warn("No config has defined this experiment, so its variants are assumed to have equal weights.")
	}

	test, err := abtest.SampleRatio(observed, expected)
	b.SampleRatio = SampleRatio{DF: test.DF, Mismatch: test.Mismatch, Expected: map[string]float64{}}
	var got, want []string
	for i, name := range b.Variants {
		b.SampleRatio.Expected[name] = expected[i]
		got, want = append(got, fmt.Sprint(observed[i])), append(want, strconv.FormatFloat(math.Round(10*expected[i])/10, 'f', -1, 64))
	}
	split := fmt.Sprintf("players split %s where the weights give %s", strings.Join(got, "/"), strings.Join(want, "/"))
	switch {
	case errors.Is(err, abtest.ErrEmpty):
		b.check("sample_ratio", Warned, "No player counts, so there is no sample ratio to test.")
	case err != nil:
		b.SampleRatio.P = &test.P
		b.check("sample_ratio", Failed, "Sample ratio mismatch: %s, and %v. Check the variants' names and weights.", split, err)
	case test.Mismatch:
		b.SampleRatio.ChiSquare, b.SampleRatio.P = &test.ChiSquare, &test.P
		b.check("sample_ratio", Failed, "Sample ratio mismatch: %s (p = %s). Either the weights are wrong, or assignment or logging loses players.", split, pValue(&test.P))
	default:
		b.SampleRatio.ChiSquare, b.SampleRatio.P = &test.ChiSquare, &test.P
		b.check("sample_ratio", Passed, "The %s (p = %s).", split, pValue(&test.P))
	}
}

func (b *builder) checkSwitching(counted int) {
	switched := b.Excluded.Switched
	all := counted + switched
	switch {
	case switched == 0:
		b.check("switched", Passed, "No player changed variant.")
	case counted == 0:
		b.check("switched", Failed, "All %s switched variant, so none counts. If each was meant to play several variants, use --paired.", count(all, "player"))
	case float64(switched) > maxSwitched*float64(all):
		b.check("switched", Failed, "%d of %d players switched variant and are left out, too many for the rest to stand for them. Make assignment stick, or for a crossover use --paired.", switched, all)
	default:
		b.check("switched", Warned, "%d of %d players switched variant and are left out.", switched, all)
	}
}

// checkOrder counts the orders of play, and looks for an effect of going first on the verdict's metrics.
func (b *builder) checkOrder(c cohort) {
	b.Orders = map[string]int{}
	crossed := 0
	for _, career := range c.careers {
		var names []string
		for _, u := range career {
			names = append(names, u.variant)
		}
		if b.Orders[strings.Join(names, " then ")]++; len(career) > 1 {
			crossed++
		}
	}
	if crossed == 0 {
		b.check("pairs", Failed, "No player played two variants, so there is nothing to pair. Leave out --paired.")
		return
	}
	b.check("pairs", Passed, "%d of %d players played more than one variant.", crossed, len(c.careers))
	if !b.checkBalance(c) {
		return
	}

	var moved []string
	for _, name := range append([]string{b.Verdict.Primary}, b.Verdict.Guardrails...) {
		if m := b.Metrics[name]; m != nil && m.OrderEffect.P != nil && *m.OrderEffect.P < alpha {
			moved = append(moved, fmt.Sprintf("%s (first less second: median %s, p = %s)", name, signed(m.OrderEffect.MedianDifference), pValue(m.OrderEffect.P)))
		}
	}
	if moved == nil {
		b.check("order_effect", Passed, "The order of play shows no effect on the primary metric or the guardrails.")
		return
	}
	b.check("order_effect", Warned, "The order of play affects %s. The verdict allows for that; the signed-rank tests do not.", strings.Join(moved, " and "))
}

// checkBalance reports whether the orders of play can tell each variant's effect from that of its place.
// A few players may share an order by chance, and the verdict waits for more of them anyway.
func (b *builder) checkBalance(c cohort) bool {
	everyone := make([]float64, b.people.rows)
	var confounded []string
	for _, variant := range b.treatments() {
		if p := c.pairs(everyone, variant, b.Control); len(p.all()) >= abtest.MinPlayers && !abtest.Separable(p...) {
			confounded = append(confounded, variant)
		}
	}
	if confounded != nil {
		b.check("order_balance", Failed, "The orders of play cannot tell %s against %s from the effect of playing earlier or later. Have some players take the variants in the reverse order.",
			strings.Join(confounded, " and "), b.Control)
	}
	return confounded == nil
}
