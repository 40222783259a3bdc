package report

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
)

// definition is what configs have said about an experiment.
type definition struct {
	// revisions is empty for an experiment that was never defined. written has the same
	// revisions as the configs wrote them, and is nil where a config lacked the experiment.
	revisions experiment.Revisions
	written   []*config.Experiment
	// Declaration is the last config that had the experiment, or else the one in force.
	config.Declaration
	// asked has any goals that replace those of the configs.
	asked config.Goals
	// private says that a config was given which is not the one in force.
	private bool
}

// historyQuery gives each config's definition of an experiment, and the whole of those configs that may be the last to matter.
const historyQuery = `
	SELECT logged_at,
		arrayFirst(e -> JSONExtractString(e, 'id') = {id:String}, experiments) AS definition,
		if(replaced_at IS NULL OR version = max(version * (definition != '')) OVER (), settings, '') AS declaration
	FROM configs
	ORDER BY version`

// loadDefinition reads the logged configs. A given config overlays them, unless
// it has moved on from an experiment that they define.
func loadDefinition(ctx context.Context, store *pipeline.Store, given *config.Config, id string) (*definition, error) {
	var logged []struct {
		At          time.Time `ch:"logged_at"`
		Definition  string    `ch:"definition"`
		Declaration string    `ch:"declaration"`
	}
	if err := store.Select(ctx, &logged, historyQuery, clickhouse.Named("id", id)); err != nil {
		return nil, fmt.Errorf("read the logged configs: %w", err)
	}
	d := new(definition)
	var previous string
	for _, row := range logged {
		var e *config.Experiment
		var err error
		if row.Definition != previous {
			if row.Definition != "" {
				err = json.Unmarshal([]byte(row.Definition), &e)
			}
			d.revise(e, row.At)
			previous = row.Definition
		}
		if err == nil && row.Declaration != "" && (row.Definition != "" || !d.defined()) {
			err = json.Unmarshal([]byte(row.Declaration), &d.Declaration)
		}
		if err != nil {
			return nil, fmt.Errorf("read the config logged at %s: %w", row.At.Format(time.RFC3339), err)
		}
	}
	if given == nil || given.Path == "" {
		return d, nil
	}
	declared := given.Declared()
	d.private = len(logged) == 0 || !declared.Matches(logged[len(logged)-1].Declaration)
	if e := declared.Find(id); e != nil || !d.defined() {
		d.Declaration = declared
		d.revise(e, time.Now())
	}
	return d, nil
}

// revise takes in what a later config says of the experiment, which is nil if it lacks it.
func (d *definition) revise(e *config.Experiment, at time.Time) {
	revision := experiment.Revision{At: at}
	if e != nil && len(e.Variants) > 0 {
		revision.Definition = e.Logged()
	} else if !d.defined() {
		return
	}
	if last := len(d.revisions) - 1; last >= 0 && at.Before(d.revisions[last].At) { // this machine's clock is behind
		revision.At = d.revisions[last].At
	}
	d.revisions, d.written = append(d.revisions, revision), append(d.written, e)
}

func (d *definition) defined() bool { return len(d.revisions) > 0 }

// latest is empty if the experiment was never defined.
func (d *definition) latest() *config.Experiment {
	for _, e := range slices.Backward(d.written) {
		if e != nil {
			return e
		}
	}
	return new(config.Experiment)
}

// goals returns the experiment's goals, with the top-level ones for what it leaves out.
func (d *definition) goals() config.Goals { return d.asked.Or(d.latest().Goals).Or(d.Goals) }

// window returns when events count, which is always for an experiment that was never defined.
func (d *definition) window() experiment.Window {
	if !d.defined() {
		return experiment.Window{}
	}
	return d.revisions.Window()
}

// weightsAt returns the weights that stood when a player was assigned, or nil if the experiment was never defined.
// Events older than every config were imported. The latest one describes them, before any variant was stopped.
func (d *definition) weightsAt(t time.Time) map[string]float64 {
	if !d.defined() {
		return nil
	}
	i, inForce := d.revisions.InForce(t), d.revisions.Latest()
	if i >= 0 {
		inForce = d.revisions[i].Definition
	}
	weights := map[string]float64{}
	for _, v := range inForce.Variants {
		if i < 0 || !v.Stopped {
			weights[v.Name] = v.Weight
		}
	}
	return weights
}

// firstMet returns the definition that fixes the control and the planned size: the one in force
// at the first assignment since the experiment was defined, or without any the latest.
func (d *definition) firstMet(units []*unit) *config.Experiment {
	for _, u := range units {
		if i := d.revisions.InForce(u.assignedAt); i >= 0 {
			return d.written[i]
		}
	}
	return d.latest()
}

// everHad reports whether any config gave the experiment a variant.
func (d *definition) everHad(variant string) bool {
	return slices.ContainsFunc(d.written, func(e *config.Experiment) bool { return e != nil && e.Variant(variant) != nil })
}

func optionalTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
