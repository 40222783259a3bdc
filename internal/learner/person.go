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

// subject is whoever a request is about, with where each of their ids' state is.
type subject struct {
	serve.Subject
	// since is an offset below which the state of ID has all of its conditional writes.
	since int64
	// sources has one for each of Identities.
	sources []source
}

// source is one id's state: on a partition that is served here, or else as its learner gave it.
type source struct {
	identity  *state.Identity
	partition *partition
	quests    state.Quests
}

// What a request needs of another learner's player.
type need bool

const identityAlone, questsToo need = false, true

// find returns the person who goes by an id of a partition, with all that is known to have been logged for them.
func (s *Service) find(ctx context.Context, p *partition, id string, wanted need) (*subject, error) {
	since, err := s.awaitWrites(ctx, p, id)
	if err != nil {
		return nil, err
	}
	own, err := s.identityOn(p, id)
	if err != nil {
		return nil, err
	}
	who := &subject{Subject: serve.Subject{ID: id, Now: s.Clock(id).UTC().Truncate(time.Millisecond), Since: s.config.Since()}, since: since}
	if erasure, _ := s.log.Notices().Erasure(id); erasure.At.After(who.Since) {
		who.Since = erasure.At
	}
	if own == nil {
		return who, nil
	}
	if who.sources = []source{{identity: own, partition: p}}; len(own.Aliases()) > 0 {
		if who.sources, err = s.findOthers(ctx, who.sources[0], wanted); err != nil {
			return nil, err
		}
	}
	for _, source := range who.sources {
		who.Identities = append(who.Identities, source.identity)
	}
	return who, nil
}

// findOthers returns the sources of all of a person's ids, the account first.
func (s *Service) findOthers(ctx context.Context, own source, wanted need) ([]source, error) {
	met := append(make([]source, 0, 2), own)
	place := func(id string) int { return slices.IndexFunc(met, func(s source) bool { return s.identity.ID == id }) }
	ids, err := person.IDs(own.identity.ID, func(id string) (person.Ties, error) {
		if place(id) < 0 {
			other, err := s.sourceOf(ctx, id, wanted)
			if err != nil {
				return person.Ties{}, err
			}
			met = append(met, other)
		}
		return met[place(id)].identity.Ties, nil
	})
	sources := make([]source, len(ids))
	for i, id := range ids {
		sources[i] = met[place(id)]
	}
	return sources, err
}

// identityOn returns that of an id, or nil if it has none, or only one from before it was forgotten.
func (s *Service) identityOn(p *partition, id string) (*state.Identity, error) {
	identity, err := p.Identity(id)
	if identity == nil || identity.AfterErasure < (erasures{s.log.Notices()}).ErasedAt(id) {
		return nil, unreadable(err)
	}
	return identity, nil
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

// sourceOf finds an id's state at whichever learner has it.
func (s *Service) sourceOf(ctx context.Context, id string, wanted need) (source, error) {
	home := s.log.Home(id)
	for deadline := time.Now().Add(patience); ; {
		found, err := s.localSource(ctx, id)
		if errors.Is(err, errWithdrawn) && !s.holds(home) {
			found, err = s.remoteSource(ctx, id, wanted)
		}
		if err == nil && found.identity == nil {
			return source{identity: &state.Identity{ID: id}}, nil
		} else if err == nil {
			return found, nil
		}
		if time.Now().After(deadline) || pipeline.Sleep(ctx, 20*time.Millisecond) != nil {
			return source{}, busy("the learner for another id of this player is starting or catching up")
		}
	}
}

func (s *Service) localSource(ctx context.Context, id string) (found source, err error) {
	if found.partition = s.current(s.log.Home(id)); found.partition == nil {
		return found, errWithdrawn
	}
	if _, err = s.awaitWrites(ctx, found.partition, id); err == nil {
		found.identity, err = s.identityOn(found.partition, id)
	}
	return found, err
}

func (s *Service) remoteSource(ctx context.Context, id string, wanted need) (source, error) {
	query := url.Values{"id": {id}, "quests": {strconv.FormatBool(bool(wanted))}}
	data, err := s.peers.get(ctx, s.log.Home(id), "/peer/player?"+query.Encode())
	if len(data) == 0 || err != nil {
		return source{}, err
	}
	var whole state.Whole
	if err := whole.UnmarshalBinary(data); err != nil {
		return source{}, err
	}
	quests, err := whole.Quests()
	return source{identity: whole.Identity, quests: state.Quests(quests)}, err
}

// PeerPlayer gives another learner an id's state, or nothing if it has none.
func (s *Service) PeerPlayer(w http.ResponseWriter, r *http.Request) error {
	if err := s.peers.admit(r); err != nil {
		return err
	}
	found, err := s.localSource(r.Context(), r.URL.Query().Get("id"))
	if found.identity != nil && r.URL.Query().Get("quests") == "true" {
		_, found.quests, err = found.partition.Read(found.identity.ID)
		err = unreadable(err)
	}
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

// withPlayer passes use what directors know of the person, who must have been found with questsToo. use must keep nothing of it.
func (who *subject) withPlayer(use func(*player.Player) error) error {
	players, inOrder := make([]*player.Player, len(who.sources)), who.IDs()
	slices.Sort(inOrder)
	for _, id := range inOrder {
		i := slices.IndexFunc(who.sources, func(s source) bool { return s.identity.ID == id })
		if source := who.sources[i]; source.partition == nil {
			players[i] = new(player.Player)
			if err := source.quests.Restore(players[i]); err != nil {
				return unreadable(err)
			}
		} else {
			locked, unlock, err := source.partition.Lock(id)
			if err != nil {
				return unreadable(err)
			}
			defer unlock()
			players[i] = locked
		}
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
