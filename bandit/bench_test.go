package bandit

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
)

// BenchmarkBoard chooses a board and learns from it, for players who each see so
// many. Compare each director with random.
func BenchmarkBoard(b *testing.B) {
	for _, boards := range []int{10, 100} {
		for _, name := range Names() {
			b.Run(fmt.Sprintf("boards=%d/%s", boards, name), func(b *testing.B) {
				benchmarkBoards(b, mustDirector(b, name, Rules{}, nightingale()), boards)
			})
		}
	}
}

// BenchmarkManyTypes shows how adaptive's cost grows with the number of types.
func BenchmarkManyTypes(b *testing.B) {
	for _, types := range []int{30, 300} {
		b.Run(fmt.Sprint("types=", types), func(b *testing.B) {
			benchmarkBoards(b, mustDirector(b, Adaptive, Rules{Size: 5}, manyTypes(types)), 10)
		})
	}
}

func benchmarkBoards(b *testing.B, d Director, boards int) {
	var pop Population
	pop.Add(newScript().rounds(10, "kill").player())
	var p Player
	rng, n, clock := newRand(1), 0, int64(noon)
	apply := func(e Event) {
		clock += second
		e.Key, e.Time = uint64(clock), clock
		p.Apply(Rules{}, e)
	}
	b.ReportAllocs()
	for b.Loop() {
		if n++; n%boards == 0 {
			p = Player{}
		}
		board, err := d.Propose(&p, &pop, Request{}, rng)
		if err != nil {
			b.Fatal(err)
		}
		id := ProposalID(strconv.Itoa(n))
		apply(Event{Kind: Proposed, Proposal: id, Shown: board.Offers(), Director: d.Name(), Propensity: board.Propensity})
		// The same share of boards for every director, so that each learns as much.
		if n%3 != 0 {
			apply(Event{Kind: Accepted, Proposal: id, Quest: board.Quests[0].ID})
			apply(Event{Kind: Submitted, Quest: board.Quests[0].ID})
		}
	}
}

func directedRounds(n int) []Event {
	events := newScript().rounds(n, "kill").events
	for i := range events {
		events[i].Director, events[i].Propensity = Adaptive, 0.25
	}
	return events
}

// BenchmarkApply folds one event, in order, for players with so many.
func BenchmarkApply(b *testing.B) {
	for _, length := range []int{21, 3000} {
		b.Run(fmt.Sprint("events=", length), func(b *testing.B) {
			events, i := directedRounds(length/3), 0
			var p Player
			b.ReportAllocs()
			for b.Loop() {
				if p.Apply(Rules{}, events[i]); i == length-1 {
					p = Player{}
				}
				i = (i + 1) % length
			}
		})
	}
}

// BenchmarkPlayerMemory reports the live heap of a player with 10 to 30 events.
func BenchmarkPlayerMemory(b *testing.B) {
	liveHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	events := directedRounds(10)
	for b.Loop() {
		before, players := liveHeap(), make([]*Player, 100_000)
		for i := range players {
			players[i] = fold(events[:10+i%21])
		}
		b.ReportMetric((liveHeap()-before)/float64(len(players)), "B/player")
		runtime.KeepAlive(players)
	}
}

// BenchmarkCensus is Apply at its dearest: the population is asked for after every event.
func BenchmarkCensus(b *testing.B) {
	events, i := directedRounds(7), 0
	var census Census
	p := new(Player)
	for b.Loop() {
		census.Apply(p, Rules{}, events[i])
		census.Population()
		if i = (i + 1) % len(events); i == 0 {
			p = new(Player)
		}
	}
}
