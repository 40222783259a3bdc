package sdk

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/person"
)

// scenario is played in every runtime but those that it names.
type scenario struct {
	name   string
	play   func(*testing.T, *game)
	except []string
}

// WebGL differs from Unity only in its storage, its threads and how it pauses.
var notWebGL = []string{"WebGL"}

var scenarios = []scenario{
	{"first steps", firstSteps, nil},
	{"offline", playOffline, nil},
	{"only boards that were shown count", onlyShownBoardsCount, notWebGL},
	{"sessions", sessions, notWebGL},
	{"sessions start with a context", sessionContext, nil},
	{"wrong clock", wrongClock, notWebGL},
	{"login", login, notWebGL},
	{"a guest of an earlier SDK", earlierGuest, notWebGL},
	{"a parameter is asked for again", askedAgain, notWebGL},
	{"flags", flags, notWebGL},
	{"a missed answer is reported", missedAnswer, notWebGL},
	{"a long frame loses no answer", longFrame, []string{"Go", "DotNet"}},
	{"the last moments are sent", lastMoments, []string{"Go", "Node", "Chromium"}},
	{"the setting that refuses http is named", insecureHTTP, []string{"Go", "Node", "Chromium", "DotNet", "WebGL"}},
	{"consent", consent, notWebGL},
	{"full queue", fullQueue, notWebGL},
	{"refusals", refusals, notWebGL},
	{"backoff", backoff, notWebGL},
	{"tracking does no IO", trackingDoesNoIO, nil},
	{"kills and cuts", killsAndCuts, notWebGL},
}

// The runtimes mostly wait, so they all run at once, however many tests may.
func TestConformance(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	for _, r := range runtimes {
		running.Go(func() {
			t.Run(r.name, func(t *testing.T) {
				r.require(t)
				for _, s := range scenarios {
					if !slices.Contains(s.except, r.name) {
						t.Run(s.name, func(t *testing.T) { s.play(t, newGame(t, r)) })
					}
				}
			})
		})
	}
	running.Wait()
}

var phone = args{"name": "platform", "value": "phone"}

func firstSteps(t *testing.T, g *game) {
	id := "Zoë/" + rand.Text()
	expect(t, "the player", g.open(args{"player": id}), id)
	g.do("context", phone)
	steps := g.steps()
	expectAsAnswered(t, "Assignment", g.do("assignment", args{"experiment": "tutorial"}), g.proxy.lastAnswer().Get("assignments.tutorial"))
	expect(t, "a whole number that is written as 2.0", g.do("param", args{"experiment": "tutorial", "name": "pace"}).Int(), 2)
	b := g.board("")
	expectAsAnswered(t, "Board.properties.quests.items", g.do("quest", nil), g.proxy.lastAnswer().Get("quests.0"))
	g.do("accept", args{"quest": b.Quests[0]})
	g.do("accept", args{"quest": b.Quests[1]})
	g.do("submit", args{"quest": b.Quests[0]})
	expect(t, "the quests held", g.do("held", nil).Value(), b.Quests[1:2])
	g.do("track", args{"type": "door", "fields": args{"type": "oak", "opened": "2027-01-09T18:04:11+01:00", "note": "a\n\"b\" 😀"}})
	daily := g.board("daily")
	g.do("accept", args{"quest": daily.Quests[0]})
	expect(t, "the daily board, again", g.board("daily").Proposal, daily.Proposal)
	expect(t, "which boards refresh", []bool{b.Refreshes, daily.Refreshes}, []bool{false, true})
	expect(t, "an unknown experiment", g.do("param", args{"experiment": "nothing", "name": "steps"}), -1)
	g.do("close", nil)

	where := " WHERE player = '" + id + "'"
	expectSQL(t, "SELECT JSONExtractString(extra, 'variant') FROM events"+where+" AND type = 'assignment'", map[int64]string{9: "long", 3: "short"}[steps])
	expectSQL(t, "SELECT quest, fate FROM quest_offers"+where+" AND board = 'default' ORDER BY position",
		b.Quests[0]+" submitted", b.Quests[1]+" active", b.Quests[2]+" ignored")
	expectSQL(t, "SELECT count() FROM quest_offers"+where+" AND board = 'daily'", "2")
	expectSQL(t, `SELECT JSONExtractString(extra, 'original_type'), JSONExtractString(extra, 'opened'), JSONExtractString(extra, 'note') = 'a\n"b" 😀' FROM events`+where+" AND type = 'door'",
		"oak 2027-01-09T18:04:11+01:00 1")
	expect(t, "the number of errors", len(g.errors), 1)
	g.expectError("nothing")
}

