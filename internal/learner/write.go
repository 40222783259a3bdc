package learner

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// write is the events that must be in the log before an answer is given. There are none if the log has them already.
type write struct {
	events []events.Draft
	// exclusive is set if a write that the state did not yet have could contradict
	// this one, by answering the same request or by enrolling the player.
	exclusive bool
}

// maxTries is how many writes may be overtaken before the caller is told to come again.
const maxTries = 3

// decideAndLog has decide look at a person, and logs what it returns. If another write for them
// gets there first, it decides again. Once it returns nil, what decide last decided stands.
func (s *Service) decideAndLog(ctx context.Context, state *state, id string, decide func(*subject) (write, error)) error {
	turn := s.turns.of(id)
	turn.Lock()
	defer turn.Unlock()
	for range maxTries {
		var (
			w     write
			since int64
		)
		err := s.withSubject(ctx, state, id, func(who *subject) (err error) {
			since = who.since
			w, err = decide(who)
			return err
		})
		if err != nil || len(w.events) == 0 {
			return err
		}
		if overtaken, err := s.append(ctx, state, w, since); err != nil || !overtaken {
			return err
		}
		s.voided.Inc()
	}
	return busy("the log moved on each time that the answer was worked out")
}

// append logs a write. An exclusive one counts only if no other has landed since an offset, which it waits to learn.
func (s *Service) append(ctx context.Context, state *state, w write, since int64) (overtaken bool, err error) {
	entries := make([]pipeline.Entry, len(w.events))
	for i, event := range w.events {
		if entries[i], err = pipeline.Drafted(event); err != nil {
			return false, httpapi.Errorf(http.StatusUnprocessableEntity, "the %s cannot be logged: %v", event.Type, err)
		}
	}
	// A caller who hangs up must not cut the write short: their retry should find it.
	writing := context.WithoutCancel(ctx)
	var offset int64
	if w.exclusive {
		offset, err = s.log.AppendUnlessOvertaken(writing, since, entries...)
	} else {
		err = s.log.Append(writing, entries...)
	}
	if err != nil {
		return false, busy("Kafka did not acknowledge the answer")
	}
	if !w.exclusive {
		return false, nil
	}

	var seen horizon
	err = s.await(ctx, state, func() bool {
		seen = state.horizon
		return seen.next > offset
	})
	switch {
	case err == nil && seen.overtaken <= offset:
		return false, nil
	case err != nil && !errors.Is(err, errWithdrawn):
		return false, err
	}
	// Reading has stopped, or has passed a void write that may be this one.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if overtaken, err = s.log.WasOvertaken(ctx, state.partition, offset); err != nil {
		return false, busy("Kafka does not answer")
	}
	return overtaken, nil
}

// enrolments returns the assignment events of an outcome. base has the player, the session, the context and the time.
func (s *Service) enrolments(outcome experiment.Outcome, base events.Draft) (drafts []events.Draft) {
	for _, decision := range outcome.Enrolments {
		d, assigned := decision.Experiment, base
		assigned.ID, assigned.Type, assigned.Time = rand.Text()[:16], events.Assignment, s.assignedAt(base.Player, d, base.Time)
		assigned.Experiment, assigned.Variant, assigned.Weights = d.ID, decision.Variant.Name, map[string]float64{}
		for i, weight := range d.Weights() {
			assigned.Weights[d.Variants[i].Name] = weight
		}
		drafts = append(drafts, assigned)
	}
	return drafts
}

// assignedAt dates an assignment from the start of its second, so that what a game then sends in whole
// seconds does not seem to come before it. It never predates the config, the experiment or an erasure.
func (s *Service) assignedAt(player string, d *experiment.Definition, now time.Time) time.Time {
	at := now.Truncate(time.Second)
	erasure, _ := s.log.Notices().Erasure(player)
	for _, earliest := range []time.Time{s.config.Since(), d.Start, erasure.At} {
		if !earliest.Before(at) {
			return now
		}
	}
	return at
}

// now is a player's time, as an event holds it.
func (s *Service) now(player string) time.Time {
	return s.Clock(player).UTC().Truncate(time.Millisecond)
}
