package experiment

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/person"
)

// Reason says why a player is served what they are.
type Reason string

// Only Split is in the experiment. Winner is served the winner, Override what it names, OnRead what Split would be, and all the rest the control.
const (
	// Split was enrolled, now or earlier, and given a variant by the weights.
	Split Reason = "split"
	// Winner qualifies for an experiment that has been shipped.
	Winner Reason = "winner"
	// AwaitsRollout qualifies too, but the winner's rollout has not reached them.
	AwaitsRollout Reason = "rollout"
	// Override has an id that the config names, as a tester does.
	Override Reason = "override"
	// InHoldout is kept out of every experiment.
	InHoldout Reason = "holdout"
	// NotStarted and Over asked outside the experiment's dates.
	NotStarted Reason = "not_started"
	Over       Reason = "ended"
	// NotTargeted has a context that does not meet the condition.
	NotTargeted Reason = "when"
	// NoUnit has a context that lacks the field which the experiment assigns by.
	NoUnit Reason = "unit"
	// OutsideTraffic qualifies, but is not in the share that is enrolled.
	OutsideTraffic Reason = "traffic"
	// InLayer belongs to another experiment of the layer.
	InLayer Reason = "layer"
	// Stopped and Removed were enrolled in a variant that is no longer served.
	Stopped Reason = "stopped"
	Removed Reason = "removed"
	// NotYet would be enrolled by a call of the kind that the experiment names.
	NotYet Reason = "not_yet"
	// OnRead would be enrolled now, but the request only looks ahead.
	OnRead Reason = "on_read"
)

// Decision is what one player is served in one experiment.
type Decision struct {
	Experiment *Definition
	Variant    *Variant
	Reason     Reason
	// New is set if this enrols the player. It holds only once it has been logged.
	New bool
}

// Enrolled reports whether the player is in the experiment, and served their own variant.
func (d Decision) Enrolled() bool { return d.Reason == Split }

// Request is one player at one moment.
type Request struct {
	// Subject is the id that is hashed, which is the same for all of a person's ids.
	Subject string
	// IDs are all of those, with the one that asks first.
	IDs     []string
	Context person.Context
	Traits  person.Traits
	Now     time.Time
	History History
	// Enrol is the kind of call. If it is empty, nobody is enrolled.
	Enrol Enrol
	// Prefetch gives the player their variants, but enrols them only in the holdout, which no later call may reach.
	Prefetch bool
	// Shown, unless empty, is the variant that a Prefetch gave. The player is enrolled in it if it is still open.
	Shown string
}

// Outcome is the answer to a Request.
type Outcome struct {
	// Decisions has one for each experiment asked about, in order.
	Decisions []Decision
	// Enrolments are the decisions to log, the holdout's included.
	Enrolments []Decision
	// Flags has a value for each flag asked about, in order.
	Flags []FlagValue
}

// Evaluate decides what a player is served in some of the set's experiments and flags, each named once.
func (s *Set) Evaluate(r Request, experiments []*Definition, flags ...*Flag) (o Outcome) {
	o.Evaluate(s, r, experiments, flags)
	return o
}

// Evaluate makes o what [Set.Evaluate] returns, in the memory that o has.
func (o *Outcome) Evaluate(s *Set, r Request, experiments []*Definition, flags []*Flag) {
	if s.conceals {
		r.IDs = person.WithConcealed(r.IDs)
	}
	e := evaluation{Set: s, Request: r, answers: s.conditions.For(r.Context, r.Traits)}
	e.decideHoldout()
	o.Decisions, o.Flags = slices.Grow(o.Decisions[:0], len(experiments)), slices.Grow(o.Flags[:0], len(flags))
	for _, d := range experiments {
		o.Decisions = append(o.Decisions, e.decide(d))
	}
	for _, f := range flags {
		o.Flags = append(o.Flags, e.decideFlag(f))
	}
	o.Enrolments = e.enrolments
}

// Open reports whether a player with no history could be enrolled in a variant now.
func (s *Set) Open(experiment, variant, player string, context person.Context, now time.Time) bool {
	d := s.Find(experiment)
	if d == nil || !d.Variant(variant).open() {
		return false
	}
	return s.Evaluate(Request{Subject: player, Context: context, Now: now, Enrol: d.Enrol}, []*Definition{d}).Decisions[0].Enrolled()
}

