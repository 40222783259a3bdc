package population

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/learner/store"
)

const (
	// teachEvery is how often the queues are looked at.
	teachEvery = 50 * time.Millisecond
	// A partition's open boards are learned from as they stand once it has been quiet for
	// settleAnswered, or for settleUnanswered if no accept has come for any of them.
	settleAnswered, settleUnanswered = 200 * time.Millisecond, time.Minute
)

// Run teaches until ctx ends.
func (p *Population) Run(ctx context.Context) {
	ticks := time.NewTicker(teachEvery)
	defer ticks.Stop()
	cfg := p.config.Current()
	for nightly := nextRefit(cfg); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		p.asTeacher(ctx, func(censuses []*Census) {
			if time.Now().After(nightly) {
				for _, c := range censuses {
					c.Refit()
				}
				nightly = nextRefit(cfg)
			} else if current := p.config.Current(); current != cfg {
				cfg, nightly = current, nextRefit(current)
			}
			calm := true
			for _, c := range censuses {
				calm = c.queue.calm() && calm
			}
			if calm && time.Now().After(p.refitAfter) {
				p.refitStale(ctx, censuses)
			}
			// What a refit is about to replace is in no hurry either.
			p.pace.begin(p.Model().Boards() >= settledBoards || !p.Fitted())
			if p.teach(censuses, p.pace.allowVisit); p.pace.allowMerge() {
				p.publish(censuses)
			}
		})
	}
}

// nextRefit keeps to the training schedule. No outside scheduler can refit, so it keeps to the default one if that is off.
func nextRefit(cfg *config.Config) time.Time {
	expression := cfg.Training.Schedule
	if expression == config.ScheduleOff {
		expression = config.DefaultSchedule
	}
	schedule, _ := cron.ParseStandard(expression) // it was checked on loading
	return schedule.Next(time.Now().UTC())
}

// CatchUp brings the model up to date with all that has been folded here, or does what it can before ctx ends.
// A board makes do with a model that is a moment old, but whoever looks should see all that there is to learn.
func (p *Population) CatchUp(ctx context.Context) {
	p.asTeacher(ctx, func(censuses []*Census) {
		// A refit that is given up leaves the next to start again, so this one is not.
		if time.Now().After(p.refitAfter) {
			p.refitStale(context.WithoutCancel(ctx), censuses)
		}
		left := visitsAtOnce * len(censuses)
		p.teach(censuses, func(int) bool {
			left--
			return left > 0 && ctx.Err() == nil
		})
		p.publish(censuses)
	})
}

// Finish learns from what is queued and from the open boards, neither of which is stored. It is for a learner that is stopping.
func (p *Population) Finish(ctx context.Context) {
	p.asTeacher(ctx, func(censuses []*Census) {
		// Where a refit is due anyway, it will read all that was queued.
		censuses = slices.DeleteFunc(censuses, func(c *Census) bool { return c.queue.isStale() })
		p.teach(censuses, func(int) bool { return ctx.Err() == nil })
		for _, c := range censuses {
			c.changed = c.census.Settle() || c.changed
		}
		p.publish(censuses)
	})
}

// Fitted reports whether no census awaits a refit.
func (p *Population) Fitted() bool { return !slices.ContainsFunc(p.censuses(), p.isStale) }

func (p *Population) isStale(c *Census) bool {
	return c.queue.isStale() || c.staff.Load() != p.staffOf(p.config.Current())
}

// teach visits the partitions' players in turn, for as long as allow agrees, which is told how many bytes each had.
func (p *Population) teach(censuses []*Census, allow func(size int) bool) {
	cfg, model := p.config.Current(), p.Model()
	for busy := true; busy; {
		busy = false
		for _, c := range censuses {
			v := c.queue.next()
			if v == nil {
				continue
			}
			size := 0
			if !cfg.IsStaff(v.id) {
				c.census.Adopt(model)
				read, err := c.learn(v)
				p.warn(err)
				size = read
				c.changed, c.lastTaught = true, time.Now()
			}
			if busy = allow(size); !busy {
				return
			}
		}
	}
	for _, c := range censuses {
		if quiet := time.Since(c.lastTaught); quiet > settleUnanswered || quiet > settleAnswered && c.census.Answered() {
			c.changed = c.census.Settle() || c.changed
		}
	}
}

func (p *Population) warn(err error) {
	if err != nil && !errors.Is(err, store.ErrClosed) && !errors.Is(err, context.Canceled) {
		p.logger.Warn("the population did not learn from some players", zap.Error(err))
	}
}

// learn reads a player afresh, and so takes no lock that a request needs. It returns the bytes that it read.
func (c *Census) learn(v *visit) (size int, err error) {
	identity, quests, err := c.players.Read(v.id)
	if identity == nil || err != nil {
		return 0, err
	}
	quests, _, _ = quests.Cut(v.last + 1)
	before, since, _ := quests.Cut(v.first)
	events, err := since.Events()
	if err != nil {
		return 0, err
	}
	restored, err := before.Restore()
	if err != nil {
		return 0, err
	}
	defer restored.Release()
	restored.Player.Traits = identity.Profile.Traits()
	// A board that many more events follow is no longer among the player's recent ones.
	const atOnce = 128
	for some := range slices.Chunk(events, atOnce) {
		some[0].Player = v.hash
		c.census.Apply(&restored.Player, some...)
	}
	return len(quests), nil
}
