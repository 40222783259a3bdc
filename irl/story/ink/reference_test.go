package ink

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/shareddata"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

func parse(tb testing.TB, source string) *story.Story {
	tb.Helper()
	s, err := Parse([]byte(source), story.Game{})
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func sharedStory(tb testing.TB, name string) *story.Story {
	tb.Helper()
	source, err := os.ReadFile(shareddata.Path(tb, "ink/"+name+"/story.json"))
	if err != nil {
		tb.Fatal(err)
	}
	return parse(tb, string(source))
}

func readLines[T any](tb testing.TB, path string) []T {
	tb.Helper()
	file, err := os.Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	var in io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if in, err = gzip.NewReader(file); err != nil {
			tb.Fatal(err)
		}
	}
	var lines []T
	for decoder := json.NewDecoder(in); decoder.More(); {
		var line T
		if err := decoder.Decode(&line); err != nil {
			tb.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

// transcript is what inkjs showed for some choices, which count from 1.
type transcript struct {
	Seed  int64
	Input []int
	Turns []struct {
		Text    string
		Choices []string
		Failed  bool
	}
}

func (want transcript) check(t *testing.T, name string, s *story.Story) {
	t.Helper()
	telling, _ := s.Tell("", want.Seed)
	for i, turn := range want.Turns {
		if i > 0 {
			pick(telling, want.Input[i-1]-1)
		}
		if got := telling.Turn(); got.Text != turn.Text || !slices.Equal(got.Choices, turn.Choices) || turn.Failed != (got.Fault != "") {
			t.Errorf("%s, seed %d, after %v:\n got %q %q %s\nwant %q %q failed: %v", name, want.Seed, want.Input[:i], got.Text, got.Choices, got.Fault, turn.Text, turn.Choices, turn.Failed)
			return
		}
	}
}

func TestInkProofsCasesPass(t *testing.T) {
	cases := readLines[struct {
		Name, Story string
		transcript
	}](t, shareddata.Path(t, "ink/conformance.jsonl"))
	for _, c := range cases {
		c.check(t, c.Name, parse(t, c.Story))
	}
	if len(cases) < 83 {
		t.Errorf("only %d cases", len(cases))
	}
}

type playthrough struct {
	Seed  int64 `json:"story_seed"`
	Steps []struct {
		Choices []string
		Chosen  int
	}
	Ended     bool
	Errors    []string
	Variables map[string]any
}

func playthroughs(tb testing.TB, name string) []playthrough {
	return readLines[playthrough](tb, shareddata.Path(tb, "ink/"+name+"/playthroughs.jsonl.gz"))
}

func (p playthrough) logged() []story.Step {
	var steps []story.Step
	for _, step := range p.Steps {
		steps = append(steps, story.Step{Command: story.Command{Verb: "choose", Args: []string{step.Choices[step.Chosen]}}, Index: &step.Chosen, Offered: step.Choices})
	}
	steps[0].Seed = &p.Seed
	return steps
}

var realStories = []string{"the-intercept", "crime-scene", "ld41-emoji", "innkeeper"}

func TestRealStoriesPlayAsInInkjs(t *testing.T) {
	for _, name := range realStories {
		s := sharedStory(t, name)
		for n, want := range playthroughs(t, name) {
			told := tell(s, want.Seed)
			for i, step := range want.Steps {
				if got := told.Turn(); !slices.Equal(got.Choices, step.Choices) {
					t.Fatalf("%s, run %d, step %d: offers %q %s, want %q", name, n, i, got.Choices, got.Fault, step.Choices)
				}
				pick(told, step.Chosen)
			}
			if end := told.Turn(); want.Ended != (len(end.Choices) == 0) || (len(want.Errors) > 0) != (end.Fault == RanOut) {
				t.Errorf("%s, run %d: ends with %+v", name, n, end)
			}
			for variable, logged := range want.Variables {
				if list, ok := logged.(map[string]any); ok {
					logged = list["list"]
				}
				if got := told.variables[told.Globals.Index[variable]]; logged != nil && !value.Alike(got, told.LoggedValue(logged, got.Kind)) {
					t.Errorf("%s, run %d: %s is %s, want %v", name, n, variable, told.Print(got), logged)
				}
			}
		}
	}
}

func TestRealPlaythroughsReplayOnStatesThatForget(t *testing.T) {
	for _, name := range realStories {
		s := sharedStory(t, name)
		for n, want := range playthroughs(t, name) {
			path := s.Replay(want.logged())
			if len(path.Impossible) > 0 || path.Adjusted > 0 || len(path.Actions) != len(want.Steps) {
				t.Fatalf("%s, run %d: %d of %d steps followed, %d adjusted", name, n, len(path.Actions), len(want.Steps), path.Adjusted)
			}
			for i, step := range want.Steps {
				if int(path.Actions[i].A) != step.Chosen || !slices.Equal(s.Scene(path.States[i]).Exits, step.Choices) {
					t.Fatalf("%s, run %d: step %d differs", name, n, i)
				}
			}
			last := path.States[len(path.Actions)]
			if (s.Fault(last) != "") != (len(want.Errors) > 0) || (s.Ending(last) != "") != (want.Ended && len(want.Errors) == 0) {
				t.Errorf("%s, run %d: ends in %q %q", name, n, s.Ending(last), s.Fault(last))
			}
		}
	}
}

func tell(s *story.Story, seed int64) *telling {
	told, _ := s.Tell("", seed)
	return told.(*telling)
}

func pick(told story.Telling, i int) {
	if err := told.Follow(story.RouteStep{Command: told.Turn().Commands[i], Index: &i}); err != nil {
		panic(err)
	}
}
