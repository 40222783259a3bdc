package web_test

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/apptest"
)

func (g game) player(b *browser) {
	logged := func(s *script, player, id, reason string, at time.Time) {
		offer := events.Offer{ID: "hunt-1", Type: "hunt", Propensity: 0.5, Reason: json.RawMessage(reason)}
		s.add(player, events.QuestProposal, events.Draft{Proposal: id, Director: "adaptive", Propensity: 0.5, Quests: []events.Offer{offer}, Time: at})
	}
	var s script
	logged(&s, "guest-7", "old", "", firstDay)
	logged(&s, "kim", "explored", `{"cause":"explore"}`, firstDay.Add(2*time.Hour))
	s.add("kim", events.Alias, events.Draft{Previous: "guest-7", Time: firstDay.Add(90 * time.Minute)})
	for range 130 {
		s.offer("veteran", events.Offer{ID: "q", Type: "t"})
	}
	s.send(b.t, g.ingest)
	apptest.Post[api.Board](g.learner, "/v1/proposals", `{"player":"kim","eligible":["build-1"],"context":{"level":3}}`)
	var late script
	logged(&late, "guest-7", "late", `{"cause":"score","chance":0.62,"factors":[{"kind":"taste","name":"zone","value":"marsh"}]}`, firstDay.Add(time.Hour))
	late.send(b.t, g.ingest)

	b.open(g.site.URL + "/player?id=guest-7")
	b.shows("h1", "kim")
	b.shows("#ids td", "guest-7 | Guest | 2 |")
	b.shows("#assignments", "Drawn by the weights, with a chance of 50%.Context: level 3.")
	b.shows("#served td", "later | a | It has not started.")
	b.shows("#boards li:first-child > p", "The game allowed only 1 quest: build-1.")
	want := []string{"No more quests were allowed", "This board was drawn at random", "The player favours quests whose zone is marsh. Its chance of being accepted was put at 62%.", "No reason was logged."}
	if got := b.texts("#boards .why"); !slices.EqualFunc(got, want, strings.HasPrefix) {
		b.t.Errorf("newest first, the reasons are %q", got)
	}
	b.checkSQL(g.site)

	b.open(g.site.URL + "/player?id=veteran+")
	if boards := b.texts(".boards > li > p b"); len(boards) != 100 || boards[0] != "Board 130" || boards[99] != "Board 31" {
		b.t.Errorf("the veteran's boards are %q", boards)
	}
	b.open(g.site.URL + "/player?id=vet")
	b.shows("#players", "veteran")
	b.open(g.site.URL + "/player?id=guest-")
	b.shows("#players td", "guest-7A guest of kim")
	b.checkSQL(g.site)

	for _, id := range []string{"..", ".", "../a//b/"} {
		apptest.Post[api.Board](g.learner, "/v1/proposals", `{"player":`+quoted(id)+"}")
		g.ingest.Settle()
		b.open(g.site.URL + "/player?id=" + url.QueryEscape(id))
		b.shows("#summary dt, #summary .value", "Boards | 1")
	}
}
