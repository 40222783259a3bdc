package importer

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/dataio/eventfile"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// A matcher finds the events that had no id and are stored already, under another.
//
// An event with no id gets one from all its values, so the store cannot know it again once an export has gained or lost a
// column. Two such events are taken for one if they have the same player, type and time, and one has every field of the other.
// A stored event stands for only one candidate, and for none if a candidate has its id.
type matcher struct {
	store *warehouse.Store
	// stored is the span of the stored events that had no id.
	stored span
	// taken has the key of each stored event that stands for a candidate.
	taken map[uint64]struct{}
	event events.Event
}

// span is in Unix milliseconds, with both its ends.
type span struct{ first, last int64 }

type candidate struct {
	line int
	data []byte
	// suspect is set if it had no id, and is within the stored span. The fields below are set only then.
	suspect bool
	sent    int64
	// moment stands for its player and time.
	moment uint64
}

const momentSQL = "bitXor(xxHash64(player), toUInt64(toUnixTimestamp64Milli(sent_time)))"

func keyOf(moment uint64, id string) uint64 { return moment*31 + xxhash.Sum64String(id) }

// StoredAlready reports, for each of some events, whether it had no id in its file, and an import has stored its like under another.
func StoredAlready(ctx context.Context, store *warehouse.Store, all [][]byte) ([]bool, error) {
	isNumbered := func(data []byte) bool { return bytes.Contains(data, []byte(eventfile.NumberedPrefix)) }
	if !slices.ContainsFunc(all, isNumbered) { // a matcher begins by reading every stored id
		return make([]bool, len(all)), nil
	}
	m, err := newMatcher(ctx, store)
	if err != nil {
		return nil, err
	}
	candidates := make([]candidate, len(all))
	for i := range candidates {
		candidates[i].data = all[i]
		m.examine(&candidates[i])
	}
	return m.match(ctx, candidates)
}

func newMatcher(ctx context.Context, store *warehouse.Store) (*matcher, error) {
	var (
		count       uint64
		first, last time.Time
	)
	err := store.QueryRow(store.Consistent(ctx, "event_log"), "SELECT count(), min(sent_time), max(sent_time) FROM event_log WHERE startsWith(id, {prefix:String})",
		clickhouse.Named("prefix", eventfile.NumberedPrefix)).Scan(&count, &first, &last)
	if err != nil {
		return nil, fmt.Errorf("look for earlier imports: %w", err)
	}
	m := &matcher{store: store, stored: span{first.UnixMilli(), last.UnixMilli()}, taken: map[uint64]struct{}{}}
	if count == 0 {
		m.stored.last = m.stored.first - 1
	}
	return m, nil
}

// examine works out whether a candidate is a suspect.
func (m *matcher) examine(c *candidate) {
	if m.stored.first > m.stored.last || m.event.Decode(c.data, time.Now()) != nil || !strings.HasPrefix(m.event.ID, eventfile.NumberedPrefix) {
		return
	}
	c.sent = m.event.SentTime.UnixMilli()
	c.moment = xxhash.Sum64String(m.event.Player) ^ uint64(c.sent)
	if c.suspect = c.sent >= m.stored.first && c.sent <= m.stored.last; c.suspect {
		m.taken[keyOf(c.moment, m.event.ID)] = struct{}{}
	}
}

// match reports which of some candidates, that have been examined, are stored under another id.
func (m *matcher) match(ctx context.Context, candidates []candidate) ([]bool, error) {
	same, others, err := m.storedAt(ctx, candidates)
	if err != nil {
		return nil, err
	}
	stored := make([]bool, len(candidates))
	for i, c := range candidates {
		if !c.suspect || len(others[c.moment]) == 0 || m.event.Decode(c.data, time.Now()) != nil || same[keyOf(c.moment, m.event.ID)] {
			continue
		}
		own := fieldsOf(string(m.event.Type), m.event.Session, string(m.event.Extra))
		j := slices.IndexFunc(others[c.moment], func(s storedEvent) bool { return own.within(s.fields) || s.fields.within(own) })
		if stored[i] = j >= 0; stored[i] {
			m.taken[others[c.moment][j].key] = struct{}{}
			others[c.moment] = slices.Delete(others[c.moment], j, j+1)
		}
	}
	return stored, nil
}

type storedEvent struct {
	key    uint64
	fields fields
}

// storedAt reads the stored events that had no id, at the moments of some others. It returns
// the keys of those that are taken, and the rest by their moments.
func (m *matcher) storedAt(ctx context.Context, candidates []candidate) (same map[uint64]bool, others map[uint64][]storedEvent, err error) {
	var moments []byte // too many for a parameter
	within := span{m.stored.last, m.stored.first}
	for _, c := range candidates {
		if c.suspect {
			moments, within = strconv.AppendUint(append(moments, ','), c.moment, 10), span{min(within.first, c.sent), max(within.last, c.sent)}
		}
	}
	if moments == nil {
		return nil, nil, nil
	}
	ctx = clickhouse.Context(m.store.Consistent(ctx, "event_log"), clickhouse.WithSettings(clickhouse.Settings{"max_query_size": 2*len(moments) + 1<<16}))
	rows, err := m.store.Query(ctx, "SELECT "+momentSQL+` AS moment, id, toString(type), session, extra FROM event_log
		WHERE sent_time BETWEEN fromUnixTimestamp64Milli({first:Int64}) AND fromUnixTimestamp64Milli({last:Int64})
			AND startsWith(id, {prefix:String}) AND moment IN (`+string(moments[1:])+") ORDER BY id LIMIT 1 BY moment, id",
		clickhouse.Named("first", within.first), clickhouse.Named("last", within.last), clickhouse.Named("prefix", eventfile.NumberedPrefix))
	if err != nil {
		return nil, nil, fmt.Errorf("read earlier imports: %w", err)
	}
	defer rows.Close()
	same, others = map[uint64]bool{}, map[uint64][]storedEvent{}
	for rows.Next() {
		var (
			moment                   uint64
			id, kind, session, extra string
		)
		if err := rows.Scan(&moment, &id, &kind, &session, &extra); err != nil {
			return nil, nil, fmt.Errorf("read earlier imports: %w", err)
		}
		key := keyOf(moment, id)
		if _, same[key] = m.taken[key]; !same[key] {
			others[moment] = append(others[moment], storedEvent{key, fieldsOf(kind, session, extra)})
		}
	}
	return same, others, rows.Err()
}

// fields has an event's values by their paths, as text, so that 5 in one export equals "5" in another.
type fields map[string]string

func fieldsOf(kind, session, extra string) fields {
	f := fields{"type": strings.ToLower(kind)}
	if session != "" {
		f["session"] = session
	}
	for name, value := range gjson.Parse(extra).ForEach {
		if !strings.HasPrefix(name.Str, "_") { // those are Questlog's own
			f.add(name.Str, value)
		}
	}
	return f
}

func (f fields) add(path string, value gjson.Result) {
	switch {
	case rawjson.IsEmpty(value):
	case value.IsObject():
		for name, member := range value.ForEach {
			f.add(path+"."+name.Str, member)
		}
	case value.Type == gjson.String:
		f[path] = value.Str
	default:
		f[path] = rawjson.Canonical(value, events.MaxDepth)
	}
}

func (f fields) within(other fields) bool {
	for path, value := range f {
		if theirs, has := other[path]; !has || theirs != value {
			return false
		}
	}
	return true
}
