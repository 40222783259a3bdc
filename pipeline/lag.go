package pipeline

import (
	"context"
	"time"

	"go.uber.org/zap"
)

// Lag counts the records of the events topic that consumers have yet to finish.
type Lag struct {
	// Total counts each record once, however many consumers still have to read it.
	Total int64
	// ByGroup has the count for each group asked about.
	ByGroup map[Group]int64
}

// EventGroups are all the groups that follow the events topic.
var EventGroups = []Group{IngestGroup, FactsGroup, LearnerGroup}

// Lag measures how far groups are behind. Commits are read before the log's end,
// and ingest commits only after it has moved a record, so a moved record is
// always counted in one place or the other.
func (l *Log) Lag(ctx context.Context, groups ...Group) (Lag, error) {
	positions := map[Group][]Position{}
	for _, group := range groups {
		var err error
		if positions[group], err = l.Events.Positions(ctx, group); err != nil {
			return Lag{}, err
		}
	}
	bounds, err := l.Events.Bounds(ctx)
	if err != nil {
		return Lag{}, err
	}
	return lagBehind(bounds, positions), nil
}

func lagBehind(bounds []Bounds, positions map[Group][]Position) Lag {
	lag := Lag{ByGroup: map[Group]int64{}}
	for p, b := range bounds {
		var worst int64
		for group, committed := range positions {
			done := b.Start
			if p < len(committed) && committed[p].Offset >= 0 {
				done = committed[p].Offset
			}
			behind := max(b.End-done, 0)
			lag.ByGroup[group] += behind
			worst = max(worst, behind)
		}
		lag.Total += worst
	}
	return lag
}

// Settle waits until groups have finished all that is in the log now, moved
// records included. Later writes do not hold it up. With no groups it waits for all.
func (l *Log) Settle(ctx context.Context, groups ...Group) error {
	if len(groups) == 0 {
		groups = EventGroups
	}
	// What ingest moves lands past the present end, so there is a second round.
	if err := l.settle(ctx, IngestGroup); err != nil {
		return err
	}
	return l.settle(ctx, groups...)
}

func (l *Log) settle(ctx context.Context, groups ...Group) error {
	bounds, err := l.Events.awaitBounds(ctx)
	if err != nil {
		return err
	}
	for _, group := range groups {
		for behind, moved := int64(-1), time.Now(); ; {
			var positions []Position
			err := Retry(ctx, l.logger, "Kafka", func() (err error) {
				positions, err = l.Events.Positions(ctx, group)
				return err
			})
			if err != nil {
				return err
			}
			now := lagBehind(bounds, map[Group][]Position{group: positions}).Total
			if now == 0 {
				break
			}
			if now != behind {
				behind, moved = now, time.Now()
			} else if time.Since(moved) > 15*time.Second {
				l.explainWait(ctx, group, now)
				moved = time.Now()
			}
			if err := Sleep(ctx, 20*time.Millisecond); err != nil {
				return err
			}
		}
	}
	return nil
}

// explainWait says why a group's lag stands still. The reducer and the learner take a large backlog in long steps.
func (l *Log) explainWait(ctx context.Context, group Group, lag int64) {
	logger := l.logger.With(zap.String("group", string(group)), zap.Int64("lag", lag))
	if running, err := l.HasMembers(ctx, group); running && err == nil {
		logger.Info("waiting for a consumer to finish its step; if this goes on, see its service's log")
	} else {
		logger.Warn("a consumer is not moving: check that its service is running")
	}
}
