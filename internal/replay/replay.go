// Package replay reads players' quest events back from ClickHouse, as directors learn from them.
// Refits and backtests both fold stored players from here.
package replay

import (
	"bytes"
	"context"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/quest"
)

// MaxEvents is how many of one player's latest events are read, which bounds the memory that a bot can take.
const MaxEvents = 20_000

// Source is where stored players come from.
type Source struct {
	Store  *pipeline.Store
	Config *config.Config
	// Notices, if set, keep out the events of players whose erasure is under way.
	Notices *pipeline.Notices
}

// Player is one id's quest events, in the order of the log.
type Player struct {
	ID     string
	Events []Event
}

// Event is a stored quest event.
type Event struct {
	bandit.Event
	// Logged is a board as it was logged, for the details that directors do not learn from. It is nil for other events.
	Logged *events.Event
}

// Players passes visit each selected player who has a quest event, one at a time. Staff are left out.
func (s Source) Players(ctx context.Context, of pipeline.Selection, visit func(Player) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var current Player
	flush := func() error {
		if len(current.Events) == 0 {
			return nil
		}
		current.Events = current.Events[max(len(current.Events)-MaxEvents, 0):]
		err := visit(current)
		if err != nil {
			cancel() // or closing the query would read the rest
		}
		return err
	}
	err := s.Store.ReplayQuests(ctx, of, func(e *events.Event, offset int64) error {
		if quest.KindOf(e.Type) == 0 || s.Config.IsStaff(e.Player) || s.Notices != nil && s.Notices.Erased(e, offset) {
			return nil
		}
		if e.Player != current.ID {
			if err := flush(); err != nil {
				return err
			}
			current = Player{ID: e.Player}
		}
		if len(current.Events) == 2*MaxEvents {
			current.Events = append(current.Events[:0], current.Events[MaxEvents:]...)
		}
		current.Events = append(current.Events, s.convert(e))
		return nil
	})
	if err == nil {
		err = flush()
	}
	return err
}

func (s Source) convert(e *events.Event) Event {
	converted := Event{Event: player.FromEvent(e, s.Config.MaxActive)}
	if converted.Kind == quest.Proposed {
		converted.Logged = &events.Event{Type: e.Type, Time: e.Time, Experiment: e.Experiment, Variant: e.Variant, Extra: bytes.Clone(e.Extra)}
		converted.Logged.Quests = append(converted.Logged.Quests, e.Quests...)
	}
	return converted
}

// Teach has a census learn from all of the player's events.
func (p Player) Teach(census *bandit.Census) *bandit.Player {
	state := new(bandit.Player)
	for _, e := range p.Events {
		census.Apply(state, e.Event)
	}
	census.Settle()
	return state
}

// Boards returns what came of each of the player's boards in the end, by the Key of its event.
func (p Player) Boards() map[uint64]*quest.Board {
	lifecycle := make([]quest.Event, len(p.Events))
	for i, e := range p.Events {
		lifecycle[i] = e.Event.Event
	}
	boards := map[uint64]*quest.Board{}
	for _, b := range new(quest.Ledger).Apply(lifecycle).Boards {
		boards[b.Key] = b
	}
	return boards
}
