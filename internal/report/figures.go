package report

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
	Boolean       bool `json:"boolean"`
	LowerIsBetter bool `json:"lower_is_better"`
	// Edges bounds the bins of each variant's Histogram, which has one fewer.
	// A bin holds its lower edge, and the outer bins hold what lies beyond them too.
	Edges    []float64           `json:"edges,omitempty"`
	Variants map[string]*Summary `json:"variants"`
	// Comparisons has every variant but the control.
	Comparisons map[string]*Comparison `json:"comparisons"`
	// OrderEffect tests each player's first variant against their second, in a paired report.
	OrderEffect *SignedRank `json:"order_effect,omitempty"`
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
// left out of the JSON; a paired report has only SignedRank and AlwaysValid.
type Comparison struct {
	// Difference is of the means; paired, it is the mean over players who played both.
	Difference    *float64       `json:"difference"`
	MannWhitney   *MannWhitney   `json:"mann_whitney,omitempty"`
	Welch         *Welch         `json:"welch,omitempty"`
	Proportions   *Proportions   `json:"proportions,omitempty"`
	SignedRank    *SignedRank    `json:"signed_rank,omitempty"`
	HodgesLehmann *HodgesLehmann `json:"hodges_lehmann,omitempty"`
	// Lift is the difference as a share of the control's mean.
	Lift        *Effect `json:"lift,omitempty"`
	AlwaysValid *Effect `json:"always_valid"`
	// Pooled compares Summary.Pooled, by the delta method.
	Pooled *Effect `json:"pooled,omitempty"`
	CUPED  *CUPED  `json:"cuped,omitempty"`
	// Timeline follows the primary metric and the guardrails as players joined.
	Timeline []Point `json:"timeline,omitempty"`
}

// Significance is a two-sided p-value, raw and adjusted over the metric's comparisons with the control.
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

// Point is the difference among the players who had joined by Time, from all
// their events to date, with its always-valid interval.
type Point struct {
	Time       time.Time       `json:"time"`
	Players    int             `json:"players"`
	Difference float64         `json:"difference"`
	CI         abtest.Interval `json:"ci"`
}
