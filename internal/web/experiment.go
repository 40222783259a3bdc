package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/report"
)

func (s *Site) experiment(r *http.Request) *page {
	ctx, query := r.Context(), r.URL.Query()
	p := &page{Section: "experiment", Title: "Experiment"}
	listings, err := s.listExperiments(ctx)
	if err != nil {
		return s.failPage(ctx, p, err)
	}
	var ids []string
	for _, l := range listings {
		ids = append(ids, l.Experiment)
	}
	id := query.Get("id")
	if id == "" && ids == nil {
		return p.add(noExperiment())
	}
	if id == "" {
		id = ids[0]
	}

	// What is left of the query is the options of GET /v1/experiments/{id}.
	query.Del("id")
	asked := r.Clone(ctx)
	asked.SetPathValue("id", id)
	asked.URL.RawQuery = query.Encode()
	result, err := s.built.get(ctx, url.PathEscape(id)+"?"+asked.URL.RawQuery, func() (*report.Report, error) { return s.reports.Requested(asked) })
	if err != nil {
		p.Title = display.Shorten(id, 100)
		s.failPage(ctx, p, err)
	} else {
		p = reportPage(result)
		p.Every = time.Minute
		p.Links = []anchor{{"JSON", strings.TrimSuffix("v1/experiments/"+url.PathEscape(id)+"?"+asked.URL.RawQuery, "?")}}
	}
	p.Fields = []field{{Name: "id", Type: "hidden", Value: id}}
	if len(ids) > 1 || err != nil && ids != nil {
		p.Fields = []field{{Name: "id", Label: "Experiment", Value: id, Choices: choices(ids...)}}
	}
	p.Options = reportOptions(query, cmp.Or(result, new(report.Report)))
	query.Set("id", id)
	p.query = query
	return p
}

func noExperiment() *panel {
	return &panel{
		ID: "no-experiment", Title: "No experiment yet",
		Note: "Add one to questlog.yaml, and players are assigned as they open the job board. If your game assigns them itself, send assignment events.",
		Code: `experiments:
  - id: board-test
    variants: # the first is the control
      - {name: random, director: random}
      - {name: adaptive, director: adaptive}`,
	}
}

func reportOptions(query url.Values, r *report.Report) []field {
	pick := func(name, label string, values []string) field {
		return field{Name: name, Label: label, Value: query.Get(name), Choices: append([]choice{{"", "As configured"}}, choices(values...)...)}
	}
	input := func(name, label, kind, hint string) field {
		return field{Name: name, Label: label, Value: query.Get(name), Type: kind, Hint: hint}
	}
	return []field{
		pick("control", "Control", r.Variants), pick("primary", "Primary metric", r.MetricOrder),
		input("from", "Events from", "date", ""), input("to", "Events before", "date", ""),
		{Name: "by", Label: "Slice by", Value: query.Get("by"), Choices: append([]choice{{"", "Nothing"}}, choices(r.Fields...)...)}, input("paired", "Paired (crossover)", "checkbox", ""),
	}
}

// reportPage renders a report's view. It decides only how much room each part gets.
func reportPage(r *report.Report) *page {
	v := r.PageView()
	p := &page{Section: "experiment", Kicker: "Experiment", Title: v.Title, Lead: v.Lead + " Computed " + display.Time(r.ComputedAt) + "."}
	p.add(
		&panel{ID: "verdict", Title: "Verdict", Width: twoThirds, Verdict: &verdict{v.Headline.Tone, v.Headline.Text}, Points: slices.Concat(v.Findings, v.Harms, v.Caveats)},
		&panel{ID: "health", Title: "Health", Width: third, Points: v.Health})
	var charts, feedback []*panel
	for _, section := range v.Sections {
		one := sectionPanel(section)
		switch p.add(one); {
		case section.Views != nil:
			charts = append(charts, one)
		case strings.HasPrefix(section.ID, "feedback-"):
			feedback = append(feedback, one)
		}
	}
	shareRows(charts)
	shareRows(feedback)
	if v.Notes != nil {
		p.add(&panel{ID: "notes", Title: "Notes", Points: v.Notes})
	}
	return p
}

func sectionPanel(s *report.Section) *panel {
	p := &panel{ID: s.ID, Title: s.Title, Note: s.Note, Key: s.Key, Charts: s.Charts, Table: s.Table}
	for _, view := range s.Views {
		p.Views = append(p.Views, sectionPanel(view))
	}
	return p
}

// shareRows puts some panels that follow each other two or three to a row.
func shareRows(panels []*panel) {
	for _, p := range panels {
		if len(panels)%3 == 0 {
			p.Width = third
		} else if len(panels) > 1 {
			p.Width = half
		}
	}
}

// sideBySide shares a row between two panels, unless one is missing.
func sideBySide(left, right *panel) []*panel {
	if left != nil && right != nil {
		left.Width, right.Width = half, half
	}
	return []*panel{left, right}
}
