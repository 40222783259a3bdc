package trainer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/pipeline"
)

// ratings keeps players' style traits up to date. It starts, and takes up new styles, with the players of the
// latest traces. After that a player is rated whenever they play.
type ratings struct {
	*Service
	trainedAt time.Time // of the latest job that has been seen
	raters    map[string]*rater
	offsets   []int64 // before which every step has been seen
}

func (s *Service) keepRating(ctx context.Context) error {
	r := &ratings{Service: s}
	for {
		var busy bool
		var looked, rated time.Duration
		err := pipeline.Retry(ctx, s.logger, "Kafka and ClickHouse", func() error {
			began := time.Now()
			if err := r.look(ctx); err != nil {
				return err
			}
			looked, busy = time.Since(began), false
			for _, rater := range r.raters {
				if len(rater.waiting) > 0 {
					if err := rater.rateSome(ctx); err != nil {
						return err
					}
				}
				busy = busy || len(rater.waiting) > 0
			}
			rated = time.Since(began)
			return nil
		})
		// Rating takes at most half of a core.
		if err == nil && busy {
			err = pipeline.Sleep(ctx, rated)
		} else if err == nil {
			err = pipeline.Sleep(ctx, max(rated, s.pause(looked)))
		}
		if err != nil {
			return err
		}
	}
}

// look finds new styles, and the players who have played since the last look.
func (r *ratings) look(ctx context.Context) error {
	var trainedAt time.Time
	if err := r.Trainer.Store.QueryRow(ctx, `SELECT max(trained_at) FROM training_log`).Scan(&trainedAt); err != nil {
		return fmt.Errorf("look for new models: %w", err)
	}
	isNews := !trainedAt.Equal(r.trainedAt)
	if !isNews && len(r.raters) == 0 {
		return nil
	}
	positions, err := r.log.Events.Positions(ctx, pipeline.IngestGroup)
	if err != nil {
		return err
	}
	offsets := make([]int64, len(positions))
	for i, p := range positions {
		offsets[i] = max(0, p.Offset)
	}
	for _, rater := range r.raters {
		if !slices.Equal(offsets, r.offsets) {
			if err := rater.addSince(ctx, r.offsets); err != nil {
				return err
			}
		}
	}
	if r.offsets = offsets; isNews {
		if err := r.loadStyles(ctx); err != nil {
			return err
		}
		r.trainedAt = trainedAt
	}
	return nil
}

func (r *ratings) loadStyles(ctx context.Context) error {
	var rows []struct {
		Story string `ch:"story"`
		Job   string `ch:"job"`
	}
	store := r.Trainer.Store
	if err := store.Select(ctx, &rows, `SELECT story, job FROM models WHERE current AND group_by = 'style' GROUP BY story, job HAVING count() > 1`); err != nil {
		return fmt.Errorf("find the stories that have styles: %w", err)
	}
	raters := map[string]*rater{}
	for _, row := range rows {
		old := r.raters[row.Story]
		if old != nil && old.job == row.Job {
			raters[row.Story] = old
			continue
		}
		next := &rater{store: store, log: r.log, job: row.Job}
		models, digest, err := Current(ctx, store, row.Story)
		if err == nil {
			next.story, err = storylog.LoadTrained(ctx, store, row.Story, digest)
		}
		if _, lasting := errors.AsType[*failure](err); lasting || errors.Is(err, storylog.ErrNoStory) || errors.Is(err, storylog.ErrDigestChanged) {
			r.logger.Error("the styles of a story's players will not be logged", zap.String("story", row.Story), zap.Error(err))
			continue
		} else if err != nil {
			return err
		}
		if next.styles = bySlot(models)[modelSlot{by: irl.ByStyle}]; len(next.styles) < 2 {
			continue
		}
		if old != nil {
			next.waiting = old.waiting
		}
		if err := next.addLatest(ctx); err != nil {
			return err
		}
		raters[row.Story] = next
	}
	r.raters = raters
	return nil
}
