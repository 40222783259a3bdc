package app_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	saslplain "github.com/segmentio/kafka-go/sasl/plain"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/test/kafka/apache"
)

// guarded is a broker that enforces ACLs: Apache Kafka under test/kafka, and otherwise kfake.
type guarded struct {
	t     *testing.T
	admin *kafka.Client
	// config logs in as a user who may do nothing yet.
	config pipeline.KafkaConfig
}

func startGuarded(t *testing.T) *guarded {
	t.Helper()
	g := &guarded{t: t}
	if address := os.Getenv("QUESTLOG_TEST_KAFKA_GUARDED"); address != "" {
		g.config = embeddedtest.Kafka(t)
		g.admin = &kafka.Client{Addr: kafka.TCP(g.config.Brokers...), Transport: &kafka.Transport{}}
		g.config.Brokers = []string{address}
	} else {
		g.config = embeddedtest.StartSecureBroker(t, nil, kfake.EnableSASL(), kfake.EnableACLs(),
			kfake.Superuser("PLAIN", "admin", "admin"), kfake.User("PLAIN", apache.User, apache.Password)).Config()
		g.config.Prefix = pipeline.DefaultPrefix
		g.admin = &kafka.Client{Addr: kafka.TCP(g.config.Brokers...), Transport: &kafka.Transport{SASL: saslplain.Mechanism{Username: "admin", Password: "admin"}}}
	}
	g.config.SASL = saslplain.Mechanism{Username: apache.User, Password: apache.Password}
	return g
}

// allow grants operations on all topics or groups that have the prefix, and waits until the broker has them.
func (g *guarded) allow(resource kafka.ResourceType, operations ...kafka.ACLOperationType) {
	g.t.Helper()
	for _, operation := range operations {
		answer, err := g.admin.CreateACLs(g.t.Context(), &kafka.CreateACLsRequest{ACLs: []kafka.ACLEntry{{
			ResourceType: resource, ResourceName: g.config.Prefix + "-", ResourcePatternType: kafka.PatternTypePrefixed,
			Principal: "User:" + apache.User, Host: "*", Operation: operation, PermissionType: kafka.ACLPermissionTypeAllow,
		}}})
		if err != nil || errors.Join(answer.Errors...) != nil {
			g.t.Fatal(err, answer)
		}
		embeddedtest.WaitFor(g.t, "the ACL", func() bool {
			found, err := g.admin.DescribeACLs(g.t.Context(), &kafka.DescribeACLsRequest{Filter: kafka.ACLFilter{
				ResourceTypeFilter: resource, ResourceNameFilter: g.config.Prefix + "-", ResourcePatternTypeFilter: kafka.PatternTypePrefixed,
				Operation: operation, PermissionType: kafka.ACLPermissionTypeAllow,
			}})
			return err == nil && len(found.Resources) > 0
		})
	}
}

// allowAsDocumented grants the ACLs of docs/operations.md.
func (g *guarded) allowAsDocumented() {
	g.allow(kafka.ResourceTypeTopic, kafka.ACLOperationTypeRead, kafka.ACLOperationTypeWrite, kafka.ACLOperationTypeCreate, kafka.ACLOperationTypeDescribeConfigs)
	g.allow(kafka.ResourceTypeGroup, kafka.ACLOperationTypeRead)
}

func (g *guarded) limitEventsTo(bytes int) {
	g.t.Helper()
	answer, err := g.admin.IncrementalAlterConfigs(g.t.Context(), &kafka.IncrementalAlterConfigsRequest{Resources: []kafka.IncrementalAlterConfigsRequestResource{{
		ResourceType: kafka.ResourceTypeTopic, ResourceName: g.config.Prefix + "-events",
		Configs: []kafka.IncrementalAlterConfigsRequestConfig{{Name: "max.message.bytes", Value: fmt.Sprint(bytes)}},
	}}})
	if err != nil || answer.Resources[0].Error != nil {
		g.t.Fatal(err, answer)
	}
}

