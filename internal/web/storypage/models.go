package storypage

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/evaluate"
)

const (
	reachedDrawn = 16
	// leastStuck is the share of runs that must come to nothing in one place for it to be named.
	leastStuck = 0.03
)

// modelsView lays out some models of a story: those of a job, or if it is empty the current ones.
type modelsView struct {
	story, job string
	models     []trainer.Model
}

// selection is the parts of a query of the view models.
type selection struct {
	columns string
	// each, if set, is an ARRAY JOIN's list, and where a further condition.
	each, where string
	// only, if set, is the one model that the query is about.
	only *trainer.Model
}

func (v modelsView) table(s selection) *display.Table {
	sql, conditions := "SELECT "+s.columns+"\nFROM models\n", []string{"story = {story:String}", "current"}
	parameters := []string{"story", v.story, "job", v.job}
	if v.job != "" {
		conditions[1] = "job = {job:String}"
	}
	if s.each != "" {
		sql += "ARRAY JOIN " + s.each + "\n"
	}
	if s.where != "" {
		conditions = append(conditions, s.where)
	}
	if s.only != nil {
		conditions = append(conditions, `group_by = {by:String} AND "group" = {group:String}`)
		parameters = append(parameters, "by", string(s.only.GroupBy), "group", s.only.Group)
	}
	return display.NewTable(backend.NewQuery(sql+"WHERE "+strings.Join(conditions, " AND "), parameters...).String())
}

// jsonFigure is SQL for the number at a path in a model, if it is there.
func jsonFigure(name string, path ...string) string {
	return fmt.Sprintf(",\n    JSONExtract(model, '%s', 'Nullable(Float64)') AS \"%s\"", strings.Join(path, "', '"), name)
}

// groupInWords names a model's group in a sentence.
func groupInWords(m trainer.Model) string {
	if m.GroupBy == irl.ByNone {
		return "all players"
	}
	return m.Group
}

const groupColumn = `"group" AS "Kind of player"`

func (v modelsView) summary() *ui.Panel {
	t := v.table(selection{columns: groupColumn + `, traces AS Traces, horizon AS Horizon, held_out AS Model, uniform AS Uniform` +
		jsonFigure("Popularity", "held_out", "baselines", "popularity") + jsonFigure("Counts", "held_out", "baselines", "counts") + jsonFigure("Logit", "held_out", "baselines", "logit") + `,
    JSONExtractInt(model, 'flow', 'finished') / nullIf(JSONExtractInt(model, 'flow', 'finished') + JSONExtractInt(model, 'flow', 'quit'), 0) AS "Players finish",
    JSONExtractInt(model, 'sampled', 'finished') / nullIf(JSONExtractInt(model, 'sampled', 'runs'), 0) AS "Its runs finish"`}).
		With(display.Words, "Kind of player").With(display.Figures, "Traces", "Horizon", "Model", "Uniform", "Popularity", "Counts", "Logit", "Players finish", "Its runs finish")
	p := &ui.Panel{ID: "models", Title: "Each model beside its baselines", Table: t,
		Note: "From Model to Logit, the log-likelihood per action on players who were held out: the nearer zero, the better the prediction. The baselines are simpler ways to predict."}
	for _, m := range v.models {
		var scores [5]*float64
		if h := m.HeldOut; h != nil {
			scores[0], scores[1] = &h.LogLikelihoodPerStep, &h.Uniform
			if b := h.Baselines; b != nil {
				scores[2], scores[3], scores[4] = &b.Popularity, &b.Counts, &b.Logit
			}
		}
		name := display.Linked(m.Group, ui.Link("story", "id", v.story, "job", v.job, "model", modelKey(m))+"#plot-points").Over(m.About)
		name.Prose = true
		row := []display.Cell{name, display.Whole(m.Traces), display.Whole(m.Horizon)}
		for _, score := range scores {
			row = append(row, display.Figure(score, display.Thousandths))
		}
		var playersFinish *float64
		if m.Flow != nil {
			playersFinish = display.Ratio(m.Flow.Finished, m.Flow.Finished+m.Flow.Quit)
		}
		t.Row(append(row, display.Figure(playersFinish, display.WholePercent), display.Figure(display.Ratio(m.Sampled.Finished, m.Sampled.Runs), display.WholePercent))...)
		if !m.Promoted && m.Reason != "" {
			p.Points = append(p.Points, display.Point{Tone: display.Doubt, Text: "The model of " + groupInWords(m) + " is not served: " + m.Reason + "."})
		}
		if m.Flow == nil {
			p.Points = append(p.Points, display.Point{Tone: display.Doubt, Text: "The runs for " + groupInWords(m) + " do not allow for quitting. Train it again."})
		}
	}
	return p
}

