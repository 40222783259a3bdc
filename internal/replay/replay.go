// Package replay reads stored events back from ClickHouse, a range of players at a time, for rebuilds and backtests.
package replay

import (
	"bytes"
	"context"
	"slices"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
	"github.com/questlog/questlog/quest"
)

// MaxEvents is how many of one player's latest events are read, which bounds the memory that a bot can take.
const MaxEvents = 20_000

// Source is where stored players come from.
type Source struct {
	Store  *warehouse.Store
	Config *config.Config
	// Notices, if set, keep out the events of players whose erasure is under way.
	Notices *pipeline.Notices
}

// Player is one id's quest events, in the order of the log.
type Player struct {
	ID     string
	Events []Event
	// Profile is as it is now, since a trait is taken to have held before it was known.
	Profile person.Profile
}

// Event is a stored quest event.
type Event struct {
	bandit.Event
	// Logged is a board as it was logged, for the details that directors do not learn from. It is nil for other events.
	Logged *events.Event
}

// Players passes visit each player who has a quest event, one at a time. Staff are left out.
func (s Source) Players(ctx context.Context, visit func(Player) error) error {
	var current Player
	flush := func() error {
		if len(current.Events) == 0 {
			return nil
		}
		current.Events = current.Events[max(len(current.Events)-MaxEvents, 0):]
		return visit(current)
	}
	scan := Scan{Types: slices.DeleteFunc(slices.Clone(events.Types), func(t events.Type) bool { return quest.KindOf(t) == 0 && t != events.PlayerProfile })}
	err := scan.Each(ctx, s.Store, func(e *events.Event, offset int64) error {
		if s.Config.IsStaff(e.Player) || s.Notices != nil && s.Notices.Erased(e, offset) {
			return nil
		}
		if e.Player != current.ID {
			if err := flush(); err != nil {
				return err
			}
			current = Player{ID: e.Player}
		}
		if e.Type == events.PlayerProfile {
			for _, trait := range e.Numbers {
				current.Profile = current.Profile.With(person.Trait{Name: trait.Name, Value: trait.Value, Time: e.Time.UnixMilli()})
			}
			return nil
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
