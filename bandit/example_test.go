package bandit_test

import (
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/quest"
)

func Example() {
	catalog, err := bandit.NewCatalog([]bandit.Quest{
		{ID: "wolves", Type: "kill", Weight: 1, Enabled: true},
		{ID: "bears", Type: "kill", Weight: 1, Enabled: true},
		{ID: "wall", Type: "build", Weight: 1, Enabled: true, Rewards: []bandit.Reward{{Item: "stone", Amount: 20}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	director, err := bandit.NewDirector(bandit.Adaptive, bandit.Rules{Size: 1}, catalog)
	if err != nil {
		log.Fatal(err)
	}

	var player bandit.Player
	census := bandit.NewCensus(nil)
	request := bandit.Request{Time: time.Unix(1000, 0), Goals: []string{"stone"}}
	board, err := director.Propose(&player, census.Model(), request, rand.New(rand.NewPCG(1, 2)))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(board.Picks[0].ID, board.Picks[0].Reason.Factors[0].Kind)

	shown := director.Event(request, board)
	shown.Key, shown.Proposal = 1, "b1"
	census.Apply(&player, shown)
	census.Apply(&player, bandit.Event{Event: quest.Event{Kind: quest.Accepted, Key: 2, Time: shown.Time + 5000, Proposal: "b1", Quest: "wall"}})
	fmt.Println("holds", player.Active())
	// Output:
	// wall goal
	// holds [wall]
}
