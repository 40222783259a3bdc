// Package serve works out the learner's answers, and what must be logged before each is given. It does no I/O.
package serve

import (
	"crypto/rand"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/learner/state"
	"github.com/questlog/questlog/person"
)

// Subject is whoever a request is about, as it finds them. Each of their ids has a state of its own, and those are put together only to be read.
type Subject struct {
	// ID is the one that the request named.
	ID string
	// Identities has the account first. It is empty for an id that has no state.
	Identities []*state.Identity
	// Now is their time, as an event holds it. Since is when the config, and their state, last began anew.
	Now, Since time.Time
}

// IDs returns all of the person's.
func (s *Subject) IDs() (ids []string) {
	for _, identity := range s.Identities {
		ids = append(ids, identity.ID)
	}
	return ids
}

// Traits returns the latest value of each, under any of the person's ids.
func (s *Subject) Traits() person.Traits {
	var all person.Profile
	for _, identity := range s.Identities {
		if all == nil {
			all = identity.Profile
			continue
		}
		for _, trait := range identity.Profile {
			all = all.With(trait)
		}
	}
	return all.Traits()
}

// Request is what experiments are asked about the person.
func (s *Subject) Request(context person.Context, enrol experiment.Enrol) experiment.Request {
	r := experiment.Request{Subject: s.ID, IDs: []string{s.ID}, Context: context, Traits: s.Traits(), Now: s.Now, Enrol: enrol}
	if len(s.Identities) > 1 {
		// A person is placed by the id that played first, so that logging in does not draw them again.
		account, guest := s.Identities[0], s.Identities[1]
		if r.Subject, r.IDs = guest.ID, append(r.IDs, s.IDs()...); account.PlayedBefore(guest) {
			r.Subject = account.ID
		}
	}
	for _, identity := range s.Identities {
		r.History = r.History.Merge(identity.Assignments)
	}
	return r
}

// Write is the events that must be in the log before an answer is given. There are none if the log has them already.
type Write struct {
	Events []events.Draft
	// Exclusive is set if a write that the state did not yet have could contradict
	// this one, by answering the same request or by enrolling the player.
	Exclusive bool
}

// Enrolments returns the assignment events of an outcome.
func (s *Subject) Enrolments(outcome experiment.Outcome, session string, context person.Context) (drafts []events.Draft) {
	for _, decision := range outcome.Enrolments {
		d := decision.Experiment
		assigned := events.Draft{
			ID: rand.Text()[:16], Type: events.Assignment, Time: s.assignedAt(d), Player: s.ID, Session: session, Context: context,
			Experiment: d.ID, Variant: decision.Variant.Name, Weights: map[string]float64{},
		}
		for i, weight := range d.Weights() {
			assigned.Weights[d.Variants[i].Name] = weight
		}
		drafts = append(drafts, assigned)
	}
	return drafts
}

// assignedAt dates an assignment from the start of its second, so that what a game then sends in whole
// seconds does not seem to come before it. It never predates the config, the experiment or an erasure.
func (s *Subject) assignedAt(d *experiment.Definition) time.Time {
	if at := s.Now.Truncate(time.Second); s.Since.Before(at) && d.Start.Before(at) {
		return at
	}
	return s.Now
}
