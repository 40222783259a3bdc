package importer

import (
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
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

	rows  []playerRow
	bytes int
}

func newChanges(ctx context.Context, im *Importer, out *sender) (*changes, error) {
	if err := im.Log.Settle(ctx, pipeline.IngestGroup); err != nil {
		return nil, err
	}
	var players uint64
	var latest time.Time
	err := im.Store.QueryRow(ctx,
		`SELECT uniqExact(player), max(time) FROM event_log WHERE type = 'player_row' AND experiment = {experiment:String}`,
		clickhouse.Named("experiment", im.Experiment)).Scan(&players, &latest)
	if err != nil {
		return nil, fmt.Errorf("read earlier rows: %w", err)
	}
	c := &changes{ctx: ctx, im: im, out: out, at: time.Now(), absent: int(players), earlier: players > 0}
	if next := latest.Add(time.Millisecond); c.at.Before(next) {
		c.at = next
	}
	return c, nil
}

func (c *changes) add(row playerRow) error {
	// A row has no time of its own to show that it is newer than an erasure.
	if _, erased := c.im.Log.Notices().Erasure(row.player); erased {
		c.out.Forgotten++
		return nil
	}
	c.rows = append(c.rows, row)
	if c.bytes += min(len(row.player), events.MaxNameLength) + len(`'', `); c.bytes < lookupBytes {
		return nil
	}
	return c.flush()
}

func (c *changes) close() error {
	if err := c.flush(); err != nil {
		return err
	}
	if c.absent > 0 {
		c.out.Notes = append(c.out.Notes, fmt.Sprintf("players of an earlier table who have no good row in this one keep their values: %d", c.absent))
	}
	return nil
}

func (c *changes) flush() error {
	stored, err := c.stored()
	if err != nil {
		return fmt.Errorf("read earlier rows: %w", err)
	}
	c.absent -= len(stored)
	for _, row := range c.rows {
		if old := stored[row.player]; old != nil && old.has(row) {
			c.out.Unchanged++
		} else if err := c.out.send(row.line, c.event(row)); err != nil {
			return err
		}
	}
	c.rows, c.bytes = c.rows[:0], 0
	return nil
}

// stored returns what earlier rows add up to, for the players in hand.
func (c *changes) stored() (map[string]*playerRow, error) {
	var players []string
	for _, row := range c.rows {
		if c.earlier && len(row.player) <= events.MaxNameLength {
			players = append(players, row.player)
		}
	}
	if len(players) == 0 {
		return nil, nil
	}
	rows, err := c.im.Store.Query(c.ctx, `
		SELECT player, variant, names, numbers, booleans
		FROM event_log
		WHERE player IN {players:Array(String)} AND type = 'player_row' AND experiment = {experiment:String}
		ORDER BY time, id`,
		clickhouse.Named("players", players), clickhouse.Named("experiment", c.im.Experiment))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	stored := make(map[string]*playerRow)
	for rows.Next() {
		var player, variant string
		var names []string
		var numbers []float64
		var booleans []uint8
		if err := rows.Scan(&player, &variant, &names, &numbers, &booleans); err != nil {
			return nil, err
		}
		if stored[player] == nil {
			stored[player] = new(playerRow)
		}
		p := stored[player]
		p.variant = variant
		for i, name := range names {
			p.metrics = append(p.metrics, events.Number{Name: name, Value: numbers[i], Boolean: booleans[i] == 1})
		}
	}
	return stored, rows.Err()
}

// has reports whether sending row would change nothing. In p, a metric's last value counts.
func (p *playerRow) has(row playerRow) bool {
	latest := make(map[string]events.Number, len(p.metrics))
	for _, m := range p.metrics {
		latest[m.Name] = m
	}
	return p.variant == row.variant && !slices.ContainsFunc(row.metrics, func(m events.Number) bool {
		old, ok := latest[m.Name]
		if math.IsNaN(m.Value) {
			return ok && !math.IsNaN(old.Value)
		}
		return old != m
	})
}

func (c *changes) event(row playerRow) []byte {
	metrics := make(object, len(row.metrics))
	for _, m := range row.metrics {
		switch {
		case math.IsNaN(m.Value):
			metrics[m.Name] = "null"
		case m.Boolean:
			metrics[m.Name] = strconv.FormatBool(m.Value == 1)
		default:
			metrics[m.Name] = jsonNumber(m.Value)
		}
	}
	fields := object{
		"type": jsonString(string(events.PlayerRow)), "time": jsonTime(c.at), "player": jsonString(row.player),
		"experiment": jsonString(c.im.Experiment), "variant": jsonString(row.variant), "metrics": string(metrics.encode()),
	}
	content := digestOf(fields.encode())
	fields["id"] = `"row-` + hex.EncodeToString(content[:10]) + `"`
	return fields.encode()
}
