package wording

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/display"
)

// A View is a report laid out, with what decides the matter first. Every judgement has been made and every
// number written, so text, Markdown and the site only have to render it. All its words are plain text.
type View struct {
	Title, Lead string
	Headline    display.Point
	// Findings has one for each variant, the best first. Harms name whatever else is shown
	// to be worse, and Caveats what is still unknown. All three belong with the Headline.
	Findings, Harms, Caveats []display.Point
	Health                   []display.Point
	Sections                 []*Section
	Notes                    []display.Point
}

// A Section shows whichever of its contents are set.
type Section struct {
	// ID is unique in its view, and holds no user's text.
	ID, Title, Note string
	// Key names the colours of Charts, where their series do not.
	Key    []string
	Charts []*display.Chart
	Table  *display.Table
	// Views are alternatives, one for each metric.
	Views []*Section
	// Lines, if set, stand in for Table where there is only text.
	Lines []string
	// ChartOnly marks a section that is left out where there is only text.
	ChartOnly bool
}

// View lays the report out for someone at a command line.
func (r *Report) View() *View {
	v := &View{
		Title: r.Experiment, Lead: r.introduction(), Headline: display.Point{Tone: r.headlineTone(), Text: r.Verdict.Headline},
		Findings: slices.Clone(r.findings), Harms: slices.Clone(r.harms), Caveats: slices.Clone(r.caveats),
		Health: r.healthPoints(),
	}
	for _, warning := range r.Warnings {
		if !slices.ContainsFunc(r.Health, func(c analysis.Check) bool { return c.Summary == warning }) {
			v.Notes = append(v.Notes, display.Point{Tone: display.Neutral, Text: warning})
		}
	}
	if r.counted() == 0 {
		v.add(r.phasesSection())
		return v
	}

	var deciding, others []string
	for _, name := range r.MetricOrder {
		if r.Verdict.RestsOn(name) {
			deciding = append(deciding, name)
		} else {
			others = append(others, name)
		}
	}
	first := r.changesSection(&Section{ID: "lift", Title: "What the verdict rests on"}, deciding, r.Metrics, "")
	rest := r.changesSection(&Section{ID: "other-metrics", Title: "Other metrics", Note: changeNote}, others, r.Metrics, "")
	if first == nil && rest != nil {
		rest.Title = "Metrics"
	}
	v.add(first, r.guardrailsSection(), r.horizonsSection(), r.phasesSection(), r.distributionsSection(), r.timelinesSection(deciding), r.daysSection(), rest)
	v.add(r.breakdownSections()...)
	v.add(r.segmentSections()...)
	v.add(r.questTypesSection(), r.surveysSection())
	v.add(r.feedbackSections()...)
	v.add(r.testsSection())
	return v
}

// pageAdvice turns advice about flags into advice about the options of the site's page.
var pageAdvice = strings.NewReplacer(
	"use --paired", "tick Paired under Options", "Leave out --paired", "Untick Paired under Options",
	"use --primary", "pick one under Options", "use --control", "pick it under Options", "use --by with", "slice by")

// PageView is View for someone at the site, who has options and no flags.
func (r *Report) PageView() *View {
	v := r.View()
	v.Headline.Text = pageAdvice.Replace(v.Headline.Text)
	for _, points := range [][]display.Point{v.Caveats, v.Health, v.Notes} {
		for i := range points {
			points[i].Text = pageAdvice.Replace(points[i].Text)
		}
	}
	return v
}

// add appends the sections that are not nil.
func (v *View) add(sections ...*Section) {
	for _, s := range slices.DeleteFunc(sections, func(s *Section) bool { return s == nil }) {
		for _, part := range append([]*Section{s}, s.Views...) {
			if part.Table != nil && part.Table.SQL == "" && part.Table.Source == "" {
				part.Table.Source = "With the same options, questlog report --players writes the rows behind this."
			}
		}
		v.Sections = append(v.Sections, s)
	}
}

// outcomeTone is the colour of a verdict.
func outcomeTone(outcome abtest.Outcome) display.Tone {
	return map[abtest.Outcome]display.Tone{
		abtest.Better: display.Good, abtest.Worse: display.Bad, abtest.TooEarly: display.Neutral, abtest.NoDifference: display.Neutral, analysis.Withheld: display.Doubt,
	}[outcome]
}

// toneOf is outcomeTone, but neither good nor bad where nobody has said which variant is the control.
func (r *Report) toneOf(outcome abtest.Outcome) display.Tone {
	if r.ControlAssumed && outcome != analysis.Withheld {
		return display.Neutral
	}
	return outcomeTone(outcome)
}

