package sim

import "github.com/questlog/questlog/abtest"

// Estimate is a figure with its 95% interval.
type Estimate struct {
	Value float64    `json:"value"`
	CI    [2]float64 `json:"ci"`
}

// EstimateOf returns a ratio's estimate, or nil if there is too little to give an interval.
func EstimateOf(r *abtest.Ratio) *Estimate {
	e, interval, err := r.Estimate(0.95)
	if err != nil {
		return nil
	}
	return &Estimate{Value: e.Value, CI: interval}
}

// Share keeps an estimate, which may be nil, and its interval between 0 and 1.
func (e *Estimate) Share() *Estimate {
	if e != nil {
		*e = Estimate{min(max(e.Value, 0), 1), [2]float64{min(max(e.CI[0], 0), 1), min(max(e.CI[1], 0), 1)}}
	}
	return e
}
