package learner

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
)

// player is the fold of one player's events.
type player struct {
	id string
	// first is the offset of the first event folded, which tells state from before an erasure from state after it.
	first int64
	// assignments has the earliest for each experiment, oldest first.
	assignments []assignment
	bandit      bandit.Player
	// index is the player's place in state.order.
	index int
}

type assignment struct {
	experiment, variant unique.Handle[string]
	time                int64
}

// maxAssignments bounds a player's state. Only the running experiment's is ever read.
const maxAssignments = 16

func (p *player) assign(a assignment) {
	earlier := func(a, b assignment) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.experiment.Value(), b.experiment.Value()), cmp.Compare(a.variant.Value(), b.variant.Value()))
	}
	if i := slices.IndexFunc(p.assignments, func(old assignment) bool { return old.experiment == a.experiment }); i < 0 {
		p.assignments = append(p.assignments, a)
	} else if earlier(a, p.assignments[i]) < 0 {
		p.assignments[i] = a
	}
	slices.SortFunc(p.assignments, earlier)
	p.assignments = slices.Delete(p.assignments, 0, max(len(p.assignments)-maxAssignments, 0))
}

// variant returns the variant that the player was logged under, or "".
func (p *player) variant(experiment string) string {
	for _, a := range p.assignments {
		if a.experiment.Value() == experiment {
			return a.variant.Value()
		}
	}
	return ""
}

var kinds = map[events.Type]bandit.Kind{
	events.QuestProposal: bandit.Proposed,
	events.QuestAccept:   bandit.Accepted,
	events.QuestSubmit:   bandit.Submitted,
	events.QuestAbandon:  bandit.Abandoned,
	events.QuestExpire:   bandit.Expired,
}

// folds reports whether events of a type are part of a player's state.
func folds(t events.Type) bool { return t == events.Assignment || kinds[t] != 0 }

// BanditEvent returns an event as directors learn from it. Its Kind is zero if they do not.
func BanditEvent(e *events.Event) bandit.Event {
	b := bandit.Event{
		Kind: kinds[e.Type], Key: e.Key(), Time: e.Time.UnixMilli(), Received: e.ReceivedAt.UnixMilli(),
		Proposal: bandit.ProposalID(e.Proposal), Quest: bandit.QuestID(e.Quest),
		Held: convert[bandit.QuestID](e.Active), Director: e.Director, Propensity: e.Propensity,
	}
	if len(e.Quests) > 0 {
		b.Shown = make([]bandit.Offer, len(e.Quests))
		for i, q := range e.Quests {
			b.Shown[i] = bandit.Offer{Quest: bandit.QuestID(q.ID), Type: bandit.QuestType(q.Type)}
		}
	}
	return b
}

// convert keeps nil apart from empty, which means something else in every list of quests.
func convert[To, From ~string](from []From) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, s := range from {
		to[i] = To(s)
	}
	return to
}

// fold applies an event whose type folds. census may be nil.
func (p *player) fold(e *events.Event, rules bandit.Rules, census *bandit.Census) {
	switch {
	case e.Type == events.Assignment:
		p.assign(assignment{unique.Make(e.Experiment), unique.Make(e.Variant), e.Time.UnixMilli()})
	case census == nil:
		p.bandit.Apply(rules, BanditEvent(e))
	default:
		census.Apply(&p.bandit, rules, BanditEvent(e))
	}
}

// counted reports whether a player belongs in the census. Staff who are listed
// in the config can change at any time, so they are taken out when it is read.
func (p *player) counted() bool { return !strings.HasPrefix(p.id, config.StaffPrefix) }

// state is the players of one partition, folded up to an offset. One goroutine
// changes it, under mu, and a scout its horizon; requests and the snapshot writer read it.
type state struct {
	partition int
	epoch     int64
	rules     bandit.Rules

	mu      sync.RWMutex
	players map[string]*player
	order   []*player
	census  bandit.Census
	// next is the offset that the fold has reached, and advanced is closed when it or the horizon moves, or they stop.
	next     int64
	advanced chan struct{}
	horizon  horizon
	// required covers what earlier owners wrote, and fetched is when the log was last asked for more.
	required int64
	fetched  time.Time
	// frozen is set while a snapshot is being written.
	frozen *frozen

	// The rest belongs to the goroutine that folds.
	snapshots snapshotIndex
	// erasures counts those that have been applied.
	erasures int
}

func newState(partition int, epoch int64, rules bandit.Rules) *state {
	return &state{partition: partition, epoch: epoch, rules: rules, players: map[string]*player{}, advanced: make(chan struct{})}
}

// add brings in a player who was folded elsewhere. The caller holds mu, or has not shared s yet.
func (s *state) add(p *player) {
	p.index = len(s.order)
	s.players[p.id], s.order = p, append(s.order, p)
	if p.counted() {
		s.census.Add(&p.bandit)
	}
}

func (s *state) fold(e *events.Event, offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.players[e.Player]
	if p == nil {
		p = &player{id: strings.Clone(e.Player), first: offset}
		s.add(p)
	}
	if s.frozen != nil {
		s.frozen.keep(p)
	}
	if p.counted() {
		p.fold(e, s.rules, &s.census)
	} else {
		p.fold(e, s.rules, nil)
	}
}

// require makes requests wait until the fold has reached an offset.
func (s *state) require(offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.required = offset
}

func (s *state) advance(batch *pipeline.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next, s.fetched = batch.Next, batch.Asked
	s.horizon.extend(batch, s.next)
	s.wake()
}

// wake has those who wait for the fold look again. The caller holds mu.
func (s *state) wake() {
	close(s.advanced)
	s.advanced = make(chan struct{})
}

// erased reports whether p holds anything from before the player was forgotten.
func (p *player) erased(notices *pipeline.Notices) bool {
	erasure, ok := notices.Erasure(p.id)
	return ok && p.first < erasure.Offset
}

// erase drops the players who have been forgotten, and reports whether there were any.
func (s *state) erase(notices *pipeline.Notices) bool {
	s.erasures = notices.Erasures(s.partition)
	kept := slices.DeleteFunc(slices.Clone(s.order), func(p *player) bool { return p.erased(notices) })
	if len(kept) == len(s.order) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.players, s.order, s.census = make(map[string]*player, len(kept)), nil, bandit.Census{}
	for _, p := range kept {
		s.add(p)
	}
	return true
}

// population returns the sum over the players who are not staff, and how many players there are in all.
func (s *state) population(staff []config.ID) (*bandit.Population, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	population := s.census.Population()
	for _, id := range slices.Compact(slices.Sorted(slices.Values(staff))) {
		if p := s.players[string(id)]; p != nil && p.counted() {
			population.Remove(&p.bandit)
		}
	}
	return population, len(s.order)
}
