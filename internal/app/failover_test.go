package app_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/pipeline"
)

// strayWrite has a board's write time out, and returns a function that lets it reach the log after
// all. A paused learner does that, as does a slow network, or a leader whose follower has died.
func strayWrite(t *testing.T, c *kfake.Cluster, r *apptest.Running, request string) (land func()) {
	t.Helper()
	var stray atomic.Pointer[kmsg.ProduceRequest]
	var over atomic.Bool
	c.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if over.Load() {
			c.DropControl()
			return nil, nil, false
		}
		c.KeepControl()
		write := request.(*kmsg.ProduceRequest)
		stray.Store(write)
		answer := write.ResponseKind().(*kmsg.ProduceResponse)
		answer.Topics = []kmsg.ProduceResponseTopic{{Topic: write.Topics[0].Topic, Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.RequestTimedOut.Code}}}}
		return answer, nil, true
	})
	if status, answer := r.Do("POST", "/v1/proposals", []byte(request)); status != http.StatusServiceUnavailable {
		t.Fatalf("%d %s", status, answer)
	}
	over.Store(true)
	return func() {
		conn, err := net.Dial("tcp", c.ListenAddrs()[0])
		if err == nil {
			defer conn.Close()
			if _, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, stray.Load(), 1)); err == nil {
				_, err = conn.Read(make([]byte, 1024))
			}
		}
		if err != nil {
			t.Error(err)
		}
	}
}

// beforeNextWrite calls do when the next write arrives, and holds that write until do returns.
func beforeNextWrite(c *kfake.Cluster, do func()) {
	var done atomic.Bool
	c.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if !done.Swap(true) {
			c.SleepControl(do)
		}
		return nil, nil, false
	})
}

func TestStrayWriteLeavesOneBoardAndOneVariant(t *testing.T) {
	t.Parallel()
	const weights = "quests: quests.csv\nexperiments: [{id: x, variants: [{name: a, weight: %d}, {name: b, weight: %d}]}]"
	for name, test := range map[string]struct {
		request string
		// replaced says that another learner, with the opposite weights, gets the retry.
		replaced bool
		// first says that the stray write lands after the retry is drawn, but before it is logged.
		first   bool
		variant string
		boards  int
	}{
		"same learner":                   {request: `{"player":"p","id":"b1"}`, first: true, variant: "a", boards: 1},
		"new learner, stray write first": {request: `{"player":"p","id":"b1"}`, replaced: true, first: true, variant: "a", boards: 1},
		"new learner, stray write last":  {request: `{"player":"p","id":"b1"}`, replaced: true, variant: "b", boards: 1},
		"no id, stray write first":       {request: `{"player":"p"}`, replaced: true, first: true, variant: "a", boards: 2},
		"no id, stray write last":        {request: `{"player":"p"}`, replaced: true, variant: "b", boards: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, config := cluster(t, 1, 1)
			stack := embeddedtest.Connect(t, config, embeddedtest.ClickHouse(t))
			restart := func(r *apptest.Running) *apptest.Running {
				if err := r.Stop(); err != nil {
					t.Fatal(err)
				}
				return apptest.StartOn(t, stack, apptest.Config(t, fmt.Sprintf(weights, 0, 1)), core...)
			}
			r := apptest.StartOn(t, stack, apptest.Config(t, fmt.Sprintf(weights, 1, 0)), core...)
			awaitConfig := func(n int) {
				embeddedtest.WaitFor(t, "the config to be logged", func() bool {
					r.Settle()
					return count(t, r, "configs") == n
				})
			}
			board(r, `{"player":"earlier"}`)
			awaitConfig(1)
			land := strayWrite(t, c, r, test.request)
			if test.replaced {
				r = restart(r)
				board(r, `{"player":"earlier"}`)
				awaitConfig(2)
			}

			if test.first {
				beforeNextWrite(c, land)
			}
			answered := board(r, test.request)
			if !test.first {
				// Those who read the stray write then start past the one that overtook it.
				r.Settle()
				r = restart(r)
				land()
			}
			r.Settle()

			if answered.Variant != test.variant {
				t.Errorf("the game was told variant %q, want %q", answered.Variant, test.variant)
			}
			wantCount(t, r, "events WHERE player = 'p' AND type = 'quest_proposal'", test.boards)
			wantCount(t, r, fmt.Sprintf("events WHERE player = 'p' AND JSONExtractString(extra, 'variant') = '%s'", test.variant), test.boards+1)
			wantCount(t, r, "events WHERE player = 'p'", test.boards+1)
			for _, quest := range answered.Quests {
				wantCount(t, r, fmt.Sprintf("quest_offers WHERE proposal = '%s' AND quest = '%s'", answered.Proposal, quest.ID), 1)
			}
			wantCount(t, r, "rejects", 0)
			if view := player(r, "p"); view.Boards != test.boards || view.Variant != test.variant {
				t.Errorf("the learner has %d boards in variant %q", view.Boards, view.Variant)
			}
			if again := board(r, fmt.Sprintf(`{"player":"p","id":%q}`, answered.Proposal)); !reflect.DeepEqual(again, answered) {
				t.Errorf("answered %+v and then %+v", answered, again)
			}
		})
	}
}

