package app_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/quest"
	"github.com/questlog/questlog/schemas"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

var (
	epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	// core is ingest and the learner, without training or reports.
	core = []app.Part{app.Ingest, app.Declare, app.Learner}
)

// skipIfShort is for a slow test.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short")
	}
}

func start(t *testing.T, yaml string) *apptest.Running {
	t.Helper()
	return apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, yaml), core...)
}

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

// shown is a board of quests, each named by its type and a letter, such as "kill-a".
func shown(player, proposal string, seconds int, quests ...string) events.Draft {
	d := events.Draft{ID: proposal, Type: events.QuestProposal, Time: at(seconds), Player: player, Proposal: proposal}
	for _, quest := range quests {
		kind, _, _ := strings.Cut(quest, "-")
		d.Quests = append(d.Quests, events.Offer{ID: quest, Type: kind})
	}
	return d
}

func did(player string, kind events.Type, seconds int, quest, proposal string) events.Draft {
	return events.Draft{ID: fmt.Sprint(kind, quest, seconds), Type: kind, Time: at(seconds), Player: player, Quest: quest, Proposal: proposal}
}

func encode(d events.Draft) []byte {
	data, err := d.JSON()
	if err != nil {
		panic(err)
	}
	return data
}

func send(t *testing.T, r *apptest.Running, drafts ...events.Draft) {
	t.Helper()
	body, _ := json.Marshal(drafts)
	if receipt := apptest.Post[api.Receipt](r, "/v1/events", string(body)); receipt.Accepted != len(drafts) {
		t.Fatalf("%+v", receipt)
	}
}

// produce writes straight to a partition, as a game server's own client would.
func produce(t *testing.T, log *pipeline.Log, partition int, values ...[]byte) {
	t.Helper()
	records := make([]pipeline.Record, len(values))
	for i, value := range values {
		records[i].Value = value
	}
	if _, err := log.Events.Produce(t.Context(), partition, records...); err != nil {
		t.Fatal(err)
	}
}

func count(t *testing.T, r *apptest.Running, from string) int {
	t.Helper()
	if schemas.Reads(from, facts.PlayerTable) {
		if err := r.Reports().Refresh(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return int(embeddedtest.Value[uint64](t, r.Stack.Store, "SELECT count() FROM "+from))
}

func wantCount(t *testing.T, r *apptest.Running, from string, want int) {
	t.Helper()
	if got := count(t, r, from); got != want {
		t.Errorf("%s has %d rows, want %d", from, got, want)
	}
}

func player(r *apptest.Running, id string) adminapi.Player {
	return apptest.Get[adminapi.Player](r, "/v1/players/"+url.PathEscape(id))
}

func board(r *apptest.Running, request string) api.Board {
	return apptest.Post[api.Board](r, "/v1/proposals", request)
}

func belief(view adminapi.Player, kind quest.Type) bandit.Belief {
	for _, b := range view.Beliefs {
		if b.Type == kind {
			return b
		}
	}
	return bandit.Belief{}
}

// states returns what the learner holds on players, less the part that comes from the population.
func states(r *apptest.Running, players int) []adminapi.Player {
	views := make([]adminapi.Player, players)
	for i := range views {
		views[i] = player(r, fmt.Sprint("p", i))
		for j := range views[i].Beliefs {
			b := &views[i].Beliefs[j]
			b.Mean, b.Low, b.High, b.Evidence = 0, 0, 0, 0
		}
	}
	return views
}

func wantStates(t *testing.T, r *apptest.Running, want []adminapi.Player) {
	t.Helper()
	for i, got := range states(r, len(want)) {
		if !reflect.DeepEqual(got, want[i]) {
			t.Fatalf("got  %+v\nwant %+v", got, want[i])
		}
	}
}

// history is the play of players p0, p1, ..., with events sent again and sent late.
func history(seed uint64, players, boards int) []events.Draft {
	rng := rand.New(rand.NewPCG(seed, 0))
	var all []events.Draft
	for b := range boards {
		for p := range players {
			id, proposal := fmt.Sprint("p", p), fmt.Sprint("b", b)
			if b == 0 {
				all = append(all, events.Draft{ID: "a", Type: events.Assignment, Time: at(0), Player: id, Experiment: "x", Variant: fmt.Sprint("v", p%2)})
			}
			var quests []string
			for i := range 3 {
				quests = append(quests, fmt.Sprintf("%s-%d", []string{"kill", "craft", "build"}[rng.IntN(3)], 3*b+i))
			}
			offer := shown(id, proposal, 60*b, quests...)
			if rng.IntN(10) == 0 {
				offer.Active, offer.Director, offer.Propensity = []string{}, "random", rng.Float64()
			}
			all = append(all, offer)
			if quest := quests[rng.IntN(3)]; rng.IntN(2) == 0 {
				all = append(all, did(id, events.QuestAccept, 60*b+rng.IntN(3), quest, []string{proposal, ""}[rng.IntN(2)]))
				all = append(all, did(id, []events.Type{events.QuestSubmit, events.QuestSubmit, events.QuestAbandon, events.QuestExpire}[rng.IntN(4)], 60*b+rng.IntN(200)+2, quest, ""))
			}
		}
	}
	for range len(all) / 10 {
		from := rng.IntN(len(all))
		to, event := from+rng.IntN(len(all)-from), all[from]
		if rng.IntN(2) == 0 {
			all = append(all[:from], all[from+1:]...) // late, and not a repeat
		}
		all = slices.Insert(all, to, event)
	}
	return all
}