func (v modelsView) preferences() *ui.Panel {
	p := &ui.Panel{ID: "preferences", Title: "What each kind of player values"}
	t := v.table(selection{
		columns: groupColumn + `, JSONExtractString(item, 'words') AS Preference, JSONExtractString(item, 'feature') AS Feature,
    JSONExtractFloat(item, 'weight') AS Weight, JSONExtractFloat(item, 'ci', 1) AS Low, JSONExtractFloat(item, 'ci', 2) AS High`,
		each: "JSONExtractArrayRaw(model, 'preferences') AS item",
	}).With(display.Words, "Kind of player", "Preference").With(display.Filed, "Feature").With(display.Figures, "Weight").With(display.Filed, "Low", "High").
		With(display.Worded, "Likely range").With(display.Drawn, "")
	t.Grouped, t.Tall = true, true
	var unclear, untested []string
	warned := map[string][]string{}
	write := display.Signed(display.Number)
	for _, m := range v.models {
		if m.Preferences == nil {
			untested = append(untested, groupInWords(m))
		} else if len(m.Preferences) == 0 {
			unclear = append(unclear, groupInWords(m))
		}
		var reach float64
		for _, w := range m.Preferences {
			reach = max(reach, math.Abs(w.CI[0]), math.Abs(w.CI[1]))
		}
		place := func(weight float64) float64 { return 50 + 47*weight/reach }
		for _, w := range m.Preferences {
			span := &display.Span{From: place(w.CI[0]), Width: place(w.CI[1]) - place(w.CI[0]), Dot: new(place(w.Weight)), Rule: new(place(0))}
			t.Row(display.Text(m.Group), display.Prose(w.Words), display.Text(w.Feature), display.Figure(&w.Weight, write), display.Figure(&w.CI[0], write), display.Figure(&w.CI[1], write),
				display.Cell{Text: write(w.CI[0]) + " to " + write(w.CI[1])}, display.Cell{Span: span})
		}
		for _, warning := range m.Warnings {
			warned[warning] = append(warned[warning], groupInWords(m))
		}
	}
	for _, warning := range slices.Sorted(maps.Keys(warned)) {
		p.Points = append(p.Points, display.Point{Tone: display.Doubt, Text: "For " + display.List(warned[warning]) + ", " + warning + "."})
	}
	if unclear != nil {
		p.Points = append(p.Points, display.Point{Tone: display.Neutral, Text: "For " + display.List(unclear) + ", none is clear from these traces."})
	}
	if untested != nil {
		p.Points = append(p.Points, display.Point{Tone: display.Neutral, Text: "The weights for " + display.List(untested) + " were never tested. Train again, without --paper, to see any preferences."})
	}
	if t.Rows != nil {
		p.Table, p.Note = t, "Only what the traces establish, the largest effect first. Right of the rule draws the player on, and left puts them off."
	}
	return p
}

// reached sets how often players come to each ending and plot point beside how often the model's runs do.
func (v modelsView) reached(m trainer.Model) *ui.Panel {
	t := v.table(selection{
		columns: `DISTINCT JSONExtractString(item, 'name') AS Reached, JSONExtractFloat(item, 'players') AS Players, JSONExtractFloat(item, 'model') AS Model`,
		each:    "arrayConcat(JSONExtractArrayRaw(model, 'sampled', 'endings'), JSONExtractArrayRaw(model, 'sampled', 'plot_points')) AS item", only: &m,
	}).With(display.Words, "Reached").With(display.Figures, "Players", "Model")
	c := &display.Chart{Kind: display.RowBars, About: "Endings and plot points reached by players and by the model", Percent: true, Series: []display.Series{
		{Name: "Players", Swatch: display.Swatch(0)}, {Name: "Model", Swatch: display.Swatch(1)},
	}}
	listed := map[evaluate.Reach]bool{}
	for _, r := range slices.Concat(m.Sampled.Endings, m.Sampled.PlotPoints) {
		if listed[r] {
			continue
		}
		if listed[r] = true; len(c.Labels) < reachedDrawn {
			c.Labels, c.Series[0].Y, c.Series[1].Y = append(c.Labels, r.Name), append(c.Series[0].Y, &r.Players), append(c.Series[1].Y, &r.Model)
		}
		t.Row(display.Prose(r.Name), display.Figure(&r.Players, display.Percent), display.Figure(&r.Model, display.Percent))
	}
	if t.Rows == nil {
		return nil
	}
	p := &ui.Panel{ID: "plot-points", Title: "Endings and plot points: " + m.Group, Charts: []*display.Chart{c}, Table: t,
		Note: fmt.Sprintf("%s of players beside %s of the model.", display.Plural(m.Traces, "trace"), display.Plural(m.Sampled.Runs, "sampled run"))}
	if len(t.Rows) > reachedDrawn {
		p.Note += fmt.Sprintf(" The table has all %d.", len(t.Rows))
	}
	for _, stuck := range m.Sampled.Stuck {
		if stuck.Share >= leastStuck {
			p.Points = append(p.Points, display.Point{Tone: display.Doubt, Text: fmt.Sprintf("%s of runs stop in %s, after %s.", display.Percent(stuck.Share), stuck.Place, cmp.Or(stuck.After, "no plot point"))})
		}
	}
	return p
}