type evaluation struct {
	*Set
	Request
	enrolments []Decision
	heldOut    bool
	answers    condition.Answers
	// next is the place in the History after the assignments that were last looked for.
	next int
}

// decideHoldout leaves out a player who is in a running experiment already. They
// must keep their variant, and to count them on one side only would bias the comparison.
func (e *evaluation) decideHoldout() {
	if e.holdout == nil {
		return
	}
	if earlier, _ := e.History.standing(HoldoutID, time.Time{}); earlier != nil {
		e.heldOut = earlier.Variant == HeldOut
	} else if !slices.ContainsFunc(e.all, e.runsWithPlayer) {
		decision := e.split(e.holdout)
		if e.heldOut = decision.Variant.Name == HeldOut; e.Enrol != "" {
			e.enrolments = append(e.enrolments, decision)
		}
	}
}

func (e *evaluation) runsWithPlayer(d *Definition) bool {
	earlier, _ := e.History.standing(d.ID, d.Start)
	return earlier != nil && d.StateAt(e.Now) == Running
}

// assignmentsIn returns the player's in one experiment. It need not search if experiments are asked about in order of id.
func (e *evaluation) assignmentsIn(d *Definition) History {
	h, from := e.History, e.next
	if from == len(h) || h[from].Experiment != d.ID {
		from = h.index(d.ID)
	}
	own := h[from:].leading(d.ID)
	e.next = from + len(own)
	return own
}

// runningIn returns the experiments of a layer that are running.
func (e *evaluation) runningIn(layer string) []*Definition {
	return slices.DeleteFunc(slices.Clone(e.layers[layer]), func(d *Definition) bool { return d.StateAt(e.Now) != Running })
}

func (e *evaluation) decide(d *Definition) Decision {
	control := func(reason Reason) Decision { return Decision{Experiment: d, Variant: &d.Variants[0], Reason: reason} }
	if name, ok := overrideOf(d.Overrides, &e.Request); ok {
		return Decision{Experiment: d, Variant: d.Variant(name), Reason: Override}
	}
	earlier, claim := e.assignmentsIn(d).standing(d.ID, d.Start)
	switch state := d.StateAt(e.Now); {
	case state == Scheduled:
		return control(NotStarted)
	case state == Ended:
		return control(Over)
	case state == Running && earlier != nil:
		switch variant := d.Variant(earlier.Variant); {
		case d.Layer != "" && e.History.FirstOf(e.runningIn(d.Layer)) != d:
			return control(InLayer)
		case d.Unit != "" && e.subjectOf(d) != "" && earlier.Source == Served:
			return e.serveUnit(d, earlier.Variant)
		case variant == nil:
			return control(Removed)
		case variant.Stopped:
			return control(Stopped)
		default:
			return Decision{Experiment: d, Variant: variant, Reason: Split}
		}
	case e.heldOut:
		return control(InHoldout)
	case earlier == nil && !e.qualifies(d):
		return control(NotTargeted)
	case state != Shipped && d.Unit != "" && e.subjectOf(d) == "":
		return control(NoUnit)
	case state == Shipped && (earlier == nil || earlier.Variant != d.Winner) && d.HeldBack > 0 && flagPoint(d.ID, 0, cmp.Or(e.subjectOf(d), e.Subject)) >= 1-d.HeldBack:
		return control(AwaitsRollout)
	case state == Shipped:
		return Decision{Experiment: d, Variant: d.Variant(d.Winner), Reason: Winner}
	}
	switch chosen := e.chooseInLayer(d); {
	case chosen == nil:
		return control(OutsideTraffic)
	case chosen != d:
		return control(InLayer)
	case e.Enrol != d.Enrol:
		return control(NotYet)
	}
	decision := e.split(d)
	if decision.Variant.Stopped { // only a unit's can be
		return control(Stopped)
	}
	shown := e.Shown
	if claim != nil {
		shown = claim.Variant
	}
	if shown != "" && d.Variant(shown).open() && d.Unit == "" {
		decision.Variant = d.Variant(shown)
	}
	if e.Prefetch {
		return Decision{Experiment: d, Variant: decision.Variant, Reason: OnRead}
	}
	e.enrolments = append(e.enrolments, decision)
	return decision
}

