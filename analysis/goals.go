package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// goals is what the verdict rests on, beyond the names in Verdict.
type goals struct {
	// named says that someone chose the primary metric, and guarding that they chose the guardrails.
	named, guarding bool
	// maxLoss is by guardrail, and nil for the default.
	maxLoss map[string]*Loss
	// yesOrNo marks the guardrails that are.
	yesOrNo map[string]bool
	// directed and undirected count the other metrics and questions, by whether they have a good direction.
	directed, undirected int
}

// findMetrics returns those that the players can have: the built-in ones in their order, and then the rest by name.
// Those of quests are left out of a game that has shown none.
func (b *builder) findMetrics(goals ...string) (builtIn, own []string) {
	r := b.people
	sent, tabled := r.names(aboutNumber, aboutBoolean, aboutTableNumber, aboutTableBoolean), r.names(aboutTableNumber, aboutTableBoolean)
	measured := r.timed() < len(r.players)
	for _, m := range b.study.metrics.All() {
		switch wanted := slices.Contains(goals, m.Name); {
		case !m.BuiltIn:
			sent[m.Name] = len(r.players)
		case tabled[m.Name] > 0 || measured && (!m.OfQuests || wanted || sent["boards_opened"] > 0) || len(r.players) == 0 && m.Name == DefaultPrimary:
			builtIn = append(builtIn, m.Name)
		}
	}
	for _, m := range b.study.metrics.All() {
		if m.BuiltIn {
			delete(sent, m.Name)
		}
	}
	return builtIn, b.commonest("metrics", sent)
}

// chooseGoals settles the primary metric, the guardrails and the order of the rest. Someone may have asked for another primary.
func (b *builder) chooseGoals(said Goals, asked string) error {
	wanted := []string{said.Primary, asked}
	for _, g := range said.Guardrails {
		wanted = append(wanted, g.Metric)
	}
	builtIn, own := b.findMetrics(wanted...)
	names := slices.Concat(builtIn, own)
	if asked != "" && !slices.Contains(names, asked) && !b.exists(asked) {
		return OptionErrorf("experiment %q has no metric %q: it has %s", b.Experiment, asked, Quoted(names))
	}

	v := &b.Verdict
	v.Primary, v.MinDays, v.Lift = cmp.Or(asked, said.Primary, DefaultPrimary), said.MinDays, cmp.Or(said.Lift, DefaultLift)
	b.goals = goals{named: asked+said.Primary != "", guarding: said.Guardrails != nil, maxLoss: map[string]*Loss{}, yesOrNo: map[string]bool{}}
	if !b.goals.named && !b.sent(DefaultPrimary, hasValue) {
		if own = slices.DeleteFunc(own, func(name string) bool { return !b.sent(name, hasValue) }); len(own) == 1 {
			v.Primary = own[0]
		}
	}
	if !b.goals.guarding {
		said.Guardrails = DefaultGuardrails
	}
	v.Guardrails = []string{}
	for _, g := range said.Guardrails {
		switch {
		case g.Metric == v.Primary:
		case !b.goals.guarding && len(b.people.players) > 0 && !b.sent(g.Metric, isNonZero):
			b.Unguarded = append(b.Unguarded, g.Metric)
		default:
			v.Guardrails, b.goals.maxLoss[g.Metric] = append(v.Guardrails, g.Metric), g.MaxLoss
			b.goals.yesOrNo[g.Metric] = b.natureOf(b.study.metrics.Find(g.Metric)).boolean
		}
	}
	b.orderMetrics(names)
	return nil
}

// exists reports whether any player has sent a metric, or has it from a table.
func (b *builder) exists(name string) bool {
	return slices.ContainsFunc([]about{aboutNumber, aboutBoolean, aboutTableNumber, aboutTableBoolean}, func(kind about) bool {
		n, _ := b.people.count(b.people.sheet[subject{about: kind, name: name}])
		return n > 0
	})
}

