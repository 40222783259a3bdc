package report

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/pipeline"
)

// result is a row of result_log.
type result struct {
	Experiment string    `ch:"experiment"`
	ComputedAt time.Time `ch:"computed_at"`
	Section    string    `ch:"section"`
	Metric     string    `ch:"metric"`
	Variant    string    `ch:"variant"`
	Figure     string    `ch:"figure"`
	Value      *float64  `ch:"value"`
	Text       string    `ch:"text"`
}

// Save stores a report made with the default options as the latest in experiment_results.
// It leaves out one that follows a private copy of the config, which must not change what the team sees.
func Save(ctx context.Context, store *pipeline.Store, r *Report) error {
	if r.private {
		return nil
	}
	rows, err := r.results()
	if err == nil {
		err = pipeline.Insert(ctx, store, "result_log", rows)
	}
	if err != nil {
		return fmt.Errorf("store the results of experiment %q: %w", r.Experiment, err)
	}
	return nil
}

// results flattens the report's JSON, so that a figure added to one is in the other.
func (r *Report) results() ([]*result, error) {
	data, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	var f flattener
	for key, value := range gjson.ParseBytes(data).ForEach {
		at := result{Experiment: r.Experiment, ComputedAt: r.ComputedAt, Section: key.Str}
		switch key.Str {
		case "experiment", "variants", "metric_order", "fields":
		case "health":
			for _, check := range value.ForEach {
				at.Metric = check.Get("name").Str
				f.add(at, "status", check.Get("status"))
				f.add(at, "summary", check.Get("summary"))
			}
		case "players":
			f.byVariant(at, "players", value)
		case "feedback":
			f.byVariant(at, "", value)
		case "metrics", "questions", "quest_types", "surveys":
			for name, subject := range value.ForEach {
				if at.Metric = name.Str; key.Str == "metrics" || key.Str == "questions" {
					f.add(at, "", subject)
				} else {
					f.byVariant(at, "", subject)
				}
			}
		case "verdict", "sample_ratio", "excluded", "warnings":
			f.add(at, "", value)
		default:
			at.Section = "experiment"
			f.add(at, key.Str, value)
		}
	}
	for _, row := range f.rows {
		for _, ids := range r.playersNamed {
			row.Text = strings.ReplaceAll(row.Text, ids, "")
		}
	}
	return f.rows, nil
}

type flattener struct{ rows []*result }

func (f *flattener) byVariant(at result, figure string, variants gjson.Result) {
	for name, value := range variants.ForEach {
		at.Variant = name.Str
		f.add(at, figure, value)
	}
}

// add stores every value under a figure, joining the names on the way with dots.
func (f *flattener) add(at result, figure string, value gjson.Result) {
	if value.IsObject() || value.IsArray() {
		if figure != "" {
			figure += "."
		}
		for key, inner := range value.ForEach {
			switch name := key.Str; {
			case value.IsArray():
				f.add(at, figure+strconv.Itoa(int(key.Num)+1), inner)
			case name == "edges" || name == "histogram" || name == "timeline" || name == "latest": // for drawing and reading
			case name == "variants" || name == "comparisons":
				f.byVariant(at, "", inner)
			case name == "expected":
				f.byVariant(at, name, inner)
			case name == "ci":
				f.add(at, figure+"ci_low", inner.Get("0"))
				f.add(at, figure+"ci_high", inner.Get("1"))
			default:
				f.add(at, figure+name, inner)
			}
		}
		return
	}
	if at.Figure, at.Text = figure, value.Str; value.Type == gjson.Number || value.IsBool() {
		at.Value = new(value.Float())
	}
	f.rows = append(f.rows, &at)
}
