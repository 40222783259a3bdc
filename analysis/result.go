package analysis

import (
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/experiment"
)

// Result is what a study finds, and what a report's JSON holds. A comparison is variant against control. A figure that does not exist
// is nil, and Warnings says why. The sentences that quote figures, such as the Verdict's Headline, are left for the caller to write.
// The same events and options give the same Result, whatever order the events came in.
type Result struct {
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

	// Players counts those who count, by variant.
	Players     map[string]int `json:"players"`
	Excluded    Excluded       `json:"excluded"`
	SampleRatio SampleRatio    `json:"sample_ratio"`
	// Unit is the context field that players were assigned by, if any, and Units counts its values by variant.
	Unit  string         `json:"unit,omitempty"`
	Units map[string]int `json:"units,omitempty"`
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
	// Fields lists what the players can be sliced by. SegmentsSummary says whether the slices in Segments differ.
	Fields          []string      `json:"fields"`
	Segments        []Segment     `json:"segments,omitempty"`
	SegmentsSummary string        `json:"segments_summary,omitempty"`
	Interactions    []Interaction `json:"interactions,omitempty"`
	Breakdowns      []Breakdown   `json:"breakdowns,omitempty"`
	// SegmentContrasts is by variant, and nil if the slices were not compared.
	SegmentContrasts map[string]Contrast `json:"-"`

	Warnings []string `json:"warnings"`

	Notes   `json:"-"`
	builder *builder
}

// Notes are what it takes, besides the figures, to put a Result into words.
type Notes struct {
	// Standing lists the variants that were judged, the best first.
	Standing []string
	// Splits are the weights that more than a few players were assigned under, in order of first use.
	Splits []Split
	// Remarks has, by variant, when each piece of feedback came, the newest first.
	Remarks map[string][]Remark
	// Unguarded lists the default guardrails that the game does not send.
	Unguarded []string
	// Apart marks the variants that are measured over other times than the control's own figures.
	Apart map[string]bool
	// PlayersNamed are the parts of warnings that have players' ids.
	PlayersNamed []string
	// Live says that the data reach until now, so that the Result changes as time goes by.
	Live bool
}

// A Split is the share of players that each variant was to have, from some time on. The time is zero for a table of players.
type Split struct {
	From   time.Time
	Shares map[string]float64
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

// Verdict is the answer for the whole experiment: better if any variant is, worse if
// all are, and no different once the rest are.
type Verdict struct {
	Outcome abtest.Outcome `json:"outcome"`
	// Headline is how Summary starts.
	Headline string `json:"headline"`
	Summary  string `json:"summary"`
	// Winner is the better variant that gains most.
	Winner string `json:"winner,omitempty"`
	// Harmed lists the metrics and questions that any variant is shown to make worse.
	Harmed []string `json:"harmed"`
	// Provisional says that the experiment has only just ended, and events may still come in.
	Provisional bool `json:"provisional"`
	// Forecast is for the variant that is shown to be ahead or, if none is, for the first to be settled. That one is Awaited.
	Forecast
	Awaited    string   `json:"-"`
	Primary    string   `json:"primary"`
	Lift       float64  `json:"lift"`
	Guardrails []string `json:"guardrails"`
	MinDays    int      `json:"min_days,omitempty"`
	// Variants is empty when the data cannot be trusted or there is nothing to judge.
	Variants map[string]*VariantVerdict `json:"variants"`
	// Withholding says why no variant could be judged, if none could.
	Withholding string `json:"-"`
}

// VariantVerdict is the answer for one variant.
type VariantVerdict struct {
	Outcome abtest.Outcome `json:"outcome"`
	Reason  abtest.Reason  `json:"reason"`
	Summary string         `json:"summary"`
	// CI is the primary metric's Judged interval.
	CI *abtest.Interval `json:"ci"`
	Forecast
	// Horizon is the primary metric's, and nil if it has none.
	Horizon *Horizon `json:"horizon"`
	// LikelyHarmed lists the verdict's metrics that are not settled, and that a test with one look would show to be worse, if only so far.
	Harmed       []string `json:"harmed"`
	LikelyHarmed []string `json:"likely_harmed"`
	// Guardrails is by metric.
	Guardrails map[string]GuardrailVerdict `json:"guardrails"`
	// Until is when the variant was stopped, removed or changed. Its comparison has no later events, on either side.
	Until *time.Time `json:"until,omitempty"`

	// Days is how long its comparison has had players.
	Days int `json:"-"`
}

// Horizon is the players, of a variant and the control, at which a metric's answer is due.
type Horizon struct {
	Players int `json:"players"`
	// Progress is the share of them that have come, and may be above 1.
	Progress float64 `json:"progress"`
}

// The reasons that a variant which would have a verdict is still too early.
const (
	BeforeMinDays abtest.Reason = "min_days"
	// Fades is for one whose latest days are shown to be worse.
	Fades abtest.Reason = "fades"
	// NumeratorDoubtful is for a ratio that gains while its numerator may have lost.
	NumeratorDoubtful abtest.Reason = "numerator_doubtful"
	// HarmedSoFar is for a gain while a guardrail that is safe among closed windows is likely to be breached among all.
	HarmedSoFar abtest.Reason = "harmed_so_far"
	// CapDoubtful is for one that is no different only for the default cap.
	CapDoubtful abtest.Reason = "cap_doubtful"
	// SpendersDoubtful is for a win that rests on spending, while large spenders who have not come yet could undo it.
	SpendersDoubtful abtest.Reason = "spenders_doubtful"
)

// GuardrailVerdict is how one guardrail stands against its margin. Losses are shares of the control's value.
type GuardrailVerdict struct {
	Safety abtest.Safety `json:"safety"`
	// MaxLoss is nil if the margin is an amount, and the control has none. Margin is in the metric's units.
	MaxLoss *float64 `json:"max_loss"`
	Margin  float64  `json:"margin"`
	// InPoints says that the margin was set as an amount, and EitherWay that a rise counts as a loss too.
	InPoints  bool `json:"in_points,omitempty"`
	EitherWay bool `json:"either_way,omitempty"`
	// PossibleLoss is the largest that the interval has not ruled out.
	PossibleLoss *float64 `json:"possible_loss"`
	// WorstCase is that in the metric's units.
	WorstCase float64 `json:"-"`
	Forecast
	Horizon *Horizon `json:"horizon"`
}

// Interaction is a variant whose effect on the primary metric is shown to depend on a player's variant in another experiment.
type Interaction struct {
	Experiment string `json:"experiment"`
	Variant    string `json:"variant"`
	Summary    string `json:"summary"`
	Contrast   `json:"-"`
}

// A Contrast is two sets of players among whom a variant is shown to do different things to the primary metric. The larger effect is first.
type Contrast struct {
	Among   [2]string
	Effects [2]float64
}

// Excluded counts the players who were left out. Staff who switched count as staff.
type Excluded struct {
	Switched int `json:"switched"`
	Staff    int `json:"staff"`
	// Overridden players had their variant chosen in the config.
	Overridden int `json:"override,omitempty"`
	// InLayer players count in another experiment of the layer, and the games of Unanswered ones never had their assignment.
	InLayer    int `json:"layer,omitempty"`
	Unanswered int `json:"unanswered,omitempty"`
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

	// Description completes "Players whose platform is".
	Description string `json:"-"`
	Slice       `json:"-"`
}
