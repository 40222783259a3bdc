package ink

import (
	"cmp"
	"os"
	"slices"
	"testing"

	"github.com/questlog/questlog/irl/story"
)

type recording struct {
	Name, Story string
	Runs        []transcript
}

// recordings reads what testdata/record.mjs wrote. QUESTLOG_INK_RECORDINGS names another file of them.
func recordings(tb testing.TB) []recording {
	return readLines[recording](tb, cmp.Or(os.Getenv("QUESTLOG_INK_RECORDINGS"), "testdata/language.jsonl.gz"))
}

func recorded(tb testing.TB, name string) *story.Story {
	all := recordings(tb)
	return parse(tb, all[slices.IndexFunc(all, func(r recording) bool { return r.Name == name })].Story)
}

func (want transcript) logged() []story.Step {
	steps := make([]story.Step, len(want.Turns))
	for i, turn := range want.Turns {
		if steps[i].Offered = turn.Choices; i < len(want.Input) {
			steps[i].Verb, steps[i].Index = "choose", new(want.Input[i]-1)
		}
	}
	return steps
}

func TestLanguagePlaysAsInInkjs(t *testing.T) {
	for _, r := range recordings(t) {
		s := parse(t, r.Story)
		for _, run := range r.Runs {
			run.check(t, r.Name, s)
		}
	}
}

// If a state forgot something that the story reads later, or ruled out a draw, no guess would fit inkjs's run.
func TestStatesKeepAllThatIsReadLater(t *testing.T) {
	for _, r := range recordings(t) {
		s := parse(t, r.Story)
		for _, run := range r.Runs {
			path := s.Replay(run.logged())
			if len(path.Impossible) > 0 || path.Adjusted > 0 {
				t.Errorf("%s, seed %d, random: %v: %d steps are impossible and %d adjusted", r.Name, run.Seed, s.Random, len(path.Impossible), path.Adjusted)
			}
			if last := path.States[len(path.Actions)]; s.Ending(last) != "" && !slices.Contains(s.Endings, s.Ending(last)) {
				t.Errorf("%s ends in %q, which is not among %q", r.Name, s.Ending(last), s.Endings)
			}
		}
	}
}
