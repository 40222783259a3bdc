package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/report"
)

// enrol assigns some players, named after their variant, and sends metrics for the nth of them an hour later.
func (w *world) enrol(variant string, players int, after time.Duration, metrics func(n int) map[string]int) {
	for n := range players {
		player := fmt.Sprint(variant, n)
		w.assign(player, "e", variant, after)
		for name, value := range metrics(n) {
			w.send(player, after+time.Hour, "metric", "'name':%q,'value':%d", name, value)
		}
	}
}

// gold is about some amount, give or take 2.
func gold(amount int) func(int) map[string]int {
	return func(n int) map[string]int { return map[string]int{"gold": amount + n%5 - 2} }
}

func TestANamedGuardrailIsNeverDropped(t *testing.T) {
	w := newWorld(t)
	for variant, amount := range map[string]int{"control": 10, "new": 15} {
		w.enrol(variant, 50, 0, func(n int) map[string]int {
			return map[string]int{"gold": amount + n%5, "gems": 0, "crashes": 0, "tips": n % 10 / 9, "level": 100 + n%3}
		})
	}
	for settings, want := range map[string]string{
		"guardrails: [level]":   "better: The guardrail level is at most 0.66% worse, within the 5% allowed.",
		"guardrails: [crashes]": "withheld: The guardrail crashes is 0 for every player",
		"guardrails: [crashes]\nmetrics: {crashes: {lower_is_better: true}}": "better: The guardrail crashes is no worse.",
		"guardrails: [level, {metric: tips, max_loss: 30 points}]":           "better: A change either way in level and tips counts as a loss",
		"guardrails: [levels]": "withheld: The guardrail levels is no metric that the game has sent",
		"guardrails: [gems]":   "withheld: The guardrail gems is 0 for every player",
		"guardrails: [paid]\nmetrics: {paid: {sql: sum(nothing)}}":      "withheld: The guardrail paid could not be worked out",
		"guardrails: [retention_day_7]":                                 "too_early: The guardrail retention_day_7 has not been observed yet.",
		"guardrails: [tips]\nmetrics: {tips: {lower_is_better: false}}": "too_early: The guardrail tips could still be 100.0% worse, where 5% is allowed",
		"guardrails: [{metric: level, max_loss: 0.1%}]":                 "too_early: more players would settle that",
	} {
		r := w.reportWith(w.config("primary: gold\n"+settings), "e", report.Options{To: opening.Add(2 * day)})
		outcome, words, _ := strings.Cut(want, ": ")
		r.is("verdict.outcome", "'"+outcome+"'")
		r.says(words)
	}
}

func TestACanaryInWhichNobodyCanPayIsWorse(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, `
metrics: {bugs: {lower_is_better: true}}
experiments: [{id: e, primary: gold, guardrails: [revenue], variants: [{name: control, weight: 95}, {name: canary, weight: 5}]}]`)
	w.enrol("control", 3800, 0, func(n int) map[string]int {
		metrics := map[string]int{"gold": n % 5}
		if n%10 == 0 {
			metrics["revenue"] = 1 + n%7
		}
		return metrics
	})
	w.enrol("canary", 200, 0, func(n int) map[string]int { return map[string]int{"gold": n % 5, "bugs": n % 2, "chats": n % 2} })
	r := w.report("e", report.Options{})
	r.is("verdict.[outcome,harmed,variants.canary.guardrails.revenue.safety]", "['worse',['revenue','bugs'],'breached']")
	r.is("metrics.[bugs,chats].#.comparisons.canary.judged.change", "['worse','higher']")
	r.says("Worse: keep control. canary lowers revenue by 100%; canary raises bugs from 0 to 0.5. - canary is worse than control: the guardrail revenue is down 0.399 (-100.0%), from 0.399 to 0")
	r.says("Under canary, bugs is up 0.5")
}

func TestOneBotDoesNotDecide(t *testing.T) {
	w := newWorld(t)
	w.enrol("control", 100, 0, gold(8))
	w.enrol("new", 100, 0, gold(10))
	w.send("control0", 0, "metric", "'name':'gold','value':100000")
	r := w.reportWith(w.config("primary: gold"), "e", report.Options{})
	r.is("[verdict.outcome,metrics.gold.cap,metrics.gold.comparisons.new.difference]", "['better',{'high':12,'players':1},-998]")
	r.says("+1.94 (capped)")
	r.says("Check this: with no cap, new lowers gold by 99%. The cap takes 98% of the total from 1 player.")
	w.reportWith(w.config("primary: gold\nmetrics: {gold: {cap: none}}"), "e", report.Options{}).is("[verdict.outcome,metrics.gold.cap]", "['too_early']")
	w.reportWith(w.config("primary: gold\nmetrics: {gold: {cap: 11}}"), "e", report.Options{}).is("metrics.gold.cap", "{'high':11,'players':21}")
}

func TestAFewStraysAreLeftOutAndManyWithhold(t *testing.T) {
	w := newWorld(t)
	w.enrol("control", 30, 0, gold(10))
	w.enrol("wide", 30, 0, gold(15))
	w.enrol("undefined", 1, 0, gold(900))
	weights := `"control":1,"wide":1`
	for i := range 60 {
		weights += fmt.Sprintf(`,"v%d":1`, i)
	}
	w.send("odd", 0, "assignment", "'experiment':'e','variant':'wide','weights':{%s}", weights)
	w.send("odd", 0, "metric", "'name':'gold','value':15")
	defined := w.config("experiments: [{id: e, primary: gold, variants: [{name: control}, {name: wide}]}]")
	for _, r := range []built{w.reportWith(defined, "e", report.Options{}), w.report("e", report.Options{Primary: "gold"})} {
		r.is("[variants,excluded.stray,verdict.outcome,metrics.gold.comparisons.wide.difference]", "[['control','wide'],1,'better',5]")
		r.warns(`1 of 62 players had a variant that the experiment did not have ("undefined"), and are left out: "undefined0".`)
	}
	w.enrol("Wide", 1, 0, gold(15))
	w.reportWith(defined, "e", report.Options{}).is("[excluded.stray,verdict.outcome,metrics.gold.comparisons.wide.judged.change]", "[2,'withheld','withheld']")
}

func TestTheControlIsKnownByItsName(t *testing.T) {
	w := newWorld(t)
	for control, other := range map[string]string{"Old-shop": "new", "baseline": "adaptive", "off": "b", "A_short": "A", "offByDefault": "offer"} {
		experiment, want := control, control
		if other == "A" { // a whole name goes before the start of one
			want = other
		}
		w.assign("p", experiment, control, 0)
		w.assign("q", experiment, other, 0)
		w.report(experiment, report.Options{}).is("[control,control_assumed]", "['"+want+"']")
	}

	w.enrol("adaptive", 30, 0, gold(15))
	w.enrol("offer", 30, 0, gold(10))
	r := w.report("e", report.Options{Primary: "gold"})
	r.is("[control_assumed,verdict.headline]", "[true,'offer is lower than adaptive on gold.']")
	r.never("keep", "worse", "Worse")
	w.report("e", report.Options{Primary: "gold", Control: "adaptive"}).is("verdict.headline", "'Worse: keep adaptive. offer lowers gold by 33%.'")
}
