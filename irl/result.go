package irl

import (
	"fmt"

	"github.com/questlog/questlog/irl/evaluate"
	"github.com/questlog/questlog/irl/fit"
	"github.com/questlog/questlog/irl/goal"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/trace"
)

// Uniform returns a model that picks any possible action alike, and quits as m does.
func (m Trained) Uniform() Trained {
	m.Planner, m.Weights, m.Own, m.Share = policy.Uniform.Planner, nil, nil, 1
	return m
}

// Format is the latest version of the JSON form of a [Trained]. Version 2 added own
// weights, quitting and preferences, and version 3 contrasts, conversations and goals. A model of the paper's protocol has none, and is version 1.
const (
	Format      = 3
	plainFormat = 1
)

// topWeights is the length of [Trained.TopWeights].
const topWeights = 10

// Result is the outcome of training.
type Result struct {
	Story        string       `json:"story"`
	StoryVersion string       `json:"story_version"`
	Intake       trace.Intake `json:"intake"`
	Models       []Trained    `json:"models"`
	// StylesLead says that the styles predict held-out players better than one model of all.
	StylesLead bool `json:"styles_lead"`
	// Untrained lists the groups that got no model.
	Untrained []Untrained `json:"untrained"`
	// Placements says which style each trace belongs to, when grouping by style.
	Placements []Placement `json:"placements,omitempty"`
	// Warnings name no player; Intake and Placements do.
	Warnings []string `json:"warnings"`
}

// Untrained is a group that got no model.
type Untrained struct {
	GroupBy GroupBy `json:"group_by"`
	Group   string  `json:"group"`
	Traces  int     `json:"traces"`
	Reason  string  `json:"reason"`
}

func (u Untrained) String() string {
	if u.Group == "" {
		return fmt.Sprintf("no models by %s: %s", u.GroupBy, u.Reason)
	}
	return fmt.Sprintf("no model of %s: %s", u.Group, u.Reason)
}

// Placement is the likeliest style of a trace.
type Placement struct {
	Player      string  `json:"player"`
	Trace       string  `json:"trace"`
	Style       string  `json:"style"`
	Probability float64 `json:"probability"`
}

// Trained is the model of one group, with all that is known of its quality.
type Trained struct {
	Format  int     `json:"format"`
	GroupBy GroupBy `json:"group_by"`
	Group   string  `json:"group"`
	About   string  `json:"about"` // the group in words
	Traces  int     `json:"traces"`
	Players int     `json:"players"`
	// Share is a style's prior probability, and 1 for any other model.
	Share float64 `json:"share"`
	// Behind marks the styles of a mixture that predicts held-out players clearly worse than one model of all does.
	Behind bool `json:"behind,omitempty"`
	// Paper marks a model trained by the paper's protocol.
	Paper bool `json:"paper"`
	model.Model
	Stopped string `json:"stopped"` // why the search for weights ended

	// HeldOut is nil if the group has no traces to hold out.
	HeldOut *HeldOut `json:"held_out"`
	// Preferences are the weights that the traces establish, largest effect first. It is
	// empty if none is clear, and nil in version 1, whose weights were not tested.
	Preferences []fit.Weight `json:"preferences,omitzero"`
	// Pursuits say what players are after and where they give it up, if the model has goals.
	Pursuits []goal.Pursuit `json:"pursuits,omitempty"`
	// Horizons are those that fit about as well as the model's. A preference holds at each.
	Horizons []int `json:"horizons,omitempty"`
	// Flow is counted from the group's traces. It keeps the busiest places and moves, and is nil in version 1.
	Flow *trace.Flow `json:"flow,omitempty"`
	// Warnings are what a reader of this model alone must know.
	Warnings []string `json:"warnings,omitempty"`
	// Playthrough is the likeliest way to an ending or, in version 1, the greedy run.
	Playthrough evaluate.Playthrough `json:"playthrough"`
	// Jaccard compares the plot points of Playthrough with each held-out trace or, for
	// the paper's protocol, with each trace. It is nil if the story has no plot points.
	Jaccard   *evaluate.Summary  `json:"jaccard"`
	Baselines evaluate.Baselines `json:"jaccard_baselines"`
	// TopWeights are the first preferences or, in version 1, the weights that move a choice most.
	TopWeights []fit.Weight     `json:"top_weights"`
	Sampled    evaluate.Sampled `json:"sampled"`
	// Convergence has an entry for each horizon and β that was tried.
	Convergence []Trial `json:"convergence"`

	heldOut []*trace.Trace
}

// HeldOut is the likelihood of traces that played no part in training.
type HeldOut struct {
	Traces               int     `json:"traces"`
	Steps                int     `json:"steps"`
	LogLikelihoodPerStep float64 `json:"log_likelihood_per_step"`
	Uniform              float64 `json:"uniform"`
	// Baselines is nil in version 1.
	Baselines *fit.Predictors `json:"baselines,omitempty"`
	// QuittingGain is how much better, in log-likelihood per step, the model
	// tells where players quit than one rate for all places does.
	QuittingGain float64 `json:"quitting_gain,omitempty"`
}

// Trial is the fit at one horizon and β.
type Trial struct {
	Horizon int     `json:"horizon"`
	Beta    float64 `json:"beta"`
	// Curve is the training log-likelihood per step, at the start and after each iteration.
	Curve []float64 `json:"curve"`
	// Validation is the log-likelihood per step on validation players; nil in the paper's protocol.
	Validation *float64 `json:"validation"`
	// Ending is what the greedy run reached, or nil.
	Ending *string `json:"ending"`
	// Jaccard is the greedy run against each trace, in the paper's protocol only.
	Jaccard *evaluate.Summary `json:"jaccard,omitempty"`
}
