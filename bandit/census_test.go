package bandit

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/questlog/questlog/bandit/model"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// game has a planted truth, and players who choose by it.
type game struct {
	director *Director
	// logOdds is that of an accept, and context draws a player's.
	logOdds func(q *Quest, context person.Context) float64
	context func(rng *rand.Rand) person.Context
	rng     *rand.Rand
	players int
}

// newGame has 40 quests, each with its own quality.
func newGame(director string) (*game, map[quest.ID]float64) {
	quests, rng, quality := questsOf(map[quest.Type]int{"a": 20, "b": 20}), newRand(7), map[quest.ID]float64{}
	for i, q := range quests {
		quality[q.ID] = -1.2 + 0.7*rng.NormFloat64()
		quests[i].Tags = map[string]string{"difficulty": []string{"easy", "hard"}[i%2]}
	}
	return &game{
		director: directorOf(director, Rules{}, quests), rng: rng,
		logOdds: func(q *Quest, _ person.Context) float64 { return quality[q.ID] },
		context: func(*rand.Rand) person.Context { return nil },
	}, quality
}

// play returns the events of a new player who sees so many boards, all drawn with one model.
func (g *game) play(m *Model, boards int) *script {
	g.players++
	s, p, request := scriptOf(g.players), new(Player), Request{Context: g.context(g.rng)}
	for range boards {
		from, board := len(s.events), must(g.director.Propose(p, m, request, g.rng))
		s.add(g.director.Event(request, board))
		for _, pick := range board.Picks {
			if g.rng.Float64() < logistic(g.logOdds(pick.Quest, request.Context)) {
				s.do(pick.ID)
			}
		}
		for _, e := range s.events[from:] {
			p.Apply(e)
		}
	}
	return s
}

func (g *game) teach(c *Census, players, boards int) {
	for range players {
		g.play(c.Model(), boards).teach(c)
	}
}

// miss returns the root mean square error of the quests' learned chances, and how many intervals leave out the truth.
func (g *game) miss(m *Model, quality map[quest.ID]float64) (rms float64, outside int) {
	for _, q := range m.Qualities(g.director.catalog) {
		truth := logistic(quality[q.Quest])
		rms += (q.Accept.Mean - truth) * (q.Accept.Mean - truth) / float64(len(quality))
		if truth < q.Accept.Low || truth > q.Accept.High {
			outside++
		}
	}
	return math.Sqrt(rms), outside
}

func TestQuestsQualitiesComeBackWithTheirIntervals(t *testing.T) {
	g, quality := newGame(Random)
	census := NewCensus(nil)
	g.teach(census, 600, 5)
	// Each quest is shown some 225 times, which leaves an error of 0.028.
	if rms, outside := g.miss(NewModel(census.Tally()), quality); rms > 0.04 || outside > 5 {
		t.Errorf("the error is %.3f, and %d of 40 intervals miss", rms, outside)
	}
}

func TestCensusesThatSeldomShareLearnAsOneDoes(t *testing.T) {
	for _, shareEvery := range []int{5, 200} {
		g, quality := newGame(Random)
		censuses, tallies := make([]*Census, 16), make([]*Tally, 16)
		for i := range censuses {
			censuses[i] = NewCensus(nil)
		}
		model := NewModel(tallies...)
		for player := range 600 {
			c := censuses[player%len(censuses)]
			c.Adopt(model)
			g.play(model, 5).teach(c)
			if (player+1)%shareEvery == 0 {
				for i, c := range censuses {
					tallies[i] = new(Tally)
					if err := tallies[i].UnmarshalBinary(must(c.Tally().MarshalBinary())); err != nil {
						t.Fatal(err)
					}
				}
				model = NewModel(tallies...)
			}
		}
		if rms, _ := g.miss(model, quality); rms > 0.045 {
			t.Errorf("sharing after every %d players, the error is %.3f", shareEvery, rms)
		}
	}
}

func TestAcceptsThatComeAfterTheirBoardsWereLearnedFromStillCount(t *testing.T) {
	// Hundreds of refusals and then all their accepts is the worst order, and costs some accuracy.
	for atOnce, most := range map[int]float64{1: 0.06, 30: 0.06, 300: 0.15} {
		g, quality := newGame(Random)
		census := NewCensus(nil)
		for range 3000 / atOnce {
			players, scripts := make([]Player, atOnce), make([]*script, atOnce)
			for i := range scripts {
				scripts[i] = g.play(nil, 1)
				census.Apply(&players[i], scripts[i].events[0])
			}
			census.Settle()
			for i, s := range scripts {
				for _, e := range s.events[1:] {
					census.Apply(&players[i], e)
				}
			}
		}
		if rms, _ := g.miss(NewModel(census.Tally()), quality); rms > most {
			t.Errorf("with %d boards open at once, the error is %.3f", atOnce, rms)
		}
	}
}

func TestOpenBoardsOfPlayersWhoseEventsShareKeysAreKeptApart(t *testing.T) {
	census, players, scripts := NewCensus(nil), make([]Player, 100), make([]*script, 100)
	for i := range scripts {
		scripts[i] = scriptOf(i)
		scripts[i].board("", "a-0", "a-1")
		scripts[i].accept("", "a-0")
		census.Apply(&players[i], scripts[i].events[0])
	}
	for i, s := range scripts {
		census.Apply(&players[i], s.events[1])
	}
	census.Settle()
	if q := NewModel(census.Tally()).Qualities(must(NewCatalog(questsOf(map[quest.Type]int{"a": 2})))); q[0].Accept.Low < 0.8 || q[1].Accept.High > 0.2 {
		t.Errorf("got %+v", q)
	}
}

