package facts_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/events/columnar"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/pipeline/warehouse"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

var opening = time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

var long = os.Getenv("QUESTLOG_TEST_LONG") == "1"

// size returns how much of something a test does: more in the long form.
func size(usual, full int) int {
	if long {
		return full
	}
	return usual
}

// world is a database of its own, filled as ingest fills it.
type world struct {
	testing.TB
	store   *warehouse.Store
	reports *report.Service
	pending columnar.Batch
	offsets [2]int64
	ids     int
}

func newWorld(tb testing.TB) *world {
	w := &world{TB: tb, store: embeddedtest.Store(tb)}
	w.reports = report.NewService(w.store, nil, embeddedtest.Logger(tb))
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// line makes an event some time after the opening. Its fields are JSON without the braces, with ' for ".
func (w *world) line(player string, after time.Duration, kind, fields string, args ...any) []byte {
	if fields != "" {
		fields = "," + fmt.Sprintf(strings.ReplaceAll(fields, "'", `"`), args...)
	}
	w.ids++
	return fmt.Appendf(nil, `{"id":"%d","type":%q,"time":%d,"player":%q%s}`, w.ids, kind, opening.Add(after).UnixMilli(), player, fields)
}

func (w *world) send(player string, after time.Duration, kind, fields string, args ...any) {
	w.Helper()
	w.receive(w.line(player, after, kind, fields, args...))
}

func (w *world) assign(player, variant string, after time.Duration) {
	w.send(player, after, "assignment", "'experiment':'e','variant':%q", variant)
}

// receive takes an event at the opening, unless it says when it was received.
func (w *world) receive(line []byte) {
	w.Helper()
	e, err := events.Decode(line, opening)
	if err != nil {
		w.Fatalf("%s: %v", line, err)
	}
	w.append(e)
}

func (w *world) append(e *events.Event) {
	partition := int(e.Player[len(e.Player)-1]) % len(w.offsets)
	w.pending.Append(e, partition, w.offsets[partition])
	w.offsets[partition]++
}

func (w *world) flush() {
	w.Helper()
	w.must(w.store.InsertEvents(w.Context(), &w.pending))
	w.pending.Reset()
}

func (w *world) reduce() {
	w.Helper()
	w.flush()
	w.must(facts.Reduce(w.Context(), w.store))
	w.must(w.reports.Refresh(w.Context()))
}

// declare logs a config as loaded some time after the opening.
func (w *world) declare(after time.Duration, yaml string) {
	w.Helper()
	c, err := config.Parse([]byte(yaml), "test.yaml")
	w.must(err)
	lines, err := c.Declaration(opening.Add(after))
	w.must(err)
	for _, line := range lines {
		w.receive(line)
	}
}

// rows returns a query's result with spaces between columns and " | " between rows.
func (w *world) rows(query string) string {
	w.Helper()
	if w.pending.Len() > 0 {
		w.reduce()
	}
	result, err := w.store.QueryFormat(w.Context(), "TabSeparatedRaw", query)
	w.must(err)
	defer result.Close()
	var out bytes.Buffer
	_, err = out.ReadFrom(result)
	w.must(err)
	return strings.NewReplacer("\t", " ", "\n", " | ").Replace(strings.TrimSuffix(out.String(), "\n"))
}

func (w *world) selects(query, want string) {
	w.Helper()
	if got := w.rows(query); got != want {
		w.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// same reports the first row in which two results differ.
func (w *world) same(what, got, want string) {
	w.Helper()
	a, b := strings.Split(got, " | "), strings.Split(want, " | ")
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			w.Errorf("%s, row %d:\n got %s\nwant %s", what, i, a[i], b[i])
			return
		}
	}
	if len(a) != len(b) || want == "" {
		w.Errorf("%s has %d rows, want %d", what, len(a), len(b))
	}
}

// skipIfShort leaves out a test of what the facts say. Those that remain are about how they are stored and read, which shards change.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it does not depend on how the facts are stored")
	}
}
