package learner

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/internal/learner/serve"
	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/internal/learner/store"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
)

// subject is whoever a request is about, with the state of each of their ids.
type subject struct {
	serve.Subject
	// since is an offset below which the state of ID has all of its conditional writes.
	since int64
	// states has one for each of Identities.
	states []idState
}

// idState is one id's state. Its identity is nil if it has none, and its quests are empty unless they were asked for.
type idState struct {
	identity *state.Identity
	quests   state.Quests
}

// need is how much of a state a request reads.
type need bool

const identityAlone, questsToo need = false, true

// find returns the person who goes by an id of a partition, with all that is known to have been logged for them.
func (s *Service) find(ctx context.Context, p *partition, id string, wanted need) (*subject, error) {
	since, err := s.awaitWrites(ctx, p, id)
	if err != nil {
		return nil, err
	}
	own, err := s.stateOn(p, id, wanted)
	if err != nil {
		return nil, err
	}
	who := &subject{Subject: serve.Subject{ID: id, Now: s.Clock(id).UTC().Truncate(time.Millisecond), Since: s.config.Since()}, since: since}
	if erasure, _ := s.log.Notices().Erasure(id); erasure.At.After(who.Since) {
		who.Since = erasure.At
	}
	if own.identity == nil {
		return who, nil
	}
	who.states = []idState{own}
	if own.identity.HasAliases() {
		if who.states, err = s.findOthers(ctx, own, wanted); err != nil {
			return nil, err
		}
	}
	who.Identities = make([]*state.Identity, len(who.states))
	for i, found := range who.states {
		who.Identities[i] = found.identity
	}
	return who, nil
}

// findOthers returns the states of all of a person's ids, the account first.
func (s *Service) findOthers(ctx context.Context, own idState, wanted need) ([]idState, error) {
	met := append(make([]idState, 0, 2), own)
	place := func(id string) int { return slices.IndexFunc(met, func(s idState) bool { return s.identity.ID == id }) }
	ids, err := person.IDs(own.identity.ID, func(id string) (person.Ties, error) {
		if place(id) < 0 {
			other, err := s.stateOf(ctx, id, wanted)
			if err != nil {
				return person.Ties{}, err
			}
			met = append(met, other)
		}
		return met[place(id)].identity.Ties, nil
	})
	states := make([]idState, len(ids))
	for i, id := range ids {
		states[i] = met[place(id)]
	}
	return states, err
}

// stateOn returns that of an id of a partition, unless it is from before the id was forgotten.
func (s *Service) stateOn(p *partition, id string, wanted need) (found idState, err error) {
	if wanted == questsToo {
		found.identity, found.quests, err = p.State(id)
	} else {
		found.identity, err = p.Identity(id)
	}
	if found.identity == nil || found.identity.AfterErasure < (erasures{s.log.Notices()}).ErasedAt(id) {
		return idState{}, unreadable(err)
	}
	return found, nil
}

// unreadable words a store's error, which may be nil, for a request.
func unreadable(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrClosed):
		return errWithdrawn
	}
	return busy("the learner is restoring this player's state")
}

// stateOf finds an id's state at whichever learner has it. Its identity is never nil.
func (s *Service) stateOf(ctx context.Context, id string, wanted need) (idState, error) {
	for deadline := time.Now().Add(maxWait); ; {
		found, err := s.localState(ctx, id, wanted)
		if errors.Is(err, errWithdrawn) && !s.holds(s.log.Home(id)) {
			found, err = s.remoteState(ctx, id, wanted)
		}
		if err == nil && found.identity == nil {
			return idState{identity: &state.Identity{ID: id}}, nil
		} else if err == nil {
			return found, nil
		}
		if time.Now().After(deadline) || pipeline.Sleep(ctx, 20*time.Millisecond) != nil {
			return idState{}, busy("the learner for another id of this player is starting or catching up")
		}
	}
}

func (s *Service) localState(ctx context.Context, id string, wanted need) (idState, error) {
	p := s.current(s.log.Home(id))
	if p == nil {
		return idState{}, errWithdrawn
	}
	if _, err := s.awaitWrites(ctx, p, id); err != nil {
		return idState{}, err
	}
	return s.stateOn(p, id, wanted)
}

func (s *Service) remoteState(ctx context.Context, id string, wanted need) (idState, error) {
	query := url.Values{"id": {id}, "quests": {strconv.FormatBool(bool(wanted))}}
	data, err := s.peers.get(ctx, s.log.Home(id), "/peer/player?"+query.Encode())
	if len(data) == 0 || err != nil {
		return idState{}, err
	}
	var whole state.Whole
	if err := whole.UnmarshalBinary(data); err != nil {
		return idState{}, err
	}
	quests, err := whole.Quests()
	return idState{whole.Identity, state.Quests(quests)}, err
}

// PeerPlayer gives another learner an id's state, or nothing if it has none.
func (s *Service) PeerPlayer(w http.ResponseWriter, r *http.Request) error {
	if err := s.peers.admit(r); err != nil {
		return err
	}
	query := r.URL.Query()
	found, err := s.localState(r.Context(), query.Get("id"), query.Get("quests") == "true")
	if errors.Is(err, errWithdrawn) {
		return busy("this learner does not serve that player")
	}
	if found.identity == nil || err != nil {
		return err
	}
	data, err := state.NewWhole(found.identity, found.quests).MarshalBinary()
	if err == nil {
		_, _ = w.Write(data) // the peer has gone
	}
	return err
}

// withPlayer passes use what directors know of the person, who must have been found with questsToo. use may keep only text from it.
func (s *Service) withPlayer(who *subject, use func(*player.Player) error) error {
	var players []*player.Player
	for _, found := range who.states {
		if found.quests == "" {
			continue
		}
		restored, err := found.quests.Restore()
		if err != nil {
			if p := s.current(s.log.Home(found.identity.ID)); p != nil {
				err = p.Fail(err)
			}
			return unreadable(err)
		}
		defer restored.Release()
		players = append(players, &restored.Player)
	}
	var one *player.Player
	if len(players) == 1 {
		one = players[0]
	} else {
		one = player.Merge(players...)
	}
	one.Traits = who.Traits()
	return use(one)
}
