package report

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
)

// A unit is a counted player in one variant: a row of player_totals.
type unit struct {
	player, variant string
	// row finds the unit's values in a series, and before those of its previous 14 days, or is -1.
	row, before int
	// assignedAt is zero for a player known only from a table.
	assignedAt time.Time
	// weights are those logged with the assignment, if any. Units share the map.
	weights   map[string]float64
	tableOnly bool
	context   person.Context
	// longestSession is in minutes.
	longestSession float64
}

// A series holds one metric's values for the rows that have any.
type series struct {
	rows   []int32
	values []float64
	// numeric is false if every value is a boolean.
	numeric bool
	// zeroIfAbsent gives 0 to a player whose events never mention the metric.
	zeroIfAbsent bool
}

// table holds series by name.
type table map[string]*series

func (t table) add(name string, row int, value float64) *series {
	s := t[name]
	if s == nil {
		s = new(series)
		t[strings.Clone(name)] = s
	}
	s.rows, s.values = append(s.rows, int32(row)), append(s.values, value)
	return s
}

// total adds up a table of counts.
func (t table) total() (n int) {
	for _, s := range t {
		for _, v := range s.values {
			n += int(v)
		}
	}
	return n
}

// population is an experiment's players. Its size follows them, not their events.
type population struct {
	// units is in order of assignment.
	units []*unit
	rows  int

	metrics, earlier, answers, traits table
	// These three are by quest type.
	shown, accepted, submitted table
	remarks                    []remarkAt

	// variants has those of excluded players too.
	variants                    map[string]bool
	excluded                    Excluded
	joinedAnother, strayAccepts int
	// endedQuests counts the accepted quests that were submitted, were abandoned or expired.
	endedQuests int
	// horizon is how far the data reach.
	horizon   time.Time
	restarted bool
	// failed has the cause for each metric whose SQL failed.
	failed map[string]string
}

type remarkAt struct {
	unit *unit
	time time.Time
}

// scope says which players and events a report covers. A zero time is no limit.
type scope struct {
	Experiment         string
	Start, From, Until time.Time
	Gaps               []gap
	Paired             bool
	Staff              []config.ID
	Analysis           config.Analysis
}

type gap struct{ From, Until time.Time }

const scopeSQL = `(experiment = {experiment:String}, from = {from:String}, to = {to:String}, paired = {paired:Bool}, overrides = {overrides:String})`

// InPlayerOrder makes ClickHouse finish each player before it reads on. Otherwise it would
// hold every event until the last was read. A block that it reads must be well under the
// limit on bytes: past it, an imported table of players takes minutes where it took a second.
// The last two settings turn off rewrites that gain nothing here, and take a third of the planning.
const InPlayerOrder = `
	SETTINGS optimize_aggregation_in_order = 1, max_block_size = 2048, aggregation_in_order_max_block_bytes = 8000000,
		optimize_and_compare_chain = 0, query_plan_merge_expressions = 0`

// parameters are those of player_totals and window_events, as names and values.
func (s scope) parameters() [][2]string {
	limit := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.RFC3339Nano)
	}
	overrides, _ := json.Marshal(config.Declaration{Staff: slices.Concat(s.Staff, s.Analysis.Excluded), Analysis: s.Analysis}) // it was logged as JSON
	return [][2]string{
		{"experiment", s.Experiment}, {"from", limit(s.From)}, {"to", limit(s.Until)}, {"paired", strconv.FormatBool(s.Paired)}, {"overrides", string(overrides)},
	}
}

func (s scope) arguments() (named []any) {
	for _, p := range s.parameters() {
		named = append(named, clickhouse.Named(p[0], p[1]))
	}
	return named
}

func (s scope) totalsSQL() string {
	var parts []string
	for _, p := range s.parameters() {
		parts = append(parts, p[0]+" = "+literal(p[1]))
	}
	return "player_totals(" + strings.Join(parts, ", ") + ")"
}

func (s scope) metricsSQL() string {
	return "(SELECT experiment, variant, player, assigned_at, m.name AS metric, m.value AS value FROM " + s.totalsSQL() +
		" ARRAY JOIN metrics AS m WHERE period = 'during' AND excluded = '' AND NOT isNaN(m.value))"
}

const playersQuery = `
	SELECT player, variant, period, excluded, toBool(table_only) AS from_table, toBool(joined_another) AS moved_on,
		toInt64(stray_accepts) AS strays, toUnixTimestamp64Milli(assigned_at) AS assigned,
		toInt64(quests_ended) AS ended, longest_session_minutes,
		mapKeys(assigned_weights) AS weight_names, mapValues(assigned_weights) AS weights,
		metrics.name AS metric_names, metrics.value AS metric_values, metrics.boolean AS booleans, metrics.zero_if_absent AS zeroed,
		quest_types.1 AS types, CAST(quest_types.2, 'Array(Float64)') AS shown,
		CAST(quest_types.3, 'Array(Float64)') AS accepted, CAST(quest_types.4, 'Array(Float64)') AS submitted,
		mapKeys(answers) AS questions, mapValues(answers) AS answer_values,
		mapKeys(traits) AS trait_names, mapValues(traits) AS trait_values,
		arrayMap(t -> toUnixTimestamp64Milli(t), feedback_at) AS remarks
	FROM player_totals` + scopeSQL + InPlayerOrder

