// Package statetest makes logs for the tests of the learner's packages.
package statetest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/person"
)

// MaxActive is the limit of every board.
func MaxActive(string) int { return 3 }

// Size returns how much of something a test does: more under QUESTLOG_TEST_LONG=1.
func Size(usual, long int) int {
	if os.Getenv("QUESTLOG_TEST_LONG") == "1" {
		return long
	}
	return usual
}

// Must ends a test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Log returns the events of the players p0, p1 and so on, mixed. Some are late, and some are sent twice.
func Log(tb testing.TB, seed uint64, players, size int) []*events.Event {
	rng, start := rand.New(rand.NewPCG(seed, 0)), time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)
	log, shown := make([]*events.Event, 0, size), make([][]events.Offer, players)
	for i := range size {
		if i > 0 && rng.IntN(50) == 0 {
			log = append(log, log[max(i-1-rng.IntN(20), 0)])
			continue
		}
		who, received := rng.IntN(players), start.Add(time.Duration(i)*time.Second)
		d := events.Draft{ID: fmt.Sprint("e", i), Player: fmt.Sprint("p", who), Time: received}
		if rng.IntN(10) == 0 {
			d.Time = received.Add(-time.Duration(rng.IntN(40*players)) * time.Second)
		}
		switch kind := rng.IntN(40); {
		case shown[who] == nil || kind < 16:
			d.Type, d.Proposal, shown[who] = events.QuestProposal, d.ID, nil
			for _, quest := range rng.Perm(12)[:3] {
				shown[who] = append(shown[who], events.Offer{ID: fmt.Sprint("q", quest), Type: fmt.Sprint("t", quest%4)})
			}
			d.Quests = shown[who]
		case kind < 37:
			d.Type = []events.Type{events.QuestAccept, events.QuestAccept, events.QuestSubmit, events.QuestAbandon}[rng.IntN(4)]
			d.Quest = shown[who][0].ID
		case kind == 37:
			d.Type, d.Experiment, d.Variant = events.Assignment, fmt.Sprint("x", rng.IntN(5)), fmt.Sprint("v", rng.IntN(2))
		case kind == 38:
			d.Type, d.Previous = events.Alias, fmt.Sprint("guest", who, "-", rng.IntN(3))
		default:
			d.Type, d.Traits = events.PlayerProfile, map[string]float64{fmt.Sprint("trait", rng.IntN(3)): rng.Float64()}
		}
		data, err := d.JSON()
		Must(tb, err)
		e, err := events.Decode(data, received)
		Must(tb, err)
		log = append(log, e)
	}
	return log
}

// Folded is one id's state after some events, folded in memory one at a time.
type Folded struct {
	Identity *state.Identity
	Player   *player.Player
}

// Fold returns that of each player of a log.
func Fold(log []*events.Event) map[string]*Folded {
	all := map[string]*Folded{}
	for _, e := range log {
		if all[e.Player] == nil {
			all[e.Player] = &Folded{&state.Identity{ID: e.Player}, new(player.Player)}
		}
		if f := all[e.Player]; state.InIdentity(e.Type) {
			f.Identity = f.Identity.With(e)
		} else {
			f.Player.Apply(player.FromEvent(e, MaxActive))
		}
	}
	return all
}

// Restored returns the state that two stored parts hold.
func Restored(tb testing.TB, identity *state.Identity, quests state.Quests) *Folded {
	tb.Helper()
	restored, err := quests.Restore()
	Must(tb, err)
	return &Folded{identity, &restored.Player}
}

// String has all of the state, so that two can be compared.
func (f *Folded) String() string {
	if f == nil || f.Identity == nil {
		return "nobody"
	}
	checkpoint, _ := f.Player.MarshalBinary() // it never fails
	return fmt.Sprintf("%d boards, %d accepts, %x %x", f.Player.Boards(), f.Player.Accepted(), f.Identity.AppendTo(nil), checkpoint)
}

// Erasures has the time, in Unix nanoseconds, at which each forgotten id was erased.
type Erasures map[string]int64

// ErasedAt returns that of one id.
func (e Erasures) ErasedAt(id string) int64 { return e[id] }

// TieErased reports whether either of an alias's ids is listed.
func (e Erasures) TieErased(a person.Alias) bool { return e[a.Account]+e[a.Guest] > 0 }
