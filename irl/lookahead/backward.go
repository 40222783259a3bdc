package lookahead

import (
	"math"
	"slices"

	"github.com/questlog/questlog/irl/model"
)

// backward adds the gradient of Σ weight · ln π_h over the choices to gradient. It follows forward.
func (s *sweep) backward(choices []choice, gradient []float64) {
	s.dGain = Zeroed(s.dGain, len(s.gain))
	for d := 1; d < s.Horizon; d++ {
		s.levels[d].dAhead = Zeroed(s.levels[d].dAhead, len(s.levels[d].ahead))
	}

	// ∂ ln π(a)/∂Q(b) = β (1[a = b] − π(b))
	s.visits = Zeroed(s.visits, len(s.roots))
	for _, c := range choices {
		s.visits[c.root] += c.weight
		s.addQ(s.Horizon, c.root, c.edge, s.Beta*c.weight)
	}
	for root, visits := range s.visits {
		if visits != 0 {
			s.spread(s.Horizon, int32(root), -s.Beta*visits, 0)
		}
	}
	// ∂V/∂Q(a) = π(a) (1 + β (Q(a) − V))
	for d := s.Horizon - 1; d >= 1; d-- {
		l := &s.levels[d]
		for _, draw := range s.drawsAmong(len(l.dAhead)) {
			l.dAhead[draw.to] += draw.chance * l.dAhead[draw.node]
		}
		for node, dAhead := range l.dAhead {
			if dV := s.Gamma * dAhead; dV != 0 {
				s.spread(d, int32(node), dV*(1-s.Beta*l.nodes[node].mean), dV*s.Beta)
			}
		}
	}

	if s.stock != nil {
		s.backwardStock()
	}
	for label, dGain := range s.dGain {
		if dGain == 0 {
			continue
		}
		for _, t := range s.change(label) {
			gradient[t.Feature] += dGain * t.Value
		}
	}
}

// spread adds π(a) (base + slope · Q(a)) to ∂L/∂Q(a) for every action of a node.
func (s *sweep) spread(d int, node int32, base, slope float64) {
	v, lo, hi := &s.levels[d].nodes[node], s.first[node], s.first[node+1]
	base, slope = base*v.inverse, slope*v.inverse
	gain, dGain, labels := s.gain, s.dGain[:len(s.gain)], s.label[lo:hi]
	stay := s.idleGain.value
	if d > 1 {
		stay += s.levels[d-1].ahead[node].value
	}
	s.addQ(d, node, model.Idle, v.idleOdds*(base+slope*stay))
	switch {
	case v.shifted:
		for i := range hi - lo {
			q := s.q(d, node, i).value
			s.addQ(d, node, i, math.Exp(s.Beta*q-v.shift)*(base+slope*q))
		}
	case d == 1:
		for _, label := range labels {
			q := gain[label]
			dGain[label] += q.exp * (base + slope*q.value)
		}
	default:
		below := s.levels[d-1].ahead
		dBelow := s.levels[d-1].dAhead[:len(below)]
		for i, to := range s.to[lo:hi] {
			q := gain[labels[i]].plus(below[to])
			dQ := q.exp * (base + slope*q.value)
			dGain[labels[i]] += dQ
			dBelow[to] += dQ
		}
	}
}

// addQ passes ∂L/∂Q of a node's i-th edge, or of its self-loops, on to what Q is made of.
func (s *sweep) addQ(d int, node, i int32, dQ float64) {
	if i != model.Idle {
		i += s.first[node]
		s.dGain[s.label[i]] += dQ
	} else if s.stock == nil {
		s.dGain[idleLabel] += dQ
	}
	if d > 1 {
		if i != model.Idle {
			node = s.to[i]
		}
		s.levels[d-1].dAhead[node] += dQ
	}
}

// backwardStock passes ∂L/∂(w·φ(s)) up the tree by which nodes were first reached.
func (s *sweep) backwardStock() {
	s.dStock = Zeroed(s.dStock, len(s.stock))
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
