package alerts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"go.uber.org/zap"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/revisions"
	"github.com/questlog/questlog/pipeline"
)

// lookEvery is how often the stored verdicts are read.
const lookEvery = 2 * time.Second

// Service watches the stored verdicts. Any number can run on one log.
type Service struct {
	Read      func(context.Context) ([]report.Standing, error)
	Log       *pipeline.Log
	Revisions *revisions.Service
	Logger    *zap.Logger

	statuses atomic.Pointer[[]Status]
	// undelivered counts the receivers whose last alert failed.
	undelivered atomic.Int64
}

// Watch keeps the statuses up to date and stops harmful variants, until ctx ends.
func (s *Service) Watch(ctx context.Context) error {
	for {
		err := pipeline.Retry(ctx, s.Logger, "the stored verdicts", func() error { return s.look(ctx) })
		if err = cmp.Or(err, pipeline.Sleep(ctx, lookEvery)); err != nil {
			return err
		}
	}
}

func (s *Service) look(ctx context.Context) error {
	all, err := s.Read(ctx)
	if err != nil {
		return err
	}
	var running []Status
	for _, stored := range all {
		d := s.Revisions.Live.Current().Serving.Find(stored.Experiment)
		if d == nil || d.StateAt(time.Now()) != experiment.Running || stored.From.Before(d.Start.Truncate(time.Second)) {
			continue
		}
		status := Status{
			Experiment: stored.Experiment, Outcome: stored.Outcome, Headline: stored.Headline, Harmful: stored.WorseVariants, Failed: stored.FailedChecks,
			Decided: stored.Outcome != string(abtest.TooEarly) && stored.Outcome != string(analysis.Withheld),
		}
		if err := s.stopHarmful(ctx, status); err != nil && ctx.Err() == nil {
			s.Logger.Error("a harmful variant could not be stopped", zap.String("experiment", status.Experiment), zap.Error(err))
		}
		d = s.Revisions.Live.Current().Serving.Find(status.Experiment)
		status.Stopped = slices.DeleteFunc(slices.Clone(status.Harmful), func(name string) bool { return isServed(d, name) })
		running = append(running, status)
	}
	s.statuses.Store(&running)
	return nil
}

func isServed(d *experiment.Definition, variant string) bool {
	return d != nil && d.Variant(variant) != nil && !d.Variant(variant).Stopped
}

// stopHarmful makes a revision, if an experiment that has on_harm: stop still serves a harmful variant.
func (s *Service) stopHarmful(ctx context.Context, status Status) error {
	key := config.KeyOf(config.Experiments, status.Experiment)
	if item := s.Revisions.History().Document.Get(key); config.Same(item, withStopped(item, status.Harmful)) {
		return nil
	}
	_, _, err := s.Revisions.Save(ctx, revisions.Edit{
		Author: "questlog", Reason: "on_harm: " + display.Shorten(status.Headline, 400),
		Revise: func(h *revisions.History) (config.Document, error) {
			return h.Document.With(config.Item{Key: key, Value: withStopped(h.Document.Get(key), status.Harmful)}), nil
		},
	})
	return err
}

// withStopped returns an experiment's item with some variants stopped, if it asks for that.
func withStopped(item []byte, harmful []string) []byte {
	if !strings.EqualFold(gjson.GetBytes(item, "on_harm").Str, config.StopOnHarm) {
		return item
	}
	variants := gjson.GetBytes(item, "variants").Array()
	open := false
	for i, v := range variants {
		if i > 0 && slices.Contains(harmful, v.Get("name").String()) {
			item, _ = sjson.SetBytes(slices.Clone(item), fmt.Sprintf("variants.%d.stopped", i), true) // the path is ours
		} else if !v.Get("stopped").Bool() && (!v.Get("weight").Exists() || v.Get("weight").Float() > 0) {
			open = true
		}
	}
	if !open { // some variant must take new players
		item, _ = sjson.SetBytes(item, "variants.0.weight", 1)
	}
	return item
}

// Statuses returns those of the running experiments, as they were last read.
func (s *Service) Statuses() []Status { return *cmp.Or(s.statuses.Load(), new([]Status)) }

var (
	verdictSeries     = prometheus.NewDesc("questlog_experiment_verdict", "1 for the outcome of each running experiment's stored verdict.", []string{"experiment", "outcome"}, nil)
	harmSeries        = prometheus.NewDesc("questlog_experiment_harm", "For a variant that is shown to be worse: 1 while it is served, and 0 once it is stopped.", []string{"experiment", "variant"}, nil)
	healthSeries      = prometheus.NewDesc("questlog_experiment_check_failed", "1 for each failed health check of a running experiment.", []string{"experiment", "check"}, nil)
	undeliveredSeries = prometheus.NewDesc("questlog_alert_receivers_failing", "Receivers whose last alert could not be delivered.", nil, nil)
)

// Describe is for Prometheus.
func (s *Service) Describe(out chan<- *prometheus.Desc) {
	for _, series := range []*prometheus.Desc{verdictSeries, harmSeries, healthSeries, undeliveredSeries} {
		out <- series
	}
}

// Collect is for Prometheus.
func (s *Service) Collect(out chan<- prometheus.Metric) {
	gauge := func(series *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(series, prometheus.GaugeValue, value, labels...)
	}
	gauge(undeliveredSeries, float64(s.undelivered.Load()))
	for _, status := range s.Statuses() {
		gauge(verdictSeries, 1, status.Experiment, status.Outcome)
		for _, variant := range union(status.Harmful) {
			served := 1.0
			if slices.Contains(status.Stopped, variant) {
				served = 0
			}
			gauge(harmSeries, served, status.Experiment, variant)
		}
		for check := range status.Failed {
			gauge(healthSeries, 1, status.Experiment, check)
		}
	}
}
