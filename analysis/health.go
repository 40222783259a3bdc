package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// guardrailCheck starts the name of a check that finds fault with a guardrail, and not with the players.
const guardrailCheck = "guardrail:"

// checkHealth makes every check but that of the split.
func (b *builder) checkHealth(c *cohort) {
	if b.Paired {
		b.checkOrder(c)
	} else {
		b.checkSwitching(c.people)
	}
	b.checkStrays()
	b.checkSessions()
	b.checkReturns()
	b.checkFlaws()
	r := b.people
	_, accepted := r.count(r.sheet[subject{about: aboutNumber, name: "quests_accepted"}])
	if _, ended := r.count(r.sheet[subject{about: aboutEnded}]); accepted > 0 && ended == 0 {
		b.warn("No quest has ended, of %d accepted, so completion_rate and abandon_rate are 0. Check that the game sends quest_submit, quest_abandon and quest_expire.", int(accepted))
	}
	if _, n := r.count(r.sheet[subject{about: aboutUnmatched}]); n > 0 {
		b.check("unmatched_accepts", Warned, "%s matched no quest on a logged board, and did not count.", plural(int(n), "quest_accept event"))
	}
	if b.goals.guarding && c.people > 0 {
		for _, name := range b.Verdict.Guardrails {
			b.checkGuardrail(name)
		}
	}
}

// Failures returns the names of the checks that failed: those on the players, and those on guardrails.
func (r *Result) Failures() (players, guardrails []string) {
	for _, check := range r.Health {
		name, onGuardrail := strings.CutPrefix(check.Name, guardrailCheck)
		switch {
		case check.Status != Failed:
		case onGuardrail:
			guardrails = append(guardrails, name)
		default:
			players = append(players, name)
		}
	}
	return players, guardrails
}

// Untrusted reports whether the variants' players may differ in more than their variant.
func (r *Result) Untrusted() bool {
	failed, _ := r.Failures()
	return failed != nil
}

// checkGuardrail fails a guardrail that the studio named and that can guard nothing.
func (b *builder) checkGuardrail(name string) {
	m, values := b.study.metrics.Defined(name), present(b.own(name))
	switch check := guardrailCheck + name; {
	case b.study.Failed[name] != "":
		b.check(check, Failed, "The guardrail %s could not be worked out, so it guards nothing.", name)
	case m == nil && b.Metrics[name] == nil:
		b.check(check, Failed, "The guardrail %s is no metric that the game has sent or the config defines. Check its spelling, or list it under metrics.", name)
	case len(values) == 0:
		b.check(check, Warned, "No player has a value for the guardrail %s yet.", name)
	case b.direction(name) != metric.Lower && !slices.ContainsFunc(values, isNonZero):
		b.check(check, Failed, "The guardrail %s is 0 for every player, so it could show no loss. Check that the game sends it, or set its lower_is_better.", name)
	}
}

// checkStrays names the players who were logged under a variant that the experiment did not have, and those variants.
func (b *builder) checkStrays() {
	strays := b.people.strays
	if len(strays) == 0 {
		return
	}
	counts := map[string]int{}
	var players []string
	for _, p := range strays {
		counts[p.Variant]++
		players = append(players, strconv.Quote(p.ID()))
	}
	variants := byCount(counts)
	for i, name := range variants {
		variants[i] = strconv.Quote(name)
	}
	all := len(strays) + len(b.people.players)
	found := english.Sprintf("%d of %d players had a variant that the experiment did not have (%s), and are left out%s.",
		len(strays), all, FirstFew(variants), b.naming(players))
	if len(strays) == 1 && all > 1 || few(len(strays), all) {
		b.check("strays", Warned, "%s", found)
	} else {
		b.check("strays", Failed, "%s That is too many: check the variants' names in the game and in the config.", found)
	}
}

// naming returns the part of a warning that names some players.
func (b *builder) naming(players []string) string {
	words := ": " + FirstFew(players)
	b.PlayersNamed = append(b.PlayersNamed, words)
	return words
}

