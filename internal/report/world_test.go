package report_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/events/columnar"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/report/wording"
	"github.com/questlog/questlog/pipeline/warehouse"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

var opening = time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

// world is a database of its own, filled as ingest fills it.
type world struct {
	testing.TB
	store   *warehouse.Store
	reports *report.Service
	pending columnar.Batch
	offset  int64
}

// parallelUnlessShort starts a test of what reports say, which -short leaves out.
func parallelUnlessShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it is not about storage")
	}
	t.Parallel()
}

// newWorld starts such a test.
func newWorld(t *testing.T) *world {
	parallelUnlessShort(t)
	return openWorld(t)
}

// newStorageWorld starts a test of how reports are read and stored.
func newStorageWorld(t *testing.T) *world {
	t.Parallel()
	return openWorld(t)
}

func openWorld(tb testing.TB) *world {
	store := embeddedtest.Store(tb)
	return &world{TB: tb, store: store, reports: report.NewService(store, nil, embeddedtest.Logger(tb))}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) receive(line []byte, at time.Time) {
	w.Helper()
	e, err := events.Decode(line, at)
	if err != nil {
		w.Fatalf("%s: %v", line, err)
	}
	w.offset++
	w.pending.Append(e, 0, w.offset)
}

func (w *world) flush() {
	w.Helper()
	if w.pending.Len() > 0 {
		w.must(w.store.InsertEvents(w.Context(), &w.pending))
		w.pending.Reset()
		w.must(facts.Reduce(w.Context(), w.store))
	}
}

// send adds an event some time after the opening. Its fields are JSON without the braces, with ' for ".
func (w *world) send(player string, after time.Duration, kind, fields string, args ...any) {
	w.Helper()
	if fields != "" {
		fields = "," + fmt.Sprintf(strings.ReplaceAll(fields, "'", `"`), args...)
	}
	// Ids run against the order of sending, so that nothing can lean on them.
	w.receive(fmt.Appendf(nil, `{"id":"%d","type":%q,"time":%q,"player":%s%s}`,
		1e9-w.offset, kind, opening.Add(after).Format(time.RFC3339Nano), gjson.AppendJSONString(nil, player), fields), opening)
}

func (w *world) assign(player, experiment, variant string, after time.Duration) {
	w.send(player, after, "assignment", "'experiment':%q,'variant':%q", experiment, variant)
}

// play shows a board of three quests at the start of a session, and accepts some of them.
func (w *world) play(player string, after time.Duration, accepts int, length time.Duration) {
	w.send(player, after, "quest_proposal", "'session':'%v','proposal':'%[1]v','quests':[{'id':'q0','type':'kill'},{'id':'q1','type':'build'},{'id':'q2','type':'kill'}]", after)
	for q := range accepts {
		w.send(player, after, "quest_accept", "'session':'%v','proposal':'%[1]v','quest':'q%d'", after, q)
	}
	for beat := 25 * time.Minute; beat < length; beat += 25 * time.Minute {
		w.send(player, after+beat, "session_heartbeat", "'session':'%v'", after)
	}
	w.send(player, after+length, "session_end", "'session':'%v'", after)
}

func (w *world) config(yaml string) *config.Config {
	w.Helper()
	c, err := config.Parse([]byte(yaml), "test.yaml")
	w.must(err)
	return c
}

// declare logs a config as loaded some time after the opening.
func (w *world) declare(after time.Duration, yaml string) {
	w.Helper()
	lines, err := w.config(yaml).Declaration(opening.Add(after))
	w.must(err)
	for _, line := range lines {
		w.receive(line, opening)
	}
}

// built is a report, with its JSON to check by the names that users see.
type built struct {
	testing.TB
	*wording.Report
	json string
}

func (w *world) report(experiment string, o report.Options) built {
	w.Helper()
	return w.reportWith(nil, experiment, o)
}

func (w *world) reportWith(given *config.Config, experiment string, o report.Options) built {
	w.Helper()
	w.flush()
	r, err := w.reports.Report(w.Context(), given, experiment, o)
	w.must(err)
	var out bytes.Buffer
	w.must(r.WriteJSON(&out))
	b := built{w.TB, r, out.String()}
	if text := b.text() + b.markdown(); strings.Contains(text, "NaN") || strings.Contains(text, "%!") {
		w.Errorf("the report is garbled:\n%s", text)
	}
	return b
}

func (b built) text() string {
	var out strings.Builder
	_ = b.WriteText(&out)
	return out.String()
}

func (b built) markdown() string {
	var out strings.Builder
	_ = b.WriteMarkdown(&out)
	return out.String()
}

func (b built) near(path string, want float64) {
	b.Helper()
	if got := gjson.Get(b.json, path); got.Type != gjson.Number || math.Abs(got.Num-want) > 1e-9 {
		b.Errorf("%s = %q, want %.15g", path, got.Raw, want)
	}
}

// is compares compact JSON, with ' for ". A figure that is left out is "".
func (b built) is(path, want string) {
	b.Helper()
	if got := gjson.Get(b.json, path).Get("@ugly").Raw; got != strings.ReplaceAll(want, "'", `"`) {
		b.Errorf("%s = %s, want %s", path, got, want)
	}
}

func (b built) warns(words string) {
	b.Helper()
	if !slices.ContainsFunc(b.Warnings, func(w string) bool { return strings.Contains(w, words) }) {
		b.Errorf("no warning says %q: %q", words, b.Warnings)
	}
}

// rows returns a query's result with spaces between columns and " | " between rows.
func (w *world) rows(query string) string {
	w.Helper()
	if w.flush(); w.reports != nil {
		w.must(w.reports.Refresh(w.Context()))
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

// same reports the first line in which two reports' JSON differs.
func (b built) same(want built) {
	b.Helper()
	got := strings.Split(b.json, "\n")
	for i, line := range strings.Split(want.json, "\n") {
		if got[i] != line {
			b.Errorf("the report has\n%s\nin place of\n%s", strings.Join(got[max(i-8, 0):i+1], "\n"), line)
			return
		}
	}
}