func awaitReadiness(t *testing.T, r *apptest.Running, says string) {
	t.Helper()
	embeddedtest.WaitFor(t, "/readyz to say "+says, func() bool {
		status, answer := r.Do("GET", "/readyz", nil)
		return strings.Contains(string(answer), says) && (status == http.StatusOK) == (says == `"ok"`)
	})
}

func TestTheDocumentedACLsAreEnough(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	g := startGuarded(t)
	g.allowAsDocumented()
	r := apptest.StartOn(t, embeddedtest.Connect(t, g.config, embeddedtest.ClickHouse(t)), apptest.Config(t, "quests: quests.csv"), app.AllParts...)
	send(t, r, shown("p1", "A", 0, "kill-a"))
	board(r, `{"player":"p2","id":"b"}`)
	if got := erase(t, r, "p1"); got.Events != 1 {
		t.Errorf("%+v", got)
	}
	awaitReadiness(t, r, `"ok"`)
	apptest.Get[app.Status](r, "/v1/status")
	if running, err := r.Log.HasMembers(t.Context(), pipeline.IngestGroup); !running || err != nil {
		t.Errorf("%v, %v", running, err)
	}
	if err := errors.Join(r.Log.Events.Mark(t.Context(), pipeline.SnapshotGroup, 0, 0), r.Stop()); err != nil {
		t.Error(err)
	}
}

func TestIngestIsNotReadyUntilKafkaLetsItJoinAndWrite(t *testing.T) {
	t.Parallel()
	g := startGuarded(t)
	byAdmin := g.config
	byAdmin.Brokers, byAdmin.SASL = strings.Split(g.admin.Addr.String(), ","), g.admin.Transport.(*kafka.Transport).SASL
	stack := embeddedtest.Connect(t, byAdmin, embeddedtest.ClickHouse(t))
	stack.Kafka = g.config
	g.allow(kafka.ResourceTypeTopic, kafka.ACLOperationTypeRead)
	r := apptest.StartOn(t, stack, apptest.Config(t, ""), app.Ingest)
	awaitReadiness(t, r, "joining group")
	g.allow(kafka.ResourceTypeGroup, kafka.ACLOperationTypeRead)
	awaitReadiness(t, r, `"ok"`)

	observed, logs := observer.New(zap.WarnLevel)
	log, err := pipeline.OpenLog(t.Context(), g.config, zap.New(observed))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if err := log.Append(t.Context(), pipeline.Valid("p1", []byte(plain("a")))); err == nil || !strings.Contains(fmt.Sprint(logs.All()), "Topic Authorization Failed") {
		t.Errorf("%v, having logged %v", err, logs.All())
	}
	if status, _ := r.Do("POST", "/v1/events", []byte(plain("a"))); status != http.StatusServiceUnavailable {
		t.Errorf("with no right to write: %d", status)
	}
	awaitReadiness(t, r, "writing is refused")
	g.allow(kafka.ResourceTypeTopic, kafka.ACLOperationTypeWrite)
	awaitReadiness(t, r, `"ok"`)
	if err := r.Log.Settle(t.Context(), pipeline.IngestGroup); err != nil {
		t.Fatal(err)
	}
	wantCount(t, r, "rejects", 0)
}

func TestRefusedSessionTimeoutIsNamed(t *testing.T) {
	t.Parallel()
	stack := embeddedtest.Start(t)
	stack.Kafka.SessionTimeout = 200 * time.Millisecond
	awaitReadiness(t, apptest.StartOn(t, stack, apptest.Config(t, ""), app.Ingest), "--session-timeout")
}

