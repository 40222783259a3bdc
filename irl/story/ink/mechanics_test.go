package ink

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

func ferrySource(tb testing.TB) string {
	source, err := os.ReadFile("../../../examples/ferry.ink.json")
	if err != nil {
		tb.Fatal(err)
	}
	return string(source)
}

func wrap(content string) string {
	return `{"inkVersion":21,"root":[` + content + `],"listDefs":{}}`
}

func choose(text string) story.Command { return story.Command{Verb: "choose", Args: []string{text}} }

// after takes choices, parted by |, and returns the last two states.
func after(t *testing.T, s *story.Story, choices string) (from, to story.State) {
	t.Helper()
	to, _ = s.Start("")
	for text := range strings.SplitSeq(choices, "|") {
		action, ok := s.Find(to, choose(text))
		if !ok {
			t.Fatalf("%q is not among %q", text, s.Scene(to).Exits)
		}
		from, to = to, s.Apply(to, action)
	}
	return from, to
}

func countStates(s *story.Story, limit int) int {
	start, _ := s.Start("")
	queue, seen := []story.State{start}, map[string]bool{s.Future(start).Key(): true}
	var moves story.Moves
	for ; len(queue) > 0 && len(seen) < limit; queue = queue[1:] {
		s.Moves(queue[0], &moves)
		for i := range moves.Actions {
			for next := range moves.Outcomes(i) {
				if key := s.Future(next).Key(); !seen[key] {
					seen[key], queue = true, append(queue, slices.Clone(next))
				}
			}
		}
	}
	return len(seen)
}

func TestStepsHaveFeaturesOfVariablesKnotsTagsAndLabels(t *testing.T) {
	s := parse(t, ferrySource(t))
	for choices, want := range map[string]string{
		"Buy a rope":               "map[knot:buy:1 list:Pack.rope:1 position:first:1 var:Pack:1 var:coins:-1]",
		"Buy a rope|Buy a lantern": "map[list:Pack.lantern:1 position:first:1 var:Pack:1 var:coins:-1]",
		"Help the ferrywoman load": "map[tag:kindness:1 var:trust:1]",
		"Go aboard|Lie":            "map[knot:river:1 label:Lie:1 tag:danger:1 var:trust:-1]",
	} {
		from, to := after(t, s, choices)
		got := map[string]float64{}
		for _, term := range s.Change(nil, from, to) {
			got[s.Features[term.Feature].Name] += term.Value
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, want %s", choices, got, want)
		}
	}
	from, end := after(t, s, "Go aboard|Lie|Take the skiff|Steer right")
	if s.Title != "The Night Ferry" || s.Ending(end) != "soaked" || s.Key(s.Actions(from)[0]) != "weir/Steer left" || !slices.Equal(s.Endings, []string{"delivered", "burned", "soaked"}) {
		t.Errorf("%q ends in %q of %q", s.Title, s.Ending(end), s.Endings)
	}
}

func TestLookaheadSeesChancesAndNotTheDraw(t *testing.T) {
	chances := func(s *story.Story, state story.State, action int) map[string]float64 {
		var moves story.Moves
		s.Moves(state, &moves)
		got := map[string]float64{}
		for next, chance := range moves.Outcomes(action) {
			got[s.Place(next)] += chance
		}
		return got
	}
	ferry, percentage, deck := parse(t, ferrySource(t)), recorded(t, "a percentage"), recorded(t, "shuffles that divert")
	_, search := after(t, ferry, "Go aboard|Lie|Stay on deck")
	start, _ := percentage.Start("")
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }
	if got := chances(ferry, search, 1); !maps.EqualFunc(got, map[string]float64{"delivered": 1.0 / 3, "burned": 2.0 / 3}, near) {
		t.Errorf("one in three is %v", got)
	}
	if got := chances(percentage, start, 0); !maps.EqualFunc(got, map[string]float64{"won": 0.3, "k": 0.7}, near) {
		t.Errorf("30%% is %v", got)
	}
	var moves story.Moves
	for _, opening := range deck.Openings() {
		deck.Moves(opening.State, &moves)
		second := slices.Clone(moves.Draw(0, 0.9))
		if deck.Moves(second, &moves); !near(opening.Chance, 1.0/3) || deck.Scene(moves.Draw(0, 0.9)).Exits[0] != "Deal 111" {
			t.Errorf("a shuffle of three deals %q", deck.Scene(moves.Next(0)).Exits)
		}
	}
}

