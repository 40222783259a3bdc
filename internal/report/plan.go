package report

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/pipeline"
)

const (
	// planPower is the chance of a win that a plan aims at, if the lift is real and no guardrail moves.
	planPower = 0.8
	// planDays is how many of the latest days a plan learns from, where no experiment has players to go by.
	planDays = 14
	// leastToPlanFrom is the fewest players whose values say enough of a metric's spread.
	leastToPlanFrom = 2 * abtest.MinPlayers
)

// PlanOptions describe an experiment to size. Only Lift is needed.
type PlanOptions struct {
	// Lift is the gain to be shown, as a share of the metric's present value.
	Lift float64
	// Experiment gives whatever the rest leaves out. Once it has players, its control's are the ones to go by.
	Experiment string
	Primary    string
	// Guardrails is nil for those of the config.
	Guardrails []config.Guardrail
	// Variants counts the control too, and splits the players equally.
	Variants int
	Traffic  float64
}

// A Plan is the players and days that an experiment needs for a verdict of better.
type Plan struct {
	Summary string  `json:"summary"`
	Lift    float64 `json:"lift"`
	Power   float64 `json:"power"`
	// Players counts those of all variants. Days is nil if too few new players come to tell.
	Players int  `json:"players"`
	Days    *int `json:"days"`
	// PlannedPlayers is the setting that suits it.
	PlannedPlayers int `json:"planned_players"`
	// Metrics has the primary first.
	Metrics []PlannedMetric `json:"metrics"`
	Notes   []string        `json:"notes"`
}

// PlannedMetric is what one metric needs.
type PlannedMetric struct {
	Metric    string `json:"metric"`
	Guardrail bool   `json:"guardrail"`
	// Mean and SD are of capped values, as the verdict will read them.
	Mean float64 `json:"mean"`
	SD   float64 `json:"sd"`
	// Change is the gain to show or the loss to rule out, in the metric's units.
	Change  float64 `json:"change"`
	Players int     `json:"players"`
	Days    *int    `json:"days"`

	scale scale
}

// planner sizes an experiment from some stored players.
type planner struct {
	*builder
	PlanOptions
	// shares are those of the variants to come, with the control's first.
	shares []float64
	// arrivals is how many of the stored players stand for one who will be enrolled.
	arrivals float64
}

// MakePlan sizes an experiment from the stored data, under the rule that will judge it. Its errors are those of Build.
func MakePlan(ctx context.Context, store *pipeline.Store, given *config.Config, o PlanOptions) (*Plan, error) {
	if o.Lift <= 0 || o.Variants == 1 || o.Variants < 0 || o.Variants > maxVariants {
		return nil, optionErrorf("a plan needs a lift above 0%%, and from 2 to %d variants", maxVariants)
	}
	p, source, err := newPlanner(ctx, store, given, o)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Lift: o.Lift, Power: planPower, Days: new(p.Verdict.MinDays), Notes: []string{source}}
	hardest := 0
	for i, name := range p.Verdict.metrics() {
		m, pair, err := p.size(name, i > 0)
		if err != nil {
			return nil, err
		}
		if plan.Metrics = append(plan.Metrics, m); m.Players > plan.Players {
			plan.Players, plan.PlannedPlayers, hardest = m.Players, pair, i
		}
		if m.Days == nil || plan.Days == nil {
			plan.Days = nil
		} else {
			plan.Days = new(max(*plan.Days, *m.Days))
		}
	}
	plan.Summary = fmt.Sprintf("To show a gain of %s in %s, plan on %s in %d variants", display.ShortPercent(o.Lift), p.Verdict.Primary, display.Plural(plan.Players, "player"), len(p.shares))
	if plan.Days != nil {
		plan.Summary += ", and " + display.Plural(*plan.Days, "day")
	} else {
		plan.Notes = append(plan.Notes, "Too few new players have come lately to say how many days that takes.")
	}
	if plan.Summary += "."; hardest > 0 {
		plan.Summary += fmt.Sprintf(" It is the guardrail %s that needs so many: doubling its max_loss would take a quarter as many.", plan.Metrics[hardest].Metric)
	}
	if p.goals.dropped != nil {
		plan.Notes = append(plan.Notes, fmt.Sprintf("Nothing guards %s, which the game does not send.", display.List(p.goals.dropped)))
	}
	plan.Notes = append(plan.Notes, fmt.Sprintf("That gives a chance of %s or more of the verdict better, if the gain is real and no guardrail moves. Set planned_players: %d.",
		display.WholePercent(planPower), plan.PlannedPlayers))
	return plan, nil
}

