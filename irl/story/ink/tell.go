package ink

import (
	"fmt"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// telling is a playthrough with all its text and inkjs's random numbers.
type telling struct {
	*machine
	text  string
	begun bool
}

func (k *mechanics) Prepare(seed int64) story.Telling {
	t := &telling{machine: newMachine(k.Program)}
	t.source.seed, t.address = seed, stopped
	return t
}

func (t *telling) Follow(step story.RouteStep) (err error) {
	next := move{offer: none, first: !t.begun}
	switch step.Verb {
	case story.Start:
	case story.Jump:
		path := strings.Join(step.Args[:min(1, len(step.Args))], "")
		if next.entry = t.EntryAt(path); next.entry == nil {
			return fmt.Errorf("the story has no knot or stitch %.100q%s", path, story.Nearest(path, t.PassageNames()))
		}
		next.args = t.LoggedArguments(step.Args[1:])
	default:
		if next.offer, err = step.Chosen(t.Turn()); err != nil {
			return err
		}
	}
	// Where a step says nothing of the game, the fallbacks and the config's first values stand in.
	if t.answers.route = nil; step.Variables != nil || step.Externals != nil {
		t.answers.route = &step
		t.setVariables(none, next)
	}
	t.begun = true
	t.begin(next)
	t.tell()
	return nil
}

func (t *telling) Turn() story.Turn {
	turn := story.Turn{Text: t.text, Choices: make([]string, len(t.offers)), Place: t.Passages[t.passage].Name, Fault: t.fault}
	for i, o := range t.offers {
		turn.Choices[i], turn.Commands = o.text, append(turn.Commands, command(o.text))
	}
	if len(t.offers) > 0 || t.fault != "" {
		return turn
	}
	if t.IsEnding(t.passage, t.stoppedBy) {
		turn.Ending = t.EndingAt(t.passage)
	}
	for i := 0; i < len(t.Game.Starts) && t.MayStartConversation(t.passage, t.stoppedBy); i++ {
		turn.Entries = append(turn.Entries, t.Game.Starts[i].Path)
	}
	return turn
}

func (t *telling) tell() {
	var text strings.Builder
	for t.address != stopped {
		text.WriteString(t.line())
	}
	t.text = text.String()
}

// line runs to the end of a line. Glue further on can take a line break back, so
// it looks ahead until more text settles that, and then returns to the break.
func (t *telling) line() string {
	t.output = t.output[:0]
	var atBreak *machine
	var line string
	var tags int
	for t.address != stopped {
		t.outputChanged = false
		if t.step(); t.openStrings > 0 || !t.outputChanged {
			continue
		}
		if atBreak != nil {
			text, moreTags := t.shown()
			if !strings.HasPrefix(text, line) {
				atBreak = nil
			} else if len(text) > len(line) || moreTags > tags {
				break
			}
		}
		if atBreak == nil && t.address != stopped && t.endsInNewline() {
			line, tags = t.shown()
			t.work += 50 + (len(t.counts)+8*len(t.variables))/64 + len(t.stack) + len(t.frames) + len(t.locals) + len(t.offers) + len(t.waiting)
			atBreak = t.clone()
		}
	}
	if atBreak != nil && (t.address != stopped || !t.endsInNewline()) {
		atBreak.work, t.machine = t.work, atBreak
		return line
	}
	line, _ = t.shown()
	return line
}
