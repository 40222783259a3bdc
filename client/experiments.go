package client

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
)

// The events by which a player counts in an experiment only from when the game had the answer.
const (
	assignmentMissed   events.Type = "assignment_missed"
	assignmentReceived events.Type = "assignment_received"
)

// Param returns a parameter of the player's variant, or the fallback if there is none of its type.
func Param[T any](ctx context.Context, p *Player, experiment, name string, fallback T) T {
	assignment, ok := p.Assignment(ctx, experiment)
	if !ok {
		return fallback
	}
	value, ok := decode[T](assignment.Params[name])
	if !ok {
		p.client.report(fmt.Errorf("variant %s of %s has no %T named %s", assignment.Variant, experiment, fallback, name))
		return fallback
	}
	return value
}

// decode reads a value of a type. It takes 3.0 for a whole number too.
func decode[T any](data json.RawMessage) (value T, ok bool) {
	var read *T
	if json.Unmarshal(data, &read) != nil {
		var number float64
		if json.Unmarshal(data, &number) != nil || number != math.Trunc(number) || json.Unmarshal(fmt.Appendf(nil, "%.0f", number), &read) != nil {
			return value, false
		}
	}
	if read == nil {
		return value, false
	}
	return *read, true
}

// Assignment enrols the player, if they are due, and returns what they are served. It is asked for again when their
// session, id or context has changed, and every few minutes. Offline it is the last answer that this device had, if any.
func (p *Player) Assignment(ctx context.Context, experiment string) (assignment api.Assignment, ok bool) {
	defer p.lock()()
	if !p.client.consent {
		return assignment, false
	}
	use := p.experiments[experiment]
	if use == nil {
		use = new(inUse)
		p.experiments[experiment] = use
	}
	p.await(use)
	if now := p.touch(); !use.question.equal(p.question()) || (use.isStale(now) && !p.isSettled(experiment)) {
		p.whileAwaited(use, func() { p.askForAssignment(ctx, experiment, use) })
	}
	assignment, ok = p.state.Assignments[experiment]
	return assignment, ok
}

// isSettled reports an answer that cannot enrol the player when it is asked for again, which may therefore be done while the game is not looking.
func (p *Player) isSettled(experiment string) bool {
	held := p.state.Assignments[experiment]
	return held.Enrolled || slices.Contains([]string{"winner", "rollout", "override"}, held.Reason)
}

// askForAssignment is called under mu, and lets go of it meanwhile.
func (p *Player) askForAssignment(ctx context.Context, experiment string, use *inUse) {
	now := p.touch()
	request := use.begin(now)
	// A variant that crashes the game must still count, so the word that it arrived goes ahead of it.
	wasMissed := slices.Contains(p.state.Missed, experiment)
	if wasMissed {
		p.note(now, assignmentReceived, Fields{"experiment": experiment})
		p.state.Missed = slices.DeleteFunc(p.state.Missed, func(id string) bool { return id == experiment })
		p.remember()
		p.saveNow()
		p.serverIsBehind = true
	}
	answer, err := p.askForAnswers(ctx, api.AssignmentRequest{Experiments: []api.Name{api.Name(experiment)}})
	if request != use.requests {
		return
	}
	answered := (err == nil && answer.Assignments != nil) || refusal(err).Status == http.StatusNotFound
	use.scheduleNext(answered)
	switch {
	case answered:
		delete(p.state.Assignments, experiment)
		maps.Copy(p.state.Assignments, answer.Assignments)
	case wasMissed || (!p.isSettled(experiment) && refusal(err).temporary()):
		p.note(now+1, assignmentMissed, Fields{"experiment": experiment})
		p.state.Missed = append(p.state.Missed, experiment)
	}
	p.remember()
	var known []byte
	if held, ok := p.state.Assignments[experiment]; ok {
		known, _ = json.Marshal(api.Assignment{Variant: held.Variant, Params: held.Params}) // it was all read from JSON
	}
	p.noteAnswer(subject{name: experiment}, string(known))
}
