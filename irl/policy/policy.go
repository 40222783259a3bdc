// Package policy plays a story as a model would.
package policy

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/irl/internal/intern"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// Uniform picks any possible action alike.
var Uniform = model.Model{Planner: model.Planner{Horizon: 1, Reward: model.ProgressReward}}

// maxRemembered is how many states a policy keeps before it starts afresh.
const maxRemembered = 200_000

// Policy plays a story as a model would. Where the graph serves fixed states
// and changing weights, it serves fixed weights and states not known in advance,
// and remembers what it has looked at. It is not safe for concurrent use.
type Policy struct {
	story         *story.Story
	planner       model.Planner
	w             []float64
	idleGain      float64
	own           *model.OwnWeights
	ownSums       map[model.Situation]float64
	quitting      *model.Quitting      // nil for a plain model
	conversations *model.Conversations // or nil
	walked        *Chain               // by earlier runs

	states intern.States
	nodes  []policyNode
	edges  []policyEdge
	values []float64 // Horizon entries for each node: V_1 and on, NaN until known
	moves  story.Moves
	terms  []story.Term
	q      [][]float64 // by depth
	Work   int         // done so far
}

type policyNode struct {
	lo, hi   int32 // its edges
	idle     int32
	expanded bool
	stock    float64 // w·φ(s), for the state reward
}

// policyEdge is one outcome of a move.
type policyEdge struct {
	move, to     int32
	gain, chance float64
}

// New returns a player for m. It refuses a horizon too long to look ahead
// from the story's start within the default memory limit.
func New(ctx context.Context, s *story.Story, m model.Model) (*Policy, error) {
	if err := m.Suits(s); err != nil {
		return nil, err
	}
	if err := lookahead.CheckHorizon(ctx, s, m.Horizon); err != nil {
		return nil, err
	}
	return Unchecked(m, s), nil
}

// Unchecked is [New] for a model that is known to suit the story.
func Unchecked(m model.Model, s *story.Story) *Policy {
	p := Plain(s, m.Planner, m.Vector(s))
	p.own, p.quitting, p.conversations = m.Own, m.Quitting, m.Conversations
	return p
}

// Plain returns a player with weights alone, which are in the order of the story's features.
func Plain(s *story.Story, planner model.Planner, w []float64) *Policy {
	p := &Policy{story: s, planner: planner, w: w, q: make([][]float64, planner.Horizon+1)}
	if planner.Reward == model.ProgressReward {
		p.idleGain = model.Dot(s.IdleChange(), w)
	}
	return p
}

// Option is an action and what the model thinks of it.
type Option struct {
	Action      story.Action
	Q           float64
	Probability float64
}

// Options returns Q_h and the probability of everything possible in a state, in the story's order.
func (p *Policy) Options(state story.State) []Option {
	q, idleQ := p.look(state)
	var options []Option
	var logits []float64
	for action, move := range model.EachOption(p.story, state, &p.moves) {
		o := Option{Action: action, Q: idleQ}
		if move != model.Idle {
			o.Q = q[move]
		}
		logit := p.planner.Beta * o.Q
		if p.own != nil {
			at := model.Situate(p.story, state, &p.moves, action, move)
			if logit += p.ownWeight(at); p.moves.Unfiltered {
				logit += p.own.Offers[at.From][p.story.Key(action)]
			}
		}
		options, logits = append(options, o), append(logits, logit)
	}
	best, total := largest(logits, math.Inf(-1)), 0.0
	for i := range options {
		options[i].Probability = math.Exp(logits[i] - best)
		total += options[i].Probability
	}
	for i := range options {
		options[i].Probability /= total
	}
	return options
}

func (p *Policy) ownWeight(at model.Situation) float64 {
	weight, known := p.ownSums[at]
	if !known {
		if p.ownSums == nil || len(p.ownSums) > maxRemembered {
			p.ownSums = map[model.Situation]float64{}
		}
		weight = p.own.Sum(at.Names(p.story))
		p.ownSums[at] = weight
	}
	return weight
}

// look fills p.moves for a state and returns Q_h of those moves and of idling.
func (p *Policy) look(state story.State) (q []float64, idleQ float64) {
	if len(p.nodes) == 0 || len(p.nodes) > maxRemembered || len(p.states.Words) > 20*maxRemembered {
		p.states.Reset()
		p.nodes, p.edges, p.values = p.nodes[:0], p.edges[:0], p.values[:0]
	}
	q, idleQ = p.qs(p.node(state), p.planner.Horizon)
	p.story.Moves(state, &p.moves)
	return q, idleQ
}

func (p *Policy) node(state story.State) int32 {
	id, added := p.states.Add(p.story.Future(state))
	if added {
		p.nodes = append(p.nodes, policyNode{})
		for range p.planner.Horizon {
			p.values = append(p.values, math.NaN())
		}
	}
	return id
}

