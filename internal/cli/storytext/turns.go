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

// Recorder is given each turn and the index of the choice taken in it, before the result is shown.
type Recorder func(turn story.Turn, choice int) error

// PlayTurns shows each turn of a telling and reads a choice, until the story ends,
// the player quits, or in or ctx ends. It returns the last turn.
func PlayTurns(ctx context.Context, in io.Reader, out io.Writer, s *story.Story, telling story.Telling, record Recorder) (story.Turn, error) {
	out = plaintext.NewWriter(out)
	fmt.Fprintf(out, "%s\n%s\n", cmp.Or(s.Title, s.ID), choiceHelp)
	if s.Kind == story.Twine {
		fmt.Fprintln(out, "Macros are not run: every link is offered, whatever its condition.")
	}
	lines := bufio.NewScanner(in)
	for steps := 0; ; steps++ {
		turn := telling.Turn()
		writeTurn(out, turn)
		choice, err := askChoice(ctx, lines, out, turn)
		if errors.Is(err, io.EOF) {
			writeEnd(out, turn.Ending, turn.Place, steps)
			return turn, nil
		}
		if err == nil {
			err = record(turn, choice)
		}
		if err != nil {
			return turn, err
		}
		telling.Choose(choice)
	}
}

func writeTurn(out io.Writer, turn story.Turn) {
	if text := strings.TrimSpace(turn.Text); text != "" {
		fmt.Fprintf(out, "\n%s\n", text)
	}
	for i, choice := range turn.Choices {
		fmt.Fprintf(out, "  %d. %s\n", i+1, choice)
	}
}

// askChoice returns io.EOF if the player has no choice, or leaves.
func askChoice(ctx context.Context, lines *bufio.Scanner, out io.Writer, turn story.Turn) (int, error) {
	for len(turn.Choices) > 0 {
		fmt.Fprint(out, "> ")
		line, err := readLine(ctx, lines)
		if err != nil {
			return 0, err
		}
		if i, ok := choiceNumber(line, turn); ok {
			return i, nil
		}
		if i := slices.IndexFunc(turn.Choices, func(choice string) bool { return strings.EqualFold(choice, line) }); i >= 0 && line != "" {
			return i, nil
		}
		switch strings.ToLower(line) {
		case "":
		case "quit", "q", "exit":
			return 0, io.EOF
		case "look", "l":
			writeTurn(out, turn)
		default:
			fmt.Fprintln(out, choiceHelp)
		}
	}
	return 0, io.EOF
}

func choiceNumber(line string, turn story.Turn) (index int, ok bool) {
	n, err := strconv.Atoi(line)
	return n - 1, err == nil && n >= 1 && n <= len(turn.Choices)
}

// PlayJSON is PlayTurns for a program: it writes a line of JSON for each turn, and
// reads choice numbers, from 1, one to a line. Any other line but an empty one is an error.
func PlayJSON(ctx context.Context, in io.Reader, out io.Writer, telling story.Telling, record Recorder) (story.Turn, error) {
	encoder, lines, read := json.NewEncoder(out), bufio.NewScanner(in), 0
	encoder.SetEscapeHTML(false)
	for {
		turn := telling.Turn()
		err := encoder.Encode(struct {
			Text    string   `json:"text"`
			Choices []string `json:"choices"`
		}{turn.Text, turn.Choices})
		if err != nil || len(turn.Choices) == 0 {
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
		choice, ok := choiceNumber(line, turn)
		if !ok {
			return turn, fmt.Errorf("line %d of the input is %.40q: it must be a choice's number, from 1 to %d", read, line, len(turn.Choices))
		}
		if err := record(turn, choice); err != nil {
			return turn, err
		}
		telling.Choose(choice)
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
		if fmt.Fprintf(out, "> %s\n", s.Words(actions[i])); telling != nil {
			telling.Choose(slices.Index(s.Actions(state), actions[i]))
		}
	}
}
