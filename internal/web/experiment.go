package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/abtest"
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
		input("by", "Split by trait", "text", "A trait of player_profile"), input("paired", "Paired (crossover)", "checkbox", ""),
	}
}

// experimentView lays a report out, with what decides the matter first.
type experimentView struct{ *report.Report }

func reportPage(r *report.Report) *page {
	v := experimentView{r}
	p := &page{Section: "experiment", Kicker: "Experiment", Title: r.Experiment, Lead: v.introduction()}
	if v.Paired {
		p.add(sideBySide(v.verdict(), v.health())...) // a crossover has more checks
	} else {
		p.add(v.verdict(), v.health())
	}
	if v.counted() > 0 {
		deciding := slices.DeleteFunc(slices.Clone(r.MetricOrder), func(name string) bool { return v.role(name) == "" })
		others := slices.DeleteFunc(slices.Clone(r.MetricOrder), func(name string) bool { return v.role(name) != "" })
		first := v.lifts(&panel{ID: "lift", Title: "What the verdict rests on"}, deciding, r.Metrics)
		rest := v.lifts(&panel{ID: "other-metrics", Title: "Other metrics", Note: changeNote}, others, r.Metrics)
		if first == nil && rest != nil {
			rest.Title = "Metrics"
			first, rest = rest, nil
		}
		p.add(first)
		p.add(sideBySide(v.distributions(), v.timelines(deciding))...)
		p.add(rest)
		p.add(v.segments()...)
		p.add(v.questTypes(), v.surveys())
		p.add(v.feedback()...).add(v.tests())
	}
	return p.add(v.notes())
}

// sideBySide shares a row between two panels, unless one is missing.
func sideBySide(left, right *panel) []*panel {
	if left != nil && right != nil {
		left.Width, right.Width = half, half
	}
	return []*panel{left, right}
}

func (v experimentView) counted() (players int) {
	for _, n := range v.Players {
		players += n
	}
	return players
}

// unhealthy reports whether a health check failed, so that the page must not say which variant did better.
func (v experimentView) unhealthy() bool {
	return slices.ContainsFunc(v.Health, func(c report.Check) bool { return c.Status == report.Failed })
}

func (v experimentView) treatments() []string { return v.Variants[min(1, len(v.Variants)):] }

func (v experimentView) variantCell(name string) display.Cell {
	return display.Text(name).Of(slices.Index(v.Variants, name))
}

func (v experimentView) introduction() string {
	var out strings.Builder
	switch {
	case v.Paired:
		out.WriteString("Each player is compared with themselves. ")
	case v.Defined:
		fmt.Fprintf(&out, "%s of %s planned. ", display.Plural(v.counted(), "player"), display.Commas(v.PlannedPlayers))
	default:
		out.WriteString(display.Plural(v.counted(), "player") + ". ")
	}
	for _, limit := range []struct {
		label string
		at    *time.Time
	}{{"Starts", v.Start}, {"Ends", v.End}, {"Events from", v.From}, {"Events before", v.To}} {
		if limit.at != nil {
			fmt.Fprintf(&out, "%s %s. ", limit.label, strings.TrimSuffix(display.Moment(*limit.at).Text, " 00:00:00"))
		}
	}
	return out.String() + "Computed " + display.Moment(v.ComputedAt).Text + " UTC."
}

func outcomeTone[Outcome ~string](outcome Outcome) display.Tone {
	return map[abtest.Outcome]display.Tone{abtest.Better: display.Good, abtest.Worse: display.Bad, abtest.TooEarly: display.Neutral, report.Withheld: display.Doubt}[abtest.Outcome(outcome)]
}

func (v experimentView) verdict() *panel {
	p := &panel{ID: "verdict", Title: "Verdict", Width: twoThirds, Verdict: &verdict{outcomeTone(v.Verdict.Outcome), v.Verdict.Summary}}
	for _, name := range v.treatments() {
		if one, ok := v.Verdict.Variants[name]; ok {
			p.Points = append(p.Points, display.Point{Tone: outcomeTone(one.Outcome), Text: one.Summary})
		}
	}
	return p
}

func (v experimentView) health() *panel {
	p := &panel{ID: "health", Title: "Health", Width: third}
	for _, check := range v.Health {
		p.Points = append(p.Points, display.Point{Tone: checkTones[check.Status], Text: check.Summary})
	}
	p.Points = append(p.Points, display.Point{Tone: display.Neutral, Text: fmt.Sprintf("Left out: %s staff, and %s who switched.", display.Commas(v.Excluded.Staff), display.Commas(v.Excluded.Switched))})
	var orders []string
	for _, order := range slices.Sorted(maps.Keys(v.Orders)) {
		orders = append(orders, fmt.Sprintf("%s (%s)", order, display.Commas(v.Orders[order])))
	}
	if orders != nil {
		p.Points = append(p.Points, display.Point{Tone: display.Neutral, Text: "Orders of play: " + strings.Join(orders, ", ") + "."})
	}
	return p
}

func (v experimentView) segments() (panels []*panel) {
	ranges := map[string]string{"low": "below 0.5", "high": "0.5 or more", "unknown": "unknown"}
	for _, s := range v.Segments {
		p := &panel{ID: "segment-" + s.Name, Title: fmt.Sprintf("Players whose %s is %s", v.By, ranges[s.Name])}
		panels = append(panels, v.lifts(p, v.MetricOrder, s.Metrics))
	}
	return panels
}

