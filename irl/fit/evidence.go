package fit

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/questlog/questlog/irl/lookahead"
)

// LeastEvidence is a likelihood ratio of 20. On players that a model has not seen,
// it beats the true one by so much at most one time in 20, however few they are.
var LeastEvidence = math.Log(20)

// lead is how much higher one model's log-likelihood is than another's. Steps of
// one player are not independent, so its error is taken over players.
type lead struct {
	total, stdErr float64
	players       int
}

// LeadOf compares two models' log-likelihoods, which are by player.
func LeadOf(logs, others []float64) lead {
	gains := floats.SubTo(make([]float64, len(logs)), logs, others)
	l := lead{total: floats.Sum(gains), players: len(gains)}
	if l.players > 1 {
		l.stdErr = stat.StdDev(gains, nil) * math.Sqrt(float64(l.players))
	}
	return l
}

// Clear reports whether the lead is large, and passes a one-sided t test at a level.
func (l lead) Clear(level float64) bool {
	return l.total > LeastEvidence && l.players > 1 && l.total > CriticalT(level, l.players)*l.stdErr
}

// deviance is twice the lead, which is on the scale of a squared z score. If the models
// are right its variance is twice its size, and it is scaled down where it is more.
func (l lead) deviance() float64 {
	if l.total <= 0 {
		return 0
	}
	return 2 * l.total * min(1, 2*l.total/(l.stdErr*l.stdErr))
}

// CriticalT is the number of standard errors that the mean of n values exceeds with a given chance.
func CriticalT(chance float64, n int) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: float64(n - 1)}.Quantile(1 - chance)
}

// byPlayer adds up the weighted values of each player's traces, for the players who have any weight.
func byPlayer(s *lookahead.Sample, player []int, values []float64) []float64 {
	position, players := positions(s, player)
	sums := make([]float64, players)
	for i, value := range values {
		if s.Weights[i] > 0 {
			sums[position[i]] += s.Weights[i] * value
		}
	}
	return sums
}

// positions numbers the sample's players from 0, given each of the graph's traces' player.
func positions(s *lookahead.Sample, player []int) (byMember []int, players int) {
	byMember = make([]int, len(s.Members))
	known := map[int]int{}
	for i, trace := range s.Members {
		if _, seen := known[player[trace]]; !seen && s.Weights[i] > 0 {
			known[player[trace]] = len(known)
		}
		byMember[i] = known[player[trace]]
	}
	return byMember, len(known)
}
