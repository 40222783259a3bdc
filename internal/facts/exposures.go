package facts

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// CountExposures returns about how many each experiment has. It counts once, and the result must not be changed.
func (s *State) CountExposures(ctx context.Context) (map[string]uint64, error) {
	if known := s.exposures.Load(); known != nil {
		return *known, nil
	}
	type count struct {
		Experiment string `ch:"experiment"`
		Exposures  uint64 `ch:"n"`
	}
	found, err := warehouse.SelectShards[count](ctx, s.store, "SELECT experiment, count() AS n FROM "+exposureTable+" WHERE answer = '' GROUP BY experiment")
	if err != nil {
		return nil, fmt.Errorf("list the experiments that have players: %w", err)
	}
	counts := map[string]uint64{}
	for _, c := range slices.Concat(found...) {
		counts[c.Experiment] += c.Exposures
	}
	s.exposures.Store(&counts)
	return counts, nil
}

// ReadExposures returns, in order, the people who have any in some experiments. Unless among is nil it reads only some
// people's, who are in order, and returns each of them.
func (s *State) ReadExposures(ctx context.Context, experiments []string, among []Person) ([]enrol.Person, error) {
	r := exposureReader{texts: map[string]string{}, weights: map[string]*enrol.Weights{}, contexts: map[string]*enrol.Context{}}
	read := func(where string, args ...any) error {
		for _, listed := range splitIDs(append([]string{""}, experiments...)) {
			err := s.store.QueryShards(ctx, memory.DefaultAllocator, r.read, `
				SELECT experiment, player, if(length(ids) > 1, ids, []) AS all_ids, time, received_at, variant, toUInt32(session) AS session_key, context,
					toUInt8(if(from_table, 3, toInt8(answer))) AS kind, toUInt8(source) AS origin, from_game, seen_before,
					numbers.name, numbers.value, numbers.boolean, traits.name, traits.value
				FROM `+exposureTable+` FINAL
				WHERE experiment IN {experiments:Array(String)}`+where+plainArrow+inSmallBlocks, append(args, clickhouse.Named("experiments", listed))...)
			if err != nil {
				return fmt.Errorf("read who was assigned: %w", err)
			}
		}
		return nil
	}
	if among == nil {
		err := read("")
		return r.group(), err
	}
	var ids []string
	for _, p := range among {
		ids = append(ids, p.IDs...)
	}
	slices.Sort(ids)
	lists := splitIDs(ids)
	if len(lists) > 1 && s.hasAtMost(experiments, 2*len(ids)) { // then one query for everyone is the quicker
		if err := read(""); err != nil {
			return nil, err
		}
		lists = nil
	}
	for _, listed := range lists {
		if err := read(" AND player IN {ids:Array(String)}", warehouse.Players{Name: "ids", IDs: listed}); err != nil {
			return nil, err
		}
	}
	found, people := r.group(), make([]enrol.Person, len(among))
	for i, p := range among {
		people[i].IDs = []string{p.ID}
		if at, has := slices.BinarySearchFunc(found, p.ID, func(p enrol.Person, id string) int { return strings.Compare(p.IDs[0], id) }); has {
			people[i] = found[at]
		}
	}
	return people, nil
}

// hasAtMost reports whether some experiments have been counted, and have no more than so many exposures together.
func (s *State) hasAtMost(experiments []string, most int) bool {
	counts := s.exposures.Load()
	if counts == nil {
		return false
	}
	for _, id := range experiments {
		most -= int((*counts)[id])
	}
	return most >= 0
}

// exposureReader keeps one copy of what many exposures have alike.
type exposureReader struct {
	// all has an exposure for each person, who may be there several times.
	all      []enrol.Person
	texts    map[string]string
	weights  map[string]*enrol.Weights
	contexts map[string]*enrol.Context
	key      []byte
}