// expand finds a node's edges. Where they lead is looked up only when needed:
// most nodes are never more than one action from the horizon.
func (p *Policy) expand(id int32, deeper bool) policyNode {
	n := p.nodes[id]
	if n.expanded && (!deeper || n.lo == n.hi || p.edges[n.lo].to >= 0) {
		return n
	}
	state := p.states.At(id)
	p.story.Moves(state, &p.moves)
	words, _ := p.moves.Effort()
	if p.Work += words; !n.expanded {
		n = policyNode{lo: int32(len(p.edges)), idle: int32(p.moves.Idle), expanded: true}
		if p.planner.Reward == model.StateReward {
			n.stock = p.gain(nil, state)
		}
		for i := range p.moves.Actions {
			for next, chance := range p.moves.Outcomes(i) {
				p.edges = append(p.edges, policyEdge{int32(i), -1, p.gain(state, next), chance})
			}
		}
		n.hi = int32(len(p.edges))
		p.nodes[id] = n
	}
	for i, e := 0, n.lo; deeper && i < len(p.moves.Actions); i++ {
		for next := range p.moves.Outcomes(i) {
			p.edges[e].to = p.node(next)
			e++
		}
	}
	return n
}

func (p *Policy) gain(from, to story.State) float64 {
	p.terms = p.story.Change(p.terms[:0], from, to)
	return model.Dot(p.terms, p.w)
}

func (p *Policy) qs(id int32, d int) (q []float64, idleQ float64) {
	n := p.expand(id, d > 1)
	q = p.q[d][:0]
	for e := n.lo; e < n.hi; e++ {
		edge := p.edges[e]
		if int(edge.move) == len(q) {
			q = append(q, 0)
		}
		q[edge.move] += edge.chance * (n.stock + edge.gain + p.planner.Gamma*p.value(edge.to, d-1))
	}
	p.q[d], idleQ = q, math.Inf(-1)
	if n.idle > 0 {
		idleQ = n.stock + p.idleGain + p.planner.Gamma*p.value(id, d-1)
	}
	return q, idleQ
}

func (p *Policy) value(id int32, d int) float64 {
	if d == 0 {
		return 0
	}
	at := int(id)*p.planner.Horizon + d - 1
	if !math.IsNaN(p.values[at]) {
		return p.values[at]
	}
	q, idleQ := p.qs(id, d)
	best := largest(q, idleQ)
	var total, sum float64
	if count := float64(p.nodes[id].idle); count > 0 {
		total = count * math.Exp(p.planner.Beta*(idleQ-best))
		sum = total * idleQ
	}
	for _, q := range q {
		odds := math.Exp(p.planner.Beta * (q - best))
		total += odds
		sum += odds * q
	}
	if p.values[at] = 0; total > 0 {
		p.values[at] = sum / total
	}
	return p.values[at]
}

func largest(values []float64, floor float64) float64 {
	for _, v := range values {
		if v > floor {
			floor = v
		}
	}
	return floor
}

// Play runs from a state until the story ends, the modelled player quits, or limit
// actions are taken. It draws each action by its probability. With a nil rng it gives
// the likeliest way to an ending, or for a plain model the paper's greedy run.
func (p *Policy) Play(from story.State, limit int, rng *rand.Rand) trace.Trace {
	switch {
	case p.own == nil && p.quitting == nil:
		return p.PlayPlain(from, limit, rng)
	case rng == nil:
		return NewChain(p).Likeliest(from, "", limit)
	case p.walked == nil:
		p.walked = NewChain(p)
	}
	return p.walked.run(from, limit, rng)
}

// PlayPlain draws each action from π_h or, with a nil rng, takes the best, the first on a tie.
func (p *Policy) PlayPlain(from story.State, limit int, rng *rand.Rand) trace.Trace {
	t := trace.Trace{States: []story.State{from}}
	for state := from; len(t.Actions) < limit; {
		q, idleQ := p.look(state)
		if len(q) == 0 && p.moves.Idle == 0 {
			break
		}
		var action story.Action
		switch i := p.pick(q, idleQ, rng); {
		case i == model.Idle:
			action = p.idleAction(state, rng)
		case p.story.Random && rng != nil:
			action, state = p.moves.Actions[i], slices.Clone(p.moves.Draw(i, rng.Float64()))
		default:
			action, state = p.moves.Actions[i], slices.Clone(p.moves.Next(i))
		}
		t.States, t.Actions = append(t.States, state), append(t.Actions, action)
	}
	return t
}

// pick returns the index of a move, or idle. It overwrites q.
func (p *Policy) pick(q []float64, idleQ float64, rng *rand.Rand) int {
	best := largest(q, idleQ)
	if rng == nil {
		return slices.Index(q, best)
	}
	total := 0.0
	for i := range q {
		total += math.Exp(p.planner.Beta * (q[i] - best))
		q[i] = total
	}
	if p.moves.Idle > 0 {
		total += float64(p.moves.Idle) * math.Exp(p.planner.Beta*(idleQ-best))
	}
	draw := rng.Float64() * total
	return slices.IndexFunc(q, func(sum float64) bool { return draw < sum })
}

func (p *Policy) idleAction(state story.State, rng *rand.Rand) story.Action {
	actions := slices.DeleteFunc(p.story.Actions(state), func(a story.Action) bool { return slices.Contains(p.moves.Actions, a) })
	if rng == nil {
		return actions[0]
	}
	return actions[rng.IntN(len(actions))]
}
