package forecast

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/policy"
)

// What solving a story may take, at the start and for a state that the start did not lead to.
const (
	solveWork      = 3_000_000
	laterSolveWork = 300_000
	solveNumbers   = 8 << 20 // in all outlooks
	solveSteps     = 200_000_000
	solveTolerance = 1e-9
)

// solve gives an outlook to every state that one leads to, by Gauss-Seidel iteration.
// It reports false, and gives none, if it would have to do more than so much work.
func (f *Forecaster) solve(ctx context.Context, c *policy.Chain, from int32, work int) bool {
	if c.Turns[from].Outlook != nil {
		return true
	}
	order, found := unsolved(ctx, c, from, work)
	if !found || len(order)*(len(f.story.Endings)+1) > solveNumbers {
		return false
	}
	for _, id := range order {
		if c.Turns[id].Outlook = f.newOutlook(); len(c.Turns[id].Links) == 0 {
			c.Turns[id].Outlook = f.end(&c.Turns[id])
		}
	}
	next := f.newOutlook()
	for steps, change := 0, 1.0; change > solveTolerance && steps < solveSteps; {
		change = 0
		for _, id := range order {
			t := &c.Turns[id]
			if len(t.Links) == 0 {
				continue
			}
			clear(next)
			next[f.stopAt(t)] = t.Quit
			leaves := t.Quit
			for _, l := range t.Links {
				if chance := (1 - t.Quit) * t.Chance(l); l.To != id {
					floats.AddScaled(next, chance, c.Turns[l.To].Outlook)
					leaves += chance
				}
			}
			if steps += len(t.Links) * len(next); leaves > 1e-300 {
				floats.Scale(1/leaves, next)
				change = max(change, floats.Distance(next, t.Outlook, 1))
				copy(t.Outlook, next)
			}
		}
	}
	return true
}

// unsolved lists the states without an outlook that one leads to, each after those
// that it leads to unless they are in a loop. Without loops one pass then solves them.
func unsolved(ctx context.Context, c *policy.Chain, from int32, work int) (order []int32, found bool) {
	type frame struct {
		id   int32
		link int
	}
	work, bytes := c.Work+work, c.Bytes+policy.ChainBytes/2
	seen := map[int32]bool{from: true}
	for stack := []frame{{id: from}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		t := c.Turn(top.id)
		if top.link == len(t.Links) {
			order, stack = append(order, top.id), stack[:len(stack)-1]
			continue
		}
		if c.Work > work || c.Bytes > bytes || ctx.Err() != nil {
			return nil, false
		}
		to := t.Links[top.link].To
		if top.link++; !seen[to] && c.Turns[to].Outlook == nil {
			seen[to], stack = true, append(stack, frame{id: to})
		}
	}
	return order, true
}
