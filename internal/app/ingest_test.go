package app_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/events/columnar"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/ingest"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/pipeline"
)

func plain(id string) string {
	return `{"id":"` + id + `","type":"door_opened","time":"2027-01-09T18:04:11Z","player":"p1","door":{"n":7}}`
}

func zip(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func TestEveryShapeOfBodyIsStored(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	pretty := func(text string) string {
		var out bytes.Buffer
		_ = json.Indent(&out, []byte(text), "", "  ")
		return out.String()
	}
	total := 0
	for body, want := range map[string]int{
		plain("a"):         1,
		pretty(plain("b")): 1,
		"[]":               0,
		pretty("[" + plain("c") + "," + plain("d") + "]"):        2,
		"\uFEFF" + plain("e") + "\r\n\r\n" + plain("f") + "\r\n": 2,
	} {
		if got := apptest.Post[api.Receipt](r, "/v1/events", body); got.Accepted != want || len(got.Rejected) != 0 {
			t.Errorf("%s: %+v", body, got)
		}
		total += want
	}
	if status, answer := r.Do("POST", "/v1/events", zip([]byte(plain("g"))), "Content-Encoding", "gzip"); status != http.StatusOK {
		t.Errorf("gzip: %s", answer)
	}
	r.Settle()
	wantCount(t, r, "events WHERE type = 'door_opened' AND JSONExtractInt(extra, 'door', 'n') = 7", total+1)
	wantCount(t, r, "events", total+1)
}

func TestBadRecordsAmongGoodOnesReachRejects(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	bad := []string{`{"id":"x","player":"p1",`, strings.Replace(plain("u"), "p1", "p\xff", 1), strings.Replace(plain("big"), "7", strings.Repeat("7", 800_000), 1)}
	receipt := apptest.Post[api.Receipt](r, "/v1/events", strings.Join([]string{plain("a"), bad[0], bad[1], plain("b"), bad[2], plain("c")}, "\n"))
	if got := fmt.Sprint(receipt); receipt.Accepted != 3 || !strings.Contains(got, "{1 the event is not valid JSON") ||
		!strings.Contains(got, "{2 the event is not valid UTF-8") || !strings.Contains(got, "{4 the event is 800") {
		t.Errorf("%+v", receipt)
	}
	produce(t, r.Log, 0, []byte(plain("d")), []byte(bad[0]), []byte(bad[1]), nil, []byte(bad[2]), []byte(plain("e")))
	if status, answer := r.Do("POST", "/v1/events", []byte("["+plain("f")+" "+plain("g")+"]")); status != http.StatusBadRequest || !bytes.Contains(answer, []byte("array")) {
		t.Errorf("an array without its comma: %d %s", status, answer)
	}
	r.Settle()
	wantCount(t, r, "events", 5)
	wantCount(t, r, "rejects", 8)
	wantCount(t, r, "rejects WHERE position(raw, unhex('ff')) > 0", 2)
	wantCount(t, r, fmt.Sprintf("rejects WHERE size = %d AND length(raw) = 65536 AND reason LIKE '%%the limit is 65536'", len(bad[2])), 2)
	wantCount(t, r, "rejects WHERE source = 'POST /v1/events, index 1' AND player = 'p1'", 1)
}

func TestRequestLimitsHoldAtAndPastTheirValue(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, "quests: quests.csv"), core...)
	padded := func(text string, size int) []byte { return []byte(text + strings.Repeat(" ", size-len(text))) }
	held := func(n int) []byte { return []byte(`{"player":"p","active":[0` + strings.Repeat(",0", n-1) + `]}`) }
	const short = `{"id":1,"type":"x","time":1,"player":1}` + "\n"
	for _, c := range []struct {
		name, path, encoding string
		body                 func(int) []byte
		limit, past          int
	}{
		{"body", "/v1/events", "", func(n int) []byte { return padded(plain("a"), n) }, ingest.MaxBody, 413},
		{"body after gzip", "/v1/events", "gzip", func(n int) []byte { return zip(padded(plain("a"), n)) }, ingest.MaxBody, 413},
		{"events", "/v1/events", "", func(n int) []byte { return []byte(strings.Repeat(short, n)) }, ingest.MaxEvents, 413},
		{"board request", "/v1/proposals", "", func(n int) []byte { return padded(`{"player":"p"}`, n) }, 1 << 20, 413},
		{"player id", "/v1/proposals", "", func(n int) []byte { return []byte(`{"player":"` + strings.Repeat("p", n) + `"}`) }, 256, 400},
		{"held quests", "/v1/proposals", "", held, 100, 400},
	} {
		r.Settle()
		if status, answer := r.Do("POST", c.path, c.body(c.limit), "Content-Encoding", c.encoding); status != http.StatusOK {
			t.Errorf("%s at its limit: %d %s", c.name, status, answer)
		}
		if status, answer := r.Do("POST", c.path, c.body(c.limit+1), "Content-Encoding", c.encoding); status != c.past || !bytes.Contains(answer, fmt.Append(nil, c.limit)) {
			t.Errorf("%s past its limit: %d %s", c.name, status, answer)
		}
	}
	if status, _ := r.Do("POST", "/v1/events", bytes.Repeat([]byte("["), ingest.MaxBody)); status != http.StatusBadRequest {
		t.Errorf("endless nesting: %d", status)
	}
}

