package report

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report/wording"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline/rows"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// LatestTable has the latest report of each experiment.
const LatestTable = "latest_results"

// resultsVersion changes when the same facts and configs would give other reports, which has them all made again.
const resultsVersion = 4

// A basis is what a report follows from.
type basis struct {
	Facts facts.Mark `json:"facts"`
	// Configs is the stamp of all the logged configs, and Design the digest of what they say of this experiment.
	Configs uint64 `json:"configs"`
	Design  uint64 `json:"design"`
	// From is when events begin to count.
	From time.Time `json:"from"`
	// Until is the time from which no event can change the report, and Expires when time alone may have.
	Until   int64     `json:"until"`
	Expires time.Time `json:"expires"`
	// Figures is a hash of the report's, once it is stored.
	Figures uint64 `json:"figures"`
}

// continuesAs reports whether another differs only by facts that versions show.
func (b basis) continuesAs(next basis) bool {
	return b.Design == next.Design && b.Facts.Removals == next.Facts.Removals && b.Facts.Version <= next.Facts.Version
}

// completed returns the basis of a task that was analysed at some time.
func (b basis) completed(t *task, now time.Time) basis {
	b.Until, b.Expires = metric.Forever, now.AddDate(100, 0, 0)
	expire := func(at time.Time) {
		if at.After(now) && at.Before(b.Expires) {
			b.Expires = at
		}
	}
	w := t.design.Window()
	b.From = w.From
	for _, at := range []time.Time{w.From, w.Until, w.Until.Add(analysis.ProvisionalFor)} {
		expire(at)
	}
	for _, at := range t.mayResumeUntil {
		expire(at)
	}
	if r := t.result; r != nil {
		if b.Until = r.Closed(); r.Live && b.Until == metric.Forever || len(t.Failed) > 0 {
			expire(now.Add(liveFor))
		}
		for _, v := range r.Verdict.Variants {
			if v.Reason == analysis.SpendersDoubtful { // the wait ends once players stop joining
				expire(now.Add(liveFor))
			}
		}
		if t.Size() == 0 && r.State == experiment.Running { // a field that it waits for may come
			expire(now.Add(liveFor / 12))
		}
	}
	return b
}

// storedReport is a row of latest_results.
type storedReport struct {
	Experiment string
	Version    uint64
	ComputedAt time.Time
	Basis      basis
	Listing    wording.Listing
	// The rest is not read back.
	Window  experiment.Window
	Zeroed  []string
	report  *wording.Report
	figures []result
}

// maxUndefined is how many experiments that no config has had get their figures stored by a refresh: the largest. Any game can make them up.
const maxUndefined = 50

func (r *refresh) newStored(j *job) *storedReport {
	row := &storedReport{
		Experiment: j.id, Version: r.players.version, ComputedAt: r.now, Basis: j.basis,
		Listing: wording.NewListing(j.id, j.report, j.refusal), Window: j.design.Window(), report: j.report,
	}
	if first := min(len(r.designs.histories)+maxUndefined, len(r.ranks)); first < len(r.ranks) && !slices.Contains(r.ranks[:first], j.id) {
		row.report = nil
	}
	return row
}

func asJSON[T any](value T) []byte {
	data, _ := json.Marshal(value) // it has only text, times and finite numbers
	return data
}

var storedColumns = slices.Concat(
	[]rows.Column[storedReport]{
		rows.Text("experiment", func(r *storedReport) string { return r.Experiment }),
		rows.Unsigned("version", func(r *storedReport) uint64 { return r.Version }),
		rows.Moment("computed_at", func(r *storedReport) int64 { return r.ComputedAt.UnixMilli() }),
		rows.Bytes("basis", func(r *storedReport) []byte { return asJSON(r.Basis) }),
		rows.Bytes("listing", func(r *storedReport) []byte { return asJSON(r.Listing) }),
		rows.MomentOrNull("ends_at", func(r *storedReport) time.Time { return r.Window.Until }),
		rows.Texts("zeroed", func(r *storedReport) []string { return r.Zeroed }),
	},
	rows.Nested("pauses", func(r *storedReport) []experiment.Span { return r.Window.Gaps },
		rows.Moment("from", func(s *experiment.Span) int64 { return s.From.UnixMilli() }),
		rows.Moment("until", func(s *experiment.Span) int64 { return s.Until.UnixMilli() })),
	rows.Nested("figures", func(r *storedReport) []result { return r.figures }, resultColumns...),
)

