package goal

import (
	"context"
	"slices"

	"github.com/questlog/questlog/irl/internal/intern"
	"github.com/questlog/questlog/irl/story"
)

// What the surveys of one story may take, as [story.Moves.Effort] counts it, and the states that one may have.
const (
	surveyWork   = 12_000_000
	codeWork     = 600_000 // for a story whose code is run, which has a sketch to fall back on
	surveyStates = 50_000
)

// way is the shortest from a state to a goal.
type way struct {
	steps int32 // or story.NoWay
	// landmark is the first place on it where there is more to do than to pass through, or nowhere.
	landmark int32
}

const nowhere = -1

var noWay = way{story.NoWay, nowhere}

// distanceMap knows the way to some goals from every state that the story can come to.
type distanceMap struct {
	*Ways
	goals  []int
	guide  story.Goal // in a world, which has a map for each goal
	start  story.State
	states intern.States
	ways   [][]way // by position in goals, and by state
	buffer story.State
}

// outline returns a state without what has no bearing on the goals. It is valid until the next call.
func (v *distanceMap) outline(s story.State) story.State {
	v.buffer = append(v.buffer[:0], v.story.Future(s)...)
	for i, matters := range v.guide.Matters {
		v.buffer[i] = s[i]&matters | v.start[i]&^matters
	}
	return v.buffer
}

// transition is a move into a state, or into a goal.
type transition struct {
	from, place int32 // the state before, and the place after
	isWalk      bool  // it changes nothing but the place
}

// explore goes through the states that some lead to, and then back from each goal. It reports false if it runs out of work.
func (v *distanceMap) explore(ctx context.Context, from []story.State, work *int) bool {
	var into [][]transition
	var moves story.Moves
	arrivals := make([][]transition, len(v.goals))
	add := func(s story.State) int32 {
		id, added := v.states.Add(v.outline(s))
		if added {
			into = append(into, nil)
		}
		return id
	}
	for _, s := range from {
		add(s)
	}
	for id := int32(0); int(id) < len(into); id++ {
		here := slices.Clone(v.states.At(id))
		v.rules(here, &moves)
		effort, _ := moves.Effort()
		if *work -= effort; *work < 0 || len(into) > surveyStates || ctx.Err() != nil {
			return false
		}
		place, before := v.placeOf(here), len(v.story.Reached(nil, here))
		for i := range moves.Actions {
			for next := range moves.Outcomes(i) {
				if !v.guide.Helps(here, next) {
					continue
				}
				p, met := transition{from: id, place: v.placeOf(next)}, v.met(next)
				for k, goal := range v.goals {
					if met.has(goal) {
						arrivals[k] = append(arrivals[k], p)
					}
				}
				if v.story.Ending(next) != "" || len(v.goals) == 1 && met.has(v.goals[0]) {
					continue
				}
				to := add(next)
				p.isWalk = p.place != place && (v.guide.Met == nil || len(v.story.Reached(nil, v.states.At(to))) == before)
				into[to] = append(into[to], p)
			}
		}
	}
	for k := range v.goals {
		v.ways = append(v.ways, waysBack(arrivals[k], into))
	}
	return true
}

func waysBack(arrivals []transition, into [][]transition) []way {
	ways := slices.Repeat([]way{noWay}, len(into))
	var queue []int32
	reach := func(p transition, onward way) {
		if ways[p.from].steps != story.NoWay {
			return
		}
		if !p.isWalk {
			onward.landmark = p.place
		}
		ways[p.from], queue = way{onward.steps + 1, onward.landmark}, append(queue, p.from)
	}
	for _, p := range arrivals {
		reach(p, way{})
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, p := range into[queue[0]] {
			reach(p, ways[queue[0]])
		}
	}
	return ways
}

// improve shortens the ways, which are by goal, to those by one outcome of a move. It reports false if it does not know that state.
func (v *distanceMap) improve(ways []way, next story.State) bool {
	id, known := v.states.Find(v.outline(next))
	for k := 0; known && k < len(v.goals); k++ {
		if onward := v.ways[k][id]; onward.steps < ways[v.goals[k]].steps-1 {
			ways[v.goals[k]] = way{onward.steps + 1, onward.landmark}
		}
	}
	return known
}
