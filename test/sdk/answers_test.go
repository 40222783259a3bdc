package sdk

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
)

func sessionContext(t *testing.T, g *game) {
	g.open(args{"context": args{"version": "2.0"}, "level": 7})
	g.do("context", phone)
	g.do("suspend", nil)
	g.do("resume", nil)
	g.flush()
	g.reopen(args{"player": rand.Text()})
	g.flush()
	var got []string
	for _, start := range g.proxy.events("session_start") {
		got = append(got, fmt.Sprint(start.Get("context.version"), "/", start.Get("context.level"), "/", start.Get("context.platform")))
	}
	named := "//"
	if g.runtime.isDevice {
		named = map[string]string{"Unity": "1.10", "WebGL": "1.10"}[g.runtime.name] + "//" + g.runtime.platform
	}
	// The first start has "phone" only if that was set within a moment of it.
	if len(got) > 0 && got[0] == "2.0/7/"+g.runtime.platform {
		got[0] = "2.0/7/phone"
	}
	expect(t, "the contexts", got, []string{"2.0/7/phone", "2.0/7/phone", named})

	g.reopen(nil)
	g.flush()
	starts := g.proxy.events("session_start")
	expect(t, "the device's platform", starts[len(starts)-1].Get("context.platform"), g.runtime.platform)
}

func earlierGuest(t *testing.T, g *game) {
	guest := "guest-" + rand.Text()
	g.earlier = `{"id":"` + guest + `","loggedIn":false,"held":[],"assignments":{}}`
	expect(t, "the guest", g.open(nil), guest)
	g.do("login", args{"account": rand.Text()})
	g.flush()
	expect(t, "the alias", g.proxy.events("alias")[0].Get("[previous,proof]").Raw, `["`+guest+`"]`)
}

func askedAgain(t *testing.T, g *game) {
	g.open(nil)
	reason := func() string { return g.do("assignment", args{"experiment": "tutorial"}).Get("reason").Str }
	expectAsked := func(when string, times int) {
		t.Helper()
		expect(t, "requests "+when, len(g.proxy.seen("/v1/assignments")), times)
	}
	expect(t, "before the context is set", []string{reason(), reason()}, []string{"when", "when"})
	expectAsked("for the same player", 1)
	g.do("context", phone)
	expect(t, "after it", []string{reason(), reason()}, []string{"split", "split"})
	expectAsked("once the context has changed", 2)
	account := g.do("login", args{"account": rand.Text()})
	reason()
	expectAsked("after a login", 3)
	expect(t, "who asks then", g.proxy.seen("/v1/assignments")[2].items[0].Get("player"), account)
}

// One change of the config serves all the runtimes that are installed.
func TestOpenSessionsLoseAStoppedVariantAndAChangedFlag(t *testing.T) {
	t.Parallel()
	experiment, flag := args{"experiment": "event", "name": "steps"}, args{"name": "event_days"}
	var games []*game
	var id string
	for _, r := range runtimes {
		if r.missingTool() != nil || r.name == webGL.name {
			continue
		}
		g := newGame(t, r)
		games, id = append(games, g), g.open(args{"flushMs": 50})
		g.steps() // which does not enrol, and must not do so unasked either
		g.do("context", phone)
		expect(t, r.name+": the parameter and the flag", []int64{g.do("param", experiment).Int(), g.do("flag", flag).Int()}, []int{2, 2})
	}

	must(0, writeConfig(strings.NewReplacer("stopped: false", "stopped: true", "event_days: {value: 2}", "event_days: {value: 1}").Replace(config)))(t)
	conn := admin(games[0].proxy.server)
	defer conn.Close()
	waitFor(t, "the server to stop the variant", func() bool {
		answer := must(conn.Assignments(t.Context(), api.AssignmentRequest{Player: api.Name(id), Experiments: []api.Name{"event"}}))(t)
		return answer.Assignments["event"].Variant == "old"
	})
	for _, g := range games {
		g.clock = func() time.Time { return time.Now().Add(290 * time.Second) }
		var told []string
		waitFor(t, g.runtime.name+" to tell the game", func() bool {
			told = append(told, texts(g.do("changes", nil))...)
			return len(told) > 1
		})
		expect(t, g.runtime.name+": what the game is told of", slices.Sorted(slices.Values(told)), []string{"event", "event_days"})
		expect(t, g.runtime.name+": the requests", len(g.proxy.seen("/v1/assignments")), 5)
		expect(t, g.runtime.name+": the parameter and the flag, later", []int64{g.do("param", experiment).Int(), g.do("flag", flag).Int()}, []int{1, 1})
	}
}

func flags(t *testing.T, g *game) {
	g.open(nil)
	value := func(name string) int64 { return g.do("flag", args{"name": name}).Int() }
	expect(t, "a flag, an unknown one and one of text", []int64{value("lives"), value("toString"), value("motto")}, []int{3, -1, -1})
	expect(t, "the requests", len(g.proxy.seen("/v1/assignments")), 1)
	g.do("context", phone)
	expect(t, "the flag on a phone", value("lives"), 5)
	expect(t, "the experiments that were answered for", g.proxy.lastAnswer().Get("assignments"), "{}")
	g.do("save", nil)
	g.expectError("motto")

	g.proxy.set(offline)
	g.reopen(nil)
	expect(t, "the flag offline", value("lives"), 5)
	g.do("login", args{"account": rand.Text()})
	g.do("logout", nil)
	expect(t, "the flag of another person", value("lives"), -1)

	g.proxy.set(online)
	expect(t, "the flag, back online", value("lives"), 3)
	g.proxy.set(always(fault{status: http.StatusOK, body: `{"assignments":{}}`}))
	g.do("context", phone)
	expect(t, "the flag, once the config has none", value("lives"), -1)
}

func missedAnswer(t *testing.T, g *game) {
	g.open(nil)
	g.do("context", phone)
	g.proxy.set(always(fault{loseAnswer: true}))
	expect(t, "the parameter with no answer, twice", []int64{g.steps(), g.steps()}, []int{-1, -1})
	asked := len(g.proxy.seen("/v1/assignments"))
	g.do("save", nil)

	g.proxy.set(online)
	g.reopen(nil)
	g.do("context", phone)
	if steps := g.steps(); steps < 0 || len(g.proxy.seen("/v1/assignments")) != asked+1 {
		t.Fatalf("the parameter is %d", steps)
	}
	// The game has the variant now, and may crash at once.
	var notes []string
	var times []int64
	for _, e := range g.proxy.events("") {
		if e.Get("experiment").Str == "tutorial" {
			notes, times = append(notes, e.Get("type").Str), append(times, e.Get("time").Int())
		}
	}
	expect(t, "what the server has heard", notes, []string{"assignment_missed", "assignment_received", "assignment_missed", "assignment_received"})
	if !slices.IsSorted(times) {
		t.Errorf("their times are %v", times)
	}

	g.do("save", nil)
	g.proxy.set(offline)
	g.reopen(nil)
	g.steps()
	g.proxy.set(online)
	g.flush()
	expect(t, "misses, after the device's own answer was used", len(g.proxy.events("assignment_missed")), 2)
}
