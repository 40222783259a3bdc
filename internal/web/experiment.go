package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/report/wording"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
)

const experimentsEvery = 5 * time.Second

// reportOptions are the parameters that a report takes. A link may carry others, such as utm_source.
var reportOptions = []string{"control", "primary", "from", "to", "by", "paired"}

func (s *Site) experiments(r *http.Request) *ui.Page {
	p := &ui.Page{Section: "experiments", Title: "Experiments", Lead: "Where each one stands.", Every: experimentsEvery}
	return p.Add(s.refusedConfig()).Add(cmp.Or(s.experimentList(r.Context(), true), &ui.Panel{
		ID: "no-experiment", Title: "No experiment yet",
		Note: "Add one to questlog.yaml, and players are assigned as they open the job board. If your game assigns them itself, send assignment events.",
		Code: `experiments:
  - id: board-test
    variants: # the first is the control
      - {name: random, director: random}
      - {name: adaptive, director: adaptive}`,
	}))
}

// experimentList is nil if there is no experiment.
func (s *Site) experimentList(ctx context.Context, alone bool) *ui.Panel {
	p := &ui.Panel{ID: "experiments", Title: "Experiments"}
	if err := s.AwaitFacts(ctx); err != nil {
		return s.Fail(ctx, p, err)
	}
	listings, at, err := backend.Cached(ctx, s.Results, "experiments", func() (*wording.Listings, error) { return s.Reports.List(ctx) })
	if err != nil {
		return s.Fail(ctx, p, err)
	}
	if len(listings.Experiments) == 0 {
		return nil
	}
	p.Table = display.NewTable(report.ListSQL).With(display.Words, "Experiment", "State").With(display.Figures, "Traffic", "Days", "Assigned").With(display.Words, "Verdict")
	if p.Table.Tall, p.Table.Derived = alone, true; alone {
		p.Title, p.Note = "All experiments", "Assigned counts everyone, staff too."
	}
	if time.Since(at) > experimentsEvery {
		p.Note = strings.TrimSpace(p.Note + " As of " + display.Time(at) + ".")
	}
	for _, l := range listings.Experiments {
		p.Table.Row(display.Linked(l.Experiment, ui.Link("experiment", "id", l.Experiment)), stateCell(l),
			display.Figure(l.Traffic, display.ShortPercent), display.Whole(l.Days), display.Whole(l.Players), verdictCell(l))
	}
	return p
}

func stateCell(l wording.Listing) display.Cell {
	state := map[experiment.State]string{experiment.Running: "Running", experiment.Scheduled: "Scheduled", experiment.Shipped: "Shipped", experiment.Ended: "Ended"}[l.State]
	if l.State == experiment.Scheduled {
		l.Notes = append([]string{"From " + display.Time(*l.Start) + "."}, l.Notes...)
	}
	return display.Prose(cmp.Or(state, "Not in a config")).Over(strings.Join(l.Notes, " "))
}

func verdictCell(l wording.Listing) display.Cell {
	switch {
	case l.ComputedAt == nil:
		return display.Cell{Detail: "Not judged yet: open it to see.", Prose: true}
	case l.Stale:
		return display.Prose(l.Headline).Toned(display.Neutral).Over("Older than the data: as of " + display.Time(*l.ComputedAt) + ". Open it for the present verdict.")
	}
	return display.Prose(l.Headline).Toned(l.Tone)
}

func (s *Site) experiment(r *http.Request) *ui.Page {
	id, options := r.URL.Query().Get("id"), url.Values{}
	if id == "" {
		return &ui.Page{Redirect: "experiments"}
	}
	for _, name := range reportOptions {
		if value := r.URL.Query().Get(name); value != "" {
			options.Set(name, value)
		}
	}
	result, err := s.report(r, id, options)
	var p *ui.Page
	if err == nil {
		p = reportPage(result)
		if refused := s.refusedConfig(); refused != nil {
			p.Panels = slices.Insert(p.Panels, 0, refused)
		}
		p.Every = experimentsEvery
		p.Links = []ui.Anchor{{Label: "JSON", URL: strings.TrimSuffix("v1/experiments/"+url.PathEscape(id)+"?"+options.Encode(), "?")}}
	} else {
		p = &ui.Page{Section: "experiments", Kicker: "Experiment", Title: display.Shorten(id, 100)}
		if refusal, ok := errors.AsType[*httpapi.Error](err); ok && refusal.Status == http.StatusNotFound {
			return s.RefusePage(r.Context(), p, err, "Pick one from the list.").Add(s.experimentList(r.Context(), true))
		}
		s.RefusePage(r.Context(), p, err, "Change it under Options, or clear them all.")
		if p.Status == http.StatusBadRequest && len(options) > 0 {
			result, _ = s.report(r, id, nil) // for the choices, which may be left out
		}
		result = cmp.Or(result, new(wording.Report))
	}
	if err == nil && (options.Has("from") || options.Has("to")) && !hasValues(result) {
		p.Panels = slices.Insert(p.Panels, 0, &ui.Panel{ID: "empty-range", Points: []display.Point{
			{Tone: display.Doubt, Text: "Nothing was played between these dates. Widen them under Options, or clear the options."},
		}})
	}
	if len(options) > 0 {
		p.Links = slices.Insert(p.Links, 0, ui.Anchor{Label: "Clear options", URL: ui.Link("experiment", "id", id)})
	}
	p.Fields, p.Options = reportFields(id, options, result)
	return p
}

