package experiment_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
)

var today = time.Date(2027, 1, 9, 0, 0, 0, 0, time.UTC)

type change = func(*experiment.Definition)

func define(id string, changes ...change) experiment.Definition {
	d := experiment.Definition{ID: id, Traffic: 1, Enrol: experiment.OnRequest, Variants: []experiment.Variant{{Name: "a", Weight: 1}, {Name: "b", Weight: 1}}}
	for _, change := range changes {
		change(&d)
	}
	return d
}

func traffic(share float64) change { return func(d *experiment.Definition) { d.Traffic = share } }

func layer(d *experiment.Definition) { d.Layer = "l" }

func directs(d *experiment.Definition) {
	d.Variants[0].Director, d.Variants[1].Director, d.Enrol = "random", "cmab", experiment.AtBoard
}

func when(text string) change {
	return func(d *experiment.Definition) { d.When, _ = condition.Compile(text) }
}

// player remembers what has been logged, as the learner does.
type player struct {
	id      string
	history experiment.History
}

func (p *player) ask(set *experiment.Set, enrol experiment.Enrol) experiment.Outcome {
	context := person.Context{"level": person.NumberValue(3)}
	outcome := set.Evaluate(experiment.Request{Subject: p.id, Context: context, Now: today, History: p.history, Enrol: enrol}, set.All())
	for _, d := range outcome.Enrolments {
		p.history = p.history.With(experiment.Assignment{Experiment: d.Experiment.ID, Variant: d.Variant.Name, Time: today.UnixMilli(), Received: today.UnixMilli(), Source: experiment.Served})
	}
	return outcome
}

