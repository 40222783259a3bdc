package ink

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// Bounds on the search for a trace's random draws.
const (
	// maxCandidates is how many possible sequences of draws are kept at once.
	maxCandidates = 48
	// stepWork is the work after which no more of those are tried on one step.
	stepWork = 40_000
	// searchWork is what a trace may spend beyond that on steps whose offers differ.
	searchWork = 2_000_000
)

// Replay follows a trace until a step cannot be explained, and takes it up again at the next jump. With a seed it first
// tries inkjs's random numbers. Otherwise, or if those disagree with the log, it keeps the outcomes of each
// step that agree best with the next.
func (k *mechanics) Replay(steps []story.Step) story.Path {
	r := &replayer{mechanics: k, runner: k.runners.Get().(*runner), steps: steps, lastJump: none}
	defer func() {
		r.keepsAll = false
		k.runners.Put(r.runner)
	}()
	if len(steps) == 0 {
		r.steps = []story.Step{{}}
	} else if last := steps[len(steps)-1]; last.Verb != "" {
		r.steps = append(slices.Clip(steps), story.Step{Flow: last.Flow}) // so that every choice has a step after it
	}
	for i := range steps {
		if isJump(&steps[i]) {
			r.lastJump = i
		}
	}
	r.keepsAll = r.lastJump != none
	var seeded *candidate
	if k.Random && r.steps[0].Seed != nil {
		for _, runsBeginning := range r.beginnings() {
			g := r.bySeed(*r.steps[0].Seed, runsBeginning)
			if g.step == len(r.steps)-1 && g.adjusted == 0 {
				return r.path(g)
			}
			if seeded == nil || g.step > seeded.step {
				seeded = g
			}
		}
	}
	best := r.bySearch()
	if seeded != nil && cmp.Or(cmp.Compare(best.step-best.skipped, seeded.step), cmp.Compare(seeded.adjusted, best.adjusted)) <= 0 {
		best = seeded
	}
	return r.path(best)
}

func isJump(step *story.Step) bool { return strings.EqualFold(step.Verb, story.Jump) }

type replayer struct {
	mechanics *mechanics
	*runner
	steps    []story.Step
	lastJump int                   // or none
	logged   map[int32]value.Value // the latest value of each global that the steps so far gave
}

// beginnings says whether the story's own beginning may have run before the first step, the likelier first.
// A game that starts with a jump has usually run it only if it offers no choice.
func (r *replayer) beginnings() []bool {
	if !isJump(&r.steps[0]) {
		return []bool{true}
	}
	stops := stopOf(r.mechanics.openings[0].State) != program.ByNothing
	return []bool{stops, !stops}
}

// candidate is one way that a trace may have gone, up to a step.
type candidate struct {
	parent   *candidate
	step     int
	state    story.State // that the step was taken in
	possible bool
	next     move
	left     *flow           // as it was when the game switched away from it for this step, if it did
	parked   map[string]flow // the flows that the step is not in; never changed
	// mismatches counts the offers and variables that differ from the step's, adjusted the steps so far whose offers do,
	// and skipped the earlier steps that were not possible.
	mismatches, adjusted, skipped int
	offersDiffer                  bool
	chance                        float64
}

// flow is one of a story's conversations that go on side by side. They share the variables and the counts.
type flow struct {
	offers    []offer
	passage   int32
	stoppedBy program.StopCause
}

// path keeps the states that choices were taken in, and the last. Each has the arrivals since the one before.
func (r *replayer) path(last *candidate) story.Path {
	var candidates []*candidate
	for g := last; g != nil; g = g.parent {
		candidates = append(candidates, g)
	}
	slices.Reverse(candidates)
	path, keptAll := story.Path{Adjusted: last.adjusted}, r.keepsAll
	var arrived story.State
	for _, g := range candidates {
		if !g.possible && g.step < len(r.steps)-1 {
			path.Impossible = append(path.Impossible, g.step)
		}
		arrived = append(arrived, arrivalOf(g.state)...)
		if g.possible && g.next.entry != nil {
			path.Handovers = append(path.Handovers, story.Handover{Before: len(path.Actions), From: r.lastConversationEnd(g), To: g.next.entry.Path})
		}
		if g != last && (!g.possible || g.next.entry != nil) {
			continue
		}
		state := g.state
		if keptAll {
			r.decode(state, r.before)
			r.keepsAll = false
			state = withArrivals(future(r.encode(r.before)), arrived)
		}
		if path.States, arrived = append(path.States, state), arrived[:0]; g != last {
			path.Actions, path.Steps = append(path.Actions, r.mechanics.Actions(state)[g.next.offer]), append(path.Steps, g.step)
		}
	}
	for step := last.step + 1; step < len(r.steps)-1; step++ {
		path.Impossible = append(path.Impossible, step)
	}
	return path
}

