package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/test/bench"
)

func TestWhatHasExpiredIsInNoFileOfADataFolder(t *testing.T) {
	t.Parallel()
	dir := project(t, playtest+"keep_events: 30d\n")
	var lines strings.Builder
	for text, age := range map[string]int{"an-old-secret": 60, "a-recent-remark": 10} {
		fmt.Fprintf(&lines, `{"id":%q,"type":"chat","player":"p","time":%q,"text":%[1]q}`+"\n", text, time.Now().AddDate(0, 0, -age).Format(time.RFC3339))
	}
	fmt.Fprintf(&lines, `{"id":"b","type":"quest_proposal","player":"p","time":%q,"proposal":"b","quests":[{"id":"kill-01","type":"kill"}]}`+"\n", time.Now().AddDate(0, 0, -60).Format(time.RFC3339))
	must(t, os.WriteFile(filepath.Join(dir, "chat.jsonl"), []byte(lines.String()), 0o600))
	questlog(t, dir, "import", "chat.jsonl")
	if said := questlog(t, dir, "expire"); !strings.Contains(said, "2 events and 0 rejects from before") || len(filesHolding(t, dir, "an-old-secret")) == 0 {
		t.Errorf("before anything was deleted, expire said %q", said)
	}
	questlog(t, dir, "expire", "--now")
	if files := filesHolding(t, dir, "an-old-secret"); len(files) > 0 {
		t.Errorf("the expired text is in %q", files)
	}
	if got := questlog(t, dir, "sql", "SELECT (SELECT groupArray(id) FROM events WHERE player = 'p'), count() FROM player_days"); got != "['a-recent-remark']\t2" {
		t.Errorf("the events and the days played are %s", got)
	}
	if _, said, _ := try(dir, nil, "export"); !strings.Contains(said, "not a whole copy") {
		t.Errorf("export said %q", said)
	}

	// The log still starts at 0, but a learner with no state of its own must not take it for whole.
	snapshots, _ := filepath.Glob(filepath.Join(dir, "questlog-data/kafka/partitions/questlog-snapshots-*"))
	for _, path := range append(snapshots, filepath.Join(dir, "questlog-data/players")) {
		must(t, os.RemoveAll(path))
	}
	url := spawn(t, dir, nil, "questlog", "up", "--listen", "127.0.0.1:0").await(`"url": "([^"]+)"`)
	if _, answer := keyed(t, "", "GET", url+"/v1/players/p", ""); !strings.Contains(answer, `"boards":1`) {
		t.Errorf("the learner has lost the expired board: %s", answer)
	}
}

// BenchmarkExpiry gives the bytes that ClickHouse holds for an event, with all that is made of it, before and after it expires.
func BenchmarkExpiry(b *testing.B) {
	count := bench.Scaled(2_000_000)
	for b.Loop() {
		dir := project(b, playtest+"keep_events: 30d\n")
		var file bytes.Buffer
		for _, line := range bench.Telemetry(count, count/500) {
			file.Write(append(line, '\n'))
		}
		must(b, os.WriteFile(filepath.Join(dir, "events.jsonl"), file.Bytes(), 0o600))
		size := func() float64 {
			for table := range strings.FieldsSeq(questlog(b, dir, "sql", "SELECT DISTINCT table FROM system.parts WHERE active AND bytes_on_disk > 10000")) {
				questlog(b, dir, "sql", "OPTIMIZE TABLE "+table+" FINAL")
			}
			b.Log(questlog(b, dir, "sql", "SELECT groupArray((table, bytes_on_disk)) FROM system.parts WHERE active AND bytes_on_disk > 10000"))
			bytes, err := strconv.ParseFloat(questlog(b, dir, "sql", "SELECT sum(bytes_on_disk) FROM system.parts WHERE active"), 64)
			must(b, err)
			return bytes / float64(count)
		}
		questlog(b, dir, "import", "events.jsonl")
		b.ReportMetric(size(), "kept-B/event")
		questlog(b, dir, "expire", "--now")
		b.ReportMetric(size(), "expired-B/event")
	}
}
