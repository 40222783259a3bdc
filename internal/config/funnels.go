package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/metric"
)

// DefaultRevenueMetric is the one that the Overview takes for revenue, unless the config names another.
const DefaultRevenueMetric = "revenue"

// Step is one of a funnel's. It may be written as the type of event alone.
type Step struct {
	Event string `yaml:"event" json:"event"`
	Where string `yaml:"where" json:"where,omitempty"`
}

// stepFields is a Step without its ways of being read.
type stepFields Step

// UnmarshalYAML takes a type of event, or a mapping.
func (s *Step) UnmarshalYAML(node *yaml.Node) error {
	return decodeNameOr(node, &s.Event, (*stepFields)(s), "a step is a type of event, or {event: level_complete, where: event.level == 1}")
}

// UnmarshalJSON takes a type of event, or an object.
func (s *Step) UnmarshalJSON(data []byte) error {
	return unmarshalNameOr(data, &s.Event, (*stepFields)(s))
}

// defineFunnels gives the metrics that are made of funnels their steps. Each funnel is also a metric, under its own name.
func (a Analysis) defineFunnels(definitions map[string]metric.Definition) error {
	for name := range a.Funnels {
		d := definitions[name]
		d.Funnel = cmp.Or(d.Funnel, name)
		definitions[name] = d
	}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		d := definitions[name]
		steps, known := a.Funnels[d.Funnel]
		_, isFunnel := a.Funnels[name]
		switch {
		case d.Funnel != "" && !known:
			return &metric.DefinitionError{Metric: name, Key: "funnel", Cause: fmt.Errorf("there is no funnel %.80q: list it under funnels", d.Funnel)}
		case isFunnel && (d.Funnel != name || d.Event != "" || d.SQL != "" || d.Story != "" || d.Ratio != nil || d.Aggregate != ""):
			return &metric.DefinitionError{Metric: name, Cause: errors.New("a funnel has this name, and is a metric already: rename one of them")}
		}
		for _, step := range steps {
			d.Steps = append(d.Steps, metric.Step(step))
		}
		definitions[name] = d
	}
	return nil
}

// FunnelError says what is wrong with a funnel.
type FunnelError struct {
	Funnel string
	Cause  error
}

func (e *FunnelError) Error() string { return fmt.Sprintf("funnel %.80q: %v", e.Funnel, e.Cause) }

func (e *FunnelError) Unwrap() error { return e.Cause }

func (c *Config) completeFunnels() error {
	for _, name := range slices.Sorted(maps.Keys(c.Funnels)) {
		var steps []metric.Step
		for i := range c.Funnels[name] {
			step := &c.Funnels[name][i]
			step.Where = strings.TrimSpace(step.Where)
			steps = append(steps, metric.Step(*step))
		}
		_, _, err := metric.NewFunnel(steps)
		switch {
		case !validName(name) || slices.ContainsFunc(steps, func(s metric.Step) bool { return s.Event != "" && !validName(s.Event) }):
			err = fmt.Errorf("it and its events need names of at most %d bytes", events.MaxNameLength)
		case slices.Contains(metric.BuiltInNames(), name):
			err = errors.New("a built-in metric has this name: give it another")
		}
		if err != nil {
			return &FunnelError{name, err}
		}
	}
	return nil
}