func newSet(t rapid.TB, holdout float64, definitions ...experiment.Definition) *experiment.Set {
	t.Helper()
	set, err := experiment.NewSet(definitions, holdout)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

const crowdSize = 20_000

func crowd() []player {
	players := make([]player, crowdSize)
	for i := range players {
		players[i].id = fmt.Sprint("p", i)
	}
	return players
}

// wantShares holds the share of players with each list of variants, "-" for none, to four standard errors.
func wantShares(t *testing.T, players []player, set *experiment.Set, want map[string]float64) {
	t.Helper()
	got := map[string]float64{}
	for i := range players {
		var key string
		for _, d := range players[i].ask(set, experiment.OnRequest).Decisions {
			key += map[bool]string{true: d.Variant.Name, false: "-"}[d.Enrolled()]
		}
		got[key] += 1.0 / crowdSize
	}
	for key, share := range got {
		if p := want[key]; math.Abs(share-p) > 4*math.Sqrt(p*(1-p)/crowdSize) || len(got) != len(want) {
			t.Fatalf("got %.3v, want %v", got, want)
		}
	}
}

func TestExperimentsAndTheirTrafficAreIndependent(t *testing.T) {
	wantShares(t, crowd(), newSet(t, 0, define("x1"), define("x2", traffic(0.2))),
		map[string]float64{"aa": 0.05, "ab": 0.05, "ba": 0.05, "bb": 0.05, "a-": 0.4, "b-": 0.4})
}

func TestALayerSharesOutItsPlayers(t *testing.T) {
	wantShares(t, crowd(), newSet(t, 0, define("x", layer), define("y", layer)), map[string]float64{"a-": 0.25, "b-": 0.25, "-a": 0.25, "-b": 0.25})
	wantShares(t, crowd(), newSet(t, 0, define("x", layer, traffic(0.6)), define("y", layer, traffic(0.3))),
		map[string]float64{"a-": 0.3, "b-": 0.3, "-a": 0.15, "-b": 0.15, "--": 0.1})
	wantShares(t, crowd(), newSet(t, 0, define("x", layer, when("context.level > 9")), define("y", layer)), map[string]float64{"-a": 0.5, "-b": 0.5})
}

func TestRampingAddsPlayersAndMovesNobody(t *testing.T) {
	players := crowd()
	wantShares(t, players, newSet(t, 0, define("x", traffic(0.05))), map[string]float64{"a": 0.025, "b": 0.025, "-": 0.95})
	for _, share := range []float64{0.5, 0} {
		wantShares(t, players, newSet(t, 0, define("x", traffic(share))), map[string]float64{"a": 0.25, "b": 0.25, "-": 0.5})
	}
}

func TestTheHoldoutGetsEveryControlEvenOfAWinner(t *testing.T) {
	set := newSet(t, 0.1, define("x"), define("y", func(d *experiment.Definition) { d.Winner = "b" }))
	held := 0
	for _, p := range crowd() {
		d := p.ask(set, experiment.OnRequest).Decisions
		logged := p.history.First(experiment.HoldoutID, time.Time{})
		got := fmt.Sprint(logged.Variant, " ", d[0].Reason, " ", d[1].Variant.Name, " ", len(p.history))
		if got == "held_out holdout a 1" {
			held++
		} else if got != "everyone_else split b 2" {
			t.Fatal(got)
		}
	}
	if math.Abs(float64(held)/crowdSize-0.1) > 0.009 {
		t.Errorf("%d are held out", held)
	}
}

func TestEveryDecisionHasItsReason(t *testing.T) {
	day := 24 * time.Hour
	inB := experiment.History{{Experiment: "x", Variant: "b", Time: today.Add(-2 * day).UnixMilli()}}
	onlyA := func(d *experiment.Definition) { d.Variants[1].Weight = 0 }
	for _, c := range []struct {
		want    string
		history experiment.History
		change  change
	}{
		{"a split", nil, onlyA},
		{"b split", inB, onlyA},
		{"b split", inB, when("context.level > 9")},
		{"a when", nil, when("context.os == 'ios'")},
		{"a traffic", nil, traffic(0)},
		{"a not_yet", nil, directs},
		{"a not_started", inB, func(d *experiment.Definition) { d.Start = today.Add(day) }},
		{"a split", inB, func(d *experiment.Definition) { d.Start = today.Add(-day); onlyA(d) }},
		{"a ended", inB, func(d *experiment.Definition) { d.End = today }},
		{"a stopped", inB, func(d *experiment.Definition) { d.Variants[1].Stopped = true }},
		{"a removed", inB, func(d *experiment.Definition) { d.Variants[1].Name = "c" }},
		{"b winner", nil, func(d *experiment.Definition) { d.Winner, d.Traffic, d.End = "b", 0, today }},
		{"a when", nil, func(d *experiment.Definition) { d.Winner = "b"; when("context.level > 9")(d) }},
	} {
		p := player{"p", slices.Clone(c.history)}
		if d := p.ask(newSet(t, 0, define("x", c.change)), experiment.OnRequest).Decisions[0]; fmt.Sprint(d.Variant.Name, " ", d.Reason) != c.want {
			t.Errorf("got %s %s, want %s", d.Variant.Name, d.Reason, c.want)
		}
	}
}

func TestOneExperimentAtATimeChoosesADirector(t *testing.T) {
	on := func(board string) change { return func(d *experiment.Definition) { d.Board = board } }
	if _, err := experiment.NewSet([]experiment.Definition{define("x", directs, on("daily")), define("y", directs)}, 0); err == nil || !strings.Contains(err.Error(), "one layer") {
		t.Errorf("got %v", err)
	}
	newSet(t, 0, define("x", directs, on("daily")), define("y", directs, on("weekly")))
	shipped := define("old", directs, func(d *experiment.Definition) { d.Winner, d.Variants[1].Director = "b", "adaptive" })
	set := newSet(t, 0, define("x", directs, layer, traffic(0.3)), define("y", directs, layer, traffic(0.3)), shipped)
	for _, p := range crowd()[:200] {
		outcome := p.ask(set, experiment.AtBoard)
		id, variant := outcome.Shown()
		if want := map[string]string{"a": "random", "b": "cmab", "": "adaptive"}[variant]; outcome.Director() != want {
			t.Fatalf("%s in %q %q gets %s", p.id, id, variant, outcome.Director())
		}
		if id != "" && variant != []string{"a", "b"}[abtest.Assign(id, p.id, []float64{1, 1})] {
			t.Fatalf("%s is not placed by the hash of the experiment and the player", p.id)
		}
	}
}

func TestNoEditOfTheSplitMovesAnEnrolledPlayer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, served := player{id: rapid.String().Draw(t, "player")}, map[string]string{}
		for range 6 {
			var definitions []experiment.Definition
			for i := range 30 {
				d := define(fmt.Sprint("x", i), traffic(rapid.Float64Range(0, 1).Draw(t, "traffic")))
				if d.Variants[1].Weight = rapid.Float64Range(0, 9).Draw(t, "weight"); i < 4 {
					layer(&d)
				}
				definitions = append(definitions, d)
			}
			inLayer := 0
			for _, d := range p.ask(newSet(t, rapid.Float64Range(0, 0.5).Draw(t, "holdout"), definitions...), experiment.OnRequest).Decisions {
				if before, was := served[d.Experiment.ID]; was && (before != d.Variant.Name || !d.Enrolled() || d.New) {
					t.Fatalf("%s was %s, and is %+v", d.Experiment.ID, before, d)
				}
				if d.Enrolled() {
					served[d.Experiment.ID], inLayer = d.Variant.Name, inLayer+len(d.Experiment.Layer)
				}
			}
			if inLayer > 1 {
				t.Fatalf("the player is in %d experiments of a layer", inLayer)
			}
		}
	})
}

