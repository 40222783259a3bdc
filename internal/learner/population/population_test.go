package population_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/learner/population"
	. "github.com/questlog/questlog/internal/learner/state/statetest"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/internal/learner/store/storetest"
)

// game is a partition on which every player sees one board, and then four in five accept its first quest.
type game struct {
	*population.Population
	players *store.Partition
	census  *population.Census
}

func hold(t *testing.T, players *store.Partition) game {
	cfg, err := config.Parse(nil, "")
	Must(t, err)
	p := population.New(1, config.NewLive(cfg), zap.NewNop())
	return game{p, players, p.Hold(players)}
}

func (g game) play(t *testing.T, players int, note bool) {
	var log []*events.Event
	now := time.Now()
	for i := range 2 * players {
		d := events.Draft{ID: fmt.Sprint(i), Player: fmt.Sprint("p", i%players), Time: now, Proposal: "b"}
		if d.Type, d.Quests = events.QuestProposal, []events.Offer{{ID: "liked", Type: "a"}, {ID: "dull", Type: "b"}}; i >= players {
			if d.Type, d.Quests, d.Quest = events.QuestAccept, nil, "liked"; i%5 == 0 {
				continue
			}
		}
		data, _ := d.JSON()
		e, err := events.Decode(data, now)
		Must(t, err)
		log = append(log, e)
	}
	if storetest.Fold(t, g.players, log); !note {
		g.census.Skip()
		return
	}
	for offset, e := range log {
		g.census.Enqueue(e.Player, int64(offset))
	}
}

// accepts returns the learned chance that the first quest is accepted.
func (g game) accepts(t *testing.T) float64 {
	catalog, err := bandit.NewCatalog([]bandit.Quest{{ID: "liked", Type: "a", Weight: 1, Enabled: true}, {ID: "dull", Type: "b", Weight: 1, Enabled: true}})
	Must(t, err)
	return g.Model().Qualities(catalog)[0].Accept.Mean
}

func TestThePlantedRateIsLearnedFromTheQueueFromACrowdAndFromABacklog(t *testing.T) {
	for name, c := range map[string]struct {
		players      int
		note, fitted bool
	}{"queue": {1500, true, true}, "crowd": {10_000, true, false}, "backlog": {1500, false, false}} {
		players, _ := storetest.Open(t, t.TempDir())
		g := hold(t, players)
		if g.play(t, c.players, c.note); g.Fitted() != c.fitted {
			t.Errorf("%s: fitted is %v", name, g.Fitted())
		}
		g.CatchUp(t.Context())
		g.Finish(t.Context())
		if got := g.accepts(t); math.Abs(got-0.8) > 0.05 || !g.Fitted() {
			t.Errorf("%s: the chance is %.3f, and fitted is %v", name, got, g.Fitted())
		}
	}
}

func TestARestartAndAnotherLearnerHaveTheSameModel(t *testing.T) {
	folder := t.TempDir()
	players, stop := storetest.Open(t, folder)
	g := hold(t, players)
	g.play(t, 300, true)
	g.Finish(t.Context())
	Must(t, players.Persist())
	stop()

	players, _ = storetest.Open(t, folder)
	restarted, other := hold(t, players), hold(t, players)
	other.Release(0)
	other.Receive(map[int][]byte{0: g.Share(0, other.Version(0))})
	if want := g.accepts(t); want < 0.6 || restarted.accepts(t) != want || other.accepts(t) != want || g.Share(0, other.Version(0)) != nil {
		t.Errorf("%v after a restart and %v at another learner, want %v", restarted.accepts(t), other.accepts(t), want)
	}
}