func (v modelsView) playthrough(m trainer.Model) *ui.Panel {
	run := m.Playthrough
	t := v.table(selection{
		columns: `Step, JSONExtractString(item, 'command') AS Action, JSONExtractString(item, 'place') AS "Leads to",
    arrayStringConcat(JSONExtract(item, 'plot_points', 'Array(String)'), ', ') AS "Plot points"`,
		each: "JSONExtractArrayRaw(model, 'playthrough', 'actions') AS item, arrayEnumerate(JSONExtractArrayRaw(model, 'playthrough', 'actions')) AS Step", only: &m,
	}).With(display.Figures, "Step").With(display.Words, "Action", "Leads to").With(display.Filed, "Plot points")
	for i, action := range run.Actions {
		plot := strings.Join(action.PlotPoints, ", ")
		t.Row(display.Whole(i+1), display.Prose(action.Command), display.Prose(action.Place).Over(display.Shorten(plot, 200)), display.Text(plot))
	}
	return &ui.Panel{ID: "playthrough", Title: "A playthrough: " + m.Group, Table: t,
		Note: fmt.Sprintf("One likely way from %s to %s, with the plot points that each step reaches.", run.Start, *cmp.Or(run.Ending, new("no ending")))}
}

// convergence is the counterpart of Figure 1 in Rivera-Villicana et al. 2019.
func (v modelsView) convergence(m trainer.Model) *ui.Panel {
	if len(m.Convergence) == 0 {
		return nil
	}
	c := &display.Chart{Kind: display.Lines, About: "The likelihood during training, by horizon", Across: "Iteration", Up: "Log-likelihood per action"}
	t := v.table(selection{
		columns: `JSONExtractInt(trial, 'horizon') AS Horizon, JSONExtractFloat(trial, 'beta') AS Beta, place - 1 AS Iteration, value AS "Log-likelihood per action"`,
		each: "JSONExtractArrayRaw(model, 'convergence') AS trial\n" +
			"ARRAY JOIN JSONExtract(trial, 'curve', 'Array(Float64)') AS value, arrayEnumerate(JSONExtractArrayRaw(trial, 'curve')) AS place", only: &m,
	}).With(display.Figures, "Horizon", "Beta", "Iteration", "Log-likelihood per action")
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
	return &ui.Panel{ID: "convergence", Title: "Convergence by horizon: " + m.Group, Note: note, Charts: []*display.Chart{c}, Table: t}
}

// similarity is the counterpart of Table 2 in the same paper, with baselines beside it.
func (v modelsView) similarity() *ui.Panel {
	columns, names := groupColumn, []string{"Mean", "SD", "Median", "Min", "Max"}
	for _, name := range names {
		columns += jsonFigure(name, "jaccard", strings.ToLower(name))
	}
	for _, baseline := range [][2]string{{"Sampled runs", "sampled"}, {"Other players", "players"}, {"Shortest path", "shortest_path"}, {"Random play", "random"}} {
		columns, names = columns+jsonFigure(baseline[0], "jaccard_baselines", baseline[1], "mean"), append(names, baseline[0])
	}
	t := v.table(selection{columns: columns, where: "jaccard IS NOT NULL"}).With(display.Words, "Kind of player").With(display.Figures, names...)
	for _, m := range v.models {
		j := m.Jaccard
		if j == nil {
			continue
		}
		row := []display.Cell{display.Text(m.Group)}
		for _, value := range []*float64{&j.Mean, j.SD, &j.Median, &j.Min, &j.Max} {
			row = append(row, display.Figure(value, display.Thousandths))
		}
		for _, baseline := range []*evaluate.Summary{m.Baselines.Sampled, m.Baselines.Players, m.Baselines.ShortestPath, m.Baselines.Random} {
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
	return &ui.Panel{ID: "similarity", Title: "How like its players each model plays", Table: t,
		Note: "The Jaccard index between the plot points of the model's playthrough and of each player's, from 0 (none shared) to 1. The last four columns are the mean index of other ways to play."}
}
