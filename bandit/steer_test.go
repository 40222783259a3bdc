package bandit

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/questlog/questlog/bandit/model"
	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// swampedModel has learned that the quests a-0, a-1, b-0 and b-1 are taken far more than the other 36.
func swampedModel() (*Model, []Quest) {
	g, quality := newGame(Random)
	for _, id := range []quest.ID{"a-0", "a-1", "b-0", "b-1"} {
		quality[id] = 2.5
	}
	census := NewCensus(nil)
	g.teach(census, 300, 5)
	return NewModel(census.Tally()), g.director.catalog.Quests()
}

func chanceOf(d *Director, p *Player, m *Model, id quest.ID) float64 {
	position, _ := d.catalog.Position(id)
	return must(d.Odds(p, m, Request{})).Shown[position]
}

func edited(quests []Quest, edit func(*Quest), ids ...quest.ID) []Quest {
	quests = slices.Clone(quests)
	for i := range quests {
		if slices.Contains(ids, quests[i].ID) {
			edit(&quests[i])
		}
	}
	return quests
}

func TestDesignerOverrulesEveryDirector(t *testing.T) {
	m, quests := swampedModel()
	favourites, veteran := []quest.ID{"a-0", "a-1", "b-0", "b-1"}, newScript().rounds(30, "kill").player()
	worst := slices.MinFunc(m.Qualities(must(NewCatalog(quests))), func(a, b model.Quality) int { return int(1e6 * (a.Accept.Mean - b.Accept.Mean)) }).Quest
	for _, name := range Names() {
		chance := func(id quest.ID, edit func(*Quest), ids ...quest.ID) float64 {
			return chanceOf(directorOf(name, Rules{}, edited(quests, edit, ids...)), veteran, m, id)
		}
		weigh := func(weight float64) func(*Quest) { return func(q *Quest) { q.Weight = weight } }
		usual := chance("a-0", nil)
		for _, c := range []struct {
			what           string
			got, low, high float64
		}{
			{"a weight of 0.5", chance("a-0", weigh(0.5), "a-0") / usual, 0.47, 0.54},
			{"weights of 0.01", chance("a-0", weigh(0.01), favourites...) / usual, 0.009, 0.025},
			{"a weight of 5 on the worst", chance(worst, weigh(5), worst), 0.2, 0.375},
			{"a weight of a million on the worst", chance(worst, weigh(1e6), worst), 0.999, 1 + 1e-9},
			{"a pin", chance(worst, func(q *Quest) { q.Pin = true }, worst), 1 - 1e-12, 1 + 1e-12},
			{"shares of 5%", chance("a-0", func(q *Quest) { q.MaxShare = 0.05 }, favourites...), 0.045, 0.05},
			{"a share above its own", chance("a-0", func(q *Quest) { q.MaxShare = 0.999 }, "a-0") / usual, 0.97, 1.03},
		} {
			if !(c.got >= c.low && c.got <= c.high) {
				t.Errorf("under %s, %s gives %.4f, want %v to %v", name, c.what, c.got, c.low, c.high)
			}
		}
	}
}

func TestPlacesThatADesignerFreesGoToTheNextBest(t *testing.T) {
	m, quests := swampedModel()
	d := directorOf(Adaptive, Rules{}, edited(quests, func(q *Quest) { q.MaxShare = 0.05 }, "a-0", "a-1", "b-0", "b-1"))
	odds, accepts, usual := must(d.Odds(new(Player), m, Request{})), 0.0, 0.0
	for i, shown := range odds.Shown {
		accepts, usual = accepts+shown*odds.Accepted[i]/3, usual+odds.Accepted[i]/40
	}
	if accepts < 1.4*usual {
		t.Errorf("its quests are accepted at %.2f, and random ones at %.2f", accepts, usual)
	}
}

func TestSharesAndPinsHoldWhateverTheCatalog(t *testing.T) {
	m, quests := swampedModel()
	rapid.Check(t, func(t *rapid.T) {
		rng := newRand(rapid.Uint64().Draw(t, "seed"))
		steered, size := slices.Clone(quests), 1+rng.IntN(5)
		for i := range steered {
			q := &steered[i]
			if rng.IntN(3) == 0 {
				q.Weight = []float64{1e-6, 0.01, 0.7, 2, 30, 1e6}[rng.IntN(6)]
			}
			if q.Pin = rng.IntN(60) == 0; !q.Pin && rng.IntN(4) > 0 {
				q.MaxShare = []float64{0.01, 0.1, 0.2, 0.7}[rng.IntN(4)]
			}
		}
		for _, name := range Names() {
			d, err := NewDirector(name, Rules{Size: size}, must(NewCatalog(steered)))
			if err != nil {
				t.Skip(err)
			}
			shown := must(d.Odds(new(Player), m, Request{})).Shown
			for i, chance := range shown {
				if q := d.catalog.At(i); q.Pin && chance < 1-1e-9 || q.MaxShare > 0 && chance > q.MaxShare || math.Abs(sum(shown)-float64(size)) > 1e-9 {
					t.Fatalf("%s shows %+v with chance %v, and %v quests in all", name, q, chance, sum(shown))
				}
			}
		}
	})
}

func TestMorePinsThanPlacesOrSharesThatCannotBeMetAreRefused(t *testing.T) {
	quests := questsOf(map[quest.Type]int{"q": 5})
	pin := func(q *Quest) { q.Pin = true }
	pinned := edited(quests, pin, "q-0", "q-1", "q-3")
	for want, catalog := range map[string][]Quest{
		`board.size is 2 but 3 quests are pinned there at once: unpin some of "q-0", "q-1", "q-3"`: pinned,
		`fill only 1.5 places: raise that of "q-0", "q-1"`:                                         edited(quests, func(q *Quest) { q.MaxShare = 0.3 }, "q-0", "q-1", "q-2", "q-3", "q-4"),
		`"q-0" is pinned to every board, so it cannot have a max_share`:                            edited(pinned, func(q *Quest) { q.MaxShare = 0.3 }, "q-0"),
	} {
		made, err := NewCatalog(catalog)
		if err == nil {
			_, err = NewDirector(Random, Rules{Size: 2}, made)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	// Pins that follow each other, or are for different players, need not all fit. If they meet after all, they share the board.
	pinned[0].Ends, pinned[1].Starts = time.UnixMilli(noon), time.UnixMilli(noon)
	directorOf(Adaptive, Rules{Size: 2}, pinned)
	pinned = edited(edited(quests, pin, "q-0", "q-1", "q-3"), func(q *Quest) { q.When = must(condition.Compile(fmt.Sprintf("context.x != %q", q.ID))) }, "q-0", "q-1", "q-3")
	request := Request{Context: person.Context{"x": person.TextValue("")}}
	if got := fmt.Sprintf("%.2f", must(directorOf(Adaptive, Rules{Size: 2}, pinned).Odds(new(Player), nil, request)).Shown); got != "[0.67 0.67 0.00 0.67 0.00]" {
		t.Errorf("got %s", got)
	}
}
