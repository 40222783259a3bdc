package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/lab/sim"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// player is one simulated player. They know nothing of their variants: whatever
// differs between those comes from the boards and the params that they are given.
type player struct {
	id      string
	test    *Playtest
	game    *client.Conn
	rng     *rand.Rand
	taste   *sim.Player
	context person.Context
	// batching says which renderer the player has.
	batching bool
	// finishesTutorial is set until they do, which is at their first board.
	finishesTutorial bool
	// bored is set once they have had enough of the game.
	bored bool

	now     time.Time
	session string
	serial  int
	unsent  []events.Draft

	boards, shown, accepted, abandoned, types, repeats int
	seen                                               map[string]bool
}

// live plays sessions until the player is bored away or the playtest ends.
func (p *player) live(ctx context.Context) error {
	defer p.test.clocks.Delete(p.id)
	p.seen = map[string]bool{}
	keenness := math.Exp(0.5 * p.rng.NormFloat64())
	p.context = person.Context{"platform": person.TextValue([]string{"phone", "phone", "pc"}[p.rng.IntN(3)])}
	for n := 1; !p.bored && p.now.Before(p.test.End.Add(-4*time.Hour)); n++ {
		p.session = fmt.Sprintf("%s-s%d", p.id, n)
		p.log(events.Draft{Type: events.SessionStart, Context: p.context})
		if n == 1 {
			if err := p.arrive(ctx); err != nil {
				return err
			}
		}
		if err := p.playSession(ctx, keenness); err != nil {
			return err
		}
		p.now = p.now.Add(time.Duration(18+p.rng.ExpFloat64()*30) * time.Hour)
	}
	return p.flush(ctx)
}

func (p *player) playSession(ctx context.Context, keenness float64) error {
	gold := 0
	for range min(3+int(5*keenness*p.rng.ExpFloat64()), 12) {
		if err := p.flush(ctx); err != nil {
			return err
		}
		p.wait(1)
		p.test.clocks.Store(p.id, p.now)
		p.boards++
		board, err := p.game.Board(ctx, api.BoardRequest{
			Player: api.Name(p.id), Session: api.Name(p.session), ID: api.Name(fmt.Sprintf("%s-b%d", p.id, p.boards)), Context: p.context,
		})
		if err != nil {
			return err
		}
		if p.finishesTutorial {
			p.log(events.Draft{Type: "tutorial_finished"})
			p.finishesTutorial = false
		}
		if gold += p.respond(board); p.bored {
			break
		}
	}
	p.wait(2)
	p.log(events.Draft{Type: events.Metric, Name: "gold_earned", Value: fmt.Append(nil, gold)})
	p.render()
	p.log(events.Draft{Type: events.SessionEnd})
	if p.rng.Float64() < 0.35 {
		p.answerSurvey()
	}
	return nil
}

// respond accepts and plays what appeals, and returns the gold earned.
func (p *player) respond(board api.Board) (gold int) {
	offers, types := make([]quest.ID, len(board.Quests)), map[string]bool{}
	for i, q := range board.Quests {
		offers[i] = quest.ID(q.ID)
		if p.seen[q.ID] {
			p.repeats++
		}
		p.seen[q.ID], types[q.Type] = true, true
	}
	p.shown, p.types = p.shown+len(offers), p.types+len(types)

	response := p.taste.Respond(offers, bandit.DefaultMaxActive)
	for _, id := range response.Accepted {
		p.now = p.now.Add(4 * time.Second)
		p.log(events.Draft{Type: events.QuestAccept, Quest: string(id), Proposal: board.Proposal})
	}
	p.accepted, p.bored = p.accepted+len(response.Accepted), response.Leaves
	for _, ending := range response.Ended {
		p.wait(2.5)
		switch ending.Kind {
		case quest.Abandoned:
			p.abandoned++
		case quest.Submitted:
			gold += 20 + p.rng.IntN(30)
		}
		p.log(events.Draft{Type: ending.Kind.Type(), Quest: string(ending.Quest)})
	}
	return gold
}

// remarks are what a simulated player writes after a poor, a middling and a good time.
var remarks = [3][]string{
	{"Nothing on the board that I wanted to do.", "I keep reopening the board to find one good job."},
	{"Some good jobs, and some filler.", "The board is fine. I would like bigger rewards."},
	{"The board seems to know what I like.", "There is always something worth taking."},
}

func (p *player) answerSurvey() {
	found, variety := 2*p.share(p.accepted, p.shown), (p.share(p.types, p.boards)-1)/2
	for _, answer := range []struct {
		question string
		feeling  float64
	}{
		{"variety", variety}, {"repeats", 2 * p.share(p.repeats, p.shown)},
		{"abandoned", 2 * p.share(p.abandoned, p.accepted)}, {"finished", 1 - 2*p.share(p.abandoned, p.accepted)},
		{"easy_to_find", found}, {"frustrating", 1 - found},
	} {
		value := min(max(math.Round(1+4*answer.feeling+0.8*p.rng.NormFloat64()), 1), 5)
		p.log(events.Draft{Type: events.SurveyResponse, Question: answer.question, Value: fmt.Append(nil, value)})
	}
	if p.rng.Float64() < 0.12 {
		p.log(events.Draft{Type: events.Feedback, Text: remarks[min(int(3*found), 2)][p.rng.IntN(2)]})
	}
}

func (*player) share(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// wait passes about so many minutes.
func (p *player) wait(minutes float64) {
	p.now = p.now.Add(time.Duration(minutes*(30+60*p.rng.Float64())) * time.Second)
}

func (p *player) log(d events.Draft) {
	p.serial++
	d.ID, d.Time, d.Player, d.Session = fmt.Sprint("e", p.serial), p.now, p.id, p.session
	p.unsent = append(p.unsent, d)
}

func (p *player) flush(ctx context.Context) error {
	defer func() { p.unsent = nil }()
	return send(ctx, p.game, p.unsent)
}

func send(ctx context.Context, game *client.Conn, drafts []events.Draft) error {
	if len(drafts) == 0 {
		return nil
	}
	receipt, err := game.Send(ctx, drafts...)
	if err == nil && len(receipt.Rejected) > 0 {
		err = fmt.Errorf("an event was refused: %s", receipt.Rejected[0].Error)
	}
	return err
}
