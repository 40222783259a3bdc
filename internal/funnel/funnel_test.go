package funnel_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/internal/funnel"
)

// simulate shows a quest once to each of some players. Those who accept it finish it, or else let it expire.
func simulate(rng *rand.Rand, questType string, players int, accept, finish float64) funnel.Funnel {
	f := funnel.Funnel{Type: questType, Shown: uint64(players), ShownTo: uint64(players)}
	for range players {
		switch {
		case rng.Float64() >= accept:
		case rng.Float64() < finish:
			f.Finished++
		default:
			f.Expired++
		}
	}
	f.Accepted, f.EndedBy = f.Finished+f.Expired, f.Finished+f.Expired
	return f
}

func TestChanceSeldomMarksAQuestAndAPlantedFaultIsFound(t *testing.T) {
	const games = 200
	rng, falselyMarked, found := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range games {
		var quests []funnel.Funnel
		for i := range 60 {
			quests = append(quests, simulate(rng, fmt.Sprint(i%4), 5+rng.IntN(200), 0.2+0.1*float64(i%4), 0.8))
		}
		for _, marks := range funnel.Marks(quests) {
			if marks != nil {
				falselyMarked++
				break
			}
		}
		quests[3] = simulate(rng, "3", 200, 0.5, 0.3)
		if marks := funnel.Marks(quests)[3]; len(marks) == 1 && marks[0].Fault == funnel.OftenExpires {
			found++
		}
	}
	if falselyMarked > games/20 || found < games*19/20 {
		t.Errorf("of %d games, %d had a false mark, and the planted fault was found in %d", games, falselyMarked, found)
	}
}
