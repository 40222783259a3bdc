// Package demo plays a simulated playtest against a running Questlog, through
// its HTTP routes, as a game would.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/examples"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
)

const (
	// Experiment is the id of the playtest. It replaces the example config's own, so
	// that a game which starts from that config never counts the simulated players.
	Experiment        = "playtest"
	exampleExperiment = "board-2027"
	// Story is the id of the story that the players also play.
	Story = "anchorhead"
	// Players is twice as many as the Nightingale playtest had, since playtime varies far more than acceptance.
	Players = 500

	storyPlayers = 60
	length       = 12 * 24 * time.Hour
	seed         = 2027
	// atOnce is how many players are in play together.
	atOnce = 24
)

// WriteExamples copies the example config, catalog and stories into dir, unless
// they are there, and returns the config's path.
func WriteExamples(dir string) (string, error) {
	path := filepath.Join(dir, config.DefaultPath)
	err := os.CopyFS(dir, examples.Files)
	if err == nil {
		text, _ := fs.ReadFile(examples.Files, config.DefaultPath) // it was just copied
		err = os.WriteFile(path, demoConfig(text), 0o600)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("write the demo's config: %w", err)
	}
	return path, nil
}

// Playtest is twelve simulated days, which end at End.
type Playtest struct {
	End time.Time
	// Key is the game key, if the service needs one.
	Key string
	// Size, unless it is 0, is the number of players in place of Players.
	Size int
	// clocks has the simulated time of each player who is in play.
	clocks sync.Map
}

// Clock is the part that stamps each simulated player's boards with their own time. It goes before the learner.
func (t *Playtest) Clock(p *app.Process) error {
	p.Clock = func(player string) time.Time {
		if now, simulated := t.clocks.Load(player); simulated {
			return now.(time.Time)
		}
		return time.Now()
	}
	return nil
}

// Play runs the playtest on a process with the example config and the Clock part,
// and returns once all of it is stored and learned from.
func (t *Playtest) Play(ctx context.Context, p *app.Process) error {
	cfg := p.Config.Current()
	if err := t.mark(ctx, p.Log, began); err != nil {
		return err
	}
	game := client.Dial(p.Server.URL, t.Key)
	defer game.Close()
	game.Patience = time.Minute
	ids := make([]string, cmp.Or(t.Size, Players))
	for i := range ids {
		ids[i] = fmt.Sprintf("player-%03d", i+1)
	}
	for _, id := range cfg.Staff {
		ids = append(ids, string(id))
	}

	world := population().World(cfg.Catalog, seed)
	players, playing := errgroup.WithContext(ctx)
	players.SetLimit(atOnce)
	for i, id := range ids {
		rng := rand.New(rand.NewPCG(seed, uint64(i)))
		// They arrive in order over the first nine days, so that each finds a population that has been learned.
		arrival := t.End.Add(-length).Add(time.Duration((float64(i) + rng.Float64()) / float64(len(ids)) * float64(length) * 0.75))
		one := &player{id: id, test: t, game: game, rng: rng, now: arrival.Truncate(time.Second), taste: world.Player(i)}
		players.Go(func() error { return one.live(playing) })
	}
	if err := errors.Join(players.Wait(), t.playStory(ctx, cfg, game, ids[:min(len(ids), storyPlayers)])); err != nil {
		return fmt.Errorf("play the demo: %w", err)
	}
	return t.mark(ctx, p.Log, ended)
}

func (t *Playtest) playStory(ctx context.Context, cfg *config.Config, game *client.Conn, ids []string) error {
	story, err := storyfile.Find(Story, cfg.Stories)
	if err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	for i, scripted := range storyplay.Population(story, "", len(ids), rng) {
		scripted.ID = ids[i]
		start := t.End.Add(-length / 2).Add(time.Duration(i) * time.Hour)
		if err := send(ctx, game, scripted.Events(story, ids[i]+"-story", start, rng)); err != nil {
			return err
		}
	}
	return nil
}

// Train learns models of the story's players, unless there are some, and returns the current ones.
func Train(ctx context.Context, p *app.Process) ([]trainer.Model, error) {
	cfg := p.Config.Current()
	story, err := storyfile.Find(Story, cfg.Stories)
	if err != nil {
		return nil, err
	}
	if models, _, err := trainer.Current(ctx, p.Store, Story); err != nil || len(models) > 0 {
		return models, err
	}
	settings := trainer.Settings{Settings: irl.Settings{GroupBy: []irl.GroupBy{irl.ByEnding, irl.ByStyle}}}
	outcome, err := (&trainer.Trainer{Store: p.Store, IsStaff: cfg.IsStaff}).TrainNow(ctx, story, trainer.Manual, settings)
	if err != nil {
		return nil, fmt.Errorf("train on the demo's traces: %w", err)
	}
	return outcome.Models, nil
}
