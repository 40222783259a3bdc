package storymap_test

import (
	"slices"
	"testing"

	"github.com/questlog/questlog/irl/storymap"
)

func TestBusiestKeepsWherePlayersQuitAndAWayIntoEachPassage(t *testing.T) {
	m := &storymap.Map{
		Passages: []storymap.Passage{
			{Name: "cut off", Depth: -1}, {Name: "start", Arrived: 100}, {Name: "far", Depth: 3}, {Name: "hall", Depth: 1, Arrived: 90},
			{Name: "near", Depth: 1}, {Name: "pit", Depth: 2, Arrived: 2, Quit: 2}, {Name: "yard", Depth: 1, Arrived: 80},
		},
		Links: []storymap.Link{
			{From: 1, To: 3, Traces: 90}, {From: 1, To: 4}, {From: 1, To: 6, Traces: 70}, {From: 3, To: 5, Traces: 2}, {From: 3, To: 6, Traces: 60}, {From: 5, To: 2},
		},
	}
	cut := m.Busiest(5, 4)
	var names, links []string
	for _, p := range cut.Passages {
		names = append(names, p.Name)
	}
	for _, l := range cut.Links {
		links = append(links, names[l.From]+">"+names[l.To])
	}
	if !slices.Equal(names, []string{"start", "hall", "near", "pit", "yard"}) || !slices.Equal(links, []string{"start>hall", "start>near", "start>yard", "hall>pit"}) {
		t.Errorf("kept %q and %q", names, links)
	}
}
