package goal

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// beliefs are what a player has seen and done in one playthrough.
type beliefs struct {
	ways    *Ways
	actions int
	reached set
	onWay   set                   // the goals that the last action was a step towards
	nearest [model.MaxGoals]uint8 // by goal: the fewest steps that it has been away, or 0
	tried   map[int32]bool

	// The map that they have seen. Its places are those that they have been in, and those that an option there leads to.
	spot      map[int32]int // by place: its position in spots
	spots     []knownPlace
	distances map[int32][]int32 // to a landmark, or with nowhere to the nearest unvisited place; by known place
}

type knownPlace struct {
	visited bool
	from    []int // never changed in place
}

func (w *Ways) newBeliefs() *beliefs {
	return &beliefs{ways: w, tried: map[int32]bool{}, spot: map[int32]int{}, distances: map[int32][]int32{}}
}

func (b *beliefs) clone() *beliefs {
	c := *b
	c.tried, c.spot, c.spots, c.distances = maps.Clone(b.tried), maps.Clone(b.spot), slices.Clone(b.spots), maps.Clone(b.distances)
	return &c
}

// The manners of play, in the order of [model.Habits].
const (
	wandering = iota
	knowing
	searching
	manners
)

// What an option may be, whatever the goal.
const (
	isIdle = 1 << iota
	isUntried
	explores
	traitSets
)

// What an option may be to a goal.
const (
	aside = iota
	onSeenWay
	onUnseenWay
	leadsAway
	bearings
)

// scene is one state, as a player with some beliefs sees it.
type scene struct {
	place   int32
	options []option
	traits  []uint8 // by option
	aims    []aim   // what the player may be after, and last wandering
	reached set
	late    float64
	taken   int // the option, or -1 at the end of a trace
}

func (sc *scene) done() float64 { return logOf[1+bits.OnesCount64(uint64(sc.reached))] }

// aim is a goal that is within reach.
type aim struct {
	marks          []mark // of the options that are not aside
	goal           uint8  // or one past the last for wandering
	steps, nearest uint8  // to it, now and at the least so far
	rivals         uint8  // the goals that are nearer
	manner         uint8
	strayed        bool
	taken          uint8 // the bearing of the option that was taken
}

type mark struct {
	option  int32
	bearing uint8
}

// look takes in a state.
func (b *beliefs) look(s story.State) scene {
	j := b.ways.junction(s)
	b.reached |= b.ways.met(s)
	b.see(j)
	sc := scene{
		place: j.place, options: j.options, traits: make([]uint8, len(j.options)), aims: make([]aim, 0, len(j.routes)+1),
		reached: b.reached, late: math.Log1p(float64(b.actions)), taken: -1,
	}
	here, exits := b.spot[j.place], []exit(nil)
	for i, o := range j.options {
		if o.isIdle {
			sc.traits[i] |= isIdle
		}
		if !b.tried[o.key] {
			sc.traits[i] |= isUntried
		}
		if o.to != j.place {
			exits = append(exits, exit{int32(i), b.spot[o.to]})
		}
	}
	unvisited := b.distancesTo(nowhere)
	for _, e := range exits {
		if unvisited[e.to] < unvisited[here] {
			sc.traits[e.option] |= explores
		}
	}
	marks := make([]mark, 0, 3*len(j.routes))
	for _, r := range j.routes {
		if b.reached.has(int(r.goal)) {
			continue
		}
		a := aim{goal: uint8(r.goal), steps: uint8(min(r.steps, math.MaxUint8)), manner: searching, strayed: !b.onWay.has(int(r.goal))}
		b.nearest[r.goal] = min(a.steps, cmp.Or(b.nearest[r.goal], a.steps))
		a.nearest = b.nearest[r.goal]
		first := len(marks)
		add := func(option int32, bearing uint8) {
			if !slices.ContainsFunc(marks[first:], func(m mark) bool { return m.option == option }) {
				marks = append(marks, mark{option, bearing})
			}
		}
		for _, option := range r.away {
			marks = append(marks, mark{option, leadsAway})
		}
		for _, landmark := range r.landmarks {
			distances := b.distancesTo(landmark)
			if distances == nil || distances[here] == story.NoWay {
				continue
			}
			a.manner = knowing
			for _, e := range exits {
				if distances[e.to] < distances[here] {
					add(e.option, onSeenWay)
				}
			}
		}
		for _, option := range r.nearer {
			if j.options[option].to == j.place {
				add(option, onSeenWay)
			} else {
				add(option, onUnseenWay)
			}
		}
		a.marks = slices.Clip(marks[first:])
		sc.aims = append(sc.aims, a)
	}
	countRivals(sc.aims)
	sc.aims = append(sc.aims, aim{goal: uint8(len(b.ways.Goals)), steps: 1, nearest: 1, manner: wandering})
	return sc
}

