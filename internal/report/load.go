package report

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
)

const playersQuery = `
	SELECT player, variant, period, excluded, toBool(table_only) AS from_table, toBool(restarted) AS assigned_earlier,
		stray_accepts, quests_ended, longest_session_minutes, context,
		toUnixTimestamp64Milli(assigned_at) AS assigned, toUnixTimestamp64Milli(observed_until) AS horizon,
		mapKeys(assigned_weights) AS weight_names, mapValues(assigned_weights) AS weights,
		metrics.name AS metric_names, metrics.value AS metric_values, metrics.boolean AS booleans, metrics.zero_if_absent AS zeroed,
		quest_types.1 AS types, CAST(quest_types.2, 'Array(Float64)') AS shown,
		CAST(quest_types.3, 'Array(Float64)') AS accepted, CAST(quest_types.4, 'Array(Float64)') AS submitted,
		mapKeys(answers) AS questions, mapValues(answers) AS answer_values,
		mapKeys(traits) AS trait_names, mapValues(traits) AS trait_values, later_traits,
		loose_types, back_only_by[1] AS back_on_day_1, back_only_by[2] AS back_on_day_7,
		arrayMap(t -> toUnixTimestamp64Milli(t), feedback_at) AS remarks
	FROM player_totals` + scopeSQL

// loadPlayers reads the players of a scope, with every metric. The error may be facts.ErrBuilding.
func loadPlayers(ctx context.Context, store *pipeline.Store, s scope) (*population, error) {
	if err := facts.Await(ctx, store); err != nil {
		return nil, err
	}
	l := loader{
		population: &population{
			metrics: table{}, earlier: table{}, answers: table{}, traits: table{}, shown: table{}, accepted: table{}, submitted: table{},
			received: map[[2]string]int{}, variants: map[string]bool{}, failed: map[string]string{}, horizon: time.Now().UTC(),
		},
		before: map[string]int{}, left: map[string]string{}, texts: map[string]string{},
		weights: map[string]map[string]float64{}, contexts: map[string]person.Context{},
	}
	if err := store.QueryArrow(ctx, l.read, s.query(playersQuery), s.arguments()...); err != nil {
		return nil, fmt.Errorf("read the players: %w", err)
	}
	counts := map[string]int{}
	for _, reason := range l.left {
		counts[reason]++
	}
	l.excluded.Staff, l.excluded.Listed, l.excluded.Switched = counts["staff"], counts["listed"], counts["switched"]
	for _, u := range l.units {
		if row, ok := l.before[u.player]; ok {
			u.before = row
		}
	}
	// A fixed order makes every sum of floats come out the same each time.
	slices.SortFunc(l.units, func(a, b *unit) int {
		return cmp.Or(a.assignedAt.Compare(b.assignedAt), cmp.Compare(a.player, b.player), cmp.Compare(a.variant, b.variant))
	})
	for name := range s.Analysis.Metrics {
		if l.metrics[name] == nil {
			l.metrics[name] = &series{numeric: true}
		}
	}
	return l.population, l.loadCustom(ctx, store, s)
}

type loader struct {
	*population
	before map[string]int
	// left has the reason for each player who is left out.
	left map[string]string
	// These hold one copy of what many players have.
	texts    map[string]string
	weights  map[string]map[string]float64
	contexts map[string]person.Context
}

