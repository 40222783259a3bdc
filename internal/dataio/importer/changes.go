package importer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/playertable"
	"github.com/questlog/questlog/pipeline"
)

// lookupBytes bounds the ids in one query, well inside ClickHouse's default
// limit of 128 KiB on a parameter, even if every byte needs escaping.
const lookupBytes = 60 << 10

// changes sends the rows of a player table that differ from what is stored.
type changes struct {
	ctx context.Context
	im  *Importer
	out *sender

	// at is the time of every row: now, or just after the last import if its clock ran ahead.
	at time.Time
	// absent counts the stored players whom the table has not named so far.
	absent  int
	earlier bool

	players [][]playertable.Row // a row for each of their variants
	bytes   int
}

func newChanges(ctx context.Context, im *Importer, out *sender) (*changes, error) {
	if err := im.Log.Settle(ctx, pipeline.IngestGroup); err != nil {
		return nil, err
	}
	var players uint64
	var latest time.Time
	err := im.Store.QueryRow(ctx,
		`SELECT uniqExact(player), max(time) FROM event_log WHERE type = 'player_row' AND experiment = {experiment:String}`,
		clickhouse.Named("experiment", im.Players.Experiment)).Scan(&players, &latest)
	if err != nil {
		return nil, fmt.Errorf("read earlier rows: %w", err)
	}
	c := &changes{ctx: ctx, im: im, out: out, at: time.Now(), absent: int(players), earlier: players > 0}
	if next := latest.Add(time.Millisecond); c.at.Before(next) {
		c.at = next
	}
	return c, nil
}

// add takes one player's rows: one for each of their variants.
func (c *changes) add(rows []playertable.Row) error {
	row := rows[0]
	// A row has no time of its own to show that it is newer than an erasure.
	if _, erased := c.im.Log.Notices().Erasure(row.Player); erased {
		c.out.Forgotten++
		return nil
	}
	c.players = append(c.players, rows)
	if c.bytes += len(row.Player) + len(`'', `); c.bytes < lookupBytes {
		return nil
	}
	return c.flush()
}

func (c *changes) close() error {
	if err := c.flush(); err != nil {
		return err
	}
	if c.absent > 0 {
		c.out.Notes = append(c.out.Notes, fmt.Sprintf("players of an earlier table who have no row in this one keep their values: %d", c.absent))
	}
	return nil
}

func (c *changes) flush() error {
	stored, err := c.stored()
	if err != nil {
		return fmt.Errorf("read earlier rows: %w", err)
	}
	c.absent -= len(stored)
	for _, rows := range c.players {
		if old := stored[rows[0].Player]; old != nil && old.has(rows) {
			c.out.Unchanged++
			continue
		}
		for _, row := range rows {
			if err := cmp.Or(c.out.Offer(row.Line, row.Event(c.im.Players.Experiment, c.at))); err != nil {
				return fmt.Errorf("row %d: %w", row.Line, err)
			}
		}
		c.out.Switches += len(rows) - 1
	}
	c.players, c.bytes = c.players[:0], 0
	return nil
}

// storedPlayer is what a player's earlier rows add up to.
type storedPlayer struct {
	metrics []events.Number   // of all rows, in order
	latest  []playertable.Row // the rows of the last table that had the player
	at      time.Time
}

// stored looks up the players in hand.
func (c *changes) stored() (map[string]*storedPlayer, error) {
	if !c.earlier || len(c.players) == 0 {
		return nil, nil
	}
	var players []string
	for _, rows := range c.players {
		players = append(players, rows[0].Player)
	}
	rows, err := c.im.Store.Query(c.ctx, `
		SELECT player, time, variant, names, numbers, booleans
		FROM event_log FINAL
		WHERE player IN {players:Array(String)} AND type = 'player_row' AND experiment = {experiment:String}
		ORDER BY time, id`,
		clickhouse.Named("players", players), clickhouse.Named("experiment", c.im.Players.Experiment))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	stored := make(map[string]*storedPlayer)
	for rows.Next() {
		var row playertable.Row
		var at time.Time
		var names []string
		var numbers []float64
		var booleans []uint8
		if err := rows.Scan(&row.Player, &at, &row.Variant, &names, &numbers, &booleans); err != nil {
			return nil, err
		}
		for i, name := range names {
			row.Metrics = append(row.Metrics, events.Number{Name: name, Value: numbers[i], Boolean: booleans[i] == 1})
		}
		p := stored[row.Player]
		if p == nil {
			p = new(storedPlayer)
			stored[row.Player] = p
		}
		if !at.Equal(p.at) {
			p.at, p.latest = at, nil
		}
		p.latest, p.metrics = append(p.latest, row), append(p.metrics, row.Metrics...)
	}
	return stored, rows.Err()
}

// has reports whether sending a player's rows would change nothing.
func (p *storedPlayer) has(rows []playertable.Row) bool {
	if len(rows) != len(p.latest) {
		return false
	}
	if len(rows) == 1 {
		return covers(playertable.Row{Variant: p.latest[0].Variant, Metrics: p.metrics}, rows[0])
	}
	return !slices.ContainsFunc(rows, func(row playertable.Row) bool {
		return !slices.ContainsFunc(p.latest, func(old playertable.Row) bool { return covers(old, row) })
	})
}

// covers reports whether sending row after p would change nothing. In p, a metric's last value counts.
func covers(p, row playertable.Row) bool {
	latest := make(map[string]events.Number, len(p.Metrics))
	for _, m := range p.Metrics {
		latest[m.Name] = m
	}
	return p.Variant == row.Variant && !slices.ContainsFunc(row.Metrics, func(m events.Number) bool {
		old, ok := latest[m.Name]
		if math.IsNaN(m.Value) {
			return ok && !math.IsNaN(old.Value)
		}
		return old != m
	})
}
