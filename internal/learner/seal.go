package learner

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/pipeline/rows"
	"github.com/questlog/questlog/pipeline/warehouse"
	"github.com/questlog/questlog/schemas"
)

// State depends on the order of the log. So what is sealed is not just the old events, but all of an id's up to its last old one.

// sealedPlayer is an id's state, and how far into its events that goes.
type sealedPlayer struct {
	*state.Whole
	lastOffset, lastReceived int64
}

// has reports whether an event is in the state.
func (p *sealedPlayer) has(e *events.Event, offset int64) bool {
	return offset <= p.lastOffset && e.ReceivedAt.UnixMilli() <= p.lastReceived
}

// foldedTypes are those of the events that make up one id's state. Aliases reach two ids, and never expire.
var foldedTypes = slices.DeleteFunc(slices.Clone(events.Types), func(t events.Type) bool { return !state.Folds(t) || t == events.Alias })

// refolder makes players' state again, from what is sealed and the stored events that follow it.
type refolder struct {
	store   *warehouse.Store
	config  *config.Config
	notices *pipeline.Notices
}

// stream passes visit events player by player, and a player's in the order of the log.
type stream func(visit func(e *events.Event, offset int64) error) error

// inRange passes visit, in order, every id of the scan's range that has a sealed state or an event, and returns how many events it folded.
// It leaves out the events for which skip, unless it is nil, is true.
func (r refolder) inRange(ctx context.Context, scan replay.Scan, skip func(id string, offset int64) bool, visit func(*sealedPlayer) error) (folded int64, err error) {
	scan.Types = foldedTypes
	sealed := r.sealed(ctx, "player >= {from:String} AND ({before:String} = '' OR player < {before:String})", clickhouse.Named("from", scan.From), clickhouse.Named("before", scan.Before))
	return r.each(sealed, func(visit func(*events.Event, int64) error) error { return scan.Each(ctx, r.store, visit) }, skip, visit)
}

// ofScanned is inRange for some ids whose events have been read already.
func (r refolder) ofScanned(ctx context.Context, ids []string, stored [][]history.Event, visit func(*sealedPlayer) error) (folded int64, err error) {
	sealed := r.sealed(ctx, "player IN {ids:Array(String)}", clickhouse.Named("ids", ids))
	return r.each(sealed, func(visit func(*events.Event, int64) error) error { return replay.EachOf(stored, foldedTypes, visit) }, nil, visit)
}

func (r refolder) each(sealed iter.Seq2[*sealedPlayer, error], stored stream, skip func(id string, offset int64) bool, visit func(*sealedPlayer) error) (folded int64, err error) {
	// The sealed states are asked for only after the events have been, so they have any that expire in between.
	nextSealed, stop := iter.Pull2(sealed)
	defer stop()
	var (
		ahead, current *sealedPlayer
		// begun is current as it was sealed.
		begun sealedPlayer
	)
	// advance finishes the ids before one, or all if it is empty, and returns the sealed state of that one if it has any.
	advance := func(id string) (found *sealedPlayer, err error) {
		for passed := current; ; passed, ahead = ahead, nil {
			if passed != nil {
				err = visit(passed)
			}
			if ahead == nil && err == nil {
				ahead, err, _ = nextSealed()
			}
			switch {
			case err != nil, ahead == nil, id != "" && ahead.Identity.ID > id:
				return nil, err
			case ahead.Identity.ID == id:
				found, ahead = ahead, nil
				return found, nil
			}
		}
	}
	err = stored(func(e *events.Event, offset int64) (err error) {
		if r.notices.Erased(e, offset) || skip != nil && skip(e.Player, offset) {
			return nil
		}
		if current == nil || e.Player != current.Identity.ID {
			if current, err = advance(e.Player); err != nil {
				return err
			} else if current == nil {
				current = &sealedPlayer{Whole: state.NewWhole(&state.Identity{ID: e.Player, AfterErasure: r.erasedAt(e.Player)}, ""), lastOffset: -1}
			}
			begun = *current
		}
		if begun.has(e, offset) {
			return nil
		}
		folded++
		current.lastOffset, current.lastReceived = max(current.lastOffset, offset), max(current.lastReceived, e.ReceivedAt.UnixMilli())
		return current.Fold(e, r.config.MaxActive)
	})
	if err == nil {
		_, err = advance("")
	}
	return folded, err
}

func (r refolder) erasedAt(id string) int64 { return erasures{r.notices}.ErasedAt(id) }

// sealed yields the states of the ids that meet a condition in order, but for those whose erasure is under way.
func (r refolder) sealed(ctx context.Context, condition string, args ...any) iter.Seq2[*sealedPlayer, error] {
	return func(yield func(*sealedPlayer, error) bool) {
		if err := r.readSealed(ctx, func(p *sealedPlayer) bool { return yield(p, nil) }, condition, args); err != nil {
			yield(nil, fmt.Errorf("read the sealed players: %w", err))
		}
	}
}

