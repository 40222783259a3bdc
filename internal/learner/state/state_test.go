package state_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/learner/state"
	. "github.com/questlog/questlog/internal/learner/state/statetest"
)

// seal folds a log, sealing the state and reading it again after one event in so many.
func seal(tb testing.TB, log []*events.Event, odds int) []byte {
	whole, rng := state.NewWhole(&state.Identity{ID: "p0"}, ""), rand.New(rand.NewPCG(1, 2))
	var sealed []byte
	for i, e := range log {
		Must(tb, whole.Fold(e, MaxActive))
		if rng.IntN(odds) == 0 || i == len(log)-1 {
			var err error
			sealed, err = whole.MarshalBinary()
			Must(tb, err)
			whole = new(state.Whole)
			Must(tb, whole.UnmarshalBinary(sealed))
		}
	}
	return sealed
}

func TestFoldingOnFromASealedStateEqualsFoldingItAll(t *testing.T) {
	for seed, size := range []int{1, 40, 300, 1200, 6000} {
		log := Log(t, uint64(seed), 1, size)
		want := Fold(log)["p0"].String()
		for _, odds := range []int{30, 500, 1 << 30} {
			var whole state.Whole
			sealed := seal(t, log, odds)
			Must(t, whole.UnmarshalBinary(sealed))
			quests, err := whole.Quests()
			if got := Restored(t, whole.Identity, state.Quests(quests)).String(); got != want || err != nil {
				t.Errorf("%d events, sealed after one in %d: %.40s, want %.40s (%v)", size, odds, got, want, err)
			}
			if len(sealed) > 40_000 {
				t.Errorf("%d events take %d bytes", size, len(sealed))
			}
		}
	}
}

func TestAStateOfAnotherVersionIsRefusedByName(t *testing.T) {
	sealed := seal(t, Log(t, 1, 1, 5), 1)
	sealed[0]++
	if err := new(state.Whole).UnmarshalBinary(sealed); err == nil || !strings.Contains(err.Error(), "version 4") {
		t.Error(err)
	}
}

func TestRecordsAreCutAtAnOffsetUnlessACheckpointReachesPastIt(t *testing.T) {
	var data []byte
	for offset, e := range Log(t, 2, 1, 60) {
		if converted := player.FromEvent(e, MaxActive); converted.Kind != 0 {
			if data = state.AppendEvent(data, &converted, int64(offset)); offset >= 20 && offset < 30 {
				var err error
				data, err = state.Quests(data).AppendCheckpoint(nil)
				Must(t, err)
			}
		}
	}
	quests := state.Quests(data)
	if before, from, exact := quests.Cut(45); !exact || before+from != quests || before.Outline().Next > 45 || from.Outline().Events < 10 {
		t.Errorf("%+v and %+v, %v", before.Outline(), from.Outline(), exact)
	}
	if before, _, exact := quests.Cut(10); exact || before.Outline().Events != 0 || before.Outline().Next < 20 {
		t.Errorf("%+v, %v", before.Outline(), exact)
	}
}

func FuzzSealedState(f *testing.F) {
	f.Add(seal(f, Log(f, 1, 1, 30), 1))
	f.Add(seal(f, Log(f, 2, 1, 400), 50))
	f.Fuzz(func(t *testing.T, data []byte) {
		var whole, again state.Whole
		if whole.UnmarshalBinary(data) != nil {
			return
		}
		first, err := whole.MarshalBinary()
		if err != nil {
			return
		}
		Must(t, again.UnmarshalBinary(first))
		if second, err := again.MarshalBinary(); err != nil || !bytes.Equal(first, second) {
			t.Fatalf("a state changed on being sealed again: %v", err)
		}
		quests, _ := again.Quests()
		_, _ = state.Quests(quests).Restore() // which may fail, and must not panic
		state.Quests(quests).Outline().Time()
	})
}
