package report_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/report"
)

func (w *world) blocks(page, language string) (blocks []string) {
	data, err := os.ReadFile("../../docs/" + page)
	w.must(err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(data, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

func TestDocumentedQueriesAndConfigWork(t *testing.T) {
	w := newStorageWorld(t)
	w.declare(-day, strings.Replace(w.blocks("experiments.md", "yaml")[0], "id: shop", "id: playtest", 1))
	for i := range 4 {
		player := fmt.Sprint("p", i)
		w.assign(player, "playtest", []string{"old", "new"}[i%2], 0)
		w.play(player, 0, i, time.Duration(i+1)*time.Minute)
		w.send(player, time.Minute, "purchase", "'session':'0s','price':%d", i)
		w.send(player, time.Minute, "survey_response", "'question':'repeats','value':%d", i+1)
	}
	w.send("p0", day, "session_start", "")
	w.assign("staff:qa", "playtest", "old", 0)
	w.send("p1", time.Minute, "quest_submit", "'session':'0s','quest':'q0'")
	w.send("p1", time.Minute, "feedback", "'text':'The Board is fine'")
	r := w.report("playtest", report.Options{})
	r.is("verdict.[primary,guardrails]", "['gold_spent',['crashes','retention_day_1']]")
	r.is("metrics.[gold_spent.variants.new.sum,bought.variants.new.mean]", "[4,1]")

	// Part of each answer, in the order of the page.
	want := []string{
		"Too early to tell", " new -", "p0 old 0 1 | p1 new 0.333", " new 3 |  old 2", "1 1 | 2 2 | 3 1", "q2 4 0.25 | q1 4 0.5", "1 0.75 | 2 0.5 | 3 0.25",
		"kill 60", "staff:qa staff", "repeats new 0.5 | repeats old 0", "new p1 The Board is fine", "2025-03-01 5 6",
	}
	queries := w.blocks("sql.md", "sql")
	if len(queries) != len(want) {
		t.Fatalf("the page has %d queries, and the test knows %d", len(queries), len(want))
	}
	for i, query := range queries {
		if got := w.rows(query); !strings.Contains(got, want[i]) {
			t.Errorf("%s got %s\nwant %s", query, got, want[i])
		}
	}
	// ClickHouse fails on this comparison where a view declares a String for what is LowCardinality.
	texts := w.rows("SELECT table, arrayStringConcat(groupArray('`' || name || '` = \\'\\''), ' OR ') FROM system.columns WHERE database = currentDatabase() AND type = 'String'" +
		" AND table IN (SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View') GROUP BY table")
	for view := range strings.SplitSeq(texts, " | ") {
		name, empty, _ := strings.Cut(view, " ")
		if err := w.store.Exec(t.Context(), "SELECT count() FROM "+name+" WHERE "+empty); err != nil {
			t.Errorf("%s: %.120s", name, err)
		}
	}
	w.selects(`SELECT uniqExact(table), countIf(comment = '') FROM system.columns WHERE database = currentDatabase() AND table IN (
		'configs', 'experiments', 'quest_offers', 'assignments', 'player_metrics', 'survey_answers', 'feedback', 'experiment_results', 'experiment_history')`, "9 0")
}
