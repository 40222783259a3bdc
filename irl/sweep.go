package irl

import (
	"math"
	"slices"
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
	Planner

	gain, expGain, dGain []float64 // by label
	stock, dStock        []float64 // by node: w·φ(s), for the state reward
	idleGain             float64
	levels               []level   // levels[d] is for d actions to go; levels[0] is unused
	visits               []float64 // by root: the weight of the choices made there
}

type level struct {
	odds  []float64 // by edge: exp(βQ − shift)
	nodes []nodeValue
	// By node, as the level above reads them.
	ahead  []lookahead
	dAhead []float64 // ∂L/∂(γV)
}

type nodeValue struct {
	idleOdds float64 // of all self-loops together
	inverse  float64 // 1 / Σ odds
	mean     float64 // Σ π Q
	shift    float64
}

type lookahead struct{ value, exp float64 } // γV and exp(βγV)

// safeExp is exp(x) where a product of two can neither overflow nor lose digits,
// and NaN elsewhere. The NaN spreads to the sums that it would have spoiled.
func safeExp(x float64) float64 {
	if x > 300 || x < -300 {
		return math.NaN()
	}
	return math.Exp(x)
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func zeroed(s []float64, n int) []float64 {
	s = resize(s, n)
	clear(s)
	return s
}

// forward computes the policy at every root of p.
func (s *sweep) forward(p *part, planner Planner, w []float64) {
	s.part, s.Planner = p, planner
	s.gain, s.expGain = resize(s.gain, p.labels()), resize(s.expGain, p.labels())
	for label := range s.gain {
		s.gain[label] = dot(p.change(label), w)
		s.expGain[label] = safeExp(s.Beta * s.gain[label])
	}
	if s.Reward == StateReward {
		s.stock = resize(s.stock, int(p.within[s.Horizon-1]))
		for node := range s.stock {
			s.stock[node] = s.gain[p.arrival[node]]
			if parent := p.parent[node]; parent >= 0 {
				s.stock[node] += s.stock[parent]
			}
		}
	}
	// The paper's reward is a function of the state, so it cannot pay for idling.
	if s.idleGain = 0; s.Reward == ProgressReward {
		s.idleGain = s.gain[idleLabel]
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
	l.odds, l.nodes, l.ahead = resize(l.odds, int(s.first[n])), resize(l.nodes, n), resize(l.ahead, n)
	gain, expGain, first := s.gain, s.expGain, s.first[:n+1]
	idleExp := safeExp(s.Beta * s.idleGain)
	for node := range n {
		lo, hi := first[node], first[node+1]
		if lo == hi && s.idle[node] == 0 {
			l.nodes[node], l.ahead[node] = nodeValue{}, lookahead{0, 1}
			continue
		}
		labels, odds := s.label[lo:hi], l.odds[lo:hi]
		idleOdds := float64(s.idle[node]) * idleExp
		var total, sum float64
		if d == 1 {
			total, sum = idleOdds, idleOdds*s.idleGain
			for i, label := range labels {
				x := expGain[label]
				odds[i] = x
				total += x
				sum += x * gain[label]
			}
		} else {
			idleOdds *= below[node].exp
			total, sum = idleOdds, idleOdds*(s.idleGain+below[node].value)
			for i, to := range s.to[lo:hi] {
				x := expGain[labels[i]] * below[to].exp
				odds[i] = x
				total += x
				sum += x * (gain[labels[i]] + below[to].value)
			}
		}
		v := nodeValue{idleOdds: idleOdds, inverse: 1 / total, mean: sum / total}
		if math.IsNaN(total) {
			v = s.shifted(d, int32(node))
		}
		l.nodes[node] = v
		if s.Reward == StateReward {
			v.mean += s.stock[node]
		}
		l.ahead[node].value = s.Gamma * v.mean
	}
	if d == s.Horizon {
		return
	}
	for node := range l.ahead {
		l.ahead[node].exp = safeExp(s.Beta * l.ahead[node].value)
	}
}

// q is Q_d of a node's i-th edge, or of its self-loops.
func (s *sweep) q(d int, node, i int32) float64 {
	q, to := s.idleGain, node
	if i != idle {
		q = s.gain[s.label[s.first[node]+i]]
	}
	if d == 1 {
		return q
	}
	if i != idle {
		to = s.to[s.first[node]+i]
	}
	return q + s.levels[d-1].ahead[to].value
}

// shifted computes a node the slow way, which is safe for any Q.
func (s *sweep) shifted(d int, node int32) nodeValue {
	odds := s.levels[d].odds[s.first[node]:s.first[node+1]]
	v := nodeValue{shift: math.Inf(-1)}
	for i := range odds {
		v.shift = max(v.shift, s.Beta*s.q(d, node, int32(i)))
	}
	var total, sum float64
	if count := float64(s.idle[node]); count > 0 {
		q := s.q(d, node, idle)
		v.shift = max(v.shift, s.Beta*q)
		v.idleOdds = count * math.Exp(s.Beta*q-v.shift)
		total, sum = v.idleOdds, v.idleOdds*q
	}
	for i := range odds {
		q := s.q(d, node, int32(i))
		odds[i] = math.Exp(s.Beta*q - v.shift)
		total += odds[i]
		sum += odds[i] * q
	}
	v.inverse, v.mean = 1/total, sum/total
	return v
}

// logProbability is ln π_h of one action at a root.
func (s *sweep) logProbability(root, edge int32) float64 {
	v := &s.levels[s.Horizon].nodes[root]
	return s.Beta*s.q(s.Horizon, root, edge) - v.shift + math.Log(v.inverse)
}

// backward adds the gradient of Σ weight · ln π_h over the choices to gradient.
func (s *sweep) backward(choices []choice, gradient []float64) {
	s.dGain = zeroed(s.dGain, s.labels())
	for d := 1; d < s.Horizon; d++ {
		s.levels[d].dAhead = zeroed(s.levels[d].dAhead, len(s.levels[d].ahead))
	}
	s.backwardTop(choices)
	for d := s.Horizon - 1; d >= 1; d-- {
		s.backwardLevel(d)
	}
	if s.Reward == StateReward {
		s.backwardStock()
	}
	for label, dGain := range s.dGain {
		for _, t := range s.change(label) {
			gradient[t.Feature] += dGain * t.Value
		}
	}
}

// addQ passes ∂L/∂Q of one edge at the top level on to what Q is made of.
func (s *sweep) addQ(root, i int32, dQ float64) {
	edge := s.first[root] + i
	if i != idle {
		s.dGain[s.label[edge]] += dQ
	} else if s.Reward == ProgressReward {
		s.dGain[idleLabel] += dQ
	}
	if s.Horizon == 1 {
		return
	}
	if i != idle {
		root = s.to[edge]
	}
	s.levels[s.Horizon-1].dAhead[root] += dQ
}

// backwardTop uses ∂ ln π(a)/∂Q(b) = β (1[a = b] − π(b)).
func (s *sweep) backwardTop(choices []choice) {
	top := &s.levels[s.Horizon]
	s.visits = zeroed(s.visits, len(top.nodes))
	for _, c := range choices {
		s.visits[c.root] += c.weight
		s.addQ(c.root, c.edge, s.Beta*c.weight)
	}
	for root, visits := range s.visits {
		if visits == 0 {
			continue
		}
		scale := -s.Beta * visits * top.nodes[root].inverse
		s.addQ(int32(root), idle, scale*top.nodes[root].idleOdds)
		for i, odds := range top.odds[s.first[root]:s.first[root+1]] {
			s.addQ(int32(root), int32(i), scale*odds)
		}
	}
}

// backwardLevel uses ∂V/∂Q(a) = π(a) (1 + β (Q(a) − V)).
func (s *sweep) backwardLevel(d int) {
	l, below := &s.levels[d], &s.levels[d-1]
	gain, dGain, beta := s.gain, s.dGain, s.Beta
	dIdle := 0.0
	for node, dAhead := range l.dAhead {
		if dAhead == 0 {
			continue
		}
		v, lo, hi := &l.nodes[node], s.first[node], s.first[node+1]
		labels, odds := s.label[lo:hi], l.odds[lo:hi]
		scale, base := s.Gamma*dAhead*v.inverse, 1-beta*v.mean
		if d == 1 {
			dIdle += scale * v.idleOdds * (base + beta*s.idleGain)
			for i, label := range labels {
				dGain[label] += scale * odds[i] * (base + beta*gain[label])
			}
			continue
		}
		dQ := scale * v.idleOdds * (base + beta*(s.idleGain+below.ahead[node].value))
		dIdle += dQ
		below.dAhead[node] += dQ
		for i, to := range s.to[lo:hi] {
			dQ := scale * odds[i] * (base + beta*(gain[labels[i]]+below.ahead[to].value))
			dGain[labels[i]] += dQ
			below.dAhead[to] += dQ
		}
	}
	if s.Reward == ProgressReward {
		dGain[idleLabel] += dIdle
	}
}

// backwardStock passes ∂L/∂(w·φ(s)) up the tree by which nodes were first reached.
func (s *sweep) backwardStock() {
	s.dStock = zeroed(s.dStock, len(s.stock))
	for d := 1; d < s.Horizon; d++ {
		for node, dAhead := range s.levels[d].dAhead {
			if s.levels[d].nodes[node].inverse != 0 { // an ending is worth 0 whatever it holds
				s.dStock[node] += s.Gamma * dAhead
			}
		}
	}
	for node, dStock := range slices.Backward(s.dStock) {
		s.dGain[s.arrival[node]] += dStock
		if parent := s.parent[node]; parent >= 0 {
			s.dStock[parent] += dStock
		}
	}
}
