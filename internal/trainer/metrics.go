package trainer

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
)

var modelAge = prometheus.NewDesc("questlog_model_age_seconds",
	"Time since training last made a model of the story, promoted or not.", []string{"story"}, nil)

// Describe implements prometheus.Collector.
func (s *Service) Describe(out chan<- *prometheus.Desc) { out <- modelAge }

// Collect asks ClickHouse, so that every learner gives the same age whichever one trained.
func (s *Service) Collect(out chan<- prometheus.Metric) {
	if !s.Trainer.Store.Migrated() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	var rows []struct {
		Story  string    `ch:"story"`
		Latest time.Time `ch:"latest"`
	}
	err := s.Trainer.Store.Select(ctx, &rows, `SELECT story, max(trained_at) AS latest FROM training_log WHERE notEmpty(promotions) AND NOT paper GROUP BY story`)
	if err != nil {
		// The other metrics matter most when ClickHouse is down, so the scrape must not fail.
		s.logger.Debug("could not read the age of models", zap.Error(err))
		return
	}
	for _, row := range rows {
		out <- prometheus.MustNewConstMetric(modelAge, prometheus.GaugeValue, s.Now().Sub(row.Latest).Seconds(), row.Story)
	}
}
