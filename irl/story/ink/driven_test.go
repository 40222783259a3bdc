package ink

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl/story"
)

func harbour(t *testing.T) *story.Story {
	source, err := os.ReadFile("../../../examples/harbour.ink.json")
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, string(source))
}

// logged reads steps parted by |: a choice, or with > a jump. A flow goes before a colon.
func logged(text string) (steps []story.Step) {
	for part := range strings.SplitSeq(text, "|") {
		var step story.Step
		if flow, rest, named := strings.Cut(part, ":"); named {
			step.Flow, part = flow, rest
		}
		if step.Command = choose(part); part[0] == '>' {
			step.Command = story.Command{Verb: story.Jump, Args: strings.Fields(part[1:])}
		}
		steps = append(steps, step)
	}
	return steps
}

func TestJumpsAndFlowsAreFollowed(t *testing.T) {
	s := harbour(t)
	for text, want := range map[string]string{
		">smith|Work the bellows|>smith|Work the bellows|>guard|Name the smith|Fill them in": `smith smith guard customs ship; "ship"; (start) smith smith; []`,
		">guard|Show the key":                               `guard customs; ""; (start); []`, // the game's has_key, and not the fallback
		">smith|>beggar cold|Walk on":                       `beggar beggar; ""; (start) ; []`,
		">guard|phone:>smith|Turn back|phone:Pocket a nail": `guard smith smith; ""; (start) ; []`,
		">smith|Dance|Sing|>guard|Turn back":                `guard guard; ""; (start) ; [1 2]`,
		">nowhere|Walk on":                                  `(start); ""; ; [0 1]`,
	} {
		path := s.Replay(logged(text))
		var places, after []string
		for _, state := range path.States {
			places = append(places, s.Place(state))
		}
		for _, h := range path.Handovers {
			after = append(after, h.From)
		}
		got := fmt.Sprintf("%s; %q; %s; %v", strings.Join(places, " "), s.Ending(path.States[len(path.Actions)]), strings.Join(after, " "), path.Impossible)
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestGameSetsVariablesBeforeAJump(t *testing.T) {
	steps := logged(">smith|Buy a knife|Buy a knife")
	steps[0].Variables = map[string]any{"gold": 15.0}
	if path := harbour(t).Replay(steps); len(path.Actions) != 1 || !slices.Equal(path.Impossible, []int{2}) {
		t.Errorf("15 gold bought %d knives", len(path.Actions))
	}
}

func TestAnyStoryFollowsAJump(t *testing.T) {
	s := parse(t, ferrySource(t))
	path := s.Replay(logged("Buy a rope|>weir|Steer right"))
	if len(path.Impossible) > 0 || s.Ending(path.States[2]) == "" || len(s.Entries) > 0 {
		t.Errorf("got %+v", path)
	}
}

// Stored models and logged traces name these, so they must stay as the releases had them.
func TestDigestsStayTheSame(t *testing.T) {
	source := recorded(t, "the game's functions").Source
	got := parse(t, ferrySource(t)).Digest
	for _, externals := range []map[string]any{nil, {"luck": 9}} {
		s, _ := Parse(source, story.Game{Externals: externals})
		got += " " + s.Digest
	}
	if got != "cf28bd0e6464 e0ccf4ec397d a4120f923e6a" {
		t.Errorf("got %s", got)
	}
}
