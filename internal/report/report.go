// Package report answers "should we ship it?" for an experiment.
//
// ClickHouse reduces events to players, in the view player_totals; abtest compares
// the players; and the result is a Report, a plain value that its JSON mirrors.
// A comparison is variant against control. A figure that does not exist is nil,
// and Warnings says why. A View lays a report out, for every format.
package report

import (
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/display"
)

// Report is everything known about one experiment. The same events and options
// give the same JSON, whatever order the events came in.
type Report struct {
	Experiment string `json:"experiment"`
	Control    string `json:"control"`
	// ControlAssumed says that nothing marked any variant as the control, and the first by name stands in.
	ControlAssumed bool `json:"control_assumed,omitempty"`
	// Variants has the control first.
	Variants []string `json:"variants"`
	// Defined is false for an experiment that no config has had.
	Defined bool `json:"defined"`
	// State, Traffic and Winner are empty for such an experiment.
	State   experiment.State `json:"state,omitempty"`
	Traffic *float64         `json:"traffic,omitempty"`
	Winner  string           `json:"winner,omitempty"`
	// Days counts the whole days that it has had players, as far as the data reach and without its pauses.
	Days           int        `json:"days"`
	Start          *time.Time `json:"start,omitempty"`
	End            *time.Time `json:"end,omitempty"`
	PlannedPlayers int        `json:"planned_players"`
	From           *time.Time `json:"from,omitempty"`
	To             *time.Time `json:"to,omitempty"`
	Paired         bool       `json:"paired"`
	By             string     `json:"by,omitempty"`
	ComputedAt     time.Time  `json:"-"`

	Health  []Check `json:"health"`
	Verdict Verdict `json:"verdict"`

	Phases []Phase `json:"phases"`
	// Shipped is in the holdout's report. It lists the winners that everyone else is served, as "experiment: variant".
	Shipped []string `json:"shipped,omitempty"`

	// Players counts those who count, by variant.
	Players     map[string]int `json:"players"`
	Excluded    Excluded       `json:"excluded"`
	SampleRatio SampleRatio    `json:"sample_ratio"`
	// Orders counts a paired report's players by the variants that they played, as "a then b".
	Orders map[string]int `json:"orders,omitempty"`

	// MetricOrder lists Metrics for display: the primary, the guardrails, then the rest.
	MetricOrder []string           `json:"metric_order"`
	Metrics     map[string]*Metric `json:"metrics"`
	// QuestTypes is by quest type, then variant.
	QuestTypes map[string]map[string]*QuestType `json:"quest_types"`
	// Surveys is by question, then variant.
	Surveys map[string]map[string]*Survey `json:"surveys"`
	// Questions holds what the config says of the questions in Surveys.
	Questions map[string]Question `json:"questions"`
	// Feedback is by variant.
	Feedback map[string]*Feedback `json:"feedback"`
	// Fields lists what the players can be sliced by. SegmentsSummary says whether the slices in Segments differ.
	Fields          []string      `json:"fields"`
	Segments        []Segment     `json:"segments,omitempty"`
	SegmentsSummary string        `json:"segments_summary,omitempty"`
	Interactions    []Interaction `json:"interactions,omitempty"`

	Warnings []string `json:"warnings"`

	// playersNamed are the parts of warnings that have players' ids. They are not stored, so that forgetting a player is complete.
	playersNamed []string
	queries      queries
	// private says that it follows another config than the one in force.
	private bool
}

// Status is the result of a health check.
type Status string

// A check that has Failed withholds the verdict.
const (
	Passed Status = "ok"
	Warned Status = "warning"
	Failed Status = "failed"
)

// Check is one health check.
type Check struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Summary string `json:"summary"`
}

// Withheld is the outcome when the data cannot be trusted, there is nothing to judge,
// or nobody has said which way is better.
const Withheld abtest.Outcome = "withheld"

// Verdict is the answer for the whole experiment: better if any variant is, and
// worse if all are.
type Verdict struct {
	Outcome abtest.Outcome `json:"outcome"`
	// Headline is the first sentence of Summary.
	Headline string `json:"headline"`
	Summary  string `json:"summary"`
	// Winner is the better variant that gains most.
	Winner string `json:"winner,omitempty"`
	// Harmed lists the metrics and questions that any variant is shown to make worse.
	Harmed []string `json:"harmed"`
	// Provisional says that the experiment has only just ended, and events may still come in.
	Provisional bool `json:"provisional"`
	// MorePlayers is how many more would settle the variant that is shown to be ahead or, if none is, the first to be settled.
	MorePlayers *int     `json:"more_players"`
	Primary     string   `json:"primary"`
	Guardrails  []string `json:"guardrails"`
	MinDays     int      `json:"min_days,omitempty"`
	// Variants is empty when the data cannot be trusted or there is nothing to judge.
	Variants map[string]VariantVerdict `json:"variants"`

	// The sentences after the headline, as a View has them.
	findings, harms, caveats []display.Point
}

