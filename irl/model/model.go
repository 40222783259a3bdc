// Package model says what a model of a story's players is. With s' = next(s, a), weights w and horizon h:
//
//	Q_d(s, a) = r(s, s') + γ V_{d-1}(s'),  V_0 = 0,  V_d(ending) = 0
//	π_d(a|s)  ∝ exp(β Q_d(s, a))
//	V_d(s)    = Σ_a π_d(a|s) Q_d(s, a)
//
// Where an action has several outcomes, Q is their mean. A trained model adds
// [OwnWeights] to βQ_h for what features cannot say, the chance of [Quitting], and perhaps [Goals].
package model

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// Reward says what an action is paid.
type Reward string

const (
	// StateReward is the paper's: r = w·φ(s'). Plot points keep paying and an
	// ending stops the pay, so it punishes finishing.
	StateReward Reward = "state"
	// ProgressReward pays for a change once: r = w·(φ(s') − φ(s)).
	ProgressReward Reward = "progress"
)

// Limits on a model.
const (
	MaxHorizon = 32
	MaxBeta    = 1e6
	maxWeight  = 1e12
)

// Planner is how a modelled player looks ahead.
type Planner struct {
	Horizon int     `json:"horizon"`
	Beta    float64 `json:"beta"`
	Gamma   float64 `json:"gamma"`
	Reward  Reward  `json:"reward"`
}

// Validate says which setting is out of range.
func (p Planner) Validate() error {
	switch {
	case p.Horizon < 1 || p.Horizon > MaxHorizon:
		return fmt.Errorf("horizon is %d: it must be from 1 to %d", p.Horizon, MaxHorizon)
	case !(p.Beta >= 0 && p.Beta <= MaxBeta):
		return fmt.Errorf("beta is %g: it must be from 0 to %g", p.Beta, MaxBeta)
	case !(p.Gamma >= 0 && p.Gamma <= 1):
		return fmt.Errorf("gamma is %g: it must be from 0 to 1", p.Gamma)
	case p.Reward != StateReward && p.Reward != ProgressReward:
		return fmt.Errorf("reward is %q: it must be %q or %q", p.Reward, StateReward, ProgressReward)
	}
	return nil
}

// Model is a planner and a reward function: all that is needed to play or to score.
type Model struct {
	Planner
	// Weights are by feature name. A feature that is left out weighs 0.
	Weights map[string]float64 `json:"weights"`
	// A plain model, such as the paper's, has neither of these.
	Own      *OwnWeights `json:"own_weights,omitempty"`
	Quitting *Quitting   `json:"quitting,omitempty"`
	// Conversations is nil unless the traces have jumps.
	Conversations *Conversations `json:"conversations,omitempty"`
	// Goals is nil unless they predict players better.
	Goals *Goals `json:"goals,omitempty"`
}

// Validate says which setting or weight is out of range.
func (m Model) Validate() error {
	return cmp.Or(checkWeights(m.Weights), m.Own.validate(), m.Quitting.validate(), m.Conversations.validate(), m.Goals.validate(), m.Planner.Validate())
}

func checkWeights(weights map[string]float64) error { return checkWithin(weights, maxWeight) }

func checkWithin(weights map[string]float64, limit float64) error {
	var wrong []string
	for name, w := range weights {
		if !(math.Abs(w) <= limit) {
			wrong = append(wrong, name)
		}
	}
	if len(wrong) == 0 {
		return nil
	}
	name := slices.Min(wrong)
	return fmt.Errorf("the weight of %q is %g: it must be within ±%g", name, weights[name], limit)
}

// Suits says why the model cannot play s.
func (m Model) Suits(s *story.Story) error { return cmp.Or(m.Validate(), m.Reward.Suits(s)) }

// Suits says why the reward cannot be used in s.
func (r Reward) Suits(s *story.Story) error {
	if r == StateReward && (s.Kind == story.Ink || s.Kind == story.Twine) {
		return fmt.Errorf("the features of %s stories are changes, which the %q reward cannot pay for: use the reward %q", s.Kind, r, ProgressReward)
	}
	return nil
}

// UnknownFeatures lists the weights that name no feature of s, and so have no effect.
func (m Model) UnknownFeatures(s *story.Story) []string {
	unknown := maps.Clone(m.Weights)
	for _, f := range s.Features {
		delete(unknown, f.Name)
	}
	return slices.Sorted(maps.Keys(unknown))
}

// Vector returns the weights in the order of a story's features.
func (m Model) Vector(s *story.Story) []float64 {
	w := make([]float64, len(s.Features))
	for i, f := range s.Features {
		w[i] = m.Weights[f.Name]
	}
	return w
}

// New returns a plain model, given weights in the order of a story's features.
func New(s *story.Story, p Planner, w []float64) Model {
	m := Model{Planner: p, Weights: make(map[string]float64, len(w))}
	for i, f := range s.Features {
		m.Weights[f.Name] = w[i]
	}
	return m
}

// Dot is the reward of some terms under the weights w.
func Dot(terms []story.Term, w []float64) float64 {
	sum := 0.0
	for _, t := range terms {
		sum += t.Value * w[t.Feature]
	}
	return sum
}