func (r refolder) readSealed(ctx context.Context, more func(*sealedPlayer) bool, condition string, args []any) error {
	ctx, cancel := context.WithCancel(r.store.Consistent(ctx, schemas.SealedPlayers))
	found, err := r.store.Query(ctx, `SELECT last_offset, toUnixTimestamp64Milli(last_received), state FROM `+schemas.SealedPlayers+` FINAL
		WHERE `+condition+` ORDER BY player`, args...)
	if err != nil {
		cancel()
		return err
	}
	defer found.Close()
	defer cancel() // first, or closing would read the rest
	for found.Next() {
		p, packed := &sealedPlayer{Whole: new(state.Whole)}, ""
		if err := found.Scan(&p.lastOffset, &p.lastReceived, &packed); err != nil {
			return err
		}
		if err := p.UnmarshalBinary([]byte(packed)); err != nil {
			return err
		}
		if p.Identity.AfterErasure >= r.erasedAt(p.Identity.ID) && !more(p) {
			return nil
		}
	}
	return found.Err()
}

// sealedAtOnce is how many ids' state is held in memory.
const sealedAtOnce = 20_000

// Seal makes sure that a rebuild never again needs the stored events that meet a condition in SQL. It may be repeated.
func Seal(ctx context.Context, log *pipeline.Log, store *warehouse.Store, cfg *config.Config, condition string) error {
	for after := ""; ; {
		var page []struct {
			Player string `ch:"player"`
			Last   int64  `ch:"last"`
		}
		err := store.Select(store.Consistent(ctx, "event_log"), &page, fmt.Sprintf(`SELECT player, max(offset) AS last FROM event_log
			WHERE %s AND type IN {types:Array(String)} AND player > {after:String} GROUP BY player ORDER BY player LIMIT %d`, condition, sealedAtOnce),
			clickhouse.Named("types", replay.TypeNames(foldedTypes)), clickhouse.Named("after", after))
		if err != nil || len(page) == 0 {
			return err
		}
		after = page[len(page)-1].Player
		scan, last := replay.Scan{Range: replay.Range{From: page[0].Player, Before: after + "\x00"}}, map[string]int64{}
		for _, row := range page {
			last[row.Player], scan.BeforeOffset = row.Last, max(scan.BeforeOffset, row.Last+1)
		}
		if err := sealRange(ctx, log, refolder{store, cfg, log.Notices()}, scan, last); err != nil {
			return fmt.Errorf("seal what directors know: %w", err)
		}
	}
}

type sealedRow struct {
	*sealedPlayer
	version uint64
	packed  []byte
}

var sealedColumns = []rows.Column[sealedRow]{
	rows.Text("player", func(r *sealedRow) string { return r.Identity.ID }),
	rows.Unsigned("version", func(r *sealedRow) uint64 { return r.version }),
	rows.Moment("erased_at", func(r *sealedRow) int64 { return time.Unix(0, r.Identity.AfterErasure).UnixMilli() }),
	rows.Integer("last_offset", func(r *sealedRow) int64 { return r.lastOffset }),
	rows.Moment("last_received", func(r *sealedRow) int64 { return r.lastReceived }),
	rows.Bytes("state", func(r *sealedRow) []byte { return r.packed }),
}

// sealRange seals some ids, each up to its last offset.
func sealRange(ctx context.Context, log *pipeline.Log, r refolder, scan replay.Scan, last map[string]int64) error {
	batch, version := rows.NewBatch(schemas.SealedPlayers, sealedColumns), uint64(time.Now().UnixNano())
	beyond := func(id string, offset int64) bool {
		limit, listed := last[id]
		return !listed || offset > limit
	}
	_, err := r.inRange(ctx, scan, beyond, func(p *sealedPlayer) error {
		if _, listed := last[p.Identity.ID]; !listed {
			return nil
		}
		packed, err := p.MarshalBinary()
		batch.Add(sealedRow{p, version, packed})
		return err
	})
	if err != nil {
		return err
	}
	if err := errors.Join(batch.Store(ctx, r.store), log.ReadNotices(ctx)); err != nil {
		return err
	}
	// An erasure that came meanwhile may have looked for these rows too soon.
	var erased []string
	for id := range last {
		if (erasures{log.Notices()}).ErasedAt(id) != r.erasedAt(id) {
			erased = append(erased, id)
		}
	}
	return r.store.Erase(r.store.Consistent(ctx), schemas.SealedPlayers, warehouse.IsListed("player"), pipeline.Fingerprints(erased))
}