func loadPlayers(ctx context.Context, store *pipeline.Store, s scope) (*population, error) {
	l := loader{
		population: &population{
			metrics: table{}, earlier: table{}, answers: table{}, traits: table{},
			shown: table{}, accepted: table{}, submitted: table{}, variants: map[string]bool{}, failed: map[string]string{},
		},
		before: map[string]int{}, staff: map[string]bool{}, weights: map[string]map[string]float64{},
	}
	if err := store.QueryArrow(ctx, l.read, playersQuery, s.arguments()...); err != nil {
		return nil, fmt.Errorf("read the players: %w", err)
	}
	l.excluded.Staff = len(l.staff)
	for _, u := range l.units {
		if row, ok := l.before[u.player]; ok {
			u.before = row
		}
	}
	// A fixed order makes every sum of floats come out the same each time.
	slices.SortFunc(l.units, func(a, b *unit) int {
		return cmp.Or(a.assignedAt.Compare(b.assignedAt), cmp.Compare(a.player, b.player), cmp.Compare(a.variant, b.variant))
	})
	l.horizon = time.Now()
	return l.population, l.loadCustom(ctx, store, s)
}

type loader struct {
	*population
	before  map[string]int
	staff   map[string]bool
	weights map[string]map[string]float64
}

func (l *loader) read(r arrow.Record) error {
	var (
		player, variant    = column[*array.String](r, "player"), column[*array.String](r, "variant")
		period, excluded   = column[*array.String](r, "period"), column[*array.String](r, "excluded")
		tableOnly, movedOn = column[*array.Boolean](r, "from_table"), column[*array.Boolean](r, "moved_on")
		strays, assigned   = column[*array.Int64](r, "strays"), column[*array.Int64](r, "assigned")
		ended, longest     = column[*array.Int64](r, "ended"), column[*array.Float64](r, "longest_session_minutes")
		weights            = entriesOf(r, "weight_names", "weights")
		metrics            = entriesOf(r, "metric_names", "metric_values")
		booleans, zeroed   = elements[*array.Boolean](r, "booleans"), elements[*array.Boolean](r, "zeroed")
		remarks            = column[*array.List](r, "remarks")
		remarkTimes        = elements[*array.Int64](r, "remarks")
	)
	tables := []struct {
		entries
		into table
	}{
		{entriesOf(r, "types", "shown"), l.shown}, {entriesOf(r, "types", "accepted"), l.accepted},
		{entriesOf(r, "types", "submitted"), l.submitted},
		{entriesOf(r, "questions", "answer_values"), l.answers}, {entriesOf(r, "trait_names", "trait_values"), l.traits},
	}
	for i := range int(r.NumRows()) {
		id, during := strings.Clone(player.Value(i)), period.Value(i) == "during"
		name := strings.Clone(variant.Value(i))
		if excluded.Value(i) == "staff" {
			l.staff[id] = true
			continue
		}
		l.variants[name] = true
		if excluded.Value(i) != "" {
			if during {
				l.excluded.Switched++
			}
			continue
		}

		row, into := l.rows, l.metrics
		if l.rows++; !during {
			l.before[id], into = row, l.earlier
		}
		for j := range span(metrics.list, i) {
			s := into.add(metrics.names.Value(j), row, metrics.values.Value(j))
			s.numeric = s.numeric || !booleans.Value(j)
			s.zeroIfAbsent = s.zeroIfAbsent || zeroed.Value(j)
		}
		if !during {
			continue
		}

		u := &unit{player: id, variant: name, row: row, before: -1, tableOnly: tableOnly.Value(i), weights: l.share(weights, i)}
		if !u.tableOnly {
			u.assignedAt = time.UnixMilli(assigned.Value(i)).UTC()
		}
		u.longestSession = longest.Value(i)
		l.units = append(l.units, u)
		l.endedQuests += int(ended.Value(i))
		l.strayAccepts += int(strays.Value(i))
		if movedOn.Value(i) {
			l.joinedAnother++
		}
		for _, t := range tables {
			for j := range span(t.list, i) {
				t.into.add(t.names.Value(j), row, t.values.Value(j))
			}
		}
		for j := range span(remarks, i) {
			l.remarks = append(l.remarks, remarkAt{u, time.UnixMilli(remarkTimes.Value(j)).UTC()})
		}
	}
	return nil
}

// share returns row i's weights as a map that all rows with those weights use.
func (l *loader) share(weights entries, i int) map[string]float64 {
	var key []byte
	for j := range span(weights.list, i) {
		key = strconv.AppendFloat(strconv.AppendQuote(key, weights.names.Value(j)), weights.values.Value(j), 'b', -1, 64)
	}
	shared, ok := l.weights[string(key)]
	if !ok {
		shared = map[string]float64{}
		for j := range span(weights.list, i) {
			shared[strings.Clone(weights.names.Value(j))] = weights.values.Value(j)
		}
		l.weights[string(key)] = shared
	}
	return shared
}

// spread returns a series by row, with NaN where a row has no value.
func (p *population) spread(s *series) []float64 {
	values := slices.Repeat([]float64{math.NaN()}, p.rows)
	if s == nil {
		return values
	}
	if s.zeroIfAbsent {
		for _, u := range p.units {
			if !u.tableOnly {
				values[u.row] = 0
			}
		}
	}
	for i, row := range s.rows {
		values[row] = s.values[i]
	}
	return values
}

func (s *series) hasValues() bool {
	return s != nil && slices.ContainsFunc(s.values, func(v float64) bool { return !math.IsNaN(v) })
}
