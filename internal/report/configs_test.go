package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/report"
)

func TestFiftyExperimentsWithParamsAreLoggedWhole(t *testing.T) {
	w := newWorld(t)
	yaml := "holdout: 2%\nexcluded: [bot]\nexperiments:\n"
	for i := range 50 {
		yaml += fmt.Sprintf("- {id: e%d, traffic: 5%%, variants: [{name: a, params: {text: '<%s', rate: 1e-7}}, {name: b, params: {text: b}}]}\n", i, strings.Repeat("x", 2000))
	}
	w.declare(0, yaml)
	w.selects("SELECT length(experiments), JSONExtractString(experiments[11], 'id') FROM configs", "51 e10")
	w.selects("SELECT experiment, traffic, weights, excluded FROM experiments WHERE experiment IN ('e7', 'holdout') ORDER BY 1", "e7 0.05 [1,1] ['bot'] | holdout 1 [0.02,0.98] ['bot']")
	if logged := w.rows("SELECT settings FROM configs"); !w.config(yaml).Declared().Matches(logged) || w.config(yaml+"min_days: 1").Declared().Matches(logged) {
		t.Errorf("the log does not tell its own config from another: %.300s", logged)
	}

	// A config of which only some events have been stored ends nothing.
	lines, err := w.config(yaml).Declaration(opening.Add(day))
	w.must(err)
	w.receiveAll(lines[1:])
	w.selects("SELECT count() FROM configs", "1")
	w.receiveAll(lines)
	w.selects("SELECT count(), min(length(experiments)) FROM configs", "2 51")
}

func TestAConfigLoggedAsOneEventIsStillRead(t *testing.T) {
	w := newWorld(t)
	w.send("questlog", 0, "questlog.config", `'version':1,'staff':['dev'],'primary':'sessions','guardrails':['boards_opened'],
		'experiments':[{'id':'e','planned_players':90,'variants':[{'name':'z','director':'random','weight':3},{'name':'a','director':'cmab','weight':1}]}]`)
	w.declare(day, "staff: []")
	w.selects("SELECT experiment, end, directors, staff, traffic FROM experiments", "e 2025-03-02 12:00:00.000 ['random','cmab'] ['dev'] 1")
	w.report("e", report.Options{}).is("[control,planned_players,verdict.primary,verdict.guardrails]", "['z',90,'sessions',['boards_opened']]")
}

func TestTheViewOfExperimentsHasTheirPausesAndWinners(t *testing.T) {
	w := newWorld(t)
	for n, settings := range []string{"", "", "-", "end: 2025-03-05, ", "end: 2025-03-05, ", "", "winner: b, ", "-"} {
		yaml := "experiments: [{id: e, " + settings + "variants: [{name: a}, {name: b}]}]"
		if settings == "-" {
			yaml = "staff: []"
		}
		w.declare(time.Duration(n)*day, yaml)
	}
	w.selects("SELECT arrayMap(p -> (toDayOfMonth(p.1), toDayOfMonth(p.2)), pauses), toDayOfMonth(end), winner FROM experiments", "[(3,4),(5,6)] 7 b")
}

func TestPrivateConfigChangesOnlyItsOwnReport(t *testing.T) {
	const team = "{primary: gold, guardrails: [], metrics: {gold: {lower_is_better: %t}}}"
	w := newWorld(t)
	w.declare(0, fmt.Sprintf(team, true))
	for i := range 60 {
		player := fmt.Sprint("p", i)
		w.assign(player, "e", []string{"old", "new"}[i%2], 0)
		w.send(player, time.Minute, "metric", "'name':'gold','value':%d", i%2*100+i)
	}
	for _, lowerIsBetter := range []bool{true, false} {
		r := w.reportWith(w.config(fmt.Sprintf(team, lowerIsBetter)), "e", report.Options{})
		r.is("verdict.outcome", map[bool]string{true: "'worse'", false: "'better'"}[lowerIsBetter])
		w.selects("SELECT text FROM experiment_results WHERE figure = 'outcome' AND variant = ''", "worse")
	}
}
