package analysis_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/person"
)

// The players in these tests are simulated.

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // each look leaves a whole study behind, and little is alive
	m.Run()
}

var long = os.Getenv("QUESTLOG_TEST_LONG") == "1"

const (
	day     = metric.Day
	opening = 20_000 * day
	looks   = 50
)

// A player has a history of events that each have one amount.
type player struct {
	enrol.Person
	joined int64
	events map[string]*metric.Events
}

// send adds an event some time after the player joined, and after their others of its type.
func (p *player) send(eventType string, after int64, amount float64) {
	if p.events[eventType] == nil {
		p.events[eventType] = &metric.Events{Fields: map[string][]metric.Field{}}
	}
	e := p.events[eventType]
	e.Times, e.Sessions = append(e.Times, p.joined+after), append(e.Sessions, 0)
	e.Fields["amount"] = append(e.Fields["amount"], metric.Field{Kind: metric.Numeric, Number: amount})
}

// A game is an experiment between old and new, whose players join evenly over some days.
type game struct {
	name          string
	players, days int
	// runsOn is how many more days it is looked at.
	runsOn     int
	metrics    map[string]metric.Definition
	goals      analysis.Goals
	definition experiment.Definition
	// start begins a run. It returns what says of each player whether they get new and what their context is, and what they then do.
	start func(rng *rand.Rand) (assign func() (bool, []enrol.Field), play func(p *player, inVariant bool))
}

// alone starts a run in which each player is assigned by themselves.
func alone(play func(rng *rand.Rand, p *player, inVariant bool)) func(*rand.Rand) (func() (bool, []enrol.Field), func(*player, bool)) {
	return func(rng *rand.Rand) (func() (bool, []enrol.Field), func(*player, bool)) {
		return func() (bool, []enrol.Field) { return rng.IntN(2) == 0, nil }, func(p *player, inVariant bool) { play(rng, p, inVariant) }
	}
}

func text(name string, value int) enrol.Field {
	return enrol.Field{Name: name, Value: person.TextValue(fmt.Sprint(name, value))}
}

func pick(inVariant bool, control, variant float64) float64 {
	if inVariant {
		return variant
	}
	return control
}

func (g game) play(rng *rand.Rand) []player {
	assign, play := g.start(rng)
	players := make([]player, g.players)
	for i := range players {
		inVariant, fields := assign()
		p, id := &players[i], fmt.Sprintf("%06d", i)
		p.joined, p.events = opening+int64(i*g.days)*day/int64(g.players), map[string]*metric.Events{}
		x := enrol.Exposure{ID: id, Assignment: experiment.Assignment{Experiment: "e", Variant: map[bool]string{false: "old", true: "new"}[inVariant], Time: p.joined, Received: p.joined}}
		if fields != nil {
			x.Context = &enrol.Context{Fields: fields}
		}
		p.Person = enrol.Person{IDs: []string{id}, Exposures: []enrol.Exposure{x}}
		play(p, inVariant)
	}
	return players
}

func (g game) design(t *testing.T) *analysis.Design {
	definition := g.definition
	definition.ID, definition.Traffic, definition.Variants = "e", 1, []experiment.Variant{{Name: "old", Weight: 1}, {Name: "new", Weight: 1}}
	design := &analysis.Design{Goals: g.goals}
	design.ID, design.Revisions = "e", experiment.Revisions{{At: time.UnixMilli(opening - day), Definition: &definition}}
	if design.Guardrails == nil {
		design.Guardrails = []analysis.Guardrail{}
	}
	var err error
	if design.Metrics, err = metric.NewSet(g.metrics, nil); err != nil {
		t.Fatal(err)
	}
	return design
}

// study returns one that has been analysed with what had happened by the nth look.
func (g game) study(t *testing.T, players []player, look int) (*analysis.Study, *analysis.Result) {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	now := opening + int64((g.days+g.runsOn)*look)*day/looks
	s, err := analysis.NewStudy(g.design(t), analysis.Options{})
	must(err)
	var people []enrol.Person
	for i := 0; i < len(players) && players[i].joined < now; i++ {
		people = append(people, players[i].Person)
	}
	for s.Enrol(people); ; {
		due, err := s.Settle()
		must(err)
		recorder, h := s.NewRecorder(now), metric.History{Events: map[string]*metric.Events{}}
		for i, p := range due {
			clear(h.Events)
			for name, all := range players[i].events {
				n := sort.Search(len(all.Times), func(i int) bool { return all.Times[i] > now })
				h.Events[name] = &metric.Events{Times: all.Times[:n], Sessions: all.Sessions[:n], Fields: all.Fields}
			}
			recorder.Record(p, &h)
		}
		recorder.Close()
		if result, err := s.Analyse(time.UnixMilli(now)); !errors.Is(err, analysis.ErrMeasureAgain) {
			must(err)
			return s, result
		}
	}
}

// result is that of one run, at the last look.
func (g game) result(t *testing.T) *analysis.Result {
	t.Helper()
	_, r := g.study(t, g.play(rand.New(rand.NewPCG(1, 2))), looks)
	return r
}

// seldom fails if more than 5% of runs have any of some outcomes at any look. A short test has only a few runs and looks.
func (g game) seldom(t *testing.T, wrong ...abtest.Outcome) {
	t.Helper()
	rng, runs, step, most, found := rand.New(rand.NewPCG(2027, 4)), 8, 10, 1, 0
	if long {
		runs, step, most = 1000, 1, 50
	}
	for range runs {
		players := g.play(rng)
		for look := step; look <= looks; look += step {
			if (g.days+g.runsOn)*look < (g.goals.MinDays-1)*looks && !slices.Contains(wrong, abtest.Worse) {
				continue // nothing is better before min_days
			}
			if _, r := g.study(t, players, look); slices.Contains(wrong, r.Verdict.Outcome) {
				found++
				break
			}
		}
	}
	if t.Logf("%s: %v in %d of %d runs", g.name, wrong, found, runs); found > most {
		t.Error("that is too many")
	}
}
