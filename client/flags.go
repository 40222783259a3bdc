package client

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/questlog/questlog/api"
)

// Flag returns a flag's value for the player, or the fallback if there is none of its type. It enrols
// nobody. All flags are asked for at once, and again as [Player.Assignment] says.
func Flag[T any](ctx context.Context, p *Player, name string, fallback T) T {
	data := p.flag(ctx, name)
	if data == nil {
		return fallback
	}
	value, ok := decode[T](data)
	if !ok {
		p.client.report(fmt.Errorf("the flag %s is not a %T", name, fallback))
		return fallback
	}
	return value
}

func (p *Player) flag(ctx context.Context, name string) json.RawMessage {
	defer p.lock()()
	if !p.client.consent {
		return nil
	}
	if p.flags == nil {
		p.flags = new(inUse)
	}
	use := p.flags
	p.await(use)
	if now := p.touch(); !use.question.equal(p.question()) || (use.isStale(now) && p.state.Flags == nil) {
		p.whileAwaited(use, func() { p.askForFlags(ctx, use) })
	}
	value := p.state.Flags[name]
	p.noteAnswer(subject{name: name, isFlag: true}, string(value))
	return value
}

// askForFlags is called under mu, and lets go of it meanwhile.
func (p *Player) askForFlags(ctx context.Context, use *inUse) {
	request := use.begin(p.touch())
	answer, err := p.askForAnswers(ctx, api.AssignmentRequest{Experiments: []api.Name{}})
	if request != use.requests {
		return
	}
	answered := err == nil && answer.Assignments != nil
	if use.scheduleNext(answered); !answered {
		return
	}
	p.state.Flags = map[string]json.RawMessage{} // the answer leaves them out if there are none
	maps.Copy(p.state.Flags, answer.Flags)
	p.remember()
	for about := range p.known {
		if about.isFlag {
			p.noteAnswer(about, string(answer.Flags[about.name]))
		}
	}
}