// lastConversationEnd is [story.Handover.From].
func (r *replayer) lastConversationEnd(g *candidate) string {
	switch {
	case g.parent == nil:
		return program.StartPassage
	case g.parent.possible && g.left != nil:
		if g.left.stoppedBy == program.ByNothing && len(g.left.offers) > 0 {
			return ""
		}
		return r.mechanics.Passages[g.left.passage].Name
	case !g.parent.possible || stopOf(g.state) == program.ByNothing && r.mechanics.Fault(g.state) == "":
		return ""
	}
	return r.mechanics.Place(g.state)
}

// withArrivals gives a state the arrivals of several turns, as one.
func withArrivals(future, arrivals story.State) story.State {
	s := slices.Clone(future)
	for _, word := range append(arrivals, uint64(passageOf(future))) {
		if word <= lowHalf && (len(s) == len(future) || s[len(s)-1] != word) {
			s = append(s, word)
		}
	}
	for _, word := range arrivals {
		if word > lowHalf {
			s = append(s, word)
		}
	}
	return s
}

func (r *replayer) bySeed(seed int64, runsBeginning bool) *candidate {
	m := newMachine(r.Program)
	m.quiet, m.source.seed, m.address, r.logged = true, seed, stopped, map[int32]value.Value{}
	if runsBeginning {
		m.begin(beginning)
	}
	var g *candidate
	for step := range r.steps {
		before := slices.Clone(m.variables)
		m.run()
		m.noteChanges(before)
		r.readVariables(step)
		r.applyLogged(m)
		g = r.fit(g, step, m, 1)
		if g.state = slices.Clone(r.encode(m)); !g.possible {
			break
		}
		m.begin(g.next)
	}
	return g
}

func (r *replayer) bySearch() *candidate {
	r.logged, r.work = map[int32]value.Value{}, 0
	candidates := []*candidate{nil}
	for step := 0; ; step++ {
		r.readVariables(step)
		next := r.extend(candidates, step, r.usualOutcomes)
		mayRetry := candidates[0] == nil || candidates[0].possible
		if (r.isLost(next[0]) || next[0].offersDiffer && r.work < searchWork+2*step*stepWork) && r.Random && mayRetry {
			next = best(append(next, r.extend(candidates, step, r.rareOutcomes)...))
		}
		if (r.isLost(next[0]) || next[0].offersDiffer) && len(r.logged) > 0 && mayRetry {
			next = best(append(next, r.extend(candidates[:1], step, r.outcomesIfSetEarlier)...))
		}
		if candidates = next; !candidates[0].possible && step >= r.lastJump {
			return candidates[0]
		}
	}
}

func (r *replayer) isLost(g *candidate) bool { return !g.possible && g.step < len(r.steps)-1 }

// The ways to find what may follow a candidate, or with nil how the story may begin.

func (r *replayer) usualOutcomes(g *candidate) []story.Opening {
	switch {
	case g == nil && r.keepsAll:
		return r.openingsBeforeJumps()
	case g == nil:
		return r.mechanics.openings
	case !g.possible:
		return []story.Opening{{State: future(g.state), Chance: 1}}
	case !r.Random && !r.keepsAll:
		return []story.Opening{{State: r.mechanics.movesOf(g.state).Next(g.next.offer), Chance: 1}}
	}
	outcomes, _ := r.explore(g.next, toFollow, r.load(g.state))
	return outcomes
}

func (r *replayer) openingsBeforeJumps() (openings []story.Opening) {
	for i, runsBeginning := range r.beginnings() {
		r.before.restart()
		outcomes := []story.Opening{{State: slices.Clone(future(r.encode(r.before))), Chance: 1}}
		if runsBeginning {
			outcomes, _ = r.outcomesOf(nil, beginning, toFollow)
		}
		for _, o := range outcomes {
			openings = append(openings, story.Opening{State: o.State, Chance: o.Chance / float64(1+100*i)})
		}
	}
	return openings
}

func (r *replayer) rareOutcomes(g *candidate) []story.Opening {
	next, seed := r.loadCandidate(g)
	r.machine.answers.mayVary = true
	outcomes, _ := r.explore(next, toSearch, ^seed)
	r.machine.answers.mayVary = false
	return outcomes
}

// outcomesIfSetEarlier supposes that the game set the logged variables before the turn ran.
func (r *replayer) outcomesIfSetEarlier(g *candidate) []story.Opening {
	next, seed := r.loadCandidate(g)
	r.applyLogged(r.before)
	next.logged = true
	outcomes, _ := r.explore(next, toFollow, seed)
	return outcomes
}

func (r *replayer) loadCandidate(g *candidate) (next move, seed uint64) {
	if g == nil {
		return beginning, r.load(nil)
	}
	return g.next, r.load(g.state)
}

