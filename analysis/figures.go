package analysis

import (
	"time"

	"github.com/questlog/questlog/abtest"
)

// Every interval is at 95%.
const (
	alpha = 0.05
	level = 1 - alpha
)

// Metric is one measure of players, in every variant.
type Metric struct {
	Boolean bool `json:"boolean"`
	// Share marks a metric from 0 to 1, whose differences are in points.
	Share bool `json:"share"`
	// Directed is false if nobody has said which way is better.
	Directed      bool `json:"directed"`
	LowerIsBetter bool `json:"lower_is_better"`
	// Assumed says that it has a direction only by being named as a goal.
	Assumed bool `json:"-"`
	// OfQuests marks a built-in metric of those.
	OfQuests bool `json:"-"`
	// Ratio names the numerator and the denominator of a ratio, and Percentile is that of a percentile. The Mean of
	// each variant is then that figure of all its players, and the rest of its Summary is of each player's own.
	Ratio      []string `json:"ratio,omitempty"`
	Percentile float64  `json:"percentile,omitempty"`
	// Unreadable counts the events that were left out for want of a number, a rate or an answer to `where`.
	Unreadable int `json:"unreadable,omitempty"`
	// Cap is nil if the verdict capped no player's value.
	Cap *Capping `json:"cap,omitempty"`
	// Edges bounds the bins of each variant's Histogram, which has one fewer.
	// A bin holds its lower edge, and the outer bins hold what lies beyond them too.
	Edges    []float64           `json:"edges,omitempty"`
	Variants map[string]*Summary `json:"variants"`
	// Comparisons has every variant but the control.
	Comparisons map[string]*Comparison `json:"comparisons"`
	// OrderEffect tests each player's first variant against their second, in a paired report.
	OrderEffect *SignedRank `json:"order_effect,omitempty"`
}

// Capping is the limits that a verdict held a metric's values to. Every other figure is of the raw values.
type Capping struct {
	// Low is nil for a metric with no negative value.
	Low  *float64 `json:"low,omitempty"`
	High float64  `json:"high"`
	// Players counts all whose values were changed, and Raised those below Low.
	Players int `json:"players"`
	Raised  int `json:"raised,omitempty"`

	// Removed is the sum of what was cut off.
	Removed float64 `json:"-"`
}

// Summary describes the players of one variant who have a value.
type Summary struct {
	N      int      `json:"n"`
	Mean   *float64 `json:"mean"`
	Median *float64 `json:"median"`
	SD     *float64 `json:"sd"`
	Min    *float64 `json:"min"`
	Q1     *float64 `json:"q1"`
	Q3     *float64 `json:"q3"`
	Max    *float64 `json:"max"`
	Sum    float64  `json:"sum"`
	// Pooled is a rate over all the variant's quests, where Mean weighs players equally.
	Pooled    *float64 `json:"pooled,omitempty"`
	Histogram []int    `json:"histogram,omitempty"`
}

// Comparison is one variant against the control. A test that does not apply is
// left out of the JSON; a paired report has only SignedRank and AlwaysValid, and a ratio or a percentile only AlwaysValid.
type Comparison struct {
	// Difference is of the means, among players who were assigned under the same weights.
	// Paired, it is the mean over players who played both.
	Difference *float64   `json:"difference"`
	Judged     *Judged    `json:"judged"`
	PairMeans  *PairMeans `json:"pair_means,omitempty"`
	// TestsPoolPhases says that the weights changed, which only Difference, Judged, AlwaysValid and Timeline allow for.
	TestsPoolPhases bool           `json:"tests_pool_phases,omitempty"`
	MannWhitney     *MannWhitney   `json:"mann_whitney,omitempty"`
	Welch           *Welch         `json:"welch,omitempty"`
	Proportions     *Proportions   `json:"proportions,omitempty"`
	SignedRank      *SignedRank    `json:"signed_rank,omitempty"`
	HodgesLehmann   *HodgesLehmann `json:"hodges_lehmann,omitempty"`
	// Lift is the difference as a share of the control's mean.
	Lift        *Effect `json:"lift,omitempty"`
	AlwaysValid *Effect `json:"always_valid"`
	// Pooled compares Summary.Pooled, by the delta method.
	Pooled *Effect `json:"pooled,omitempty"`
	CUPED  *CUPED  `json:"cuped,omitempty"`
	// Timeline follows the primary metric and the guardrails as players joined.
	Timeline []Point `json:"timeline,omitempty"`
	// ByDay follows the primary metric by the days since assignment. Fades is nil unless the latest of those are shown to be worse.
	ByDay []Day   `json:"by_day,omitempty"`
	Fades *Fading `json:"fades,omitempty"`
	// SoFar is a guardrail among all players, while the window of some is open.
	SoFar *Judged `json:"so_far,omitempty"`
}