func TestAFloodOfAssignmentsIsBoundedAndMovesNobody(t *testing.T) {
	h := experiment.History{{Experiment: "x", Variant: "b", Time: 1, Source: experiment.Served}}
	for i := range 4500 {
		h = h.With(experiment.Assignment{Experiment: fmt.Sprint("own", i), Variant: "v", Time: int64(10 + i)})
		h = h.With(experiment.Assignment{Experiment: "x", Variant: "a", Time: int64(10 + i)})
	}
	if first := h.First("x", time.Time{}); first.Variant != "b" || len(h) > 4096 {
		t.Errorf("%d assignments, of which %+v stands", len(h), first)
	}
}

func TestAUnitGetsOneVariant(t *testing.T) {
	byGuild := func(d *experiment.Definition) {
		d.Unit, d.Variants = "guild", append(d.Variants, experiment.Variant{Name: "c", Weight: 1, Params: experiment.Params{"x": nil}})
	}
	ask := func(set *experiment.Set, p *player, guild string) string {
		context := person.Context{"guild": person.TextValue(guild)}
		outcome := set.Evaluate(experiment.Request{Subject: p.id, Context: context, Now: today, History: p.history, Enrol: experiment.OnRequest}, set.All())
		for _, d := range outcome.Enrolments {
			p.history = p.history.With(experiment.Assignment{Experiment: "e", Variant: d.Variant.Name, Time: today.UnixMilli(), Source: experiment.Served})
		}
		return fmt.Sprint(outcome.Decisions[0].Variant.Name, " ", outcome.Decisions[0].Reason)
	}
	running := define("e", byGuild, traffic(0.5))
	stopping := define("e", byGuild, traffic(0.5), func(d *experiment.Definition) { d.Variants[1].Stopped = true })
	set, stopped, closed := newSet(t, 0, running), newSet(t, 0, stopping), newSet(t, 0, define("e", byGuild, traffic(0)))
	mover, counts := &player{id: "mover"}, map[string]int{}
	for n := range 600 {
		guild, founder := fmt.Sprint("g", n), &player{id: fmt.Sprint("founder", n)}
		want := ask(set, founder, guild)
		counts[want]++
		if got := ask(set, &player{id: fmt.Sprint("recruit", n)}, guild); got != want {
			t.Fatalf("%s: a recruit gets %s, and its founder %s", guild, got, want)
		}
		if got := ask(stopped, &player{id: "late"}, guild); got != strings.Replace(want, "b split", "a stopped", 1) {
			t.Fatalf("%s had %s, and with b stopped has %s", guild, want, got)
		}
		if got := ask(set, mover, guild); strings.HasSuffix(want, "split") && (got != want || ask(closed, founder, guild) != want || ask(set, founder, "") != want) {
			t.Fatalf("%s has %s, and one who moves to it gets %s", guild, want, got)
		}
	}
	if len(mover.history) != 1 || counts["a traffic"] < 260 || counts["a traffic"] > 340 || min(counts["a split"], counts["b split"], counts["c split"]) < 70 {
		t.Errorf("%v, and the mover has %v", counts, mover.history)
	}
	if got := ask(set, &player{id: "loner"}, ""); got != "a unit" {
		t.Errorf("a player with no guild gets %s", got)
	}
	reweighed := define("e", byGuild, func(d *experiment.Definition) { d.Variants[1].Weight = 2 })
	if running.CanBecome(&stopping, today) != nil || running.CanBecome(&reweighed, today) == nil {
		t.Error("a variant may be stopped, and the weights may not change")
	}
}

func TestAPrefetchGivesTheVariantAndEnrolsOnlyInTheHoldout(t *testing.T) {
	set := newSet(t, 0.2, define("x"))
	for i := range 200 {
		request := experiment.Request{Subject: fmt.Sprint("p", i), Now: today, Enrol: experiment.OnRequest}
		asked := set.Evaluate(request, set.All()).Decisions[0]
		request.Prefetch = true
		got := set.Evaluate(request, set.All())
		if d := got.Decisions[0]; d.Variant != asked.Variant || d.Enrolled() || (d.Reason == experiment.OnRead) != asked.Enrolled() {
			t.Fatalf("a prefetch gives %+v, and a request %+v", d, asked)
		}
		if len(got.Enrolments) != 1 || got.Enrolments[0].Experiment.ID != experiment.HoldoutID {
			t.Fatalf("a prefetch enrols in %+v", got.Enrolments)
		}
	}
}

func TestAPlayerIsEnrolledInWhatTheyWereShownIfItIsOpen(t *testing.T) {
	for weight, want := range map[float64]string{1e-9: "b", 0: "a"} {
		set := newSet(t, 0, define("x", func(d *experiment.Definition) { d.Variants[1].Weight = weight }))
		got := set.Evaluate(experiment.Request{Subject: "p", Now: today, Enrol: experiment.OnRequest, Shown: "b"}, set.All())
		if len(got.Enrolments) != 1 || got.Enrolments[0].Variant.Name != want {
			t.Errorf("at a weight of %v: %+v, want %s", weight, got.Enrolments, want)
		}
	}
}
