package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/dataio/playertable"
	"github.com/questlog/questlog/internal/report"
)

var players = &playertable.Options{Experiment: "gate", Player: "user", Variant: "group"}

const latestRows = "SELECT concat(player, ' ', argMax(variant, time), ' ', JSONExtractRaw(argMax(extra, time), 'metrics')) FROM event_log WHERE type = 'player_row' GROUP BY player ORDER BY player"

func TestCorrectedTableReplacesValuesAndCanBeUndone(t *testing.T) {
	s := start(t)
	const (
		first     = "user,group,spend\nit's\\ \"é\",a,1\nq,a,2\nr,a,3\ns,a,\n"
		corrected = "user,group,spend\nit's\\ \"é\",a,1\nq,b,2\nr,a,\ns,a,\n"
	)
	for i, step := range []struct {
		text string
		sent int
	}{{first, 4}, {first, 0}, {corrected, 2}, {corrected, 0}, {first, 2}, {"user,group,level\nq,a,9\n", 1}, {first, 0}} {
		if got := s.load(step.text, players); got.Sent != step.sent {
			t.Errorf("import %d: got %+v, want %d sent", i+1, got, step.sent)
		}
	}
	s.expect(latestRows, `it's\ "é" a {"spend":1}`, `q a {"level":9}`, `r a {"spend":3}`, `s a {"spend":null}`)
}

func TestLargeTableIsComparedInParts(t *testing.T) {
	s := start(t)
	var text strings.Builder
	text.WriteString("user,group,spend\n")
	for i := range 3000 {
		fmt.Fprintf(&text, "7%050d,a,%d\n", i, i)
	}
	s.load(text.String(), players)
	if got := s.load(strings.Replace(text.String(), ",2999\n", ",1\n", 1), players); got.Sent != 1 || got.Unchanged != 2999 {
		t.Errorf("got %+v", got)
	}
}

func TestPlayerInTwoVariantsHasSwitchedUntilCorrected(t *testing.T) {
	s := start(t)
	const both = "user,group,spend\np,a,1\nq,a,1\np,b,2\n"
	const latestVariants = `SELECT arrayStringConcat(arraySort(groupArray(variant))) FROM event_log
		WHERE player = 'p' AND time = (SELECT max(time) FROM event_log WHERE player = 'p')`
	s.expectNote(s.load(both, players), "count as switched: 1")
	s.expect(latestVariants, "ab")
	if got := s.load(both, players); got.Sent != 0 {
		t.Errorf("again: got %+v", got)
	}
	s.load("user,group,spend\np,b,2\n", players)
	s.expect(latestVariants, "b")
}

func TestColumnOfZerosAndOnesIsBooleanUntilCorrectedOtherwise(t *testing.T) {
	s := start(t)
	reported := func(want string) {
		t.Helper()
		listed, err := s.Reports().ListCurrent(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		r, err := s.Reports().Report(t.Context(), nil, listed.Experiments[0].Experiment, report.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if paid := r.Metrics["paid"]; fmt.Sprint(paid.Boolean, *paid.Variants["a"].Min, *paid.Variants["a"].Max) != want {
			t.Errorf("want %s: %+v", want, paid)
		}
	}
	s.load("user,group,paid\n1,a,0\n2,a,1\n", players)
	s.expect(latestRows, `1 a {"paid":false}`, `2 a {"paid":true}`)
	reported("true 0 1")
	if got := s.load("user,group,paid\n1,a,0.0\n2,a,1.0\n", players); got.Unchanged != 2 {
		t.Errorf("as pandas writes it: got %+v", got)
	}
	s.load("user,group,paid\n1,a,0\n2,a,2\n", players)
	s.expect(latestRows, `1 a {"paid":0}`, `2 a {"paid":2}`)
	s.load("user,group,paid\n1,a,1\n", players)
	reported("false 1 2")
	s.load("user,group,paid\n1,a,1\n2,a,0\n", players)
	reported("true 0 1")
}

func TestCombinedRowsAreUnchangedTheSecondTime(t *testing.T) {
	s := start(t)
	opts := *players
	opts.Combine = map[string]playertable.Rule{"": playertable.Mean}
	const rounds = "user,group,won\nann,a,yes\nbob,b,no\nann,a,no\n"
	s.load(rounds, &opts)
	s.expect(latestRows, `ann a {"won":0.5}`, `bob b {"won":0}`)
	if again := s.load(rounds, &opts); again.Unchanged != 2 {
		t.Errorf("again: got %+v", again)
	}
}
