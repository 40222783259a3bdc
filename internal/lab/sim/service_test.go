package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

// The short form plays the first row alone, with few players.
func TestTargetsHoldThroughHTTPAndKafka(t *testing.T) {
	rows := targets[:1]
	if long {
		rows = targets
	}
	for _, row := range rows {
		t.Run(fmt.Sprint(row.population, "-", row.boards), func(t *testing.T) {
			players := 300
			if long {
				players = max(60_000/row.boards, 1000)
			}
			running := apptest.Start(t, fmt.Sprintf("quests: quests.csv\nboard: {max_per_type: %d}\n", row.maxPerType))
			pop, types := mustFind(t, row.population), running.Config.Current().Catalog.Types()
			var (
				mu    sync.Mutex
				share Ratio
			)
			group, ctx := errgroup.WithContext(t.Context())
			group.SetLimit(64)
			for i := range players {
				group.Go(func() error {
					player := pop.NewPlayer(types, rand.New(rand.NewPCG(1, uint64(i))))
					accepted, err := playOverHTTP(ctx, running, fmt.Sprint("p", i), player, row.boards)
					mu.Lock()
					defer mu.Unlock()
					share.Add(float64(accepted), float64(row.boards*bandit.DefaultSize))
					return err
				})
			}
			if err := group.Wait(); err != nil {
				t.Fatal(err)
			}
			// The service draws boards with no fixed seed, so the short form allows for chance.
			got := share.Estimate()
			if t.Logf("%d players: %s", players, got.Percent()); got.Value+2*margin(got) < row.least || long && got.Value < row.least {
				t.Errorf("adaptive misses its target of %v", row.least)
			}
		})
	}
}

func playOverHTTP(ctx context.Context, running *apptest.Running, id string, player *Player, boards int) (accepted int, err error) {
	endings := map[bandit.Kind]events.Type{bandit.Submitted: events.QuestSubmit, bandit.Abandoned: events.QuestAbandon}
	for range boards {
		var board api.Board
		if err := post(ctx, running, "/v1/proposals", map[string]string{"player": id}, &board); err != nil {
			return 0, err
		}
		var offers []bandit.Offer
		for _, q := range board.Quests {
			offers = append(offers, bandit.Offer{Quest: bandit.QuestID(q.ID), Type: bandit.QuestType(q.Type)})
		}
		var drafts []events.Draft
		for _, taken := range player.Respond(offers).Taken {
			accepted++
			draft := events.Draft{Time: time.Now(), Player: id, Quest: string(taken.Quest)}
			accept, end := draft, draft
			accept.ID, accept.Type, accept.Proposal = fmt.Sprint("a", accepted), events.QuestAccept, board.Proposal
			end.ID, end.Type = fmt.Sprint("e", accepted), endings[taken.End]
			drafts = append(drafts, accept, end)
		}
		if len(drafts) > 0 {
			if err := post(ctx, running, "/v1/events", drafts, &struct{}{}); err != nil {
				return 0, err
			}
		}
	}
	return accepted, nil
}

// post tries again after 503, as a game would.
func post[Body, Answer any](ctx context.Context, running *apptest.Running, path string, body Body, answer *Answer) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	_, err = backoff.Retry(ctx, func() (*Answer, error) {
		response, err := running.Client().Post(running.URL+path, "application/json", bytes.NewReader(data))
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		defer response.Body.Close()
		switch response.StatusCode {
		case http.StatusOK:
			return answer, backoff.Permanent(json.NewDecoder(response.Body).Decode(answer))
		case http.StatusServiceUnavailable:
			return nil, fmt.Errorf("%s is unavailable", path)
		}
		return nil, backoff.Permanent(fmt.Errorf("%s: %s", path, response.Status))
	}, backoff.WithMaxElapsedTime(time.Minute))
	return err
}