func TestWordingAndShownScoresMakeNoStates(t *testing.T) {
	// Three wordings of the choice, of which the last has two forms.
	if n := countStates(recorded(t, "sequences"), 1000); n > 8 {
		t.Errorf("sequences make %d states", n)
	}
	s := recorded(t, "a score that is only shown")
	if from, to := after(t, s, "Again|Again"); !slices.Equal(s.Future(from), s.Future(to)) || len(s.Change(nil, from, to)) != 2 { // the other is of being first
		t.Errorf("the score is in the state, or is no feature: %v", s.Change(nil, from, to))
	}
}

func TestExternalsUseTheConfigOrElseTheirFallback(t *testing.T) {
	source := string(recorded(t, "the game's functions").Source)
	bare := strings.NewReplacer(`"luck":[`, `"x":[`, `"chime":[`, `"y":[`).Replace(source)
	for _, c := range []struct {
		source    string
		externals map[string]any
		want      string
	}{
		{source, nil, "[Plain]"},
		{source, map[string]any{"luck": 9}, "[Lucky Plain]"},
		{bare, map[string]any{"luck": 9.5}, "[Lucky Plain]"},
		{bare, nil, "[Plain]"},
		{source, map[string]any{"luck": []any{9}}, "[Lucky Plain]"},
	} {
		s, err := Parse([]byte(c.source), story.Game{Externals: c.externals})
		if err != nil {
			t.Fatal(err)
		}
		again := parse(t, string(s.Source))
		start, _ := again.Start("")
		if got := fmt.Sprint(again.Scene(start).Exits, again.Fault(start)); !strings.Contains(got, c.want) || again.Digest != s.Digest || len(s.Warnings) > 0 {
			t.Errorf("with %v: got %s and warnings %v, want %s", c.externals, got, s.Warnings, c.want)
		}
	}
}

func TestRunawayStoriesAreStopped(t *testing.T) {
	for content, want := range map[string]string{
		`"^again",{"->":"0"},null`:                                "without offering a choice",
		`"^line","\n",{"->":"0"},null`:                            "without offering a choice",
		`"^a","\n","<>",{"->":"0"},null`:                          "without offering a choice",
		`"ev",1,{"->":"1"},null`:                                  "without offering a choice",
		`{"->t->":"k"},{"k":[{"->t->":"k"},null]}`:                "nested deeper than the limit",
		`"thread",{"->":"0"},null`:                                "nested deeper than the limit",
		`{"*":"c","flg":0},{"->":"0"},{"c":["end",null]}`:         "more than the limit of 1000 choices",
		`"ev","^ab","du","+",{"->":"2"},null`:                     "longer than the limit",
		`"ev",1,0,"/",null`:                                       "1 is divided by zero",
		`{"->":"missing.stitch"},null`:                            "the divert to missing.stitch leads nowhere",
		`{"*":"c","flg":8},"done",{"c":[{"->":"0"},"done",null]}`: "without offering a choice",
	} {
		s := parse(t, wrap(content))
		start, _ := s.Start("")
		if told, _ := s.Tell("", 0); !strings.Contains(s.Fault(start), want) || told.Turn().Fault == "" || s.Ending(start) != "" {
			t.Errorf("%s: got %q and %q, want %s", content, s.Fault(start), told.Turn().Fault, want)
		}
	}
}

