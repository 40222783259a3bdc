package evaluate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// Sampled describes runs that draw each action from the model's policy.
type Sampled struct {
	Runs     int `json:"runs"`
	Limit    int `json:"limit"` // actions in a run
	Finished int `json:"finished"`
	// Endings and PlotPoints hold those that a player or a run reached, in the story's order.
	Endings    []Reach `json:"endings"`
	PlotPoints []Reach `json:"plot_points"`
	// Quits holds the places where most players or runs stopped short of an ending. Version 1 has none.
	Quits []Reach `json:"quits,omitzero"`
	// Stuck is where runs that reached no ending spent their last actions, commonest first.
	Stuck []Stuck `json:"stuck"`
}

// Reach is how often a plot point or an ending is reached, as shares.
type Reach struct {
	Name    string  `json:"name"`
	Players float64 `json:"players"` // of the group's traces that are over
	Model   float64 `json:"model"`   // of the sampled runs
}

// Stuck is a place where runs come to nothing.
type Stuck struct {
	Place string  `json:"place"`
	After string  `json:"after"` // the last plot point reached, or ""
	Share float64 `json:"share"` // of all sampled runs
}

const (
	topStuck = 5
	topQuits = 10
)

// Over returns the traces that are not open, or all if none is over.
func Over(traces []*trace.Trace) []*trace.Trace {
	if kept := slices.DeleteFunc(slices.Clone(traces), func(t *trace.Trace) bool { return t.Open }); len(kept) > 0 {
		return kept
	}
	return traces
}

// DescribeRuns sets a model's runs beside the players'. A model that cannot quit has no quits to compare.
func (st Stage) DescribeRuns(runs []*trace.Trace, mayQuit bool) Sampled {
	s := st.story
	if mayQuit {
		st.Traces = Over(st.Traces)
	}
	count := func(traces []*trace.Trace) (plots, endings map[string]int) {
		plots, endings = map[string]int{}, map[string]int{}
		for _, t := range traces {
			PlotPoints(s, t, func(_, plotPoint int) { plots[s.PlotPoints[plotPoint].Name]++ })
			endings[s.Ending(t.Last())]++
		}
		return plots, endings
	}
	playerPlots, playerEndings := count(st.Traces)
	runPlots, runEndings := count(runs)
	add := func(list []Reach, name string, players, model int) []Reach {
		if players+model == 0 {
			return list
		}
		return append(list, Reach{name, float64(players) / float64(len(st.Traces)), float64(model) / float64(len(runs))})
	}
	d := Sampled{
		Runs: len(runs), Limit: st.Limit, Finished: len(runs) - runEndings[""],
		Endings: []Reach{}, PlotPoints: []Reach{}, Stuck: whereStuck(s, runs, mayQuit),
	}
	for _, name := range s.Endings {
		d.Endings = add(d.Endings, name, playerEndings[name], runEndings[name])
	}
	for _, p := range s.PlotPoints {
		d.PlotPoints = add(d.PlotPoints, p.Name, playerPlots[p.Name], runPlots[p.Name])
	}
	if mayQuit {
		playerQuits, runQuits := quitsByPlace(s, st.Traces), quitsByPlace(s, runs)
		d.Quits = []Reach{}
		for _, place := range keysOf(playerQuits, runQuits) {
			d.Quits = add(d.Quits, place, playerQuits[place], runQuits[place])
		}
		slices.SortStableFunc(d.Quits, func(a, b Reach) int { return cmp.Compare(max(b.Players, b.Model), max(a.Players, a.Model)) })
		d.Quits = d.Quits[:min(len(d.Quits), topQuits)]
	}
	return d
}

func quitsByPlace(s *story.Story, traces []*trace.Trace) map[string]int {
	quits := map[string]int{}
	for _, p := range trace.CountFlow(s, traces).Quits() {
		if p.Version == "" {
			quits[p.Place] = p.Quit
		}
	}
	return quits
}

// keysOf returns the keys of either map, in order.
func keysOf(a, b map[string]int) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// whereStuck places each unfinished run where it spent most time after its
// last plot point, or where it quit or came to a dead end.
func whereStuck(s *story.Story, runs []*trace.Trace, mayQuit bool) []Stuck {
	counts := map[Stuck]int{}
	for _, run := range runs {
		if s.Ending(run.Last()) != "" {
			continue
		}
		var at Stuck
		since := 0
		PlotPoints(s, run, func(state, plotPoint int) { since, at.After = state, s.PlotPoints[plotPoint].Name })
		if mayQuit && !run.Open || len(s.Actions(run.Last())) == 0 {
			since = len(run.States) - 1
		}
		places := map[string]int{}
		for _, state := range run.States[since:] {
			places[s.Place(state)]++
		}
		at.Place = commonest(places)
		counts[at]++
	}
	stuck := []Stuck{}
	for at, n := range counts {
		at.Share = float64(n) / float64(len(runs))
		stuck = append(stuck, at)
	}
	slices.SortFunc(stuck, func(a, b Stuck) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), strings.Compare(a.Place, b.Place), strings.Compare(a.After, b.After))
	})
	return stuck[:min(len(stuck), topStuck)]
}