// orderMetrics puts the verdict's metrics first, and counts the rest.
func (b *builder) orderMetrics(names []string) {
	b.MetricOrder = []string{}
	for _, name := range slices.Concat(b.Verdict.Metrics(), names) {
		if slices.Contains(b.MetricOrder, name) || !slices.Contains(names, name) && !b.exists(name) {
			continue
		}
		b.MetricOrder = append(b.MetricOrder, name)
		switch {
		case b.Verdict.RestsOn(name) || !slices.ContainsFunc(b.own(name), hasValue):
		case b.direction(name) != metric.Unstated:
			b.goals.directed++
		default:
			b.goals.undirected++
		}
	}
	for name := range b.people.names(aboutAnswer) {
		if _, described := b.design.Questions[name]; described {
			b.goals.directed++
		} else {
			b.goals.undirected++
		}
	}
}

func hasValue(v float64) bool  { return !math.IsNaN(v) }
func isNonZero(v float64) bool { return hasValue(v) && v != 0 }

// own returns each player's own value of a metric.
func (b *builder) own(name string) []float64 {
	m := b.study.metrics.Find(name)
	return b.ownValues(b.people, m, m.Wait().Milliseconds()).raw
}

// sent reports whether more than a few players' events gave a metric a value that counts, however long they have had.
func (b *builder) sent(name string, counts func(float64) bool) bool {
	m, players := b.study.metrics.Find(name), 0
	if m.Sent() { // the zeros of those who never sent it do not count
		for _, kind := range []about{aboutNumber, aboutBoolean, aboutTableNumber, aboutTableBoolean} {
			n, _ := b.people.count(b.people.sheet[subject{about: kind, name: name}])
			players += n
		}
	} else {
		for _, v := range b.ownValues(b.people, m, 0).raw {
			if counts(v) {
				players++
			}
		}
	}
	return players > 0 && !few(players, len(b.people.players))
}

// Metrics returns the primary metric, then the guardrails.
func (v *Verdict) Metrics() []string { return append([]string{v.Primary}, v.Guardrails...) }

// RestsOn reports whether a metric is one of those.
func (v *Verdict) RestsOn(metric string) bool {
	return metric == v.Primary || slices.Contains(v.Guardrails, metric)
}

// direction returns the way in which a metric is better. One that states none is one to raise if it is named as the
// primary, and the numerator of a primary ratio goes the way of that. A guardrail's name says nothing.
func (b *builder) direction(name string) metric.Direction {
	stated, primary := b.study.metrics.Find(name).Direction, b.study.metrics.Find(b.Verdict.Primary)
	switch {
	case stated != metric.Unstated:
	case name == b.design.Primary || b.goals.named && name == primary.Name:
		return metric.Higher
	case primary.Kind == metric.Ratio && name == primary.Ratio[0]:
		return b.direction(primary.Name)
	}
	return stated
}

// marginOf returns the loss that a guardrail is allowed, where its mean is at some level.
func (b *builder) marginOf(name string, level float64) abtest.Margin {
	direction := b.direction(name)
	m := abtest.Margin{EitherWay: direction == metric.Unstated}
	switch said := b.goals.maxLoss[name]; {
	case said != nil && said.InPoints:
		m.Amount = said.Value
	case said != nil:
		m.Share = said.Value
	case b.goals.yesOrNo[name]:
		m.Share, m.Amount = DefaultMaxLoss, abtest.RareMargin(level, DefaultMaxLoss, direction != metric.Lower)
	default:
		m.Share = DefaultMaxLoss
	}
	return m
}

// boundsOf returns the bounds for some evidence of a metric, where the players are cut into some slices.
func (b *builder) boundsOf(name string, parts int, e abtest.Evidence) abtest.Bounds {
	switch {
	case !b.Verdict.RestsOn(name):
		return b.boundsOfOthers(b.direction(name) != metric.Unstated, parts)
	case parts > 1:
		return b.rule.Among(parts * len(b.Verdict.Metrics()))
	case name != b.Verdict.Primary:
		return b.rule.Guardrail(b.marginOf(name, e.Level))
	}
	return b.rule.Primary()
}

// boundsOfOthers returns the bounds for a metric or a question that the verdict does not rest on.
// Those with a direction can be named as harmed, and so do not share their error rate with the rest.
func (b *builder) boundsOfOthers(directed bool, parts int) abtest.Bounds {
	if directed {
		return b.rule.Among(parts * b.goals.directed)
	}
	return b.rule.Among(parts * b.goals.undirected)
}