func TestAcceptInTwoBatchesCountsOnceWhileMergesAreStopped(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	if err := r.Stack.Store.Exec(t.Context(), "SYSTEM STOP MERGES event_log"); err != nil {
		t.Fatal(err)
	}
	accept := did("p1", events.QuestAccept, 5, "kill-a", "A")
	send(t, r, events.Draft{ID: "a", Type: events.Assignment, Time: at(0), Player: "p1", Experiment: "x", Variant: "v"}, shown("p1", "A", 0, "kill-a", "kill-b"), accept)
	r.Settle()
	accept.Session = "changed"
	send(t, r, accept)
	r.Settle()
	wantCount(t, r, "event_log WHERE type = 'quest_accept'", 2)
	wantCount(t, r, "events WHERE type = 'quest_accept'", 1)
	wantCount(t, r, "events WHERE session = 'changed'", 0) // the first copy wins
	wantCount(t, r, "quest_offers WHERE fate = 'active'", 1)
	wantCount(t, r, "player_metrics WHERE metric = 'quests_accepted' AND value = 1", 1)
	if got := player(r, "p1"); got.Accepted != 1 {
		t.Errorf("%+v", got)
	}
	built, err := r.Reports().Report(t.Context(), nil, "x", report.Options{})
	if text, _ := json.Marshal(built); err != nil || gjson.GetBytes(text, "metrics.quests_accepted.variants.v.sum").Num != 1 {
		t.Errorf("%v: %s", err, text)
	}

	accept.Time = at(6)
	send(t, r, accept)
	r.Settle()
	wantCount(t, r, "events WHERE type = 'quest_accept'", 2) // an id used again is another event
}

func TestTotalsHoldAfterACrashBetweenInsertAndCommit(t *testing.T) {
	t.Parallel()
	stack := embeddedtest.Start(t)
	// What the killed ingest left: the first 70 of 100 stored in batches of 7, and nothing committed.
	home := stack.Log.Home("p1")
	var stored columnar.Batch
	for i := range 100 {
		data := []byte(plain(fmt.Sprint(i)))
		produce(t, stack.Log, home, data)
		if e, _ := events.Decode(data, time.Now()); i < 70 {
			if stored.Append(e, home, int64(i)); stored.Len() == 7 {
				if err := stack.Store.InsertEvents(t.Context(), &stored); err != nil {
					t.Fatal(err)
				}
				stored.Reset()
			}
		}
	}
	r := apptest.StartOn(t, stack, apptest.Config(t, ""), core...)
	r.Settle()
	wantCount(t, r, "events", 100)
	wantCount(t, r, "(SELECT DISTINCT id FROM events)", 100)
}

