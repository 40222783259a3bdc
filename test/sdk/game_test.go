package sdk

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// args are those of a command.
type args = map[string]any

// game is one device: its storage and its network last, while its driver may be killed and opened again.
type game struct {
	t       *testing.T
	runtime runtime
	proxy   *proxy
	dir     string
	driver  driver
	// clock, if set, is what the SDK's clock shows until the next command.
	clock func() time.Time
	// earlier, if set, is the device's state from an earlier SDK, which the next open finds.
	earlier string
	// errors has all that the SDK has reported.
	errors []string
}

func newGame(t *testing.T, r runtime) *game {
	g := &game{t: t, runtime: r, proxy: newProxy(t), dir: t.TempDir()}
	t.Cleanup(g.end)
	return g
}

// spares has, by runtime, a driver that is running and has no game, as starting one takes longer than most scenarios.
var spares sync.Map

// end leaves the game's driver to the next game, with its client closed and nothing more sent.
func (g *game) end() {
	if g.driver == nil || g.t.Failed() {
		g.kill()
		return
	}
	g.do("discard", nil)
	if other, had := spares.Swap(g.runtime.name, g.driver); had {
		other.(driver).kill()
	}
}

// open kills the game if it runs, starts it, and returns its player's id. By default it sends only when told to, and waits long for an answer.
func (g *game) open(options args) string {
	g.t.Helper()
	g.kill()
	if spare, ok := spares.LoadAndDelete(g.runtime.name); ok {
		g.driver = spare.(driver)
	} else {
		g.driver = must(g.runtime.start())(g.t)
	}
	return g.newClient(options)
}

// reopen is open for a game that has saved all, and sends only when told to. Its client then does no more, so the
// next can start in the same process. In a page it would wake when that closes.
func (g *game) reopen(options args) string {
	g.t.Helper()
	if _, isTab := g.driver.(*tab); isTab {
		return g.open(options)
	}
	return g.newClient(options)
}

func (g *game) newClient(options args) string {
	g.t.Helper()
	if g.earlier != "" {
		must(0, g.driver.plant(g, "v1-device", g.earlier))(g.t)
		g.earlier = ""
	}
	all := args{
		"url": g.proxy.URL, "key": gameKey, "directory": g.dir, "consent": true,
		"timeoutMs": 60_000, "flushMs": 600_000, "heartbeatMs": 60_000, "maxQueueBytes": 1 << 20,
	}
	maps.Copy(all, options)
	return g.do("open", all).Str
}

func (g *game) kill() {
	if g.driver != nil {
		g.driver.kill()
		g.driver = nil
	}
}

func (g *game) do(op string, arguments args) gjson.Result {
	g.t.Helper()
	command := args{"op": op}
	maps.Copy(command, arguments)
	if g.clock != nil {
		command["at"] = g.clock().UnixMilli()
	}
	answer := gjson.ParseBytes(must(g.driver.call(must(json.Marshal(command))(g.t)))(g.t))
	for _, message := range answer.Get("errors").Array() {
		g.errors = append(g.errors, message.Str)
	}
	return answer.Get("result")
}

func (g *game) flush() {
	g.t.Helper()
	if !g.do("flush", nil).Bool() {
		g.t.Fatalf("the queue was not sent: %q", g.errors)
	}
}

type board struct {
	Proposal            string
	Quests              []string
	Fallback, Refreshes bool
}

// ownQuests is the game's fallback.
var ownQuests = []string{"own-1", "own-2", "own-3", "own-4", "own-5", "own-6", "own-7"}

func (g *game) board(name string) (b board) {
	g.t.Helper()
	if err := json.Unmarshal([]byte(g.do("board", args{"board": name, "fallback": ownQuests}).Raw), &b); err != nil {
		g.t.Fatal(err)
	}
	return b
}

// steps returns the parameter of the tutorial, or -1.
func (g *game) steps() int64 {
	g.t.Helper()
	return g.do("param", args{"experiment": "tutorial", "name": "steps"}).Int()
}

func (g *game) stored() string {
	g.t.Helper()
	return must(g.driver.stored(g))(g.t)
}

// expectSent compares the events that were sent, each as its type and the number of its session.
func (g *game) expectSent(want ...string) {
	g.t.Helper()
	var got []string
	sessions := []string{""}
	for _, e := range g.proxy.events("") {
		session := e.Get("session").Str
		if !slices.Contains(sessions, session) {
			sessions = append(sessions, session)
		}
		got = append(got, fmt.Sprint(e.Get("type"), " ", slices.Index(sessions, session)))
	}
	expect(g.t, "the events sent", got, want)
}

func (g *game) expectError(part string) {
	g.t.Helper()
	if !strings.Contains(strings.Join(g.errors, "\n"), part) {
		g.t.Errorf("the SDK reported %q, and not %q", g.errors, part)
	}
}

// expect compares two values as they print.
func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
