package report_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/report"
)

// earn has each of 50 players of a variant, as enrol names them, get some more gold.
func (w *world) earn(variant string, after time.Duration, amount int) {
	for n := range 50 {
		w.send(fmt.Sprint(variant, n), after, "metric", "'name':'gold','value':%d", amount)
	}
}

// declareGold logs the experiment e, which is judged by gold.
func (w *world) declareGold(after time.Duration, settings string) {
	w.Helper()
	w.declare(after, "experiments: [{id: e, primary: gold, "+settings+"}]")
}

const controlAndNew = "variants: [{name: control}, {name: new}]"

func TestARampIsNoEffect(t *testing.T) {
	parallelUnlessShort(t)
	for _, definedBy := range []string{"config", "game"} {
		w := openWorld(t)
		// Those who came early have had ten times as long to earn.
		for i, phase := range []struct{ control, variant, gold int }{{950, 50, 100}, {500, 500, 10}} {
			after, weights := time.Duration(i)*7*day, ""
			if definedBy == "config" {
				w.declareGold(after, fmt.Sprintf("variants: [{name: control, weight: %d}, {name: new, weight: %d}]", phase.control, phase.variant))
			} else {
				weights = fmt.Sprintf(`,"weights":{"control":%d,"new":%d}`, phase.control, phase.variant)
			}
			for variant, players := range map[string]int{"control": phase.control, "new": phase.variant} {
				for n := range players {
					player := fmt.Sprint(variant, i, "-", n)
					w.send(player, after, "assignment", "'experiment':'e','variant':%q%s", variant, weights)
					w.send(player, after, "metric", "'name':'gold','value':%d", phase.gold+n%5)
				}
			}
		}
		r := w.report("e", report.Options{Primary: "gold"})
		r.near("metrics.gold.comparisons.new.difference", 0)
		r.is("[verdict.outcome,sample_ratio.mismatch,metrics.gold.comparisons.new.tests_pool_phases]", "['no_difference',false,true]")
		r.is("phases.#.[summary,weights.new]", "[['Started.',0.05],['The weights changed.',0.5]]")
		r.says("0 (by phase)")
		r.says("They pool the phases")
	}
}

func TestAVariantThatIsTakenAwayIsJudgedUpToThen(t *testing.T) {
	parallelUnlessShort(t)
	const before = "variants: [{name: control, director: adaptive}, {name: fine, director: adaptive}, {name: bad, director: random}]"
	for how, after := range map[string]string{
		"bad was removed.":             "variants: [{name: control, director: adaptive}, {name: fine, director: adaptive}]",
		"bad was stopped.":             "variants: [{name: control, director: adaptive}, {name: fine, director: adaptive}, {name: bad, director: random, stopped: true}]",
		"What bad serves was changed.": "variants: [{name: control, director: adaptive}, {name: fine, director: adaptive}, {name: bad, director: cmab}]",
	} {
		w := openWorld(t)
		w.declareGold(-day, before)
		w.declareGold(day, after)
		// Afterwards its players earn more than anyone.
		for variant, amounts := range map[string][2]int{"control": {10, 20}, "fine": {10, 20}, "bad": {5, 90}} {
			w.enrol(variant, 50, 0, gold(amounts[0]))
			w.earn(variant, 2*day, amounts[1])
		}
		r := w.report("e", report.Options{})
		r.is("verdict.variants.[bad.outcome,bad.until,fine.outcome,fine.until]", "['worse','2025-03-02T12:00:00Z','no_difference']")
		r.is("metrics.gold.[variants.control.mean,variants.bad.mean,comparisons.bad.difference,comparisons.bad.judged.baseline]", "[30,5,-5,10]")
		r.says(how)
		r.says("That counts both sides' events before 2025-03-02 12:00:00 UTC")
		if how == "bad was stopped." {
			w.tablesAreTheirSQL(r)
		}
	}
}

func TestAChangeBeforeAnyoneJoinedCutsNothingShort(t *testing.T) {
	w := newWorld(t)
	w.declareGold(-2*day, "variants: [{name: control, params: {steps: 9}}, {name: new, params: {steps: 33}}]")
	w.assign("tester", "e", "new", -2*day)
	w.declareGold(-day, "variants: [{name: control, params: {steps: 9}}, {name: new, params: {steps: 3}}]")
	w.enrol("control", 50, 0, gold(10))
	w.enrol("new", 50, 0, gold(15))
	w.report("e", report.Options{}).is("verdict.[outcome,variants.new.until]", "['better']")
}

