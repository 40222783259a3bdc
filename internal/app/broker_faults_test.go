package app_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

// cluster is kfake with its controls at hand, to act out what only a replicated Kafka does.
func cluster(t *testing.T, brokers, partitions int) (*kfake.Cluster, pipeline.KafkaConfig) {
	t.Helper()
	c, err := kfake.NewCluster(kfake.NumBrokers(brokers))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c, pipeline.KafkaConfig{Brokers: c.ListenAddrs(), Partitions: partitions, SessionTimeout: 6 * time.Second}
}

func startOn(t *testing.T, config pipeline.KafkaConfig) *apptest.Running {
	t.Helper()
	return apptest.StartOn(t, embeddedtest.Connect(t, config, embeddedtest.ClickHouse(t)), apptest.Config(t, "quests: quests.csv"), core...)
}

func TestLeadersAndCoordinatorsMoveWithoutLoss(t *testing.T) {
	t.Parallel()
	c, config := cluster(t, 3, 6)
	r := startOn(t, config)
	for i := range 30 {
		if i%10 == 5 {
			c.ShufflePartitionLeaders()
			c.RehashCoordinators()
		}
		send(t, r, events.Draft{ID: "x", Type: "x", Time: epoch, Player: fmt.Sprint("p", i)})
		board(r, fmt.Sprintf(`{"player":"p%d","id":"b"}`, i))
	}
	r.Settle()
	wantCount(t, r, "events", 60)
}

// sealed encodes a batch with its length and checksum.
func sealed(batch kmsg.RecordBatch) []byte {
	batch.Length = int32(49 + len(batch.Records))
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

func TestScanStepsOverABatchThatCompactionEmptied(t *testing.T) {
	t.Parallel()
	c, config := cluster(t, 1, 1)
	log := embeddedtest.Connect(t, config, embeddedtest.ClickHouse(t)).Log
	for i := range 3 {
		if _, err := log.Snapshots.Produce(t.Context(), 0, pipeline.Record{Key: fmt.Append(nil, i), Value: []byte("x")}); err != nil {
			t.Fatal(err)
		}
	}
	empty := sealed(kmsg.RecordBatch{Magic: 2, ProducerID: -1})
	c.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		fetch := request.(*kmsg.FetchRequest)
		if asked := fetch.Topics[0]; asked.Topic != log.Snapshots.Name || asked.Partitions[0].FetchOffset != 0 {
			return nil, nil, false
		}
		answer := fetch.ResponseKind().(*kmsg.FetchResponse)
		answer.Topics = []kmsg.FetchResponseTopic{{Topic: log.Snapshots.Name, Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 3, RecordBatches: empty}}}}
		return answer, nil, true
	})
	var keys string
	err := log.Snapshots.Scan(t.Context(), 0, func(b *pipeline.Batch) error {
		for _, record := range b.Records {
			keys += string(record.Key)
		}
		return nil
	})
	if keys != "12" || err != nil {
		t.Errorf("read %q, %v", keys, err)
	}
}

func TestLossIsReportedEvenIfTheGroupsOffsetsHaveExpired(t *testing.T) {
	t.Parallel()
	c, config := cluster(t, 1, 1)
	log := embeddedtest.Connect(t, config, embeddedtest.ClickHouse(t)).Log
	for i := range 10 {
		produce(t, log, 0, []byte(plain(fmt.Sprint(i))))
	}
	if err := c.DeleteRecords(log.Events.Name, 0, 7); err != nil {
		t.Fatal(err)
	}
	r := startOn(t, config)
	r.Settle()
	wantCount(t, r, "rejects WHERE reason LIKE 'missed: offsets 0 to 6 %'", 1)
	wantCount(t, r, "events", 3)
}