func countRivals(aims []aim) {
	var within [math.MaxUint8 + 1]uint8 // by steps
	furthest := uint8(0)
	for _, a := range aims {
		within[a.steps]++
		furthest = max(furthest, a.steps)
	}
	for steps := range furthest {
		within[steps+1] += within[steps]
	}
	for i := range aims {
		aims[i].rivals = within[aims[i].steps-1]
	}
}

// exit is an option that leads to another known place.
type exit struct {
	option int32
	to     int
}

// see adds a state's place and its exits to the map.
func (b *beliefs) see(j *junction) {
	spotOf := func(place int32) int {
		at, known := b.spot[place]
		if !known {
			at = len(b.spots)
			b.spot[place], b.spots = at, append(b.spots, knownPlace{})
		}
		return at
	}
	here := spotOf(j.place)
	isNews := !b.spots[here].visited
	b.spots[here].visited = true
	for _, o := range j.options {
		if o.to == j.place {
			continue
		}
		if to := spotOf(o.to); !slices.Contains(b.spots[to].from, here) {
			b.spots[to].from, isNews = append(slices.Clip(b.spots[to].from), here), true
		}
	}
	if isNews {
		clear(b.distances)
	}
}

// distancesTo returns nil for a landmark that is not on the map.
func (b *beliefs) distancesTo(landmark int32) []int32 {
	at, onMap := b.spot[landmark]
	if distances := b.distances[landmark]; distances != nil || !onMap && landmark != nowhere {
		return distances
	}
	distances := slices.Repeat([]int32{story.NoWay}, len(b.spots))
	var queue []int
	for i, s := range b.spots {
		if onMap && i == at || !onMap && !s.visited {
			distances[i], queue = 0, append(queue, i)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, from := range b.spots[queue[0]].from {
			if distances[from] == story.NoWay {
				distances[from], queue = distances[queue[0]]+1, append(queue, from)
			}
		}
	}
	b.distances[landmark] = distances
	return distances
}

// take takes in an action.
func (b *beliefs) take(sc *scene, option int) {
	sc.taken, b.onWay = option, 0
	b.tried[sc.options[option].key] = true
	b.actions++
	for i := range sc.aims {
		a := &sc.aims[i]
		if a.taken = a.bearingOf(option); a.taken == onSeenWay || a.taken == onUnseenWay {
			b.onWay |= 1 << a.goal
		}
	}
}

func (a *aim) bearingOf(option int) uint8 {
	for _, m := range a.marks {
		if int(m.option) == option {
			return m.bearing
		}
	}
	return aside
}

// Reading is a trace as its player saw it. It holds for any model.
type Reading struct {
	scenes  []scene // one for each action that counts, and one after the last
	beliefs *beliefs
	quit    bool
}

// Read follows the actions of a trace that count in a likelihood.
func (w *Ways) Read(t *trace.Trace) *Reading {
	r := &Reading{beliefs: w.newBeliefs(), scenes: make([]scene, t.Counted()+1), quit: t.Ignored == 0 && t.Played == nil && t.Stop(w.story).Quit()}
	for i := range r.scenes {
		sc := &r.scenes[i]
		if *sc = r.beliefs.look(t.States[i]); i < t.Counted() {
			r.beliefs.take(sc, slices.IndexFunc(sc.options, func(o option) bool { return o.action == t.Actions[i] }))
		}
	}
	return r
}

// ScoredReading is a reading with the log of the chance that a model's reward gives each option of each step.
type ScoredReading struct {
	*Reading
	logs [][]float64
}

// leastLog keeps an option that the reward all but rules out open to a player who is after what lies behind it.
const leastLog = -20

// With gives a reading the logits of each step's options.
func (r *Reading) With(logits func(step int) []float64) ScoredReading {
	t := ScoredReading{r, make([][]float64, len(r.scenes)-1)}
	for step := range t.logs {
		t.logs[step] = normalised(logits(step))
	}
	return t
}

func normalised(logits []float64) []float64 {
	logs, best := make([]float64, len(logits)), slices.Max(logits)
	for i, logit := range logits {
		logs[i] = max(logit-best, leastLog)
	}
	return logs
}
