package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

func onePartition(t *testing.T) (*embeddedtest.Broker, *pipeline.Log) {
	t.Helper()
	broker := embeddedtest.StartBroker(t)
	config := broker.Config()
	config.Partitions = 1
	log, err := pipeline.OpenLog(t.Context(), config, embeddedtest.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(log.Close)
	return broker, log
}

func entries(player string, n int) []pipeline.Entry {
	data, _ := events.Draft{ID: "e", Type: "x", Time: time.Unix(1_800_000_000, 0), Player: player}.JSON()
	return slices.Repeat([]pipeline.Entry{pipeline.Valid(player, data)}, n)
}

func appendPlain(t *testing.T, log *pipeline.Log, player string, n int) {
	t.Helper()
	if err := log.Append(t.Context(), entries(player, n)...); err != nil {
		t.Fatal(err)
	}
}

func appendSince(t *testing.T, log *pipeline.Log, since int64, player string, n int) int64 {
	t.Helper()
	offset, err := log.AppendUnlessOvertaken(t.Context(), since, entries(player, n)...)
	if err != nil {
		t.Fatal(err)
	}
	return offset
}

// overtakenFrom says of each record from an offset on whether a reader that starts there finds it overtaken.
func overtakenFrom(t *testing.T, log *pipeline.Log, offset int64) (found []bool) {
	t.Helper()
	err := log.Events.Follow(t.Context(), 0, offset, func(batch *pipeline.Batch) error {
		for _, record := range batch.Records {
			kind, _ := log.Classify(new(events.Event), 0, &record)
			found = append(found, kind == pipeline.Overtaken)
		}
		if batch.Next == batch.End {
			return io.EOF
		}
		return nil
	})
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return found
}

func TestReadersAgreeOnWhatWasOvertakenWhereverTheyStart(t *testing.T) {
	t.Parallel()
	_, log := onePartition(t)
	rng := rand.New(rand.NewPCG(6, 0))
	var (
		want []bool
		// writers has the player of each conditional record.
		writers []string
	)
	for range 150 {
		player, n := fmt.Sprint("p", rng.IntN(4)), 1+rng.IntN(2)
		lost := false
		if rng.IntN(3) == 0 {
			appendPlain(t, log, player, n)
			player = ""
		} else {
			since := max(len(want)-rng.IntN(10), 0)
			lost = slices.Contains(writers[since:], player)
			appendSince(t, log, int64(since), player, n)
		}
		for range n {
			want, writers = append(want, lost), append(writers, player)
		}
	}
	if !slices.Contains(want, true) {
		t.Fatal("no write was overtaken")
	}
	for start := range want {
		if got := overtakenFrom(t, log, int64(start)); !slices.Equal(got, want[start:]) {
			t.Fatalf("from offset %d:\n got %v\nwant %v", start, got, want[start:])
		}
		if got, err := log.WasOvertaken(t.Context(), 0, int64(start)); got != want[start] || err != nil {
			t.Fatalf("offset %d: %v, %v", start, got, err)
		}
	}
}

func TestConditionHoldsAtItsReachAndFailsPastIt(t *testing.T) {
	t.Parallel()
	_, log := onePartition(t)
	appendPlain(t, log, "other", 1)
	appendSince(t, log, 0, "rivalled", 1)
	appendPlain(t, log, "other", pipeline.Reach-2)
	atReach := appendSince(t, log, 0, "alone", 1)
	appendSince(t, log, 1, "rivalled", 1)
	appendSince(t, log, 1, "late", 1)
	for _, start := range []int64{0, atReach} {
		if got := overtakenFrom(t, log, start)[atReach-start:]; !slices.Equal(got, []bool{false, true, true}) {
			t.Errorf("from offset %d: %v", start, got)
		}
	}
}

func TestLookingBackStepsOverWhatRetentionTook(t *testing.T) {
	t.Parallel()
	broker, log := onePartition(t)
	appendPlain(t, log, "other", 5)
	appendSince(t, log, 0, "rivalled", 1)
	start := appendSince(t, log, 0, "alone", 1)
	appendSince(t, log, 0, "rivalled", 1)
	if err := broker.DeleteRecords(log.Events.Name, 0, 5); err != nil {
		t.Fatal(err)
	}
	if got := overtakenFrom(t, log, start); !slices.Equal(got, []bool{false, true}) {
		t.Errorf("%v", got)
	}
}

func TestAReaderInTheWritersProcessIsGivenWhatOthersFetch(t *testing.T) {
	t.Parallel()
	broker, log := onePartition(t)
	config := broker.Config()
	config.Partitions = 1
	other, err := pipeline.OpenLog(t.Context(), config, embeddedtest.Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()

	const writes = 200
	mine := entries("own", 1)
	// read describes every record, up to that of the player "last".
	read := func(follow func(context.Context, int, int64, func(*pipeline.Batch) error) error) (records []string) {
		err := follow(t.Context(), 0, 0, func(batch *pipeline.Batch) error {
			for _, r := range batch.Records {
				records = append(records, fmt.Sprintf("%d %s %s %s %v %v", r.Offset, r.Key, r.Value, r.Headers, r.Time, r.Condition))
				if string(r.Key) == "last" {
					return io.EOF
				}
			}
			return nil
		})
		if !errors.Is(err, io.EOF) {
			t.Error(err)
		}
		return records
	}
	given := make(chan []string, 1)
	go func() { given <- read(log.Events.FollowAsWriter) }()
	rng := rand.New(rand.NewPCG(7, 0))
	for i, end := 0, int64(0); i < writes; i++ {
		writer := log
		if i%25 == 24 {
			writer = other
		} else if err := log.Append(t.Context(), slices.Repeat(mine, 30)...); err != nil {
			t.Fatal(err)
		}
		end = appendSince(t, writer, max(end-rng.Int64N(100), 0), fmt.Sprint("p", rng.IntN(3)), 1+rng.IntN(2))
	}
	appendPlain(t, log, "own", 300)
	appendPlain(t, other, "last", 1) // while the reader waits for its own process to write
	if got, want := <-given, read(other.Events.Follow); !slices.Equal(got, want) {
		t.Errorf("%d records, of which the last is %s; want %d, and %s", len(got), got[len(got)-1], len(want), want[len(want)-1])
	}
}
