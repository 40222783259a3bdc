package irl

import "fmt"

// Format is the latest version of the JSON form of a [Trained]. Version 2 added own
// weights, quitting and preferences. A model of the paper's protocol has none, and is version 1.
const (
	Format      = 2
	plainFormat = 1
)

// Result is the outcome of training.
type Result struct {
	Story        string    `json:"story"`
	StoryVersion string    `json:"story_version"`
	Intake       Intake    `json:"intake"`
	Models       []Trained `json:"models"`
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
	// Paper marks a model trained by the paper's protocol.
	Paper bool `json:"paper"`
	Model
	Stopped string `json:"stopped"` // why the search for weights ended

	// HeldOut is nil if the group has no traces to hold out.
	HeldOut *HeldOut `json:"held_out"`
	// Preferences are the weights that the traces establish, largest effect first. It is
	// empty if none is clear, and nil in version 1, whose weights were not tested.
	Preferences []Weight `json:"preferences,omitzero"`
	// Horizons are those that fit about as well as the model's. A preference holds at each.
	Horizons []int `json:"horizons,omitempty"`
	// Flow is counted from the group's traces. It keeps the busiest places and moves, and is nil in version 1.
	Flow *Flow `json:"flow,omitempty"`
	// Warnings are what a reader of this model alone must know.
	Warnings []string `json:"warnings,omitempty"`
	// Playthrough is the likeliest way to an ending or, in version 1, the greedy run.
	Playthrough Playthrough `json:"playthrough"`
	// Jaccard compares the plot points of Playthrough with each held-out trace or, for
	// the paper's protocol, with each trace. It is nil if the story has no plot points.
	Jaccard   *Summary  `json:"jaccard"`
	Baselines Baselines `json:"jaccard_baselines"`
	// TopWeights are the first preferences or, in version 1, the weights that move a choice most.
	TopWeights []Weight `json:"top_weights"`
	Sampled    Sampled  `json:"sampled"`
	// Convergence has an entry for each horizon and β that was tried.
	Convergence []Trial `json:"convergence"`

	heldOut []*Trace
}

// HeldOut is the likelihood of traces that played no part in training.
type HeldOut struct {
	Traces               int     `json:"traces"`
	Steps                int     `json:"steps"`
	LogLikelihoodPerStep float64 `json:"log_likelihood_per_step"`
	Uniform              float64 `json:"uniform"`
	// Baselines is nil in version 1.
	Baselines *Predictors `json:"baselines,omitempty"`
	// QuittingGain is how much better, in log-likelihood per step, the model
	// tells where players quit than one rate for all places does.
	QuittingGain float64 `json:"quitting_gain,omitempty"`
}

// Playthrough is one run of a model.
type Playthrough struct {
	Ending     *string  `json:"ending"` // nil if it reached none
	Steps      int      `json:"steps"`
	PlotPoints []string `json:"plot_points"` // in the order reached
	Start      string   `json:"start"`
	Actions    []Played `json:"actions"`
}

// Played is one action of a playthrough.
type Played struct {
	Command    string   `json:"command"`
	Place      string   `json:"place"` // where it led
	PlotPoints []string `json:"plot_points,omitempty"`
}

// Summary describes some Jaccard indexes.
type Summary struct {
	Mean   float64  `json:"mean"`
	SD     *float64 `json:"sd"` // nil for a single index
	Median float64  `json:"median"`
	Min    float64  `json:"min"`
	Max    float64  `json:"max"`
}

// Baselines are Jaccard indexes against the same traces as the model's. One that does not exist is nil.
type Baselines struct {
	Sampled      *Summary `json:"sampled"`       // the model's own sampled runs
	Random       *Summary `json:"random"`        // uniformly random play
	ShortestPath *Summary `json:"shortest_path"` // to the group's commonest ending
	Players      *Summary `json:"players"`       // the group's other players
}

// Weight is one weight of a model, in words.
type Weight struct {
	Feature string  `json:"feature"`
	Weight  float64 `json:"weight"`
	// CI is the interval of a preference's weight. It is 97.5% or wider, to allow for the number of features.
	CI [2]float64 `json:"ci,omitzero"`
	// Effect is the most that one action changes βQ through this feature.
	Effect float64 `json:"effect"`
	Words  string  `json:"words"`
}

// Sampled describes runs that draw each action from the model's policy.
type Sampled struct {
	Runs     int `json:"runs"`
	Limit    int `json:"limit"` // actions in a run
	Finished int `json:"finished"`
	// Endings and PlotPoints hold those that a player or a run reached, in the story's order.
	Endings    []Reach `json:"endings"`
	PlotPoints []Reach `json:"plot_points"`
	// Quits holds the places where most players or runs stopped short of an ending. Version 1 has none.
	Quits []Reach `json:"quits,omitzero"`
	// Stuck is where runs that reached no ending spent their last actions, commonest first.
	Stuck []Stuck `json:"stuck"`
}

// Reach is how often a plot point or an ending is reached, as shares.
type Reach struct {
	Name    string  `json:"name"`
	Players float64 `json:"players"` // of the group's traces that are over
	Model   float64 `json:"model"`   // of the sampled runs
}

// Stuck is a place where runs come to nothing.
type Stuck struct {
	Place string  `json:"place"`
	After string  `json:"after"` // the last plot point reached, or ""
	Share float64 `json:"share"` // of all sampled runs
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
	Jaccard *Summary `json:"jaccard,omitempty"`
}
