package sdk

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
)

// script plays at random, and keeps the truth.
type script struct {
	*game
	rng *rand.Rand
	now time.Time // what the SDK's clock shows

	// sessions has the first and the last time of each.
	sessions        [][2]time.Time
	held            []string
	shown, accepted int
	// steps are numbered events. Those in queued must be stored, and the others may have been lost with the process.
	steps  []step
	queued map[int]bool
}

type step struct {
	at      time.Time
	session int
}

func killsAndCuts(t *testing.T, g *game) {
	kills := 5
	if os.Getenv("QUESTLOG_TEST_LONG") != "" {
		kills = 200
	}
	s := &script{game: g, rng: rand.New(rand.NewPCG(18, 1)), now: time.Now(), queued: map[int]bool{}}
	g.clock = s.tick
	assigned := s.now.Add(-time.Minute)
	faults, network := 0, rand.New(rand.NewPCG(18, 2))
	g.proxy.set(func(r request) fault {
		// The SDK's clock stands still between commands, which must not pass for a wrong one.
		if sentAt := r.items[0].Get("sent_at"); sentAt.Exists() && time.Since(time.UnixMilli(sentAt.Int())) > time.Second {
			return fault{cut: true}
		}
		kinds := []fault{{cut: true}, {loseAnswer: true}, {repeat: true}, {delay: 400 * time.Millisecond}, {status: http.StatusServiceUnavailable}}
		if kind := network.IntN(2 * len(kinds)); kind < len(kinds) {
			faults++
			return kinds[kind]
		}
		return fault{}
	})
	var id string
	for range kills {
		id = s.live()
	}
	g.proxy.set(online)
	s.begin(func() { g.open(nil) })
	g.flush()
	waitFor(t, "delayed requests", g.proxy.idle)
	conn := admin(g.proxy.server)
	defer conn.Close()
	must(conn.Send(t.Context(), events.Draft{ID: "a", Type: events.Assignment, Time: assigned, Player: id, Experiment: "kills", Variant: "a"}))(t)

	where := " WHERE player = '" + id + "'"
	expectSQL(t, "SELECT count() FROM events"+where+" AND type = 'assignment'", "1") // which came last
	var stored []int
	for _, n := range strings.Fields(sql(t, "SELECT JSONExtractInt(extra, 'n') AS n FROM events"+where+" AND type = 'step' ORDER BY n")) {
		stored = append(stored, must(strconv.Atoi(n))(t))
	}
	expect(t, "steps that are stored twice", len(stored)-len(slices.Compact(slices.Clone(stored))), 0)
	for n, step := range s.steps {
		_, isStored := slices.BinarySearch(stored, n)
		if s.queued[n] && !isStored {
			t.Errorf("step %d reached the queue, and is lost", n)
		}
		if isStored && step.at.After(s.sessions[step.session][1]) {
			s.sessions[step.session][1] = step.at
		}
	}
	var playtime int64
	for _, session := range s.sessions {
		playtime += session[1].UnixMilli() - session[0].UnixMilli()
	}
	expectSQL(t, "SELECT count(), countIf(fate != 'ignored') FROM quest_offers"+where, fmt.Sprint(s.shown, s.accepted))
	expectSQL(t, "SELECT round(value * 60000) FROM player_metrics"+where+" AND metric = 'playtime_minutes'", fmt.Sprint(playtime))
	t.Logf("%d kills and %d faults; %d steps, %d queued, %d stored; %d of %d quests accepted; %d ms of play",
		kills, faults, len(s.steps), len(s.queued), len(stored), s.accepted, s.shown, playtime)
}

// tick moves the clock to the true time, and far enough that no two commands share one.
func (s *script) tick() time.Time {
	time.Sleep(time.Until(s.now.Add(2 * time.Millisecond)))
	s.now = time.Now()
	return s.now
}

func (s *script) begin(start func()) {
	start()
	s.sessions = append(s.sessions, [2]time.Time{s.now, s.now})
}

// played notes that the last command logged an event.
func (s *script) played() { s.sessions[len(s.sessions)-1][1] = s.now }

func (s *script) step() {
	s.do("track", args{"type": "step", "fields": args{"n": len(s.steps)}})
	s.steps = append(s.steps, step{s.now, len(s.sessions) - 1})
}

var storedStep = regexp.MustCompile(`"n":(\d+)}`)

// live plays from a start to a kill, and returns the player's id.
func (s *script) live() (id string) {
	s.begin(func() { id = s.open(args{"flushMs": 15, "timeoutMs": 300}) })
	first := len(s.steps)
	for range 1 + s.rng.IntN(6) {
		s.act()
	}
	s.step()
	s.do("save", nil)
	for n := first; n < len(s.steps); n++ {
		s.queued[n] = true
	}
	// The kill falls among events that nobody has waited for, and the writes and uploads that they cause.
	for range s.rng.IntN(4) {
		s.step()
		time.Sleep(time.Duration(s.rng.IntN(60)) * time.Millisecond)
	}
	killed := s.driver
	s.kill()
	if _, isTab := killed.(*tab); isTab { // a closed tab ends its session, and loses nothing
		s.played()
		for n := first; n < len(s.steps); n++ {
			s.queued[n] = true
		}
		return id
	}
	for _, found := range storedStep.FindAllStringSubmatch(must(killed.stored(s.game))(s.t), -1) {
		s.queued[must(strconv.Atoi(found[1]))(s.t)] = true
	}
	return id
}

func (s *script) act() {
	switch s.rng.IntN(6) {
	case 0:
		s.step()
	case 1:
		s.do("prefetch", args{"board": ""})
	case 2:
		s.do("suspend", nil)
		s.played()
		s.begin(func() { s.do("resume", nil) })
	default:
		b := s.board("")
		s.played()
		if s.shown += len(b.Quests); s.rng.IntN(2) == 0 {
			quest := b.Quests[s.rng.IntN(len(b.Quests))]
			s.do("accept", args{"quest": quest})
			s.accepted, s.held = s.accepted+1, append(s.held, quest)
			s.played()
		}
		if len(s.held) > 2 {
			s.do("submit", args{"quest": s.held[0]})
			s.held = s.held[1:]
			s.played()
		}
	}
}
