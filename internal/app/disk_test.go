package app_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/learner"
	"github.com/questlog/questlog/internal/privacy"
	"github.com/questlog/questlog/pipeline"
)

func startIn(t *testing.T, stack *embeddedtest.Stack, folder string) *apptest.Running {
	t.Helper()
	return apptest.StartOn(t, stack, apptest.Config(t, ""), append([]app.Part{app.StateIn(folder)}, core...)...)
}

func rebuild(t *testing.T, r *apptest.Running) learner.Rebuilt {
	t.Helper()
	done, err := learner.Rebuild(t.Context(), r.Log, r.Store, r.Config.Current(), cmp.Or(r.Facts, facts.New(r.Log, r.Store, r.Logger)))
	if err != nil {
		t.Fatal(err)
	}
	return done
}

func eachFile(t *testing.T, folder string, visit func(path string, data []byte)) {
	t.Helper()
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(path); err == nil {
			visit(path, data)
		}
		return nil
	})
}

func TestRestartResumesFromItsDiskAlone(t *testing.T) {
	t.Parallel()
	broker, folder := embeddedtest.StartBroker(t), t.TempDir()
	stack := embeddedtest.Connect(t, broker.Config(), embeddedtest.ClickHouse(t))
	r := startIn(t, stack, folder)
	send(t, r, history(6, 20, 10)...)
	r.Settle()
	want := states(r, 20)
	_ = r.Stop()
	broker.Trim(1)
	bounds, _ := stack.Log.Snapshots.Bounds(t.Context())
	for partition, b := range bounds {
		if err := broker.DeleteRecords(stack.Log.Snapshots.Name, partition, b.End); err != nil {
			t.Fatal(err)
		}
	}
	alone := *stack
	alone.ClickHouse.DSN = "http://127.0.0.1:1/none"
	wantStates(t, apptest.StartOn(t, &alone, apptest.Config(t, ""), app.StateIn(folder), app.Learner), want)
}

func TestADamagedOrForeignDiskIsReplaced(t *testing.T) {
	t.Parallel()
	stack, folder := embeddedtest.Start(t), t.TempDir()
	r := startIn(t, stack, folder)
	send(t, r, history(7, 20, 10)...)
	r.Settle()
	want := states(r, 20)
	_ = r.Stop()
	eachFile(t, folder, func(path string, data []byte) {
		if strings.HasSuffix(path, ".sst") {
			data[10] ^= 0xff
			rewrite(t, path, string(data))
		}
	})
	r = startIn(t, stack, folder)
	wantStates(t, r, want)
	_ = r.Stop()

	other := start(t, "")
	send(t, other, history(8, 20, 20)...)
	other.Settle()
	want = states(other, 20)
	_ = other.Stop()
	wantStates(t, startIn(t, other.Stack, folder), want)
}

func TestErasureReachesTheLearnersFiles(t *testing.T) {
	t.Parallel()
	const sent = "Zq7vKx9w"
	stack, folder := embeddedtest.Start(t), t.TempDir()
	r := startIn(t, stack, folder)
	send(t, r, append(history(9, 8, 2), shown(sent, "A", 0, "kill-a"))...)
	r.Settle()
	_ = r.Stop()
	holders := func() (paths []string) {
		eachFile(t, folder, func(path string, data []byte) {
			if bytes.Contains(data, []byte(sent)) {
				paths = append(paths, path)
			}
		})
		return paths
	}
	if len(holders()) == 0 {
		t.Fatal("the player is in no file to begin with")
	}
	r = startIn(t, stack, folder)
	if _, err := r.People().Forget(t.Context(), privacy.Request{Player: sent}); err != nil {
		t.Fatal(err)
	}
	if paths := holders(); len(paths) > 0 {
		t.Errorf("the player is still in %v", paths)
	}
}

func TestLearnersShareOnePopulation(t *testing.T) {
	t.Parallel()
	r := start(t, "quests: quests.csv")
	// One player on each partition, all alike. As staff they teach nothing, so any difference between them is in their learners' models.
	alike := map[int]string{}
	for i := 0; len(alike) < r.Log.Homes(); i++ {
		id := fmt.Sprint("staff:", i)
		alike[r.Log.Home(id)] = id
	}
	for _, id := range alike {
		send(t, r, shown(id, "A", 0, "kill-a"))
	}
	untaught := player(r, alike[0]).Beliefs
	send(t, r, history(10, 40, 5)...)
	r.Settle()
	second := twoLearners(t, r, httpapi.Access{RateLimit: 1e6})
	embeddedtest.WaitFor(t, "both learners to have one model", func() bool {
		first := player(second, alike[0]).Beliefs
		for _, id := range alike {
			if !reflect.DeepEqual(player(second, id).Beliefs, first) {
				return false
			}
		}
		return !reflect.DeepEqual(first, untaught)
	})
}

func TestABacklogOfMorePlayersThanFitInMemoryIsFoldedWhole(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it is about size")
	}
	const players, rounds = 60_000, 3
	stack := embeddedtest.Start(t)
	for round := range rounds {
		entries := make([]pipeline.Entry, players)
		for i := range entries {
			id := fmt.Sprint("p", i)
			entries[i] = pipeline.Valid(id, encode([]events.Draft{
				shown(id, "A", 0, "kill-a"), did(id, events.QuestAccept, 1, "kill-a", "A"), shown(id, "B", 2, "kill-b"),
			}[round]))
		}
		for part := range slices.Chunk(entries, 4000) {
			if err := stack.Log.Append(t.Context(), part...); err != nil {
				t.Fatal(err)
			}
		}
	}
	r := apptest.StartOn(t, stack, apptest.Config(t, ""), app.Learner)
	embeddedtest.WaitFor(t, "the learner to catch up", func() bool {
		lag, err := stack.Log.Lag(t.Context(), pipeline.LearnerGroup)
		return err == nil && lag.Total == 0
	})
	for i := 0; i < players; i += 499 {
		if got := player(r, fmt.Sprint("p", i)); got.Boards != 2 || fmt.Sprint(got.Active) != "[kill-a]" {
			t.Fatalf("%+v", got)
		}
	}
}