func (e *evaluation) split(d *Definition) Decision {
	weights := d.Weights()
	for i := 0; i < len(weights) && d.Unit != ""; i++ { // nothing remembers a unit's variant, so stopping one must move no other's units
		weights[i] = d.Variants[i].Weight
	}
	return Decision{Experiment: d, Variant: &d.Variants[abtest.Assign(d.ID, e.subjectOf(d), weights)], Reason: Split, New: true}
}

// subjectOf returns what is hashed for an experiment, which is nothing if the player lacks its unit.
func (e *evaluation) subjectOf(d *Definition) string {
	if d.Unit == "" {
		return e.Subject
	}
	if unit, has := e.Context[d.Unit]; has {
		return unit.String()
	}
	return ""
}

// serveUnit gives a player who is enrolled what the unit that they are now in gets. They go on counting under their first.
func (e *evaluation) serveUnit(d *Definition, earlier string) Decision {
	switch variant := e.split(d).Variant; {
	case variant.Name != earlier && trafficPoint(d.ID, e.subjectOf(d)) >= d.Traffic: // less traffic moves nobody out
		return Decision{Experiment: d, Variant: &d.Variants[0], Reason: OutsideTraffic}
	case variant.Stopped:
		return Decision{Experiment: d, Variant: &d.Variants[0], Reason: Stopped}
	default:
		return Decision{Experiment: d, Variant: variant, Reason: Split}
	}
}

func (e *evaluation) qualifies(d *Definition) bool { return e.answers.Holds(d.When) }

// chooseInLayer returns the experiment of d's layer that has the player or would take them, or nil.
// Each that they qualify for gets its traffic, scaled down if those add up to more than everyone.
func (e *evaluation) chooseInLayer(d *Definition) *Definition {
	open, total := []*Definition{d}, d.Traffic
	if d.Layer != "" {
		running := e.runningIn(d.Layer)
		if joined := e.History.FirstOf(running); joined != nil {
			return joined
		}
		open, total = nil, 0
		for _, other := range running {
			if e.qualifies(other) && (other.Unit == "" || e.subjectOf(other) != "") {
				open, total = append(open, other), total+other.Traffic
			}
		}
	}
	left := max(total, 1)
	for _, other := range open {
		if trafficPoint(other.ID, e.subjectOf(other))*left < other.Traffic {
			return other
		}
		left -= other.Traffic
	}
	return nil
}

// trafficPoint places a player in [0, 1), independently for each experiment and of their variant in it.
func trafficPoint(experiment, subject string) float64 {
	var buffer [128]byte
	sum := sha256.Sum256(append(append(append(buffer[:0], experiment...), 0), subject...))
	return float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
}

// ForBoard returns the experiments that a request for a board consults.
func (s *Set) ForBoard(board string) (experiments []*Definition) {
	for _, d := range s.all {
		if d.AppliesTo(board) && (d.Enrol == AtBoard || d.Directs()) {
			experiments = append(experiments, d)
		}
	}
	return experiments
}

// Director returns the director that decisions choose for a board, or "" for the usual one. An override comes first,
// then a running experiment that has the player, then the last winner, then the control of one that runs without them.
func (o Outcome) Director() (director string) {
	best := 0
	for _, d := range o.Decisions {
		rank := 1
		switch d.Reason {
		case Override:
			rank = 5
		case Split:
			rank = 4
		case Stopped:
			rank = 3
		case Winner, AwaitsRollout:
			rank = 2
		case NotStarted, Over, Removed:
			continue
		}
		if d.Experiment.Directs() && rank >= best {
			best, director = rank, d.Variant.Director
		}
	}
	return director
}

// Shown returns the experiment and variant that a board is labelled with: those that
// chose its director, or else the first that the player is in. They are empty if there is none.
func (o Outcome) Shown() (experiment, variant string) {
	for _, d := range o.Decisions {
		if d.Enrolled() && (experiment == "" || d.Experiment.Directs()) {
			experiment, variant = d.Experiment.ID, d.Variant.Name
		}
	}
	return experiment, variant
}
