package backtest

import (
	"cmp"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/quest"
)

// mostPredicted bounds the events that are held, to be put in order of time. Beyond it, players are sampled.
const mostPredicted = 500_000

const lull = 200 // milliseconds

// Prediction is how well adaptive's model foretold the accepts on logged boards.
type Prediction struct {
	Players int `json:"players"`
	// Shown is how many quests were predicted, and Accepted how many of them were.
	Shown    int `json:"shown"`
	Accepted int `json:"accepted"`
	// LogLoss is the mean of −ln(the chance given to what happened). OneRate is that of the best single rate, chosen in hindsight.
	LogLoss float64 `json:"log_loss"`
	OneRate float64 `json:"one_rate"`
	// Sampled is the share of the stored players that was used.
	Sampled float64 `json:"sampled"`
}

// Predictor collects players, and then replays them all in order of time. Its zero value is ready for use.
type Predictor struct {
	steps []step
	// halvings is how often the sample has been halved.
	halvings int
}

type step struct {
	event  bandit.Event
	player *predicted
	// board is what came of the event, if it is a board that was seen.
	board *quest.Board
}

type predicted struct {
	hash  uint64
	state bandit.Player
	seen  bool
}

func (p *Predictor) samples(hash uint64) bool { return hash&(1<<p.halvings-1) == 0 }

// Observe takes the next player.
func (p *Predictor) Observe(player replay.Player) {
	who := &predicted{hash: xxhash.Sum64String(player.ID)}
	if !p.samples(who.hash) {
		return
	}
	boards := player.Boards()
	for _, e := range player.Events {
		s := step{event: e.Event, player: who}
		if b := boards[e.Key]; e.Kind == quest.Proposed && b.Status == quest.Seen {
			s.board = b
		}
		p.steps = append(p.steps, s)
	}
	for len(p.steps) > mostPredicted {
		p.halvings++
		p.steps = slices.DeleteFunc(p.steps, func(s step) bool { return !p.samples(s.player.hash) })
	}
}

// Result predicts each board before it is learned from. Call it once.
func (p *Predictor) Result() (*Prediction, error) {
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.event.Time, b.event.Time) })
	result, census, loss := &Prediction{Sampled: math.Exp2(-float64(p.halvings))}, bandit.NewCensus(nil), 0.0
	for i, s := range p.steps {
		if s.board != nil {
			// As in the learner, a lull closes the boards that players have not moved on from.
			if i > 0 && s.event.Time-p.steps[i-1].event.Time > lull && census.Answered() {
				census.Settle()
			}
			loss += result.add(s, census.Model().Predict(&s.player.state, s.event))
		}
		census.Apply(&s.player.state, s.event)
	}
	if result.Shown == 0 {
		return nil, errNoBoards
	}
	result.LogLoss = loss / float64(result.Shown)
	if rate := float64(result.Accepted) / float64(result.Shown); rate > 0 && rate < 1 {
		result.OneRate = -rate*math.Log(rate) - (1-rate)*math.Log(1-rate)
	}
	return result, nil
}

// add counts a board, and returns the loss of the chances that were given to its quests.
func (r *Prediction) add(s step, chances []float64) (loss float64) {
	if !s.player.seen {
		s.player.seen = true
		r.Players++
	}
	for i, chance := range chances {
		r.Shown++
		if s.board.Offers[i].Fate.Accepted() {
			r.Accepted++
			loss -= math.Log(chance)
		} else {
			loss -= math.Log1p(-chance)
		}
	}
	return loss
}
