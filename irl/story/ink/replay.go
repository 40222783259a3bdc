package ink

import (
	"cmp"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// Bounds on the search for a trace's random draws.
const (
	// maxGuesses is how many accounts of them are kept at once.
	maxGuesses = 48
	// stepWork is the work after which no more of those are tried on one step.
	stepWork = 40_000
	// searchWork is what a trace may spend beyond that on steps whose offers differ.
	searchWork = 2_000_000
)

// Replay follows a trace until a step cannot be explained. With a seed it first
// tries inkjs's random numbers. Otherwise, or if those disagree with the log, it
// keeps the outcomes of each choice that agree best with the next step.
func (k *mechanics) Replay(steps []story.Step) story.Path {
	r := &replayer{mechanics: k, runner: k.runners.Get().(*runner), steps: steps}
	defer k.runners.Put(r.runner)
	if len(steps) == 0 || steps[len(steps)-1].Verb != "" {
		r.steps = append(slices.Clip(steps), story.Step{}) // so that every choice has a step after it
	}
	var seeded *guess
	if k.random && r.steps[0].Seed != nil {
		if seeded = r.bySeed(*r.steps[0].Seed); seeded.step == len(r.steps)-1 && seeded.adjusted == 0 {
			return r.path(seeded)
		}
	}
	best := r.bySearch()
	if seeded != nil && cmp.Or(cmp.Compare(best.step, seeded.step), cmp.Compare(seeded.adjusted, best.adjusted)) <= 0 {
		best = seeded
	}
	return r.path(best)
}

type replayer struct {
	mechanics *mechanics
	*runner
	steps  []story.Step
	logged map[int32]value // the latest value of each global that the steps so far gave
}

// guess is one account of a trace up to a step.
type guess struct {
	parent *guess
	step   int
	state  story.State // that the step was taken in
	choice int         // or none if the step is not possible there
	// misfit counts the offers and variables that differ from the step's, and adjusted the steps so far whose offers do.
	misfit, adjusted int
	offersDiffer     bool
	chance           float64
}

func (r *replayer) path(last *guess) story.Path {
	path := story.Path{Adjusted: last.adjusted}
	for step := last.step; step < len(r.steps)-1; step++ {
		path.Impossible = append(path.Impossible, step)
	}
	for g := last; g != nil; g = g.parent {
		if path.States = append(path.States, g.state); g != last {
			path.Actions, path.Steps = append(path.Actions, r.mechanics.Actions(g.state)[g.choice]), append(path.Steps, g.step)
		}
	}
	slices.Reverse(path.States)
	slices.Reverse(path.Actions)
	slices.Reverse(path.Steps)
	return path
}

func (r *replayer) bySeed(seed int64) *guess {
	m := r.newMachine()
	m.quiet, m.chance.seed, r.logged = true, seed, map[int32]value{}
	m.arrive(0)
	var g *guess
	for step := range r.steps {
		before := slices.Clone(m.variables)
		m.run()
		m.noteChanges(before)
		r.readVariables(step)
		r.impose(m)
		g = r.fit(g, step, m, 1)
		if g.state = slices.Clone(r.encode(m)); g.choice == none {
			break
		}
		m.choose(g.choice)
	}
	return g
}

func (r *replayer) bySearch() *guess {
	r.logged, r.work = map[int32]value{}, 0
	guesses := []*guess{nil}
	for step := 0; ; step++ {
		r.readVariables(step)
		next := r.extend(guesses, step, r.usualOutcomes)
		if (r.isLost(next[0]) || next[0].offersDiffer && r.work < searchWork+2*step*stepWork) && r.random {
			next = best(append(next, r.extend(guesses, step, r.rareOutcomes)...))
		}
		if (r.isLost(next[0]) || next[0].offersDiffer) && len(r.logged) > 0 {
			next = best(append(next, r.extend(guesses[:1], step, r.outcomesIfSetEarlier)...))
		}
		if guesses = next; guesses[0].choice == none {
			return guesses[0]
		}
	}
}

func (r *replayer) isLost(g *guess) bool { return g.choice == none && g.step < len(r.steps)-1 }

// The ways to find what may follow a guess, or with nil how the story may begin.

func (r *replayer) usualOutcomes(g *guess) []story.Opening {
	switch {
	case g == nil:
		return r.mechanics.openings
	case !r.random:
		return []story.Opening{{State: r.mechanics.movesOf(g.state).Next(g.choice), Chance: 1}}
	}
	outcomes, _ := r.explore(g.choice, toFollow, r.load(g.state))
	return outcomes
}

func (r *replayer) rareOutcomes(g *guess) []story.Opening {
	choice, seed := r.loadGuess(g)
	outcomes, _ := r.explore(choice, toSearch, ^seed)
	return outcomes
}

// outcomesIfSetEarlier supposes that the game set the logged variables before the turn ran.
func (r *replayer) outcomesIfSetEarlier(g *guess) []story.Opening {
	choice, seed := r.loadGuess(g)
	r.impose(r.before)
	outcomes, _ := r.explore(choice, toFollow, seed)
	return outcomes
}

func (r *replayer) loadGuess(g *guess) (choice int, seed uint64) {
	if g == nil {
		return none, r.load(nil)
	}
	return g.choice, r.load(g.state)
}

// extend returns the best guesses at a step.
func (r *replayer) extend(guesses []*guess, step int, outcomesOf func(*guess) []story.Opening) []*guess {
	var next []*guess
	m, limit := r.before, r.work+stepWork
	for _, parent := range guesses {
		if len(next) > 0 && r.work > limit {
			break
		}
		for _, outcome := range outcomesOf(parent) {
			r.decode(outcome.State, m)
			r.work += 10 * len(outcome.State)
			corrected := 0
			if len(r.logged) > 0 && len(m.offers) > 0 {
				r.findLive(m)
				corrected = r.countDifferent(m)
				r.impose(m)
			}
			g := r.fit(parent, step, m, outcome.Chance)
			g.misfit += corrected
			if g.state = outcome.State; g.misfit > 0 {
				g.state = slices.Concat(future(r.encode(m)), arrivalOf(outcome.State))
			} else {
				g.state = slices.Clone(g.state)
			}
			next = append(next, g)
		}
	}
	return best(next)
}

// best keeps the likeliest of the guesses that fit best, one for each state.
func best(guesses []*guess) []*guess {
	fit := func(a, b *guess) int {
		return cmp.Or(cmp.Compare(min(b.choice, 0), min(a.choice, 0)), cmp.Compare(a.adjusted, b.adjusted), cmp.Compare(a.misfit, b.misfit))
	}
	slices.SortStableFunc(guesses, func(a, b *guess) int { return cmp.Or(fit(a, b), cmp.Compare(b.chance, a.chance)) })
	var kept []*guess
	top := guesses[0].chance
	for _, g := range guesses {
		if len(kept) == maxGuesses || fit(guesses[0], g) != 0 {
			break
		}
		if !slices.ContainsFunc(kept, func(other *guess) bool { return slices.Equal(future(other.state), future(g.state)) }) {
			g.chance /= top
			kept = append(kept, g)
		}
	}
	return kept
}

// fit compares the offers of m with a step's. It takes away those that the player
// was not shown, such as the ones that a later version of the story added.
func (r *replayer) fit(parent *guess, step int, m *machine, chance float64) *guess {
	g, logged := &guess{parent: parent, step: step, chance: chance}, &r.steps[step]
	if parent != nil {
		g.adjusted, g.chance = parent.adjusted, parent.chance*chance
	}
	wasShown := func(o offer) bool {
		return slices.ContainsFunc(logged.Offered, func(text string) bool { return story.SameText(text, o.text) })
	}
	switch {
	case len(logged.Offered) == 0:
	case len(logged.Offered) == len(m.offers):
		for i, o := range m.offers {
			if !story.SameText(logged.Offered[i], o.text) {
				g.misfit++
			}
		}
	default:
		all := len(m.offers)
		if slices.ContainsFunc(m.offers, wasShown) {
			m.offers = slices.DeleteFunc(m.offers, func(o offer) bool { return !wasShown(o) })
		}
		g.misfit = max(1, all+len(logged.Offered)-2*len(m.offers))
	}
	if g.offersDiffer = g.misfit > 0; g.offersDiffer {
		g.adjusted++
	}
	g.choice = findChoice(logged, m.offers, g.misfit)
	return g
}

// findChoice goes by the text, and among equal texts by the index. If only the
// chosen text differs from what was offered, the choice is taken to be reworded.
func findChoice(step *story.Step, offers []offer, misfit int) int {
	if !strings.EqualFold(step.Verb, story.Choose) {
		return none
	}
	index := none
	if step.Index != nil && *step.Index >= 0 && *step.Index < len(offers) {
		index = *step.Index
	}
	text, known := step.Text()
	if !known || index != none && story.SameText(text, offers[index].text) {
		return index
	}
	if i := slices.IndexFunc(offers, func(o offer) bool { return story.SameText(text, o.text) }); i >= 0 {
		return i
	}
	if len(offers) > 1 && len(step.Offered) == len(offers) && misfit == 1 {
		return index
	}
	return none
}

// readVariables takes in a step's variables. They add to those of earlier steps,
// as a game may log only what changed; but a step that logs none says nothing.
func (r *replayer) readVariables(step int) {
	if r.steps[step].Variables == nil {
		clear(r.logged)
	}
	for name, logged := range r.steps[step].Variables {
		if i, known := r.globals.index[name]; known {
			if v := r.loggedValue(logged, r.initial[i].kind); v.kind != voidKind {
				r.logged[i] = v
			}
		}
	}
}

// loggedValue reads a variable's value. A list is its items, in an array or parted by commas.
func (p *program) loggedValue(logged any, declared kind) value {
	if declared == targetKind {
		return value{}
	}
	text, isText := logged.(string)
	names, isArray := logged.([]any)
	if !isArray && (!isText || declared != listKind) {
		return fromJSON(logged)
	}
	for _, name := range names {
		if name, ok := name.(string); ok {
			text += "," + name
		}
	}
	l := new(list)
	for _, name := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		if item, known := p.lists.itemNamed[name]; known && l.lacks(item) {
			l.items = append(l.items, item)
		}
	}
	return listValue(l)
}

func agree(held, logged value) bool {
	if held.kind == listKind && logged.kind == listKind {
		return held.list.equals(logged.list)
	}
	return held.kind == targetKind || held.isNumber() && logged.isNumber() && float32(held.number) == float32(logged.number) || held == logged
}

func (r *replayer) countDifferent(m *machine) (n int) {
	for i, logged := range r.logged {
		if r.live.has(r.globalMember(i)) && !agree(m.variables[i], logged) {
			n++
		}
	}
	return n
}

// impose gives m the logged variables.
func (r *replayer) impose(m *machine) {
	for i, logged := range r.logged {
		if !agree(m.variables[i], logged) {
			m.assign(&m.variables[i], logged)
		}
	}
}
