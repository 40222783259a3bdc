package irl_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/forecast"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// A town is a grid of streets, with a sight in some, and a gate that ends the story.
const (
	townSide = 6
	bog      = 20
)

var sights = map[int]string{0: "mill", 5: "tower", 30: "well", 35: "shrine", 17: "forge", 32: "market"}

func streetsFrom(at int) (streets []int) {
	for to := range townSide * townSide {
		if dx, dy := at%townSide-to%townSide, at/townSide-to/townSide; dx*dx+dy*dy == 1 {
			streets = append(streets, to)
		}
	}
	return streets
}

func town() *story.Story {
	passages := map[string]any{"gate": map[string]any{"ending": true}}
	for at := range townSide * townSide {
		choices := map[string]string{}
		for _, to := range streetsFrom(at) {
			choices[fmt.Sprint("to-", to)] = fmt.Sprint("street-", to)
		}
		passage := map[string]any{"choices": choices, "features": map[string]int{"lit": at % 2 * (at / townSide % 2)}}
		if sights[at] != "" {
			passage["plot_point"] = sights[at]
		} else if at == 2 {
			choices["leave"] = "gate"
		}
		passages[fmt.Sprint("street-", at)] = passage
	}
	return storytest.Parse(string(storytest.Must(json.Marshal(map[string]any{"id": "town", "start": "street-14", "passages": passages}))))
}

const gate = 2 // the street that it is in

func goalAt(street int) string { return cmp.Or(sights[street], "gate") }

// visit is what anyone can see of a visitor: where they are, and have been.
type visit struct {
	at            int
	visited, seen map[int]bool
}

func (v *visit) goTo(street int) {
	v.at, v.visited[street] = street, true
	for _, next := range streetsFrom(street) {
		v.seen[next] = true
	}
}

// plan is what is hidden. A visitor makes for three sights and then the gate. Few want the forge, and most give up a sight on coming to the bog.
type plan struct{ target, left int }

func (p plan) revised(v *visit, rng *rand.Rand) plan {
	if v.at == bog && p.target != gate && rng.Float64() < 0.7 {
		p.target = -1
	}
	for p.target < 0 || v.visited[p.target] && p.target != gate {
		wishes := []int{0, 0, 5, 5, 30, 30, 35, 35, 32, 32, 17}
		if p.target, p.left = wishes[rng.IntN(len(wishes))], p.left-1; p.left < 0 {
			p.target = gate
		}
	}
	return p
}

// step is surer if the visitor has seen the target. It returns -1 to leave.
func (p plan) step(v *visit, rng *rand.Rand) int {
	blocks := func(from int) float64 {
		return math.Abs(float64(from%townSide-p.target%townSide)) + math.Abs(float64(from/townSide-p.target/townSide))
	}
	streets, sure := streetsFrom(v.at), 0.65
	if v.at == p.target {
		return -1
	} else if v.seen[p.target] {
		sure = 0.95
	}
	if rng.Float64() < sure {
		streets = slices.DeleteFunc(streets, func(to int) bool { return blocks(to) > blocks(v.at) })
	}
	return streets[rng.IntN(len(streets))]
}

// walk plays one visit, and shows each step before it is taken.
func walk(rng *rand.Rand, show func(v *visit, p plan, to int)) {
	v, p := &visit{visited: map[int]bool{}, seen: map[int]bool{}}, plan{-1, 3}
	for to := 14; to >= 0; {
		v.goTo(to)
		p = p.revised(v, rng)
		to = p.step(v, rng)
		show(v, p, to)
	}
}

func visitor(player string, rng *rand.Rand) (records []trace.Record, goals []string) {
	walk(rng, func(_ *visit, p plan, to int) {
		step := trace.Record{Player: player, Step: len(records), Command: choose(fmt.Sprint("to-", to))}
		if to < 0 {
			step.Command = choose("leave")
		}
		records, goals = append(records, step), append(goals, goalAt(p.target))
	})
	return records, goals
}

// bestNaming is the share of steps at which one who knew the simulation could name the goal, by a particle filter.
func bestNaming(visits int, rng *rand.Rand) float64 {
	const particles = 200
	steps, named := 0.0, 0.0
	for range visits {
		guesses := []plan{{-1, 3}}
		walk(rng, func(v *visit, truth plan, to int) {
			var kept []plan
			votes := make([]float64, townSide*townSide)
			for i := range particles {
				guess := guesses[i%len(guesses)].revised(v, rng)
				if votes[guess.target]++; guess.step(v, rng) == to {
					kept = append(kept, guess)
				}
			}
			if steps++; floats.MaxIdx(votes) == truth.target {
				named++
			}
			if len(kept) > 0 {
				guesses = kept
			}
		})
	}
	return named / steps
}

// givenUp returns the share of the attempts at each goal that turn to another.
func givenUp(visits int, rng *rand.Rand) map[string]float64 {
	attempts, shares := map[string]float64{}, map[string]float64{}
	for range visits {
		last := -1
		walk(rng, func(v *visit, p plan, _ int) {
			if p.target == last {
				return
			}
			if attempts[goalAt(p.target)]++; last >= 0 && !v.visited[last] {
				shares[goalAt(last)]++
			}
			last = p.target
		})
	}
	for goal := range shares {
		shares[goal] /= attempts[goal]
	}
	return shares
}

func TestWhereGoalsAreGivenUpComesBack(t *testing.T) {
	s, best, truth := town(), bestNaming(40*int(seeds()), storytest.Seeded(1)), givenUp(2000, storytest.Seeded(1))
	t.Logf("knowing the simulation, the goal is named at %.0f%% of steps", 100*best)
	for seed := range seeds() {
		settings := oneModel
		settings.Seed = seed
		m, n := judgeGoals(t, s, visitor, 400, settings)
		if n.named < 0.85*best || len(m.Pursuits) != len(sights)+1 || m.Pursuits[0].Goal != "gate" || m.Pursuits[len(sights)].Goal != "forge" {
			t.Errorf("all leave, and few want the forge, but got %+v", m.Pursuits)
		}
		for _, p := range m.Pursuits {
			if math.Abs(p.GaveUp-truth[p.Goal]) > 0.15 || truth[p.Goal] > 0.15 && p.Places[0].Place != fmt.Sprint("street-", bog) {
				t.Errorf("%.2f give up at the bog, but got %+v", truth[p.Goal], p)
			}
		}
		start := trace.Replay(s, storytest.Choices("p", "0:to-8 1:to-7"))[0]
		ahead := storytest.Must(storytest.Must(forecast.New(t.Context(), s, []irl.Trained{m})).Forecast(t.Context(), &start, nil))
		if ahead.Endings["gate"] < 0.9 || ahead.Goals["mill"] < 0.5 || ahead.Runs == 0 {
			t.Errorf("after two steps towards the mill the forecast is %+v", ahead)
		}
	}
}
