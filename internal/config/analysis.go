package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/events"
)

// The verdict's metrics where a config names none.
const (
	DefaultPrimary   = "acceptance_rate"
	DefaultGuardrail = "playtime_minutes"
)

// BuiltInMetrics lists the metrics that the view player_totals defines, in the order that reports show them.
var BuiltInMetrics = []string{
	DefaultPrimary, DefaultGuardrail, "completion_rate", "abandon_rate", "retention_day_1", "retention_day_7", "sessions",
	"boards_opened", "variety_seen", "quests_shown", "quests_accepted", "quests_submitted", "quests_abandoned",
}

// aggregates are the ways to reduce a player's metric events to one value. The first is the default.
var aggregates = []string{"sum", "last", "max", "mean"}

// Analysis is the top-level settings of reports. It is logged with each Declaration.
type Analysis struct {
	Goals   `yaml:",inline"`
	Metrics map[string]Metric   `yaml:"metrics" json:"metrics,omitempty"`
	Surveys map[string]Question `yaml:"surveys" json:"surveys,omitempty"`
}

// Goals names the metrics that a verdict rests on. An experiment's own replace the top-level ones.
type Goals struct {
	Primary string `yaml:"primary" json:"primary,omitempty"`
	// Guardrails is nil if it was not given, and empty if there are to be none.
	Guardrails []string `yaml:"guardrails" json:"guardrails,omitzero"`
}

// Or returns the goals with what they leave out taken from general.
func (g Goals) Or(general Goals) Goals {
	if g.Primary == "" {
		g.Primary = general.Primary
	}
	if g.Guardrails == nil {
		g.Guardrails = general.Guardrails
	}
	return g
}

// Metric says how to read a metric, or defines one.
type Metric struct {
	// Aggregate applies to metric events.
	Aggregate string `yaml:"aggregate" json:"aggregate,omitempty"`
	// SQL is an aggregate expression over one player's rows of the view events.
	SQL           string `yaml:"sql" json:"sql,omitempty"`
	LowerIsBetter *bool  `yaml:"lower_is_better" json:"lower_is_better,omitempty"`
}

// LowerIsBetter reports whether a fall in the metric is the good direction.
func (a Analysis) LowerIsBetter(metric string) bool {
	if said := a.Metrics[metric].LowerIsBetter; said != nil {
		return *said
	}
	return metric == "abandon_rate" || metric == "quests_abandoned"
}

// Question is a survey question, answered from 1 (strongly disagree) to 5.
type Question struct {
	Text       string `yaml:"text" json:"text"`
	AgreeIsBad bool   `yaml:"agree_is_bad" json:"agree_is_bad,omitempty"`
}

// completeAnalysis checks the settings of reports.
func (c *Config) completeAnalysis() error {
	for _, name := range slices.Sorted(maps.Keys(c.Metrics)) {
		m := c.Metrics[name]
		m.Aggregate, m.SQL = strings.ToLower(m.Aggregate), strings.TrimRight(m.SQL, "; \t\r\n")
		switch {
		case !validName(name):
			return fmt.Errorf("metrics: each needs a name of at most %d bytes", events.MaxNameLength)
		case m.Aggregate != "" && !slices.Contains(aggregates, m.Aggregate):
			return fmt.Errorf("metric %q: there is no aggregate %q: use %s", name, m.Aggregate, strings.Join(aggregates, ", "))
		case m.Aggregate != "" && m.SQL != "":
			return fmt.Errorf("metric %q has both sql and aggregate, which is for metric events: remove one", name)
		case m.Aggregate+m.SQL != "" && slices.Contains(BuiltInMetrics, name):
			return fmt.Errorf("metric %q is built in, so it takes no sql or aggregate: give yours another name", name)
		}
		c.Metrics[name] = m
	}
	if err := c.check(); err != nil {
		return err
	}
	for _, e := range c.Experiments {
		if err := e.check(); err != nil {
			return fmt.Errorf("experiment %q: %w", e.ID, err)
		}
	}
	return nil
}

func (g Goals) check() error {
	for i, name := range g.Guardrails {
		if !validName(name) || slices.Contains(g.Guardrails[:i], name) {
			return fmt.Errorf("guardrails must name each metric once, and %q does not", name)
		}
	}
	return nil
}