func (r *exposureReader) read(record arrow.Record) error {
	text := func(name string) *array.String { return warehouse.Column[*array.String](record, name) }
	var (
		id, player, variant, context = text("experiment"), text("player"), text("variant"), text("context")
		at, received                 = times(record, "time"), times(record, "received_at")
		kind, source                 = warehouse.Column[*array.Uint8](record, "kind"), warehouse.Column[*array.Uint8](record, "origin")
		fromGame, seenBefore         = warehouse.Column[*array.Boolean](record, "from_game"), warehouse.Column[*array.Boolean](record, "seen_before")
		session                      = warehouse.Column[*array.Uint32](record, "session_key")
		lists, ids                   = warehouse.Column[*array.List](record, "all_ids"), warehouse.Elements[*array.String](record, "all_ids")
		numbers, traits              = numbersOf(record, "numbers"), numbersOf(record, "traits")
		exposures, ownIDs            = make([]enrol.Exposure, len(at)), make([]string, len(at))
	)
	numbers.booleans = warehouse.Elements[*array.Boolean](record, "numbers.boolean")
	r.all = slices.Grow(r.all, len(at))
	for i := range exposures {
		ownIDs[i] = strings.Clone(player.Value(i))
		x, p := &exposures[i], enrol.Person{IDs: ownIDs[i : i+1 : i+1], Exposures: exposures[i : i+1 : i+1]}
		if from, to := lists.ValueOffsets(i); from < to {
			for p.IDs = nil; from < to; from++ {
				p.IDs = append(p.IDs, strings.Clone(ids.Value(int(from))))
			}
		}
		*x = enrol.Exposure{
			Assignment: experiment.Assignment{
				Experiment: r.text(id.Value(i)), Variant: r.text(variant.Value(i)), Time: int64(at[i]), Received: int64(received[i]), Source: experiment.Source(source.Value(i)),
			},
			Kind: enrol.ExposureKind(kind.Value(i)), FromGame: fromGame.Value(i), SeenBefore: seenBefore.Value(i), Session: session.Value(i), ID: ownIDs[i],
			Logged: enrol.Logged{Context: r.context(context.Value(i)), Traits: r.numbers(traits, i)},
		}
		if x.Kind == enrol.TableRow {
			x.Cells = r.numbers(numbers, i)
		} else {
			x.Weights = r.weightsOf(numbers, i)
		}
		r.all = append(r.all, p)
	}
	return nil
}

// group puts each person's exposures together.
func (r *exposureReader) group() []enrol.Person {
	slices.SortFunc(r.all, func(a, b enrol.Person) int {
		return cmp.Or(strings.Compare(a.IDs[0], b.IDs[0]), strings.Compare(a.Exposures[0].Experiment, b.Exposures[0].Experiment))
	})
	people := r.all[:0]
	for _, p := range r.all {
		if last := len(people) - 1; last >= 0 && people[last].IDs[0] == p.IDs[0] {
			people[last].Exposures = append(people[last].Exposures, p.Exposures...)
		} else {
			people = append(people, p)
		}
	}
	return people
}

// text returns a lasting copy of text from a record.
func (r *exposureReader) text(text string) string {
	shared, known := r.texts[text]
	if !known {
		shared = strings.Clone(text)
		r.texts[shared] = shared
	}
	return shared
}

func (r *exposureReader) context(logged string) *enrol.Context {
	shared, known := r.contexts[logged]
	if !known && logged != "" {
		shared = ContextOf(strings.Clone(logged))
		r.contexts[shared.JSON] = shared
	}
	return shared
}

// ContextOf reads a context from its JSON.
func ContextOf(logged string) *enrol.Context {
	c := &enrol.Context{JSON: logged}
	for name, field := range gjson.Parse(logged).ForEach {
		if value, ok := person.ValueOf(field); ok {
			c.Fields = append(c.Fields, enrol.Field{Name: name.Str, Value: value})
		}
	}
	return c
}

// numberColumns are those of a Nested structure of names and values.
type numberColumns struct {
	lists    *array.List
	names    *array.String
	values   *array.Float64
	booleans *array.Boolean
}

func numbersOf(record arrow.Record, name string) numberColumns {
	return numberColumns{
		lists: warehouse.Column[*array.List](record, name+".name"),
		names: warehouse.Elements[*array.String](record, name+".name"), values: warehouse.Elements[*array.Float64](record, name+".value"),
	}
}

func (r *exposureReader) numbers(c numberColumns, row int) (numbers []enrol.Number) {
	from, to := c.lists.ValueOffsets(row)
	numbers = slices.Grow(numbers, int(to-from))
	for i := int(from); i < int(to); i++ {
		numbers = append(numbers, enrol.Number{Name: r.text(c.names.Value(i)), Value: c.values.Value(i), Boolean: c.booleans != nil && c.booleans.Value(i)})
	}
	return numbers
}

