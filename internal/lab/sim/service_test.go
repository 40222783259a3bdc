package sim

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/quest"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

// The short form plays the first row alone.
func TestTargetsHoldThroughHTTPAndKafka(t *testing.T) {
	rows := targets[:1]
	if long {
		rows = targets
	}
	for _, row := range rows {
		t.Run(fmt.Sprint(row.population, "-", row.boards), func(t *testing.T) {
			players := 500
			if long {
				players = max(20_000/row.boards, 200)
			}
			got := serve(t, mustFind(t, row.population).World(NightingaleCatalog(), 1), row.maxPerType, players, row.boards)
			t.Logf("%d players: %s", players, got.Percent())
			if got.Value < row.least {
				t.Errorf("adaptive misses its target of %v", row.least)
			}
		})
	}
}

func TestVariedQuestsThroughHTTPAndKafka(t *testing.T) {
	if !long {
		t.Skip("set QUESTLOG_TEST_LONG=1 to serve 100,000 boards")
	}
	var gained, possible float64
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed-", seed+1), func(t *testing.T) {
			spans := lastSpans(t, Plan{Directors: []string{bandit.Random}, Populations: []Population{Varied.Population()}, Players: 1000, Boards: 20, Seed: seed + 1})
			got, random := serve(t, Varied.Population().World(nil, seed+1), 2, 1000, 20), spans[bandit.Random].Acceptance.Value
			gained, possible = gained+got.Value-random, possible+spans["oracle"].Acceptance.Value-random
			t.Log(got.Percent())
		})
	}
	t.Logf("%.1f%% of the way", 100*gained/possible)
	if gained/possible < 0.7 {
		t.Error("want 70%")
	}
}

// serve plays a game against a running service, a wave of players at a time, and returns the share of quests accepted.
func serve(t *testing.T, world *World, maxPerType, players, boards int) *Estimate {
	var rows strings.Builder
	rows.WriteString("id,type,title,tags.zone,tags.difficulty,rewards\n")
	for _, q := range world.Catalog.Quests() {
		fmt.Fprintf(&rows, "%s,%s,,%s,%s,%s\n", q.ID, q.Type, q.Tags["zone"], q.Tags["difficulty"], strings.Join(q.RewardItems(), "|"))
	}
	path := filepath.Join(t.TempDir(), "quests.csv")
	must(0, os.WriteFile(path, []byte(rows.String()), 0o600))
	running := apptest.Start(t, fmt.Sprintf("quests: %q\nboard: {max_per_type: %d}\n", path, maxPerType))
	conn := client.Dial(running.URL, "")
	conn.Patience = time.Minute
	defer conn.Close()

	var share abtest.Ratio
	for first := 0; first < players; first += world.Wave() {
		accepted := make([]int, min(world.Wave(), players-first))
		wave, ctx := errgroup.WithContext(t.Context())
		for i := range accepted {
			wave.Go(func() (err error) {
				accepted[i], err = playOverHTTP(ctx, conn, fmt.Sprint("p", first+i), world.Player(first+i), boards)
				return err
			})
		}
		if err := wave.Wait(); err != nil {
			t.Fatal(err)
		}
		for _, n := range accepted {
			share.Add(float64(n), float64(boards*bandit.DefaultSize))
		}
	}
	return EstimateOf(&share)
}

func playOverHTTP(ctx context.Context, conn *client.Conn, id string, player *Player, boards int) (accepted int, err error) {
	endings := map[quest.Kind]events.Type{quest.Submitted: events.QuestSubmit, quest.Abandoned: events.QuestAbandon, quest.Expired: events.QuestExpire}
	for range boards {
		request := api.BoardRequest{Player: api.Name(id), Context: player.Context}
		for _, q := range player.Exclude() {
			request.Exclude = append(request.Exclude, api.Name(q))
		}
		board, err := conn.Board(ctx, request)
		if err != nil {
			return 0, err
		}
		var shown []quest.ID
		for _, q := range board.Quests {
			shown = append(shown, quest.ID(q.ID))
		}
		var drafts []events.Draft
		log := func(kind events.Type, q quest.ID) {
			drafts = append(drafts, events.Draft{
				ID: fmt.Sprint(board.Proposal, len(drafts)), Type: kind, Time: time.Now(), Player: id, Proposal: board.Proposal, Quest: string(q),
			})
		}
		response := player.Respond(shown, bandit.DefaultMaxActive)
		for _, q := range response.Accepted {
			log(events.QuestAccept, q)
			accepted++
		}
		for _, ending := range response.Ended {
			log(endings[ending.Kind], ending.Quest)
		}
		if len(drafts) > 0 {
			if _, err := conn.Send(ctx, drafts...); err != nil {
				return 0, err
			}
		}
	}
	return accepted, nil
}
