package analysis

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/metric"
)

const (
	// planPower is the chance of a win that a plan aims at, if the lift is real and no guardrail moves.
	planPower = 0.8
	// leastToPlanFrom is the fewest players whose values say enough of a metric's spread.
	leastToPlanFrom = 2 * abtest.MinPlayers
)

// PlanOptions describe an experiment to size. None is needed.
type PlanOptions struct {
	// Lift is the gain to be shown, as a share of the metric's present value, or 0 for the design's.
	Lift    float64
	Primary string
	// Guardrails is nil for those of the design.
	Guardrails []Guardrail
	// Variants counts the control too, and splits the players equally.
	Variants int
	Traffic  float64
}

// A Plan is the players and days that an experiment needs for a verdict of better. Its Summary and Notes are left for the caller to write.
type Plan struct {
	Summary string  `json:"summary"`
	Lift    float64 `json:"lift"`
	Power   float64 `json:"power"`
	// Players counts those of all variants. Days is nil if too few new players come to tell.
	Players int  `json:"players"`
	Days    *int `json:"days"`
	// Unit is the context field that they will be assigned by, if any. Units then counts those of all variants.
	Unit  string `json:"unit,omitempty"`
	Units int    `json:"units,omitempty"`
	// PlannedPlayers is the setting that suits it.
	PlannedPlayers int `json:"planned_players"`
	// Metrics has the primary first.
	Metrics []PlannedMetric `json:"metrics"`
	Notes   []string        `json:"notes"`

	// Variants counts those to come. It goes by some players of the variant Control.
	Variants, GoesBy int    `json:"-"`
	Control          string `json:"-"`
	// Unguarded lists the default guardrails that the game does not send.
	Unguarded []string `json:"-"`
}

// PlannedMetric is what one metric needs.
type PlannedMetric struct {
	Metric    string `json:"metric"`
	Guardrail bool   `json:"guardrail"`
	// Mean and SD are of capped values, as the verdict will read them. For a ratio or a percentile, SD is that of a player's influence on it.
	Mean float64 `json:"mean"`
	SD   float64 `json:"sd"`
	// Change is the gain to show or the loss to rule out, in the metric's units.
	Change  float64 `json:"change"`
	Players int     `json:"players"`
	Days    *int    `json:"days"`
	// Share marks a metric from 0 to 1.
	Share bool `json:"-"`
}

// planner sizes an experiment from some measured players.
type planner struct {
	*builder
	PlanOptions
	everyone *cohort
	// shares are those of the variants to come, with the control's first.
	shares []float64
	// arrivals is how many of the measured players stand for one who will be enrolled.
	arrivals float64
}

// CanPlan reports whether a settled study's control has players enough to plan from.
func (s *Study) CanPlan() bool {
	return len(s.variants) > 0 && len(those(s.own.players, func(p *Player) bool { return p.Variant == s.variants[0] })) >= leastToPlanFrom
}

// Plan sizes an experiment by the players of the study's control, under the rule that will judge it.
// The design gives whatever the options leave out. The errors are those of Analyse.
func (s *Study) Plan(d *Design, o PlanOptions, now time.Time) (*Plan, error) {
	if o.Lift = cmp.Or(o.Lift, d.Lift, DefaultLift); o.Lift < 0 || o.Variants == 1 || o.Variants < 0 || o.Variants > maxVariants {
		return nil, OptionErrorf("a plan needs a lift above 0%%, and from 2 to %d variants", maxVariants)
	}
	if !s.CanPlan() {
		return nil, OptionErrorf("a plan needs %d players to go by, and the latest days of the data have %d: import some play, or name an experiment that has players",
			leastToPlanFrom, len(s.own.players))
	}
	b, err := s.newBuilder(now)
	if err != nil {
		return nil, err
	}
	p := &planner{builder: b, PlanOptions: o, everyone: b.cohorts(b.people, 1, func(*reading, int) int { return 0 })[0]}
	p.chooseShares(d)
	goals := d.Goals
	if o.Guardrails != nil {
		goals.Guardrails = o.Guardrails
	}
	if err := b.chooseGoals(goals, o.Primary); err != nil {
		return nil, err
	}
	if err := p.findUnitsToCome(d); err != nil {
		return nil, err
	}
	plan := &Plan{
		Unit: b.Unit, Lift: o.Lift, Power: planPower, Days: new(b.Verdict.MinDays),
		Variants: len(p.shares), GoesBy: len(p.everyone.byVariant[b.Control]), Control: b.Control, Unguarded: b.Unguarded,
	}
	for i, name := range b.Verdict.Metrics() {
		m, pair, err := p.size(name, i > 0)
		if err != nil {
			return nil, err
		}
		if plan.Metrics = append(plan.Metrics, m); m.Players > plan.Players {
			plan.Players, plan.PlannedPlayers = m.Players, pair
		}
		if m.Days == nil || plan.Days == nil {
			plan.Days = nil
		} else {
			plan.Days = new(max(*plan.Days, *m.Days))
		}
	}
	if p.Unit != "" {
		plan.Units = roundUp(float64(plan.Players) * float64(len(p.people.firstOfUnits())) / float64(len(p.people.players)))
	}
	return plan, nil
}

// findUnitsToCome numbers the units that the measured players would have been assigned in.
func (p *planner) findUnitsToCome(d *Design) error {
	if p.people.units = nil; d == p.design {
		p.findUnits()
	} else if p.Unit = d.Latest().Unit; p.Unit != "" {
		if few(len(those(p.people.players, func(player *Player) bool { return enrol.UnitOf(player.Logged, p.Unit) != "" })), len(p.people.players)) {
			return OptionErrorf("a plan for the unit %s needs players who have it in the context of their session_start, and of late none have", p.Unit)
		}
		p.people.units = numberUnits(p.people.players, p.Unit)
	}
	return nil
}

