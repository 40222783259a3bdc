package learner

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/bandit"
	directed "github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/quest"
	"github.com/questlog/questlog/wire"
)

// player is the fold of the events of one id.
type player struct {
	id string
	// afterErasure is the time of the id's last erasure before this state was begun, or 0.
	afterErasure int64
	assignments  experiment.History
	ties         person.Ties
	bandit       bandit.Player
}

func newPlayer(id string, notices *pipeline.Notices) *player {
	p := &player{id: strings.Clone(id)}
	if erasure, ok := notices.Erasure(id); ok {
		p.afterErasure = erasure.At.UnixNano()
	}
	return p
}

// erased reports whether p holds anything from before the player was forgotten.
func (p *player) erased(notices *pipeline.Notices) bool {
	erasure, ok := notices.Erasure(p.id)
	return ok && p.afterErasure < erasure.At.UnixNano()
}

// folds reports whether events of a type are part of a player's state.
func folds(t events.Type) bool {
	return t == events.Assignment || t == events.Alias || quest.KindOf(t) != 0
}

// fold applies an event whose type folds. census is nil for a player who is no part of the population.
// Text is cloned, as an event's would keep all of its JSON in memory.
func (p *player) fold(e *events.Event, cfg *config.Config, census *bandit.Census) {
	switch {
	case e.Type == events.Assignment:
		p.assignments = p.assignments.With(experiment.AssignmentOf(e))
	case e.Type == events.Alias:
		alias := e.Alias()
		alias.Account, alias.Guest = strings.Clone(alias.Account), strings.Clone(alias.Guest)
		p.ties.Add(p.id, alias)
	case census == nil:
		p.bandit.Apply(directed.FromEvent(e, cfg.MaxActive))
	default:
		census.Apply(&p.bandit, directed.FromEvent(e, cfg.MaxActive))
	}
}

// aliases lists those that the player's ties hold.
func (p *player) aliases() []person.Alias {
	if p.ties.AsGuest == nil {
		return p.ties.AsAccount
	}
	return append(slices.Clip(p.ties.AsAccount), *p.ties.AsGuest)
}

// appendTo appends a player's stored form, whose version is stateVersion.
func (p *player) appendTo(dst []byte) []byte {
	w := wire.Writer{Data: dst}
	w.Text(p.id)
	w.Int(p.afterErasure)
	w.Count(len(p.assignments))
	for _, a := range p.assignments {
		w.Text(a.Experiment)
		w.Text(a.Variant)
		w.Int(a.Time)
		w.Int(a.Received - a.Time)
		w.Count(int(a.Source))
	}
	aliases := p.aliases()
	w.Count(len(aliases))
	for _, a := range aliases {
		w.Text(a.Account)
		w.Text(a.Guest)
		w.Int(a.Received)
		w.Int(a.Time)
	}
	data, _ := p.bandit.MarshalBinary() // it never fails
	return append(w.Data, data...)
}

// decodePlayer reads a stored form, and keeps no part of data.
func decodePlayer(data []byte) (*player, error) {
	r := wire.NewReader(string(data))
	p := &player{id: r.Text(), afterErasure: r.Int()}
	for n := r.Len(); n > 0 && !r.Failed(); n-- {
		a := experiment.Assignment{Experiment: r.Text(), Variant: r.Text(), Time: r.Int()}
		a.Received, a.Source = a.Time+r.Int(), experiment.Source(r.Count(int(experiment.Claimed)))
		p.assignments = append(p.assignments, a)
	}
	for n := r.Len(); n > 0 && !r.Failed(); n-- {
		p.ties.Add(p.id, person.Alias{Account: r.Text(), Guest: r.Text(), Received: r.Int(), Time: r.Int()})
	}
	if r.Failed() {
		return nil, wire.ErrDamaged
	}
	return p, p.bandit.UnmarshalBinary(data[len(data)-len(r.Rest()):])
}
