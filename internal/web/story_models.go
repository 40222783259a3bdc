package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	t := newTable(v.sql("traces, horizon, held_out, uniform, ending, JSONExtractRaw(model, 'sampled') AS sampled", nil)).
		with(words, "Kind of player").with(figures, "Traces", "Horizon", "Held out", "Random play").with(words, "Its best run reaches").with(figures, "Sampled runs finish").
		minor("Traces", "Horizon", "Its best run reaches", "Sampled runs finish")
	for _, m := range v.models {
		var heldOut, uniform *float64
		if m.HeldOut != nil {
			heldOut, uniform = &m.HeldOut.LogLikelihoodPerStep, &m.HeldOut.Uniform
		}
		ending := text("No ending").toned(doubt)
		if m.Playthrough.Ending != nil {
			ending = text(*m.Playthrough.Ending).over("In " + plural(m.Playthrough.Steps, "action"))
		}
		finish := figure(ratio(m.Sampled.Finished, m.Sampled.Runs), wholePercent)
		finish.Span = shareBar(ratio(m.Sampled.Finished, m.Sampled.Runs))
		name := linked(m.Group, link("story", "id", v.story, "job", v.job, "model", modelKey(m))+"#plot-points").over(m.About)
		name.Prose = true
		t.row(name, whole(m.Traces), whole(m.Horizon), figure(heldOut, thousandths), figure(uniform, thousandths), ending, finish)
	}
	return &panel{ID: "models", Title: "Models", Table: t,
		Note: "Held out is the log-likelihood per action on traces that the model never saw. The nearer zero, and the further above random play, the better it predicts."}
}

func (v storyView) values() *panel {
	p := &panel{ID: "values", Title: "What each kind of player values", Note: "The weights that move a choice most. Right draws the player on, and left puts them off."}
	p.Table = newTable(v.sql("weights, JSONExtractRaw(model, 'top_weights') AS top_weights", nil)).with(words, "Kind of player", "In words", "Feature").with(figures, "Weight", "Effect")
	for _, m := range v.models {
		c := &chart{Kind: rowBars, Title: m.Group, Caption: m.About, About: "The largest weights", Series: []series{{Name: "Effect", Swatch: swatch(1)}}}
		for i, w := range m.TopWeights {
			if i < valuesDrawn {
				c.Labels, c.Series[0].Y = append(c.Labels, w.Words), append(c.Series[0].Y, &w.Effect)
			}
			p.Table.row(text(m.Group), text(w.Words), text(w.Feature), figure(&w.Weight, signed(number)), figure(&w.Effect, signed(number)))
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
	c := &chart{Kind: rowBars, About: "Plot points reached by players and by the model", Percent: true, Series: []series{
		{Name: "Players", Swatch: swatch(0)}, {Name: "Model", Swatch: swatch(1)},
	}}
	t := newTable(v.sql("JSONExtractRaw(model, 'sampled', 'plot_points') AS plot_points, JSONExtractRaw(model, 'sampled', 'endings') AS endings", &m)).
		with(words, "Plot point").with(figures, "Players", "Model")
	for i, r := range reached {
		if i < plotPointsDrawn {
			c.Labels, c.Series[0].Y, c.Series[1].Y = append(c.Labels, r.Name), append(c.Series[0].Y, &r.Players), append(c.Series[1].Y, &r.Model)
		}
		t.row(text(r.Name), figure(&r.Players, percent), figure(&r.Model, percent))
	}
	p := &panel{ID: "plot-points", Title: "Plot points reached: " + m.Group, Charts: []*chart{c}, Table: t,
		Note: fmt.Sprintf("%s of players beside %s of the model.", plural(m.Traces, "trace"), plural(m.Sampled.Runs, "sampled run"))}
	for _, stuck := range m.Sampled.Stuck {
		if stuck.Share >= leastStuck {
			p.Points = append(p.Points, point{doubt, fmt.Sprintf("%s of runs get stuck in %s, after %s.", percent(stuck.Share), stuck.Place, cmp.Or(stuck.After, "no plot point"))})
		}
	}
	return p
}

func (v storyView) playthrough(m trainer.Model) *panel {
	run := m.Playthrough
	t := newTable(v.sql("JSONExtractRaw(model, 'playthrough') AS playthrough", &m)).with(figures, "Step").with(words, "Action", "Leads to", "Plot points")
	t.Tall = true
	for i, action := range run.Actions {
		plot := text(strings.Join(action.PlotPoints, ", "))
		if plot.Text != "" {
			plot.Tone = good
		}
		t.row(whole(i+1), text(action.Command), text(action.Place), plot)
	}
	return &panel{ID: "playthrough", Title: "A playthrough: " + m.Group, Table: t,
		Note: fmt.Sprintf("The model's best action at every step, from %s to %s.", run.Start, *cmp.Or(run.Ending, new("no ending")))}
}

// convergence is the counterpart of Figure 1 in Rivera-Villicana et al. 2019.
func (v storyView) convergence(m trainer.Model) *panel {
	if len(m.Convergence) == 0 {
		return nil
	}
	c := &chart{Kind: lines, About: "The likelihood during training, by horizon", Across: "Iteration", Up: "Log-likelihood per action"}
	t := newTable(v.sql("JSONExtractRaw(model, 'convergence') AS convergence", &m)).with(figures, "Horizon", "Beta", "Iteration", "Log-likelihood per action")
	for _, trial := range m.Convergence {
		line := series{Name: fmt.Sprint("h = ", trial.Horizon), Swatch: swatch(len(c.Series) + 1)}
		for i, value := range trial.Curve {
			line.X, line.Y = append(line.X, float64(i)), append(line.Y, &value)
			t.row(whole(trial.Horizon), figure(&trial.Beta, number), whole(i), figure(&value, thousandths))
		}
		if trial.Beta == m.Beta {
			c.Series = append(c.Series, line)
		}
	}
	note := "How the fit improved as it trained, for each number of actions h that it tried looking ahead, at β = " + number(m.Beta) + "."
	if len(c.Series) == 1 {
		note += " To compare horizons, train without --horizon, or with --paper."
	}
	return &panel{ID: "convergence", Title: "Convergence by horizon: " + m.Group, Note: note, Charts: []*chart{c}, Table: t}
}

// similarity is the counterpart of Table 2 in the same paper, with baselines beside it.
func (v storyView) similarity() *panel {
	t := newTable(v.sql("JSONExtractRaw(model, 'jaccard') AS best_run, JSONExtractRaw(model, 'jaccard_baselines') AS baselines", nil)).
		with(words, "Kind of player").with(figures, "Mean", "SD", "Median", "Min", "Max", "Sampled runs", "Other players", "Shortest path", "Random play")
	for _, m := range v.models {
		j := m.Jaccard
		if j == nil {
			continue
		}
		row := []cell{text(m.Group)}
		for _, value := range []*float64{&j.Mean, j.SD, &j.Median, &j.Min, &j.Max} {
			row = append(row, figure(value, thousandths))
		}
		for _, baseline := range []*irl.Summary{m.Baselines.Sampled, m.Baselines.Players, m.Baselines.ShortestPath, m.Baselines.Random} {
			var mean *float64
			if baseline != nil {
				mean = &baseline.Mean
			}
			row = append(row, figure(mean, thousandths))
		}
		t.row(row...)
	}
	if t.Rows == nil {
		return nil
	}
	return &panel{ID: "similarity", Title: "How like its players each model plays", Table: t,
		Note: "The Jaccard index between the plot points of the model's best run and of each player's, from 0 (none shared) to 1. The last four columns are the mean index of other ways to play."}
}
