package report

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/internal/config"
)

// goals is what the verdict rests on, beyond the names in Verdict.
type goals struct {
	// guessed says that nobody named the primary metric: it was the only one to judge by.
	guessed bool
	// maxLoss is by guardrail. named says that the studio chose them.
	maxLoss map[string]float64
	named   bool
	// dropped are the default guardrails that the game does not send.
	dropped []string
	// directed and undirected count the other metrics and questions, by whether they have a good direction.
	directed, undirected int
}

// chooseGoals settles the primary metric, the guardrails and the order of the rest.
func (b *builder) chooseGoals() error {
	metrics, said := b.people.metrics, b.definition.goals()
	if len(b.people.units) == 0 {
		metrics[config.DefaultPrimary] = &series{numeric: true}
	}
	own := slices.DeleteFunc(b.commonest("metrics", metrics), isBuiltIn)
	names := slices.DeleteFunc(slices.Concat(config.BuiltInMetrics, own), func(name string) bool { return metrics[name] == nil })
	if b.options.Primary != "" && metrics[b.options.Primary] == nil {
		return optionErrorf("experiment %q has no metric %q: it has %s", b.Experiment, b.options.Primary, quoted(names))
	}

	v := &b.Verdict
	v.Primary = cmp.Or(b.options.Primary, said.Primary, config.DefaultPrimary)
	if b.options.Primary+said.Primary == "" && !b.sent(config.DefaultPrimary, hasValue) {
		if own = slices.DeleteFunc(own, func(name string) bool { return !b.sent(name, hasValue) }); len(own) == 1 {
			v.Primary, b.goals.guessed = own[0], true
		}
	}
	if said.MinDays != nil {
		v.MinDays = *said.MinDays
	}
	if b.goals.named = said.Guardrails != nil; !b.goals.named {
		said.Guardrails = config.DefaultGuardrails
	}
	v.Guardrails, b.goals.maxLoss = []string{}, map[string]float64{}
	for _, g := range said.Guardrails {
		switch {
		case g.Metric == v.Primary:
		case !b.goals.named && len(b.people.units) > 0 && !b.sent(g.Metric, isNonZero):
			b.goals.dropped = append(b.goals.dropped, g.Metric)
		default:
			v.Guardrails, b.goals.maxLoss[g.Metric] = append(v.Guardrails, g.Metric), g.Margin()
		}
	}
	b.orderMetrics(names)
	return nil
}

// orderMetrics puts the verdict's metrics first, and counts the rest.
func (b *builder) orderMetrics(names []string) {
	b.MetricOrder = []string{}
	for _, name := range slices.Concat(b.Verdict.metrics(), names) {
		if b.people.metrics[name] == nil || slices.Contains(b.MetricOrder, name) {
			continue
		}
		b.MetricOrder = append(b.MetricOrder, name)
		switch _, directed := b.direction(name); {
		case b.Verdict.restsOn(name) || !b.people.metrics[name].hasValues():
		case directed:
			b.goals.directed++
		default:
			b.goals.undirected++
		}
	}
	for name := range b.people.answers {
		if _, described := b.definition.Surveys[name]; described {
			b.goals.directed++
		} else {
			b.goals.undirected++
		}
	}
}

func isBuiltIn(metric string) bool { return slices.Contains(config.BuiltInMetrics, metric) }

func hasValue(v float64) bool  { return !math.IsNaN(v) }
func isNonZero(v float64) bool { return hasValue(v) && v != 0 }

// sent reports whether more than a few players' events gave a metric a value that counts.
func (b *builder) sent(metric string, counts func(float64) bool) bool {
	s, players := b.people.metrics[metric], 0
	if s == nil {
		return false
	}
	for _, v := range s.values {
		if counts(v) {
			players++
		}
	}
	return players > 0 && !few(players, len(b.people.units))
}

// metrics returns the primary metric, then the guardrails.
func (v *Verdict) metrics() []string { return append([]string{v.Primary}, v.Guardrails...) }

func (v *Verdict) restsOn(metric string) bool { return slices.Contains(v.metrics(), metric) }

var (
	// unwanted matches the names of things that no studio would guard in order to have more of them.
	unwanted = regexp.MustCompile(`(?i)(^|[^a-z])(crash|error|failure|churn|refund|uninstall|disconnect|latency)`)
	negated  = regexp.MustCompile(`(?i)free|without|(^|[^a-z])(no|non|not)[^a-z]`)
)

// direction reports whether less of a metric is better, and whether either way is known to be. A metric
// that is named as a goal is one to raise, unless it is a guardrail with a name such as crashes.
func (b *builder) direction(metric string) (lowerIsBetter, known bool) {
	said := b.definition.goals()
	switch {
	case b.directionStated(metric):
		return b.definition.LowerIsBetter(metric), true
	case slices.ContainsFunc(said.Guardrails, func(g config.Guardrail) bool { return g.Metric == metric }):
		return unwanted.MatchString(metric) && !negated.MatchString(metric), true
	}
	return false, metric == said.Primary || metric == b.options.Primary
}

// directionStated reports whether a metric is built in, or the config says which way is better.
func (b *builder) directionStated(metric string) bool {
	return isBuiltIn(metric) || b.definition.Metrics[metric].LowerIsBetter != nil
}

// boundsOf returns the bounds of a metric's interval, where the players are cut into some slices.
func (b *builder) boundsOf(metric string, parts int) abtest.Bounds {
	_, directed := b.direction(metric)
	maxLoss, guarded := b.goals.maxLoss[metric]
	switch {
	case !b.Verdict.restsOn(metric):
		return b.boundsOfOthers(directed, parts)
	case parts > 1:
		return b.rule.Among(parts * len(b.Verdict.metrics()))
	case guarded:
		return b.rule.Guardrail(maxLoss)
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
