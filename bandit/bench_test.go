package bandit

import (
	"fmt"
	"testing"
)

func directedRounds(n int) []Event {
	s := newScript()
	s.step = 20 * 60 * second
	for i := range s.rounds(n, "kill").events {
		s.events[i].Director, s.events[i].Propensity = Adaptive, 0.25
	}
	return s.events
}

// BenchmarkBoard chooses a board and learns from it, for players who each see so many. Compare each director with random.
func BenchmarkBoard(b *testing.B) {
	for _, boards := range []int{10, 100} {
		for _, name := range Names() {
			b.Run(fmt.Sprintf("boards=%d/%s", boards, name), func(b *testing.B) {
				census, d, rng := NewCensus(nil), directorOf(name, Rules{}, nightingale()), newRand(1)
				s, p, n := newScript(), new(Player), 0
				b.ReportAllocs()
				for b.Loop() {
					if n++; n%boards == 0 {
						s, p = scriptOf(n), new(Player)
					}
					board, from := must(d.Propose(p, census.Model(), Request{}, rng)), len(s.events)
					s.add(d.Event(Request{}, board))
					if n%3 != 0 { // the same share of boards for every director, so that each learns as much
						s.do(board.Picks[0].ID)
					}
					for _, e := range s.events[from:] {
						census.Apply(p, e)
					}
				}
			})
		}
	}
}

// BenchmarkFold folds one event, in order, for players with so many: alone, and with the population learning from it.
func BenchmarkFold(b *testing.B) {
	for _, length := range []int{21, 3000} {
		for _, with := range []string{"player", "census"} {
			b.Run(fmt.Sprintf("events=%d/%s", length, with), func(b *testing.B) {
				events, i, p, census := directedRounds(length/3), 0, new(Player), NewCensus(nil)
				b.ReportAllocs()
				for b.Loop() {
					if with == "census" {
						census.Apply(p, events[i])
					} else {
						p.Apply(events[i])
					}
					if i = (i + 1) % length; i == 0 {
						p = new(Player)
					}
				}
			})
		}
	}
}

// BenchmarkLoad reads a stored player with so many events, and reports their size.
func BenchmarkLoad(b *testing.B) {
	for _, length := range []int{21, 3000} {
		b.Run(fmt.Sprint("events=", length), func(b *testing.B) {
			data := stored(fold(directedRounds(length / 3)))
			for b.Loop() {
				must(0, new(Player).UnmarshalBinary(data))
			}
			b.ReportMetric(float64(len(data)), "B/player")
		})
	}
}
