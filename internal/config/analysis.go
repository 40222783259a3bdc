package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
)

// Analysis is the top-level settings of reports. It is logged with each Declaration.
type Analysis struct {
	Goals   `yaml:",inline"`
	Metrics map[string]Metric `yaml:"metrics" json:"metrics,omitempty"`
	Funnels map[string][]Step `yaml:"funnels" json:"funnels,omitempty"`
	// Currencies has each one's worth in the unit that is reported.
	Currencies map[string]float64  `yaml:"currencies" json:"currencies,omitempty"`
	Surveys    map[string]Question `yaml:"surveys" json:"surveys,omitempty"`
	// Excluded players are left out like staff, and counted apart.
	Excluded []ID `yaml:"excluded" json:"excluded,omitempty"`
	// PassiveEvents are types of a studio's own that are never play.
	PassiveEvents []string `yaml:"passive_events" json:"passive_events,omitempty"`
}

// Goals says what a verdict rests on. An experiment's own replace the top-level ones.
type Goals struct {
	Primary string `yaml:"primary" json:"primary,omitempty"`
	// Guardrails is nil if it was not given, and empty if there are to be none.
	Guardrails []Guardrail `yaml:"guardrails" json:"guardrails,omitzero"`
	// MinDays is how long an experiment must have run before a variant can be better.
	MinDays *int `yaml:"min_days" json:"min_days,omitempty"`
	// Lift is the smallest gain worth finding.
	Lift *Percent `yaml:"lift" json:"lift,omitempty"`
}

// Or returns the goals with what they leave out taken from general.
func (g Goals) Or(general Goals) Goals {
	if g.Primary == "" {
		g.Primary = general.Primary
	}
	if g.Guardrails == nil {
		g.Guardrails = general.Guardrails
	}
	if g.MinDays == nil {
		g.MinDays = general.MinDays
	}
	g.Lift = cmp.Or(g.Lift, general.Lift)
	return g
}

// ForAnalysis returns the goals as an analysis takes them.
func (g Goals) ForAnalysis() analysis.Goals {
	goals := analysis.Goals{Primary: g.Primary, MinDays: *cmp.Or(g.MinDays, new(0)), Lift: float64(*cmp.Or(g.Lift, new(Percent)))}
	if g.Guardrails != nil {
		goals.Guardrails = []analysis.Guardrail{}
	}
	for _, guardrail := range g.Guardrails {
		goals.Guardrails = append(goals.Guardrails, analysis.Guardrail{Metric: guardrail.Metric, MaxLoss: (*analysis.Loss)(guardrail.MaxLoss)})
	}
	return goals
}

// Guardrail is a metric that must be shown not to be much worse. It may be written as the metric's name alone.
type Guardrail struct {
	Metric string `yaml:"metric" json:"metric"`
	// MaxLoss is nil for the default.
	MaxLoss *Loss `yaml:"max_loss" json:"max_loss,omitempty"`
}

// Loss is a guardrail's margin. The config writes it as 5% or 0.5 points, and JSON as 0.05 or "0.5 points".
type Loss analysis.Loss

var pointsSuffix = regexp.MustCompile(`(?i)\s*(percentage\s+)?(points?|pts?|pp)$`)

// ParseLoss reads one as the config writes it.
func ParseLoss(text string) (Loss, error) {
	number := strings.TrimSpace(text)
	inPoints := pointsSuffix.MatchString(number)
	if inPoints {
		number = pointsSuffix.ReplaceAllString(number, "%")
	}
	share, err := ParsePercent(number)
	if err != nil {
		return Loss{}, fmt.Errorf("%.40q must be a percentage from 0%% to 100%%, such as 5%%, or points, such as 0.5 points", text)
	}
	return Loss{float64(share), inPoints}, nil
}

// UnmarshalYAML takes what ParseLoss does.
func (l *Loss) UnmarshalYAML(node *yaml.Node) (err error) {
	if *l, err = ParseLoss(node.Value); err != nil {
		return errorAt(node, "%v", err)
	}
	return nil
}

