package web_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/service"
	"github.com/questlog/questlog/internal/service/servicetest"
)

// fillSQL makes players of 100 events: an assignment, then 33 times a board, an accept and a submit.
// They arrive over two days.
const fillSQL = `
INSERT INTO event_log (player, id, sent_time, time, received_at, type, experiment, variant, proposal, quest, quest_ids, quest_types, extra, offset)
WITH intDiv(number, 100) AS p, number %% 100 AS step, intDiv(step + 2, 3) AS board,
    arrayMap(i -> (cityHash64(p, board) + i) %% 100, [0, 1, 2]) AS quests
SELECT concat('p', toString(p)), toString(step), toDateTime64('2026-03-01', 3, 'UTC') + number / 100 AS at, at, now() - number %% 172800,
    if(step = 0, 'assignment', ['quest_submit', 'quest_proposal', 'quest_accept'][step %% 3 + 1]) AS kind,
    if(step = 0, 'test', ''), if(step = 0, ['old', 'new'][p %% 2 + 1], ''),
    if(step %% 3 = 0, '', toString(board)), if(step %% 3 = 1 OR step = 0, '', toString(quests[1])),
    arrayMap(q -> toString(q), if(step %% 3 = 1, quests, [])), arrayMap(q -> toString(q %% 4), if(step %% 3 = 1, quests, [])), '{}', number
FROM numbers(%d)`

// BenchmarkPages loads each page afresh on a log and on one ten times as long: 1 and 10
// million events with QUESTLOG_TEST_LONG=1. It starts with the first visit to a player,
// which also samples the population.
func BenchmarkPages(b *testing.B) {
	small := 100_000
	if os.Getenv("QUESTLOG_TEST_LONG") == "1" {
		small = 1_000_000
	}
	for _, size := range []int{small, 10 * small} {
		b.Run(fmt.Sprint("events=", size), func(b *testing.B) {
			stack, cfg := embeddedtest.Start(b), servicetest.Config(b, twoDirectors)
			if err := stack.Store.Exec(b.Context(), fmt.Sprintf(fillSQL, size)); err != nil {
				b.Fatal(err)
			}
			load := func(b *testing.B, r *servicetest.Running, path string) {
				if status, body := r.Do(http.MethodGet, path, nil, "Cache-Control", "no-cache", "Questlog-Poll", "quick"); status != http.StatusOK {
					b.Fatalf("status %d: %s", status, body)
				}
			}
			b.Run("first-player", func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					load(b, servicetest.StartOn(b, stack, cfg, service.Web), "/player?id=p777")
				}
			})
			r := servicetest.StartOn(b, stack, cfg, service.Web)
			load(b, r, "/player?id=p1")
			for _, page := range [][2]string{{"player", "/player?id=p777"}, {"poll", "/"}, {"quests", "/quests"}, {"experiment", "/experiment"}} {
				b.Run(page[0], func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						load(b, r, page[1])
					}
				})
			}
		})
	}
}
