package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

// conn takes whole URLs.
var conn = client.Dial("", "")

// call makes one request and returns its status, or 0 if there was no answer.
func call(ctx context.Context, method, url string, body, answer any) int {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := conn.Call(ctx, method, url, body, answer)
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return refused.Status
	}
	if err != nil {
		return 0
	}
	return http.StatusOK
}

// attempt is call for a caller that will try again, and so gives up soon on a server that is paused.
func attempt(ctx context.Context, method, url string, body, answer any) int {
	ctx, cancel := context.WithTimeout(ctx, 8*time.Second)
	defer cancel()
	return call(ctx, method, url, body, answer)
}

func get[Answer any](t testing.TB, url string) (answer Answer) {
	t.Helper()
	embeddedtest.WaitFor(t, url, func() bool { return attempt(t.Context(), "GET", url, nil, &answer) == http.StatusOK })
	return answer
}

func awaitNoLag(t *testing.T, base string) {
	t.Helper()
	embeddedtest.WaitFor(t, "the lag to reach 0", func() bool { return get[app.Status](t, base+"/v1/status").Lag == 0 })
}

// load is a few game servers at play. They retry as the docs say, and note what was acknowledged.
type load struct {
	t                       *testing.T
	ingests, learners       []string
	stop                    func()
	boards, batches, visits atomic.Int64
	// awaited is the count of boards that a test is waiting for.
	awaited atomic.Int64

	mu sync.Mutex
	// acked maps "player id" to the quests on that board, or to nothing for any other event.
	acked    map[string]string
	variants map[string]string
}

func startLoad(t *testing.T, ingests, learners []string) *load {
	ctx, cancel := context.WithCancel(t.Context())
	l := &load{t: t, ingests: ingests, learners: learners, acked: map[string]string{}, variants: map[string]string{}}
	var games sync.WaitGroup
	for game := range 4 {
		games.Go(func() { l.play(ctx, game) })
		games.Go(func() { l.chatter(ctx, game) })
	}
	games.Go(func() { l.logins(ctx, 0) })
	l.stop = func() {
		cancel()
		games.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

// pause reports whether to go on after a wait. In a short test, games play at full speed only while boards are awaited.
func (l *load) pause(ctx context.Context, wait time.Duration) bool {
	if !long && l.boards.Load() >= l.awaited.Load() {
		wait *= 8
	}
	return pipeline.Sleep(ctx, wait) == nil
}

// post sends the same request to one server after another until it is acknowledged or ctx ends.
func (l *load) post(ctx context.Context, servers []string, path string, body, answer any) bool {
	for ctx.Err() == nil {
		switch status := attempt(ctx, "POST", servers[rand.IntN(len(servers))]+path, body, answer); status {
		case http.StatusOK:
			return true
		case 0, http.StatusServiceUnavailable:
			_ = pipeline.Sleep(ctx, 30*time.Millisecond)
		default:
			l.t.Errorf("%s answered %d", path, status)
			return false
		}
	}
	return false
}

func (l *load) send(ctx context.Context, drafts []events.Draft) {
	var receipt struct{ Accepted int }
	if !l.post(ctx, l.ingests, "/v1/events", drafts, &receipt) {
		return
	}
	if receipt.Accepted != len(drafts) {
		l.t.Errorf("%d of %d events were accepted", receipt.Accepted, len(drafts))
	}
	l.batches.Add(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range drafts {
		l.acked[d.Player+" "+d.ID] = ""
	}
}

func (l *load) play(ctx context.Context, game int) {
	rng := rand.New(rand.NewPCG(1, uint64(game)))
	for n := 0; l.pause(ctx, 10*time.Millisecond); n++ {
		// New players keep arriving, and the early ones keep playing.
		player, id := fmt.Sprintf("p%d-%d", game, rng.IntN(3+n/10)), fmt.Sprint("b", n)
		var board api.Board
		if !l.post(ctx, l.learners, "/v1/proposals", map[string]string{"player": player, "id": id}, &board) {
			return
		}
		var quests []string
		for _, quest := range board.Quests {
			quests = append(quests, quest.ID)
		}
		l.boards.Add(1)
		l.mu.Lock()
		if was, ok := l.variants[player]; ok && was != board.Variant {
			l.t.Errorf("%s moved from variant %q to %q", player, was, board.Variant)
		}
		l.acked[player+" "+id], l.variants[player] = strings.Join(quests, ","), board.Variant
		l.mu.Unlock()

		now, end := time.Now(), []events.Type{events.QuestSubmit, events.QuestAbandon}[rng.IntN(2)]
		l.send(ctx, []events.Draft{
			{ID: id + "-accept", Type: events.QuestAccept, Time: now, Player: player, Quest: quests[0], Proposal: id},
			{ID: id + "-end", Type: end, Time: now.Add(time.Millisecond), Player: player, Quest: quests[0]},
		})
	}
}

// chatter is the telemetry that goes on while no board can be had.
func (l *load) chatter(ctx context.Context, game int) {
	for n := 0; l.pause(ctx, 50*time.Millisecond); n++ {
		drafts := make([]events.Draft, 10)
		for i := range drafts {
			drafts[i] = events.Draft{ID: fmt.Sprint(n), Type: "moved", Time: time.Now(), Player: fmt.Sprintf("c%d-%d", game, i)}
		}
		l.send(ctx, drafts)
	}
}

func (l *load) awaitBoards(more int64) {
	l.t.Helper()
	target := l.boards.Load() + more
	l.awaited.Store(target)
	embeddedtest.WaitFor(l.t, "boards to be served", func() bool { return l.boards.Load() >= target })
}

// storedQuery lists what check needs, as tab-separated text.
const storedQuery = `SELECT player || ' ' || id, arrayStringConcat(arrayMap(q -> JSONExtractString(q, 'id'), JSONExtractArrayRaw(extra, 'quests')), ',') FROM events`

// check holds the result of storedQuery to what was acknowledged. Call it after stop.
func (l *load) check(stored string) {
	l.t.Helper()
	copies := map[string][]string{}
	for line := range strings.Lines(stored) {
		key, quests, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		copies[key] = append(copies[key], quests)
	}
	wrong := 0
	for key, quests := range l.acked {
		if got := copies[key]; len(got) != 1 || got[0] != quests {
			if wrong++; wrong <= 10 {
				l.t.Errorf("%s was acknowledged as %q and is stored as %q", key, quests, got)
			}
		}
	}
	l.t.Logf("%d acknowledged events, %d of them boards, of which %d are not stored exactly once; %d answers about assignments", len(l.acked), l.boards.Load(), wrong, l.visits.Load())
}
