package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
)

const (
	valuesDrawn     = 6
	plotPointsDrawn = 40
	// leastStuck is the share of runs that must come to nothing in one place for it to be named.
	leastStuck = 0.03
)

// storyView lays out some models of a story: those of a job, or if it is empty the current ones.
type storyView struct {
	story, job string
	models     []trainer.Model
}

// sql selects from the view's models or, given one, from that alone.
func (v storyView) sql(columns string, only *trainer.Model) string {
	where, parameters := "current", []string{"story", v.story, "job", v.job}
	if v.job != "" {
		where = "job = {job:String}"
	}
	if only != nil {
		where += " AND group_by = {by:String} AND `group` = {group:String}"
		parameters = append(parameters, "by", string(only.GroupBy), "group", only.Group)
	}
	return newQuery("SELECT `group`, "+columns+"\nFROM models\nWHERE story = {story:String} AND "+where, parameters...).String()
}

func (v storyView) summary() *panel {
	t := display.NewTable(v.sql("traces, horizon, held_out, uniform, ending, JSONExtractRaw(model, 'sampled') AS sampled", nil)).
		With(display.Words, "Kind of player").With(display.Figures, "Traces", "Horizon", "Held out", "Random play").With(display.Words, "Its best run reaches").With(display.Figures, "Sampled runs finish").
		Minor("Traces", "Horizon", "Its best run reaches", "Sampled runs finish")
	for _, m := range v.models {
		var heldOut, uniform *float64
		if m.HeldOut != nil {
			heldOut, uniform = &m.HeldOut.LogLikelihoodPerStep, &m.HeldOut.Uniform
		}
		ending := display.Text("No ending").Toned(display.Doubt)
		if m.Playthrough.Ending != nil {
			ending = display.Text(*m.Playthrough.Ending).Over("In " + display.Plural(m.Playthrough.Steps, "action"))
		}
		finish := display.Figure(display.Ratio(m.Sampled.Finished, m.Sampled.Runs), display.WholePercent)
		finish.Span = display.ShareBar(display.Ratio(m.Sampled.Finished, m.Sampled.Runs))
		name := display.Linked(m.Group, link("story", "id", v.story, "job", v.job, "model", modelKey(m))+"#plot-points").Over(m.About)
		name.Prose = true
		t.Row(name, display.Whole(m.Traces), display.Whole(m.Horizon), display.Figure(heldOut, display.Thousandths), display.Figure(uniform, display.Thousandths), ending, finish)
	}
	return &panel{ID: "models", Title: "Models", Table: t,
		Note: "Held out is the log-likelihood per action on traces that the model never saw. The nearer zero, and the further above random play, the better it predicts."}
}

func (v storyView) values() *panel {
	p := &panel{ID: "values", Title: "What each kind of player values", Note: "The weights that move a choice most. Right draws the player on, and left puts them off."}
	p.Table = display.NewTable(v.sql("weights, JSONExtractRaw(model, 'top_weights') AS top_weights", nil)).With(display.Words, "Kind of player", "In words", "Feature").With(display.Figures, "Weight", "Effect")
	for _, m := range v.models {
		c := &display.Chart{Kind: display.RowBars, Title: m.Group, Caption: m.About, About: "The largest weights", Series: []display.Series{{Name: "Effect", Swatch: display.Swatch(1)}}}
		for i, w := range m.TopWeights {
			if i < valuesDrawn {
				c.Labels, c.Series[0].Y = append(c.Labels, w.Words), append(c.Series[0].Y, &w.Effect)
			}
			p.Table.Row(display.Text(m.Group), display.Text(w.Words), display.Text(w.Feature), display.Figure(&w.Weight, display.Signed(display.Number)), display.Figure(&w.Effect, display.Signed(display.Number)))
		}
		p.Charts = append(p.Charts, c)
	}
	return p
}

func (v storyView) plotPoints(m trainer.Model) *panel {
	reached := slices.Clone(m.Sampled.PlotPoints)
	for _, ending := range m.Sampled.Endings {
		if !slices.ContainsFunc(reached, func(r irl.Reach) bool { return r.Name == ending.Name }) {
			reached = append(reached, ending)
		}
	}
	if len(reached) == 0 {
		return nil
	}
	c := &display.Chart{Kind: display.RowBars, About: "Plot points reached by players and by the model", Percent: true, Series: []display.Series{
		{Name: "Players", Swatch: display.Swatch(0)}, {Name: "Model", Swatch: display.Swatch(1)},
	}}
	t := display.NewTable(v.sql("JSONExtractRaw(model, 'sampled', 'plot_points') AS plot_points, JSONExtractRaw(model, 'sampled', 'endings') AS endings", &m)).
		With(display.Words, "Plot point").With(display.Figures, "Players", "Model")
	for i, r := range reached {
		if i < plotPointsDrawn {
			c.Labels, c.Series[0].Y, c.Series[1].Y = append(c.Labels, r.Name), append(c.Series[0].Y, &r.Players), append(c.Series[1].Y, &r.Model)
		}
		t.Row(display.Text(r.Name), display.Figure(&r.Players, display.Percent), display.Figure(&r.Model, display.Percent))
	}
	p := &panel{ID: "plot-points", Title: "Plot points reached: " + m.Group, Charts: []*display.Chart{c}, Table: t,
		Note: fmt.Sprintf("%s of players beside %s of the model.", display.Plural(m.Traces, "trace"), display.Plural(m.Sampled.Runs, "sampled run"))}
	for _, stuck := range m.Sampled.Stuck {
		if stuck.Share >= leastStuck {
			p.Points = append(p.Points, display.Point{Tone: display.Doubt, Text: fmt.Sprintf("%s of runs get stuck in %s, after %s.", display.Percent(stuck.Share), stuck.Place, cmp.Or(stuck.After, "no plot point"))})
		}
	}
	return p
}

