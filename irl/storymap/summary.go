package storymap

import (
	"cmp"
	"context"
	"slices"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/check"
	"github.com/questlog/questlog/irl/trace"
)

// Format is the version of a Summary's JSON.
const Format = 1

// What a Summary may cost and hold.
const (
	summaryStates   = 20_000
	summaryPassages = 300
	summaryLinks    = 1000
	summaryItems    = 300 // in each list
)

// Summary is a story's map and the findings of its check, cut down to a size that can be stored with every training run.
type Summary struct {
	Format int `json:"format"`
	Map
	Coverage    check.Coverage  `json:"coverage"`
	Traps       []check.Trap    `json:"traps"`
	Unreachable []check.Content `json:"unreachable"`
	// Assumptions are the story's: what was guessed about its game, or not understood.
	Assumptions []string `json:"assumptions,omitempty"`
	// Totals counts what there was before the cut.
	Totals struct {
		Passages    int `json:"passages"`
		Traps       int `json:"traps"`
		Unreachable int `json:"unreachable"`
		Unseen      int `json:"unseen"`
		Untaken     int `json:"untaken"`
	} `json:"totals"`
}

// Summarize checks a story and maps it, with traces as [Build] takes them. Its only errors are those of ctx.
func Summarize(ctx context.Context, s *story.Story, traces []*trace.Trace) (*Summary, error) {
	report, err := check.Run(ctx, s, check.Options{MaxStates: summaryStates, Playthroughs: Playthroughs(traces)})
	if err != nil {
		return nil, err
	}
	whole := Build(s, report, traces)
	// Nobody is ever in a passage that is only included in others.
	whole = whole.only(func(i int) bool { return !s.Passages[i].Indirect || whole.Passages[i].Arrived > 0 })
	summary := &Summary{
		Format: Format, Map: *whole.Busiest(summaryPassages, summaryLinks), Coverage: report.Coverage, Assumptions: s.Assumptions,
		Traps: first(report.Traps, summaryItems), Unreachable: first(report.Unreachable, summaryItems),
	}
	summary.Totals.Passages, summary.Totals.Traps, summary.Totals.Unreachable = len(whole.Passages), len(report.Traps), len(report.Unreachable)
	if p := summary.Players; p != nil {
		summary.Totals.Unseen, summary.Totals.Untaken = len(p.Unseen), len(p.Untaken)
		p.Quits, p.Unseen, p.Untaken = first(p.Quits, summaryItems), first(p.Unseen, summaryItems), first(p.Untaken, summaryItems)
	}
	return summary, nil
}

func first[T any](items []T, most int) []T { return items[:min(len(items), most)] }

// Busiest returns a map with at most so many passages and links. It keeps the passages where most
// players quit, those that most came to, and then those nearest the start. It shares m's Players.
func (m *Map) Busiest(passages, links int) *Map {
	order := make([]int, len(m.Passages))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return m.Passages[b].Quit - m.Passages[a].Quit })
	kept := map[int]bool{}
	for _, i := range first(order, passages/5) {
		if m.Passages[i].Quit > 0 {
			kept[i] = true
		}
	}
	slices.SortStableFunc(order, func(a, b int) int {
		x, y := m.Passages[a], m.Passages[b]
		return cmp.Or(y.Arrived-x.Arrived, cmp.Compare(uint(x.Depth), uint(y.Depth))) // -1 is the furthest
	})
	for _, i := range order {
		if len(kept) < passages {
			kept[i] = true
		}
	}
	cut := m.only(func(i int) bool { return kept[i] })

	// Each passage's busiest way in goes before all other links, so that none is left adrift.
	slices.SortStableFunc(cut.Links, func(a, b Link) int {
		return cmp.Or(b.Traces-a.Traces, cut.Passages[a.From].Depth-cut.Passages[b.From].Depth)
	})
	var waysIn, others []Link
	entered := map[int]bool{}
	for _, link := range cut.Links {
		if entered[link.To] {
			others = append(others, link)
		} else {
			entered[link.To], waysIn = true, append(waysIn, link)
		}
	}
	cut.Links = append(cut.Links[:0], first(append(waysIn, others...), links)...)
	slices.SortFunc(cut.Links, func(a, b Link) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	return cut
}

// only returns the part of the map that is among some passages.
func (m *Map) only(keep func(passage int) bool) *Map {
	part, places := &Map{Passages: []Passage{}, Links: []Link{}, Players: m.Players}, map[int]int{}
	for i, p := range m.Passages {
		if keep(i) {
			places[i], part.Passages = len(part.Passages), append(part.Passages, p)
		}
	}
	for _, link := range m.Links {
		if keep(link.From) && keep(link.To) {
			part.Links = append(part.Links, Link{places[link.From], places[link.To], link.Traces})
		}
	}
	return part
}