func playOffline(t *testing.T, g *game) {
	id := g.open(nil)
	g.do("context", phone)
	steps := g.steps()
	held := g.board("").Quests[0]
	g.do("accept", args{"quest": held})
	g.do("save", nil)

	g.proxy.set(offline)
	expect(t, "the guest after a restart", g.reopen(nil), id)
	expect(t, "the cached parameter", g.steps(), steps)
	expect(t, "the quests held", g.do("held", nil).Value(), []string{held})
	b := g.board("")
	if steps < 0 || !b.Fallback || len(b.Quests) != 3 || !slices.Contains(ownQuests, b.Quests[0]) {
		t.Fatalf("the parameter is %d, and the board %+v", steps, b)
	}
	g.do("accept", args{"quest": b.Quests[0]})
	expect(t, "flushing offline", g.do("flush", nil), false)

	g.proxy.set(online)
	g.reopen(nil)
	g.board("")
	g.do("setHeld", args{"quests": []string{}})
	g.board("")
	asked := g.proxy.seen("/v1/proposals")
	expect(t, "the quests excluded", asked[len(asked)-2].items[0].Get("exclude").Value(), []string{held, b.Quests[0]})
	expect(t, "the game's word on what is held", asked[len(asked)-1].items[0].Get("active").Raw, "[]")
	g.flush()
	expectSQL(t, "SELECT uniqExact(proposal), countIf(fate != 'ignored') FROM quest_offers WHERE player = '"+id+"'", "4 2")
	if stored := g.stored(); strings.Contains(stored, "quest_accept") {
		t.Errorf("events that were sent are still stored: %s", stored)
	}
}

func onlyShownBoardsCount(t *testing.T, g *game) {
	id := g.open(nil)
	for range 3 {
		g.do("prefetch", args{"board": ""})
	}
	g.proxy.set(offline)
	prefetched := g.board("")
	expect(t, "a prefetched board is the fallback", prefetched.Fallback, false)
	g.proxy.set(always(fault{loseAnswer: true}))
	lost := g.board("")
	g.do("save", nil)

	g.proxy.set(always(fault{delay: time.Second}))
	g.reopen(args{"timeoutMs": 200})
	late := g.board("")
	expect(t, "boards with no answer in time are the fallback", lost.Fallback && late.Fallback, true)
	g.proxy.set(online)
	g.flush()
	waitFor(t, "the late request", g.proxy.idle)
	shown := slices.Sorted(slices.Values(slices.Concat(prefetched.Quests, lost.Quests, late.Quests)))
	expectSQL(t, "SELECT quest FROM quest_offers WHERE player = '"+id+"' ORDER BY quest", shown...)
}

func sessions(t *testing.T, g *game) {
	start := time.Now()
	at := func(offset time.Duration) { g.clock = func() time.Time { return start.Add(offset) } }
	at(0)
	g.open(args{"flushMs": 20})
	at(61 * time.Second)
	g.do("held", nil)
	waitFor(t, "a heartbeat", func() bool { return len(g.proxy.events("session_heartbeat")) > 0 })
	at(70 * time.Second)
	g.do("suspend", nil)
	at(10 * time.Minute)
	g.do("track", args{"type": "push"})
	g.do("resume", nil)
	at(10*time.Minute + time.Second)
	g.do("track", args{"type": "before_sleep"})
	at(25 * time.Minute)
	g.do("track", args{"type": "after_sleep"})
	g.do("close", nil)
	g.expectSent("session_start 1", "session_heartbeat 1", "session_end 1", "push 0",
		"session_start 2", "before_sleep 2", "session_end 2", "session_start 3", "after_sleep 3", "session_end 3")
	var ends []int64
	for _, e := range g.proxy.events("session_end") {
		ends = append(ends, (e.Get("time").Int()-start.UnixMilli())/1000)
	}
	expect(t, "the seconds at which sessions end", ends, []int{70, 601, 1500})
}

