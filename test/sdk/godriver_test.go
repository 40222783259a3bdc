package sdk

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"regexp"
	goruntime "runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/events"
)

// driverVariable makes the test binary the Go SDK's driver.
const driverVariable = "QUESTLOG_TEST_DRIVER"

type goDriver struct {
	client *client.Client
	player *client.Player
	board  client.Board
	at     atomic.Int64

	mu              sync.Mutex
	errors, changes []string
}

func runGoDriver() {
	goruntime.LockOSThread()
	d := new(goDriver)
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		command := gjson.Parse(lines.Text())
		d.at.Store(command.Get("at").Int())
		result := d.do(command)
		d.mu.Lock()
		_ = json.NewEncoder(os.Stdout).Encode(args{"result": result, "errors": d.errors})
		d.errors = nil
		d.mu.Unlock()
	}
}

func (d *goDriver) open(c gjson.Result) string {
	milliseconds := func(name string) time.Duration { return time.Duration(c.Get(name).Int()) * time.Millisecond }
	start, _ := c.Get("context").Value().(map[string]any)
	var err error
	d.client, err = client.Open(client.Options{
		URL: c.Get("url").Str, Key: c.Get("key").Str, Directory: c.Get("directory").Str, NoConsent: !c.Get("consent").Bool(),
		Timeout: milliseconds("timeoutMs"), FlushInterval: milliseconds("flushMs"), Heartbeat: milliseconds("heartbeatMs"),
		MaxQueueBytes: int(c.Get("maxQueueBytes").Int()), Context: start,
		OnError: func(err error) {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.errors = append(d.errors, err.Error())
		},
		Now: func() time.Time {
			if at := d.at.Load(); at != 0 {
				return time.UnixMilli(at)
			}
			return time.Now()
		},
	})
	if err != nil {
		panic(err)
	}
	d.player = d.client.Player(c.Get("player").Str)
	if level := c.Get("level"); level.Exists() {
		d.player.SetContext(client.Fields{"level": level.Num})
	}
	d.player.OnChange(func(name string) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.changes = append(d.changes, name)
	})
	return d.player.ID()
}

func texts(list gjson.Result) (items []string) {
	for _, item := range list.Array() {
		items = append(items, item.Str)
	}
	return items
}

func threadCalls() (calls int) {
	counts, _ := os.ReadFile("/proc/thread-self/io") // only Linux has it
	for _, count := range regexp.MustCompile(`sysc[rw]: (\d+)`).FindAllSubmatch(counts, -1) {
		n, _ := strconv.Atoi(string(count[1]))
		calls += n
	}
	return calls
}

func (d *goDriver) do(c gjson.Result) any {
	ctx, p := context.Background(), d.player
	request := client.BoardRequest{Board: c.Get("board").Str}
	switch op := c.Get("op").Str; op {
	case "open":
		return d.open(c)
	case "context":
		p.SetContext(client.Fields{c.Get("name").Str: c.Get("value").Value()})
	case "track":
		fields, _ := c.Get("fields").Value().(map[string]any)
		p.Track(events.Type(c.Get("type").Str), fields)
	case "burst":
		before := threadCalls()
		for n := range c.Get("count").Int() {
			p.Track("step", client.Fields{"n": n})
		}
		return threadCalls() - before
	case "board":
		for _, id := range texts(c.Get("fallback")) {
			request.Fallback = append(request.Fallback, api.Quest{ID: id, Type: "own"})
		}
		d.board = p.Board(ctx, request)
		b := board{Proposal: d.board.Proposal, Fallback: d.board.Fallback, Refreshes: d.board.RefreshesAt.After(time.Now())}
		for _, quest := range d.board.Quests {
			b.Quests = append(b.Quests, quest.ID)
		}
		return b
	case "quest":
		return d.board.Quests[0]
	case "assignment":
		assignment, _ := p.Assignment(ctx, c.Get("experiment").Str)
		return assignment
	case "changes":
		d.mu.Lock()
		defer d.mu.Unlock()
		changes := append([]string{}, d.changes...)
		d.changes = nil
		return changes
	case "prefetch":
		p.Prefetch(ctx, request)
	case "accept":
		p.Accept(d.board, c.Get("quest").Str)
	case "submit":
		p.Submit(c.Get("quest").Str)
	case "held":
		return append([]string{}, p.Held()...)
	case "setHeld":
		p.SetHeld(texts(c.Get("quests")))
	case "param":
		return client.Param(ctx, p, c.Get("experiment").Str, c.Get("name").Str, -1)
	case "flag":
		return client.Flag(ctx, p, c.Get("name").Str, -1)
	case "login":
		p.Login(c.Get("account").Str)
	case "logout":
		p.Logout()
	case "suspend":
		p.Suspend()
	case "resume":
		p.Resume()
	case "consent":
		d.client.SetConsent(c.Get("value").Bool())
	case "save":
		return d.client.Save() == nil
	case "flush":
		return d.client.Flush(ctx) == nil
	case "discard":
		p.OnChange(nil)
		d.client.SetConsent(false)
		_ = d.client.Close()
		d.changes = nil
	case "close":
		return d.client.Close() == nil
	default:
		panic("unknown command " + op)
	}
	return p.ID()
}
