package learner

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/questlog/questlog/bandit"
	directed "github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
)

// subject is whoever a request is about: the states of all their ids. Each id's state
// is a fold of its own events on its own partition, and they are put together only to be read.
type subject struct {
	// id is the one that the request named.
	id string
	// players has the account first. It is empty for an id that has no state.
	players []*player
	// since is an offset below which the state of id has all of its conditional writes.
	since int64
}

func (w *subject) ids() (ids []string) {
	for _, p := range w.players {
		ids = append(ids, p.id)
	}
	return ids
}

// hashed is the id by which experiments place the person. It is their first guest's, so that logging in changes nothing.
func (w *subject) hashed() string {
	if len(w.players) > 1 {
		return w.players[1].id
	}
	return w.id
}

func (w *subject) assignments() (all experiment.History) {
	if len(w.players) == 1 {
		return w.players[0].assignments
	}
	for _, p := range w.players {
		for _, a := range p.assignments {
			all = all.With(a)
		}
	}
	return all
}

// bandit returns what directors know of the person.
func (w *subject) bandit() *bandit.Player {
	states := make([]*bandit.Player, len(w.players))
	for i, p := range w.players {
		states[i] = &p.bandit
	}
	return directed.Merge(states...)
}

// request is what experiments are asked about the person.
func (w *subject) request(context person.Context, now time.Time, enrol experiment.Enrol) experiment.Request {
	ids := []string{w.id}
	if len(w.players) > 1 {
		ids = append(ids, w.ids()...)
	}
	return experiment.Request{Subject: w.hashed(), IDs: ids, Context: context, Now: now, History: w.assignments(), Enrol: enrol}
}

// withSubject passes use the person who goes by an id of the state's partition, with all that is known to
// have been logged for them. use may be called under the state's lock, and must keep nothing of the subject.
func (s *Service) withSubject(ctx context.Context, state *state, id string, use func(*subject) error) error {
	var own []byte
	who := subject{id: id}
	err := s.withPlayer(ctx, state, id, func(p *player) error {
		if who.since = state.caughtUpOffset(id); p == nil {
			return use(&who)
		}
		if len(p.aliases()) == 0 {
			who.players = []*player{p}
			return use(&who)
		}
		own = p.appendTo(nil)
		return nil
	})
	if err != nil || own == nil {
		return err
	}

	players := map[string]*player{}
	ids, err := person.IDs(id, func(other string) (person.Ties, error) {
		if players[other] == nil {
			data, err := own, error(nil)
			if other != id {
				data, err = s.fetchPlayer(ctx, other)
			}
			if players[other] = (&player{id: other}); err == nil && len(data) > 0 {
				players[other], err = decodePlayer(data)
			}
			if err != nil {
				return person.Ties{}, err
			}
		}
		return players[other].ties, nil
	})
	if err != nil {
		return err
	}
	who.players = slices.Grow(who.players, len(ids))
	for _, id := range ids {
		who.players = append(who.players, players[id])
	}
	return use(&who)
}

// withPlayer calls use, under the state's lock, with the state of one id or nil.
func (s *Service) withPlayer(ctx context.Context, state *state, id string, use func(*player) error) error {
	if err := s.awaitWrites(ctx, state, id); err != nil {
		return err
	}
	state.mu.RLock()
	defer state.mu.RUnlock()
	p, err := state.player(id)
	switch {
	case errors.Is(err, errWithdrawn):
		return err
	case err != nil:
		return busy("the learner is restoring this player's state")
	case p != nil && p.erased(s.log.Notices()):
		p = nil
	}
	return use(p)
}

// fetchPlayer returns the stored form of an id's state from whichever learner has it, or nothing if there is none.
func (s *Service) fetchPlayer(ctx context.Context, id string) ([]byte, error) {
	home := s.log.Home(id)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		data, err := s.encodePlayer(ctx, id)
		if errors.Is(err, errWithdrawn) && !s.holds(home) {
			data, err = s.peers.get(ctx, home, "/peer/player?id="+url.QueryEscape(id))
		}
		if err == nil {
			return data, nil
		}
		if pipeline.Sleep(ctx, 20*time.Millisecond) != nil {
			break
		}
	}
	return nil, busy("the learner for another id of this player is starting or catching up")
}

func (s *Service) encodePlayer(ctx context.Context, id string) (data []byte, err error) {
	state := s.current(s.log.Home(id))
	if state == nil {
		return nil, errWithdrawn
	}
	err = s.withPlayer(ctx, state, id, func(p *player) error {
		if p != nil {
			data = p.appendTo(nil)
		}
		return nil
	})
	return data, err
}

// PeerPlayer gives another learner the stored form of an id's state.
func (s *Service) PeerPlayer(w http.ResponseWriter, r *http.Request) error {
	if err := s.peers.admit(r); err != nil {
		return err
	}
	data, err := s.encodePlayer(r.Context(), r.URL.Query().Get("id"))
	if errors.Is(err, errWithdrawn) {
		return busy("this learner does not serve that player")
	}
	if err == nil {
		_, _ = w.Write(data) // the peer has gone
	}
	return err
}
