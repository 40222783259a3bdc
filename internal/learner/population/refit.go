package population

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/internal/learner/store"
)

const (
	// A refit reads about boardsPerQuest for each of the catalog's, and from fewestBoards to mostBoards, over all the partitions.
	boardsPerQuest           = 300
	fewestBoards, mostBoards = 100_000, 500_000
	// A stored board takes about boardSize bytes, and a player's state keeps up to keptBoards.
	boardSize, keptBoards = 200, 150
	// A player who has been away for longAway is passed over, as long as no more than lookFurther times the players are read for that.
	longAway    = 180 * 24 * time.Hour
	lookFurther = 10
	// Refits that take longer than quickRefit are followed by restFactor times as long without one.
	quickRefit, restFactor = 500 * time.Millisecond, 10
)

// sampled is a player whom a refit learns from.
type sampled struct {
	census *Census
	key    store.Key
	quests state.Quests
	// time is that of their last event.
	time int64
}

// refitStale fits afresh the censuses that need it, from the players on disk. The caller is teaching.
func (p *Population) refitStale(ctx context.Context, censuses []*Census) {
	stale := slices.DeleteFunc(slices.Clone(censuses), func(c *Census) bool { return !p.isStale(c) })
	if len(stale) == 0 {
		return
	}
	started := time.Now()
	p.warn(p.refit(ctx, stale))
	if took := time.Since(started); took > quickRefit && ctx.Err() == nil {
		p.refitAfter = time.Now().Add(restFactor * took)
	}
}

// Refit fits afresh every census that is held.
func (p *Population) Refit(ctx context.Context) (err error) {
	p.asTeacher(ctx, func(censuses []*Census) { err = p.refit(ctx, censuses) })
	return cmp.Or(err, ctx.Err())
}

func (p *Population) refit(ctx context.Context, censuses []*Census) error {
	cfg := p.config.Current()
	p.mu.Lock()
	tallies := p.allTallies()
	p.mu.Unlock()

	var players []sampled
	began := make([]int, len(censuses))
	for i, c := range censuses {
		began[i] = c.queue.restart()
		some, err := c.sample(boardsFor(cfg) / len(tallies))
		if err != nil {
			return err
		}
		players = append(players, some...)
	}
	// The latest come last, so that where quests have changed, they have the last word.
	slices.SortStableFunc(players, func(a, b sampled) int { return cmp.Compare(a.time, b.time) })
	var present time.Time
	if len(players) > 0 { // a few clocks say anything
		present = time.UnixMilli(players[len(players)*9/10].time)
	}
	fresh := map[*Census]*bandit.Census{}
	for _, c := range censuses {
		fresh[c] = bandit.NewCensus(nil)
		fresh[c].Present = present
	}

	var model *bandit.Model
	read, mergeAt := 0, 0
	for _, player := range players {
		if err := ctx.Err(); err != nil {
			return err
		}
		// The censuses are merged more seldom as the model settles.
		if read >= mergeAt {
			for c, census := range fresh {
				tallies[c.players.Number] = census.Tally()
			}
			model, mergeAt = bandit.NewModel(tallies...), read+max(read/8, 50)
		}
		fresh[player.census].Adopt(model)
		boards, err := player.teach(fresh[player.census], cfg)
		if err != nil {
			return err
		}
		read += boards
	}
	for i, c := range censuses {
		c.census, c.changed = fresh[c], true
		c.census.Present = time.Time{}
		c.staff.Store(p.staffOf(cfg))
		defer c.queue.refitted(began[i]) // once the tally is out, as the two are stored together
	}
	p.publish(censuses)
	return nil
}

func boardsFor(cfg *config.Config) int {
	if cfg.Catalog == nil {
		return fewestBoards
	}
	return min(max(boardsPerQuest*cfg.Catalog.Len(), fewestBoards), mostBoards)
}

// sample returns players with about so many boards between them, or all if there are fewer. It prefers those who have played lately.
func (c *Census) sample(boards int) (players []sampled, err error) {
	if err := c.players.Save(); err != nil {
		return nil, err
	}
	var away []sampled
	read, lately := 0, time.Now().Add(-longAway).UnixMilli()
	wanted, wantedAway := boards, boards
	err = c.players.Each(func(key store.Key, quests state.Quests) error {
		player, size := sampled{c, key, quests, quests.Outline().Time()}, min(1+len(quests)/boardSize, keptBoards)
		if read += size; player.time >= lately {
			players, wanted = append(players, player), wanted-size
		} else if wantedAway > 0 {
			away, wantedAway = append(away, player), wantedAway-size
		}
		if wanted <= 0 || read > lookFurther*boards {
			return store.ErrStop
		}
		return nil
	})
	if wanted > boards/2 { // as with an old export
		players = append(players, away...)
	}
	return players, err
}

// teach has a census learn from the player, unless they are staff, and returns how many boards that was.
func (s sampled) teach(census *bandit.Census, cfg *config.Config) (boards int, err error) {
	identity, err := s.census.players.IdentityOf(s.key)
	if identity == nil || cfg.IsStaff(identity.ID) {
		return 0, err
	}
	restored, err := s.quests.Restore()
	if err != nil {
		return 0, err
	}
	defer restored.Release()
	restored.Player.Traits = identity.Profile.Traits()
	census.Learn(&restored.Player)
	return len(restored.Player.Recent()), nil
}
