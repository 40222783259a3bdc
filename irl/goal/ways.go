// Package goal joins a model's reward to players' beliefs, desires and intentions, as Rivera-Villicana et al. (2019) proposed.
//
// A player's intention is hidden: a plot point or an ending that they are after, or none. They keep it until it is
// reached or out of reach, or now and then drop it, and then adopt another as their desires say. Their beliefs are the
// places and the ways between them that they have seen. They follow the shortest way through those if it leads to the
// next thing to do, and otherwise explore or go by hunches. The model's reward shapes every choice on the way.
//
// That is a hidden Markov model, so a trace's likelihood and the goal at each step follow from the forward and backward passes.
package goal

import (
	"context"
	"slices"

	"github.com/questlog/questlog/irl/internal/intern"

	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
)

// maxJunctions is how many states are remembered before starting afresh.
const maxJunctions = 20_000

// Ways knows which actions lead to each of some goals. It is not safe for concurrent use, nor is anything that uses it.
type Ways struct {
	// Goals are the names of plot points and endings, in order.
	Goals []string

	story       *story.Story
	rules       func(story.State, *story.Moves) // in the states that surveys have
	surveys     []*distanceMap
	sketch      [][]int32 // by goal and choice, or nil
	ofPlotPoint []set
	ofEnding    map[string]set
	endings     set
	places      intern.Names
	actions     intern.Names
	junctions   map[string]*junction
	reached     []int
}

// set holds goals, by their positions.
type set uint64

func (s set) has(goal int) bool { return s>>goal&1 != 0 }

// NewWays works out the ways to up to [model.MaxGoals] goals. One that the story lacks, or that has too many states
// on its way, is never within reach. An ink story with too many states has its conditions taken to go either way.
func NewWays(ctx context.Context, s *story.Story, goals []string) (*Ways, error) {
	w := &Ways{
		Goals: slices.Sorted(slices.Values(goals)), story: s, rules: s.Moves,
		ofPlotPoint: make([]set, len(s.PlotPoints)), ofEnding: map[string]set{}, junctions: map[string]*junction{},
	}
	all := make([]int, len(w.Goals))
	for _, passage := range s.Passages {
		w.places.Add(passage.Name)
	}
	for goal, name := range w.Goals {
		if i := slices.IndexFunc(s.PlotPoints, func(p story.PlotPoint) bool { return p.Name == name }); i >= 0 {
			w.ofPlotPoint[i] = 1 << goal
		}
		if all[goal] = goal; slices.Contains(s.Endings, name) {
			w.ofEnding[name], w.endings = 1<<goal, w.endings|1<<goal
		}
	}
	openings, work := s.Openings(), surveyWork
	if sketcher, ok := s.Mechanics.(story.Sketcher); ok {
		inspection := sketcher.Inspect()
		openings, _ = inspection.Openings()
		w.sketch, w.rules, work = sketcher.Sketch(w.Goals), inspection.Moves, codeWork
	}
	var starts []story.State
	for _, o := range openings {
		starts = append(starts, o.State)
	}
	for i := 0; i < len(s.Passages) && (s.Kind == story.Choice || s.Kind == story.Twine); i++ {
		if start, known := s.Start(s.Passages[i].Name); known {
			starts = append(starts, start)
		}
	}
	guide, isWorld := s.Mechanics.(story.Guide)
	if !isWorld {
		if v := (&distanceMap{Ways: w, goals: all}); v.explore(ctx, starts, &work) {
			w.surveys = []*distanceMap{v}
		} else {
			w.rules = s.Moves
		}
		return w, ctx.Err()
	}
	for goal, name := range w.Goals {
		var known bool
		v := &distanceMap{Ways: w, goals: all[goal : goal+1], start: starts[0]}
		// No goal may take more than a third of the work that is left.
		allowed := work / 3
		work -= allowed
		if v.guide, known = guide.Goal(name); known && v.explore(ctx, starts, &allowed) {
			w.surveys = append(w.surveys, v)
		}
		work += allowed
	}
	return w, ctx.Err()
}

