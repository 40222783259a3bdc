package storytext

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

const (
	worldHelp = "Type goto ROOM, examine, take, use, open, buy or give OBJECT, unlock OBJECT KEY, or say TOPIC. " +
		"Also look, help and quit."
	choiceHelp = "Type a choice or its number. Also look, help and quit."
)

// screen tells a story as it is played.
type screen struct {
	out     io.Writer
	story   *story.Story
	state   story.State
	reached map[int]bool
	steps   int
}

func newScreen(out io.Writer, s *story.Story, start story.State) *screen {
	sc := &screen{out: plaintext.NewWriter(out), story: s, state: start, reached: map[int]bool{}}
	fmt.Fprintf(sc.out, "%s\n", cmp.Or(s.Title, s.ID))
	return sc
}

func (sc *screen) look() {
	scene := sc.story.Scene(sc.state)
	fmt.Fprintf(sc.out, "\n== %s ==\n", scene.Place)
	if scene.Text != "" {
		fmt.Fprintln(sc.out, scene.Text)
	}
	if sc.story.Kind == story.Choice {
		for i, choice := range scene.Exits {
			fmt.Fprintf(sc.out, "  %d. %s\n", i+1, choice)
		}
		return
	}
	sc.list(story.Scene{}, scene)
}

// list writes the parts of a scene that differ from before.
func (sc *screen) list(before, now story.Scene) {
	for _, part := range []struct {
		label       string
		before, now []string
	}{
		{"You see", before.Objects, now.Objects}, {"Here", before.Characters, now.Characters},
		{"For sale", before.Wares, now.Wares}, {"Topics", before.Topics, now.Topics},
		{"You hold", before.Inventory, now.Inventory}, {"Exits", before.Exits, now.Exits},
	} {
		if !slices.Equal(part.before, part.now) {
			fmt.Fprintf(sc.out, "%s: %s\n", part.label, cmp.Or(strings.Join(part.now, ", "), "nothing"))
		}
	}
}

func (sc *screen) announce() {
	for _, i := range sc.story.Reached(nil, sc.state) {
		if p := sc.story.PlotPoints[i]; !sc.reached[i] {
			sc.reached[i] = true
			fmt.Fprintln(sc.out, strings.TrimSpace("* "+p.Name+" * "+p.Text))
		}
	}
}

func (sc *screen) do(action story.Action) {
	before := sc.state
	sc.state, sc.steps = sc.story.Apply(before, action), sc.steps+1
	switch {
	case slices.Equal(before, sc.state):
		fmt.Fprintln(sc.out, "Nothing happens.")
	case sc.story.Place(before) != sc.story.Place(sc.state):
		sc.look()
	default:
		fmt.Fprintln(sc.out, "Done.")
		sc.list(sc.story.Scene(before), sc.story.Scene(sc.state))
	}
	sc.announce()
}

func (sc *screen) close() {
	writeEnd(sc.out, sc.story.Ending(sc.state), sc.story.Place(sc.state), sc.steps)
}

func writeEnd(out io.Writer, ending, place string, steps int) {
	if ending != "" {
		fmt.Fprintf(out, "\nThe end: %s, after %d actions.\n", ending, steps)
		return
	}
	fmt.Fprintf(out, "\nStopped in %s after %d actions, with no ending.\n", place, steps)
}

// Watch tells a trace, such as a model's.
func Watch(out io.Writer, s *story.Story, t trace.Trace) {
	if s.Kind == story.Ink || s.Kind == story.Twine {
		watchTurns(out, s, t.States, t.Actions)
		return
	}
	sc := newScreen(out, s, t.States[0])
	sc.look()
	sc.announce()
	for _, action := range t.Actions {
		fmt.Fprintf(sc.out, "> %s\n", s.Command(action))
		sc.do(action)
	}
	sc.close()
}

// Play reads a world or choice story's commands from in until the story ends, the player quits, or in or
// ctx ends. It passes each action to record before showing its result.
func Play(ctx context.Context, in io.Reader, out io.Writer, s *story.Story, start story.State, record func(step int, c story.Command) error) error {
	sc, help := newScreen(out, s, start), worldHelp
	if s.Kind == story.Choice {
		help = choiceHelp
	}
	fmt.Fprintln(sc.out, help)
	sc.look()
	sc.announce()
	defer sc.close()
	lines := bufio.NewScanner(in)
	for len(s.Actions(sc.state)) > 0 {
		fmt.Fprint(sc.out, "> ")
		line, err := readLine(ctx, lines)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if action, ok := sc.understand(line); ok {
			if err := record(sc.steps, s.Command(action)); err != nil {
				return err
			}
			sc.do(action)
			continue
		}
		switch strings.ToLower(line) {
		case "":
		case "quit", "q", "exit":
			return nil
		case "look", "l", "inventory", "i":
			sc.look()
		case "help", "?":
			fmt.Fprintln(sc.out, help)
		default:
			fmt.Fprintln(sc.out, "You can't do that here.", help)
		}
	}
	return nil
}

// readLine gives up when ctx ends. A read of a terminal cannot be interrupted,
// so that one is left to end with the program.
func readLine(ctx context.Context, lines *bufio.Scanner) (string, error) {
	scanned := make(chan bool, 1)
	go func() { scanned <- lines.Scan() }()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case ok := <-scanned:
		if !ok {
			return "", cmp.Or(lines.Err(), io.EOF)
		}
		return strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\uFEFF")), nil
	}
}

var shorthand = map[string]string{"go": "goto", "x": "examine", "get": "take"}

// understand matches a line with the actions possible, preferring the exact letter case.
func (sc *screen) understand(line string) (story.Action, bool) {
	actions := sc.story.Actions(sc.state)
	spellings := []string{"choose " + line, line}
	if words := strings.Fields(line); sc.story.Kind == story.World && len(words) > 0 {
		words[0] = cmp.Or(shorthand[strings.ToLower(words[0])], words[0])
		if len(words) == 4 && strings.EqualFold(words[2], "with") {
			words = slices.Delete(words, 2, 3)
		}
		spellings = []string{strings.Join(words, " ")}
	}
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, action := range actions {
			command := sc.story.Command(action).String()
			if slices.ContainsFunc(spellings, func(typed string) bool { return same(typed, command) }) {
				return action, true
			}
		}
	}
	if n, err := strconv.Atoi(line); err == nil && sc.story.Kind == story.Choice && n >= 1 && n <= len(actions) {
		return actions[n-1], true
	}
	return story.Action{}, false
}
