package enrol

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// An Arm is a variant of an experiment, under one set of weights. Those who are in it share it.
type Arm struct {
	Experiment, Weights, Variant string
	// Until is when the experiment ended.
	Until int64
}

// An ArmFinder says which variants people count under in some experiments.
type ArmFinder struct {
	enrollers map[string]*Enroller
	arms      map[armSource]*Arm
	room      []Member
}

type armSource struct {
	experiment, variant string
	weights             *Weights
}

// NewArmFinder returns one that knows no experiment.
func NewArmFinder() *ArmFinder {
	return &ArmFinder{enrollers: map[string]*Enroller{}, arms: map[armSource]*Arm{}}
}

// Add makes an experiment known unless it had ended by some time, and reports whether it did.
func (f *ArmFinder) Add(d *Experiment, since int64) bool {
	e := NewEnroller(d, time.Time{}, false)
	if e.mates = nil; e.span.Until > since { // its layer's exposures may not have been read
		f.enrollers[d.ID] = e
	}
	return e.span.Until > since
}

// Append adds to a person's arms those of the known experiments that they have exposures in.
func (f *ArmFinder) Append(arms []*Arm, p *Person) []*Arm {
	for i := range p.Exposures {
		x := &p.Exposures[i]
		e := f.enrollers[x.Experiment]
		if e == nil || i > 0 && x.Experiment == p.Exposures[i-1].Experiment {
			continue
		}
		if f.room = e.Append(f.room[:0], p); len(f.room) == 0 || f.room[0].ExcludedBefore(e.span.Until) != "" {
			continue
		}
		source := armSource{x.Experiment, f.room[0].Variant, f.room[0].Weights}
		if f.arms[source] == nil {
			f.arms[source] = &Arm{source.experiment, fmt.Sprint(source.weights), source.variant, e.span.Until}
		}
		arms = append(arms, f.arms[source])
	}
	slices.SortFunc(arms, func(a, b *Arm) int { return cmp.Compare(a.Experiment, b.Experiment) })
	return arms
}