func (r *exposureReader) weightsOf(c numberColumns, row int) *enrol.Weights {
	r.key = r.key[:0]
	for i := range warehouse.Span(c.lists, row) {
		r.key = binary.LittleEndian.AppendUint64(append(append(r.key, c.names.Value(i)...), 0), math.Float64bits(c.values.Value(i)))
	}
	shared, known := r.weights[string(r.key)]
	if !known && len(r.key) > 0 {
		shared = new(enrol.Weights(r.numbers(c, row)))
		slices.SortFunc(*shared, func(a, b enrol.Number) int { return strings.Compare(a.Name, b.Name) })
		r.weights[string(r.key)] = shared
	}
	return shared
}

// ReadLatePlayers returns everyone who played in the last few days of the data, as if their first play then had assigned them to the
// variant "" of an experiment. A few clocks are wrong, so the data end where all but 1% of players last played.
func (s *State) ReadLatePlayers(ctx context.Context, id string, days int) (people []enrol.Person, err error) {
	var last int64
	if err := s.store.QueryRow(ctx, "SELECT quantileExact(0.99)(last) FROM (SELECT toInt64(toInt32(max(day))) AS last FROM player_days WHERE day <= today() GROUP BY player)").Scan(&last); err != nil {
		return nil, fmt.Errorf("find the last day of play: %w", err)
	}
	var rows []struct {
		IDs        []string `ch:"all_ids"`
		Time       int64    `ch:"time"`
		SeenBefore bool     `ch:"seen_before"`
		Context    string   `ch:"context"`
	}
	err = s.store.Select(ctx, &rows, `
		SELECT any(ids) AS all_ids, toUnixTimestamp64Milli(min(stretches.started_at)) AS time, toBool(min(page) > 0 OR min(first_at) < min(stretches.started_at)) AS seen_before,
			argMinIf(stretches.context, stretches.started_at, stretches.context != '') AS context
		FROM `+pageTable+` FINAL
		ARRAY JOIN stretches
		WHERE stretches.started_at >= toDateTime64({since:Int64} * 86400, 3, 'UTC')
		GROUP BY player
		ORDER BY player`, clickhouse.Named("since", last+1-int64(days)))
	if err != nil {
		return nil, fmt.Errorf("find who has played lately: %w", err)
	}
	contexts := exposureReader{contexts: map[string]*enrol.Context{}}
	for _, row := range rows {
		// With no time of receipt they count as imported, so that the data reach only as far as the events do.
		first := enrol.Exposure{Assignment: experiment.Assignment{Experiment: id, Time: row.Time}, SeenBefore: row.SeenBefore, ID: row.IDs[0]}
		first.Context = contexts.context(row.Context)
		people = append(people, enrol.Person{IDs: row.IDs, Exposures: []enrol.Exposure{first}})
	}
	return people, nil
}

// ReadFeedback fills in the text of some remarks.
func (s *State) ReadFeedback(ctx context.Context, remarks []analysis.Remark) error {
	type key struct {
		player string
		time   int64
	}
	texts, players := map[key][]string{}, []string{}
	for _, r := range remarks {
		texts[key{r.Player, r.Time.UnixMilli()}], players = nil, append(players, r.Player)
	}
	err := s.store.QueryArrow(ctx, func(record arrow.Record) error {
		player, text := warehouse.Column[*array.String](record, "player"), warehouse.Column[*array.String](record, "text")
		for i, time := range times(record, "time") {
			if found, wanted := texts[key{player.Value(i), int64(time)}]; wanted {
				texts[key{strings.Clone(player.Value(i)), int64(time)}] = append(found, strings.Clone(text.Value(i)))
			}
		}
		return nil
	}, `SELECT player, remarks.time AS time, remarks.text AS text FROM `+pageTable+` FINAL ARRAY JOIN remarks
		WHERE player IN {players:Array(String)} AND remarks.question = '' ORDER BY text`, clickhouse.Named("players", players))
	if err != nil {
		return fmt.Errorf("read the feedback: %w", err)
	}
	for i, r := range remarks {
		if k := (key{r.Player, r.Time.UnixMilli()}); len(texts[k]) > 0 {
			remarks[i].Text, texts[k] = texts[k][0], texts[k][1:]
		}
	}
	return nil
}
