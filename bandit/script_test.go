package bandit

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/quest"
)

const (
	second = 1000
	hour   = 3600 * second
	day    = 24 * hour
	year   = 365 * day
	noon   = 1_800_000_000_000
)

// script writes one player's events. A quest's type is its id up to the dash.
type script struct {
	events []Event
	now    int64
	// step is the time between events, and skew the error of the player's clock.
	step, skew int64
	who        uint64
}

func newScript() *script { return &script{now: noon, step: second} }

// scriptOf is for one of many players.
func scriptOf(number int) *script {
	return &script{now: noon, step: second, who: uint64(number) << 20}
}

func (s *script) add(e Event) *Event {
	s.now += s.step
	e.Player, e.Key, e.Time, e.Received = s.who, uint64(len(s.events)), s.now, s.now
	if e.Kind != quest.Proposed {
		e.Time += s.skew
	}
	s.events = append(s.events, e)
	return &s.events[len(s.events)-1]
}

func (s *script) board(id quest.ProposalID, quests ...quest.ID) *Event {
	e := Event{Event: quest.Event{Kind: quest.Proposed, Proposal: id}}
	for _, q := range quests {
		questType, _, _ := strings.Cut(string(q), "-")
		e.Shown = append(e.Shown, quest.Shown{Quest: q, Type: quest.Type(questType)})
	}
	e.Describe(player.Details{MaxActive: DefaultMaxActive})
	return s.add(e)
}

func (s *script) accept(id quest.ProposalID, q quest.ID) *Event {
	return s.add(Event{Event: quest.Event{Kind: quest.Accepted, Proposal: id, Quest: q}})
}

func (s *script) end(kind quest.Kind, q quest.ID) {
	s.add(Event{Event: quest.Event{Kind: kind, Quest: q}})
}

func (s *script) do(q quest.ID) {
	s.accept("", q)
	s.end(quest.Submitted, q)
}

// rounds adds n boards of one quest of each of three types, on which the player does the one of type likes.
func (s *script) rounds(n int, likes string) *script {
	for range n {
		i := len(s.events)
		id, of := quest.ProposalID(fmt.Sprint("b", i)), func(t string) quest.ID { return quest.ID(fmt.Sprint(t, "-", i%19)) }
		s.board(id, of("kill"), of("build"), of("craft"))
		s.accept(id, of(likes))
		s.end(quest.Submitted, of(likes))
	}
	return s
}

func (s *script) player() *Player { return fold(s.events) }

func (s *script) teach(c *Census) *Player {
	p := new(Player)
	for _, e := range s.events {
		c.Apply(p, e)
	}
	c.Settle()
	return p
}

// request is one made just after the script's last event.
func (s *script) request() Request { return Request{Time: time.UnixMilli(s.now + second)} }

func fold(events []Event) *Player {
	p := new(Player)
	for _, e := range events {
		p.Apply(e)
	}
	return p
}

func stored(p *Player) []byte {
	data, _ := p.MarshalBinary()
	return data
}

func sameState(a, b *Player) bool { return bytes.Equal(stored(a), stored(b)) }

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

func shuffled(events []Event, seed uint64) []Event {
	events = slices.Clone(events)
	newRand(seed).Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return events
}

// summary is a player in one line: totals, what is held, and accepted/shown for each type.
func summary(p *Player) string {
	line := fmt.Sprintf("%d boards, %d accepted, holds %v:", p.Boards(), p.Accepted(), p.Active())
	for _, c := range p.Counts() {
		line += fmt.Sprintf(" %s %d/%d", c.Type, c.Accepted, c.Shown)
		if c.Abandoned > 0 {
			line += fmt.Sprintf("-%d", c.Abandoned)
		}
	}
	return line
}

func favourite(p *Player) quest.Type {
	return slices.MaxFunc(NewModel().Beliefs(p, nil), func(a, b Belief) int { return int(1e6 * (a.Mean - b.Mean)) }).Type
}

// questsOf returns made-up quests, sorted by id.
func questsOf(counts map[quest.Type]int) []Quest {
	var quests []Quest
	for questType, n := range counts {
		for i := range n {
			quests = append(quests, Quest{ID: quest.ID(fmt.Sprint(questType, "-", i)), Type: questType, Weight: 1, Enabled: true})
		}
	}
	slices.SortFunc(quests, func(a, b Quest) int { return strings.Compare(string(a.ID), string(b.ID)) })
	return quests
}

func nightingale() []Quest {
	return questsOf(map[quest.Type]int{"acquire": 19, "build": 33, "craft": 22, "kill": 27})
}

func manyTypes(n int) []Quest {
	counts := map[quest.Type]int{}
	for i := range n {
		counts[quest.Type(fmt.Sprint("t", i))] = 6
	}
	return questsOf(counts)
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func directorOf(name string, rules Rules, quests []Quest) *Director {
	return must(NewDirector(name, rules, must(NewCatalog(quests))))
}

func mixOf(b Board) []quest.Type {
	var mix []quest.Type
	for _, q := range b.Picks {
		mix = append(mix, q.Type)
	}
	slices.Sort(mix)
	return mix
}

// share returns how many of the quests on a board are expected to have ids that start with prefix.
func share(tb testing.TB, d *Director, p *Player, m *Model, request Request, prefix string) float64 {
	tb.Helper()
	total := 0.0
	for i, chance := range must(d.Odds(p, m, request)).Shown {
		if strings.HasPrefix(string(d.catalog.At(i).ID), prefix) {
			total += chance
		}
	}
	return total
}

// size returns how much of something a test does: more under QUESTLOG_TEST_LONG=1.
func size(usual, long int) int {
	if os.Getenv("QUESTLOG_TEST_LONG") == "1" {
		return long
	}
	return usual
}
