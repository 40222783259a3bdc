package irl

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

const (
	topStuck = 5
	topQuits = 10
)

// over returns the traces that are not open, or all if none is over.
func over(traces []*Trace) []*Trace {
	if kept := slices.DeleteFunc(slices.Clone(traces), func(t *Trace) bool { return t.Open }); len(kept) > 0 {
		return kept
	}
	return traces
}

// describeRuns sets a model's runs beside the players'. A model that cannot quit has no quits to compare.
func describeRuns(s *story.Story, st stage, runs []*Trace, mayQuit bool) Sampled {
	if mayQuit {
		st.traces = over(st.traces)
	}
	count := func(traces []*Trace) (plots, endings map[string]int) {
		plots, endings = map[string]int{}, map[string]int{}
		for _, t := range traces {
			plotPoints(s, t, func(_, plotPoint int) { plots[s.PlotPoints[plotPoint].Name]++ })
			endings[s.Ending(t.last())]++
		}
		return plots, endings
	}
	playerPlots, playerEndings := count(st.traces)
	runPlots, runEndings := count(runs)
	add := func(list []Reach, name string, players, model int) []Reach {
		if players+model == 0 {
			return list
		}
		return append(list, Reach{name, float64(players) / float64(len(st.traces)), float64(model) / float64(len(runs))})
	}
	d := Sampled{
		Runs: len(runs), Limit: st.limit, Finished: len(runs) - runEndings[""],
		Endings: []Reach{}, PlotPoints: []Reach{}, Stuck: whereStuck(s, runs, mayQuit),
	}
	for _, name := range s.Endings {
		d.Endings = add(d.Endings, name, playerEndings[name], runEndings[name])
	}
	for _, p := range s.PlotPoints {
		d.PlotPoints = add(d.PlotPoints, p.Name, playerPlots[p.Name], runPlots[p.Name])
	}
	if mayQuit {
		playerQuits, runQuits := quitsByPlace(s, st.traces), quitsByPlace(s, runs)
		d.Quits = []Reach{}
		for _, place := range keysOf(playerQuits, runQuits) {
			d.Quits = add(d.Quits, place, playerQuits[place], runQuits[place])
		}
		slices.SortStableFunc(d.Quits, func(a, b Reach) int { return cmp.Compare(max(b.Players, b.Model), max(a.Players, a.Model)) })
		d.Quits = d.Quits[:min(len(d.Quits), topQuits)]
	}
	return d
}

func quitsByPlace(s *story.Story, traces []*Trace) map[string]int {
	quits := map[string]int{}
	for _, p := range CountFlow(s, traces).Quits() {
		quits[p.Place] = p.Quit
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
func whereStuck(s *story.Story, runs []*Trace, mayQuit bool) []Stuck {
	counts := map[Stuck]int{}
	for _, run := range runs {
		if s.Ending(run.last()) != "" {
			continue
		}
		var at Stuck
		since := 0
		plotPoints(s, run, func(state, plotPoint int) { since, at.After = state, s.PlotPoints[plotPoint].Name })
		if mayQuit && !run.Open || len(s.Actions(run.last())) == 0 {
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
