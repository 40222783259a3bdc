package bandit

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// rate returns the share of quests that new players of a game would accept from their first board.
func (g *game) rate(m *Model) (rate float64) {
	for i, shown := range must(g.director.Odds(new(Player), m, Request{})).Shown {
		rate += shown * logistic(g.logOdds(g.director.catalog.At(i), nil)) / DefaultSize
	}
	return rate
}

func TestBotsAndLoadTestsMoveRealPlayersBoardsByUnderATenth(t *testing.T) {
	t.Parallel()
	const real, bots = 600, 300
	for name, c := range map[string]struct {
		boards  int
		logOdds func(q *Quest, _ person.Context) float64
	}{
		"accept nothing from one board":  {1, func(*Quest, person.Context) float64 { return -30 }},
		"accept nothing from 20":         {20, func(*Quest, person.Context) float64 { return -30 }},
		"accept everything":              {10, func(*Quest, person.Context) float64 { return 30 }},
		"accept a third, whatever it is": {10, func(*Quest, person.Context) float64 { return -0.7 }},
		"accept one type alone":          {10, func(q *Quest, _ person.Context) float64 { return map[quest.Type]float64{"a": 30, "b": -30}[q.Type] }},
	} {
		g, _ := newGame(Adaptive)
		census, honest := NewCensus(nil), g.logOdds
		g.teach(census, real, 5)
		before := g.rate(census.Model())
		g.logOdds = c.logOdds
		g.teach(census, bots, c.boards)
		g.logOdds = honest
		during := g.rate(census.Model())
		g.teach(census, bots, 5)
		after := g.rate(census.Model())
		if t.Logf("bots that %s: %.3f, then %.3f, then %.3f", name, before, during, after); after < 0.9*before {
			t.Error("real players lose over a tenth")
		}
	}
}

func TestAFewIDsCannotPutAQuestThatNobodyTakesOnEveryBoard(t *testing.T) {
	for _, players := range []int{100, 1000} {
		g, quality := newGame(Adaptive)
		quality["a-7"] = -30
		census := NewCensus(nil)
		g.teach(census, players, 5)
		for id := range 3 {
			s := scriptOf(-id)
			for range 4 {
				s.board("", "a-7")
				s.do("a-7")
			}
			s.teach(census)
		}
		if got := share(t, g.director, new(Player), census.Model(), Request{}, "a-7"); got > 0.1 {
			t.Errorf("after %d real players, it is on a new one's board with chance %.2f", players, got)
		}
	}
}

func TestImportedPlayerTeachesAsMuchAsALiveOne(t *testing.T) {
	var tallies [2]string
	for i := range tallies {
		s, census := newScript(), NewCensus(nil)
		s.step = hour
		s.rounds(150, "kill")
		for j := range s.events[:i*len(s.events)] {
			s.events[j].Received = s.now + day
		}
		s.teach(census)
		tallies[i] = string(must(census.Tally().MarshalBinary()))
	}
	if tallies[0] != tallies[1] {
		t.Error("the tallies differ")
	}
}

func TestPlayerWhoAbandonsATypeIsFollowedWhereAllOthersAreAlike(t *testing.T) {
	census, rng := NewCensus(nil), newRand(1)
	play := func(s *script, accepts, finishes float64) {
		s.board("", "kill-1", "build-1", "craft-1")
		for _, id := range []quest.ID{"kill-1", "build-1", "craft-1"} {
			if own := id == "kill-1"; own && rng.Float64() < accepts || !own && rng.Float64() < 0.16 {
				s.accept("", id)
				s.end(map[bool]quest.Kind{true: quest.Submitted, false: quest.Abandoned}[own && rng.Float64() < finishes || !own && rng.Float64() < 0.87], id)
			}
		}
	}
	for i := range 500 {
		s := scriptOf(i)
		for range 12 {
			play(s, 0.16, 0.87)
		}
		s.teach(census)
	}
	belief := func(finishes float64) float64 {
		s := newScript()
		for range 16 {
			play(s, 1, finishes)
		}
		return census.Model().Beliefs(s.player(), nil)[2].Mean
	}
	if abandons, finishes := belief(0), belief(1); abandons > 0.17 || finishes < 0.5 {
		t.Errorf("from 14%%, abandoning 16 gives %.2f and finishing them %.2f", abandons, finishes)
	}
}

func TestIntervalCoversTheOneQuestThatIsUnlikeTheRest(t *testing.T) {
	for _, director := range []string{Random, Adaptive} {
		g, quality := newGame(director)
		for id := range quality {
			quality[id] = -1
		}
		quality["a-7"] = math.Log(0.03 / 0.97)
		census := NewCensus(nil)
		g.teach(census, 400, 5)
		position, _ := g.director.catalog.Position("a-7")
		got := NewModel(census.Tally()).Qualities(g.director.catalog)[position].Accept
		if _, outside := g.miss(NewModel(census.Tally()), quality); got.Low > 0.03 || outside > 4 || director == Random && got.High > 0.1 {
			t.Errorf("under %s it is given %+v, and %d of 40 intervals miss", director, got, outside)
		}
	}
}

func TestFirstBoardGainsFromATraitThatPredictsTaste(t *testing.T) {
	g, _ := newGame(Random)
	census, rng := NewCensus(nil), rand.New(rand.NewPCG(3, 4))
	for range 400 {
		bold := rng.Float64()
		g.logOdds = func(q *Quest, _ person.Context) float64 {
			return -1 + map[quest.Type]float64{"a": 2, "b": -2}[q.Type]*(bold-0.5)
		}
		census.Apply(&Player{Traits: person.Traits{"bold": bold, "noise": rng.Float64()}}, g.play(nil, 3).events...)
	}
	d := must(NewDirector(Adaptive, Rules{MaxPerType: 3}, g.director.catalog))
	for bold, want := range map[float64]string{0.1: "b", 0.9: "a"} {
		p := &Player{Traits: person.Traits{"bold": bold, "noise": 0.5}}
		if got := share(t, d, p, census.Model(), Request{}, want); got < 2.8 {
			t.Errorf("at a boldness of %v, %.1f quests of 3 are of type %s", bold, got, want)
		}
	}
	suited := map[string]int{}
	for _, q := range NewModel(census.Tally()).Qualities(d.catalog) {
		for _, s := range q.Suits {
			suited[s.Field]++
		}
	}
	if len(suited) != 1 || suited["traits.bold"] < 20 {
		t.Errorf("the quests suit %v", suited)
	}
}

func TestQuestsConditionReadsTraits(t *testing.T) {
	d := directorOf(Random, Rules{Size: 1}, edited(questsOf(map[quest.Type]int{"q": 2}), func(q *Quest) { q.When = must(condition.Compile("traits.bold > 0.5")) }, "q-0"))
	for want, traits := range map[bool][]person.Traits{true: {{"bold": 0.6}}, false: {{"bold": 0.4}, {"other": 1}, nil}} {
		for _, one := range traits {
			if got := d.Allowed(&Player{Traits: one}, Request{})[0]; got != want {
				t.Errorf("with %v it is allowed: %v", one, got)
			}
		}
	}
}