func TestAPauseIsLeftOutAndAWinnerFreezes(t *testing.T) {
	w := newWorld(t)
	w.declareGold(-day, controlAndNew)
	w.declare(day, "staff: []")
	w.declareGold(3*day, controlAndNew)
	w.declareGold(5*day, "winner: new, "+controlAndNew)
	w.enrol("control", 50, 0, gold(10))
	w.enrol("new", 50, 0, gold(15))
	for after, amount := range map[time.Duration]int{2 * day: 100, 4 * day: 1, 6 * day: 1000} {
		w.earn("control", after, amount)
	}
	w.earn("new", 4*day, 1)
	r := w.report("e", report.Options{})
	r.is("[metrics.gold.variants.control.mean,verdict.outcome,verdict.provisional,state,end,days]", "[11,'better',false,'shipped','2025-03-06T12:00:00Z',3]")
	r.is("phases.#.summary", "['Started.','Paused: no events count.','Resumed.']")
	w.tablesAreTheirSQL(r)
}

func TestNothingBeforeALaterStartCounts(t *testing.T) {
	w := newWorld(t)
	w.declareGold(-day, "variants: [{name: control, params: {price: 9}}, {name: new, params: {price: 0}}]")
	w.declareGold(day, "start: 2025-03-05, variants: [{name: control, params: {price: 9}}, {name: new, params: {price: 8}}]")
	// The first run gave new's players gold. Half of all players come back for the second.
	for variant, first := range map[string]int{"control": 10, "new": 500} {
		w.enrol(variant, 100, 0, gold(first))
		w.enrol(variant, 50, 5*day, gold(10))
	}
	r := w.report("e", report.Options{})
	r.is("[players,verdict.outcome,verdict.variants.new.until]", "[{'control':50,'new':50},'too_early']")
	r.near("metrics.gold.comparisons.new.judged.estimate", 0)
}

func TestNothingIsBetterBeforeMinDaysOrFinalJustAfterTheEnd(t *testing.T) {
	w := newWorld(t)
	w.enrol("control", 50, 0, gold(10))
	w.enrol("new", 50, 0, gold(15))
	w.earn("control", 3*day, 0)
	w.earn("new", 3*day, 0)
	judge := func(settings string, o report.Options) built {
		return w.reportWith(w.config("experiments: [{id: e, primary: gold, "+settings+", "+controlAndNew+"}]"), "e", o)
	}
	threeDays := report.Options{To: opening.Add(3*day + time.Hour)}
	judge("min_days: 7", threeDays).is("verdict.[outcome,variants.new.reason,headline]", "['too_early','min_days','Too early to tell: it must run for 7 days.']")
	judge("min_days: 3", threeDays).is("verdict.outcome", "'better'")
	threeDays.Control = "new"
	judge("min_days: 7", threeDays).is("verdict.outcome", "'worse'")

	for ago, provisional := range map[time.Duration]string{-time.Hour: "false", 47 * time.Hour: "true", 49 * time.Hour: "false"} {
		judge("end: "+time.Now().Add(-ago).UTC().Format(time.RFC3339), report.Options{}).is("verdict.provisional", provisional)
	}
}

func TestTheHoldoutShowsWhatWasShipped(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "primary: gold\nholdout: 10%\nexperiments: [{id: shop, winner: new, "+controlAndNew+"}]")
	for n := range 500 {
		variant, amount := "everyone_else", 12
		if n < 50 {
			variant, amount = "held_out", 10
		}
		w.assign(fmt.Sprint(n), "holdout", variant, 0)
		w.send(fmt.Sprint(n), 0, "metric", "'name':'gold','value':%d", amount+n%5-2)
	}
	r := w.report("holdout", report.Options{})
	r.is("[control,sample_ratio.mismatch,verdict.outcome,shipped]", "['held_out',false,'better',['shop: new']]")
	r.says("the changes add up to a gain in gold")
	r.says("gold is up 2 (+20.0%), from 10 to 12")
}