// FirstFew lists five of some items, and counts the rest.
func FirstFew(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s, and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// checkSessions names the players with a session too long to be real, the longest first.
func (b *builder) checkSessions() {
	hours := map[string]float64{}
	b.people.each(b.people.sheet[subject{about: aboutLongSession}], func(place int32, length float64) {
		id := b.people.players[place].ID()
		hours[id] = max(hours[id], length)
	})
	var names []string
	for _, id := range slices.SortedFunc(maps.Keys(hours), func(x, y string) int { return cmp.Or(cmp.Compare(hours[y], hours[x]), cmp.Compare(x, y)) }) {
		names = append(names, fmt.Sprintf("%q (%.0f hours)", id, hours[id]))
	}
	if names != nil {
		b.check("long_sessions", Warned, "%s had a session of over %d hours, which distorts mean playtime%s. Look for a wrong clock or a reused session id. To leave a player out, list them under excluded.",
			plural(len(names), "player"), maxSessionHours, b.naming(names))
	}
}

// check records a health check. One that did not pass is a warning too.
func (b *builder) check(name string, status Status, format string, args ...any) {
	b.Health = append(b.Health, Check{Name: name, Status: status, Summary: english.Sprintf(format, args...)})
	if status != Passed {
		b.warn(format, args...)
	}
}

// checkSplit tests the first variant of each counted player against the weights that they met.
func (b *builder) checkSplit(c *cohort) {
	observed, expected := make([]int, len(b.Variants)), make([]float64, len(b.Variants))
	met := make([]int, len(c.splits))
	count := func(place int) {
		observed[c.variantOf[place]]++
		met[c.splitOf[place]]++
	}
	for _, career := range c.careers {
		count(int(career[0]))
	}
	for place := 0; place < len(c.players) && !b.Paired && c.units == nil; place++ {
		count(place)
	}
	counted := "players"
	for _, place := range c.firstOfUnits() {
		count(place)
		counted = "units (" + b.Unit + ")"
	}
	if c.units != nil {
		b.Units = map[string]int{}
		for i, name := range b.Variants {
			b.Units[name] = observed[i]
		}
	}
	assumed := false
	for i, s := range c.splits {
		floats.AddScaled(expected, float64(met[i]), s.shares)
		assumed = assumed || s.assumed && met[i] > 0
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
	split := fmt.Sprintf("%s split %s where the weights give %s", counted, strings.Join(got, "/"), strings.Join(want, "/"))
	switch p := strconv.FormatFloat(test.P, 'g', 4, 64); {
	case errors.Is(err, abtest.ErrEmpty):
		b.check("sample_ratio", Warned, "No player counts, so there is no sample ratio to test.")
	case err != nil:
		b.SampleRatio.P = &test.P
		b.check("sample_ratio", Failed, "Sample ratio mismatch: %s, and %v. Check the variants' names and weights.", split, err)
	case test.Mismatch:
		b.SampleRatio.ChiSquare, b.SampleRatio.P = &test.ChiSquare, &test.P
		b.check("sample_ratio", Failed, "Sample ratio mismatch: %s (p = %s). Either the weights are wrong, or assignment or logging loses players.", split, p)
	default:
		b.SampleRatio.ChiSquare, b.SampleRatio.P = &test.ChiSquare, &test.P
		b.check("sample_ratio", Passed, "The %s (p = %s).", split, p)
	}
}

func (b *builder) checkSwitching(counted int) {
	switched := b.Excluded.Switched
	all := counted + switched
	switch {
	case switched == 0:
		b.check("switched", Passed, "No player changed variant.")
	case counted == 0:
		b.check("switched", Failed, "All %s switched variant, so none counts. If each was meant to play several variants, use --paired.", plural(all, "player"))
	case 100*switched > all:
		b.check("switched", Failed, "%d of %d players switched variant and are left out, too many for the rest to stand for them. Make assignment stick, or for a crossover use --paired.", switched, all)
	default:
		b.check("switched", Warned, "%d of %d players switched variant and are left out.", switched, all)
	}
}

// checkOrder counts the orders of play, and looks for an effect of going first on the verdict's metrics.
func (b *builder) checkOrder(c *cohort) {
	b.Orders = map[string]int{}
	crossed := 0
	for _, career := range c.careers {
		var names []string
		for _, place := range career {
			names = append(names, c.players[place].Variant)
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
	for _, name := range b.Verdict.Metrics() {
		if m := b.Metrics[name]; m != nil && m.OrderEffect.P != nil && *m.OrderEffect.P < alpha {
			moved = append(moved, fmt.Sprintf("%s (first less second: median %+.3g, p = %.4g)", name, *m.OrderEffect.MedianDifference, *m.OrderEffect.P))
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
func (b *builder) checkBalance(c *cohort) bool {
	everyone := make([]float64, len(c.players))
	var confounded []string
	for _, variant := range b.Treatments() {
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
