package experiment_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
)

func TestRaisingAShareMovesNobodyOut(t *testing.T) {
	const players = 20_000
	german, _ := condition.Compile(`context.country == "de"`)
	var hadFlag, hadWinner [players]bool
	for _, share := range []float64{0, 0.01, 0.1, 0.5, 1} {
		shipped := define("x", func(d *experiment.Definition) { d.Winner, d.HeldBack = "b", 1-share })
		flag := experiment.Flag{Name: "f", Value: []byte("false"), Rules: []experiment.Rule{{When: german, Traffic: share, Value: []byte("true")}}}
		set, err := experiment.NewSet([]experiment.Definition{shipped}, 0, flag)
		if err != nil {
			t.Fatal(err)
		}
		var flagged, winning, both float64
		for i := range players {
			country := []string{"de", "fr"}[i%2]
			got := set.Evaluate(experiment.Request{Subject: fmt.Sprint("p", i), Context: person.Context{"country": person.TextValue(country)}, Now: today}, set.All(), set.Flags()...)
			hasFlag, hasWinner := string(got.Flags[0].Value) == "true", got.Decisions[0].Variant.Name == "b"
			if hadFlag[i] && !hasFlag || hadWinner[i] && !hasWinner || hasFlag && country != "de" {
				t.Fatalf("at %v, player %d gets %+v", share, i, got)
			}
			hadFlag[i], hadWinner[i] = hasFlag, hasWinner
			for count, has := range map[*float64]bool{&flagged: hasFlag, &winning: hasWinner, &both: hasFlag && hasWinner} {
				if has {
					*count++
				}
			}
		}
		// Each is binomial, and the two are independent.
		for _, c := range [][3]float64{{flagged, players / 2, share}, {winning, players, share}, {both, players / 2, share * share}} {
			if math.Abs(c[0]-c[1]*c[2]) > 4*math.Sqrt(c[1]*c[2]*(1-c[2])) {
				t.Errorf("at %v, %v of %v players", share, c[0], c[1])
			}
		}
	}
}

func TestEachRuleTakesItsShareOfThoseWhoReachIt(t *testing.T) {
	const players = 20_000
	flag := experiment.Flag{Name: "f", Value: []byte("0"), Rules: []experiment.Rule{{Traffic: 0.5, Value: []byte("1")}, {Traffic: 0.5, Value: []byte("2")}}}
	set, _ := experiment.NewSet(nil, 0, flag)
	shares := map[string]float64{}
	for i := range players {
		shares[string(set.Evaluate(experiment.Request{Subject: fmt.Sprint("p", i), Now: today}, nil, set.Flags()...).Flags[0].Value)] += 1.0 / players
	}
	for value, want := range map[string]float64{"1": 0.5, "2": 0.25, "0": 0.25} {
		if math.Abs(shares[value]-want) > 0.015 {
			t.Errorf("%.3f of the players get %s, want %v", shares[value], value, want)
		}
	}
}

func TestThoseWhoHaveTheWinnerKeepItThroughARollout(t *testing.T) {
	set := newSet(t, 0, define("x", func(d *experiment.Definition) { d.Winner, d.HeldBack = "b", 1 }))
	for had, want := range map[string]experiment.Reason{"a": experiment.AwaitsRollout, "b": experiment.Winner} {
		p := &player{id: "p", history: experiment.History{{Experiment: "x", Variant: had}}}
		if got := p.ask(set, experiment.OnRequest).Decisions[0]; got.Reason != want || got.Variant.Name != had {
			t.Errorf("one who had %s gets %s, for %s", had, got.Variant.Name, got.Reason)
		}
	}
}

func TestAnOverrideIsServedUnderAnyIDAndEnrolsNobody(t *testing.T) {
	closed := define("x", traffic(0), func(d *experiment.Definition) {
		d.Start, d.Variants[1].Weight, d.Overrides = today.AddDate(1, 0, 0), 0, map[string]string{"qa-phone": "b"}
	})
	flag := experiment.Flag{Name: "f", Value: []byte("1"), Overrides: map[string]json.RawMessage{"qa-phone": []byte("2")}}
	set, _ := experiment.NewSet([]experiment.Definition{closed}, 0, flag)
	got := set.Evaluate(experiment.Request{Subject: "qa", IDs: []string{"qa", "qa-phone"}, Now: today, Enrol: experiment.OnRequest}, set.All(), set.Flags()...)
	if d := got.Decisions[0]; d.Variant.Name != "b" || d.Reason != experiment.Override || d.Enrolled() || len(got.Enrolments) > 0 || string(got.Flags[0].Value) != "2" {
		t.Errorf("%+v", got)
	}
}
