// Package report answers "should we ship it?" for an experiment.
//
// ClickHouse reduces events to players, in the view player_totals; abtest compares
// the players; and the result is a Report, a plain value that its JSON mirrors.
// A comparison is variant against control. A figure that does not exist is nil,
// and Warnings says why.
package report

import (
	"time"

	"github.com/questlog/questlog/abtest"
)

// Report is everything known about one experiment. The same events and options
// give the same JSON, whatever order the events came in.
type Report struct {
	Experiment string `json:"experiment"`
	Control    string `json:"control"`
	// Variants has the control first.
	Variants []string `json:"variants"`
	// Defined is false for an experiment that no config has had.
	Defined        bool       `json:"defined"`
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
	Segments []Segment            `json:"segments,omitempty"`

	Warnings []string `json:"warnings"`

	// playersNamed is the part of a warning that has players' ids. It is not stored, so that forgetting them is complete.
	playersNamed string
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
	Summary string         `json:"summary"`
	// MorePlayers is the fewest more players with which some variant can expect a verdict.
	MorePlayers *int     `json:"more_players"`
	Primary     string   `json:"primary"`
	Guardrails  []string `json:"guardrails"`
	// Variants is empty when the data cannot be trusted or there is nothing to judge.
	Variants map[string]VariantVerdict `json:"variants"`
}

// VariantVerdict is the answer for one variant.
type VariantVerdict struct {
	Outcome abtest.Outcome `json:"outcome"`
	Reason  abtest.Reason  `json:"reason"`
	Summary string         `json:"summary"`
	// CI is the primary metric's always-valid interval, widened for the other variants and the guardrails.
	CI          *abtest.Interval `json:"ci"`
	MorePlayers *int             `json:"more_players"`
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

// Segment is the metrics of the players whose trait is low (below 0.5), high or unknown.
type Segment struct {
	Name    string             `json:"name"`
	Players map[string]int     `json:"players"`
	Metrics map[string]*Metric `json:"metrics"`
}
