package sim

import (
	"math"
	"math/rand/v2"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

const (
	sampleSize   = 5000 // players; more would not sharpen a simulation
	mostSampled  = 300  // quests shown to one player
	mostContexts = 200  // that effects are averaged over
)

// Sample is what a population is fitted to: the model of all the real players, and a uniform sample of them, of bounded size.
type Sample struct {
	census  *bandit.Census
	seen    int
	players []sampled
	rng     *rand.Rand
}

type sampled struct {
	boards int
	counts []player.Count
	// context is that of one of the player's boards, and shown has quests from all of them.
	context person.Context
	shown   []quest.ID
}

// NewSample returns an empty sample.
func NewSample(seed uint64) *Sample {
	return &Sample{census: bandit.NewCensus(nil), rng: rand.New(rand.NewPCG(seed, 0))}
}

// Add offers the sample one player's events. A player who has seen no quest is passed over.
func (s *Sample) Add(events []bandit.Event) {
	var state bandit.Player
	var one sampled
	boards := 0
	for _, e := range events {
		if !s.census.Apply(&state, e) || e.Kind != quest.Proposed {
			continue
		}
		boards++
		if s.rng.IntN(boards) == 0 {
			one.context = state.Context()
		}
		for _, shown := range e.Shown[:min(len(e.Shown), mostSampled-len(one.shown))] {
			one.shown = append(one.shown, shown.Quest)
		}
	}
	s.census.Settle()
	one.boards, one.counts = state.Boards(), state.Counts()
	if len(one.counts) == 0 {
		return
	}
	s.seen++
	if len(s.players) < sampleSize {
		s.players = append(s.players, one)
	} else if i := s.rng.IntN(s.seen); i < sampleSize {
		s.players[i] = one
	}
}

// effects is what each of a catalog's quests adds to its type's log-odds, in a context.
type effects struct {
	model   *bandit.Model
	catalog *bandit.Catalog
	typeOf  []int
	// usualAccept and usualFinish are the mean log-odds of each type, over its quests and the players' contexts.
	usualAccept, usualFinish   []float64
	questSpread, contextSpread float64
}

func newEffects(model *bandit.Model, catalog *bandit.Catalog, contexts []person.Context) *effects {
	types := len(catalog.Types())
	e := &effects{model: model, catalog: catalog, typeOf: typePlaces(catalog), usualAccept: make([]float64, types), usualFinish: make([]float64, types)}
	sizes := make([]float64, types)
	for _, t := range e.typeOf {
		sizes[t]++
	}
	contexts = contexts[:min(len(contexts), mostContexts)]
	n, means, squares := float64(len(contexts)), make([]float64, catalog.Len()), make([]float64, catalog.Len())
	for _, context := range contexts {
		ofAccept, ofFinish := model.LogOdds(catalog, context)
		for i, t := range e.typeOf {
			means[i] += ofAccept[i] / n
			squares[i] += ofAccept[i] * ofAccept[i] / n
			e.usualAccept[t] += ofAccept[i] / n / sizes[t]
			e.usualFinish[t] += ofFinish[i] / n / sizes[t]
		}
	}
	var betweenQuests, betweenContexts float64
	for i, t := range e.typeOf {
		betweenQuests += (means[i] - e.usualAccept[t]) * (means[i] - e.usualAccept[t])
		betweenContexts += max(squares[i]-means[i]*means[i], 0)
	}
	e.questSpread, e.contextSpread = math.Sqrt(betweenQuests/float64(len(means))), math.Sqrt(betweenContexts/float64(len(means)))
	return e
}

func (e *effects) in(context person.Context) (ofAccept, ofFinish []float64) {
	ofAccept, ofFinish = e.model.LogOdds(e.catalog, context)
	for i, t := range e.typeOf {
		ofAccept[i] -= e.usualAccept[t]
		ofFinish[i] -= e.usualFinish[t]
	}
	return ofAccept, ofFinish
}

// meanByType returns, for each type, the mean effect on accepting of its quests among those shown.
func (e *effects) meanByType(context person.Context, shown []quest.ID) []float64 {
	ofAccept, _ := e.in(context)
	means, counts := make([]float64, len(e.usualAccept)), make([]float64, len(e.usualAccept))
	for _, id := range shown {
		if i, ok := e.catalog.Position(id); ok {
			t := e.typeOf[i]
			counts[t]++
			means[t] += (ofAccept[i] - means[t]) / counts[t]
		}
	}
	return means
}
