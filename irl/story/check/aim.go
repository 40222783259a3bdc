package check

import (
	"math"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// nearOptions bounds the search back from a goal, through the options that turns have shown to follow each other.
const nearOptions = 2000

// aim is a job's plan for making a condition go the other way.
type aim struct {
	lead  *trail
	wants []int32
	// toTest is how many turns each option is from the test of the condition.
	toTest map[int32]int32
}

func (w *worker) newAim() *aim {
	return &aim{lead: w.from, wants: w.wants[w.target], toTest: w.distances(w.steering.testers[(w.target-w.conditions)/2])}
}

func (w *worker) distances(goals []int32) map[int32]int32 {
	distance, queue := make(map[int32]int32, len(goals)), slices.Clone(goals)
	for _, goal := range goals {
		distance[goal] = 0
	}
	for i := 0; i < len(queue) && len(queue) < nearOptions; i++ {
		for _, option := range w.before[queue[i]] {
			if _, known := distance[option]; !known {
				distance[option], queue = distance[queue[i]]+1, append(queue, option)
			}
		}
		w.job.work += 2 * len(w.before[queue[i]])
	}
	return distance
}

// pursue goes back along the trail that came nearest to the target. From there it makes for the options that
// change what the condition reads, takes them some number of times, and returns to the test: by the old way where it can.
func (w *worker) pursue(a *aim) {
	var helpers []int32
	effect := map[int32]float64{}
	for _, change := range a.wants {
		for _, option := range w.steering.changers[change] {
			effect[option], helpers = effect[option]+1, append(helpers, option)
		}
		for _, option := range w.steering.changers[change^1] {
			effect[option]--
		}
	}
	helpers = slices.DeleteFunc(helpers, func(option int32) bool { return effect[option] <= 0 })
	start, old := w.turnBack(a, helpers)
	w.goTo(start)
	m, gap := w.newManner(), w.gapOf(w.target)
	m.leanings = min(m.leanings, 2)
	// It seeks out some helpers, and after that takes only those that it comes by.
	sought, toHelper := 0, map[int32]int32(nil)
	if len(helpers) > 0 && w.rng.IntN(4) > 0 {
		if sought = 1 + w.rng.IntN(2*int(min(gap, 500))); w.rng.IntN(2) == 0 {
			helpers = []int32{helpers[w.rng.IntN(len(helpers))]}
		}
		toHelper = w.distances(helpers)
	}
	strays, spare := 1+w.rng.IntN(3), 4*int(min(gap, 500))
	if len(helpers) > 0 {
		strays = w.rng.IntN(2)
	}
	for left := len(old) + patience/2; left > 0 && len(w.probe.Options()) > 0 && w.goesOn(); left-- {
		options := w.probe.Options()
		helps := spare > 0 && slices.ContainsFunc(options, func(option int32) bool { return effect[option] > 0 })
		bias, rejoins := func(int32) float64 { return 1 }, none
		switch nearest, isNear := nearestOf(options, toHelper); {
		case strays > 0:
			strays--
		case helps:
			bias = func(option int32) float64 { return math.Exp(10 * max(-1, min(1, effect[option]))) }
		case sought > 0 && isNear:
			bias = towards(toHelper, nearest)
		default:
			// Some of the old way may have been skipped.
			rejoins = slices.IndexFunc(old[:min(len(old), 4*patience)], func(t *trail) bool { return effect[t.option] >= 0 && slices.Contains(options, t.option) })
			if nearest, isNear := nearestOf(options, a.toTest); isNear {
				bias = towards(a.toTest, nearest)
			}
		}
		i, luck := w.pick(m, func(option int32) float64 { return bias(option) * math.Exp(3*max(-1, min(0, effect[option]))) }), w.rng.Uint64()
		if rejoins != none {
			i = slices.Index(options, old[rejoins].option)
			if rejoins < len(old)-1 {
				luck = old[rejoins].luck // but for the last turn, in which the game may answer otherwise
			}
			old = old[rejoins+1:]
		}
		if effect[options[i]] > 0 && spare > 0 {
			sought, spare, left = sought-1, spare-1, max(left, len(old)+patience/2)
		}
		if _, isNew := w.take(i, luck); isNew {
			left = max(left, patience/2)
		}
		if w.gapOf(w.target) == 0 {
			w.wander()
			return
		}
	}
}

// turnBack picks where to leave the lead's trail, and returns the turns that it took from there.
func (w *worker) turnBack(a *aim, helpers []int32) (start *trail, old []*trail) {
	steps := int32(math.Pow(float64(a.lead.depth+1), w.rng.Float64()))
	if len(helpers) > 0 && w.rng.IntN(2) == 0 {
		// To about as far into the story as a helper was first on offer.
		if offered := w.leads[helpers[w.rng.IntN(len(helpers))]].trail; offered != nil {
			steps = max(1, a.lead.depth-offered.depth+int32(w.rng.IntN(8)))
		}
	}
	for start = a.lead; len(old) < int(steps) && start.parent != nil; start = start.parent {
		old = append(old, start)
	}
	slices.Reverse(old)
	return start, old
}

func nearestOf(options []int32, distance map[int32]int32) (nearest int32, isNear bool) {
	for _, option := range options {
		if d, known := distance[option]; known && (!isNear || d < nearest) {
			nearest, isNear = d, true
		}
	}
	return nearest, isNear
}

// towards favours the options that are nearest to a goal.
func towards(distance map[int32]int32, nearest int32) func(int32) float64 {
	return func(option int32) float64 {
		if d, known := distance[option]; known {
			return math.Exp(12 - 4*float64(min(d-nearest, 3)))
		}
		return 0.1
	}
}

// script is a player's playthrough, as the options that it took.
type script struct {
	seed    int64
	options []int32
}

// scripts keeps the playthroughs that take an option which none before them has.
func (s *steering) scripts(playthroughs []Playthrough) (scripts []script) {
	taken := make([]bool, s.Options)
	for _, p := range playthroughs {
		sc, handovers, isNew := script{}, p.Handovers, false
		if p.Seed != nil {
			sc.seed = *p.Seed
		}
		add := func(a story.Action) {
			if option := s.code.OptionOf(a); option != none {
				sc.options, isNew, taken[option] = append(sc.options, option), isNew || !taken[option], true
			}
		}
		for i := 0; i <= len(p.Actions); i++ {
			for ; len(handovers) > 0 && handovers[0].Before == i; handovers = handovers[1:] {
				add(story.JumpTo(handovers[0].To))
			}
			if i < len(p.Actions) {
				add(p.Actions[i])
			}
		}
		if isNew {
			scripts = append(scripts, sc)
		}
	}
	return scripts
}

// followScript takes a player's options for as long as it can find answers of the game that offer them.
func (w *worker) followScript() {
	const tries = 32
	w.goTo(&trail{luck: uint64(w.script.seed)})
	options := w.script.options
	if !slices.Contains(w.probe.Options(), options[0]) {
		options = append([]int32{w.probe.Options()[0]}, options...) // the story's own beginning
	}
	for n, option := range options {
		i, before := slices.Index(w.probe.Options(), option), w.at
		if i < 0 || !w.goesOn() {
			break
		}
		for try := 1; ; try++ {
			r, _ := w.take(i, w.rng.Uint64())
			if n == len(options)-1 || !r.Asked || try == tries || slices.Contains(w.probe.Options(), options[n+1]) {
				break
			}
			w.goTo(before)
		}
	}
	w.wander()
}