func (v storyView) playthrough(m trainer.Model) *panel {
	run := m.Playthrough
	t := display.NewTable(v.sql("JSONExtractRaw(model, 'playthrough') AS playthrough", &m)).With(display.Figures, "Step").With(display.Words, "Action", "Leads to", "Plot points")
	t.Tall = true
	for i, action := range run.Actions {
		plot := display.Text(strings.Join(action.PlotPoints, ", "))
		if plot.Text != "" {
			plot.Tone = display.Good
		}
		t.Row(display.Whole(i+1), display.Text(action.Command), display.Text(action.Place), plot)
	}
	return &panel{ID: "playthrough", Title: "A playthrough: " + m.Group, Table: t,
		Note: fmt.Sprintf("The model's best action at every step, from %s to %s.", run.Start, *cmp.Or(run.Ending, new("no ending")))}
}

// convergence is the counterpart of Figure 1 in Rivera-Villicana et al. 2019.
func (v storyView) convergence(m trainer.Model) *panel {
	if len(m.Convergence) == 0 {
		return nil
	}
	c := &display.Chart{Kind: display.Lines, About: "The likelihood during training, by horizon", Across: "Iteration", Up: "Log-likelihood per action"}
	t := display.NewTable(v.sql("JSONExtractRaw(model, 'convergence') AS convergence", &m)).With(display.Figures, "Horizon", "Beta", "Iteration", "Log-likelihood per action")
	for _, trial := range m.Convergence {
		line := display.Series{Name: fmt.Sprint("h = ", trial.Horizon), Swatch: display.Swatch(len(c.Series) + 1)}
		for i, value := range trial.Curve {
			line.X, line.Y = append(line.X, float64(i)), append(line.Y, &value)
			t.Row(display.Whole(trial.Horizon), display.Figure(&trial.Beta, display.Number), display.Whole(i), display.Figure(&value, display.Thousandths))
		}
		if trial.Beta == m.Beta {
			c.Series = append(c.Series, line)
		}
	}
	note := "How the fit improved as it trained, for each number of actions h that it tried looking ahead, at β = " + display.Number(m.Beta) + "."
	if len(c.Series) == 1 {
		note += " To compare horizons, train without --horizon, or with --paper."
	}
	return &panel{ID: "convergence", Title: "Convergence by horizon: " + m.Group, Note: note, Charts: []*display.Chart{c}, Table: t}
}

// similarity is the counterpart of Table 2 in the same paper, with baselines beside it.
func (v storyView) similarity() *panel {
	t := display.NewTable(v.sql("JSONExtractRaw(model, 'jaccard') AS best_run, JSONExtractRaw(model, 'jaccard_baselines') AS baselines", nil)).
		With(display.Words, "Kind of player").With(display.Figures, "Mean", "SD", "Median", "Min", "Max", "Sampled runs", "Other players", "Shortest path", "Random play")
	for _, m := range v.models {
		j := m.Jaccard
		if j == nil {
			continue
		}
		row := []display.Cell{display.Text(m.Group)}
		for _, value := range []*float64{&j.Mean, j.SD, &j.Median, &j.Min, &j.Max} {
			row = append(row, display.Figure(value, display.Thousandths))
		}
		for _, baseline := range []*irl.Summary{m.Baselines.Sampled, m.Baselines.Players, m.Baselines.ShortestPath, m.Baselines.Random} {
			var mean *float64
			if baseline != nil {
				mean = &baseline.Mean
			}
			row = append(row, display.Figure(mean, display.Thousandths))
		}
		t.Row(row...)
	}
	if t.Rows == nil {
		return nil
	}
	return &panel{ID: "similarity", Title: "How like its players each model plays", Table: t,
		Note: "The Jaccard index between the plot points of the model's best run and of each player's, from 0 (none shared) to 1. The last four columns are the mean index of other ways to play."}
}
