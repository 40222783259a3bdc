package learner

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/questlog/questlog/pipeline"
)

func TestBacklogGivesEachPlayersRecordsTogetherAndInOrder(t *testing.T) {
	var (
		b       backlog
		rng     = rand.New(rand.NewPCG(1, 1))
		players []string
		want    = map[string][]pipeline.Record{}
		raw     int
	)
	for offset := range 30_000 {
		id := fmt.Sprint("p", rng.IntN(300))
		r := pipeline.Record{Offset: int64(offset), Time: time.UnixMilli(rng.Int64N(1e12)).UTC(), Value: []byte(id + strings.Repeat("x", rng.IntN(900)))}
		if offset%7 == 0 {
			r.Headers = []kafka.Header{{Key: "a", Value: []byte(id)}, {Key: "b", Value: []byte{}}}
		}
		b.add(id, &r)
		players, want[id], raw = append(players, id), append(want[id], r), raw+len(r.Value)
	}
	if b.size() > raw/3 {
		t.Errorf("%d bytes that repeat take %d", raw, b.size())
	}
	got, last := map[string][]pipeline.Record{}, ""
	for r := range b.drain() {
		id := players[r.Offset]
		if id != last && got[id] != nil {
			t.Fatalf("%s comes up again at offset %d", id, r.Offset)
		}
		got[id], last = append(got[id], *r), id
	}
	if !reflect.DeepEqual(got, want) || b.size() != 0 {
		t.Errorf("the records changed, or %d bytes are left", b.size())
	}
}

func TestBacklogKeepsAnUnknownTimeUnknown(t *testing.T) {
	var b backlog
	b.add("p", &pipeline.Record{})
	var times []time.Time
	for r := range b.drain() {
		times = append(times, r.Time)
	}
	if len(times) != 1 || times[0] != (time.Time{}) {
		t.Errorf("the times are %v", times)
	}
}