func wrongClock(t *testing.T, g *game) {
	g.clock = func() time.Time { return time.Now().Add(-3 * time.Hour) }
	id := g.open(nil)
	g.flush()
	expectSQL(t, "SELECT abs(dateDiff('minute', time, now())) < 5 FROM events WHERE player = '"+id+"'", "1")
}

func login(t *testing.T, g *game) {
	ann, bob := "ann-"+rand.Text(), "bob-"+rand.Text()
	guest := g.open(nil)
	g.do("context", phone)
	steps := g.steps()
	g.do("accept", args{"quest": g.board("").Quests[0]})
	expect(t, "the id after login", g.do("login", args{"account": ann}), ann)
	g.flush()
	expectSQL(t, "SELECT count() FROM quest_offers WHERE player = '"+ann+"'", "3")

	expect(t, "the id after a restart", g.reopen(nil), ann)
	g.do("context", phone)
	expect(t, "the account's parameter", g.steps(), steps)
	g.do("login", args{"account": bob})
	expect(t, "another account's quests", g.do("held", nil).Raw, "[]")
	next := g.do("logout", nil).Str
	if slices.Contains([]string{guest, ann, bob, ""}, next) {
		t.Errorf("the id after logout is %q", next)
	}
	g.do("save", nil)
	g.reopen(nil)
	g.do("login", args{"account": "cy-" + rand.Text()})
	g.flush()
	var proven []string
	for _, alias := range g.proxy.events("alias") {
		proven = append(proven, person.GuestID(alias.Get("proof").Str), fmt.Sprint(len(alias.Get("proof").Str)))
	}
	expect(t, "the guests that are proven, and the lengths of their secrets", proven, []string{guest, "32", next, "32"})
	expectSQL(t, fmt.Sprintf("SELECT player, JSONExtractString(extra, 'previous') FROM event_log FINAL WHERE type = 'alias' AND player IN ('%s', '%s')", ann, bob), ann+" "+guest)
}

func consent(t *testing.T, g *game) {
	play := func(kind string) {
		g.do("track", args{"type": kind})
		g.do("accept", args{"quest": g.board("").Quests[0]})
		g.steps()
		g.do("flush", nil)
	}
	g.open(args{"consent": false, "flushMs": 20})
	play("before_consent")
	expect(t, "requests without consent", len(g.proxy.seen("")), 0)
	expect(t, "what is stored without consent", g.stored(), "")

	g.do("consent", args{"value": false})
	g.do("consent", args{"value": true})
	g.do("track", args{"type": "with_consent"})
	g.flush()
	g.expectSent("session_start 1", "with_consent 1")

	g.open(nil)
	g.do("track", args{"type": "unsent"})
	g.do("save", nil)
	expect(t, "an unsent event is stored", strings.Contains(g.stored(), "unsent"), true)
	g.do("consent", args{"value": false})
	requests := len(g.proxy.seen(""))
	play("after_consent")
	expect(t, "requests after consent is withdrawn", len(g.proxy.seen("")), requests)
	if stored := g.stored(); strings.Count(stored, "v1-") != 1 || !strings.Contains(stored, "v1-no-consent") {
		t.Errorf("after consent is withdrawn, only that should be stored: %q", stored)
	}

	g.open(nil)
	play("after_consent")
	expect(t, "requests in the run after consent was withdrawn", len(g.proxy.seen("")), requests)
	g.do("consent", args{"value": true})
	g.flush()
	g.open(nil)
	g.do("track", args{"type": "consent_again"})
	g.flush()
	expect(t, "events sent in the run after consent was given again", len(g.proxy.events("consent_again")), 1)
	expect(t, "events from before that are sent", len(g.proxy.events("unsent"))+len(g.proxy.events("after_consent")), 0)
}

