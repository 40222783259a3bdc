package load_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/load"
	"github.com/questlog/questlog/irl/story/world"
)

func example(tb testing.TB, name string) string {
	tb.Helper()
	source, err := os.ReadFile("../../../examples/" + name + ".yaml")
	if err != nil {
		tb.Fatal(err)
	}
	return string(source)
}

func parse(tb testing.TB, source string) *story.Story {
	tb.Helper()
	s, err := load.Parse([]byte(source), load.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func command(line string) story.Command {
	words := strings.Fields(line)
	return story.Command{Verb: words[0], Args: words[1:]}
}

// after plays comma-separated commands from the start.
func after(t *testing.T, s *story.Story, commands string) story.State {
	t.Helper()
	state, _ := s.Start("")
	for line := range strings.SplitSeq(commands, ",") {
		action, ok := s.Find(state, command(line))
		if !ok {
			t.Fatalf("%q is not possible in %+v", line, s.Scene(state))
		}
		state = s.Apply(state, action)
	}
	return state
}

func reached(s *story.Story, state story.State) (names []string) {
	for _, i := range s.Reached(nil, state) {
		names = append(names, s.PlotPoints[i].Name)
	}
	return names
}

func TestAnchorheadsShortestEndingsTake14And19Actions(t *testing.T) {
	s := parse(t, example(t, "anchorhead"))
	if len(s.PlotPoints) != 27 || len(s.Warnings) > 0 {
		t.Errorf("%d plot points and warnings %v, want 27 and none", len(s.PlotPoints), s.Warnings)
	}
	start, _ := s.Start("")
	for ending, want := range map[string]int{"see-evil-god": 14, "discover-book-in-sewer": 19} {
		route, err := s.Route(start, ending)
		if err != nil || len(route) != want {
			t.Fatalf("%s: %d actions (%v), want %d", ending, len(route), err, want)
		}
		var commands []string
		for _, action := range route {
			commands = append(commands, s.Command(action).String())
		}
		if end := after(t, s, strings.Join(commands, ",")); s.Ending(end) != ending || len(s.Actions(end)) > 0 {
			t.Errorf("%v does not end in %s", commands, ending)
		}
	}
	for _, p := range s.PlotPoints {
		if _, err := s.Route(start, p.Name); err != nil {
			t.Errorf("%s: %v", p.Name, err)
		}
	}
}

func TestActionsFollowThePapersConditions(t *testing.T) {
	s := parse(t, example(t, "anchorhead"))
	const bedroom, park = "goto hall,goto bedroom", "goto street,goto bar,buy flask,goto street,goto park"
	for _, c := range []struct {
		before, action string
		want           string // impossible, idle, or the plot points that it adds
	}{
		{bedroom, "goto street", "impossible"},
		{bedroom, "take library-card", "impossible"},
		{bedroom + ",open drawers", "take library-card", "[get-card]"},
		{bedroom, "open safe", "impossible"},
		{bedroom, "unlock safe safe-combo", "impossible"},
		{bedroom + ",take safe-combo", "unlock bed safe-combo", "idle"},
		{bedroom + ",take safe-combo,unlock safe safe-combo", "OPEN safe", "[open-safe]"},
		{bedroom, "take bed", "idle"},
		{bedroom, "examine bed", "[]"},
		{bedroom + ",examine bed", "examine bed", "idle"},
		{bedroom, "say hello", "impossible"},
		{bedroom, "buy flask", "impossible"},
		{park, "buy amulet", "idle"},
		{park, "say anna", "impossible"},
		{park, "give flask", "idle"},
		{park + ",say hello", "give flask", "[give-bum-flask]"},
		{park + ",say hello,give flask", "use flask", "impossible"},
		{park + ",say hello,give flask,goto street,goto bar", "buy flask", "idle"},
		{"goto street,goto bar", "say hello", "[]"},
		{"goto street,goto sewers,examine wall", "examine wall", "idle"},
	} {
		state, got := after(t, s, c.before), "impossible"
		if action, ok := s.Find(state, command(c.action)); ok {
			next := s.Apply(state, action)
			got = fmt.Sprint(slices.DeleteFunc(reached(s, next), func(name string) bool { return slices.Contains(reached(s, state), name) }))
			if slices.Equal(next, state) {
				got = "idle"
			}
		}
		if got != c.want {
			t.Errorf("after %s, %q gives %s, want %s", c.before, c.action, got, c.want)
		}
	}
}

// manor uses every key that Anchorhead does not.
const manor = `
id: manor
start: gate
rooms:
  gate: {exits: hall, one_way: well}
  hall: {exits: vault}
  vault: {needs: bribe}
  well:
objects:
  coin: {held: true}
  purse: {in: gate, portable: true, container: closed}
  ring: {in: purse, portable: true}
  lever: {in: hall}
  chest: {in: vault, container: locked}
  crown: {in: chest, portable: true}
characters:
  guard: {in: hall, until: bribe}
  ghost: {in: vault, after: pull}
topics:
  boo:
plot_points:
  bribe: {when: give coin, with: guard, removes: coin}
  pull: {when: use lever, holding: ring, opens: chest}
  greet: {when: say boo, with: ghost}
  crowned: {when: take crown, needs: greet, ending: true}
`

func TestGatesCarriedContainersAndCharactersWhoComeAndGo(t *testing.T) {
	s := parse(t, manor)
	if scene := s.Scene(after(t, s, "goto hall,use lever")); !slices.Equal(scene.Exits, []string{"gate"}) || len(scene.Characters) != 1 {
		t.Errorf("before the bribe: %+v", scene)
	}
	if scene := s.Scene(after(t, s, "goto hall,give coin")); len(scene.Exits) != 2 || len(scene.Characters)+len(scene.Inventory) > 0 {
		t.Errorf("after the bribe: %+v", scene)
	}
	if exits := s.Scene(after(t, s, "goto well")).Exits; len(exits) > 0 {
		t.Errorf("the well has exits %v", exits)
	}
	end := after(t, s, "take purse,goto hall,open purse,take ring,use lever,give coin,goto vault,say boo,take crown")
	if s.Ending(end) != "crowned" {
		t.Errorf("reached %v", reached(s, end))
	}
	start, _ := s.Start("")
	if route, err := s.Route(start, "crowned"); len(route) != 8 {
		t.Errorf("the shortest route has %d actions (%v), want 8", len(route), err)
	}
}

// checkMechanics holds the fast ways of asking a story to the plain ones, along a random walk.
func checkMechanics(t *testing.T, s *story.Story, steps int, rng *rand.Rand) {
	t.Helper()
	state, _ := s.Start("")
	var moves story.Moves
	for range steps {
		actions, changing := s.Actions(state), 0
		s.Moves(state, &moves)
		s.Scene(state)
		for _, action := range actions {
			next, i := s.Apply(state, action), slices.Index(moves.Actions, action)
			if slices.Equal(next, state) != (i < 0) || i >= 0 && !slices.Equal(next, moves.Next(i)) {
				t.Fatalf("Moves and Apply differ on %s", s.Command(action))
			}
			if i >= 0 {
				changing++
			}
		}
		if changing != len(moves.Actions) || changing+moves.Idle != len(actions) {
			t.Fatalf("%d moves and %d idle, for %d actions of which %d change the state", len(moves.Actions), moves.Idle, len(actions), changing)
		}
		if changing == 0 {
			return
		}
		action := moves.Actions[rng.IntN(changing)]
		if found, ok := s.Find(state, s.Command(action)); !ok || found != action {
			t.Fatalf("%s is not found by its own words", s.Command(action))
		}
		next, residue := s.Apply(state, action), map[int]float64{}
		for _, term := range s.Change(s.Change(nil, nil, state), state, next) {
			residue[term.Feature] += term.Value
		}
		for _, term := range s.Change(nil, nil, next) {
			residue[term.Feature] -= term.Value
		}
		for feature, x := range residue {
			if math.Abs(x) > 1e-6 {
				t.Fatalf("%s: the change in %s is off by %g", s.Command(action), s.Features[feature].Name, x)
			}
		}
		state = next
	}
}

func TestMovesAndChangesAgreeWithActionsAndFeatures(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for _, source := range []string{example(t, "anchorhead"), example(t, "lighthouse"), manor} {
		for range 10 {
			checkMechanics(t, parse(t, source), 400, rng)
		}
	}
}

const cellar = `id: cellar
start: door
passages:
  door: {features: {dark: 0.5}, choices: {knock: door, enter: stairs}}
  stairs: {features: {dark: 1}, ending: true, plot_point: went-down}
`

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	edit := func(source, old, new string) string { return strings.Replace(source, old, new, 1) }
	for source, want := range map[string]string{
		"":                      "the story is empty",
		"Hello.\n* [Go] -> END": "this is ink source: compile it to JSON",
		"Hello, world.":         "If this is ink source, compile it to JSON",
		"- a":                   `line 1: a story is a mapping with "passages"`,
		"id: a\n\tstart: b":     "line 2:",
		"id: a\nstart: caf\xe9": "line 2: the text is not UTF-8",
		cellar + "---\nid: b":   "line 6: a file holds one story",
		cellar + "format: 2":    `line 6: format "2" is unknown`,
		cellar + "  door: {}":   `line 6: passage "door" is already defined on line 4`,
		edit(cellar, "enter: stairs", "enter: stair"):                                                `line 4: unknown passage "stair"`,
		edit(cellar, "enter: stairs", "enter:"):                                                      `line 4: expected a name`,
		edit(cellar, "start: door\n", ""):                                                            `line 1: "start" is missing`,
		edit(cellar, "ending", "endng"):                                                              `line 5: a passage has no key "endng"`,
		edit(cellar, "0.5", ".nan"):                                                                  `line 4: expected a number`,
		edit(cellar, "0.5", "NaN"):                                                                   `line 4: expected a number`,
		edit(cellar, "knock", `"\e[2J"`):                                                             `line 4: the name "\x1b[2J" holds a control character`,
		edit(manor, "exits: vault", "exits: valut"):                                                  `line 6: unknown room "valut"`,
		edit(manor, "in: purse", "in: pruse"):                                                        `line 12: unknown room or container "pruse"`,
		edit(manor, "in: purse", "in: lever"):                                                        `line 12: object "lever" is not a container`,
		edit(manor, "purse: {in: gate", "purse: {in: purse"):                                         `line 11: object "purse" would be inside itself`,
		edit(manor, "use lever", "pull lever"):                                                       `line 23: unknown verb "pull"`,
		edit(manor, "say boo", "say bo"):                                                             `line 24: unknown topic "bo"`,
		edit(manor, "holding: ring", "holding: lever"):                                               `line 23: object "lever" cannot be held`,
		edit(manor, "needs: greet", "needs: [greet, gret]"):                                          `line 25: unknown plot point "gret"`,
		"{\"id\": \"a\", \"start\": \"x\",\n\"passages\": {\"x\":\n{\"choices\": {\"on\": \"y\"}}}}": `line 3: unknown passage "y"`,
	} {
		if _, err := load.Parse([]byte(source), load.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestUnreachableEndingIsAWarning(t *testing.T) {
	for source, want := range map[string]string{
		strings.Replace(cellar, "enter: stairs", "enter: door", 1): `line 5: ending "stairs" cannot be reached from the start`,
		strings.Replace(manor, ", opens: chest", "", 1):            `line 25: ending "crowned" cannot be reached from the start`,
	} {
		s := parse(t, source)
		if len(s.Warnings) != 1 || s.Warnings[0].Error() != want {
			t.Errorf("got %v, want %s", s.Warnings, want)
		}
		start, _ := s.Start("")
		if _, err := s.Route(start, s.Endings[0]); !errors.Is(err, story.ErrUnreachable) {
			t.Errorf("route: %v", err)
		}
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 8))
	}
	rooms := "id: a\nstart: r0\nrooms:\n"
	for i := range world.MaxEntries + 1 {
		rooms += fmt.Sprintf("  r%d:\n", i)
	}
	for want, sources := range map[string][]string{
		"larger than the limit of 16 MiB": {strings.Repeat(" ", story.MaxBytes+1)},
		"nested deeper than the limit":    {strings.Repeat("[", 5000) + strings.Repeat("]", 5000), strings.Repeat("- ", 100) + "x", "&a [*a]"},
		"exceeded max depth":              {strings.Repeat("[", 1<<20)},
		"aliases expand to more":          {laughs},
		"at most 1000":                    {rooms},
	} {
		for _, source := range sources {
			if _, err := load.Parse([]byte(source), load.Options{}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.20q: got %v, want %s", source, err, want)
			}
		}
	}
}

func TestVersionFollowsTheRulesAndNotTheirSpelling(t *testing.T) {
	original := parse(t, cellar)
	utf16 := "\xff\xfe"
	for _, c := range []byte(cellar) {
		utf16 += string([]byte{c, 0})
	}
	for name, source := range map[string]string{
		"a BOM and CRLF":     "\uFEFF" + strings.ReplaceAll(cellar, "\n", "\r\n"),
		"UTF-16":             utf16,
		"comments and prose": "---\n# draft\ntitle: The Cellar\n" + strings.Replace(cellar, "door: {", "door: {text: It is shut., ", 1) + "---\n",
		"a merge key":        strings.Replace(cellar, "features: {dark: 1}", "<<: {features: {dark: 1}, ending: false}", 1),
		"JSON in another order": `{"title": "\ud83d\udeaa", "start": "door", "id": "cellar", "passages": {
			"stairs": {"ending": true, "plot_point": "went-down", "features": {"dark": 1.0}},
			"door": {"choices": {"enter": "stairs", "knock": "door"}, "features": {"dark": 5e-1}}}}`,
	} {
		if got := parse(t, source).Version; got != original.Version {
			t.Errorf("%s changes the version from %s to %s", name, original.Version, got)
		}
	}
	if edited := parse(t, strings.Replace(cellar, "0.5", "0.6", 1)); edited.Accepts(original.Version) || !edited.Accepts("") {
		t.Error("an edited story accepts traces of the old version, or refuses those of none")
	}
	if named := parse(t, cellar+"version: 1.10"); named.Version != "1.10" || !named.Accepts("1.10") || !named.Accepts(named.Digest) || named.Accepts("1.1") {
		t.Errorf("a declared version reads as %q", named.Version)
	}
}

func FuzzParse(f *testing.F) {
	for _, source := range []string{
		cellar, manor, example(f, "anchorhead"), "&a {rooms: {<<: [*a]}}",
		`{"id": 1, "start": "a", "passages": {"a": {"choices": {"b": "a"}, "features": {"x": true}}}}`,
	} {
		f.Add([]byte(source))
	}
	f.Fuzz(func(t *testing.T, source []byte) {
		if s, err := load.Parse(source, load.Options{}); err == nil {
			checkMechanics(t, s, 30, rand.New(rand.NewPCG(1, 0)))
		}
	})
}

// Stored models are served only on a story that reads as it did when they were trained.
func TestAStorysSourceGivesItsDigestAgain(t *testing.T) {
	for file, games := range map[string][]story.Game{
		"ferry.ink.json": {{}},
		"harbour.ink.json": {{}, {
			Entries: []string{"smith"}, Endings: []string{"ship"}, Externals: map[string]any{"has_key": []any{true, false}}, Variables: map[string]any{"gold": 3},
		}, {Entries: []string{}, Externals: map[string]any{"has_key": 1}}},
	} {
		source, err := os.ReadFile("../../../examples/" + file)
		if err != nil {
			t.Fatal(err)
		}
		for _, game := range games {
			s, err := load.Parse(source, load.Options{Game: game})
			if err == nil {
				s, err = load.WithJumps(s, []string{"guard", "customs", "beggar", "river"})
			}
			if err != nil {
				t.Fatal(err)
			}
			if again, err := load.Parse(s.Source, load.Options{}); err != nil || again.Digest != s.Digest {
				t.Errorf("%s with %+v has another digest, or fails: %v", file, game, err)
			}
		}
	}
}