// spread returns the standard deviation of some numbers among the control's players, as the verdict will read them. With units it is among those, of some mean size.
func (p *planner) spread(numbers, expected []float64) (sd, size float64) {
	controls := p.everyone.byVariant[p.Control]
	values := valuesAt(controls, numbers)
	if expected != nil {
		if adjusted, _, err := abtest.CUPED(values, valuesAt(controls, expected)); err == nil {
			values = adjusted
		}
	}
	units := p.people.unitsAt(controls, numbers)
	if units == nil {
		return math.Sqrt(abtest.Describe(values).Variance), 1
	}
	merged := abtest.MergeUnits(values, units)
	return math.Sqrt(abtest.Describe(merged).Variance), float64(len(values)) / float64(len(merged))
}

func (p *planner) chooseShares(d *Design) {
	traffic, variants := 1.0, 2
	if d == p.design {
		variants = max(len(p.builder.Variants), 2)
	}
	if d.Defined() {
		p.shares, traffic = slices.DeleteFunc(d.Latest().Weights(), func(w float64) bool { return w == 0 }), d.Latest().Traffic
		variants = max(len(p.shares), 2)
	}
	if p.Variants > 0 || len(p.shares) < 2 {
		p.shares = slices.Repeat([]float64{1}, cmp.Or(p.Variants, variants))
	}
	floats.Scale(1/floats.Sum(p.shares), p.shares)

	// The experiment's own players are already the share of everyone that its traffic takes.
	if p.arrivals = 1 / cmp.Or(p.Traffic, traffic, 1); d == p.design {
		p.arrivals *= cmp.Or(traffic, p.Traffic, 1)
	}
}

// size works out what one metric needs. It also returns the players of the smallest variant and the control together.
func (p *planner) size(name string, guardrail bool) (m PlannedMetric, pair int, err error) {
	controls, v := p.everyone.byVariant[p.Control], p.valuesOf(p.people, p.study.metrics.Find(name))
	numbers, _ := p.everyone.linear(v, tamed, p.Control)
	moments, margin := abtest.Describe(valuesAt(controls, numbers)), abtest.Margin{Share: p.Lift}
	if guardrail {
		margin = p.marginOf(name, moments.Mean)
	}
	m = PlannedMetric{Metric: name, Guardrail: guardrail, Share: v.share, Mean: moments.Mean, SD: math.Sqrt(moments.Variance), Change: margin.Of(abtest.Evidence{Baseline: moments.Mean})}
	switch {
	case moments.N < abtest.MinPlayers:
		return m, 0, OptionErrorf("%s have a value for %s, which is too few to plan from: the metrics are %s", plural(moments.N, "player"), name, Quoted(p.MetricOrder))
	case m.Change == 0 && (m.SD > 0 || !guardrail):
		return m, 0, OptionErrorf("%.3g%% of the mean of %s is 0, and no number of players can show that", 100*margin.Share, name)
	}

	// Each metric may fall short, so they share the chance that one does.
	power := 1 - (1-planPower)/float64(len(p.Verdict.Metrics()))
	rule := abtest.Rule{Alpha: alpha, Comparisons: len(p.shares) - 1, Guardrails: len(p.Verdict.Guardrails)}
	smallest := slices.Min(p.shares[1:])
	together := smallest + p.shares[0]
	sd, size := p.spread(numbers, v.expected)
	need := abtest.Need{SD: sd, Units: p.Unit != "", Distance: cmp.Or(m.Change, 1), Guardrail: guardrail, EitherWay: margin.EitherWay}
	pair = int(size * float64(rule.Players(need, smallest/together, power)))

	// A metric with a window waits for it to close. One that some players lack, such as a rate, needs that many more.
	wait := v.Wait().Milliseconds()
	waited, _ := slices.BinarySearch(controls, int32(p.people.waited(wait)))
	m.Players = roundUp(float64(pair) / together * float64(max(waited, moments.N)) / float64(moments.N))
	if days, known := p.people.daysUntil(float64(m.Players) * p.arrivals); known {
		m.Days = new(max(int(math.Ceil(days)), 1) + int((wait+metric.Day-1)/metric.Day))
	}
	return m, roundUp(float64(pair)), nil
}

// daysUntil returns how long it took for so many of the players to join. Beyond them it goes by their present rate.
func (r *reading) daysUntil(players float64) (days float64, known bool) {
	timed, first := r.players[r.timed():], firstJoined(r.players).UnixMilli()
	if players < float64(len(timed)) {
		return float64(timed[int(players)].Start-first) / metric.Day, true
	}
	perDay, last := r.arrivals()
	return float64(last-first)/metric.Day + (players-float64(len(timed)))/perDay, perDay > 0
}

// arrivals returns how many players join in a day, or 0 if too few do to tell, and when all but a few had. It goes
// by the second half of their time, since those who play often all join at the start.
func (r *reading) arrivals() (perDay float64, last int64) {
	timed := r.players[r.timed():]
	if len(timed) == 0 {
		return 0, 0
	}
	first, last := firstJoined(timed).UnixMilli(), timed[len(timed)-1-len(timed)/100].Start
	half := (last - first) / 2
	late := len(those(timed, func(p *Player) bool { return p.Start > first+half }))
	if last-first < metric.Day || few(late, len(timed)) {
		return 0, last
	}
	return float64(late) / float64(half) * metric.Day, last
}
