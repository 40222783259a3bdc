package learner

import (
	"context"
	"errors"
	"net/http"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/learner/serve"
	"github.com/questlog/questlog/pipeline"
)

// maxTries is how many writes may be overtaken before the caller is told to come again.
const maxTries = 3

// decideAndLog has decide look at a person, and logs what it returns. If another write for them
// gets there first, it decides again. Once it returns nil, what decide last decided stands.
func (s *Service) decideAndLog(ctx context.Context, p *partition, id string, wanted need, decide func(*subject) (serve.Write, error)) error {
	lock := s.writeLocks.of(id)
	lock.Lock()
	defer lock.Unlock()
	for range maxTries {
		who, err := s.find(ctx, p, id, wanted)
		if err != nil {
			return err
		}
		w, err := decide(who)
		if err != nil || len(w.Events) == 0 {
			return err
		}
		if overtaken, err := s.append(ctx, p, w, who.since); err != nil || !overtaken {
			return err
		}
		s.voided.Inc()
	}
	return busy("the log moved on each time that the answer was worked out")
}

// entryOf checks an event by decoding it, unless it is a board. Each name on one was checked with the request or the config, which leaves its size.
func entryOf(event events.Draft) (pipeline.Entry, error) {
	if event.Type == events.QuestProposal {
		if data, err := event.JSON(); err == nil && len(data) <= events.MaxSize {
			return pipeline.Valid(event.Player, data), nil
		}
	}
	return pipeline.Drafted(event)
}

// append logs a write. An exclusive one counts only if no other has landed since an offset, which it waits to learn.
func (s *Service) append(ctx context.Context, p *partition, w serve.Write, since int64) (overtaken bool, err error) {
	entries := make([]pipeline.Entry, len(w.Events))
	for i, event := range w.Events {
		if entries[i], err = entryOf(event); err != nil {
			return false, httpapi.Errorf(http.StatusUnprocessableEntity, "the %s cannot be logged: %v", event.Type, err)
		}
	}
	// A caller who hangs up must not cut the write short: their retry should find it.
	writing := context.WithoutCancel(ctx)
	var offset int64
	if w.Exclusive {
		offset, err = s.log.AppendUnlessOvertaken(writing, since, entries...)
	} else {
		err = s.log.Append(writing, entries...)
	}
	if err != nil {
		return false, busy("Kafka did not acknowledge the answer")
	}
	if !w.Exclusive {
		return false, nil
	}

	var seen knownWrites
	err = s.await(ctx, p, func() bool {
		seen = p.knownWrites
		return seen.next > offset
	})
	switch {
	case err == nil && seen.afterVoid <= offset:
		return false, nil
	case err != nil && !errors.Is(err, errWithdrawn):
		return false, err
	}
	// Reading has stopped, or has passed a void write that may be this one.
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if overtaken, err = s.log.WasOvertaken(ctx, p.Number, offset); err != nil {
		return false, busy("Kafka does not answer")
	}
	return overtaken, nil
}
