package abtest

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// Features are what was known of some players before they were assigned. Most are 0, and each should be of about the size of 1.
type Features struct {
	// ends has where each player's end.
	ends    []int
	columns []int32
	values  []float64
	width   int
}

// Set gives the next player a feature, by its number from 0.
func (f *Features) Set(feature int, value float64) {
	f.columns, f.values, f.width = append(f.columns, int32(feature+1)), append(f.values, value), max(f.width, feature+2)
}

// Next ends a player's features.
func (f *Features) Next() {
	f.Set(-1, 1) // the intercept
	f.ends = append(f.ends, len(f.columns))
}

func (f *Features) of(player int) (columns []int32, values []float64) {
	from := 0
	if player > 0 {
		from = f.ends[player-1]
	}
	return f.columns[from:f.ends[player]], f.values[from:f.ends[player]]
}

const (
	// Folds is how many parts the players are dealt into for a prediction.
	Folds = 10
	// ridge is how many players of no effect each feature is taken to have besides.
	ridge = 10
)

// Predict returns what ridge regression on their features predicts of each player's outcome, or NaN for one whose outcome is.
// A player's prediction is fitted on those of the other folds alone, so that it owes nothing to their own variant or luck.
func Predict(outcomes []float64, f *Features, foldOf func(player int) int) []float64 {
	// The last of each holds the sums over all folds.
	var (
		grams   [Folds + 1]*mat.SymDense
		moments [Folds + 1]*mat.VecDense
	)
	for fold := range grams {
		grams[fold], moments[fold] = mat.NewSymDense(f.width, nil), mat.NewVecDense(f.width, nil)
	}
	for player, y := range outcomes {
		if math.IsNaN(y) {
			continue
		}
		columns, values := f.of(player)
		gram, moment := grams[foldOf(player)].RawSymmetric().Data, moments[foldOf(player)].RawVector().Data
		for i, row := range columns {
			moment[row] += values[i] * y
			for j, column := range columns[:i+1] {
				gram[int(min(row, column))*f.width+int(max(row, column))] += values[i] * values[j]
			}
		}
	}
	for fold := range Folds {
		grams[Folds].AddSym(grams[Folds], grams[fold])
		moments[Folds].AddVec(moments[Folds], moments[fold])
	}
	for i := range f.width {
		grams[Folds].SetSym(i, i, grams[Folds].At(i, i)+max(ridge*float64(min(i, 1)), negligible))
	}

	var weights [Folds]mat.VecDense
	for fold := range Folds {
		var factors mat.Cholesky
		grams[fold].ScaleSym(-1, grams[fold])
		grams[fold].AddSym(grams[fold], grams[Folds])
		moments[fold].SubVec(moments[Folds], moments[fold])
		if !factors.Factorize(grams[fold]) || factors.SolveVecTo(&weights[fold], moments[fold]) != nil {
			weights[fold] = *mat.NewVecDense(f.width, nil) // the other folds have nobody
		}
	}
	predicted := make([]float64, len(outcomes))
	for player, y := range outcomes {
		columns, values := f.of(player)
		for i, column := range columns {
			predicted[player] += weights[foldOf(player)].RawVector().Data[column] * values[i]
		}
		if math.IsNaN(y) {
			predicted[player] = y
		}
	}
	return predicted
}