// newPlanner reads the players to go by, and says in a sentence who they are.
func newPlanner(ctx context.Context, store *pipeline.Store, given *config.Config, o PlanOptions) (p *planner, source string, err error) {
	p = &planner{PlanOptions: o, builder: &builder{store: store, Report: new(Report)}}
	if o.Experiment != "" {
		p.builder, err = load(ctx, store, given, o.Experiment, Options{})
	} else {
		p.definition, err = loadDefinition(ctx, store, given, "")
	}
	if err != nil {
		return nil, "", err
	}
	traffic := 1.0
	if p.shares = make([]float64, max(len(p.builder.Variants), 2)); p.Defined {
		latest := p.definition.revisions.Latest()
		p.shares, traffic = slices.DeleteFunc(latest.Weights(), func(w float64) bool { return w == 0 }), latest.Traffic
	}
	if o.Variants > 0 || !p.Defined || len(p.shares) < 2 {
		p.shares = slices.Repeat([]float64{1}, max(cmp.Or(o.Variants, len(p.shares)), 2))
	}
	floats.Scale(1/floats.Sum(p.shares), p.shares)

	if p.people != nil && len(p.controls()) >= leastToPlanFrom {
		source = fmt.Sprintf("This goes by the %s of %s in %s.", display.Plural(len(p.controls()), "player"), p.Control, o.Experiment)
		if p.arrivals = 1; o.Traffic > 0 && traffic > 0 {
			p.arrivals = traffic / o.Traffic
		}
	} else {
		if err := p.readEveryone(ctx); err != nil {
			return nil, "", err
		}
		source = fmt.Sprintf("This goes by the %s who played in the last %d days of the data, as if all would qualify.", display.Plural(len(p.people.units), "player"), planDays)
		p.arrivals = 1 / cmp.Or(o.Traffic, traffic, 1)
	}
	if len(p.controls()) < leastToPlanFrom {
		return nil, "", optionErrorf("a plan needs %d players to go by, and the last %d days of the data have %d: import some play, or name an experiment that has players",
			leastToPlanFrom, planDays, len(p.controls()))
	}
	p.options, p.goals, p.definition.asked = Options{Primary: o.Primary}, goals{}, config.Goals{Guardrails: o.Guardrails}
	return p, source, p.chooseGoals()
}

// readEveryone reads all who played lately, as if each had been enrolled when they first did.
func (p *planner) readEveryone(ctx context.Context) error {
	// A few clocks are wrong, so the data end where all but 1% of players last played.
	var last time.Time
	err := p.store.QueryRow(ctx, `SELECT toDateTime64(quantileExact(0.99)(toInt32(last)) * 86400, 3, 'UTC')
		FROM (SELECT max(day) AS last FROM player_days WHERE day <= today() GROUP BY player)`).Scan(&last)
	if err != nil {
		return fmt.Errorf("find the last day of play: %w", err)
	}
	s := scope{Everyone: true, Start: last.Add((1 - planDays) * day), Staff: p.definition.Staff, Analysis: p.definition.Analysis}
	people, err := loadPlayers(ctx, p.store, s)
	p.people, p.Control = &reading{population: people}, ""
	return err
}

func (p *planner) controls() []*unit {
	return those(p.people.units, func(u *unit) bool { return u.variant == p.Control })
}

