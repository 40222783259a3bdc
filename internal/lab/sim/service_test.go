package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/dataio/importer"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/quest"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // games make much garbage, and keep little
	embeddedtest.Main(m)
}

// The short form plays the first row alone.
func TestTargetsHoldThroughHTTPAndKafka(t *testing.T) {
	rows := targets[:1]
	if long {
		rows = targets
	}
	for _, row := range rows {
		t.Run(fmt.Sprint(row.population, "-", row.boards), func(t *testing.T) {
			// The service draws by chance and learns in the background, so fewer players would sometimes miss.
			players := max(20_000/row.boards, 200)
			got := serve(t, mustFind(t, row.population).World(NightingaleCatalog(), 1), row.maxPerType, players, row.boards)
			t.Logf("%d players: %s", players, got.Percent())
			if got.Value < row.least {
				t.Errorf("adaptive misses its target of %v", row.least)
			}
		})
	}
}

func TestVariedQuestsThroughHTTPAndKafka(t *testing.T) {
	needLong(t, "serve 100,000 boards")
	var gained, possible float64
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed-", seed+1), func(t *testing.T) {
			spans := lastSpans(t, Plan{Directors: []string{bandit.Random, "oracle"}, Populations: []Population{Varied.Population()}, Players: 1000, Boards: 20, Seed: seed + 1})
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

// serve plays a game against a running service, and returns the share of quests accepted.
func serve(t *testing.T, world *World, maxPerType, players, boards int) *Estimate {
	var share abtest.Ratio
	for _, p := range startGame(t, world, fmt.Sprintf("board: {max_per_type: %d}", maxPerType)).play(0, players, boards) {
		share.Add(float64(p.accepted), float64(p.boards*bandit.DefaultSize))
	}
	return EstimateOf(&share)
}

// liveGame is a world's players at a running service.
type liveGame struct {
	*apptest.Running
	t       *testing.T
	world   *World
	conn    *client.Conn
	catalog string
	// start, unless zero, is when the first wave plays. Each of the rest plays half a day after the last, by the clocks.
	start  time.Time
	clocks sync.Map
}

func startGame(t *testing.T, world *World, yaml string) *liveGame {
	var rows strings.Builder
	rows.WriteString("id,type,title,tags.zone,tags.difficulty,rewards\n")
	for _, q := range world.Catalog.Quests() {
		fmt.Fprintf(&rows, "%s,%s,,%s,%s,%s\n", q.ID, q.Type, q.Tags["zone"], q.Tags["difficulty"], strings.Join(q.RewardItems(), "|"))
	}
	path := filepath.Join(t.TempDir(), "quests.csv")
	must(0, os.WriteFile(path, []byte(rows.String()), 0o600))
	g := &liveGame{t: t, world: world, catalog: path}
	setClock := func(p *app.Process) error {
		p.Clock = g.now
		return nil
	}
	parts := slices.Concat([]app.Part{setClock, app.Declare, app.Learner}, app.IngestParts)
	if long {
		parts = append(parts, app.Reporting)
	}
	g.Running = apptest.StartOn(t, embeddedtest.Start(t), g.config(yaml), parts...)
	g.conn = client.Dial(g.URL, "")
	g.conn.Patience = time.Minute
	t.Cleanup(func() { g.conn.Close() })
	return g
}

func (g *liveGame) config(yaml string) *config.Config {
	return apptest.Config(g.t, fmt.Sprintf("quests: %q\n%s", g.catalog, yaml))
}

// declare puts another config in force.
func (g *liveGame) declare(yaml string) {
	_ = apptest.StartOn(g.t, g.Stack, g.config(yaml), app.Declare).Stop()
}

func (g *liveGame) now(player string) time.Time {
	if at, simulated := g.clocks.Load(player); simulated {
		return at.(time.Time)
	}
	return time.Now()
}

type visit struct{ boards, accepted int }

// play has some of the world's players play, a wave at a time.
func (g *liveGame) play(from, to, boards int) []visit {
	all := make([]visit, to-from)
	for first := from; first < to; first += g.world.Wave() {
		wave, ctx := errgroup.WithContext(g.t.Context())
		for n := first; n < min(first+g.world.Wave(), to); n++ {
			if !g.start.IsZero() {
				g.clocks.Store(fmt.Sprint("p", n), g.start.Add(time.Duration(first/g.world.Wave())*12*time.Hour))
			}
			wave.Go(func() (err error) {
				all[n-from], err = g.playOne(ctx, fmt.Sprint("p", n), g.world.Player(n), boards)
				return err
			})
		}
		if must(0, wave.Wait()); !g.start.IsZero() {
			g.qualities() // as half a day is time enough to learn
		}
	}
	return all
}

// qualities returns what the service makes of all that it has been sent.
func (g *liveGame) qualities() adminapi.Qualities {
	g.Settle()
	return apptest.Get[adminapi.Qualities](g.Running, "/v1/quests")
}

func (g *liveGame) playOne(ctx context.Context, id string, player *Player, boards int) (done visit, err error) {
	for left := false; !left && done.boards < boards; done.boards++ {
		request := api.BoardRequest{Player: api.Name(id), Context: player.Context}
		for _, q := range player.Exclude() {
			request.Exclude = append(request.Exclude, api.Name(q))
		}
		board, err := g.conn.Board(ctx, request)
		if err != nil {
			return done, err
		}
		var shown []quest.ID
		for _, q := range board.Quests {
			shown = append(shown, quest.ID(q.ID))
		}
		response, at := player.Respond(shown, bandit.DefaultMaxActive), g.now(id)
		drafts := draftsOf(response, events.Draft{Player: id, Proposal: board.Proposal, Time: at})
		if len(drafts) > 0 {
			if _, err := g.conn.Send(ctx, drafts...); err != nil {
				return done, err
			}
		}
		if !g.start.IsZero() {
			g.clocks.Store(id, at.Add(time.Duration(1+2*len(response.Accepted))*time.Minute))
		}
		left, done.accepted = response.Leaves, done.accepted+len(response.Accepted)
	}
	return done, nil
}

func draftsOf(response Response, base events.Draft) (drafts []events.Draft) {
	log := func(kind events.Type, q quest.ID) {
		base.ID, base.Type, base.Quest = fmt.Sprint(base.Proposal, "-", len(drafts)), kind, string(q)
		drafts = append(drafts, base)
	}
	for _, q := range response.Accepted {
		log(events.QuestAccept, q)
	}
	for _, ending := range response.Ended {
		log(ending.Kind.Type(), ending.Quest)
	}
	if response.Spent > 0 {
		base.Name, base.Value = "revenue", fmt.Append(nil, response.Spent)
		log(events.Metric, "")
	}
	return drafts
}

// history returns a month of the game's own random boards, with no propensities, as an export has them.
func history(t *testing.T, world *World, players int) (drafts []events.Draft) {
	const month = 30 * 24 * time.Hour
	end := time.Now().Add(-72 * time.Hour)
	game := &Game{World: world, Director: must(bandit.NewDirector(bandit.Random, bandit.Rules{}, world.Catalog))}
	must(0, game.Play(t.Context(), players, 60, func(turn *Turn) {
		// Four boards a day, and the export ends in the midst of the last players' stay.
		at := end.Add(-month + month/time.Duration(players)*time.Duration(turn.Player) + time.Duration(turn.Number/4)*24*time.Hour + time.Duration(turn.Number%4)*5*time.Minute)
		if at.After(end) {
			return
		}
		board := events.Draft{Player: fmt.Sprint("p", turn.Player), Proposal: fmt.Sprint("b", turn.Number), Time: at}
		board.Time = at.Add(time.Minute)
		then := draftsOf(turn.Response, board)
		board.ID, board.Type, board.Time = board.Proposal, events.QuestProposal, at
		for _, pick := range turn.Board.Picks {
			board.Quests = append(board.Quests, events.Offer{ID: string(pick.ID), Type: string(pick.Type)})
		}
		drafts = append(append(drafts, board), then...)
	}, nil))
	return drafts
}

// importFile imports events as `questlog import` does, from a file of JSON lines.
func (g *liveGame) importFile(drafts []events.Draft) {
	file := must(os.Create(filepath.Join(g.t.TempDir(), "history.jsonl")))
	defer file.Close()
	lines := json.NewEncoder(file)
	for _, draft := range drafts {
		must(0, lines.Encode(draft))
	}
	must(file.Seek(0, io.SeekStart))
	im := importer.Importer{Log: g.Log, Store: g.Store}
	if summary := must(im.Import(g.t.Context(), file.Name(), file)); summary.Sent != len(drafts) {
		g.t.Fatalf("of %d events: %+v", len(drafts), summary)
	}
}
