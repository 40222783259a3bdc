package goal

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// regression has series of rows. A row's outcome rests on its own controls, and on the inputs of
// itself and of all the rows before it in its series, which count for less by a factor of decay with each row.
type regression struct {
	// groups has the prior's group for each column. The first lasting columns are inputs, and the rest controls.
	groups  []group
	lasting int

	// entries has each row's inputs, and then its controls.
	entries []entry
	rows    []row
	// ends has the row after the last of each series.
	ends []int

	placeOf []int
}

type entry struct {
	column int
	x      float64
}

type row struct {
	inputs, controls, end int // places in entries
	// counted is set if its outcome is known.
	counted bool
}

func (r *regression) addRow(inputs []entry, counted bool, controls ...entry) {
	if r.placeOf == nil {
		r.placeOf = slices.Repeat([]int{-1}, len(r.groups))
	}
	first := len(r.entries)
	for _, e := range inputs {
		if at := r.placeOf[e.column]; at >= first {
			r.entries[at].x += e.x
		} else {
			r.placeOf[e.column], r.entries = len(r.entries), append(r.entries, e)
		}
	}
	r.rows = append(r.rows, row{first, len(r.entries), len(r.entries) + len(controls), counted})
	r.entries = append(r.entries, controls...)
}

func (r *regression) endSeries() { r.ends = append(r.ends, len(r.rows)) }

func dot(entries []entry, weights []float64) (sum float64) {
	for _, e := range entries {
		sum += e.x * weights[e.column]
	}
	return sum
}

// accumulate sets sums to each row's value plus decay times the sum before it.
func (r *regression) accumulate(sums, values []float64, decay float64) {
	start := 0
	for _, end := range r.ends {
		sum := 0.0
		for i := start; i < end; i++ {
			sum = decay*sum + values[i]
			sums[i] = sum
		}
		start = end
	}
}

// gradient returns the sum of each row's features times its residual.
func (r *regression) gradient(residuals []float64, decay float64) []float64 {
	gradient, start := make([]float64, len(r.groups)), 0
	for _, end := range r.ends {
		later := 0.0
		for i := end - 1; i >= start; i-- {
			row := r.rows[i]
			later = decay*later + residuals[i]
			for _, e := range r.entries[row.inputs:row.controls] {
				gradient[e.column] += later * e.x
			}
			for _, e := range r.entries[row.controls:row.end] {
				gradient[e.column] += residuals[i] * e.x
			}
		}
		start = end
	}
	return gradient
}

// information returns Σ w·x·xᵀ over the rows. With u for a row's inputs, that is Σ u·gᵀ, where g sums w·x over
// the row and those after it, with decay. So a row costs its few inputs times the columns, and not the columns squared.
func (r *regression) information(w []float64, decay float64) *mat.SymDense {
	n, start := len(r.groups), 0
	upper, g := make([]float64, n*n), make([]float64, n)
	var xs []float64
	for _, end := range r.ends {
		xs = slices.Grow(xs[:0], (end-start)*n)[:(end-start)*n]
		x := func(i int) []float64 { return xs[(i-start)*n:][:n] }
		for i := start; i < end; i++ {
			features := x(i)
			if i > start {
				floats.ScaleTo(features[:r.lasting], decay, x(i - 1)[:r.lasting])
				clear(features[r.lasting:])
			} else {
				clear(features)
			}
			for _, e := range r.entries[r.rows[i].inputs:r.rows[i].end] {
				features[e.column] += e.x
			}
		}
		clear(g)
		for i := end - 1; i >= start; i-- {
			row := r.rows[i]
			floats.Scale(decay, g)
			floats.AddScaled(g, w[i], x(i))
			for _, e := range r.entries[row.inputs:row.controls] {
				floats.AddScaled(upper[e.column*n+e.column:(e.column+1)*n], e.x, g[e.column:])
			}
			controls := r.entries[row.controls:row.end]
			for j, a := range controls {
				for _, b := range controls[j:] {
					upper[a.column*n+b.column] += w[i] * a.x * b.x
				}
			}
		}
		start = end
	}
	return mat.NewSymDense(n, upper)
}

// A family is the distribution of an outcome, given the sum of its weights.
type family interface {
	// at returns the slope and the negated curvature of the log-likelihood of outcome y at that sum, and the log-likelihood.
	at(sum, y float64) (slope, curvature, logLikelihood float64)
}

// yesOrNo is for an outcome of 0 or 1, whose log-odds are the sum.
type yesOrNo struct{}

func (yesOrNo) at(sum, y float64) (slope, curvature, logLikelihood float64) {
	p := 1 / (1 + math.Exp(-min(max(sum, -30), 30)))
	return y - p, p * (1 - p), math.Log(y*p + (1-y)*(1-p))
}

// amount is for an outcome whose mean is the sum, and whose variance is 1/precision.
type amount struct{ precision float64 }

func (a amount) at(sum, y float64) (slope, curvature, logLikelihood float64) {
	return a.precision * (y - sum), a.precision, -a.precision * (y - sum) * (y - sum) / 2
}
