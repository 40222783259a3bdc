package app

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/app/version"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/schemas"
)

// probeTimeout bounds what a status route asks of Kafka or ClickHouse.
const probeTimeout = 3 * time.Second

// Status is the answer to GET /v1/status.
type Status struct {
	// Lag counts the records in the log that ingest, the reducer or the learner has yet to finish.
	Lag        int64                    `json:"lag"`
	LagByGroup map[pipeline.Group]int64 `json:"lag_by_group"`
	Topic      string                   `json:"topic"`
	Partitions int                      `json:"partitions"`
	// ConfigRefused is true while the config's files hold something that could not be loaded.
	ConfigRefused bool   `json:"config_refused"`
	Version       string `json:"version"`
}

func (p *Process) serveStatus() {
	p.Metrics.MustRegister(lagCollector{p.Log}, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "questlog_config_refused", Help: "1 while the config's files hold something that could not be loaded.",
	}, func() float64 {
		if p.Revisions.Refused() != nil {
			return 1
		}
		return 0
	}))
	metrics := promhttp.HandlerFor(p.Metrics, promhttp.HandlerOpts{})

	p.Router.Handle("GET /healthz", healthy)
	p.Router.Handle("GET /readyz", p.ready)
	p.Router.Handle("GET /v1/openapi.yaml", document("application/yaml", schemas.OpenAPI))
	p.Router.Handle("GET /v1/event.schema.json", document("application/schema+json", schemas.Event))
	p.Router.Handle("GET /v1/questlog.schema.json", document("application/schema+json", schemas.Config))
	p.Router.Handle("GET /v1/status", p.status)
	p.Router.Handle("GET /metrics", func(w http.ResponseWriter, r *http.Request) error {
		metrics.ServeHTTP(w, r)
		return nil
	})
}

func document(contentType string, content []byte) httpapi.Handler {
	return func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(content) // the caller has gone
		return nil
	}
}

func healthy(w http.ResponseWriter, _ *http.Request) error {
	return httpapi.JSON(w, map[string]string{"status": "ok"})
}

func (p *Process) ready(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	for _, check := range p.checks {
		if err := check(ctx); err != nil {
			return httpapi.Errorf(http.StatusServiceUnavailable, "%v", err)
		}
	}
	return healthy(w, r)
}

func (p *Process) status(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	lag, err := p.Log.Lag(ctx, pipeline.EventGroups...)
	if err != nil {
		return httpapi.Errorf(http.StatusServiceUnavailable, "Kafka did not give the lag (%v): try again shortly", err)
	}
	return httpapi.JSON(w, Status{
		Lag: lag.Total, LagByGroup: lag.ByGroup, Topic: p.Log.Events.Name, Partitions: p.Log.Homes(),
		ConfigRefused: p.Revisions.Refused() != nil, Version: version.String(),
	})
}

// kafkaAnswers is a readiness check. It tries a few partitions, since one without a leader
// would otherwise take every replica of a service out of use at once.
func (p *Process) kafkaAnswers(ctx context.Context) error {
	if err := p.Log.Refusal(ctx); err != nil {
		return err
	}
	const tries = 3
	for partition := range min(tries, p.Log.Homes()) {
		try, cancel := context.WithTimeout(ctx, probeTimeout/tries)
		_, err := p.Log.Events.PartitionBounds(try, partition)
		if cancel(); err == nil {
			return nil
		}
	}
	return httpapi.Errorf(http.StatusServiceUnavailable, "Kafka does not answer")
}

// storeAnswers is a readiness check.
func (p *Process) storeAnswers(ctx context.Context) error {
	if !p.Store.Migrated() || p.Store.Ping(ctx) != nil {
		return httpapi.Errorf(http.StatusServiceUnavailable, "ClickHouse does not answer, or its tables are still being made: try again shortly")
	}
	return nil
}

// RequireStore answers 503 in place of handle while ClickHouse is not there to be queried.
func (p *Process) RequireStore(handle httpapi.Handler) httpapi.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
		defer cancel()
		_ = p.Store.Migrate(ctx) // storeAnswers reports a failure
		if err := p.storeAnswers(ctx); err != nil {
			return err
		}
		return handle(w, r)
	}
}

var (
	lagMetric      = prometheus.NewDesc("questlog_lag_records", "Records in the log that a consumer group has yet to finish.", []string{"group"}, nil)
	refusingMetric = prometheus.NewDesc("questlog_kafka_refusing", "1 while Kafka refuses this service a write, a read or a consumer group.", nil, nil)
	upMetric       = prometheus.NewDesc("questlog_kafka_up", "1 if Kafka gave the lag at this scrape.", nil, nil)
)

// lagCollector asks Kafka at each scrape, so any process reports the lag of a consumer that has died.
type lagCollector struct{ log *pipeline.Log }

func (lagCollector) Describe(out chan<- *prometheus.Desc) {
	out <- lagMetric
	out <- upMetric
	out <- refusingMetric
}

func (c lagCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	var refusing float64
	if c.log.Refusal(ctx) != nil {
		refusing = 1
	}
	out <- prometheus.MustNewConstMetric(refusingMetric, prometheus.GaugeValue, refusing)
	lag, err := c.log.Lag(ctx, pipeline.EventGroups...)
	if err != nil {
		out <- prometheus.MustNewConstMetric(upMetric, prometheus.GaugeValue, 0)
		return
	}
	out <- prometheus.MustNewConstMetric(upMetric, prometheus.GaugeValue, 1)
	for group, records := range lag.ByGroup {
		out <- prometheus.MustNewConstMetric(lagMetric, prometheus.GaugeValue, float64(records), string(group))
	}
}