// headlineTone is that of the outcome, but is never good while any variant is shown or likely to do harm.
func (r *Report) headlineTone() display.Tone {
	harm := len(r.Verdict.Harmed) > 0 || r.unmetField != ""
	for _, v := range r.Verdict.Variants {
		harm = harm || len(v.LikelyHarmed) > 0 || v.Reason == analysis.Fades
	}
	if tone := r.toneOf(r.Verdict.Outcome); !harm || tone == display.Bad || r.ControlAssumed {
		return tone
	}
	return display.Doubt
}

func (r *Report) counted() (players int) {
	for _, n := range r.Players {
		players += n
	}
	return players
}

func (r *Report) variantCell(name string) display.Cell {
	return display.Text(name).Of(slices.Index(r.Variants, name))
}

func (r *Report) introduction() string {
	var players []string
	for _, variant := range r.Variants {
		players = append(players, variant+" "+display.Commas(r.Players[variant]))
	}
	sentences := []string{"No players."}
	if players != nil {
		players[0] += " (the control)"
		sentences[0] = "Players: " + strings.Join(players, ", ") + "."
	}
	if r.Paired {
		sentences = append(sentences, "Each is compared with themselves.")
	}
	if r.Days > 0 {
		sentences = append(sentences, "It has had players for "+display.Plural(r.Days, "day")+".")
	}
	if r.Winner != "" {
		sentences = append(sentences, r.Winner+" has been shipped.")
	}
	for _, limit := range []struct {
		label string
		at    *time.Time
	}{{"Start:", r.Start}, {"End:", r.End}, {"Events from", r.From}, {"Events before", r.To}} {
		if limit.at != nil {
			sentences = append(sentences, limit.label+" "+display.Time(*limit.at)+".")
		}
	}
	return strings.Join(sentences, " ")
}

func (r *Report) healthPoints() (points []display.Point) {
	tones := map[analysis.Status]display.Tone{analysis.Passed: display.Good, analysis.Warned: display.Doubt, analysis.Failed: display.Bad}
	for _, check := range r.Health {
		points = append(points, display.Point{Tone: tones[check.Status], Text: check.Summary})
	}
	e := r.Excluded
	left := fmt.Sprintf("Left out: %s staff, %s listed, %s switched, %s stray", display.Commas(e.Staff), display.Commas(e.Listed), display.Commas(e.Switched), display.Commas(e.Stray))
	if e.Overridden > 0 {
		left += ", " + display.Commas(e.Overridden) + " with an override"
	}
	if e.InLayer > 0 {
		left += ", " + display.Commas(e.InLayer) + " who had joined another experiment of the layer"
	}
	if e.Unanswered > 0 {
		left += ", " + display.Commas(e.Unanswered) + " whose game never had the answer"
	}
	points = append(points, display.Point{Tone: display.Neutral, Text: left + "."})
	var orders []string
	for _, order := range slices.Sorted(maps.Keys(r.Orders)) {
		orders = append(orders, fmt.Sprintf("%s (%s)", order, display.Commas(r.Orders[order])))
	}
	if orders != nil {
		points = append(points, display.Point{Tone: display.Neutral, Text: "Orders of play: " + strings.Join(orders, ", ") + "."})
	}
	return points
}

func (r *Report) phasesSection() *Section {
	if len(r.Phases) < 2 {
		return nil
	}
	t := display.NewTable(r.queries.history()).With(display.Words, "From", "What happened", "Weights").With(display.Figures, "Traffic")
	t.Derived = true
	for _, p := range r.Phases {
		var from display.Cell
		if p.From != nil {
			from = display.Moment(*p.From)
		}
		if p.Paused {
			t.Row(from, display.Text(p.Summary), display.Cell{}, display.Cell{})
			continue
		}
		var weights []string
		for _, name := range r.Variants {
			if p.Weights[name] > 0 {
				weights = append(weights, name+" "+display.ShortPercent(p.Weights[name]))
			}
		}
		t.Row(from, display.Text(p.Summary), display.Text(strings.Join(weights, ", ")), display.Figure(p.Traffic, display.ShortPercent))
	}
	return &Section{ID: "phases", Title: "Phases", Note: "Players are compared only with those who were assigned under the same weights.", Table: t}
}

func (r *Report) segmentSections() (sections []*Section) {
	for i, segment := range r.Segments {
		s := &Section{ID: fmt.Sprint("segment-", i+1), Title: fmt.Sprintf("Players whose %s is %s", r.By, segment.Description)}
		if i == 0 {
			s.Note = strings.TrimSpace(r.SegmentsSummary + " Slices go by what was known at assignment, and their intervals allow for their number.")
		}
		sections = append(sections, r.changesSection(s, r.MetricOrder, segment.Metrics, sliceSQL(segment.Slice)))
	}
	return sections
}