func TestWritesShrinkToTheTopicsLimit(t *testing.T) {
	t.Parallel()
	g := startGuarded(t)
	g.allowAsDocumented()
	r := apptest.StartOn(t, embeddedtest.Connect(t, g.config, embeddedtest.ClickHouse(t)), apptest.Config(t, ""), app.Ingest)
	g.limitEventsTo(20_000)
	var noise strings.Builder
	for range 2000 {
		noise.WriteString(rand.Text())
	}
	large := []byte(strings.Replace(plain("large"), "7}", `"`+noise.String()+`"}`, 1))
	embeddedtest.WaitFor(t, "the limit", func() bool {
		status, _ := r.Do("POST", "/v1/events", large)
		return status == http.StatusServiceUnavailable
	})
	awaitReadiness(t, r, "max.message.bytes")

	drafts := make([]events.Draft, 3000)
	for i := range drafts {
		drafts[i] = events.Draft{ID: rand.Text(), Type: "small", Player: "p1", Time: epoch}
	}
	send(t, r, drafts...)
	r.Do("POST", "/v1/events", large)
	g.limitEventsTo(1 << 20)
	awaitReadiness(t, r, `"ok"`)
	if err := r.Log.Settle(t.Context(), pipeline.IngestGroup); err != nil {
		t.Fatal(err)
	}
	wantCount(t, r, "events WHERE type = 'small'", len(drafts))
}

// refuseSetting has a broker refuse to make a topic with a setting, as some managed ones do.
func refuseSetting(c *kfake.Cluster, name, message string) {
	c.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		asked := request.(*kmsg.CreateTopicsRequest).Topics[0]
		answer := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		answer.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: asked.Topic, ErrorCode: kerr.PolicyViolation.Code, ErrorMessage: &message}}
		return answer, nil, slices.ContainsFunc(asked.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return c.Name == name })
	})
}

func TestTopicIsMadeWithoutARefusedSettingUnlessItNeedsIt(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ setting, message, failure string }{
		{"segment.bytes", "You are not allowed to set segment.bytes", ""},
		{"min.insync.replicas", "Not on this plan", ""},
		{"retention.ms", "retention.ms must be at most a week", "refuses to create topic questlog-notices"},
		{"cleanup.policy", "Not on this plan", "refuses to create topic questlog-events"},
	} {
		c, config := cluster(t, 1, 1)
		refuseSetting(c, test.setting, test.message)
		log, err := pipeline.OpenLog(t.Context(), config, embeddedtest.Logger(t))
		if err == nil {
			log.Close()
		}
		if (err == nil) != (test.failure == "") || !strings.Contains(fmt.Sprint(err), test.failure) {
			t.Errorf("%s: %v", test.setting, err)
		}
	}
}

func TestReplicatedTopicsOutlastOneBroker(t *testing.T) {
	t.Parallel()
	for replication, want := range map[int]string{0: "2", 1: "1", 2: "1", 3: "2"} {
		c, config := cluster(t, 3, 1)
		config.Replication = replication
		embeddedtest.Connect(t, config, embeddedtest.ClickHouse(t))
		if got := *c.TopicInfo("questlog-events").Configs["min.insync.replicas"]; got != want {
			t.Errorf("--replication %d needs %s replicas in sync", replication, got)
		}
	}

	first, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.BrokerConfigs(map[string]string{"offsets.topic.replication.factor": "3"}))
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	observed, logs := observer.New(zap.WarnLevel)
	giveUp := zap.Hooks(func(zapcore.Entry) error { cancel(); return nil })
	_, err = pipeline.OpenLog(ctx, pipeline.KafkaConfig{Brokers: first.ListenAddrs()}, zap.New(observed, giveUp))
	if err == nil || !strings.Contains(fmt.Sprint(logs.All()), "with 3 replicas") {
		t.Errorf("on the first broker of three: %v, having logged %v", err, logs.All())
	}
}

func TestLearnerAdvertisesAWellFormedURL(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"fd00::7": "http://[fd00::7]:PORT", "10.0.0.7": "http://10.0.0.7:PORT", "learner-0": "http://learner-0:PORT",
		"[fd00::7]:80": "http://[fd00::7]:80", "https://a.test": "https://a.test", "http://fd00::7:8080": "refused",
	} {
		got := "refused"
		if server, err := app.Listen(app.HTTP{Listen: "127.0.0.1:0", Advertise: text, Access: httpapi.Access{RateLimit: 1}}); err == nil {
			got = strings.Replace(server.Advertised, strings.TrimPrefix(server.URL, "http://127.0.0.1:"), "PORT", 1)
			server.Close()
		}
		if got != want {
			t.Errorf("%s is advertised as %s", text, got)
		}
	}
}