func (v experimentView) questTypes() *panel {
	if len(v.QuestTypes) == 0 {
		return nil
	}
	c := &display.Chart{Kind: display.ColumnBars, About: "Acceptance of each type of quest, by variant", Percent: true, Labels: slices.Sorted(maps.Keys(v.QuestTypes))}
	t := display.NewTable(v.questTypesSQL()).With(display.Words, "Type", "Variant").With(display.Figures, "Shown", "Accepted", "Submitted", "Acceptance")
	for i, variant := range v.Variants {
		c.Series = append(c.Series, display.Series{Name: variant, Swatch: display.Swatch(i)})
	}
	for _, name := range c.Labels {
		for i, variant := range v.Variants {
			q := v.QuestTypes[name][variant]
			c.Series[i].Y = append(c.Series[i].Y, q.AcceptanceRate)
			t.Row(display.Text(name), v.variantCell(variant), display.Whole(q.Shown), display.Whole(q.Accepted), display.Whole(q.Submitted), display.Figure(q.AcceptanceRate, display.Percent))
		}
	}
	return &panel{ID: "quest-types", Title: "Acceptance by quest type", Note: "Of the quests shown, the share that players took.", Charts: []*display.Chart{c}, Table: t}
}

var answers = []string{"Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"}

func (v experimentView) surveys() *panel {
	if len(v.Surveys) == 0 {
		return nil
	}
	p := &panel{ID: "survey", Title: "Survey", Note: "Each player's last answer, from disagreeing on the left to agreeing on the right.", Key: answers}
	p.Table = display.NewTable(v.surveysSQL()).With(display.Words, "Question", "Variant").With(display.Figures, "Answers").With(display.Figures, answers...).With(display.Figures, "Median", "Holm p").With(display.Words, "Favours")
	for _, name := range slices.Sorted(maps.Keys(v.Surveys)) {
		question := v.Questions[name]
		c := &display.Chart{Kind: display.Likert, Title: cmp.Or(question.Text, name), About: "Answers by variant", Percent: true, Labels: v.Variants}
		for i, answer := range answers {
			c.Series = append(c.Series, display.Series{Name: answer, Swatch: i + 1})
		}
		var findings []string
		if question.AgreeIsBad {
			findings = append(findings, "Agreeing is bad.")
		}
		for _, variant := range v.Variants {
			s := v.Surveys[name][variant]
			row := []display.Cell{display.Text(name), v.variantCell(variant), display.Whole(s.N)}
			for i, n := range s.Counts {
				c.Series[i].Y, row = append(c.Series[i].Y, display.Ratio(n, s.N)), append(row, display.Whole(n))
			}
			var adjusted *float64
			if s.MannWhitney != nil {
				adjusted = s.MannWhitney.Holm
			} else if s.SignedRank != nil {
				adjusted = s.SignedRank.Holm
			}
			p.Table.Row(append(row, display.Figure(s.Median, display.Number), display.Figure(adjusted, display.PValue), display.Text(s.Favours))...)
			switch {
			case s.Favours == "" || v.unhealthy():
			case s.Favours == variant:
				findings = append(findings, fmt.Sprintf("%s does better than %s.", variant, v.Control))
			default:
				findings = append(findings, fmt.Sprintf("%s does worse than %s.", variant, v.Control))
			}
		}
		if !v.unhealthy() && (len(findings) == 0 || question.AgreeIsBad && len(findings) == 1) {
			findings = append(findings, "No clear difference.")
		}
		c.Caption = strings.Join(findings, " ")
		p.Charts = append(p.Charts, c)
	}
	return p
}

func (v experimentView) feedback() (panels []*panel) {
	for i, variant := range v.Variants {
		f := v.Feedback[variant]
		if f.Total == 0 {
			continue
		}
		p := &panel{ID: fmt.Sprint("feedback-", i+1), Title: "Feedback from " + variant, Note: display.Plural(f.Total, "remark") + ", newest first."}
		if len(f.Latest) < f.Total {
			p.Note = fmt.Sprintf("The latest %d of %s.", len(f.Latest), display.Plural(f.Total, "remark"))
		}
		p.Table = display.NewTable(v.feedbackSQL(variant)).With(display.Words, "Remark", "Player").With(display.Filed, "Time")
		p.Table.Short = true
		for _, remark := range f.Latest {
			p.Table.Row(display.Cell{Text: display.Shorten(remark.Text, 2000), Raw: remark.Text, Prose: true},
				playerCell(remark.Player).Over(remark.Time.UTC().Format("2 Jan 15:04")), display.Moment(remark.Time))
		}
		panels = append(panels, p)
	}
	for _, p := range panels {
		if len(panels)%3 == 0 {
			p.Width = third
		} else if len(panels) > 1 {
			p.Width = half
		}
	}
	return panels
}

// notes lists the warnings that the health checks have not already given.
func (v experimentView) notes() *panel {
	p := &panel{ID: "notes", Title: "Notes"}
	for _, warning := range v.Warnings {
		if !slices.ContainsFunc(v.Health, func(c report.Check) bool { return c.Summary == warning }) {
			p.Points = append(p.Points, display.Point{Tone: display.Neutral, Text: warning})
		}
	}
	if p.Points == nil {
		return nil
	}
	return p
}