func TestAbsurdClocksAndSingleEventsDoNotStall(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	r := apptest.StartOn(t, embeddedtest.Start(t), apptest.Config(t, ""), app.Ingest)
	drafts := []events.Draft{{ID: "1970", Type: "x", Player: "p", Time: time.Unix(0, 0)}, {ID: "2099", Type: "x", Player: "p", Time: epoch.AddDate(73, 0, 0)}}
	for month := range 101 {
		drafts = append(drafts, events.Draft{ID: fmt.Sprint(month), Type: "x", Player: "p", Time: epoch.AddDate(0, -month, 0)})
	}
	send(t, r, drafts...)
	for i := range 5000 {
		send(t, r, events.Draft{ID: fmt.Sprint(i), Type: "single", Player: fmt.Sprint("p", i%50), Time: at(i)})
	}
	if err := r.Log.Settle(t.Context(), pipeline.IngestGroup); err != nil {
		t.Fatal(err)
	}
	wantCount(t, r, "events", 5103)
	wantCount(t, r, "events WHERE toYear(time) IN (1970, 2099)", 2)
	if parts := count(t, r, "system.parts WHERE database = currentDatabase() AND table = 'event_log' AND active"); parts > 50 {
		t.Errorf("the table is in %d parts", parts)
	}
}

func TestASkewedClockIsCorrectedEvenIfTheEventIsMoved(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	fast := time.Now().Add(3 * time.Hour)
	event := events.Draft{ID: "http", Type: "x", Player: "p1", Time: fast.Add(-time.Minute), SentAt: fast}
	send(t, r, event)
	event.ID = "moved"
	produce(t, r.Log, (r.Log.Home("p1")+1)%r.Log.Homes(), encode(event))
	r.Settle()
	wantCount(t, r, "events WHERE dateDiff('second', time, received_at) BETWEEN 59 AND 61 AND sent_time > now() AND JSONLength(extra) = 1", 2)
}

// stamped encodes one record with any timestamp. Given a time.Time that far off, kafka-go would overflow.
func stamped(value []byte, stamp int64) protocol.RawRecordSet {
	record := kmsg.Record{Value: value}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{Magic: 2, FirstTimestamp: stamp, MaxTimestamp: stamp, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, PartitionLeaderEpoch: -1, NumRecords: 1, Records: record.AppendTo(nil)}
	data := sealed(batch)
	return protocol.RawRecordSet{Reader: bytes.NewReader(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))}
}

func TestRecordTimestampsInTheWrongUnitStopNothing(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	client := &kafka.Client{Addr: kafka.TCP(r.Stack.Kafka.Brokers...), Transport: &kafka.Transport{}}
	now, home := time.Now(), r.Log.Home("p1")
	for i, stamp := range []int64{1, now.Unix(), now.UnixMicro(), now.UnixNano()} {
		event := func(id string) []byte {
			return encode(events.Draft{ID: fmt.Sprint(id, i), Type: "x", Time: at(0), SentAt: at(1), Player: "p1"})
		}
		for partition, value := range map[int][]byte{home: event("placed"), (home + 1) % 4: event("moved"), (home + 2) % 4: []byte("junk")} {
			answer, err := client.RawProduce(t.Context(), &kafka.RawProduceRequest{
				Topic: r.Log.Events.Name, Partition: partition, RequiredAcks: kafka.RequireAll, RawRecords: stamped(value, stamp),
			})
			if err != nil {
				t.Fatal(err)
			}
			if answer.Error != nil {
				t.Skip("the broker refuses such timestamps: ", answer.Error)
			}
		}
	}
	r.Settle()
	wantCount(t, r, "events WHERE time = '2026-03-01 12:00:00' AND received_at <= now64()", 8)
	wantCount(t, r, "rejects WHERE received_at <= now64() AND raw = 'junk'", 4)
}
