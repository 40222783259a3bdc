package check_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl/internal/storytest"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/check"
	"github.com/questlog/questlog/irl/story/load"
)

func unzipped(t *testing.T, path string) []byte {
	return storytest.Must(io.ReadAll(storytest.Must(gzip.NewReader(strings.NewReader(read(t, path))))))
}

func compiled(t *testing.T, name string) []byte {
	for line := range bytes.Lines(unzipped(t, "testdata/stories.jsonl.gz")) {
		var s struct{ Name, Story string }
		if err := json.Unmarshal(line, &s); err != nil || s.Name == name {
			return []byte(s.Story)
		}
	}
	panic(name)
}

// checked also plays the route of each trap.
func checked(t *testing.T, source []byte, game story.Game, o check.Options) (*story.Story, *check.Report) {
	t.Helper()
	s := storytest.Must(load.Parse(source, load.Options{Game: game}))
	r := storytest.Must(check.Run(t.Context(), s, o))
	var saved check.Baseline
	if err := json.Unmarshal(storytest.Must(json.Marshal(r)), &saved); err != nil {
		t.Fatal(err)
	}
	for _, trap := range saved.Traps {
		telling := s.Prepare(*trap.Seed)
		for _, step := range trap.Steps {
			if err := telling.Follow(step); err != nil {
				t.Fatalf("the route to %s: %v", trap.Place, err)
			}
		}
		if turn := telling.Turn(); turn.Place != trap.Place || trap.Kind == check.RuntimeError && turn.Fault != trap.Message {
			t.Errorf("the route to %s leads to %+v", trap.Place, turn)
		}
	}
	return s, r
}

func TestWhatTheGameDoesIsChecked(t *testing.T) {
	for _, c := range []struct {
		story              string
		game               story.Game
		traps, unreachable string
		assumes            string
	}{
		{"conversations", story.Game{}, `[loop[sulk] [jump cook "eel" Refuse] error[haggle] [jump ferryman Haggle Offer less]]`, "[passage aside]", "ferryman, cook"},
		{"conversations", story.Game{Entries: []string{"ferry*"}}, "[error[haggle] [jump ferryman Haggle Offer less]]", "[passage cook passage sulk passage aside]", ""},
		{"conversations", story.Game{Entries: []string{}}, "[]", "[passage ferryman passage haggle passage cook passage sulk passage aside]", ""},
		{"a draft with a spare knot", story.Game{}, "[]", "[passage spare]", ""},
		{"externals", story.Game{}, "[error[cell] [Enter]]", "[]", "carries, rank"},
		{"externals", story.Game{Externals: map[string]any{"rank": []any{1, 40}, "carries": true}}, "[]", "[passage cell passage ditch]", ""},
		{"externals", story.Game{Externals: map[string]any{"rank": []any{}, "carries": true}, Variables: map[string]any{"paid": []any{false, true}}}, "[error[ditch] [Bribe]]", "[passage cell]", ""},
		{"an external that is asked until it agrees", story.Game{}, "[]", "[]", "roll"},
		{"dice", story.Game{}, "[error[pit] [Roll Again]]", "[]", ""},
		{"a chase on a timer", story.Game{}, "[loop[hall] []]", "[passage hall.caught]", ""},
		{"a chase on a timer", story.Game{Interrupts: []string{"hall.caught"}}, "[]", "[]", ""},
		{"a knot of stitches", story.Game{}, "[]", "[]", ""},
	} {
		_, r := checked(t, compiled(t, c.story), c.game, check.Options{MaxStates: 20_000})
		assumed := strings.Join(r.Assumptions, " ")
		if got := fmt.Sprint(traps(r.Traps)); got != c.traps || fmt.Sprint(names(r.Unreachable, check.Passage)) != c.unreachable || len(r.Unconfirmed) > 0 {
			t.Errorf("%s with %+v: traps %s, unreachable %v", c.story, c.game, got, names(r.Unreachable, check.Passage))
		}
		if !strings.Contains(assumed, c.assumes) || r.Coverage.Complete != (c.assumes == "") {
			t.Errorf("%s with %+v: complete is %v, and it assumes %q", c.story, c.game, r.Coverage.Complete, assumed)
		}
	}
}

