package bandit

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const (
	second = 1000
	hour   = 3600 * second
	year   = 365 * 24 * hour
	noon   = 1_800_000_000_000
)

// script writes one player's events. A quest's type is its id up to the dash.
type script struct {
	events []Event
	now    int64
	// step is the time between events, and skew the error of the player's clock.
	step, skew int64
}

func newScript() *script { return &script{now: noon, step: second} }

func (s *script) add(e Event) *Event {
	s.now += s.step
	e.Key, e.Time, e.Received = uint64(len(s.events)), s.now, s.now
	if e.Kind != Proposed {
		e.Time += s.skew
	}
	s.events = append(s.events, e)
	return &s.events[len(s.events)-1]
}

func (s *script) board(id ProposalID, quests ...QuestID) *Event {
	e := Event{Kind: Proposed, Proposal: id}
	for _, q := range quests {
		questType, _, _ := strings.Cut(string(q), "-")
		e.Shown = append(e.Shown, Offer{q, QuestType(questType)})
	}
	return s.add(e)
}

func (s *script) accept(id ProposalID, q QuestID) *Event {
	return s.add(Event{Kind: Accepted, Proposal: id, Quest: q})
}

func (s *script) end(kind Kind, q QuestID) { s.add(Event{Kind: kind, Quest: q}) }

// rounds adds n boards of one quest of each of three types, on which the player does the one of type likes.
func (s *script) rounds(n int, likes string) *script {
	for range n {
		i := len(s.events)
		id, quest := ProposalID(fmt.Sprint("b", i)), func(t string) QuestID { return QuestID(fmt.Sprint(t, "-", i%20)) }
		s.board(id, quest("kill"), quest("build"), quest("craft"))
		s.accept(id, quest(likes))
		s.end(Submitted, quest(likes))
	}
	return s
}

func (s *script) player() *Player { return fold(s.events) }

func fold(events []Event) *Player {
	p := new(Player)
	for _, e := range events {
		p.Apply(Rules{}, e)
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

func favourite(p *Player) QuestType {
	return slices.MaxFunc(p.Beliefs(nil), func(a, b Belief) int { return int(1e6 * (a.Mean - b.Mean)) }).Type
}

func questsOf(counts map[QuestType]int) []Quest {
	var quests []Quest
	for questType, n := range counts {
		for i := range n {
			quests = append(quests, Quest{ID: QuestID(fmt.Sprint(questType, "-", i)), Type: questType, Weight: 1, Enabled: true})
		}
	}
	return quests
}

func nightingale() []Quest {
	return questsOf(map[QuestType]int{"acquire": 19, "build": 33, "craft": 22, "kill": 27})
}

func mustDirector(tb testing.TB, name string, rules Rules, quests []Quest) Director {
	tb.Helper()
	catalog, err := NewCatalog(quests)
	if err != nil {
		tb.Fatal(err)
	}
	d, err := NewDirector(name, rules, catalog)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

func mustPropose(tb testing.TB, d Director, p *Player, pop *Population, req Request, rng *rand.Rand) Board {
	tb.Helper()
	board, err := d.Propose(p, pop, req, rng)
	if err != nil {
		tb.Fatal(err)
	}
	return board
}

func mixOf(b Board) []QuestType {
	var mix []QuestType
	for _, q := range b.Quests {
		mix = append(mix, q.Type)
	}
	slices.Sort(mix)
	return mix
}
