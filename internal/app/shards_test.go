package app_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline/warehouse"
	"github.com/questlog/questlog/schemas"
	"github.com/questlog/questlog/test/clickhouse/shards"
)

func TestTwoShardsGiveWhatOneNodeGivesAndShareTheRows(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	cluster, err := shards.Start(t.Context(), 2)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	// ask is an analyst's own tool, which sends no settings.
	ask := func(node int, query string) float64 {
		t.Helper()
		answer, err := cluster.Nodes[node].Query(t.Context(), query)
		if err != nil {
			t.Error(err)
		}
		number, _ := strconv.ParseFloat(answer, 64)
		return number
	}
	sharded := embeddedtest.Connect(t, embeddedtest.Kafka(t), warehouse.ClickHouseConfig{DSN: cluster.Nodes[0].DSN()})
	two := apptest.StartOn(t, sharded, apptest.Config(t, goldAndShop), expiring...)
	one := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, goldAndShop), expiring...)

	const players = 300
	lines, received := play(embeddedtest.Seed(t), players, 3), time.Now()
	for _, half := range [][][]byte{lines[len(lines)/2:], lines[:len(lines)/2]} { // the earlier half comes late
		appendLines(t, one, received, half)
		appendLines(t, two, received, half)
	}
	got := whatStays(t, two, players)
	for what, want := range whatStays(t, one, players) {
		if diff := cmp.Diff(want, got[what]); diff != "" {
			t.Errorf("%s differ:\n%.3000s", what, diff)
		}
	}
	for i, view := range schemas.Views() {
		rows := ask(i%2, "SELECT count() FROM (SELECT * FROM "+view.Name+") WHERE NOT ignore(*)")
		if want := count(t, two, view.Name); int(rows) != want {
			t.Errorf("%s gives an analyst %v rows, and has %d", view.Name, rows, want)
		}
	}
	for table, row := range map[string]string{"event_log": "player, id", "page_facts": "player"} {
		rows := fmt.Sprintf("SELECT uniqExact(%s) FROM %s", row, table)
		if share := ask(0, rows+"_local1") / ask(0, rows); share < 0.4 || share > 0.6 {
			t.Errorf("the first shard has %.0f%% of %s", 100*share, table)
		}
	}
}
