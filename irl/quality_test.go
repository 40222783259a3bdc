package irl_test

import (
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func play(s *story.Story, players []storyplay.Player, seed uint64) []trace.Record {
	rng := rand.New(rand.NewPCG(seed, 1))
	var records []trace.Record
	for _, p := range players {
		records = append(records, p.Play(s, "first", rng)...)
	}
	return records
}

func profiles(players []storyplay.Player) irl.Profiles {
	profiles := irl.Profiles{}
	for _, p := range players {
		profiles[p.ID] = p.Traits()
	}
	return profiles
}

// paperPlayers are 36 players who fill all ten of the paper's groups: each is
// high in every trait, or in all but one.
func paperPlayers(s *story.Story) []storyplay.Player {
	players := storyplay.Population(s, "p", 36, storytest.Seeded(1))
	for i := range players {
		p := &players[i]
		for j, trait := range []*float64{&p.Familiarity, &p.Experience, &p.Explore, &p.Persistence} {
			if *trait *= 0.49; i%5 != j {
				*trait += 0.5
			}
		}
	}
	return players
}

func seeds() uint64 {
	if storytest.Long() {
		return 10
	}
	return 1
}

// tally sums the figures of one group's models over seeds.
type tally struct {
	models, finished                                       float64
	sampled, perStep, uniform, bestBaseline                float64
	jaccard, sampledJaccard, players, random, shortestPath float64
}

func (a *tally) add(m irl.Trained) {
	a.models++
	if b := m.HeldOut.Baselines; b != nil {
		a.bestBaseline += max(b.Uniform, b.Popularity, b.Counts, b.Logit)
	}
	if ending := m.Playthrough.Ending; ending != nil && *ending == m.Group {
		a.finished++
	}
	for _, e := range m.Sampled.Endings {
		if e.Name == m.Group {
			a.sampled += e.Model
		}
	}
	a.perStep, a.uniform = a.perStep+m.HeldOut.LogLikelihoodPerStep, a.uniform+m.HeldOut.Uniform
	a.jaccard, a.sampledJaccard, a.players = a.jaccard+m.Jaccard.Mean, a.sampledJaccard+m.Baselines.Sampled.Mean, a.players+m.Baselines.Players.Mean
	a.random, a.shortestPath = a.random+m.Baselines.Random.Mean, a.shortestPath+m.Baselines.ShortestPath.Mean
}

// byEnding trains on 25 scripted players for each ending, over the seeds, and logs the means.
func byEnding(t *testing.T, settings irl.Settings) map[string]*tally {
	s := storytest.Example(t, "anchorhead")
	tallies := map[string]*tally{s.Endings[0]: {}, s.Endings[1]: {}}
	for seed := range seeds() {
		settings.GroupBy, settings.Seed = []irl.GroupBy{irl.ByEnding}, seed
		traces := trace.Replay(s, play(s, storyplay.Population(s, "p", 50, storytest.Seeded(seed)), seed))
		for _, m := range storytest.Must(irl.Train(t.Context(), s, traces, irl.Options{Settings: settings})).Models {
			tallies[m.Group].add(m)
		}
	}
	for _, ending := range s.Endings {
		a := tallies[ending]
		n := a.models
		t.Logf("%s: the playthrough finishes %g of %g, sampled %.3f; held-out %.2f per step, best baseline %.2f, uniform %.2f; Jaccard playthrough %.3f, sampled %.3f, players %.3f, shortest %.3f, random %.3f",
			ending, a.finished, n, a.sampled/n, a.perStep/n, a.bestBaseline/n, a.uniform/n, a.jaccard/n, a.sampledJaccard/n, a.players/n, a.shortestPath/n, a.random/n)
	}
	return tallies
}

func TestDefaultModelsReachBothEndingsAndPlayLikeTheirPlayers(t *testing.T) {
	// The likeliest way leaves out side plots that players may or may not follow.
	const likeness = 0.8
	for ending, a := range byEnding(t, irl.Settings{}) {
		if a.finished != float64(seeds()) {
			t.Errorf("%s: %g of %d playthroughs reached it", ending, a.finished, seeds())
		}
		if share := a.sampled / a.models; share < 0.8 {
			t.Errorf("%s: %.2f of sampled runs reached it, want 0.8", ending, share)
		}
		if a.perStep < a.bestBaseline {
			t.Errorf("%s: held-out likelihood is %.3f per step, and the best baseline's %.3f", ending, a.perStep/a.models, a.bestBaseline/a.models)
		}
		if ratio := a.jaccard / a.players; ratio < likeness {
			t.Errorf("%s: held-out Jaccard is %.2f of player against player, want %.2f", ending, ratio, likeness)
		}
	}
}

func TestPaperProtocolBeatsUniformPlay(t *testing.T) {
	settings := irl.Settings{Paper: true, Runs: 10}
	if storytest.Long() {
		settings.Runs = irl.DefaultRuns
	}
	for ending, a := range byEnding(t, settings) {
		if a.models != float64(seeds()) || a.perStep <= a.uniform {
			t.Errorf("%s: %g models, held-out likelihood %g against uniform %g", ending, a.models, a.perStep, a.uniform)
		}
	}
}

// The two kinds go for both endings alike, so only the manner of play tells them apart.
func TestStyleRecoversTwoKindsOfPlayer(t *testing.T) {
	s := storytest.Example(t, "anchorhead")
	missed := uint64(0)
	for seed := uint64(20); seed < 20+seeds(); seed++ {
		players, explorer := storyplay.Population(s, "p", 60, storytest.Seeded(seed)), map[string]bool{}
		for i := range players {
			if players[i].Explore *= 0.2; i/2%2 == 0 {
				players[i].Explore += 0.8
				explorer[players[i].ID] = true
			}
		}
		settings := irl.Settings{GroupBy: []irl.GroupBy{irl.ByStyle}, Seed: seed, Runs: 10, NoGoals: true}
		if !storytest.Long() {
			settings.Horizon = 2
		}
		r := storytest.Must(irl.Train(t.Context(), s, trace.Replay(s, play(s, players, seed)), irl.Options{Settings: settings}))
		// Each style counts as the kind that most of its traces are.
		kinds := map[string]map[bool]int{}
		for _, m := range r.Models {
			kinds[m.Group] = map[bool]int{}
		}
		for _, p := range r.Placements {
			kinds[p.Style][explorer[p.Player]]++
		}
		right := 0
		for _, kind := range kinds {
			right += max(kind[true], kind[false])
		}
		t.Logf("seed %d: %d styles, %d of %d traces placed right", seed, len(r.Models), right, len(players))
		if len(r.Models) == 1 {
			missed++
		} else if right*10 < len(players)*9 {
			t.Errorf("seed %d: under 90%% of traces are placed right: %v", seed, kinds)
		}
	}
	// Sixty traces are not always enough to show a second style.
	if missed > seeds()/5 {
		t.Errorf("%d of %d runs found one style", missed, seeds())
	}
}
