package demo

import (
	"context"
	"errors"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// The playtest's first and last events, by which a later run knows it.
const (
	markerPlayer = "staff:demo"
	began, ended = "demo_began", "demo_ended"
)

// Claim refuses data that is not the demo's own, since simulated players would
// mix with real ones and the example config would end their experiments. It
// must run before the config is declared. It reports whether the playtest has
// been played; if one was cut short, t takes its dates, so that playing it again sends the same events.
func Claim(ctx context.Context, p *app.Process, t *Playtest) (played bool, err error) {
	if err := p.Store.Migrate(ctx); err != nil {
		return false, err
	}
	var stored, starts, ends uint64
	var end time.Time
	err = p.Store.QueryRow(ctx, `
		SELECT countIf(type != 'questlog.config'), countIf(type = '`+began+`'), countIf(type = '`+ended+`'), anyIf(time, type = '`+began+`')
		FROM event_log`).Scan(&stored, &starts, &ends, &end)
	switch {
	case err != nil:
		return false, err
	case starts > 0:
		t.End = end
	case stored > 0:
		return false, errors.New("there are events here that are not the demo's: give it a folder of its own, as in --data questlog-demo")
	}
	return ends > 0, nil
}

// Played reports whether a store holds the demo's simulated players.
func Played(ctx context.Context, store *warehouse.Store) (played bool, err error) {
	err = store.QueryRow(ctx, "SELECT toBool(count()) FROM event_log WHERE player = '"+markerPlayer+"'").Scan(&played)
	return played, err
}

// mark logs one of the two events, and waits for it and all before it to be stored.
func (t *Playtest) mark(ctx context.Context, log *pipeline.Log, kind events.Type) error {
	entry, err := pipeline.Drafted(events.Draft{ID: string(kind), Type: kind, Time: t.End, Player: markerPlayer})
	if err == nil {
		err = log.Append(ctx, entry)
	}
	if err != nil {
		return err
	}
	return log.Settle(ctx)
}
