package trace_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/trace"
)

func TestFlowByHand(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	usable, _ := trace.Usable(s, trace.Replay(s, slices.Concat(
		storytest.Choices("a", "0:ask-around 1:leave 2:ask-around"),
		storytest.Choices("b", "0:ask-around 1:buy-a-round 2:raise-the-village"),
		storytest.Choices("lost", "0:ask-around 1:fly"),
	)))
	flow := trace.CountFlow(s, usable)
	// R gives 0.0615 and 0.7923 for prop.test(1, 3, correct = FALSE).
	const want = "{3 1 1 1 [{inn 3 0 0 1 [0.0615 0.7923]} {quay 3 3 0 0 [0 0.5615]} {bonfire 1 0 1 0 [0 0.7935]} {rumour 1 0 0 0 [0 0.7935]}] " +
		"[{quay inn 3} {inn quay 1} {inn rumour 1} {rumour bonfire 1}]}"
	if got := fmt.Sprint(flow); got != want {
		t.Errorf("the flow is %s", got)
	}
}

func TestPlayersStillPlayingHaveNotQuit(t *testing.T) {
	s, now := storytest.Example(t, "lighthouse"), time.Date(2031, 1, 1, 12, 0, 0, 0, time.UTC)
	var records []trace.Record
	for player, silent := range map[string]time.Duration{"reading": 90 * time.Second, "gone": 3 * time.Minute} {
		for i, r := range storytest.Choices(player, "0:take-the-causeway 1:run") {
			r.Time = now.Add(time.Duration(i-1)*time.Minute - silent)
			records = append(records, r)
		}
	}
	traces := trace.Replay(s, records)
	if trace.MarkInPlay(s, traces, now, 30*time.Minute); traces[0].Open || !traces[1].Open {
		t.Errorf("players pause for a minute: gone is open %v, and reading %v", traces[0].Open, traces[1].Open)
	}
}

func TestStepsOutOfOrderTwiceMissingOrImpossibleAreCounted(t *testing.T) {
	s := storytest.Example(t, "lighthouse")
	traces := trace.Replay(s, slices.Concat(
		storytest.Choices("clean", "0:take-the-causeway 1:run 2:climb"),
		storytest.Choices("messy", "1:run 0:take-the-causeway 1:turn-back 2:fly 5:climb 6:climb"),
	))
	clean, messy := traces[0], traces[1]
	if !slices.Equal(clean.Actions, messy.Actions) || len(clean.Actions) != 3 {
		t.Errorf("the messy trace played %v, want %v", messy.Actions, clean.Actions)
	}
	if want := (trace.Faults{Impossible: 2, Repeated: 1, Missing: 2, OutOfOrder: 1}); messy.Faults != want || clean.Faults != (trace.Faults{}) {
		t.Errorf("faults are %+v and %+v, want %+v and none", messy.Faults, clean.Faults, want)
	}
}
