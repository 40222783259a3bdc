package report

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
)

// definition is what configs have said about an experiment.
type definition struct {
	// revisions is oldest first, and empty for an experiment that was never defined.
	revisions []revision
	// analysis is from the last config that had the experiment, or else from the one in force.
	analysis config.Analysis
	end      *time.Time
	// overrides is the parameter of player_totals.
	overrides string
}

type revision struct {
	config.Experiment
	loggedAt time.Time
	weights  map[string]float64
}

// loadDefinition reads the logged configs. A given config overlays them, unless
// it has moved on from an experiment that they define.
func loadDefinition(ctx context.Context, store *pipeline.Store, given *config.Config, experiment string) (*definition, error) {
	var logged []struct {
		At       time.Time  `ch:"logged_at"`
		Settings string     `ch:"settings"`
		End      *time.Time `ch:"end"`
	}
	if err := store.Select(ctx, &logged, `
		SELECT logged_at, settings, (SELECT end FROM experiments WHERE experiment = {id:String}) AS end
		FROM configs
		WHERE replaced_at IS NULL OR arrayExists(e -> JSONExtractString(e, 'id') = {id:String}, experiments)
		ORDER BY version`, clickhouse.Named("id", experiment)); err != nil {
		return nil, fmt.Errorf("read the logged configs: %w", err)
	}
	d := new(definition)
	for _, row := range logged {
		var declared config.Declaration
		if err := json.Unmarshal([]byte(row.Settings), &declared); err != nil {
			return nil, fmt.Errorf("read the config logged at %s: %w", row.At.Format(time.RFC3339), err)
		}
		d.revise(experiment, declared.Experiments, declared.Analysis, row.At)
		d.end = row.End
	}
	if given == nil || given.Path == "" || !d.revise(experiment, given.Experiments, given.Analysis, time.Now()) {
		return d, nil
	}
	d.end = optionalTime(d.latest().End.Time)
	overrides, err := json.Marshal(struct {
		End   *time.Time  `json:"end,omitempty"`
		Staff []config.ID `json:"staff"`
		config.Analysis
	}{d.end, given.Staff, given.Analysis})
	d.overrides = string(overrides)
	return d, err
}

// revise takes in a later config, and reports whether it bears on the experiment.
func (d *definition) revise(id string, experiments []config.Experiment, analysis config.Analysis, at time.Time) bool {
	i := slices.IndexFunc(experiments, func(e config.Experiment) bool { return e.ID == id })
	if i >= 0 {
		weights := map[string]float64{}
		for _, v := range experiments[i].Variants {
			weights[v.Name] = *v.Weight
		}
		d.revisions = append(d.revisions, revision{experiments[i], at, weights})
	} else if d.defined() {
		return false
	}
	d.analysis = analysis
	return true
}

func (d *definition) defined() bool { return len(d.revisions) > 0 }

// latest is empty if the experiment was never defined.
func (d *definition) latest() *revision {
	if !d.defined() {
		return new(revision)
	}
	return &d.revisions[len(d.revisions)-1]
}

// inForce returns the definition that stood when a player was assigned. Events
// older than every config were imported, and the latest one describes them.
func (d *definition) inForce(at time.Time) *revision {
	later, _ := slices.BinarySearchFunc(d.revisions, at.Add(time.Millisecond), func(r revision, t time.Time) int { return r.loggedAt.Compare(t) })
	if later == 0 {
		return d.latest()
	}
	return &d.revisions[later-1]
}

// firstMet returns the definition that fixes the control and the planned size: the one in force
// at the first assignment since the experiment was defined, or without any the latest.
func (d *definition) firstMet(units []*unit) *revision {
	for _, u := range units {
		if d.defined() && !u.assignedAt.Before(d.revisions[0].loggedAt) {
			return d.inForce(u.assignedAt)
		}
	}
	return d.latest()
}

// directed reports whether a metric is built in, or the config says which way is better.
func (d *definition) directed(metric string) bool {
	return slices.Contains(config.BuiltInMetrics, metric) || d.analysis.Metrics[metric].LowerIsBetter != nil
}

func optionalTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
