package twine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/twine"
)

func parse(tb testing.TB, source string) *story.Story {
	tb.Helper()
	s, err := twine.Parse([]byte(source))
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// firstMoves describes the links of the start as text>passage, with + between the passages that one may lead to.
func firstMoves(s *story.Story) string {
	start, _ := s.Start("")
	var moves story.Moves
	s.Moves(start, &moves)
	var links []string
	for i, a := range moves.Actions {
		var places []string
		for next := range moves.Outcomes(i) {
			places = append(places, s.Place(next))
		}
		links = append(links, s.Words(a)+">"+strings.Join(places, "+"))
	}
	return strings.Join(links, " ")
}

func TestLinksAreReadInEveryForm(t *testing.T) {
	const rest = "\n:: A\n:: B\n:: Part\n[[inside->B]]\n:: Fork\n(if: $x)[(goto: \"A\")](else:)[(go-to: 'B')]\n"
	for _, c := range [][3]string{
		{"Harlowe", `[[A]] [[x->B]] [[A<-y]] [[z|B]] [[a->b -> A ]]`, "A>A x>B y>A z>B a->b>A"},
		{"Harlowe", `(if: $k)[[[go->A]]](else:)[[[go->B]]] [[here->A]] [[here->B]] [[A]] [[A]]`, "go>A+B here>A here>B A>A"},
		{"Harlowe", `(link-goto: "x, y", "A") (link-goto: "B") (Link: "z")[(set: $a to 1)(go-to: "B")] (click: ?door)[(if: $a)[(goto: "A")]]`, "x, y>A B>B z>B door>A"},
		{"Harlowe", "(display: \"Part\") [[on->Fork]] (link-goto: \"luck\", (either: \"A\", \"B\")) <!-- [[Gone]] --> `[[Gone]]` (link: \"look\")[nothing]", "inside>B on>A+B luck>A+B"},
		{"SugarCube", `[[x|A][$a[0] to 1]] [img[p.png][B]] <<link "y" "A">><</link>> <<button [[z|B]]>><</button>> <a data-passage="A">w</a>`, "x>A B>B y>A z>B w>A"},
		{"SugarCube", `<<link "y">><<set $m to [[1,2],[3]]>><<goto "B">><</link>> <<include [[Part]]>> /* [[Gone]] */ [[site|https://example.org]] <<script>>a[[0]]<</script>>`, "y>B inside>B"},
	} {
		s := parse(t, fmt.Sprintf(":: StoryData\n{\"format\": %q}\n:: Start\n%s%s", c[0], c[1], rest))
		if got := firstMoves(s); got != c[2] || len(s.Warnings) > 0 {
			t.Errorf("%s\n got %s %v\nwant %s", c[1], got, s.Warnings, c[2])
		}
	}
}

const vault = `:: StoryTitle
The Vault

:: StoryData
{"format": "Harlowe", "start": "Hall \u005b1\u005d"}

:: Hall \[1\] [indoors] {"position":"0,0"}
(if: $key)[[["Open the //door//"->Vault]]] [[Search->Cellar]] (click: "rug")[Dust.]

:: Cellar [dark indoors]
(link-goto: "Up", "Hall [1]") (link-goto: "Leap", $somewhere)

:: Bag
(link-goto: "Return", (history:)'s last)

:: Bar [footer]
[[bag->Bag]]

:: Vault [ending]
Gold. (link-goto: "Again", "Hall [1]")
`

func TestTweeAndHTMLGiveTheSameStory(t *testing.T) {
	twee := parse(t, ":: StoryTitle\r\nT\r\n:: StoryData\r\n{\"start\":\"Way in\"}\r\n:: End [b a]\r\nBye\r\n:: Way in\r\nGo [[on & up->End]].\r\n")
	page := parse(t, `<!DOCTYPE html><script>if (a < b) find("<tw-storydata>")</script><tw-storydata name="T" startnode="7"><style></style>
		<tw-passagedata pid="7" name=" Way in" tags="">Go [[on &amp; up-&gt;End]].</tw-passagedata><tw-passagedata pid="1" name="End" tags="a b"></tw-passagedata></tw-storydata>`)
	start, _ := page.Start("")
	if twee.Digest != page.Digest || twee.Title != page.Title || firstMoves(page) != "on & up>End" || page.Scene(start).Text != "Go on & up." || !slices.Equal(page.Endings, []string{"End"}) {
		t.Errorf("%s %q and %s %q", twee.Digest, firstMoves(twee), page.Digest, firstMoves(page))
	}
}

func step(at string, index int, offered ...string) story.Step {
	return story.Step{Command: story.Command{Verb: "choose", Args: []string{offered[index]}}, At: at, Index: &index, Offered: offered}
}

func TestReplayKeepsToWhatWasOffered(t *testing.T) {
	s := parse(t, vault)
	steps := []story.Step{
		step("Hall [1]", 0, "Search", "rug", "bag"),
		step("Cellar", 2, "Up", "Leap", "bag"),
		step("Bag", 0, "Return"),
		step("Cellar", 1, "Up", "Leap", "bag"), // to where code says
		step("Hall [1]", 0, "Dance", "Search"), // not in this version
		step("Cellar", 0, "Up"),                // after an undo
		step("Hall [1]", 0, `"Open the door"`, "Search"),
		step("Vault", 0, "Again"),
	}
	path := s.Replay(steps)
	var got []string
	for i, a := range path.Actions {
		got = append(got, fmt.Sprint(s.Key(a), "/", len(s.Actions(path.States[i]))))
	}
	want := []string{"Hall [1]/Search/2", "Cellar/bag/3", "Bag/Return/1", "Cellar/Leap/3", "Cellar/Up/1", `Hall [1]/"Open the //door//"/2`}
	if !slices.Equal(got, want) || len(path.Impossible) != 1 || s.Ending(path.States[len(got)]) != "Vault" {
		t.Errorf("got %q and %d impossible", got, len(path.Impossible))
	}
	var features []string
	for _, term := range s.Change(nil, path.States[0], path.States[1]) {
		features = append(features, s.Features[term.Feature].Name)
	}
	if !slices.Equal(features, []string{"position:first", "passage:Cellar", "tag:dark", "tag:indoors"}) {
		t.Errorf("going to the cellar has features %q", features)
	}
	if back := s.Apply(path.States[2], path.Actions[2]); s.Place(back) != "Cellar" {
		t.Errorf("the link back leads to %q", s.Place(back))
	}
}

func TestFaultsSayWhatToDo(t *testing.T) {
	for source, want := range map[string]string{
		":: One\n[[One]]":                             `starts at "Start", but has no such passage: name the first passage`,
		":: Start\n:: A [tag\n":                       `line 2: a passage begins with`,
		":: Start\n\n:: StoryData\n{start: 1}":        `line 3: StoryData must be JSON`,
		`<html><div id="storeArea"></div>`:            "no Twine 2 story",
		`<tw-storydata></tw-storydata><tw-storydata>`: "an archive of several stories",
		":: Start\nOne.\n[[on->Celar]]\n:: Cellar":    `line 3: passage "Start" has a broken link to "Celar": correct the name, or add that passage`,
		":: Start\n:: Start\n":                        `line 2: passage "Start" is defined again`,
	} {
		s, err := twine.Parse([]byte(source))
		if err == nil && len(s.Warnings) > 0 {
			err = s.Warnings[0]
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	var chain strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&chain, ":: P%d\n[[P%d]] <<include P%d>>\n", i, i, i+1)
	}
	if _, err := twine.Parse([]byte(":: Start\n" + chain.String())); err == nil || !strings.Contains(err.Error(), "more than the limit") {
		t.Errorf("includes of includes: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, source := range []string{
		vault, ":: Start\n<<if $a>><<goto B>><</if>><<back>>[[x|C]]<<include $e>>\n:: B\n<<goto Start>>\n",
		`<tw-storydata startnode="1"><tw-passagedata pid="1" name="a">[[a]] (link: "b")[(goto: "a")]</tw-passagedata>`,
	} {
		f.Add([]byte(source))
	}
	f.Fuzz(func(t *testing.T, source []byte) {
		s, err := twine.Parse(source)
		if err != nil {
			return
		}
		state, _ := s.Start("")
		rng := rand.New(rand.NewPCG(1, 0))
		var moves story.Moves
		var steps []story.Step
		for s.Moves(state, &moves); len(moves.Actions) > 0 && len(steps) < 10; s.Moves(state, &moves) {
			i := rng.IntN(len(moves.Actions))
			steps = append(steps, s.StepOf(state, moves.Actions[i]))
			state = slices.Clone(moves.Draw(i, rng.Float64()))
			s.Change(nil, state, state)
			s.Fault(state)
		}
		if path := s.Replay(steps); len(path.States) != len(path.Actions)+1 || len(path.Impossible) > 0 {
			t.Errorf("%d of its own %d steps are impossible", len(path.Impossible), len(steps))
		}
	})
}
