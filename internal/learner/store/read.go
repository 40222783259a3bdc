package store

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/questlog/questlog/internal/learner/state"
)

// changes returns copies of what the store may lack of an id, the earlier first.
func (p *Partition) changes(id string) (changes [2]change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range [...]*change{p.unsaved[id], p.buffer[id]} {
		if c != nil {
			changes[i] = *c
		}
	}
	return changes
}

// identity is Identity without the cache.
func (p *Partition) identity(id string) (*state.Identity, error) {
	changes := p.changes(id)
	for _, c := range slices.Backward(changes[:]) {
		if c.replaces {
			return c.identity, nil
		}
	}
	identity, err := p.IdentityOf(KeyOf(id))
	for _, c := range changes {
		if identity == nil {
			identity = c.identity
		}
	}
	return identity, err
}

// Read returns an id's state as it is stored, and leaves the cache alone. The identity is nil if there is none.
func (p *Partition) Read(id string) (*state.Identity, state.Quests, error) {
	identity, err := p.identity(id)
	if identity == nil || err != nil {
		return nil, "", err
	}
	quests, err := p.quests(id)
	return identity, quests, err
}

func (p *Partition) quests(id string) (state.Quests, error) {
	changes := p.changes(id)
	stored, err := p.get(KeyOf(id).of(questsPart))
	quests := state.Quests(stored)
	if len(changes[0].tail)+len(changes[1].tail) == 0 {
		return quests, err
	}
	// A save may have ended in between.
	_, later, _ := state.Quests(string(changes[0].tail) + string(changes[1].tail)).Cut(quests.Outline().Next)
	return quests + later, err
}

// ErrStop ends Each early, without a fault.
var ErrStop = errors.New("stop")

// Each passes visit the saved players who have quest events, in the order of their keys, which is as good as random.
func (p *Partition) Each(visit func(Key, state.Quests) error) error {
	for r := range byte(Ranges) {
		err := p.scan([]byte{r, questsPart}, []byte{r, questsPart + 1}, func(entries *pebble.Iterator) error {
			for entries.First(); entries.Valid(); entries.Next() {
				if err := visit(Key(entries.Key()[2:]), state.Quests(entries.Value())); err != nil {
					return err
				}
			}
			return nil
		})
		if errors.Is(err, ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}
