package ink

import (
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// telling is a playthrough with all its text and inkjs's random numbers.
type telling struct {
	*machine
	text string
}

func (k *mechanics) Tell(seed int64) story.Telling {
	t := &telling{machine: k.newMachine()}
	t.chance.seed = seed
	t.tell()
	return t
}

func (t *telling) Choose(i int) {
	t.choose(i)
	t.tell()
}

func (t *telling) Turn() story.Turn {
	turn := story.Turn{Text: t.text, Choices: make([]string, len(t.offers)), Place: t.passages[t.passage].name, Fault: t.fault}
	for i, o := range t.offers {
		turn.Choices[i], turn.Commands = o.text, append(turn.Commands, command(o.text))
	}
	if len(t.offers) == 0 && t.fault == "" {
		turn.Ending = t.endingAt(t.passage)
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
