package lookahead

import (
	"math"
	"slices"
	"sort"

	"github.com/questlog/questlog/irl/model"
)

// sweep is the working space for one part: values go up level by level, then
// their derivatives come back down, so the cost of an edge does not depend on
// the number of features.
//
// Q is kept without the term w·φ(s) of the state reward, which is the same for
// every action in s. What is left is Q = gain[label] + γ V(to), so
// exp(βQ) = exp(β gain[label]) · exp(βγ V(to)): one exponential for each label and
// one for each node serve all the edges.
type sweep struct {
	*part
	model.Planner

	gain     []term // by label
	idleGain term
	stock    []float64 // by node: w·φ(s); nil unless the reward is the state reward
	levels   []level   // levels[d] is for d actions to go; levels[0] is unused

	dGain, dStock []float64
	visits        []float64 // by root: the weight of the choices made there
}

// level is indexed by node.
type level struct {
	nodes  []nodeValue
	ahead  []term    // γV
	dAhead []float64 // ∂L/∂(γV)
}

// nodeValue is a node's policy. The odds of an action are exp(βQ − shift).
type nodeValue struct {
	idleOdds float64 // of all self-loops together
	inverse  float64 // 1 / Σ odds
	mean     float64 // Σ π Q
	shift    float64
	shifted  bool // the exponentials of its terms cannot be used
}

// term is a part of Q, with exp(β · value).
type term struct{ value, exp float64 }

// newTerm gives NaN for an exponential whose product with another could
// overflow or lose digits. The NaN spreads to the sums that it would have spoiled.
func newTerm(value, beta float64) term {
	if x := beta * value; x <= 300 && x >= -300 {
		return term{value, math.Exp(x)}
	}
	return term{value, math.NaN()}
}

func (t term) plus(other term) term { return term{t.value + other.value, t.exp * other.exp} }

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Zeroed returns n zeros, in the memory of a slice if that has room.
func Zeroed(s []float64, n int) []float64 {
	s = resize(s, n)
	clear(s)
	return s
}

// forward computes the policy at every root of p.
func (s *sweep) forward(p *part, planner model.Planner, w []float64) {
	s.part, s.Planner = p, planner
	s.gain = resize(s.gain, int(p.needed[s.Horizon-1]))
	s.gain[idleLabel] = newTerm(model.Dot(p.change(idleLabel), w), s.Beta)
	for label := p.labelsFrom(planner); label < len(s.gain); label++ {
		s.gain[label] = newTerm(model.Dot(p.change(label), w), s.Beta)
	}
	if s.Reward == model.StateReward {
		// This reward is a function of the state, so it cannot pay for idling.
		s.idleGain, s.stock = term{0, 1}, resize(s.stock, int(p.within[s.Horizon-1]))
		for node := range s.stock {
			s.stock[node] = s.gain[p.arrival[node]].value
			if parent := p.parent[node]; parent >= 0 {
				s.stock[node] += s.stock[parent]
			}
		}
	} else {
		s.idleGain, s.stock = s.gain[idleLabel], nil
	}
	for len(s.levels) <= s.Horizon {
		s.levels = append(s.levels, level{})
	}
	for d := 1; d <= s.Horizon; d++ {
		s.forwardLevel(d)
	}
}

func (s *sweep) forwardLevel(d int) {
	l, below := &s.levels[d], s.levels[d-1].ahead
	n := int(s.within[s.Horizon-d])
	l.nodes, l.ahead = resize(l.nodes, n), resize(l.ahead, n)
	for node := range l.nodes {
		lo, hi := s.first[node], s.first[node+1]
		if lo == hi && s.idle[node] == 0 {
			l.nodes[node], l.ahead[node] = nodeValue{}, term{}
			continue
		}
		stay := s.idleGain
		var total, sum float64
		if d == 1 {
			total, sum = sumLast(s.label[lo:hi], s.gain)
		} else {
			stay = stay.plus(below[node])
			total, sum = sumEdges(s.label[lo:hi], s.to[lo:hi], s.gain, below)
		}
		v := &l.nodes[node]
		v.idleOdds, v.shift, v.shifted = float64(s.idle[node])*stay.exp, 0, false
		v.inverse = 1 / (total + v.idleOdds)
		v.mean = (sum + v.idleOdds*stay.value) * v.inverse
		if math.IsNaN(v.mean) {
			*v = s.shifted(d, int32(node))
		}
		l.ahead[node].value = s.Gamma * v.mean
		if s.stock != nil {
			l.ahead[node].value += s.Gamma * s.stock[node]
		}
	}
	for _, draw := range s.drawsAmong(n) {
		l.ahead[draw.node].value += draw.chance * l.ahead[draw.to].value
	}
	for node := 0; d < s.Horizon && node < n; node++ {
		l.ahead[node] = newTerm(l.ahead[node].value, s.Beta)
	}
}

// drawsAmong returns the draws of the first n nodes. A chance node is numbered after its outcomes.
func (p *part) drawsAmong(n int) []draw {
	return p.draws[:sort.Search(len(p.draws), func(i int) bool { return int(p.draws[i].node) >= n })]
}

// sumLast returns Σ exp(βQ) and Σ Q exp(βQ) over edges with nothing beyond them.
func sumLast(labels []int32, gain []term) (total, sum float64) {
	for _, label := range labels {
		q := gain[label]
		total += q.exp
		sum += q.exp * q.value
	}
	return total, sum
}

func sumEdges(labels, to []int32, gain, below []term) (total, sum float64) {
	for i, to := range to[:len(labels)] {
		q := gain[labels[i]].plus(below[to])
		total += q.exp
		sum += q.exp * q.value
	}
	return total, sum
}

// q is Q_d of a node's i-th edge, or of its self-loops.
func (s *sweep) q(d int, node, i int32) term {
	q, to := s.idleGain, node
	if i != model.Idle {
		q = s.gain[s.label[s.first[node]+i]]
	}
	if d == 1 {
		return q
	}
	if i != model.Idle {
		to = s.to[s.first[node]+i]
	}
	return q.plus(s.levels[d-1].ahead[to])
}

// shifted computes a node the slow way, which is safe for any Q.
func (s *sweep) shifted(d int, node int32) nodeValue {
	v := nodeValue{shift: math.Inf(-1), shifted: true}
	edges := s.first[node+1] - s.first[node]
	for i := range edges {
		v.shift = max(v.shift, s.Beta*s.q(d, node, i).value)
	}
	var total, sum float64
	if count := float64(s.idle[node]); count > 0 {
		q := s.q(d, node, model.Idle).value
		v.shift = max(v.shift, s.Beta*q)
		v.idleOdds = count * math.Exp(s.Beta*q-v.shift)
		total, sum = v.idleOdds, v.idleOdds*q
	}
	for i := range edges {
		q := s.q(d, node, i).value
		odds := math.Exp(s.Beta*q - v.shift)
		total += odds
		sum += odds * q
	}
	v.inverse, v.mean = 1/total, sum/total
	return v
}

// logProbability is ln π_h of one action at a root.
func (s *sweep) logProbability(root, edge int32) float64 {
	v := &s.levels[s.Horizon].nodes[root]
	return s.Beta*s.q(s.Horizon, root, edge).value - v.shift + math.Log(v.inverse)
}
