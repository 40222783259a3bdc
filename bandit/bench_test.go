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

// BenchmarkPropose chooses a board for a player who has seen so many. Compare each director with random.
func BenchmarkPropose(b *testing.B) {
	for _, boards := range []int{10, 100} {
		for _, name := range Names() {
			b.Run(fmt.Sprintf("boards=%d/%s", boards, name), func(b *testing.B) {
				census, d, rng := NewCensus(nil), directorOf(name, Rules{}, nightingale()), newRand(1)
				p := (&script{events: directedRounds(boards)}).teach(census)
				b.ReportAllocs()
				for b.Loop() {
					must(d.Propose(p, census.Model(), Request{}, rng))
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
