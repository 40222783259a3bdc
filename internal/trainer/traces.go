package trainer

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline"
)

// covered is true of the events before some offsets. Past the end of the array, a partition has none.
const covered = `offset < {offsets:Array(Int64)}[partition + 1]`

func offsetsParameter(offsets []int64) any {
	return clickhouse.Named("offsets", strings.ReplaceAll(fmt.Sprint(offsets), " ", ","))
}

// storedOffsets returns, for each partition, the offset after the last stored event that training would read.
func storedOffsets(ctx context.Context, store *pipeline.Store, storyID string) ([]int64, error) {
	var rows []struct {
		Partition int32 `ch:"partition"`
		Next      int64 `ch:"next"`
	}
	err := store.Select(ctx, &rows, `
		SELECT partition, max(offset) + 1 AS next FROM event_log
		WHERE type = 'story_action' AND story = {story:String} OR type = 'player_profile'
		GROUP BY partition ORDER BY partition`, clickhouse.Named("story", storyID))
	if err != nil {
		return nil, fmt.Errorf("find the latest events of story %q: %w", storyID, err)
	}
	offsets := []int64{}
	for _, row := range rows {
		offsets = append(append(offsets, make([]int64, int(row.Partition)-len(offsets))...), row.Next)
	}
	return offsets, nil
}

// tracesOfOnePlayer keeps a player who sends without end from crowding the others out of a job.
const tracesOfOnePlayer = "1000"

// readRecords returns, in the order they arrived, the steps that meet one
// condition of the latest traces whose steps meet another.
func readRecords(ctx context.Context, store *pipeline.Store, storyID, steps, traces string, limit int, args ...any) ([]trace.Record, error) {
	query := `
		SELECT player, trace, step, verb, args, at, version, toUnixTimestamp64Milli(least(time, received_at)), "index", offered, variables, seed
		FROM story_actions
		WHERE story = {story:String} AND ` + steps + ` AND (player, trace) IN (
			SELECT player, trace FROM story_actions WHERE story = {story:String} AND ` + steps + `
			GROUP BY player, trace HAVING ` + traces + `
			ORDER BY max(least(time, received_at)) DESC, player, trace
			LIMIT ` + tracesOfOnePlayer + ` BY player LIMIT {limit:UInt64})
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
				Offered: texts(batch.Column(9), i),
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
	}, query, append(args, clickhouse.Named("story", storyID), clickhouse.Named("limit", fmt.Sprint(limit)))...)
	if err != nil {
		return nil, fmt.Errorf("read the traces of story %q: %w", storyID, err)
	}
	return records, nil
}

// readProfiles returns the latest value of each trait of the players who have played a job's story.
func readProfiles(ctx context.Context, store *pipeline.Store, job Job) (irl.Profiles, error) {
	var rows []struct {
		Player string  `ch:"player"`
		Trait  string  `ch:"trait"`
		Value  float64 `ch:"value"`
	}
	err := store.Select(ctx, &rows, `
		SELECT player, toString(name) AS trait, argMax(number, (time, offset)) AS value
		FROM event_log FINAL ARRAY JOIN names AS name, numbers AS number
		WHERE type = 'player_profile' AND `+covered+`
			AND player IN (SELECT player FROM event_log WHERE story = {story:String})
		GROUP BY player, name`, clickhouse.Named("story", job.Story), offsetsParameter(job.Offsets))
	if err != nil {
		return nil, fmt.Errorf("read players' profiles: %w", err)
	}
	profiles := irl.Profiles{}
	for _, row := range rows {
		if profiles[row.Player] == nil {
			profiles[row.Player] = map[string]float64{}
		}
		profiles[row.Player][row.Trait] = row.Value
	}
	return profiles, nil
}
