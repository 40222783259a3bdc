package importer

import (
	"bytes"
	"cmp"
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
)

// overlap is the sink that leaves out the events which an earlier import stored with more fields, or with fewer.
//
// An event with no id gets one from all its values, so the store cannot know it again once an export has gained or lost a
// column. Two such events are taken for one if they have the same player, type and time, and one has every field of the other.
// A stored event stands for only one of the file's, and for none if the file has it as it is.
type overlap struct {
	*sender

	// stored is the span of the stored events that had no id. It is nil until the file has one too.
	stored *span
	event  events.Event
	// waiting has events in order, from the first that may overlap.
	waiting []waitingEvent
	size    int
	// err is the first failure of a release between two files.
	err error
	// taken has the key of each stored event that one of the file's stands for.
	taken map[uint64]struct{}
}

// span is in Unix milliseconds, with both its ends.
type span struct{ first, last int64 }

type waitingEvent struct {
	line int
	data []byte
	// suspect is set if it had no id, and is within the stored span. The fields below are set only then.
	suspect bool
	sent    int64
	// moment stands for its player and time.
	moment uint64
}

// Each look at the store may read much of it, so it is about many events.
const eventsPerLook, bytesPerLook = 100_000, 32 << 20

const momentSQL = "bitXor(xxHash64(player), toUInt64(toUnixTimestamp64Milli(sent_time)))"

func keyOf(moment uint64, id string) uint64 { return moment*31 + xxhash.Sum64String(id) }

var numberedStart = []byte(`{"id":"` + eventfile.NumberedPrefix)

// Offer implements [eventfile.Sink].
func (o *overlap) Offer(line int, data []byte) (fault, err error) {
	numbered := bytes.HasPrefix(data, numberedStart)
	if numbered && o.stored == nil {
		if err := o.begin(); err != nil {
			return nil, err
		}
	}
	next := waitingEvent{line: line, data: data}
	if numbered && o.stored.first <= o.stored.last && o.event.Decode(data, time.Now()) == nil {
		next.sent = o.event.SentTime.UnixMilli()
		next.moment = xxhash.Sum64String(o.event.Player) ^ uint64(next.sent)
		if next.suspect = next.sent >= o.stored.first && next.sent <= o.stored.last; next.suspect {
			o.taken[keyOf(next.moment, o.event.ID)] = struct{}{}
		}
	}
	if !next.suspect && len(o.waiting) == 0 {
		return o.sender.Offer(line, data)
	}
	if !next.suspect {
		if fault := o.event.Decode(data, time.Now()); fault != nil {
			return fault, nil
		}
	}
	o.waiting, o.size = append(o.waiting, next), o.size+len(data)
	if len(o.waiting) < eventsPerLook && o.size < bytesPerLook {
		return nil, nil
	}
	return nil, o.release()
}

// startFile is the sender's, once the last file's events have gone to it.
func (o *overlap) startFile(name string) {
	o.err = cmp.Or(o.err, o.release())
	o.sender.startFile(name)
}

// finish passes on the last events.
func (o *overlap) finish() error { return cmp.Or(o.err, o.release()) }

func (o *overlap) begin() error {
	var (
		count       uint64
		first, last time.Time
	)
	err := o.im.Store.QueryRow(o.im.Store.Consistent(o.ctx, "event_log"), "SELECT count(), min(sent_time), max(sent_time) FROM event_log WHERE startsWith(id, {prefix:String})",
		clickhouse.Named("prefix", eventfile.NumberedPrefix)).Scan(&count, &first, &last)
	if err != nil {
		return fmt.Errorf("look for earlier imports: %w", err)
	}
	o.Numbered, o.taken, o.stored = true, map[uint64]struct{}{}, &span{first.UnixMilli(), last.UnixMilli()}
	if count == 0 {
		o.stored.last = o.stored.first - 1
	}
	return nil
}

// release passes on the waiting events that are not stored yet in another form.
func (o *overlap) release() error {
	waiting := o.waiting
	if len(waiting) == 0 {
		return nil
	}
	o.waiting, o.size = nil, 0
	same, others, err := o.storedAt(waiting)
	for i := 0; i < len(waiting) && err == nil; i++ {
		w := &waiting[i]
		if w.suspect && len(others[w.moment]) > 0 && o.event.Decode(w.data, time.Now()) == nil && !same[keyOf(w.moment, o.event.ID)] {
			own := fieldsOf(string(o.event.Type), o.event.Session, string(o.event.Extra))
			if j := slices.IndexFunc(others[w.moment], func(s storedEvent) bool { return own.within(s.fields) || s.fields.within(own) }); j >= 0 {
				o.taken[others[w.moment][j].key] = struct{}{}
				others[w.moment] = slices.Delete(others[w.moment], j, j+1)
				o.Overlapping++
				continue
			}
		}
		var fault error
		if fault, err = o.sender.Offer(w.line, w.data); fault != nil {
			err = o.Reject(w.line, w.data, fault)
		}
	}
	return err
}

type storedEvent struct {
	key    uint64
	fields fields
}

// storedAt reads the stored events that had no id, at the moments of some others. It returns
// the keys of those that are taken, and the rest by their moments.
func (o *overlap) storedAt(waiting []waitingEvent) (same map[uint64]bool, others map[uint64][]storedEvent, err error) {
	var moments []byte // too many for a parameter
	within := span{o.stored.last, o.stored.first}
	for _, w := range waiting {
		if w.suspect {
			moments, within = strconv.AppendUint(append(moments, ','), w.moment, 10), span{min(within.first, w.sent), max(within.last, w.sent)}
		}
	}
	ctx := clickhouse.Context(o.im.Store.Consistent(o.ctx, "event_log"), clickhouse.WithSettings(clickhouse.Settings{"max_query_size": 2*len(moments) + 1<<16}))
	rows, err := o.im.Store.Query(ctx, "SELECT "+momentSQL+` AS moment, id, toString(type), session, extra FROM event_log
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
		if _, same[key] = o.taken[key]; !same[key] {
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
