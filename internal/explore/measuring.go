package explore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/metric"
)

// measuring is the counter of one metric.
type measuring struct {
	*exploration
	metric *metric.Metric
	set    *metric.Set
	span   metric.Span
	// With cohorts, a player is measured from their first play. Without, they are measured on each day that they play.
	cohorts bool
	stories map[string]*storylog.Story
	sql     *sqlParts
	// currencies has the one that each part is counted in for want of rates.
	currencies map[string]string

	measurer *metric.Measurer
	// nothing is the value of a day on which nothing counts.
	nothing metric.Value
	tallies byDay[tally]
	flaws   map[*metric.Metric]*flaws
	// numbers and booleans say which a metric that is sent, or written in SQL, has had.
	numbers, booleans bool
	// tooNew is set if someone began too lately to have a value.
	tooNew bool

	rows   []row
	played []int64
	// samples holds those of the player's rows.
	samples []float64
}

// A row is a player's value on one day, or on allDays.
type row struct {
	day    int64
	played bool
	metric.Value
}

func (e *exploration) newMeasuring(ctx context.Context, m *metric.Metric, cohorts bool) (c *measuring, err error) {
	c = &measuring{exploration: e, metric: m, set: e.design.Metrics, cohorts: cohorts, stories: map[string]*storylog.Story{}, currencies: map[string]string{}}
	if c.span, err = e.unexpired(m); err != nil {
		return nil, err
	}
	for _, part := range partsOf(m) {
		if part.Story == "" {
			continue
		}
		story, err := storylog.Open(ctx, e.store, e.config.Stories, part.Story)
		if err != nil && !errors.Is(err, storylog.ErrNoStory) {
			return nil, err
		}
		if failure := storylog.CannotMeasure(part, story); failure != "" {
			return nil, httpapi.Errorf(http.StatusUnprocessableEntity, "%s", failure)
		}
		c.stories[part.Story] = story
	}
	c.sql, err = newSQLParts(ctx, e.store, m)
	return c, err
}

func (c *measuring) plan(p *plan) {
	if c.metric.AddNeeds(p.needs); len(c.stories) > 0 {
		p.stories = c.stories
	}
	addsTallies := c.metric.ReadsTallies()
	switch {
	case addsTallies || c.metric.Sent(): // whose tallies say whether it is a boolean
		p.read(facts.NamedFields)
	case c.cohorts || c.isOverPlayers():
		p.read(facts.NoTallies)
	}
	p.detailed = p.detailed || addsTallies && (c.cohorts || !c.metric.HasDays())
	if !c.cohorts {
		if p.take(c.span); addsTallies {
			p.cuts = append(p.cuts, metric.Window{Span: c.span})
		}
		return
	}
	p.takeNewcomers(c.span)
	for _, part := range partsOf(c.metric) {
		if p.until = max(p.until, c.span.Until+part.Window.Milliseconds()); part.Window == 0 {
			p.until = max(p.until, c.reach)
		}
	}
}

// isOverPlayers reports whether those who played and have nothing for the metric bear on its figures. A percentile is over events.
func (c *measuring) isOverPlayers() bool {
	return c.metric.Kind != metric.Percentile || c.metric.Sent()
}

func (c *measuring) reset() {
	c.measurer, c.tallies, c.flaws = c.set.NewMeasurer(), byDay[tally]{}, map[*metric.Metric]*flaws{}
	c.nothing = c.measurer.Of(new(metric.History)).Value(c.metric, metric.Between(0, 1))
	c.sql.reset()
}

func (c *measuring) add(p *player) {
	c.measurer.Of(p.History)
	if c.samples = c.samples[:0]; c.cohorts {
		c.addNewcomer(p)
		return
	}
	w, owns := &metric.Window{Span: c.span, Start: midnight(c.span.From), AnyAge: true}, p.owns
	for groups, whole := range p.parts(c.span) {
		if w.Owns = owns; whole {
			w.Owns = nil
		}
		if c.played = c.played[:0]; c.isOverPlayers() {
			c.played = p.playedDays(c.played, w)
		}
		c.measureDays(p, w)
		c.record(p, groups, w)
	}
}

// addNewcomer measures a player as a report would if they were assigned as they first played.
func (c *measuring) addNewcomer(p *player) {
	if !p.beganIn(c.span) {
		return
	}
	groups, w := p.groupsAt(p.firstSession(), p.First), metric.Between(p.First, c.reach)
	if p.First+c.metric.Wait().Milliseconds() > c.reach {
		c.tooNew = c.tooNew || groups != nil
	} else if groups != nil {
		v := c.kept(c.measurer.Value(c.metric, w))
		c.rows = append(c.rows[:0], row{allDays, true, v}, row{midnight(p.First), true, v})
		c.record(p, groups, w)
	}
}

// kept returns a value that lasts until the next player.
func (c *measuring) kept(v metric.Value) metric.Value {
	if n := len(v.Samples); n > 0 {
		c.samples = append(c.samples, v.Samples...)
		v.Samples = c.samples[len(c.samples)-n:]
	}
	return v
}

