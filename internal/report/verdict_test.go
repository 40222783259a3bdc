package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/report"
)

func (b built) says(words string) {
	b.Helper()
	if text := strings.Join(strings.Fields(b.text()), " "); !strings.Contains(text, words) {
		b.Errorf("the report does not say %q: %s", words, text)
	}
}

// never checks that the verdict's summary has none of some words.
func (b built) never(words ...string) {
	b.Helper()
	for _, word := range words {
		if strings.Contains(b.Verdict.Summary, word) {
			b.Errorf("the summary says %q: %s", word, b.Verdict.Summary)
		}
	}
}

func TestNoDirectionIsGuessedForAStudiosOwnMetric(t *testing.T) {
	w := newWorld(t)
	for i := range 120 {
		w.assign(fmt.Sprint(i), "e", []string{"a", "b"}[i%2], 0)
		w.send(fmt.Sprint(i), 0, "metric", "'name':'crashes','value':%d", i%3+i%2*3)
	}
	r := w.report("e", report.Options{})
	r.is("verdict.[primary,outcome,variants.b.outcome]", "['crashes','withheld','withheld']")
	r.says("b is higher than a: crashes is up 3")
	r.says("metrics: {crashes: {lower_is_better: true}}")

	w.reportWith(w.config("metrics: {crashes: {lower_is_better: true}}"), "e", report.Options{}).is("verdict.outcome", "'worse'")
	r = w.reportWith(w.config("primary: crashes"), "e", report.Options{})
	r.is("verdict.outcome", "'better'")
	r.says("That takes higher crashes to be better")
}

func TestSessionOfMonthsIsNamedAndCapped(t *testing.T) {
	w := newWorld(t)
	for i := range 100 {
		length := time.Duration(30+i%5) * time.Minute
		w.assign(fmt.Sprint("a", i), "e", "a", 0)
		w.play(fmt.Sprint("a", i), 0, i%2, length)
		if length -= 10 * time.Minute; i == 0 {
			length = 0
			w.script("b0", "1 session_start left-open, 432001 session_end left-open")
		}
		w.assign(fmt.Sprint("b", i), "e", "b", 0)
		w.play(fmt.Sprint("b", i), 0, 2+i%2, length)
	}
	r := w.report("e", report.Options{})
	r.is(`health.#(name="long_sessions").status`, "'warning'")
	r.warns(`1 player had a session of over 24 hours, which distorts mean playtime: "b0" (7200 hours).`)
	w.selects("SELECT countIf(text LIKE '%over 24 hours%'), countIf(text LIKE '%b0%') FROM experiment_history", "2 0")
	r.is("verdict.[outcome,variants.b.reason]", "['worse','guardrail_harmed']")
	r.says("The verdict caps playtime_minutes at 34 for 1 player.")
}

func TestMissingEndingsAreWarnedOf(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "experiments: [{id: e, "+twoVariants+"}]")
	w.assign("p", "e", "a", 0)
	w.play("p", 0, 2, time.Minute)
	r := w.report("e", report.Options{})
	r.warns("No quest has ended, of 2 accepted")

	w.send("p", time.Hour, "quest_expire", "'quest':'q0'")
	if r = w.report("e", report.Options{}); strings.Contains(r.json, "No quest has ended") {
		t.Errorf("an expiry is an ending: %q", r.Warnings)
	}
}

func TestAssignmentFrom1970DoesNotChooseTheControl(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "experiments: [{id: e, planned_players: 90, variants: [{name: b}, {name: a}]}]")
	w.declare(day, "experiments: [{id: e, planned_players: 9, "+twoVariants+"}]")
	w.assign("p", "e", "a", 0)
	w.assign("unset-clock", "e", "b", time.Unix(60, 0).Sub(opening))
	w.report("e", report.Options{}).is("[control,planned_players]", "['b',90]")
}
