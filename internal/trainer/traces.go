package trainer

import (
	"context"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/irl"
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
