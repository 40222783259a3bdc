package lookahead

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/questlog/questlog/irl/internal/parallel"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
)

const (
	// slopeStep is the change in βQ by which a slope is measured.
	slopeStep = 1e-5
	// partsAtOnce bounds the slopes that are held in memory.
	partsAtOnce = 64
)

// Information returns the Fisher information of some features, and each trace's
// gradient in them, with weights measured as for the prior.
func (s *Sample) Information(ctx context.Context, p model.Planner, w []float64, features []int) (*mat.SymDense, *mat.Dense, error) {
	information, gradients := mat.NewSymDense(len(features), nil), mat.NewDense(len(s.Members), len(features), nil)
	unit := s.Units(p)
	for shares := range slices.Chunk(s.shares, partsAtOnce) {
		found := make([]slopes, len(shares))
		err := parallel.Do(ctx, s.Workers, len(shares), func(worker, i int) error {
			found[i] = s.sweeps[worker].slopes(&shares[i], p, w, unit, features)
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
		for i, f := range found {
			for a, first := range f.columns {
				for b, second := range f.columns[:a+1] {
					information.SetSym(first, second, information.At(first, second)+f.information.At(a, b))
				}
			}
			for j, c := range shares[i].choices {
				gradient := gradients.RawRowView(int(c.trace))
				for a, column := range f.columns {
					gradient[column] += f.byChoice[j][a]
				}
			}
		}
	}
	return information, gradients, nil
}

// slopes is what one part adds to the information.
type slopes struct {
	columns     []int       // indexes into the features asked for: those that occur in the part
	byChoice    [][]float64 // the gradient of ln π
	information mat.SymDense
}

// slopes measures how ln π of each action at each root moves with each weight, by a forward pass for each.
func (s *sweep) slopes(of *share, p model.Planner, w, unit []float64, features []int) (found slopes) {
	occurs := make([]bool, len(w))
	starts := of.part.labelStart
	for _, terms := range [][]story.Term{of.part.change(idleLabel), of.part.terms[starts[of.part.labelsFrom(p)]:starts[of.part.needed[p.Horizon-1]]]} {
		for _, t := range terms {
			occurs[t.Feature] = true
		}
	}
	for column, feature := range features {
		if occurs[feature] {
			found.columns = append(found.columns, column)
		}
	}
	if len(found.columns) == 0 {
		return found
	}
	visits := make([]float64, len(of.part.roots))
	for _, c := range of.choices {
		visits[c.root] += c.weight
	}
	// A root has a row for its self-loops, then one for each edge.
	row := func(root, edge int32) int { return int(of.part.first[root] + root + 1 + edge) }
	logs := func(dst, w []float64) {
		s.forward(of.part, p, w)
		for root := range int32(len(visits)) {
			if visits[root] == 0 {
				continue
			}
			v := &s.levels[p.Horizon].nodes[root]
			for edge, total := int32(model.Idle), v.shift-math.Log(v.inverse); edge < s.first[root+1]-s.first[root]; edge++ {
				dst[row(root, edge)] = p.Beta*s.q(p.Horizon, root, edge).value - total
			}
		}
	}
	rows := row(int32(len(visits)), model.Idle)
	base, moved, shifted := make([]float64, rows), make([]float64, rows), slices.Clone(w)
	logs(base, w)
	matrix := mat.NewDense(rows, len(found.columns), nil)
	for a, column := range found.columns {
		feature := features[column]
		shifted[feature] += slopeStep / unit[feature]
		logs(moved, shifted)
		shifted[feature] = w[feature]
		floats.Sub(moved, base)
		floats.Scale(1/slopeStep, moved)
		matrix.SetCol(a, moved)
	}
	for _, c := range of.choices {
		found.byChoice = append(found.byChoice, matrix.RawRowView(row(c.root, c.edge)))
	}
	weighted := mat.NewDense(rows, len(found.columns), nil)
	for root := range int32(len(visits)) {
		for r, copies := row(root, model.Idle), float64(s.idle[root]); r < row(root+1, model.Idle); r, copies = r+1, 1 {
			if copies > 0 {
				floats.ScaleTo(weighted.RawRowView(r), math.Sqrt(visits[root]*copies*math.Exp(base[r])), matrix.RawRowView(r))
			}
		}
	}
	found.information.SymOuterK(1, weighted.T())
	return found
}