func hasValues(r *wording.Report) bool {
	for _, m := range r.Metrics {
		for _, summary := range m.Variants {
			if summary.Sum != 0 {
				return true
			}
		}
	}
	return false
}

// report computes what GET /v1/experiments/{id} gives under some options.
func (s *Site) report(r *http.Request, id string, options url.Values) (*wording.Report, error) {
	asked := r.Clone(r.Context())
	asked.SetPathValue("id", id)
	asked.URL.RawQuery = options.Encode()
	key := "report/" + url.PathEscape(id) + "?" + asked.URL.RawQuery
	result, _, err := backend.Cached(r.Context(), s.Results, key, func() (*wording.Report, error) { return s.Reports.Requested(asked) })
	return result, err
}

func reportFields(id string, chosen url.Values, r *wording.Report) (fields, options []ui.Field) {
	fields = []ui.Field{ui.Hidden("id", id)}
	if len(r.Fields) > 0 || chosen.Has("by") {
		fields = append(fields, ui.Picker("by", "Slice by", chosen.Get("by"), "Nothing", r.Fields))
	}
	paired, _ := strconv.ParseBool(chosen.Get("paired"))
	tick := ui.Field{Name: "paired", Label: "Paired (crossover)", Type: "checkbox"}
	if paired {
		tick.Value = "true"
	}
	return fields, []ui.Field{
		ui.Picker("control", "Control", chosen.Get("control"), "As configured", r.Variants),
		ui.Picker("primary", "Primary metric", chosen.Get("primary"), "As configured", r.MetricOrder),
		ui.DateField("from", "Events from", chosen.Get("from")), ui.DateField("to", "Events before", chosen.Get("to")), tick,
	}
}

// reportPage renders a report's view. It decides only where each part goes, and how much room it gets.
func reportPage(r *wording.Report) *ui.Page {
	v := r.PageView()
	p := &ui.Page{Section: "experiments", Kicker: "Experiment", Title: v.Title, Lead: v.Lead + " Computed " + display.Time(r.ComputedAt) + "."}
	p.Add(
		&ui.Panel{ID: "verdict", Title: "Verdict", Width: ui.TwoThirds, Verdict: &ui.Verdict{Tone: v.Headline.Tone, Summary: v.Headline.Text}, Points: slices.Concat(v.Findings, v.Harms, v.Caveats)},
		&ui.Panel{ID: "health", Title: "Health", Width: ui.Third, Points: v.Health})
	var asked, rest, charts, feedback []*ui.Panel
	for _, section := range v.Sections {
		one := sectionPanel(section)
		switch {
		case strings.HasPrefix(section.ID, "segment-"):
			asked = append(asked, one)
			continue
		case section.Views != nil:
			charts = append(charts, one)
		case strings.HasPrefix(section.ID, "feedback-"):
			feedback = append(feedback, one)
		}
		rest = append(rest, one)
	}
	shareRows(charts)
	shareRows(feedback)
	p.Add(asked...).Add(rest...)
	if v.Notes != nil {
		p.Add(&ui.Panel{ID: "notes", Title: "Notes", Points: v.Notes})
	}
	return p
}

func sectionPanel(s *wording.Section) *ui.Panel {
	p := &ui.Panel{ID: s.ID, Title: s.Title, Note: s.Note, Key: s.Key, Charts: s.Charts, Table: s.Table}
	for _, view := range s.Views {
		p.Views = append(p.Views, sectionPanel(view))
	}
	return p
}

// shareRows puts some panels that follow each other two or three to a row.
func shareRows(panels []*ui.Panel) {
	for _, p := range panels {
		if len(panels)%3 == 0 {
			p.Width = ui.Third
		} else if len(panels) > 1 {
			p.Width = ui.Half
		}
	}
}

// WriteReport writes an experiment's page as one HTML file that needs no server and no network.
// A file gets passed on, out of reach of an erasure, so it does not say who wrote each piece of feedback.
func WriteReport(r *wording.Report, w io.Writer) error {
	p := reportPage(r)
	p.File = true
	for panel := range p.All() {
		if panel.InFile = true; panel.Table == nil {
			continue
		}
		for _, row := range panel.Table.Rows {
			for i := range row {
				if strings.HasPrefix(row[i].URL, "player?") {
					row[i] = display.Text("A player").Over(row[i].Detail)
				}
				row[i].URL = ""
			}
		}
	}
	html, err := p.Render()
	if err == nil {
		_, err = w.Write(html)
	}
	return err
}