func TestEndingThatArrivesBeforeItsAcceptTeachesTheSame(t *testing.T) {
	var tallies [2][]byte
	for i := range tallies {
		s, census := newScript(), NewCensus(nil)
		s.board("", "a-0", "a-1")
		s.do("a-0")
		s.events[1], s.events[1+i] = s.events[1+i], s.events[1]
		s.teach(census)
		tallies[i] = must(census.Tally().MarshalBinary())
	}
	if !bytes.Equal(tallies[0], tallies[1]) {
		t.Error("the tallies differ")
	}
}

func TestLevelNeedsNoBucketsAndUselessFieldsSuitNobody(t *testing.T) {
	g, _ := newGame(Random)
	g.context = func(rng *rand.Rand) person.Context {
		return person.Context{
			"level": person.NumberValue(float64(1 + rng.IntN(50))), "colour": person.TextValue(fmt.Sprint(rng.IntN(5))), "luck": person.NumberValue(rng.Float64()),
		}
	}
	g.logOdds = func(q *Quest, context person.Context) float64 {
		if (q.Tags["difficulty"] == "hard") == (context["level"].Number >= 20) {
			return 0
		}
		return -2
	}
	census := NewCensus(nil)
	g.teach(census, 500, 4)
	learned, d := NewModel(census.Tally()), must(NewDirector(Adaptive, Rules{}, g.director.catalog))
	for level, want := range map[float64]string{3: "easy", 14: "easy", 27: "hard", 45: "hard"} {
		context := g.context(g.rng)
		context["level"] = person.NumberValue(level)
		fitting := 0.0
		for i, chance := range must(d.Odds(new(Player), learned, Request{Context: context})).Shown {
			if d.catalog.At(i).Tags["difficulty"] == want {
				fitting += chance
			}
		}
		if fitting < 2.8 {
			t.Errorf("at level %v, %.1f quests of 3 are %s", level, fitting, want)
		}
	}
	for _, q := range learned.Qualities(d.catalog) {
		if len(q.Suits) == 0 || slices.ContainsFunc(q.Suits, func(s model.Suit) bool { return s.Field != "level" }) {
			t.Errorf("%s suits %v", q.Quest, q.Suits)
		}
	}
}

func TestGoodQuestAddedLateIsFoundWithin500Boards(t *testing.T) {
	t.Parallel()
	for _, others := range []int{0, 200} {
		g, quality := newGame(Adaptive)
		quests := g.director.catalog.Quests()
		for _, q := range questsOf(map[quest.Type]int{"c": others / 2, "d": others / 2}) {
			quests, quality[q.ID] = append(quests, q), -1.2+0.7*g.rng.NormFloat64()
		}
		census := NewCensus(nil)
		g.director = directorOf(Adaptive, Rules{}, quests)
		g.teach(census, 800, 5)
		quality["late"] = 1.3
		g.director = directorOf(Adaptive, Rules{}, append(quests, Quest{ID: "late", Type: "a", Weight: 1, Enabled: true}))
		for run := range size(2, 8) {
			later := NewCensus(census.Tally())
			g.teach(later, 100, 5)
			if got := share(t, g.director, new(Player), later.Model(), Request{}, "late"); got < 0.9 {
				t.Errorf("among %d quests, run %d: it is on a new player's board with chance %.2f", len(quests), run, got)
			}
		}
	}
}

func TestQuestThatTurnsBadIsDropped(t *testing.T) {
	g, quality := newGame(Adaptive)
	quality["a-7"] = 1
	census := NewCensus(nil)
	g.teach(census, 1000, 2)
	before := share(t, g.director, new(Player), census.Model(), Request{}, "a-7")
	quality["a-7"] = -3
	g.teach(census, 1000, 2)
	if after := share(t, g.director, new(Player), census.Model(), Request{}, "a-7"); before < 0.9 || after > 0.2 {
		t.Errorf("its chance was %.2f, and is %.2f", before, after)
	}
}

// The flood is 20 times the honest showings of the quest. Counted in full, it would put its chance at 0.96.
func TestOnePlayersFloodCannotSteerTheModel(t *testing.T) {
	g, quality := newGame(Random)
	quality["a-7"] = -2.5
	census := NewCensus(nil)
	g.teach(census, 400, 5)
	before := NewModel(census.Tally()).Qualities(g.director.catalog)
	s := scriptOf(-1)
	for i := range 3000 {
		s.board("", "a-7", quest.ID(fmt.Sprint("b-", i%20)), quest.ID(fmt.Sprint("made-up-", i)))
		s.do("a-7")
	}
	s.teach(census)
	for i, q := range NewModel(census.Tally()).Qualities(g.director.catalog) {
		if math.Abs(q.Accept.Mean-before[i].Accept.Mean) > 0.05 {
			t.Errorf("%s went from %.2f to %.2f", q.Quest, before[i].Accept.Mean, q.Accept.Mean)
		}
	}
}

func TestValuesThatNeverRepeatAreNeitherKeptNorGrowTheModel(t *testing.T) {
	g, _ := newGame(Random)
	g.context = func(*rand.Rand) person.Context {
		return person.Context{"device": person.TextValue(fmt.Sprint("secret-", g.players)), "platform": person.TextValue("phone")}
	}
	census := NewCensus(nil)
	g.teach(census, 2500, 2)
	data := must(census.Tally().MarshalBinary())
	if len(data) > 20_000 || bytes.Contains(data, []byte("secret")) || !bytes.Contains(data, []byte("phone")) {
		t.Errorf("the tally has %d bytes", len(data))
	}
}
