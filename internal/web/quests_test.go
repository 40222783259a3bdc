package web_test

import (
	"fmt"
	"maps"
	"time"

	"github.com/questlog/questlog/events"
)

func (g game) quests(b *browser) {
	var s script
	// play shows a quest to so many players, of whom the first few take it and end it in each of some ways in turn.
	play := func(quest, kind string, shown, taken int, endings ...events.Type) {
		for i := range shown {
			var then []events.Type
			if i < taken {
				then = []events.Type{events.QuestAccept, endings[i%len(endings)]}
			}
			s.offer(fmt.Sprint("p", i), events.Offer{ID: quest, Type: kind}, then...)
		}
	}
	const done, quit, late = events.QuestSubmit, events.QuestAbandon, events.QuestExpire
	for i := range 12 {
		play(fmt.Sprint("hunt-", i), "hunt", 60, 42, done)
	}
	play("dull", "hunt", 60, 6, done)
	play("broken", "hunt", 60, 42, quit)
	play("slow", "hunt", 60, 42, late, late, late, late, quit, late, late, late, done, late)
	play("dull-and-broken", "hunt", 100, 20, quit)
	play("a-little-worse", "hunt", 60, 32, done)
	play("seen-by-three", "hunt", 3, 0)
	play("fetch-1", "fetch", 60, 6, done)
	play("fetch-2", "fetch", 60, 7, done)
	play("alone", "escort", 60, 0)
	for range 60 {
		s.offer("grump", events.Offer{ID: "refused-by-one", Type: "hunt"})
		s.offer("tester", events.Offer{ID: "dull", Type: "hunt"}, events.QuestAccept, done)
	}
	s.add("p0", events.QuestProposal, events.Draft{Proposal: "today", Board: "daily", Quests: []events.Offer{{ID: "hunt-1", Type: "hunt"}}})
	// The game hands out one prerequisite itself. Another quest was still shown a moment ago, before its condition was edited.
	s.add("p1", events.QuestSubmit, events.Draft{Quest: "winter"})
	s.add("p1", events.PlayerProfile, events.Draft{Traits: map[string]float64{"bold": 1}})
	s.add("p2", events.QuestProposal, events.Draft{Proposal: "now", Time: time.Now(), Quests: []events.Offer{{ID: "locked", Type: "hunt"}}})
	s.send(b.t, g.ingest)

	b.open(g.site.URL + "/quests")
	marks := evaluate[map[string]string](b, `Object.fromEntries([...document.querySelectorAll("#quests tbody tr")]
		.map((tr) => [tr.cells[0].dataset.value, tr.lastElementChild.dataset.value]).filter(([, mark]) => mark))`)
	want := map[string]string{
		"dull": "Seldom accepted", "broken": "Often abandoned", "slow": "Often expires", "dull-and-broken": "Seldom accepted; Often abandoned", "alone": "Seldom accepted",
	}
	if !maps.Equal(marks, want) {
		b.t.Errorf("the marks are %v, want %v", marks, want)
	}
	b.shows("#quests td", "slow | hunt | 60 | 42 | 4 | 4 | 34 | 70.0% | 9.5%")
	b.shows("#quests td", "dull | hunt | 60 | 6 |")
	b.shows("#unshown td", "Snowwinter | fetch | Its season ended")
	b.shows("#unshown td", "For phonestypo | hunt | No recent request has met its condition")
	b.shows("#unshown td", "A barnbuild-2 | build | The rules allow it")
	b.shows("#unshown td", "A sledsled | fetch | The rules allow it")
	b.shows("#unshown td", "The thawthaw | build | It requires typo, which nobody has finished")
	b.shows("#unshown td", "Locked todaylocked | hunt | No recent request has met its condition")
	b.shows("#quality", "The goal is to keep players playing")
	accepts := evaluate[map[string]float64](b, `Object.fromEntries([...document.querySelectorAll("#quality tbody tr")].map((tr) => [tr.cells[0].dataset.value, +tr.cells[2].dataset.value]))`)
	if accepts["Wolves"] < 2*accepts["Water"] || accepts["Water"] == 0 {
		b.t.Errorf("of quests that 70%% and 10%% took, it has learned %v", accepts)
	}
	b.checkSQL(g.site)

	b.submit(map[string]string{"type": "hunt"})
	b.lacks("#quests, #quality, #unshown", "fetch")
	b.checkSQL(g.site)
	b.submit(map[string]string{"board": "daily"})
	b.shows("#funnel .value", "1 | 0 | 0 | 0 | 0")
	b.checkSQL(g.site)
	b.open(g.site.URL + "/quests?type=fetch&board=daily")
	b.shows("#quests", "Pick another above")
}
