package story

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Teller is what [Mechanics] add if the text depends on the whole playthrough, and not on the state alone.
type Teller interface {
	// Prepare is as [Story.Prepare].
	Prepare(seed int64) Telling
}

// Start is the verb of a [RouteStep] that begins a story at its own start, or at the passage that is its argument.
const Start = "start"

// RouteStep is one step of a way through a story, with all that it takes to repeat it. The first one starts or jumps.
type RouteStep struct {
	Command
	// Index is the place of the choice among those offered, from 0.
	Index *int `json:"index,omitempty"`
	// To is the passage that it leads to, where a Twine link may lead to several.
	To string `json:"to,omitempty"`
	// Variables are what the game sets before an ink step. Externals are what its functions return
	// until the next choice, by the call: has("key", 2) is has(key, 2). A list is an array of its items.
	Variables map[string]any `json:"variables,omitempty"`
	Externals map[string]any `json:"externals,omitempty"`
}

// Telling is one playthrough of a story that is played by choices.
type Telling interface {
	// Turn gives what the player sees now.
	Turn() Turn
	// Follow takes a step of a route, or says why it cannot.
	Follow(step RouteStep) error
}

// Turn is what a story shows between two choices.
type Turn struct {
	Text     string
	Choices  []string
	Commands []Command // one for each choice
	Place    string
	Ending   string   // if the story ends here
	Fault    string   // if it stops here with a runtime error
	Entries  []string // that the game may start now
}

// Prepare returns a playthrough whose random numbers follow from seed. It has not begun: it must first follow a step.
func (s *Story) Prepare(seed int64) Telling {
	if teller, ok := s.Mechanics.(Teller); ok {
		return teller.Prepare(seed)
	}
	return &walk{story: s, rng: rand.New(rand.NewPCG(uint64(seed), 0))}
}

// Tell begins a playthrough at a passage or an ink path, or with "" at the start.
func (s *Story) Tell(at string, seed int64) (Telling, error) {
	first := RouteStep{Command: Command{Verb: Start, Args: []string{at}}}
	if at != "" && s.Kind == Ink {
		first.Verb = Jump
	}
	telling := s.Prepare(seed)
	return telling, telling.Follow(first)
}

// Chosen finds the step's choice among a turn's: by its index if the text there agrees, and otherwise by its text.
func (step RouteStep) Chosen(turn Turn) (int, error) {
	same := func(c Command) bool { return c.String() == step.String() }
	if i := step.Index; i != nil && *i >= 0 && *i < len(turn.Commands) && same(turn.Commands[*i]) {
		return *i, nil
	}
	if i := slices.IndexFunc(turn.Commands, same); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("%.100q is not possible in %s, which offers %.300s", step.Command, turn.Place, fmt.Sprintf("%q", turn.Choices))
}

// NoPassage is the error of a name that is not one of the story's passages.
func (s *Story) NoPassage(name string) error {
	var names []string
	for _, p := range s.Passages {
		names = append(names, p.Name)
	}
	return fmt.Errorf("the story has no passage %.100q%s", name, Nearest(name, names))
}

// Nearest ends a sentence about an unknown name with the known ones that are spelt most like it.
func Nearest(name string, known []string) string {
	const shown, longest = 3, 100
	if len(known) == 0 {
		return ""
	}
	fold := func(text string) string { return strings.ToLower(text[:min(len(text), longest)]) }
	distances := make(map[string]int, len(known))
	for _, other := range known {
		distances[other] = levenshtein.ComputeDistance(fold(name), fold(other))
	}
	nearest := slices.SortedFunc(maps.Keys(distances), func(a, b string) int { return cmp.Or(distances[a]-distances[b], strings.Compare(a, b)) })
	return ": the nearest are " + strings.Join(nearest[:min(len(nearest), shown)], ", ")
}

// walk tells a story whose states have all its text.
type walk struct {
	story *Story
	state State
	rng   *rand.Rand
}

func (w *walk) Turn() Turn {
	s, scene := w.story, w.story.Scene(w.state)
	turn := Turn{Text: scene.Text, Choices: []string{}, Place: scene.Place, Ending: s.Ending(w.state), Fault: s.Fault(w.state)}
	if turn.Text != "" {
		turn.Text += "\n"
	}
	for _, a := range s.Actions(w.state) {
		turn.Choices, turn.Commands = append(turn.Choices, s.Words(a)), append(turn.Commands, s.Command(a))
	}
	return turn
}

func (w *walk) choose(i int) {
	if !w.story.Random {
		w.state = w.story.Apply(w.state, w.story.Actions(w.state)[i])
		return
	}
	var moves Moves
	w.story.Moves(w.state, &moves)
	w.state = moves.Draw(i, w.rng.Float64())
}

func (w *walk) Follow(step RouteStep) error {
	s := w.story
	var landings []State
	if step.Verb == Start {
		var known bool
		at := strings.Join(step.Args, " ")
		if w.state, known = s.Start(at); !known {
			return s.NoPassage(at)
		}
		for _, opening := range s.Openings() {
			landings = append(landings, opening.State)
		}
	} else {
		i, err := step.Chosen(w.Turn())
		if err != nil {
			return err
		}
		var moves Moves
		if s.Moves(w.state, &moves); s.Random {
			for next := range moves.Outcomes(i) {
				landings = append(landings, next)
			}
		}
		w.choose(i)
	}
	if i := slices.IndexFunc(landings, func(state State) bool { return s.Place(state) == step.To }); i >= 0 {
		w.state = landings[i]
	}
	return nil
}