var resultColumns = []rows.Column[result]{
	rows.Text("section", func(r *result) string { return r.Section }),
	rows.Text("metric", func(r *result) string { return r.Metric }),
	rows.Text("variant", func(r *result) string { return r.Variant }),
	rows.Text("figure", func(r *result) string { return r.Figure }),
	rows.NumberOrNull("value", func(r *result) float64 { return r.Value }),
	rows.Text("text", func(r *result) string { return r.Text }),
}

// readStored returns the stored reports of some experiments, or for nil of all, and under the empty id when all were last found current.
func readStored(ctx context.Context, store *warehouse.Store, ids []string) (map[string]*storedReport, error) {
	var found []struct {
		Experiment string    `ch:"experiment"`
		Version    uint64    `ch:"version"`
		ComputedAt time.Time `ch:"computed_at"`
		Basis      string    `ch:"basis"`
		Listing    string    `ch:"listing"`
	}
	where := ""
	if ids != nil {
		where = " WHERE experiment IN {ids:Array(String)}"
	}
	err := store.Select(ctx, &found, "SELECT experiment, version, computed_at, basis, listing FROM "+LatestTable+" FINAL"+where, clickhouse.Named("ids", append([]string{""}, ids...)))
	if err != nil {
		return nil, fmt.Errorf("read the stored reports: %w", err)
	}
	stored := map[string]*storedReport{}
	for _, row := range found {
		r := &storedReport{Experiment: row.Experiment, Version: row.Version, ComputedAt: row.ComputedAt}
		if json.Unmarshal([]byte(row.Basis), &r.Basis) == nil && json.Unmarshal([]byte(row.Listing), &r.Listing) == nil { // any other is made again
			stored[row.Experiment] = r
		}
	}
	return stored, nil
}

// storeReports makes some reports the latest, but for those that would change nothing.
func (r *refresh) storeReports(ctx context.Context, reports []*storedReport) error {
	batch := rows.NewBatch(LatestTable, storedColumns)
	var replaced []string
	for _, row := range reports {
		var err error
		if row.report != nil {
			row.figures, err = resultsOf(row.report)
		}
		if err != nil {
			return fmt.Errorf("store the results of experiment %q: %w", row.Experiment, err)
		}
		row.Basis.Figures = digestOf(row.figures)
		old := r.stored[row.Experiment]
		if old != nil && old.Basis.Figures == row.Basis.Figures && row.figures != nil {
			if row.ComputedAt = old.ComputedAt; old.Basis.Facts == row.Basis.Facts && old.Basis.Configs == row.Basis.Configs && old.Basis.Design == row.Basis.Design && r.now.Before(old.Basis.Expires) {
				continue
			}
		} else if old != nil && row.Experiment != "" && r.service.keepsInHistory(old, row) {
			replaced = append(replaced, row.Experiment)
		}
		batch.Add(*row)
		row.figures, row.report = nil, nil
	}
	err := keepInHistory(ctx, r.store, replaced)
	if err == nil {
		err = batch.Store(ctx, r.store)
	}
	if err != nil {
		return fmt.Errorf("store the latest reports: %w", err)
	}
	return nil
}

func digestOf(figures []result) uint64 {
	var digest xxhash.Digest
	digest.Reset()
	var room [8]byte
	for _, f := range figures {
		for _, text := range [...]string{f.Metric, f.Variant, f.Figure, f.Text} {
			_, _ = digest.WriteString(text) // it never fails
		}
		_, _ = digest.Write(binary.LittleEndian.AppendUint64(room[:0], math.Float64bits(f.Value)))
	}
	return digest.Sum64()
}
