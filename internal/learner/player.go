package learner

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/quest"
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
		p.assignments = p.assignments.With(experiment.Assignment{
			Experiment: strings.Clone(e.Experiment), Variant: strings.Clone(e.Variant),
			Time: e.Time.UnixMilli(), Received: e.ReceivedAt.UnixMilli(), Weighted: len(e.Numbers) > 0,
		})
	case e.Type == events.Alias:
		alias := e.Alias()
		alias.Account, alias.Guest = strings.Clone(alias.Account), strings.Clone(alias.Guest)
		p.ties.Add(p.id, alias)
	case census == nil:
		p.bandit.Apply(bandit.FromEvent(e, cfg.MaxActive))
	default:
		census.Apply(&p.bandit, bandit.FromEvent(e, cfg.MaxActive))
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
	e := encoder(dst).text(p.id).number(p.afterErasure).number(int64(len(p.assignments)))
	for _, a := range p.assignments {
		e = e.text(a.Experiment).text(a.Variant).number(a.Time).number(a.Received - a.Time).boolean(a.Weighted)
	}
	aliases := p.aliases()
	e = e.number(int64(len(aliases)))
	for _, a := range aliases {
		e = e.text(a.Account).text(a.Guest).number(a.Received).number(a.Time)
	}
	state, _ := p.bandit.MarshalBinary() // it never fails
	return e.bytes(state)
}

// decodePlayer reads a stored form, and keeps no part of data.
func decodePlayer(data []byte) (*player, error) {
	d := decoder{data: data}
	p := &player{id: d.text(), afterErasure: d.number()}
	for n := d.number(); n > 0 && d.err == nil; n-- {
		a := experiment.Assignment{Experiment: d.text(), Variant: d.text(), Time: d.number()}
		a.Received, a.Weighted = a.Time+d.number(), d.number() != 0
		p.assignments = append(p.assignments, a)
	}
	for n := d.number(); n > 0 && d.err == nil; n-- {
		p.ties.Add(p.id, person.Alias{Account: d.text(), Guest: d.text(), Received: d.number(), Time: d.number()})
	}
	if state := d.bytes(); d.err == nil {
		d.err = p.bandit.UnmarshalBinary(state)
	}
	return p, d.err
}

// encoder appends numbers as varints, and text after its length.
type encoder []byte

func (e encoder) number(n int64) encoder { return binary.AppendVarint(e, n) }

func (e encoder) text(s string) encoder { return append(e.number(int64(len(s))), s...) }

func (e encoder) bytes(b []byte) encoder { return append(e.number(int64(len(b))), b...) }

func (e encoder) boolean(b bool) encoder {
	if b {
		return e.number(1)
	}
	return e.number(0)
}

var errCutShort = errors.New("stored state is cut short")

// decoder reads what an encoder wrote. After an error it returns zeros.
type decoder struct {
	data []byte
	err  error
}

func (d *decoder) number() int64 {
	value, n := binary.Varint(d.data)
	if n <= 0 {
		d.data, d.err = nil, errCutShort
		return 0
	}
	d.data = d.data[n:]
	return value
}

func (d *decoder) bytes() []byte {
	n := d.number()
	if n < 0 || n > int64(len(d.data)) {
		d.data, d.err = nil, errCutShort
		return nil
	}
	value := d.data[:n]
	d.data = d.data[n:]
	return value
}

func (d *decoder) text() string { return string(d.bytes()) }