// size works out what one metric needs. It also returns the players of the smallest variant and the control together.
func (p *planner) size(name string, guardrail bool) (m PlannedMetric, pair int, err error) {
	controls := p.controls()
	var values []float64
	m = PlannedMetric{Metric: name, Guardrail: guardrail, scale: amounts}
	if s := p.people.metrics[name]; s != nil {
		read := p.people.valuesOf(name, s, p.definition.Metrics[name].Cap)
		values, m.scale = valuesOf(controls, read.capped), scaleOf(&Metric{Share: read.share})
	}
	moments, part := abtest.Describe(values), p.Lift
	if guardrail {
		part = p.goals.maxLoss[name]
	}
	m.Mean, m.SD, m.Change = moments.Mean, math.Sqrt(moments.Variance), part*math.Abs(moments.Mean)
	switch {
	case moments.N < abtest.MinPlayers:
		return m, 0, optionErrorf("%s have a value for %s, which is too few to plan from: the metrics are %s", display.Plural(moments.N, "player"), name, quoted(p.MetricOrder))
	case m.Change == 0 && (m.SD > 0 || !guardrail):
		return m, 0, optionErrorf("%s of the mean of %s is 0, and no number of players can show that", display.ShortPercent(part), name)
	}

	// Each metric may fall short, so they share the chance that one does.
	power := 1 - (1-planPower)/float64(len(p.Verdict.metrics()))
	rule := abtest.Rule{Sequential: abtest.Sequential{Alpha: alpha}, Comparisons: len(p.shares) - 1, Guardrails: len(p.Verdict.Guardrails)}
	smallest := slices.Min(p.shares[1:])
	together := smallest + p.shares[0]
	pair = rule.Players(abtest.Need{SD: m.SD, Distance: cmp.Or(m.Change, 1), Guardrail: guardrail}, smallest/together, power)

	// Retention waits for its day. Any other metric that some players lack, such as a rate, needs that many more.
	players, wait := float64(pair)/together, retentionDays[name]
	if wait == 0 {
		players *= float64(len(controls)) / float64(moments.N)
	}
	m.Players = roundUp(players)
	if days, known := p.daysUntil(float64(m.Players) * p.arrivals); known {
		m.Days = new(max(int(math.Ceil(days)), 1) + wait)
	}
	return m, roundUp(float64(pair)), nil
}

// retentionDays is how many days after their assignment a player has a value for retention.
var retentionDays = map[string]int{"retention_day_1": 2, "retention_day_7": 8}

// daysUntil returns how long it took for so many of the stored players to join. Beyond them it goes by the rate of the
// second half of their time, since those who play often all join at the start.
func (p *planner) daysUntil(players float64) (days float64, known bool) {
	units := those(p.people.units, func(u *unit) bool { return !u.tableOnly })
	first := firstJoined(units)
	if first.IsZero() {
		return 0, false
	}
	since := func(t time.Time) float64 { return t.Sub(first).Hours() / 24 }
	if players < float64(len(units)) {
		return since(units[int(players)].assignedAt), true
	}
	span := since(units[len(units)-1-len(units)/100].assignedAt)
	late := len(those(units, func(u *unit) bool { return since(u.assignedAt) > span/2 }))
	if span < 1 || few(late, len(units)) {
		return 0, false
	}
	return span + (players-float64(len(units)))/(float64(late)/(span/2)), true
}

// WriteJSON writes the plan as indented JSON.
func (p *Plan) WriteJSON(w io.Writer) error { return writeJSON(w, p) }

// WriteText writes the plan for a terminal.
func (p *Plan) WriteText(w io.Writer) error {
	t := display.NewTable("").With(display.Words, "Metric", "Needs to").With(display.Figures, "Mean", "SD", "Players", "Days")
	for _, m := range p.Metrics {
		aim, days := "show a gain of ", display.Cell{Text: display.Absent}
		if m.Guardrail {
			aim = "rule out a loss of "
		}
		if m.Days != nil {
			days = display.Whole(*m.Days)
		}
		t.Row(display.Text(m.Metric), display.Text(aim+m.scale.size(m.Change)), display.Figure(&m.Mean, m.scale.value), display.Figure(&m.SD, m.scale.value), display.Whole(m.Players), days)
	}
	return write(w, new(textPage), func(page page) {
		page.paragraph(p.Summary)
		renderTable(page, t)
		page.list(p.Notes)
	})
}
