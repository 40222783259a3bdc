package store_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/questlog/questlog/internal/learner/state/statetest"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/internal/learner/store/storetest"
)

// inMemory returns an id's state as a request finds it.
func inMemory(t *testing.T, p *store.Partition, id string) string {
	identity, quests, err := p.State(id)
	restored, restoreErr := quests.Restore()
	if err != nil || restoreErr != nil {
		t.Error(err, restoreErr)
		return ""
	}
	defer restored.Release()
	return (&Folded{Identity: identity, Player: &restored.Player}).String()
}

func TestARequestSeesAllThatWasFoldedWhateverWasSavedOrRead(t *testing.T) {
	for seed := range uint64(Size(1, 3)) {
		const players = 5
		log, rng := Log(t, seed, players, 2500), rand.New(rand.NewPCG(seed, 1))
		p, _ := storetest.Open(t, t.TempDir())
		for next := 0; next < len(log); {
			next = min(next+rng.IntN(60), len(log))
			if storetest.Fold(t, p, log[:next]); rng.IntN(3) == 0 {
				Must(t, p.Save())
			}
			// One player is asked about often, and the others so seldom that they leave memory.
			if id := fmt.Sprint("p", rng.IntN(players)*rng.IntN(2)); rng.IntN(3) == 0 {
				if got, want := inMemory(t, p, id), Fold(log[:next])[id].String(); got != want {
					t.Fatalf("seed %d, %s after %d events: %.40s, want %.40s", seed, id, next, got, want)
				}
			}
		}
		Must(t, p.Save())
		storetest.Want(t, p, Fold(log))
	}
}

func TestReadersAndSavesBesideTheFoldLoseNothing(t *testing.T) {
	const players = 30
	log := Log(t, 4, players, 6000)
	p, _ := storetest.Open(t, t.TempDir())
	var (
		others sync.WaitGroup
		done   atomic.Bool
	)
	others.Go(func() {
		for !done.Load() && p.Save() == nil {
		}
	})
	others.Go(func() {
		for i := 0; !done.Load(); i++ {
			inMemory(t, p, fmt.Sprint("p", i%min(1+int(p.Progress().Next)/150, players)))
		}
	})
	for next := 5; next <= len(log); next += 5 {
		storetest.Fold(t, p, log[:next])
	}
	done.Store(true)
	others.Wait()
	want := Fold(log)
	for id, folded := range want {
		if got := inMemory(t, p, id); got != folded.String() {
			t.Errorf("%s has %.40s, want %.40s", id, got, folded)
		}
	}
	Must(t, p.Save())
	storetest.Want(t, p, want)
}

func TestARestartResumesFromWhatWasPersisted(t *testing.T) {
	log, folder := Log(t, 5, 20, 2000), t.TempDir()
	p, stop := storetest.Open(t, folder)
	storetest.Fold(t, p, log[:1000])
	Must(t, p.Persist())
	storetest.Fold(t, p, log[:1500])
	stop()
	p, _ = storetest.Open(t, folder)
	storetest.Want(t, p, Fold(log[:1000]))
	storetest.Fold(t, p, log)
	Must(t, p.Save())
	storetest.Want(t, p, Fold(log))
}

func TestTheStateOfAPlayerWhomNobodyAsksAboutIsBounded(t *testing.T) {
	log := Log(t, 6, 1, 12_000)
	p, _ := storetest.Open(t, t.TempDir())
	for next := 100; next <= len(log); next += 100 {
		storetest.Fold(t, p, log[:next])
		Must(t, p.Save())
	}
	if _, quests, err := p.Read("p0"); quests.Outline().Events > 3000 || err != nil {
		t.Errorf("%+v, %v", quests.Outline(), err)
	}
}

func TestAnErasedPlayerIsInNoFileOncePurged(t *testing.T) {
	const gone = "Zq7vKx9w"
	log, folder := Log(t, 7, 20, 500), t.TempDir()
	for _, e := range log {
		if e.Player == "p3" {
			e.Player = gone
		}
	}
	held := func() (held bool) {
		_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			held = held || bytes.Contains(data, []byte(gone))
			return nil
		})
		return held
	}
	p, stop := storetest.Open(t, folder)
	storetest.Fold(t, p, log)
	if Must(t, p.Persist()); !held() || inMemory(t, p, gone) == "nobody" {
		t.Fatal("the player is in no file to begin with")
	}
	storetest.Erase(t, p, gone)
	Must(t, p.Purge(t.Context(), p.Progress().Purge))
	want := Fold(log)
	delete(want, gone)
	storetest.Want(t, p, want)
	if got := inMemory(t, p, gone); got != "nobody" {
		t.Errorf("a request finds %.40s", got)
	}
	if stop(); held() {
		t.Error("the player is still in a file")
	}
}
