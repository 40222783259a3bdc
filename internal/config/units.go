package config

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"
)

// Percent is a share from 0 to 1. The config writes it as 5% or 0.05, and JSON as 0.05.
type Percent float64

// ParsePercent refuses a bare number above 1, which may or may not have been meant as a percentage.
func ParsePercent(text string) (Percent, error) {
	share, _, ok := parseShare(text)
	if !ok || share < 0 || share > 1 {
		return 0, fmt.Errorf("%.40q must be a percentage from 0%% to 100%%, such as 5%%", text)
	}
	return Percent(share), nil
}

// UnmarshalYAML takes what ParsePercent does.
func (p *Percent) UnmarshalYAML(node *yaml.Node) (err error) {
	if *p, err = ParsePercent(node.Value); err != nil {
		return errorAt(node, "%v", err)
	}
	return nil
}

// orAll returns the share, which is 1 if it was left out.
func (p *Percent) orAll() float64 {
	if p == nil {
		return 1
	}
	return float64(*p)
}

// parseShare reads a finite number, in hundredths if it ends in a percent sign.
func parseShare(text string) (value float64, percent, ok bool) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	digits = strings.TrimSpace(digits)
	if percent {
		digits += "e-2" // dividing would make 99.9% into 0.9990000000000001
	}
	value, err := strconv.ParseFloat(digits, 64)
	return value, percent, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// Duration is a length of time. The config writes it as 90m, 24h, 7d or 1d12h, and JSON in seconds.
type Duration time.Duration

// UnmarshalYAML needs a unit.
func (d *Duration) UnmarshalYAML(node *yaml.Node) error {
	length, err := model.ParseDuration(strings.ToLower(strings.ReplaceAll(node.Value, " ", "")))
	if err != nil {
		return errorAt(node, "%.40q must be a length of time, such as 90m, 24h or 7d", node.Value)
	}
	*d = Duration(length)
	return nil
}

func (d Duration) String() string { return model.Duration(d).String() }

// MarshalJSON writes seconds.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).Seconds()) }

// UnmarshalJSON reads seconds.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var seconds float64
	err := json.Unmarshal(data, &seconds)
	*d = Duration(math.Round(seconds*1000)) * Duration(time.Millisecond)
	return err
}

// KeepEventsKey is that of the item keep_events.
const KeepEventsKey Key = "keep_events"

// KeepEventsIn reads that item, as a config that was checked had it. It is 0 if there is none.
func KeepEventsIn(item []byte) time.Duration {
	var d Duration
	_ = yaml.Unmarshal(item, &d)
	return time.Duration(d)
}
