package storyplay_test

import (
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/irl/evaluate"
	"github.com/questlog/questlog/irl/trace"
)

func TestPlayersReachTheirEndingAndExplorersSeeMore(t *testing.T) {
	s, err := storyfile.Find("../../../../examples/anchorhead.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	rng, plotPoints := rand.New(rand.NewPCG(1, 0)), map[bool]int{}
	for _, p := range storyplay.Population(s, "p", 20, rng) {
		for _, p.Explore = range []float64{0, 1} {
			played := trace.Replay(s, p.Play(s, "t", rng))[0]
			run := evaluate.Describe(s, &played)
			if run.Ending == nil || *run.Ending != p.Ending || played.Faults != (trace.Faults{}) {
				t.Errorf("%+v played %+v with faults %+v", p, run, played.Faults)
			}
			plotPoints[p.Explore == 1] += len(run.PlotPoints)
		}
	}
	if 2*plotPoints[true] < 3*plotPoints[false] {
		t.Errorf("explorers reached %d plot points and the others %d", plotPoints[true], plotPoints[false])
	}
}