// measureDays makes the row of all days, and then one for each day on which the player played, or has something for the metric.
func (c *measuring) measureDays(p *player, w *metric.Window) {
	c.rows = append(c.rows[:0], row{day: allDays, played: len(c.played) > 0})
	var whole metric.Value
	left := c.played
	add := func(day int64, v metric.Value) {
		for ; len(left) > 0 && left[0] < day; left = left[1:] {
			c.rows = append(c.rows, row{left[0], true, c.nothing})
		}
		played := len(left) > 0 && left[0] == day
		if played {
			left = left[1:]
		}
		c.rows = append(c.rows, row{day, played, c.kept(v)})
	}
	if c.metric.HasDays() || c.metric.Kind == metric.Percentile {
		whole = c.measurer.DailyAndValue(c.metric, w, func(n int, v metric.Value) { add(w.Start+int64(n)*metric.Day, v) })
	} else {
		for _, day := range p.eventfulDays(c.played, w.Span) {
			one := *w
			one.Span = metric.Span{From: max(day, w.From), Until: min(day+metric.Day, w.Until)}
			add(day, c.measurer.Value(c.metric, &one))
		}
		whole = c.measurer.Value(c.metric, w)
	}
	c.rows[0].Value = c.kept(whole)
	for _, day := range left {
		c.rows = append(c.rows, row{day, true, c.nothing})
	}
}

// record counts the rows of a player's window in some groups.
func (c *measuring) record(p *player, groups []string, w *metric.Window) {
	if groups[0] == everyone {
		c.inspect(p, w)
	}
	if c.sql != nil {
		c.sql.ask(p, groups, w, c.rows)
	} else {
		c.tally(groups, c.rows)
	}
}

func (c *measuring) tally(groups []string, rows []row) {
	for _, group := range groups {
		days := c.tallies.of(group)
		for i := range rows {
			if r := &rows[i]; counts(&r.Value, r.played) {
				at(days, r.day).add(&r.Value, r.played)
			}
		}
	}
}

// inspect notes what a player's events say about the metric itself.
func (c *measuring) inspect(p *player, w *metric.Window) {
	for _, part := range partsOf(c.metric) {
		if !part.ReadsEvents() {
			continue
		}
		v := c.rows[0].Value
		if part != c.metric {
			v = c.measurer.Value(part, w)
		}
		at(c.flaws, part).add(c.measurer, part, v.Flaws)
	}
	if c.metric.Sent() && !c.numbers {
		for name, what := range c.set.SentIn(p.History, w.Span) {
			if name == c.metric.Name {
				c.numbers, c.booleans = c.numbers || what == metric.Number, c.booleans || what == metric.Flag
			}
		}
	}
}

// boolean reports whether all of the metric's values are a yes or a no.
func (c *measuring) boolean() bool {
	return c.metric.Kind == metric.YesOrNo || c.metric.Kind == metric.Total && c.booleans && !c.numbers
}

// finish counts a metric whose amounts are in several currencies, with no rates, in the commonest alone, as a report does.
func (c *measuring) finish(ctx context.Context) (again bool, err error) {
	for part, found := range c.flaws {
		if players := found.playersByCurrency; len(players) > 1 {
			c.currencies[part.Name] = slices.MinFunc(slices.Collect(maps.Keys(players)), func(a, b string) int { return cmp.Or(players[b]-players[a], cmp.Compare(a, b)) })
			c.set, again = c.set.InCurrency(part.Name, c.currencies[part.Name]), true
		}
	}
	if again {
		c.metric = c.set.Find(c.metric.Name)
		return true, nil
	}
	err = c.sql.answer(ctx, c)
	c.tallies.regroup(c.groups, (*tally).merge)
	return false, err
}

func (c *measuring) noteFlaws() {
	for _, part := range partsOf(c.metric) {
		c.notes = append(c.notes, at(c.flaws, part).sentences(part, c.currencies[part.Name])...)
	}
}

// flaws is what kept events from counting for one metric.
type flaws struct {
	events            map[metric.FlawKind]map[string]int
	playersByCurrency map[string]int
	// met says of each field that the metric reads whether any event has had it.
	met map[string]bool
}

// add takes in the flaws of the person whom a measurer is turned to.
func (f *flaws) add(measurer *metric.Measurer, m *metric.Metric, found map[metric.Flaw]int) {
	if f.met == nil {
		*f = flaws{map[metric.FlawKind]map[string]int{}, map[string]int{}, map[string]bool{}}
	}
	for flaw, n := range found {
		text := strings.Clone(flaw.Text) // a history's text does not last
		if f.events[flaw.Kind] == nil {
			f.events[flaw.Kind] = map[string]int{}
		}
		if f.events[flaw.Kind][text] += n; flaw.Kind == metric.Unconverted {
			f.playersByCurrency[text]++
		}
	}
	measurer.FieldsMet(m, func(field string, met bool) { f.met[field] = f.met[field] || met })
}

func (f *flaws) sentences(m *metric.Metric, currency string) []string {
	unmet := maps.Clone(f.met)
	maps.DeleteFunc(unmet, func(_ string, met bool) bool { return met })
	sentences, _ := analysis.WordFlaws(m, f.events, slices.Collect(maps.Keys(unmet)), currency)
	return sentences
}
