package metric

import (
	"errors"
	"fmt"
	"slices"
)

// A Step is one of a funnel's: an event of a type, of which a condition holds if it has one.
type Step struct{ Event, Where string }

// MaxSteps is the most that a funnel may have.
const MaxSteps = 50

// LeadIn is how long before a player's start they may have taken all but the last of a funnel's
// steps. The session in which a game asks for an assignment has begun already.
const LeadIn = Day

// NewFunnel returns the metric of some steps, in a set of its own. The error may be a *StepError.
func NewFunnel(steps []Step) (*Set, *Metric, error) {
	sources, err := newSteps(steps)
	s := &Set{byName: map[string]*Metric{}}
	return s, s.add(Metric{Name: "funnel", Kind: YesOrNo, Definition: Definition{Funnel: "funnel", Steps: steps}, steps: sources}), err
}

func newSteps(steps []Step) (sources []*eventSource, err error) {
	if len(steps) < 2 || len(steps) > MaxSteps {
		return nil, fmt.Errorf("a funnel needs from 2 to %d steps, and it has %d", MaxSteps, len(steps))
	}
	for i, step := range steps {
		if step.Event == "" {
			return nil, &StepError{i, "event", errors.New("it needs a type of event")}
		}
		source, key, err := newEventSource(&Metric{Definition: Definition{Event: step.Event, Where: step.Where}}, nil)
		if err != nil {
			return nil, &StepError{i, key, err}
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// A StepError says which of a funnel's steps is wrong, from 0, and in which of its keys.
type StepError struct {
	Step  int
	Key   string
	Cause error
}

func (e *StepError) Error() string { return fmt.Sprintf("step %d: %s: %v", e.Step+1, e.Key, e.Cause) }

// A Passage is how far a person came through a funnel.
type Passage struct {
	// Times has that of each step that they took, and lasts until the Measurer is next used. Session is that of the first.
	Times   []int64
	Session uint32
	// Flaws counts the events that might have been a step.
	Flaws map[Flaw]int
}

// Follow returns how far the person came, from their first time at the first step in a span. Until
// takes that time, and returns the one before which the other steps must be taken.
func (m *Measurer) Follow(funnel *Metric, first Span, until func(entered int64) int64) Passage {
	return m.follow(funnel, func(step int, _ uint32, time int64) bool {
		if step == 0 {
			return time >= first.From && time < first.Until
		}
		return time < until(m.stepTimes[0])
	})
}

// ofFunnel is whether the person took every step within a span of a window.
func (m *Measurer) ofFunnel(funnel *Metric, w *Window, span Span) Value {
	leadsIn := span.From == w.Start && !w.AnyAge
	p := m.follow(funnel, func(step int, session uint32, time int64) bool {
		inside := time >= span.From && time < span.Until && w.Covers(time, time)
		early := leadsIn && step < len(funnel.steps)-1 && time >= w.Start-LeadIn && time < w.Start
		return (inside || early) && w.owns(session, time)
	})
	return Value{Metric: funnel, Number: number(len(p.Times) == len(funnel.steps)), Boolean: true, Flaws: p.Flaws}
}

// follow takes for each step the earliest event that counts, and is not before the last step's. Events
// of one instant may be in any order, as many clocks give whole seconds, but none is taken for two steps.
func (m *Measurer) follow(funnel *Metric, counts func(step int, session uint32, time int64) bool) (p Passage) {
	m.stepTimes, m.stepEvents = m.stepTimes[:0], m.stepEvents[:0]
	for step, last := 0, int64(Beginning); step == len(m.stepTimes) && step < len(funnel.steps); step++ {
		r := &m.steps[funnel][step]
		events := r.turnTo(m.history)
		for i, _ := slices.BinarySearch(events.Times, last); i < len(events.Times); i++ {
			event := takenEvent{r.eventType, i}
			if !counts(step, events.Sessions[i], events.Times[i]) || slices.Contains(m.stepEvents, event) {
				continue
			}
			if d := r.decide(i); d.failure != "" {
				if p.Flaws == nil {
					p.Flaws = map[Flaw]int{}
				}
				p.Flaws[Flaw{Undecided, d.failure}]++
			} else if d.matches {
				if last = events.Times[i]; step == 0 {
					p.Session = events.Sessions[i]
				}
				m.stepTimes, m.stepEvents = append(m.stepTimes, last), append(m.stepEvents, event)
				break
			}
		}
	}
	p.Times = m.stepTimes
	return p
}

// takenEvent is one that has served as a step, by its place among those of its type.
type takenEvent struct {
	eventType string
	place     int
}