func (l *loader) read(r arrow.Record) error {
	text := func(name string) *array.String { return pipeline.Column[*array.String](r, name) }
	var (
		player, variant, period, excluded = text("player"), text("variant"), text("period"), text("excluded")

		tableOnly, restarted = pipeline.Column[*array.Boolean](r, "from_table"), pipeline.Column[*array.Boolean](r, "assigned_earlier")
		strays, ended        = pipeline.Column[*array.Uint64](r, "stray_accepts"), pipeline.Column[*array.Uint64](r, "quests_ended")
		assigned, horizon    = pipeline.Column[*array.Int64](r, "assigned"), pipeline.Column[*array.Int64](r, "horizon")
		longest, context     = pipeline.Column[*array.Float64](r, "longest_session_minutes"), text("context")
		weights, metrics     = entriesOf(r, "weight_names", "weights"), entriesOf(r, "metric_names", "metric_values")
		booleans, zeroed     = pipeline.Elements[*array.Boolean](r, "booleans"), pipeline.Elements[*array.Boolean](r, "zeroed")
		remarks, remarkTimes = pipeline.Column[*array.List](r, "remarks"), pipeline.Elements[*array.Int64](r, "remarks")
		laterTraits, types   = namesOf(r, "later_traits"), namesOf(r, "loose_types")
		days                 = []names{namesOf(r, "back_on_day_1"), namesOf(r, "back_on_day_7")}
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
		id, name, during := strings.Clone(player.Value(i)), l.text(variant.Value(i)), period.Value(i) == "during"
		reason := excluded.Value(i)
		if reason == "" || reason == "switched" {
			l.variants[name] = true
		}
		if reason != "" {
			l.left[id] = l.text(reason)
			continue
		}

		row, into := l.rows, l.metrics
		if l.rows++; !during {
			l.before[id], into = row, l.earlier
		}
		metrics.each(i, func(j int, metric string) {
			s := into.add(metric, row, metrics.values.Value(j))
			s.numeric = s.numeric || !booleans.Value(j)
			s.zeroIfAbsent = s.zeroIfAbsent || zeroed.Value(j)
		})
		if !during {
			continue
		}

		u := &unit{
			player: id, variant: name, row: row, before: -1, tableOnly: tableOnly.Value(i),
			weights: l.share(weights, i), context: l.context(context.Value(i)), longestSession: longest.Value(i),
		}
		if !u.tableOnly {
			u.assignedAt, l.horizon = time.UnixMilli(assigned.Value(i)).UTC(), time.UnixMilli(horizon.Value(i)).UTC()
		}
		l.units, l.restarted = append(l.units, u), l.restarted || restarted.Value(i)
		l.endedQuests, l.strayAccepts = l.endedQuests+int(ended.Value(i)), l.strayAccepts+int(strays.Value(i))
		for _, t := range tables {
			t.each(i, func(j int, subject string) { t.into.add(subject, row, t.values.Value(j)) })
		}
		laterTraits.each(i, func(_ int, trait string) {
			if l.traits[trait] == nil {
				l.traits[l.text(trait)] = new(series)
			}
		})
		types.each(i, func(_ int, kind string) { l.received[[2]string{l.text(kind), name}]++ })
		for _, day := range days {
			var only []string
			if day.each(i, func(_ int, kind string) { only = append(only, l.text(kind)) }); only != nil {
				u.backOnlyBy = append(u.backOnlyBy, only)
			}
		}
		for j := range pipeline.Span(remarks, i) {
			l.remarks = append(l.remarks, remarkAt{u, time.UnixMilli(remarkTimes.Value(j)).UTC()})
		}
	}
	return nil
}

// text returns a lasting copy of text from a record.
func (l *loader) text(text string) string {
	shared, ok := l.texts[text]
	if !ok {
		shared = strings.Clone(text)
		l.texts[shared] = shared
	}
	return shared
}

func (l *loader) context(logged string) person.Context {
	shared, ok := l.contexts[logged]
	if !ok && logged != "" {
		_ = json.Unmarshal([]byte(logged), &shared) // the reducer wrote it from a Context
		l.contexts[strings.Clone(logged)] = shared
	}
	return shared
}

// share returns row i's weights as a map that all rows with those weights use.
func (l *loader) share(weights entries, i int) map[string]float64 {
	key := make([]byte, 0, 128)
	weights.each(i, func(j int, name string) {
		key = strconv.AppendFloat(append(append(key, name...), 0), weights.values.Value(j), 'b', -1, 64)
	})
	shared, ok := l.weights[string(key)]
	if !ok {
		shared = map[string]float64{}
		weights.each(i, func(j int, name string) { shared[l.text(name)] = weights.values.Value(j) })
		l.weights[string(key)] = shared
	}
	return shared
}
