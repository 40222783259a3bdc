package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/report/wording"
)

func TestAPlanGivesThePlayersAndDaysOfItsHardestMetric(t *testing.T) {
	w := newStorageWorld(t)
	c := w.config("primary: gold")
	if _, err := w.reports.Plan(t.Context(), c, "", analysis.PlanOptions{Lift: 0.05}); err == nil || !strings.Contains(err.Error(), "needs 40 players") {
		t.Errorf("with nothing stored: %v", err)
	}
	// For 20 days, 100 new players a day get 8 or 12 gold and play for 4 or 12 minutes. None is in an experiment but the first 400.
	for n := range 2000 {
		player, after := fmt.Sprint(n), time.Duration(n)*day/100-12*time.Hour
		w.play(player, after, 0, time.Duration(4+n%2*8)*time.Minute)
		w.send(player, after, "metric", "'name':'gold','value':%d", 8+n%2*4)
		if n < 400 {
			w.assign(player, "e", []string{"control", "new"}[n/2%2], after)
		}
	}
	w.flush()
	plan := func(id string, o analysis.PlanOptions) (*wording.Plan, string) {
		t.Helper()
		p, err := w.reports.Plan(t.Context(), c, id, o)
		w.must(err)
		var text strings.Builder
		w.must(p.WriteText(&text))
		return p, strings.Join(strings.Fields(text.String()), " ")
	}

	// By hand: planned at its own size the interval is 2.41 standard errors, and 80% power takes 0.84 more.
	// So (3.25 · 2 · 2/0.5)² = 676 players, who come in 7 days.
	alone, _ := plan("", analysis.PlanOptions{Lift: 0.05, Guardrails: []analysis.Guardrail{}})
	if alone.Summary != "To show a gain of 5% in gold, plan on 680 players in 2 variants, and 7 days." {
		t.Errorf("with no guardrail: %s", alone.Summary)
	}
	// Playtime's spread is 2.5 times gold's, for the same margin: (2.13 + 1.28)² · (2 · 4/0.4)² = 4,650, at half the players a day.
	guarded, text := plan("", analysis.PlanOptions{Lift: 0.05, Traffic: 0.5})
	if guarded.Players < 4600 || guarded.Players > 4800 || *guarded.Days < 90 || *guarded.Days > 96 || !strings.Contains(text, "It is the guardrail playtime_minutes that needs so many") {
		t.Errorf("with the default guardrails: %s", text)
	}
	if _, text = plan("e", analysis.PlanOptions{Lift: 0.05, Variants: 3}); !strings.Contains(text, "in 3 variants") || !strings.Contains(text, "goes by the 200 players of control in e") {
		t.Errorf("from an experiment: %s", text)
	}
	if _, err := w.reports.Plan(t.Context(), c, "", analysis.PlanOptions{Lift: 0.05, Primary: "glod"}); err == nil || !strings.Contains(err.Error(), `"gold"`) {
		t.Errorf("a misspelt metric: %v", err)
	}
}

func TestTheListHasEachExperimentsStateAndVerdict(t *testing.T) {
	w := newWorld(t)
	const logged = "primary: gold\nexperiments:\n- {id: e, traffic: 5%, " + controlAndNew + "}\n- {id: done, winner: new, " + controlAndNew + "}\n"
	w.declare(-day, logged)
	w.enrol("control", 30, 0, gold(10))
	w.enrol("new", 30, 0, gold(5))
	w.assign("p", "made-up", "a", day)
	w.flush()
	listings, err := w.reports.ListCurrent(t.Context(), w.config(logged+"- {id: next, start: 2200-01-01, "+controlAndNew+"}"))
	w.must(err)
	var got []string
	for _, l := range listings.Experiments {
		got = append(got, fmt.Sprint(l.Experiment, " ", l.State, " ", l.Players, " ", l.Outcome))
	}
	if want := "next scheduled 0 too_early, e running 60 worse, done shipped 0 too_early, made-up  1 withheld"; strings.Join(got, ", ") != want {
		t.Errorf("got %q\nwant %s", got, want)
	}
	var text strings.Builder
	if w.must(listings.WriteText(&text)); !strings.Contains(strings.Join(strings.Fields(text.String()), " "), "e running 5% 60") {
		t.Error(text.String())
	}
}
