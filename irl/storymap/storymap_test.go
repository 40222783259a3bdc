package storymap_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/cli/storytext"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/shareddata"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/check"
	"github.com/questlog/questlog/irl/storymap"
	"github.com/questlog/questlog/irl/trace"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestMapShowsWhereSimulatedPlayersQuitAndWhatNoneSaw(t *testing.T) {
	s := must(storyfile.Find("../../examples/ferry.ink.json", nil))
	var records []trace.Record
	for player := range 150 {
		choices := []string{"Buy a rope", "Go aboard", "Lie", "Take the skiff", "Throw the rope"}
		if player < 60 {
			choices = choices[1:3]
		}
		for i, text := range choices {
			records = append(records, trace.Record{Player: fmt.Sprint(player), Trace: "t", Step: i, Command: story.Command{Verb: "choose", Args: []string{text}}})
		}
	}
	traces, _ := trace.Usable(s, trace.Replay(s, records))
	m := storymap.Build(s, must(check.Run(t.Context(), s, check.Options{MaxStates: 1000})), traces)

	index := func(name string) int {
		return slices.IndexFunc(m.Passages, func(p storymap.Passage) bool { return p.Name == name })
	}
	for _, want := range []storymap.Passage{
		{Name: "buy", Depth: 4, Arrived: 90}, {Name: "river", Depth: 4, Arrived: 150, Quit: 60},
		{Name: "delivered", Depth: 6, Ending: true, Arrived: 90, Ended: 90}, {Name: "search", Depth: 5},
	} {
		if got := m.Passages[index(want.Name)]; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	for _, want := range []storymap.Link{{From: index("river"), To: index("weir"), Traces: 90}, {From: index("river"), To: index("hold")}} {
		if !slices.Contains(m.Links, want) {
			t.Errorf("no link %+v in %+v", want, m.Links)
		}
	}
	var text strings.Builder
	storytext.Players(&text, m.Players)
	for _, want := range []string{
		"90 reached an ending and 60 quit", "river: 60 of the 150 who came there (40%",
		"No player has seen: passages (4)\n  search (150 came near)\n  hold (150 came near)\n  soaked (90 came near)\n  burned\n",
		"choices (2)\n  river: Ask her to hide you (150 came near)\n  weir: Light the lantern (90 came near)\n", "  gangway: Tell the truth (150 came near)\n",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &text)
		}
	}
}

// Simulated players are shown some of each passage's links, as conditions would have it, and favour the first of those.
func TestPublicTwineStoriesLoadAndTrainFromLoggedOffers(t *testing.T) {
	for path, want := range map[string]string{
		"cellar-crawl": "[Escape]", "journey": "[No Crew No Fuel No Hull Win]",
		"smashing-pumpkins/Smashing_Pumpkins.html": "[MissionAccomplished]", "wunderland/wunderland.html": "[Ende]",
	} {
		s := must(storyfile.Find(shareddata.Path(t, "twine/"+path), nil))
		if r := must(check.Run(t.Context(), s, check.Options{MaxStates: 1000})); fmt.Sprint(r.Endings) != want || len(r.Traps)+len(r.Unreachable)+len(s.Warnings) > 0 {
			t.Errorf("%s: %+v, warnings %v", path, r, s.Warnings)
		}
		records := playSomeLinks(s, 60, rand.New(rand.NewPCG(1, 0)))
		result := must(irl.Train(t.Context(), s, trace.Replay(s, records), irl.Options{Settings: irl.Settings{Horizon: 1, Runs: 10}}))
		held := result.Models[0].HeldOut
		if result.Intake.Steps != len(records) || held.LogLikelihoodPerStep <= held.Baselines.Uniform {
			t.Errorf("%s: %d of %d steps used; %.3f a step, and %.3f for uniform play", path, result.Intake.Steps, len(records), held.LogLikelihoodPerStep, held.Baselines.Uniform)
		}
	}
}

func playSomeLinks(s *story.Story, players int, rng *rand.Rand) (records []trace.Record) {
	var moves story.Moves
	for player := range players {
		state, _ := s.Start("")
		for step := range 25 {
			if s.Moves(state, &moves); len(moves.Actions) == 0 {
				break
			}
			shown := rng.Perm(len(moves.Actions))[:min(len(moves.Actions), 2+rng.IntN(2))]
			slices.Sort(shown)
			r := trace.Record{Player: fmt.Sprint(player), Trace: "t", Step: step, At: s.Place(state), Index: new(0)}
			if rng.IntN(4) == 0 {
				*r.Index = rng.IntN(len(shown))
			}
			for _, i := range shown {
				r.Offered = append(r.Offered, s.Words(moves.Actions[i]))
			}
			r.Command = s.Command(moves.Actions[shown[*r.Index]])
			records, state = append(records, r), slices.Clone(moves.Draw(shown[*r.Index], rng.Float64()))
		}
	}
	return records
}
