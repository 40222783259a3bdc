// Package storytext puts stories and player models on a terminal.
package storytext

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl/evaluate"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/goal"
	"github.com/questlog/questlog/irl/trace"
)

// How much of each list is printed. The JSON has all of it.
const (
	weightsShown = 8
	goalsShown   = 6
	gapsShown    = 3
	quitsShown   = 3
	plotsShown   = 30
)

// Outcome writes a training job's models, for people to read.
func Outcome(w io.Writer, o *trainer.Outcome) {
	w = plaintext.NewWriter(w)
	in := o.Intake
	fmt.Fprintf(w, "%s, version %s: %d traces, %d steps, trained in %.1f s\n", o.Story, o.StoryVersion, in.Traces, in.Steps, o.Seconds)
	if in.Faults != (trace.Faults{}) {
		fmt.Fprintf(w, "Steps: %d impossible and skipped, %d repeated, %d missing, %d out of order\n", in.Impossible, in.Repeated, in.Missing, in.OutOfOrder)
	}
	switch {
	case len(o.Models) == 0:
	case o.Job.Settings.Paper:
		paperTables(w, o.Models)
	default:
		models := o.Models
		if o.StylesLead {
			models = trainer.StylesFirst(models)
			fmt.Fprintln(w, "These players are of several styles, which predict them better than one model of all does.")
		}
		predictions(w, models)
		likenesses(w, "Playthrough", models)
		for _, m := range models {
			details(w, m)
		}
	}
	if notes := Notes(o); len(notes) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	}
}

// Notes lists what a job left out or could not do, a line each.
func Notes(o *trainer.Outcome) []string {
	var notes []string
	for _, u := range o.Untrained {
		notes = append(notes, "Warning: "+u.String())
	}
	for _, warning := range o.Warnings {
		notes = append(notes, "Warning: "+warning)
	}
	for _, out := range o.Intake.LeftOut {
		notes = append(notes, fmt.Sprintf("  trace %q of player %q: %s", out.Trace, out.Player, out.Reason))
	}
	return notes
}

func render(w io.Writer, title string, header table.Row, rows []table.Row) {
	t := plaintext.NewTable(header)
	t.AppendRows(rows)
	fmt.Fprintf(w, "\n%s\n%s\n", title, t.Render())
}

func figure(x *float64) string {
	if x == nil {
		return "-"
	}
	return fmt.Sprintf("%.3f", *x)
}

func mean(s *evaluate.Summary) string {
	if s == nil {
		return "-"
	}
	return figure(&s.Mean)
}

func ending(name *string) string { return *cmp.Or(name, new("no ending")) }

// predictions sets each model beside the baselines.
func predictions(w io.Writer, models []trainer.Model) {
	var rows []table.Row
	for _, m := range models {
		row := table.Row{m.Group, m.Traces, m.Horizon, "-", "-", "-", "-", "-"}
		if h := m.HeldOut; h != nil && h.Baselines != nil {
			for i, log := range []float64{h.LogLikelihoodPerStep, h.Baselines.Logit, h.Baselines.Counts, h.Baselines.Popularity, h.Baselines.Uniform} {
				row[3+i] = figure(&log)
			}
		}
		rows = append(rows, row)
	}
	render(w, "Log-likelihood per step of held-out players, beside the baselines: nearer 0 is better",
		table.Row{"Group", "Traces", "h", "Model", "One-step logit", "Counts", "Popularity", "Uniform"}, rows)
}

func likenesses(w io.Writer, run string, models []trainer.Model) {
	var rows []table.Row
	for _, m := range models {
		if b := m.Baselines; m.Jaccard != nil {
			rows = append(rows, table.Row{m.Group, mean(m.Jaccard), mean(b.Sampled), mean(b.Players), mean(b.ShortestPath), mean(b.Random)})
		}
	}
	if len(rows) > 0 {
		render(w, "Jaccard index of plot points, against the group's players",
			table.Row{"Group", run, "Sampled runs", "Other players", "Shortest path", "Random play"}, rows)
	}
}