func TestDamagedStoriesAreRefusedWithTheCause(t *testing.T) {
	for source, want := range map[string]string{
		`{"inkVersion":17,"root":[null]}`:                         "too old (Questlog reads 18 to 21): compile it again",
		`{"inkVersion":22,"root":[null]}`:                         "too new",
		`{"inkVersion":21}`:                                       `no "root"`,
		ferrySource(t)[:900]:                                      "damaged at byte",
		wrap(`"jump",null`):                                       `"jump" is not an instruction`,
		wrap(`{"list":{"A.b":1}},null`):                           `no list has the item "A.b"`,
		wrap(strings.Repeat("[", 600) + strings.Repeat("]", 600)): "nested deeper than the limit of 500",
	} {
		if _, err := Parse([]byte(source), story.Game{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestVersionIgnoresProseAndInkysWrapper(t *testing.T) {
	source := ferrySource(t)
	original := parse(t, source).Digest
	if got := parse(t, "var storyContent = "+strings.Replace(source, "at midnight", "at one", 1)+";").Digest; got != original {
		t.Error("prose changes the digest")
	}
	for _, edit := range [][2]string{{"Steer left", "Go left"}, {`1,3,"rnd"`, `1,4,"rnd"`}, {`"->":"soaked"`, `"->":"burned"`}} {
		if parse(t, strings.Replace(source, edit[0], edit[1], 1)).Digest == original {
			t.Errorf("%q leaves the digest as it was", edit)
		}
	}
}

func TestTracesOfAnOlderVersionReplayAsFarAsTheyCan(t *testing.T) {
	s := parse(t, ferrySource(t))
	step := func(index int, offered ...string) story.Step {
		return story.Step{Command: choose(offered[index]), Index: &index, Offered: offered}
	}
	path := s.Replay([]story.Step{
		step(0, "Go aboard", "Buy a rope"),                     // fewer choices, in another order
		step(1, "Tell the truth", "Fib", "Pay her not to ask"), // since reworded
		step(1, "Stay on deck", "Swim", "Dive"),                // since cut
		step(0, "Steer left", "Steer right"),
	})
	if len(path.Actions) != 2 || len(path.Impossible) != 2 || path.Actions[1].Text != "Lie" || len(s.Actions(path.States[0])) != 2 {
		t.Errorf("got %+v", path)
	}
}

func TestVariablesThatTheGameSetsAreFollowed(t *testing.T) {
	s := parse(t, ferrySource(t))
	path := s.Replay([]story.Step{
		{Command: choose("Go aboard"), Variables: map[string]any{"Pack": []any{"Pack.letter", "Pack.rope"}}},
		{Command: choose("Lie")},
		{Command: choose("Ask her to hide you"), Variables: map[string]any{"trust": 4.0}},
		{Command: choose("Slip over the side")},
		{Command: choose("Throw the rope")},
	})
	if len(path.Impossible) > 0 || s.Ending(path.States[len(path.Actions)]) != "delivered" {
		t.Errorf("%d steps are impossible", len(path.Impossible))
	}
}

// Another runtime draws other numbers from the same seed.
func TestRandomStoryStaysInStepByOffersAndVariables(t *testing.T) {
	s := sharedStory(t, "innkeeper")
	runs, followed, all := playthroughs(t, "innkeeper")[:3], 0, 0
	if os.Getenv("QUESTLOG_TEST_LONG") != "" {
		runs = playthroughs(t, "innkeeper")
	}
	for _, run := range runs {
		steps, told := run.logged(), tell(s, run.Seed)
		steps[0].Seed = new(run.Seed + 1000)
		for i := range steps {
			steps[i].Variables = map[string]any{}
			for j, v := range told.variables {
				if name := told.Globals.List[j]; v.IsNumber() {
					steps[i].Variables[name] = v.Number
				} else if v.Kind == value.ListKind {
					items := []any{}
					for _, item := range v.List.Items {
						items = append(items, told.Lists.FullName(item))
					}
					steps[i].Variables[name] = items
				}
			}
			pick(told, *steps[i].Index)
		}
		followed, all = followed+len(s.Replay(steps).Actions), all+len(steps)
	}
	if t.Logf("%d of %d steps followed", followed, all); followed < all*95/100 {
		t.Fail()
	}
}