// extend returns the best candidates at a step.
func (r *replayer) extend(candidates []*candidate, step int, outcomesOf func(*candidate) []story.Opening) []*candidate {
	var next []*candidate
	m, limit := r.before, r.work+stepWork
	for _, parent := range candidates {
		if len(next) > 0 && r.work > limit {
			break
		}
		for _, outcome := range outcomesOf(parent) {
			r.decode(outcome.State, m)
			r.work += 10 * len(outcome.State)
			corrected := 0
			if len(r.logged) > 0 && (len(m.offers) > 0 || r.keepsAll) {
				r.findLive(m)
				corrected = r.countDifferent(m)
				r.applyLogged(m)
			}
			g := r.fit(parent, step, m, outcome.Chance)
			g.mismatches += corrected
			if g.state = outcome.State; g.mismatches > 0 || g.parked != nil {
				g.state = slices.Concat(future(r.encode(m)), arrivalOf(outcome.State))
			} else {
				g.state = slices.Clone(g.state)
			}
			next = append(next, g)
		}
	}
	return best(next)
}

// best keeps the likeliest of the candidates that fit best, one for each state.
func best(candidates []*candidate) []*candidate {
	fit := func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(value.Bool(b.possible).Number, value.Bool(a.possible).Number), cmp.Compare(a.adjusted, b.adjusted), cmp.Compare(a.mismatches, b.mismatches))
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Or(fit(a, b), cmp.Compare(b.chance, a.chance)) })
	var kept []*candidate
	top := candidates[0].chance
	for _, g := range candidates {
		if len(kept) == maxCandidates || fit(candidates[0], g) != 0 {
			break
		}
		if !slices.ContainsFunc(kept, func(other *candidate) bool { return slices.Equal(future(other.state), future(g.state)) }) {
			g.chance /= top
			kept = append(kept, g)
		}
	}
	return kept
}

// fit compares the offers of m with a step's. It takes away those that the player
// was not shown, such as the ones that a later version of the story added.
func (r *replayer) fit(parent *candidate, step int, m *machine, chance float64) *candidate {
	g, logged := &candidate{parent: parent, step: step, chance: chance}, &r.steps[step]
	if parent != nil {
		g.adjusted, g.skipped, g.chance, g.parked = parent.adjusted, parent.skipped, parent.chance*chance, parent.parked
		if !parent.possible {
			g.skipped++
		}
		if left := r.steps[step-1].Flow; left != logged.Flow && r.keepsAll {
			g.switchFlow(m, left, logged.Flow)
		}
	} else if logged.Flow != "" && isJump(logged) {
		g.switchFlow(m, "", logged.Flow)
	}
	if isJump(logged) {
		if len(logged.Args) > 0 {
			g.next = move{offer: none, entry: r.EntryAt(logged.Args[0]), args: r.LoggedArguments(logged.Args[1:]), logged: len(r.logged) > 0, first: parent == nil}
		}
		g.possible = g.next.entry != nil
		return g
	}
	if parent != nil && !parent.possible {
		return g
	}
	wasShown := func(o offer) bool {
		return slices.ContainsFunc(logged.Offered, func(text string) bool { return story.SameText(text, o.text) })
	}
	switch {
	case len(logged.Offered) == 0:
	case len(logged.Offered) == len(m.offers):
		for i, o := range m.offers {
			if !story.SameText(logged.Offered[i], o.text) {
				g.mismatches++
			}
		}
	default:
		all := len(m.offers)
		if slices.ContainsFunc(m.offers, wasShown) {
			m.offers = slices.DeleteFunc(m.offers, func(o offer) bool { return !wasShown(o) })
		}
		g.mismatches = max(1, all+len(logged.Offered)-2*len(m.offers))
	}
	if g.offersDiffer = g.mismatches > 0; g.offersDiffer {
		g.adjusted++
	}
	g.next.offer = r.findChoice(logged, m.offers, g.mismatches)
	g.possible = g.next.offer != none
	return g
}

func (g *candidate) switchFlow(m *machine, from, to string) {
	parked := map[string]flow{}
	maps.Copy(parked, g.parked)
	g.left = &flow{slices.Clone(m.offers), m.passage, m.stoppedBy}
	parked[from] = *g.left
	resumed, known := parked[to]
	if !known {
		resumed = flow{passage: m.passage}
	}
	m.offers, m.passage, m.stoppedBy, m.fault, g.parked = append(m.offers[:0], resumed.offers...), resumed.passage, resumed.stoppedBy, "", parked
}

// findChoice goes by the text, and among equal texts by the index. If only the
// chosen text differs from what was offered, the choice is taken to be reworded.
// A part of the text that varies may have come from the game.
func (r *replayer) findChoice(step *story.Step, offers []offer, mismatches int) int {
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
	if index == none || len(step.Offered) != len(offers) {
		return none
	}
	parts := strings.Split(r.Points[offers[index].point].Text, "…")
	fromGame := len(r.Game.ExternalCalls) > 0 && len(parts) > 1 && strings.HasPrefix(text, parts[0]) && strings.HasSuffix(text, parts[len(parts)-1])
	if fromGame || len(offers) > 1 && mismatches == 1 {
		return index
	}
	return none
}