// VariantVerdict is the answer for one variant.
type VariantVerdict struct {
	Outcome abtest.Outcome `json:"outcome"`
	Reason  abtest.Reason  `json:"reason"`
	Summary string         `json:"summary"`
	// CI is the primary metric's Judged interval.
	CI          *abtest.Interval `json:"ci"`
	MorePlayers *int             `json:"more_players"`
	Harmed      []string         `json:"harmed"`
	// Guardrails is by metric.
	Guardrails map[string]GuardrailVerdict `json:"guardrails"`
	// Until is when the variant was stopped, removed or changed. Its comparison has no later events, on either side.
	Until *time.Time `json:"until,omitempty"`
}

// BeforeMinDays is the reason that a variant which would be better is still too early.
const BeforeMinDays abtest.Reason = "min_days"

// GuardrailVerdict is how one guardrail stands against its margin. Losses are shares of the control's value.
type GuardrailVerdict struct {
	Safety  abtest.Safety `json:"safety"`
	MaxLoss float64       `json:"max_loss"`
	// PossibleLoss is the largest that the interval has not ruled out.
	PossibleLoss *float64 `json:"possible_loss"`
	// MorePlayers is how many more would settle it.
	MorePlayers *int `json:"more_players"`
}

// Phase is a time in which the experiment had one state, traffic and split.
type Phase struct {
	// From is nil for a first phase with no start, and Until for a last phase with no end.
	From   *time.Time `json:"from"`
	Until  *time.Time `json:"until"`
	Paused bool       `json:"paused"`
	// Traffic is nil where the game assigns the players.
	Traffic *float64 `json:"traffic"`
	// Weights sums to 1.
	Weights map[string]float64 `json:"weights"`
	// Summary says what changed as it began.
	Summary string `json:"summary"`
}

// Interaction is a variant whose effect on the primary metric is shown to depend on a player's variant in another experiment.
type Interaction struct {
	Experiment string `json:"experiment"`
	Variant    string `json:"variant"`
	Summary    string `json:"summary"`
}

// Excluded counts the players who were left out. Staff who switched count as staff.
type Excluded struct {
	Switched int `json:"switched"`
	Staff    int `json:"staff"`
	// Listed players are those under excluded in the config.
	Listed int `json:"listed"`
	// Stray players were logged under a variant that the experiment did not have.
	Stray int `json:"stray"`
}

// SampleRatio tests the split of players against the weights.
type SampleRatio struct {
	ChiSquare *float64 `json:"chi_square"`
	DF        int      `json:"df"`
	P         *float64 `json:"p"`
	Mismatch  bool     `json:"mismatch"`
	// Expected is the number of players that the weights give each variant.
	Expected map[string]float64 `json:"expected"`
}

// QuestType is how one variant's players took to one type of quest.
type QuestType struct {
	Shown          int      `json:"shown"`
	Accepted       int      `json:"accepted"`
	Submitted      int      `json:"submitted"`
	AcceptanceRate *float64 `json:"acceptance_rate"`
	// Pooled compares the rate with the control's.
	Pooled *Effect `json:"pooled,omitempty"`
}

// Question is a survey question.
type Question struct {
	Text       string `json:"text"`
	AgreeIsBad bool   `json:"agree_is_bad"`
}

// Survey is one variant's answers to one question, and outside the control their test against it.
type Survey struct {
	N int `json:"n"`
	// Counts runs from 1, strongly disagree, to 5.
	Counts      [5]int       `json:"counts"`
	Median      *float64     `json:"median"`
	Mean        *float64     `json:"mean"`
	MannWhitney *MannWhitney `json:"mann_whitney,omitempty"`
	SignedRank  *SignedRank  `json:"signed_rank,omitempty"`
	Judged      *Judged      `json:"judged,omitempty"`
	// Favours names the variant or the control if its answers are the happier, at Holm's p < 0.05.
	Favours string `json:"favours,omitempty"`
}

// Feedback is what one variant's players wrote.
type Feedback struct {
	Total int `json:"total"`
	// Latest has the newest first, and at most MaxFeedback.
	Latest []Remark `json:"latest"`
}

// Remark is one piece of feedback, as the player wrote it.
type Remark struct {
	Player string    `json:"player"`
	Time   time.Time `json:"time"`
	Text   string    `json:"text"`
}

// Segment is the metrics of one slice of the players: those who had a value of a context
// field when they were assigned, or whose trait was then low (below 0.5), high or unknown.
type Segment struct {
	Name    string             `json:"name"`
	Players map[string]int     `json:"players"`
	Metrics map[string]*Metric `json:"metrics"`

	// description completes "Players whose platform is", and condition picks them in SQL.
	description, condition string
}
