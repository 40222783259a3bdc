package bandit_test

import (
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/questlog/questlog/bandit"
)

func Example() {
	catalog, err := bandit.NewCatalog([]bandit.Quest{
		{ID: "wolves", Type: "kill", Weight: 1, Enabled: true},
		{ID: "bears", Type: "kill", Weight: 1, Enabled: true},
		{ID: "wall", Type: "build", Weight: 1, Enabled: true},
	})
	if err != nil {
		log.Fatal(err)
	}
	rules := bandit.Rules{Size: 2}
	director, err := bandit.NewDirector(bandit.Adaptive, rules, catalog)
	if err != nil {
		log.Fatal(err)
	}

	var player bandit.Player
	board, err := director.Propose(&player, nil, bandit.Request{}, rand.New(rand.NewPCG(1, 2)))
	if err != nil {
		log.Fatal(err)
	}
	player.Apply(rules, bandit.Event{Kind: bandit.Proposed, Key: 1, Time: 1000, Proposal: "b1", Shown: board.Offers()})
	player.Apply(rules, bandit.Event{Kind: bandit.Accepted, Key: 2, Time: 2000, Proposal: "b1", Quest: "wall"})

	fmt.Println("holds", player.Active())
	for _, belief := range player.Beliefs(nil) {
		fmt.Printf("%s %.2f\n", belief.Type, belief.Mean)
	}
	// Output:
	// holds [wall]
	// build 0.50
	// kill 0.17
}
