package ink

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/questlog/questlog/irl/story"
)

// exercise plays whatever loads in every way that there is.
func exercise(t *testing.T, source []byte) {
	s, err := Parse(source, story.Game{})
	if err != nil {
		return
	}
	rng, inspection := rand.New(rand.NewPCG(1, 0)), s.Mechanics.(story.Inspector).Inspect().(story.CodeInspection)
	state, _ := s.Start("")
	var moves story.Moves
	var steps []story.Step
	for range 6 {
		inspection.MayEnd(state)
		s.Reached(nil, state)
		if s.Moves(state, &moves); len(moves.Actions) == 0 || moves.Work > MaxWork {
			break
		}
		i := rng.IntN(len(moves.Actions))
		s.Key(moves.Actions[i])
		steps, state = append(steps, s.StepOf(state, moves.Actions[i])), slices.Clone(moves.Draw(i, rng.Float64()))
	}
	if (len(s.Actions(state)) == 0) != (s.Ending(state) != "" || s.Fault(state) != "" || s.BetweenConversations(state)) && !slices.Contains(s.Endings, "") && s.Place(state) != "" {
		t.Errorf("%q has actions %v, ending %q and fault %q", s.Place(state), s.Actions(state), s.Ending(state), s.Fault(state))
	}
	if path := s.Replay(steps); !s.Random && len(path.Impossible) > 0 {
		t.Errorf("%d of its own steps are impossible", len(path.Impossible))
	}
	probe := inspection.Probe()
	probe.Begin(1)
	for i := 0; i < 6 && len(probe.Options()) > 0; i++ {
		probe.Take(rng.IntN(len(probe.Options())), rng.Uint64(), 10_000)
		probe.Step()
		inspection.MayEnd(probe.State())
	}
	inspection.Unshown()
	inspection.Possible()
	told, _ := s.Tell("", 1)
	for i := 0; i < 6 && len(told.Turn().Choices) > 0; i++ {
		pick(told, rng.IntN(len(told.Turn().Choices)))
	}
}

func FuzzParse(f *testing.F) {
	for _, r := range recordings(f) {
		f.Add([]byte(r.Story))
	}
	f.Fuzz(exercise)
}

// Changing bytes seldom leaves JSON whole, so this puts instructions in each other's places.
func TestStoriesWithMisplacedInstructionsDoNoHarm(t *testing.T) {
	instruction := regexp.MustCompile(`[\[,]("(?:[^"\\]|\\.)*"|-?\d+|\{[^{}\[\]]*\}),`)
	all, rng, rounds := recordings(t), rand.New(rand.NewPCG(1, 0)), 150
	if os.Getenv("QUESTLOG_TEST_LONG") != "" {
		rounds = 10_000
	}
	for range rounds {
		source := []byte(all[rng.IntN(len(all))].Story)
		for range 1 + rng.IntN(4) {
			donor := source
			if rng.IntN(3) == 0 {
				donor = []byte(all[rng.IntN(len(all))].Story)
			}
			places, others := instruction.FindAllSubmatchIndex(source, -1), instruction.FindAllSubmatch(donor, -1)
			at := places[rng.IntN(len(places))]
			source = slices.Concat(source[:at[2]], others[rng.IntN(len(others))][1], source[at[3]:])
		}
		if exercise(t, source); t.Failed() {
			t.Fatalf("%s", source)
		}
	}
}
