package storytext

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/irl/story"
)

// Recorder is given each turn and the step taken in it.
type Recorder func(turn story.Turn, step story.RouteStep) error

// Session is a playthrough that has begun.
type Session struct {
	Story   *story.Story
	Telling story.Telling
	// Route is followed before any input is read.
	Route  []story.RouteStep
	Record Recorder
}

// take records a step before its result is shown.
func (s *Session) take(turn story.Turn, step story.RouteStep) error {
	if err := s.Telling.Follow(step); err != nil {
		return err
	}
	return s.Record(turn, step)
}

// PlayTurns shows each turn and reads a choice, until the story ends, the player quits, or in or ctx ends. It returns the last turn.
func (s *Session) PlayTurns(ctx context.Context, in io.Reader, out io.Writer) (story.Turn, error) {
	out = plaintext.NewWriter(out)
	fmt.Fprintf(out, "%s\n%s\n", cmp.Or(s.Story.Title, s.Story.ID), choiceHelp)
	if s.Story.Kind == story.Twine {
		fmt.Fprintln(out, "Macros are not run: every link is offered, whatever its condition.")
	}
	lines := bufio.NewScanner(in)
	for steps := 0; ; steps++ {
		turn := s.Telling.Turn()
		writeTurn(out, turn)
		var step story.RouteStep
		var err error
		if steps < len(s.Route) {
			step = s.Route[steps]
			fmt.Fprintf(out, "> %s\n", strings.TrimPrefix(step.String(), story.Choose+" "))
		} else if step, err = s.ask(ctx, lines, out, turn); errors.Is(err, io.EOF) {
			writeEnd(out, turn.Ending, turn.Place, steps)
			return turn, nil
		}
		if err == nil {
			err = s.take(turn, step)
		}
		if err != nil {
			return turn, err
		}
	}
}

func writeTurn(out io.Writer, turn story.Turn) {
	if text := strings.TrimSpace(turn.Text); text != "" {
		fmt.Fprintf(out, "\n%s\n", text)
	}
	if len(turn.Entries) > 0 {
		fmt.Fprintln(out, "\nThe game may now start:")
	}
	for i, choice := range append(turn.Choices, turn.Entries...) {
		fmt.Fprintf(out, "  %d. %s\n", i+1, choice)
	}
}

// ask returns io.EOF if the player has no choice, or leaves.
func (s *Session) ask(ctx context.Context, lines *bufio.Scanner, out io.Writer, turn story.Turn) (story.RouteStep, error) {
	options := append(turn.Choices, turn.Entries...)
	for len(options) > 0 {
		fmt.Fprint(out, "> ")
		line, err := readLine(ctx, lines)
		if err != nil {
			return story.RouteStep{}, err
		}
		_, notNumber := strconv.Atoi(line)
		if i := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, line) }); i >= 0 && line != "" && notNumber != nil {
			line = strconv.Itoa(i + 1)
		}
		step, err := s.read(line, turn)
		switch word := strings.ToLower(line); {
		case err == nil:
			return step, nil
		case word == "":
		case word == "quit" || word == "q" || word == "exit":
			return step, io.EOF
		case word == "look" || word == "l":
			writeTurn(out, turn)
		case strings.HasPrefix(word, story.Jump+" "):
			fmt.Fprintln(out, err)
		default:
			fmt.Fprintln(out, choiceHelp)
		}
	}
	return story.RouteStep{}, io.EOF
}

// read takes the number of a choice or an entry or, in an ink story, "jump PATH" with any arguments.
func (s *Session) read(line string, turn story.Turn) (story.RouteStep, error) {
	n, _ := strconv.Atoi(line) // 0 is no choice's number
	driver, isInk := s.Story.Mechanics.(story.Driver)
	switch words := strings.Fields(line); {
	case n >= 1 && n <= len(turn.Choices):
		return story.RouteStep{Command: turn.Commands[n-1], Index: new(n - 1)}, nil
	case n >= 1 && n <= len(turn.Entries):
		return story.RouteStep{Command: s.Story.Command(story.JumpTo(turn.Entries[n-1]))}, nil
	case !isInk || len(words) < 2 || !strings.EqualFold(words[0], story.Jump):
		return story.RouteStep{}, fmt.Errorf("it must be a choice's number, from 1 to %d", len(turn.Choices)+len(turn.Entries))
	case !driver.Has(words[1]):
		return story.RouteStep{}, s.Story.NoPassage(words[1])
	default:
		return story.RouteStep{Command: story.Command{Verb: story.Jump, Args: words[1:]}}, nil
	}
}

// PlayJSON is PlayTurns for a program: it writes a line of JSON for each turn, and
// reads choice numbers, from 1, or jumps, one to a line. Any other line but an empty one is an error.
func (s *Session) PlayJSON(ctx context.Context, in io.Reader, out io.Writer) (story.Turn, error) {
	encoder, lines, read := json.NewEncoder(out), bufio.NewScanner(in), 0
	encoder.SetEscapeHTML(false)
	for steps := 0; ; steps++ {
		turn := s.Telling.Turn()
		err := encoder.Encode(struct {
			Text    string   `json:"text"`
			Choices []string `json:"choices"`
			Entries []string `json:"entries,omitempty"`
		}{turn.Text, turn.Choices, turn.Entries})
		if err == nil && steps < len(s.Route) {
			if err := s.take(turn, s.Route[steps]); err != nil {
				return turn, err
			}
			continue
		}
		if err != nil || len(turn.Choices)+len(turn.Entries) == 0 {
			return turn, err
		}
		line := ""
		for ; line == ""; read++ {
			if line, err = readLine(ctx, lines); errors.Is(err, io.EOF) {
				return turn, nil
			} else if err != nil {
				return turn, err
			}
		}
		step, err := s.read(line, turn)
		if err != nil {
			return turn, fmt.Errorf("line %d of the input is %.40q: %w", read, line, err)
		}
		if err := s.take(turn, step); err != nil {
			return turn, err
		}
	}
}

// watchTurns tells a trace of an ink or Twine story. The text of a random ink story
// is left out, since no seed is known to give the trace's draws.
func watchTurns(out io.Writer, s *story.Story, states []story.State, actions []story.Action) {
	out = plaintext.NewWriter(out)
	fmt.Fprintln(out, cmp.Or(s.Title, s.ID))
	var telling story.Telling
	if s.Kind == story.Ink && !s.Random {
		telling, _ = s.Tell("", 0)
	}
	for i, state := range states {
		scene := s.Scene(state)
		turn := story.Turn{Text: cmp.Or(scene.Text, "== "+scene.Place+" =="), Choices: scene.Exits}
		if telling != nil {
			turn = telling.Turn()
		}
		if writeTurn(out, turn); i == len(actions) {
			writeEnd(out, s.Ending(state), scene.Place, i)
			return
		}
		fmt.Fprintf(out, "> %s\n", s.Words(actions[i]))
		step := story.RouteStep{Command: s.Command(actions[i]), Index: new(slices.Index(s.Actions(state), actions[i]))}
		if telling != nil && telling.Follow(step) != nil {
			telling = nil
		}
	}
}
