package irl

import (
	"context"

	"gonum.org/v1/gonum/floats"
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
func (f *Forecaster) solve(ctx context.Context, c *chain, from int32, work int) bool {
	if c.turns[from].outlook != nil {
		return true
	}
	order, found := c.unsolved(ctx, from, work)
	if !found || len(order)*(len(f.story.Endings)+1) > solveNumbers {
		return false
	}
	for _, id := range order {
		if c.turns[id].outlook = f.newOutlook(); len(c.turns[id].links) == 0 {
			c.turns[id].outlook = f.end(&c.turns[id])
		}
	}
	next := f.newOutlook()
	for steps, change := 0, 1.0; change > solveTolerance && steps < solveSteps; {
		change = 0
		for _, id := range order {
			t := &c.turns[id]
			if len(t.links) == 0 {
				continue
			}
			clear(next)
			next[len(next)-1] = t.quit
			leaves := t.quit
			for _, l := range t.links {
				if chance := (1 - t.quit) * t.chance(l); l.to != id {
					floats.AddScaled(next, chance, c.turns[l.to].outlook)
					leaves += chance
				}
			}
			if steps += len(t.links) * len(next); leaves > 1e-300 {
				floats.Scale(1/leaves, next)
				change = max(change, floats.Distance(next, t.outlook, 1))
				copy(t.outlook, next)
			}
		}
	}
	return true
}

// unsolved lists the states without an outlook that one leads to, each after those
// that it leads to unless they are in a loop. Without loops one pass then solves them.
func (c *chain) unsolved(ctx context.Context, from int32, work int) (order []int32, found bool) {
	type frame struct {
		id   int32
		link int
	}
	work, bytes := c.work+work, c.bytes+chainBytes/2
	seen := map[int32]bool{from: true}
	for stack := []frame{{id: from}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		t := c.turn(top.id)
		if top.link == len(t.links) {
			order, stack = append(order, top.id), stack[:len(stack)-1]
			continue
		}
		if c.work > work || c.bytes > bytes || ctx.Err() != nil {
			return nil, false
		}
		to := t.links[top.link].to
		if top.link++; !seen[to] && c.turns[to].outlook == nil {
			seen[to], stack = true, append(stack, frame{id: to})
		}
	}
	return order, true
}
