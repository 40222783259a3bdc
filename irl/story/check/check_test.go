package check_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/shareddata"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/check"
	"github.com/questlog/questlog/irl/story/load"
)

func run(t *testing.T, source string, maxStates int) (*story.Story, *check.Report) {
	t.Helper()
	s, err := load.Parse([]byte(source), load.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r, err := check.Run(t.Context(), s, check.Options{MaxStates: maxStates})
	if err != nil {
		t.Fatal(err)
	}
	return s, r
}

func read(t *testing.T, path string) string {
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(source)
}

func traps(list []check.Trap) (described []string) {
	for _, trap := range list {
		described = append(described, fmt.Sprint(trap.Kind, trap.Places, trap.Route))
	}
	return described
}

func names(content []check.Content, kinds ...check.Kind) (described []string) {
	for _, c := range content {
		if len(kinds) == 0 || slices.Contains(kinds, c.Kind) {
			described = append(described, strings.TrimSpace(fmt.Sprint(c.Kind, " ", c.Place, " ", c.Text)))
		}
	}
	return described
}

const marsh = `id: marsh
start: bank
passages:
  bank: {choices: {wait: bank, ford: town, wade: reeds, jump: hole}}
  reeds: {choices: {deeper: bog}}
  bog: {choices: {left: fen}}
  fen: {choices: {right: bog}}
  hole:
  town: {ending: true}
  island: {choices: {row: town}}
`

// counting is ink in which a choice adds to n, and the way out needs n to be below 0, or is missing.
func counting(out string) string {
	return `{"inkVersion":21,"root":[{"->":"k"},{"k":["ev","str","^Add","/str",{"VAR?":"n"},0,">=","/ev",{"*":"k.add","flg":5},` + out +
		`{"add":["ev",{"VAR?":"n"},1,"+",{"VAR=":"n","re":true},"/ev",{"->":"k"},null]}],"out":["end",null],"global decl":["ev",0,{"VAR=":"n"},"/ev","end",null]}]}`
}

func TestTrapsAndUnreachableContentAreFoundInEveryKindOfStory(t *testing.T) {
	ferry := read(t, "../../../examples/ferry.ink.json")
	for name, c := range map[string]struct{ source, traps, unreachable string }{
		"choice": {marsh, "[dead_end[hole] [jump] loop[bog fen] [wade deeper]]", "[passage island choice island row]"},
		"world": {`{id: w, start: yard, rooms: {yard: {one_way: [hall, well]}, hall: , well: {exits: drain}, drain: , attic: },
			objects: {key: {in: yard, portable: true}, box: {in: hall, container: locked, key: key}, bat: {in: attic}},
			plot_points: {lose-key: {when: use key, removes: key}, scare: {when: examine bat}, win: {when: open box, ending: true}}}`,
			"[loop[hall] [goto hall] loop[drain well] [goto well]]", "[passage attic plot_point scare]"},
		"Twine": {":: Start\n[[Win]] [[Stub]] [[Typo]] [[Spin]]\n:: Win [ending]\n:: Stub\n:: Spin\n[[Spin]]\n:: Lost\n",
			"[dead_end[Stub] [Stub] error[Start] [Typo] loop[Spin] [Spin]]", "[passage Lost]"},
		"sound ink": {ferry, "[]", "[]"},
		"ink with a loose end": {strings.Replace(ferry, `{"->":"soaked"},`, "", 1),
			"[error[weir] [Go aboard Tell the truth Take the skiff Steer right]]", "[passage soaked]"},
		"ink with a condition never met": {strings.Replace(ferry, `hide you","/str",{"VAR?":"trust"},0`, `hide you","/str",{"VAR?":"trust"},2`, 1),
			"[]", "[passage hold choice river Ask her to hide you choice hold Keep still choice hold Slip over the side]"},
	} {
		_, r := run(t, c.source, 10_000)
		got := fmt.Sprint(traps(r.Traps))
		if got != c.traps || fmt.Sprint(names(r.Unreachable)) != c.unreachable || !r.Coverage.Complete || len(r.NotReached) > 0 {
			t.Errorf("%s: traps %v, unreachable %v, %+v", name, got, names(r.Unreachable), r.Coverage)
		}
	}
}

func TestWhatWasNotUnderstoodIsNamedAndNotCalledComplete(t *testing.T) {
	for source, want := range map[string]string{
		":: Start\n[[Last]]\n:: Last\n[[Again->Start]]":                                        "Every passage has a link",
		twee("SugarCube", "\n[[End]]||End||StoryMenu\n[[Bag]]||Bag\n[[Map]]||Map\n<<return>>"): "only a menu",
		`{"inkVersion":21,"root":[{"->":"k"},{"k":["ev","str","^Leave","/str","/ev",{"*":"out","flg":4},"ev","str","^Wait","/str","/ev",{"*":"cell","flg":4},null],` +
			`"cell":["done",null],"out":["end",null]}]}`: "DONE in cell",
	} {
		_, r := run(t, source, 1000)
		if r.Coverage.Complete || !strings.Contains(fmt.Sprint(r.Assumptions), want) || len(r.Traps)+len(r.Unreachable) > 0 {
			t.Errorf("%s: %q, traps %v, unreachable %v", want, r.Assumptions, traps(r.Traps), names(r.Unreachable))
		}
	}
}

func TestEndlessStoryIsStoppedAndOnlyCertainFaultsAreClaimed(t *testing.T) {
	_, r := run(t, counting(`"ev","str","^Leave","/str",{"VAR?":"n"},5000,">","/ev",{"*":"out","flg":5},`), 300)
	if c := r.Coverage; c.Complete || !c.Stopped || c.States < 250 || c.States > 310 || c.Unexplored != 1 || len(r.Traps)+len(r.Unreachable) > 0 {
		t.Errorf("with a far way out: %+v, traps %v, unreachable %v", c, traps(r.Traps), names(r.Unreachable))
	}
	if got := fmt.Sprint(names(r.NotReached)); got != "[passage out choice k Leave]" {
		t.Errorf("not reached: %s", got)
	}
	_, r = run(t, counting(""), 300)
	if len(r.Traps) != 1 || r.Traps[0].Kind != check.Loop || len(r.Traps[0].Route) > 0 || fmt.Sprint(names(r.Unreachable)) != "[passage out]" {
		t.Errorf("with no way out: traps %v, unreachable %v", traps(r.Traps), names(r.Unreachable))
	}
}

func TestCompareNamesWhatAnEditBreaksAndMends(t *testing.T) {
	old, before := run(t, marsh, 100)
	edited, after := run(t, strings.NewReplacer("right: bog", "swim: island", "ford: town", "ford: mud", "  hole:\n", "  hole:\n  mud:\n").Replace(marsh), 100)
	d := check.Compare(old, before, edited, after)
	got := fmt.Sprint(traps(d.NewTraps), traps(d.FixedTraps), names(d.Lost), names(d.Gained, check.Passage))
	if want := "[dead_end[mud] [ford]] [loop[bog fen] [wade deeper]] [choice fen right] [passage mud passage island]"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheInterceptHas24ChoicesThatAreNeverOffered(t *testing.T) {
	_, r := run(t, read(t, shareddata.Path(t, "ink/the-intercept/story.json")), check.DefaultMaxStates)
	if c := r.Coverage; !c.Complete || c.Choices != (check.Count{Reached: 319, Total: 343}) || len(names(r.Unreachable, check.Choice)) != 24 || len(r.Traps) > 0 || len(r.Endings) != 4 {
		t.Errorf("%+v, traps %v, endings %v", c, traps(r.Traps), r.Endings)
	}
}

// A passage is in a trap if it is reached, leads to no ending, and can be come back to from wherever it leads.
func TestTrapsAreThoseOfTheDefinitionOnRandomGraphs(t *testing.T) {
	const n = 9
	rng := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		var leads [n][n]bool
		source := "id: g\nstart: p0\npassages:\n  p8: {ending: true}\n"
		for from := range n - 1 {
			source += fmt.Sprintf("  p%d: {choices: {", from)
			for choice := range (1 + rng.IntN(6)) / 2 {
				to := rng.IntN(n)
				leads[from][to], source = true, source+fmt.Sprintf("c%d: p%d, ", choice, to)
			}
			leads[from][from], source = true, source+"}}\n"
		}
		for via := range n {
			for from := range n {
				for to := range n {
					leads[from][to] = leads[from][to] || leads[from][via] && leads[via][to]
				}
			}
		}
		var got, want []string
		for p := range n - 1 {
			isTrap := leads[0][p]
			for to := range n {
				isTrap = isTrap && (!leads[p][to] || leads[to][p])
			}
			if isTrap {
				want = append(want, fmt.Sprint("p", p))
			}
		}
		_, r := run(t, source, 100)
		for _, trap := range r.Traps {
			got = append(got, trap.Places...)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v in\n%s", got, want, source)
		}
	}
}