func details(w io.Writer, m trainer.Model) {
	fmt.Fprintf(w, "\n%s: %s\n", m.Group, m.About)
	line := func(label string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(w, "  %-12s %s\n", label, strings.Join(items, "\n"+strings.Repeat(" ", 15)))
		}
	}
	preferences := each(m.Preferences, weightsShown, func(w fit.Weight) string {
		return fmt.Sprintf("%s: %+.2f (%+.2f to %+.2f)", w.Words, w.Weight, w.CI[0], w.CI[1])
	})
	if more := len(m.Preferences) - len(preferences); more > 0 {
		preferences = append(preferences, fmt.Sprintf("and %d more", more))
	} else if len(preferences) == 0 {
		preferences = []string{"none is clear from these traces"}
	}
	line("Preferences", preferences)
	line("Goals", each(m.Pursuits, goalsShown, pursuit))
	plots := each(m.Playthrough.PlotPoints, plotsShown, strings.Clone)
	run := fmt.Sprintf("%d actions to %s: %s", m.Playthrough.Steps, ending(m.Playthrough.Ending), cmp.Or(strings.Join(plots, ", "), "no plot points"))
	line("Playthrough", each(strings.Split(text.WrapSoft(run, 84), "\n"), plotsShown, strings.TrimSpace))
	reach := func(r evaluate.Reach) string {
		return fmt.Sprintf("%s: %s of players, %s of sampled runs", r.Name, display.WholePercent(r.Players), display.WholePercent(r.Model))
	}
	line("Endings", each(m.Sampled.Endings, plotsShown, reach))
	gaps := slices.SortedStableFunc(slices.Values(m.Sampled.PlotPoints), func(a, b evaluate.Reach) int {
		return cmp.Compare(math.Abs(b.Players-b.Model), math.Abs(a.Players-a.Model))
	})
	line("Widest gaps", each(gaps, gapsShown, reach))
	if f := m.Flow; f != nil {
		counted := fmt.Sprintf("%d of %d traces stopped short of an ending, and %s of sampled runs reach one",
			f.Quit, f.Traces-f.Open, display.WholePercent(float64(m.Sampled.Finished)/float64(m.Sampled.Runs)))
		if f.Open > 0 {
			counted += fmt.Sprintf("; %d more traces may go on", f.Open)
		}
		line("Quitting", append([]string{counted}, each(m.Sampled.Quits, quitsShown, reach)...))
	}
	// Runs that go round until their limit show where the model, and perhaps a player, finds no way on.
	line("Stuck", each(slices.DeleteFunc(slices.Clone(m.Sampled.Stuck), func(s evaluate.Stuck) bool {
		return slices.ContainsFunc(m.Sampled.Quits, func(r evaluate.Reach) bool { return r.Name == s.Place && r.Model > 0 })
	}), quitsShown, func(s evaluate.Stuck) string {
		return fmt.Sprintf("%.1f%% of runs in %s, after %s", 100*s.Share, s.Place, cmp.Or(s.After, "no plot point"))
	}))
	promotion := "not promoted: " + m.Reason
	if m.Promoted {
		promotion = "promoted: " + m.Reason
	}
	if c := m.Contest; c != nil {
		promotion += fmt.Sprintf(" (%.4f per step against %.4f)", c.Challenger, c.Incumbent)
	}
	line("Promotion", []string{promotion})
}

func pursuit(p goal.Pursuit) string {
	words := fmt.Sprintf("%s: %s are after it, and %s of attempts reach it", p.Goal, display.WholePercent(p.Share), display.WholePercent(p.Reached))
	if len(p.Places) > 0 && p.Places[0].Share >= 0.05 {
		words += fmt.Sprintf("; %s stop in %s", display.WholePercent(p.Places[0].Share), p.Places[0].Place)
	}
	return words
}

func each[T any](items []T, most int, words func(T) string) []string {
	lines := make([]string, min(len(items), most))
	for i := range lines {
		lines[i] = words(items[i])
	}
	return lines
}

// paperTables writes the counterparts of the paper's Table 2 and Figure 1.
func paperTables(w io.Writer, models []trainer.Model) {
	first := models[0]
	var rows []table.Row
	for _, m := range models {
		if j := m.Jaccard; j != nil {
			rows = append(rows, table.Row{m.Group, m.Traces, figure(&j.Mean), figure(j.SD), figure(&j.Median), figure(&j.Min), figure(&j.Max)})
		}
	}
	if len(rows) > 0 {
		render(w, fmt.Sprintf("Table 2: Jaccard similarity of the greedy run to each trace, h=%d, beta=%g", first.Horizon, first.Beta),
			table.Row{"Group", "Traces", "Mean", "Std. Dev", "Median", "Min", "Max"}, rows)
	}

	header, rows := table.Row{"Step"}, make([]table.Row, len(first.Convergence[0].Curve))
	for step := range rows {
		rows[step] = table.Row{step}
	}
	for _, trial := range first.Convergence {
		if trial.Beta != first.Beta {
			continue
		}
		header = append(header, fmt.Sprintf("h=%d", trial.Horizon))
		for step, value := range trial.Curve {
			rows[step] = append(rows[step], figure(&value))
		}
	}
	render(w, fmt.Sprintf("Figure 1: convergence of the log-likelihood per step for %s, beta=%g", first.Group, first.Beta), header, rows)

	rows = nil
	for _, m := range models {
		heldOut, uniform := "-", "-"
		if m.HeldOut != nil {
			heldOut, uniform = figure(&m.HeldOut.LogLikelihoodPerStep), figure(&m.HeldOut.Uniform)
		}
		rows = append(rows, table.Row{m.Group, m.Traces, m.Horizon, heldOut, uniform, ending(m.Playthrough.Ending),
			display.WholePercent(float64(m.Sampled.Finished) / float64(m.Sampled.Runs))})
	}
	render(w, "Log-likelihood per step, and how runs end",
		table.Row{"Group", "Traces", "h", "Held out", "Uniform", "Greedy run reaches", "Sampled runs finish"}, rows)
	likenesses(w, "Greedy run", models)
}
