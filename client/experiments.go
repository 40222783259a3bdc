package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/questlog/questlog/api"
)

// served is an experiment's answer for one session. It may be read once done is closed.
type served struct {
	done       chan struct{}
	assignment api.Assignment
	ok         bool
}

// Param returns a parameter of the player's variant, or the fallback if there is none of its type.
func Param[T any](ctx context.Context, p *Player, experiment, name string, fallback T) T {
	assignment, ok := p.Assignment(ctx, experiment)
	if !ok {
		return fallback
	}
	var value *T
	if json.Unmarshal(assignment.Params[name], &value) != nil || value == nil {
		p.client.report(fmt.Errorf("variant %s of %s has no %T named %s", assignment.Variant, experiment, fallback, name))
		return fallback
	}
	return *value
}

// Assignment enrols the player, if they are due, and returns what they are served. The
// answer holds for the session. Offline it is the last one that this device had, if any.
func (p *Player) Assignment(ctx context.Context, experiment string) (assignment api.Assignment, ok bool) {
	s := p.serve(ctx, experiment)
	<-s.done
	return s.assignment, s.ok
}

// serve asks, unless another call in this session has begun to.
func (p *Player) serve(ctx context.Context, experiment string) *served {
	defer p.lock()()
	p.touch()
	if s := p.served[experiment]; s != nil {
		return s
	}
	s := &served{done: make(chan struct{})}
	defer close(s.done)
	if !p.client.consent {
		return s
	}
	p.served[experiment] = s
	cache := p.state.Assignments
	request := api.AssignmentRequest{Player: api.Name(p.state.ID), Session: api.Name(p.session.id), Context: p.context, Experiments: []api.Name{api.Name(experiment)}}
	var answer api.Assignments
	err := p.ask(ctx, "/v1/assignments", request, &answer, p.client.opts.Timeout)
	if (err == nil && answer.Assignments != nil) || refusal(err).Status == http.StatusNotFound {
		delete(cache, experiment)
		if assignment, ok := answer.Assignments[experiment]; ok {
			cache[experiment] = assignment
		}
		p.remember()
	}
	s.assignment, s.ok = cache[experiment]
	return s
}