func TestTopicsMadeWithSettingsThatLoseRecordsAreRefused(t *testing.T) {
	t.Parallel()
	for topic, setting := range map[string][2]string{"events": {"cleanup.policy", "compact"}, "snapshots": {"cleanup.policy", "delete"}, "notices": {"retention.ms", "604800000"}} {
		c, config := cluster(t, 1, 1)
		if err := c.CreateTopic("questlog-"+topic, 1, map[string]string{setting[0]: setting[1]}); err != nil {
			t.Fatal(err)
		}
		if _, err := pipeline.OpenLog(t.Context(), config, embeddedtest.Logger(t)); err == nil || !strings.Contains(err.Error(), "set its "+setting[0]) {
			t.Errorf("%s: %v", topic, err)
		}
	}
}

func TestServiceWaitsForTopicsThatItMayNotMakeAndSaysSo(t *testing.T) {
	t.Parallel()
	c, config := cluster(t, 1, 1)
	c.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		answer := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		answer.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: request.(*kmsg.CreateTopicsRequest).Topics[0].Topic, ErrorCode: kerr.TopicAuthorizationFailed.Code}}
		return answer, nil, true
	})
	var said string
	makeTopics := zap.Hooks(func(entry zapcore.Entry) (err error) {
		if said == "" {
			said = entry.Message
			for topic, settings := range map[string]map[string]string{"events": nil, "jobs": nil, "snapshots": {"cleanup.policy": "compact"}, "notices": {"retention.ms": "-1"}} {
				err = errors.Join(err, c.CreateTopic("questlog-"+topic, 1, settings))
			}
		}
		return err
	})
	log, err := pipeline.OpenLog(t.Context(), config, embeddedtest.Logger(t).WithOptions(makeTopics))
	if err != nil || !strings.HasPrefix(said, "waiting for Kafka") {
		t.Fatalf("%v, having said %q", err, said)
	}
	defer log.Close()
	produce(t, log, 0, []byte(plain("a")))
}

func TestOnePartitionWithoutALeaderLeavesTheServiceReady(t *testing.T) {
	t.Parallel()
	c, config := cluster(t, 1, 4)
	r := startOn(t, config)
	apptest.Get[any](r, "/readyz")
	c.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		asked := request.(*kmsg.ListOffsetsRequest).Topics[0]
		answer := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		answer.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: asked.Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{ErrorCode: kerr.LeaderNotAvailable.Code}}}}
		return answer, nil, asked.Topic == r.Log.Events.Name && asked.Partitions[0].Partition == 0
	})
	if status, answer := r.Do("GET", "/readyz", nil); status != http.StatusOK {
		t.Errorf("%d %s", status, answer)
	}
}

func TestLogThatSeemsShorterForAMomentIsNoGap(t *testing.T) {
	t.Parallel()
	c, config := cluster(t, 1, 1)
	log := embeddedtest.Connect(t, config, embeddedtest.ClickHouse(t)).Log
	produce(t, log, 0, []byte(plain("a")), []byte(plain("b")))
	// Twice the answers come from a replaced leader, whose log is empty.
	var stale atomic.Int32
	c.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		switch request := request.(type) {
		case *kmsg.FetchRequest:
			answer := request.ResponseKind().(*kmsg.FetchResponse)
			answer.Topics = []kmsg.FetchResponseTopic{{Topic: log.Events.Name, Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: kerr.OffsetOutOfRange.Code}}}}
			return answer, nil, request.Topics[0].Topic == log.Events.Name && stale.Add(1) <= 2
		case *kmsg.ListOffsetsRequest:
			answer := request.ResponseKind().(*kmsg.ListOffsetsResponse)
			answer.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: log.Events.Name, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{}}}}
			return answer, nil, true
		}
		return nil, nil, false
	})
	err := log.Events.Follow(t.Context(), 0, 1, func(b *pipeline.Batch) error { return fmt.Errorf("read %d", len(b.Records)) })
	if err.Error() != "read 1" || stale.Load() != 3 {
		t.Errorf("%v at fetch %d", err, stale.Load())
	}
}