// MarshalJSON writes a number, or text for points.
func (l Loss) MarshalJSON() ([]byte, error) {
	if l.InPoints {
		return json.Marshal(fmt.Sprintf("%.12g points", 100*l.Value))
	}
	return json.Marshal(l.Value)
}

// UnmarshalJSON takes either.
func (l *Loss) UnmarshalJSON(data []byte) (err error) {
	*l, err = ParseLoss(strings.Trim(string(data), `"`))
	return err
}

// guardrailFields is a Guardrail without its ways of being read and written.
type guardrailFields Guardrail

// UnmarshalYAML takes a name, or a mapping.
func (g *Guardrail) UnmarshalYAML(node *yaml.Node) error {
	return decodeNameOr(node, &g.Metric, (*guardrailFields)(g), "a guardrail is a metric's name, or {metric: revenue, max_loss: 3%}")
}

// MarshalJSON writes the name alone where that says all.
func (g Guardrail) MarshalJSON() ([]byte, error) {
	if g.MaxLoss == nil {
		return json.Marshal(g.Metric)
	}
	return json.Marshal(guardrailFields(g))
}

// UnmarshalJSON takes a name, or an object.
func (g *Guardrail) UnmarshalJSON(data []byte) error {
	return unmarshalNameOr(data, &g.Metric, (*guardrailFields)(g))
}

// Cap is the most that one player's value counts for in a verdict. The zero Cap is none.
type Cap struct {
	// Quantile is of all variants' players together.
	Quantile float64 `json:"quantile,omitempty"`
	// Value is in the metric's own units.
	Value float64 `json:"value,omitempty"`
}

// UnmarshalYAML takes a percentile, a value or none.
func (c *Cap) UnmarshalYAML(node *yaml.Node) error {
	switch value, percent, ok := parseShare(node.Value); {
	case strings.EqualFold(node.Value, "none"):
	case ok && percent && value >= 0.5 && value <= 1:
		c.Quantile = value
	case ok && !percent && value >= 1:
		c.Value = value
	default:
		return errorAt(node, "cap is %.40q: write a percentile from 50%% to 100%%, such as 99.9%%, a value of 1 or more, or none", node.Value)
	}
	return nil
}

// Question is a survey question, answered from 1 (strongly disagree) to 5.
type Question struct {
	Text       string `yaml:"text" json:"text"`
	AgreeIsBad bool   `yaml:"agree_is_bad" json:"agree_is_bad,omitempty"`
}

// completeAnalysis checks the settings of reports.
func (c *Config) completeAnalysis() error {
	if slices.Contains(c.Excluded, "*") {
		return errors.New(`excluded has "*", which would leave out every player: put the start of their ids before it, as in "loadtest-*"`)
	}
	c.leftOut = person.NewLeftOut(c.Staff, c.Excluded)
	if err := cmp.Or(c.completeFunnels(), c.completeMetrics()); err != nil {
		return err
	}
	for _, name := range c.PassiveEvents {
		if !validName(name) || slices.Contains(events.Types, events.Type(name)) {
			return fmt.Errorf("passive_events lists types of your own, and %.80q is not one", name)
		}
	}
	if err := c.checkGoals(); err != nil {
		return err
	}
	for _, e := range c.Experiments {
		if err := e.checkGoals(); err != nil {
			return fmt.Errorf("experiment %q: %w", e.ID, err)
		}
	}
	return nil
}

func (g Goals) checkGoals() error {
	if g.MinDays != nil && *g.MinDays < 0 {
		return errors.New("min_days must be 0 or more")
	}
	if g.Lift != nil && *g.Lift == 0 {
		return experiment.InField("lift", errors.New("lift must be above 0%: it is the smallest gain worth finding"))
	}
	named := map[string]bool{}
	for _, guardrail := range g.Guardrails {
		if !validName(guardrail.Metric) || named[guardrail.Metric] {
			return fmt.Errorf("guardrails must name each metric once, and %q does not", guardrail.Metric)
		}
		named[guardrail.Metric] = true
	}
	return nil
}
