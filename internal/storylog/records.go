// Package storylog reads stories and their traces from the store, and says how each playthrough ended.
package storylog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// tracesOfOnePlayer keeps a player who sends without end from crowding the others out of a job.
const tracesOfOnePlayer = 1000

// Selection picks the latest traces of a story.
type Selection struct {
	// Steps is a condition on the view story_actions, and Traces one on a trace's steps, as for HAVING. Either may be empty.
	Steps, Traces string
	Args          []any // of the conditions
	Limit         int   // of traces
	OfOnePlayer   int   // is a lower limit than the usual on those of one player, unless it is 0
}

// Records returns the steps of some traces, in the order they arrived.
func Records(ctx context.Context, store *warehouse.Store, storyID string, of Selection) ([]trace.Record, error) {
	steps, traces := cmp.Or(of.Steps, "true"), cmp.Or(of.Traces, "true")
	query := `
		SELECT player, trace, step, verb, args, at, version, toUnixTimestamp64Milli(least(time, received_at)), "index", offered, variables, seed,
			flow, branch, toUnixTimestamp64Milli(received_at)
		FROM story_actions
		WHERE story = {story:String} AND ` + steps + ` AND (player, trace) IN (
			SELECT player, trace FROM story_actions WHERE story = {story:String} AND ` + steps + `
			GROUP BY player, trace HAVING ` + traces + `
			ORDER BY max(least(time, received_at)) DESC, player, trace
			LIMIT ` + fmt.Sprint(cmp.Or(of.OfOnePlayer, tracesOfOnePlayer)) + ` BY player LIMIT {limit:UInt64})
		ORDER BY partition, offset
		SETTINGS output_format_arrow_string_as_string = 1, output_format_arrow_compression_method = 'none'`
	var records []trace.Record
	// Names repeat from step to step. One copy of each also lets go of Arrow's buffers.
	names := map[string]string{}
	text := func(column arrow.Array, i int) string {
		value := column.(*array.String).Value(i)
		name, known := names[value]
		if !known {
			name = strings.Clone(value)
			names[name] = name
		}
		return name
	}
	texts := func(column arrow.Array, i int) (list []string) {
		lists := column.(*array.List)
		for from, to := lists.ValueOffsets(i); from < to; from++ {
			list = append(list, text(lists.ListValues(), int(from)))
		}
		return list
	}
	err := store.QueryArrow(ctx, func(batch arrow.Record) error {
		whole := func(column int) *array.Int64 { return batch.Column(column).(*array.Int64) }
		step, millis, index, variables, seed := whole(2), whole(7), whole(8), batch.Column(10).(*array.String), whole(11)
		for i := range int(batch.NumRows()) {
			r := trace.Record{
				Player: text(batch.Column(0), i), Trace: text(batch.Column(1), i), Step: int(step.Value(i)),
				Command: story.Command{Verb: text(batch.Column(3), i), Args: texts(batch.Column(4), i)},
				At:      text(batch.Column(5), i), Version: text(batch.Column(6), i), Time: time.UnixMilli(millis.Value(i)),
				Offered: texts(batch.Column(9), i), Flow: text(batch.Column(12), i), Branch: text(batch.Column(13), i), Received: time.UnixMilli(whole(14).Value(i)),
			}
			if index.IsValid(i) {
				r.Index = new(int(index.Value(i)))
			}
			if seed.IsValid(i) {
				r.Seed = new(seed.Value(i))
			}
			if object := variables.Value(i); object != "" {
				_ = json.Unmarshal([]byte(object), &r.Variables) // only a number too large to hold fails, and is left out
			}
			records = append(records, r)
		}
		return nil
	}, query, append(slices.Clip(of.Args), clickhouse.Named("story", storyID), clickhouse.Named("limit", fmt.Sprint(of.Limit)))...)
	if err != nil {
		return nil, fmt.Errorf("read the traces of story %q: %w", storyID, err)
	}
	return records, nil
}

// WithBeginnings leaves out the traces whose first steps are gone, if any events have expired, and reports whether any have.
// The rest of such a trace would be replayed from the wrong place. Guests' steps must have been joined to their accounts'.
func WithBeginnings(ctx context.Context, store *warehouse.Store, records []trace.Record) (kept []trace.Record, expired bool, err error) {
	before, err := facts.SealedBefore(ctx, store)
	if err != nil || before.IsZero() {
		return records, false, err
	}
	first := 1 // a game may count its steps from there
	if slices.ContainsFunc(records, func(r trace.Record) bool { return r.Step == 0 }) {
		first = 0
	}
	begun := map[[2]string]bool{}
	for _, r := range records {
		if r.Branch == "" && r.Step == first {
			begun[[2]string{r.Player, r.Trace}] = true
		}
	}
	return slices.DeleteFunc(records, func(r trace.Record) bool { return !begun[[2]string{r.Player, r.Trace}] }), true, nil
}
