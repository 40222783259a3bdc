package report

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/report/wording"
)

// result is a figure of a report. Its Value is NaN if it is text, or does not exist.
type result struct {
	Section, Metric, Variant, Figure string
	Value                            float64
	Text                             string
}

// resultsOf flattens a report's JSON, so that a figure added to one is in the other.
func resultsOf(r *wording.Report) ([]result, error) {
	data, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	var f flattener
	for key, value := range gjson.ParseBytes(data).ForEach {
		at := result{Section: key.Str, Value: math.NaN()}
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
	for _, ids := range r.PlayersNamed { // so that forgetting a player is complete
		for i := range f.rows {
			f.rows[i].Text = strings.ReplaceAll(f.rows[i].Text, ids, "")
		}
	}
	return f.rows, nil
}

type flattener struct{ rows []result }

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
			case name == "edges" || name == "histogram" || name == "timeline" || name == "by_day" || name == "latest": // for drawing and reading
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
		at.Value = value.Float()
	}
	f.rows = append(f.rows, at)
}