func TestUnknownNameListsTheNearest(t *testing.T) {
	for want, game := range map[string]story.Game{
		`entries: the story has no knot or stitch "cel": the nearest are cell, ditch`: {Entries: []string{"cel"}},
		`variables: the story has no variable "Paid": the nearest are paid`:           {Variables: map[string]any{"Paid": true}},
		`variables: paid holds a boolean, and cannot be set`:                          {Variables: map[string]any{"paid": nil}},
	} {
		if _, err := load.Parse(compiled(t, "externals"), load.Options{Game: game}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTrapThatNoSeedLeadsToIsNotClaimed(t *testing.T) {
	if _, r := checked(t, compiled(t, "loaded dice"), story.Game{}, check.Options{MaxStates: 2000}); len(r.Traps) != 1 || len(r.Unconfirmed) != 1 {
		t.Errorf("traps %v, unconfirmed %v", traps(r.Traps), traps(r.Unconfirmed))
	}
}

func TestSteeringFindsTrapsBehindCountersListsAndExternals(t *testing.T) {
	source, o := unzipped(t, "testdata/generated.json.gz"), check.Options{MaxStates: 15_000}
	s, r := checked(t, source, story.Game{}, o)
	var found, planted []string
	for _, trap := range r.Traps {
		found = append(found, strings.TrimSuffix(trap.Place, ".ledge"))
	}
	for _, p := range s.PlotPoints {
		if strings.HasPrefix(p.Name, "trap_") {
			planted = append(planted, p.Name)
		}
	}
	slices.Sort(found)
	if slices.Sort(planted); !slices.Equal(found, planted) || !r.Coverage.Stopped || 100*r.Coverage.Choices.Reached < 95*len(s.Choices) || r.SawLittle() {
		t.Errorf("found %v of %v, with %+v", found, planted, r.Coverage)
	}

	o.MaxStates = 3000
	_, usual := checked(t, source, story.Game{}, o)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	if _, other := checked(t, source, story.Game{}, o); !reflect.DeepEqual(usual, other) {
		t.Errorf("on other cores the coverage is %+v, and not %+v", other.Coverage, usual.Coverage)
	}
}

func TestSearchStartsFromTraces(t *testing.T) {
	source, o := compiled(t, "a password"), check.Options{MaxStates: 1000}
	s, alone := checked(t, source, story.Game{}, o)
	var steps []story.Step
	for _, letter := range "CABBACBCAABCABC" {
		steps = append(steps, story.Step{Command: story.Command{Verb: story.Choose, Args: []string{string(letter)}}})
	}
	o.Playthroughs = []check.Playthrough{{Path: s.Replay(steps)}}
	if _, helped := checked(t, source, story.Game{}, o); len(alone.Traps) > 0 || len(helped.Traps) != 1 || helped.Traps[0].Place != "niche" {
		t.Errorf("alone it finds %v, and with the trace %v", traps(alone.Traps), traps(helped.Traps))
	}
}

func TestBaselineAcceptsOnlyItsOwnTraps(t *testing.T) {
	_, before := run(t, marsh, 100)
	_, after := run(t, strings.NewReplacer("wade: reeds", "wade: fen", "jump: hole", "jump: pit", "  hole:\n", "  pit:\n").Replace(marsh), 100)
	gone := after.Accept(check.Baseline{Traps: before.Traps})
	var got []string
	for _, trap := range after.Traps {
		got = append(got, fmt.Sprint(trap.Place, " ", trap.Accepted))
	}
	if slices.Sort(got); fmt.Sprint(got) != "[fen true pit false]" || len(gone) != 1 || gone[0].Place != "hole" {
		t.Errorf("got %v, and %v are gone", got, traps(gone))
	}
}