func fullQueue(t *testing.T, g *game) {
	const limit, count = 100_000, 2000
	small := args{"maxQueueBytes": limit}
	id := g.open(small)
	g.do("burst", args{"count": count})
	g.do("save", nil)
	if size := len(g.stored()); size > limit*11/10 || size < limit*9/10 {
		t.Errorf("%d bytes are stored", size)
	}
	g.reopen(small)
	g.flush()
	g.expectError("dropped")
	kept := g.proxy.events("step")
	if slices.ContainsFunc(kept, func(e gjson.Result) bool { return int(e.Get("n").Int()) < count-len(kept) }) {
		t.Errorf("the %d events kept are not the newest", len(kept))
	}
	// The first session's start is dropped too, and in a browser its end is the newest event.
	expectSQL(t, "SELECT countIf(type = 'step'), sumIf(JSONExtractInt(extra, 'count'), type = 'events_dropped') FROM events WHERE player = '"+id+"'",
		fmt.Sprint(len(kept), count-len(kept)+1))
	if !slices.ContainsFunc(g.proxy.seen("/v1/events"), func(r request) bool { return r.gzipped && len(r.items) > 100 }) {
		t.Error("no large batch was gzipped")
	}
}

func refusals(t *testing.T, g *game) {
	id := g.open(nil)
	g.do("track", args{"type": "metric", "fields": args{"name": "gold"}})
	g.do("track", args{"type": "vast", "fields": args{"text": strings.Repeat("任", 22_000)}})
	g.do("track", args{"type": "good"})
	for _, f := range []fault{
		{status: http.StatusOK, body: "<h1>Welcome to our hotel</h1>"}, {status: http.StatusOK, body: "{}"},
		{status: http.StatusUnauthorized}, {status: http.StatusBadGateway}, {loseAnswer: true},
	} {
		g.proxy.set(always(f))
		expect(t, fmt.Sprintf("flushing through %+v", f), g.do("flush", nil), false)
		expect(t, fmt.Sprintf("a parameter through %+v", f), g.do("param", args{"experiment": rand.Text(), "name": "steps"}), -1)
	}
	g.proxy.set(always(fault{status: http.StatusServiceUnavailable, retryAfter: "1"}))
	g.do("flush", nil)
	g.proxy.set(online)
	waitFor(t, "the pause to end", func() bool { return g.do("flush", nil).Bool() })
	sent := g.proxy.seen("/v1/events")
	if pause := sent[len(sent)-1].at.Sub(sent[len(sent)-2].at); pause < time.Second {
		t.Errorf("asked to wait a second, it waited %v", pause)
	}
	g.expectError(`"value" is missing`)
	g.expectError("64 KiB")
	expectSQL(t, "SELECT type FROM events WHERE player = '"+id+"' AND type != 'assignment_missed' ORDER BY type", "good", "session_start")
}

func backoff(t *testing.T, g *game) {
	g.proxy.set(always(fault{status: http.StatusServiceUnavailable}))
	g.open(args{"flushMs": 10})
	waitFor(t, "seven tries", func() bool { return len(g.proxy.seen("/v1/events")) >= 7 })
	// The sixth wait is at least half of 10 ms doubled five times.
	if tries := g.proxy.seen("/v1/events"); tries[6].at.Sub(tries[5].at) < 160*time.Millisecond {
		t.Errorf("the sixth wait was %v", tries[6].at.Sub(tries[5].at))
	}
}

func trackingDoesNoIO(t *testing.T, g *game) {
	g.open(args{"flushMs": 10})
	g.do("burst", args{"count": 100}) // a runtime reads its libraries at first
	// A driver counts its thread's reads and writes, or its page's calls to storage and the network.
	// A few are the counting's own, or wake another thread.
	if calls := g.do("burst", args{"count": 3000}).Int(); calls > 15 {
		t.Errorf("tracking 3,000 events made %d calls", calls)
	}
}