// A first board waits to read its own record, and its partition may move to another learner meanwhile.
func TestBoardsInFlightSurviveLearnersJoiningAndLeaving(t *testing.T) {
	t.Parallel()
	stack, cfg := embeddedtest.Start(t), apptest.Config(t, "quests: quests.csv\nexperiments: [{id: x, variants: [{name: a}, {name: b}]}]")
	r := apptest.StartOn(t, stack, cfg, core...)
	var (
		games           sync.WaitGroup
		over            atomic.Bool
		asked, answered atomic.Int64
	)
	stop := func() {
		over.Store(true)
		games.Wait()
	}
	defer stop()
	for range 8 {
		games.Go(func() {
			for !over.Load() {
				board(r, fmt.Sprintf(`{"player":"p%d","id":"b"}`, asked.Add(1)))
				answered.Add(1)
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	awaitOwner := func(owner *apptest.Running, partitions int) {
		embeddedtest.WaitFor(t, "the partitions to move", func() bool {
			positions, _ := stack.Log.Events.Positions(t.Context(), pipeline.LearnerGroup)
			return strings.Count(fmt.Sprint(positions), owner.URL+"}") == partitions
		})
		enough := answered.Load() + 50
		embeddedtest.WaitFor(t, "more boards", func() bool { return answered.Load() >= enough })
	}
	for range 2 {
		awaitOwner(r, 4)
		second := apptest.StartOn(t, stack, cfg, app.Learner)
		awaitOwner(second, 2)
		if err := second.Stop(); err != nil {
			t.Fatal(err)
		}
	}
	stop()
	r.Settle()
	wantCount(t, r, "events WHERE type = 'quest_proposal'", int(answered.Load()))
	wantCount(t, r, "events WHERE type = 'assignment'", int(answered.Load()))
}

func TestBacklogHoldsUpOnlyThePlayersWhoseBoardsAreInIt(t *testing.T) {
	t.Parallel()
	c, config := cluster(t, 1, 1)
	stack := embeddedtest.Connect(t, config, embeddedtest.ClickHouse(t))
	// The fold waits at offset 1 until there is a backlog, takes one record of it, and then waits at offset 2.
	gates := map[int64]chan struct{}{1: make(chan struct{}), 2: make(chan struct{})}
	c.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		fetch := request.(*kmsg.FetchRequest)
		// A reader's first fetch has no wait, and that lets the scout by.
		if gate := gates[fetch.Topics[0].Partitions[0].FetchOffset]; gate != nil && fetch.Topics[0].Topic == stack.Log.Events.Name && fetch.MaxWaitMillis > 100 {
			c.SleepControl(func() {
				select {
				case <-gate:
				case <-t.Context().Done():
				}
			})
		}
		return nil, nil, false
	})
	r := apptest.StartOn(t, stack, apptest.Config(t, "quests: quests.csv"), app.Learner)
	board(r, `{"player":"earlier","id":"b"}`)
	for i := range 5 {
		moreThanAFetch := make([]byte, 600<<10)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(moreThanAFetch)
		produce(t, stack.Log, 0, moreThanAFetch)
	}
	if _, err := stack.Log.AppendUnlessOvertaken(t.Context(), 1, pipeline.Valid("behind", encode(shown("behind", "b", 0, "kill-a")))); err != nil {
		t.Fatal(err)
	}
	close(gates[1])

	first := board(r, `{"player":"new","id":"b"}`)
	if status, answer := r.Do("POST", "/v1/proposals", []byte(`{"player":"behind","id":"b"}`)); status != http.StatusServiceUnavailable {
		t.Errorf("with the player's board yet to be folded: %d %s", status, answer)
	}
	close(gates[2])
	if got := board(r, `{"player":"behind","id":"b"}`); len(got.Quests) != 1 {
		t.Errorf("the board in the backlog was drawn again: %+v", got)
	}
	if again := board(r, `{"player":"new","id":"b"}`); !reflect.DeepEqual(again, first) {
		t.Errorf("answered %+v and then %+v", first, again)
	}
	if bounds, _ := stack.Log.Events.PartitionBounds(t.Context(), 0); bounds.End != 8 {
		t.Errorf("the log has %d records, want the backlog and three boards", bounds.End)
	}
}

func TestRetryOfABoardFromBeforeAnExperimentNamesNoVariant(t *testing.T) {
	t.Parallel()
	r := start(t, "quests: quests.csv")
	const request = `{"player":"p","id":"b"}`
	first := board(r, request)
	reload(t, r, r.Config.Current().Path, "quests: quests.csv\nexperiments: [{id: x, variants: [{name: a}, {name: b}]}]")
	if again := board(r, request); !reflect.DeepEqual(again, first) {
		t.Errorf("answered %+v and then %+v", first, again)
	}
}
