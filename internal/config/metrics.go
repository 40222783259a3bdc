package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/metric"
)

// Metric is a metric as the config writes it and as it is logged. metric.Definition explains its fields.
type Metric struct {
	Event      string   `yaml:"event" json:"event,omitempty"`
	Field      string   `yaml:"field" json:"field,omitempty"`
	Where      string   `yaml:"where" json:"where,omitempty"`
	Currency   string   `yaml:"currency" json:"currency,omitempty"`
	OncePer    string   `yaml:"once_per" json:"once_per,omitempty"`
	Aggregate  string   `yaml:"aggregate" json:"aggregate,omitempty"`
	After      Duration `yaml:"after" json:"after,omitempty"`
	Window     Duration `yaml:"window" json:"window,omitempty"`
	Ratio      []string `yaml:"ratio" json:"ratio,omitempty"`
	Percentile float64  `yaml:"percentile" json:"percentile,omitempty"`
	Story      string   `yaml:"story" json:"story,omitempty"`
	Ending     string   `yaml:"ending" json:"ending,omitempty"`
	Quit       bool     `yaml:"quit" json:"quit,omitempty"`
	At         string   `yaml:"at" json:"at,omitempty"`
	Funnel     string   `yaml:"funnel" json:"funnel,omitempty"`
	SQL        string   `yaml:"sql" json:"sql,omitempty"`
	// Cap is nil for the default.
	Cap           *Cap  `yaml:"cap" json:"cap,omitempty"`
	LowerIsBetter *bool `yaml:"lower_is_better" json:"lower_is_better,omitempty"`
}

// MetricSet returns the built-in metrics and those that the settings define.
func (a Analysis) MetricSet() (*metric.Set, error) {
	definitions := map[string]metric.Definition{}
	for name, m := range a.Metrics {
		definitions[name] = metric.Definition{
			Event: m.Event, Field: m.Field, Where: m.Where, Currency: m.Currency, OncePer: m.OncePer, Aggregate: m.Aggregate,
			After: time.Duration(m.After), Window: time.Duration(m.Window), Ratio: m.Ratio, Percentile: m.Percentile,
			Story: m.Story, Ending: m.Ending, Quit: m.Quit, At: m.At, Funnel: m.Funnel, SQL: m.SQL, LowerIsBetter: m.LowerIsBetter,
		}
	}
	if err := a.defineFunnels(definitions); err != nil {
		return nil, err
	}
	return metric.NewSet(definitions, a.Currencies)
}

func (c *Config) completeMetrics() error {
	for _, name := range slices.Sorted(maps.Keys(c.Metrics)) {
		m := c.Metrics[name]
		if !validName(name) || slices.ContainsFunc([]string{m.Event, m.Field, m.Currency, m.OncePer}, func(s string) bool { return s != "" && !validName(s) }) {
			return &metric.DefinitionError{Metric: name, Cause: fmt.Errorf("it, its event and its fields need names of at most %d bytes", events.MaxNameLength)}
		}
		m.Aggregate, m.SQL, m.Where = strings.ToLower(m.Aggregate), strings.TrimRight(m.SQL, "; \t\r\n"), strings.TrimSpace(m.Where)
		c.Metrics[name] = m
	}
	listed := map[string]bool{}
	for _, code := range slices.Sorted(maps.Keys(c.Currencies)) {
		if worth := c.Currencies[code]; !(worth > 0 && worth < 1e15) {
			return fmt.Errorf("currencies: %.40q needs its worth in the unit that is reported, which is above 0", code)
		}
		if listed[strings.ToUpper(code)] {
			return fmt.Errorf("currencies lists %.40q twice, as letter case does not matter", code)
		}
		listed[strings.ToUpper(code)] = true
	}
	_, err := c.MetricSet()
	return err
}

// lineOfMetric returns ", line 7" if an error is about a metric or a funnel that the settings define there, and otherwise nothing.
func lineOfMetric(settings *yaml.Node, err error) string {
	var path []string
	if wrong, ok := errors.AsType[*metric.DefinitionError](err); ok {
		path = []string{Metrics, wrong.Metric, wrong.Key}
	} else if wrong, ok := errors.AsType[*FunnelError](err); ok {
		path = []string{Funnels, wrong.Funnel}
	} else {
		return ""
	}
	line := 0
	for _, name := range path {
		pairs := cmp.Or(settings.Alias, settings).Content
		for pair := range slices.Chunk(pairs, 2) {
			if pair[0].Value == name && len(pair) == 2 {
				line, settings = pair[0].Line, pair[1]
			}
		}
	}
	return fmt.Sprint(", line ", line)
}