// Day is the difference in some Days since assignment, of which the first is 0, among the players who have had them. A sum is for each day.
type Day struct {
	Day        int             `json:"day"`
	Days       int             `json:"days"`
	Players    int             `json:"players"`
	Baseline   float64         `json:"baseline"`
	Difference float64         `json:"difference"`
	CI         abtest.Interval `json:"ci"`
}

// Fading is the difference from some day since assignment on. A sum is for each day.
type Fading struct {
	From int `json:"from_day"`
	*Judged
}

// Tail says that the players beyond a metric's cap went against the rest.
type Tail struct {
	// Capped is the difference with the cap, and Whole that without.
	Capped float64 `json:"capped"`
	Whole  float64 `json:"whole"`
	// Counted says that the cap was therefore lifted. One that the studio has set is not.
	Counted bool `json:"counted"`
}

// Judged is a difference as the verdict reads it: of capped values, by phase, and adjusted for what was
// known of each player where that helps. Its interval is the one that summaries, tables and charts quote.
type Judged struct {
	// Baseline is the control's mean on the same terms.
	Baseline *float64 `json:"baseline"`
	Estimate *float64 `json:"estimate"`
	// CI is always valid, and allows for the other comparisons that the report makes.
	CI *abtest.Interval `json:"ci"`
	// Lift and LiftCI are Estimate and CI as shares of Baseline.
	Lift   *float64         `json:"lift"`
	LiftCI *abtest.Interval `json:"lift_ci"`
	Change Change           `json:"change"`
	// VarianceReduction is the share of the variance that was taken out by players' earlier values, context and traits.
	VarianceReduction float64 `json:"variance_reduction,omitempty"`

	Tail *Tail `json:"tail,omitempty"`

	Evidence abtest.Evidence `json:"-"`
	Reading  abtest.Reading  `json:"-"`
	// spenders is set if the verdict rests on the metric, and it is spending.
	spenders *abtest.Spenders
}

// Change is what a Judged difference establishes.
type Change string

// The changes. Only a metric with no good direction is Higher or Lower.
const (
	Improved   Change = "better"
	Harmed     Change = "worse"
	Higher     Change = "higher"
	Lower      Change = "lower"
	Unclear    Change = "unclear"
	FewPlayers Change = "few_players"
	// Untrusted replaces any other once a health check has failed on the players.
	Untrusted Change = "withheld"
)

// PairMeans are the means of the players who have a value under both the variant and the control.
type PairMeans struct {
	Variant float64 `json:"variant"`
	Control float64 `json:"control"`
}

// Significance is a two-sided p-value, raw and adjusted over the metric's comparisons with the control in all slices.
type Significance struct {
	P    *float64 `json:"p"`
	Holm *float64 `json:"p_holm"`
}

// MannWhitney is R's wilcox.test(variant, control).
type MannWhitney struct {
	W *float64 `json:"w"`
	Significance
	Exact bool `json:"exact"`
}

// Welch is R's t.test(variant, control).
type Welch struct {
	T  *float64 `json:"t"`
	DF *float64 `json:"df"`
	SE *float64 `json:"se"`
	Significance
	CI *abtest.Interval `json:"ci"`
}

// Proportions is R's prop.test(correct = FALSE).
type Proportions struct {
	ChiSquare *float64 `json:"chi_square"`
	Significance
	CI *abtest.Interval `json:"ci"`
}

// SignedRank is R's wilcox.test(variant, control, paired = TRUE).
type SignedRank struct {
	V *float64 `json:"v"`
	Significance
	Exact bool `json:"exact"`
	Pairs int  `json:"pairs"`
	// VariantFirst counts the pairs in which the variant was played before the control.
	VariantFirst     int      `json:"variant_first"`
	MedianDifference *float64 `json:"median_difference"`
}

// HodgesLehmann is the median difference between a player of the variant and one of the control.
type HodgesLehmann struct {
	Estimate *float64         `json:"estimate"`
	CI       *abtest.Interval `json:"ci"`
}

// Effect is an estimate with its interval and p-value.
type Effect struct {
	Estimate *float64         `json:"estimate"`
	CI       *abtest.Interval `json:"ci"`
	P        *float64         `json:"p"`
}

// CUPED is Welch's test after taking out what each player's previous 14 days predict.
type CUPED struct {
	Effect
	Theta float64 `json:"theta"`
	// VarianceReduction is the share of the metric's variance that was taken out.
	VarianceReduction float64 `json:"variance_reduction"`
}

// Point is the Judged difference among the players who had joined by Time, from all their events to date.
type Point struct {
	Time       time.Time       `json:"time"`
	Players    int             `json:"players"`
	Difference float64         `json:"difference"`
	CI         abtest.Interval `json:"ci"`
}
