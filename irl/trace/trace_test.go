package trace_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/story"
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
	const want = "{3 1 1 1 [{inn 3 0 0 1 [0.0615 0.7923]  false} {quay 3 3 0 0 [0 0.5615]  false} {bonfire 1 0 1 0 [0 0.7935]  false} {rumour 1 0 0 0 [0 0.7935]  false}] " +
		"[{quay inn 3} {inn quay 1} {inn rumour 1} {rumour bonfire 1}] []}"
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

// steps reads "Left 0<1 b:0<2,-": a choice, or with < an undo, with its branch before a colon. They are numbered in order.
func steps(text string) (records []trace.Record) {
	next := map[string]int{}
	for field := range strings.FieldsSeq(text) {
		r := trace.Record{Player: "p", Trace: "t"}
		if branch, rest, named := strings.Cut(field, ":"); named {
			r.Branch, field = branch, rest
		}
		r.Command = story.Command{Verb: story.Choose, Args: []string{field}}
		if to, isUndo := strings.CutPrefix(field, "<"); isUndo {
			r.Command = story.Command{Verb: story.Undo, Args: strings.Split(to, ",")}
		}
		r.Step = next[r.Branch]
		next[r.Branch]++
		records = append(records, r)
	}
	return records
}

const cave = `{id: test, start: mouth, passages: {mouth: {choices: {left: pool, right: ledge}}, pool: {choices: {swim: ledge}},
	ledge: {choices: {climb: top, drop: pool}}, top: {ending: true}}}`

func TestUndoneStepsAreOffTheLineOfPlay(t *testing.T) {
	s := storytest.Parse(cave)
	for logged, want := range map[string]string{
		"left <0 right climb":               "[right climb]",
		"left swim <1 <0 <2 climb":          "[left swim climb]", // back twice, and forward again
		"left swim b:<1,- b:swim b:drop":    "[left swim drop]",  // a save from before the swim is loaded
		"left b:<1,- b:swim c:<2,b c:climb": "[left swim climb]", // each save is from the end of its branch
		"left b:<1,- b:swim c:<0,- c:right": "[right]",
		"right climb <1 drop":               "[right climb]", // the ending stands
		"left <0":                           "[]",
		"left <9 swim":                      "[left swim]",
	} {
		played := trace.Replay(s, steps(logged))[0]
		var got []string
		for _, a := range played.Actions {
			got = append(got, s.Words(a))
		}
		if fmt.Sprint(got) != want || played.Faults != (trace.Faults{}) {
			t.Errorf("%s: got %v with faults %+v, want %s", logged, got, played.Faults, want)
		}
	}
	if played := trace.Replay(s, steps("left <x swim"))[0]; played.Impossible != 1 || len(played.Actions) != 2 {
		t.Errorf("an undo that names no step leaves %d actions and %+v", len(played.Actions), played.Faults)
	}
}

func TestQuitStaysWithTheVersionThatWasPlayed(t *testing.T) {
	old := storytest.Parse(cave)
	edited := storytest.Parse(`{id: test, start: mouth, passages: {mouth: {choices: {left: ledge, right: ledge}}, ledge: {choices: {climb: top}}, top: {ending: true}}}`)
	logged := func(version string) (records []trace.Record) {
		for player, text := range map[string]string{"a": "left", "b": "left swim climb", "c": "right", "d": "right climb"} {
			for _, r := range steps(text) {
				r.Player, r.Version = player, version
				records = append(records, r)
			}
		}
		return records
	}
	for name, c := range map[string]struct {
		traces []trace.Trace
		want   string
	}{
		"named":       {trace.Replay(edited, logged(old.Version), trace.Version{Story: old}), "2 2 0 ledge 1 of 3 false, pool 1 of 2 true"},
		"assumed":     {trace.Replay(edited, logged(""), trace.Version{Story: old, Until: time.Now()}), "2 2 0 ledge 1 of 3 false, pool 1 of 2 true"},
		"not at hand": {trace.Replay(edited, logged(old.Version)), "1 1 2 ledge 1 of 4 false"},
	} {
		usable, _ := trace.Usable(edited, c.traces)
		flow := trace.CountFlow(edited, usable)
		var quits []string
		for _, q := range flow.Quits() {
			quits = append(quits, fmt.Sprint(q.Place, " ", q.Quit, " of ", q.Arrived, " ", q.Gone))
		}
		if got := fmt.Sprint(flow.Finished, flow.Quit, flow.Open, " ", strings.Join(quits, ", ")); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestUndoneChoicesCountButForSlips(t *testing.T) {
	s := storytest.Parse(strings.Replace(cave, "drop: pool", "drop: pit}}, pit: {features: {x: 1", 1))
	for logged, want := range map[string]string{
		"left <0 right climb":             "[]",
		"right drop <1 climb":             "[drop]", // a death
		"left swim <0 left swim <0 right": "[left swim left swim]",
	} {
		var got []string
		for _, c := range trace.Replay(s, steps(logged))[0].Undone {
			got = append(got, s.Words(c.Action))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, want %s", logged, got, want)
		}
	}
}
