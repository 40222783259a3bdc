package sim

import (
	"slices"

	"github.com/questlog/questlog/bandit"
)

// tally sums some of one player's turns.
type tally struct{ boards, shown, accepted, finished, types, regret float64 }

func (t *tally) add(turn *Turn) {
	t.boards++
	t.shown += float64(len(turn.Board.Quests))
	t.accepted += float64(len(turn.Response.Taken))
	t.regret += turn.Regret
	for _, taken := range turn.Response.Taken {
		if taken.End == bandit.Submitted {
			t.finished++
		}
	}
	for i, q := range turn.Board.Quests {
		if !slices.ContainsFunc(turn.Board.Quests[:i], func(earlier bandit.Quest) bool { return earlier.Type == q.Type }) {
			t.types++
		}
	}
}

// score sums tallies over players.
type score struct{ acceptance, variety, completion, regret, seen, playerRate Ratio }

func (s *score) add(t tally) {
	s.acceptance.Add(t.accepted, t.shown)
	s.variety.Add(t.types, t.boards)
	s.completion.Add(t.finished, t.accepted)
	s.regret.Add(t.regret, t.boards)
	s.seen.Add(t.boards, 1)
	s.playerRate.Add(t.accepted/t.shown, 1)
}

func (s *score) figures(board int) Figures {
	return Figures{
		Board:      board,
		Acceptance: s.acceptance.Estimate().Share(),
		Variety:    s.variety.Estimate(),
		Completion: s.completion.Estimate().Share(),
		Regret:     s.regret.Estimate(),
	}
}

// scorecard sums players' turns, by board number and over spans of first boards.
type scorecard struct {
	ends           []int
	spans, byBoard []score
}

func newScorecard(boards int) *scorecard {
	ends := spanEnds(boards)
	return &scorecard{ends: ends, spans: make([]score, len(ends)), byBoard: make([]score, boards)}
}

// add counts all the turns of one player.
func (c *scorecard) add(turns []Turn) {
	var total tally
	next := 0
	for i, end := range c.ends {
		for ; next < min(end, len(turns)); next++ {
			var one tally
			one.add(&turns[next])
			c.byBoard[next].add(one)
			total.add(&turns[next])
		}
		c.spans[i].add(total)
	}
}

func (c *scorecard) result(director string) DirectorResult {
	result := DirectorResult{Director: director}
	for i, s := range c.spans {
		result.First = append(result.First, Span{Figures: s.figures(c.ends[i]), Seen: s.seen.Estimate(), playerRate: s.playerRate})
	}
	for i, s := range c.byBoard {
		result.ByBoard = append(result.ByBoard, s.figures(i+1))
	}
	return result
}
