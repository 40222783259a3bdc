package storytext_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/cli/storytext"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func example(t *testing.T, name string) *story.Story {
	t.Helper()
	s, err := storyfile.Find("../../../examples/"+name+".yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestPlayRecordsOnlyPossibleActionsInTheStorysWords(t *testing.T) {
	for _, c := range []struct{ story, typed, recorded, shown string }{
		{
			"anchorhead", "GO  hall\r\ndance\n\ngoto bedroom\nlook\nget safe-combo\nunlock safe with safe-combo\nuse bed\nquit\nopen safe\n",
			"[0:goto hall 1:goto bedroom 2:take safe-combo 3:unlock safe safe-combo 4:use bed]", "Stopped in bedroom after 5 actions",
		},
		{
			"lighthouse", "2\n9\nRun\nchoose climb\nclimb\n",
			"[0:choose take-the-causeway 1:choose run 2:choose climb]", "The end: lamp, after 3 actions",
		},
	} {
		s := example(t, c.story)
		start, _ := s.Start("")
		var out strings.Builder
		var recorded []string
		err := storytext.Play(t.Context(), strings.NewReader(c.typed), &out, s, start, func(step int, command story.Command) error {
			recorded = append(recorded, fmt.Sprintf("%d:%s", step, command))
			return nil
		})
		if err != nil || fmt.Sprint(recorded) != c.recorded || !strings.Contains(out.String(), c.shown) || strings.Count(out.String(), "You can't") != 1 {
			t.Errorf("recorded %v (%v) and showed:\n%s", recorded, err, &out)
		}
	}
}

func TestOutcomeShowsEachProtocolsTablesAndNoEscapes(t *testing.T) {
	s, rng := example(t, "lighthouse"), rand.New(rand.NewPCG(1, 0))
	records := []trace.Record{{Player: "\x1b[2J", Trace: "t", Command: story.Command{Verb: "fly"}}}
	for _, p := range storyplay.Population(s, "p", 30, rng) {
		records = append(records, p.Play(s, "t", rng)...)
	}
	for paper, wants := range map[bool][]string{
		false: {"30 traces", "Other players", "seeks passages with", "1 of its 1 steps are impossible"},
		true:  {"Table 2", "Std. Dev", "Figure 1", "h=4", "no models by profile"},
	} {
		settings := irl.Settings{Paper: paper, Runs: 10}
		result, err := irl.Train(t.Context(), s, trace.Replay(s, records), irl.Options{Settings: settings})
		if err != nil {
			t.Fatal(err)
		}
		outcome := &trainer.Outcome{Result: *result, Job: trainer.Job{Settings: trainer.Settings{Settings: settings}}}
		for _, m := range result.Models {
			outcome.Models = append(outcome.Models, trainer.Model{Trained: m})
		}
		var out strings.Builder
		storytext.Outcome(&out, outcome)
		for _, want := range wants {
			if text := out.String(); !strings.Contains(text, want) || strings.Contains(text, "\x1b") || strings.Contains(text, "NaN") {
				t.Errorf("want %q, with no escape or NaN, in:\n%s", want, text)
			}
		}
	}
}
