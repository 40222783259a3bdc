package explore_test

import (
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/events/columnar"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/explore"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/pipeline/warehouse"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

const day = 24 * time.Hour

// The games open on a Saturday, and their exports are imported a year later.
var (
	opening  = time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)
	imported = opening.AddDate(1, 0, 0)
)

// world is a database of its own, filled as ingest fills it.
type world struct {
	*testing.T
	*store
}

type store struct {
	*warehouse.Store
	config   *config.Config
	explorer *explore.Service
	pending  columnar.Batch
	offset   int64
}

func newWorld(t *testing.T, yaml string) *world {
	w := &world{t, &store{Store: embeddedtest.Store(t)}}
	w.explorer = explore.NewService(w.Store, func() *config.Config { return w.config })
	w.configure(yaml)
	return w
}

func (w *world) run(name string, test func(*world)) {
	w.Run(name, func(t *testing.T) { test(&world{t, w.store}) })
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) configure(yaml string) {
	w.Helper()
	var err error
	w.config, err = config.Parse([]byte(yaml), "test.yaml")
	w.must(err)
	lines, err := w.config.Declaration(opening.Add(time.Duration(w.offset)*time.Millisecond - day))
	w.must(err)
	for _, line := range lines {
		w.receive(string(line), imported)
	}
}

func (w *world) receive(line string, at time.Time) {
	w.Helper()
	e, err := events.Decode([]byte(line), at)
	if err != nil {
		w.Fatalf("%s: %v", line, err)
	}
	w.offset++
	w.pending.Append(e, len(e.Player)%2, w.offset)
}

var lines int

// line writes an event. Its fields are JSON without the braces, with ' for ".
func line(player string, at time.Time, kind, fields string, args ...any) string {
	if lines++; fields != "" {
		fields = "," + fmt.Sprintf(strings.ReplaceAll(fields, "'", `"`), args...)
	}
	return fmt.Sprintf(`{"id":"%d","type":%q,"time":%q,"player":%q%s}`, lines, kind, at.Format(time.RFC3339Nano), player, fields)
}

// send imports an event of some time after the opening.
func (w *world) send(player string, after time.Duration, kind, fields string, args ...any) {
	w.Helper()
	w.receive(line(player, opening.Add(after), kind, fields, args...), imported)
}

func (w *world) flush() {
	w.Helper()
	if w.pending.Len() > 0 {
		w.must(w.InsertEvents(w.Context(), &w.pending))
		w.pending.Reset()
		w.must(facts.Reduce(w.Context(), w.Store))
	}
}

// parse takes parameters with nothing escaped.
func parse(query string) (explore.Query, error) {
	values := url.Values{}
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, found := strings.Cut(pair, "="); found {
			values.Add(name, value)
		}
	}
	return explore.ParseQuery(values)
}

func (w *world) query(query string) explore.Query {
	w.Helper()
	w.flush()
	q, err := parse(query)
	w.must(err)
	return q
}

func (w *world) metric(name, query string) *explore.Metric {
	w.Helper()
	m, err := w.explorer.Metric(w.Context(), name, w.query(query))
	w.must(err)
	return m
}

func (w *world) funnel(name, query string) *explore.Funnel {
	w.Helper()
	f, err := w.explorer.Funnel(w.Context(), name, w.query(query))
	w.must(err)
	return f
}

func (w *world) overview() *explore.Overview {
	w.Helper()
	w.flush()
	o, err := w.explorer.Overview(w.Context())
	w.must(err)
	return o
}

func (w *world) near(what string, got *float64, want float64) {
	w.Helper()
	if got == nil && !math.IsNaN(want) {
		w.Errorf("%s is missing, want %v", what, want)
	} else if got != nil && !(math.Abs(*got-want) <= 1e-9*max(1, math.Abs(want))) {
		w.Errorf("%s is %v, want %v", what, *got, want)
	}
}

func (w *world) same(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) says(got any, want string) {
	w.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		w.Errorf("got %v, want it to say %q", got, want)
	}
}

// totals words each group's.
func totals(m *explore.Metric) string {
	words := []string{fmt.Sprint(*m.All.Total)}
	for _, g := range m.Groups {
		words = append(words, fmt.Sprint(g.Group, " ", *g.Total))
	}
	return strings.Join(words, ", ")
}

func players(f explore.Flow) (counts []int) {
	for _, step := range f.Steps {
		counts = append(counts, step.Players)
	}
	return counts
}