func (w *Ways) placeOf(s story.State) int32 { return w.places.Add(w.story.Place(s)) }

// met returns the goals that a state shows to be reached.
func (w *Ways) met(s story.State) set {
	met := w.ofEnding[w.story.Ending(s)]
	w.reached = w.story.Reached(w.reached[:0], s)
	for _, plotPoint := range w.reached {
		met |= w.ofPlotPoint[plotPoint]
	}
	return met
}

// junction is the options of one state, in the order of [model.EachOption], and where they lead.
type junction struct {
	place   int32
	options []option
	routes  []route // to the goals that are within reach
}

type option struct {
	action story.Action
	key    int32 // the same wherever it is the same action
	to     int32 // a place
	isIdle bool
}

// route says which options bear on a goal.
type route struct {
	goal, steps  int32
	nearer, away []int32
	landmarks    []int32 // of the shortest ways
}

func (w *Ways) junction(s story.State) *junction {
	key := w.story.Future(s).Key()
	if j := w.junctions[key]; j != nil {
		return j
	}
	j := &junction{place: w.placeOf(s)}
	var moves, byRules story.Moves
	w.story.Moves(s, &moves)
	if w.sketch == nil || w.surveys == nil {
		byRules = moves
	} else {
		w.rules(s, &byRules)
	}
	var ways [][]way // by option and goal
	for action, move := range model.EachOption(w.story, s, &moves) {
		o := option{action: action, key: w.actions.Add(w.story.Key(action)), to: j.place, isIdle: move == model.Idle}
		if ways = append(ways, nil); !o.isIdle {
			o.to, ways[len(j.options)] = w.placeOf(moves.Next(move)), w.waysBy(&byRules, move)
		}
		j.options = append(j.options, o)
	}
	for goal := range w.Goals {
		if r := j.routeTo(goal, ways); r.steps != story.NoWay {
			j.routes = append(j.routes, r)
		}
	}
	if len(w.junctions) == maxJunctions {
		clear(w.junctions)
	}
	w.junctions[key] = j
	return j
}

// waysBy returns, by goal, the shortest way that begins with a move. Where that has several outcomes, it counts on luck.
func (w *Ways) waysBy(moves *story.Moves, move int) []way {
	ways := slices.Repeat([]way{noWay}, len(w.Goals))
	for next := range moves.Outcomes(move) {
		if w.story.Ending(next) == "" {
			surveyed := false
			for _, v := range w.surveys {
				surveyed = v.improve(ways, next) || surveyed
			}
			for goal := 0; !surveyed && goal < len(w.sketch); goal++ {
				// The move itself does not arrive, or the loop below says so.
				steps := max(2, w.sketch[goal][w.story.Mechanics.(story.Sketcher).ChoiceOf(moves.Actions[move])])
				ways[goal].steps = min(ways[goal].steps, steps)
			}
		}
		met, place := w.met(next), w.placeOf(next)
		for goal := range ways {
			if met.has(goal) {
				ways[goal] = way{1, place}
			}
		}
	}
	return ways
}

func (j *junction) routeTo(goal int, ways [][]way) route {
	r := route{goal: int32(goal), steps: story.NoWay}
	for _, byGoal := range ways {
		if byGoal != nil {
			r.steps = min(r.steps, byGoal[goal].steps)
		}
	}
	for o, byGoal := range ways {
		switch {
		case byGoal == nil || r.steps == story.NoWay:
		case byGoal[goal].steps == story.NoWay:
			r.away = append(r.away, int32(o))
		case byGoal[goal].steps == r.steps:
			landmark := byGoal[goal].landmark
			if j.options[o].to == j.place {
				landmark = j.place
			}
			if r.nearer = append(r.nearer, int32(o)); landmark != nowhere && !slices.Contains(r.landmarks, landmark) {
				r.landmarks = append(r.landmarks, landmark)
			}
		}
	}
	return r
}
