package sim

import (
	"slices"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/quest"
)

// tally sums some of one player's turns.
type tally struct{ boards, shown, accepted, finished, types, regret, spent float64 }

func (t *tally) add(turn *Turn) {
	t.boards++
	t.shown += float64(len(turn.Board.Picks))
	t.accepted += float64(len(turn.Response.Accepted))
	t.regret += turn.Regret
	t.spent += turn.Response.Spent
	for _, ending := range turn.Response.Ended {
		if ending.Kind == quest.Submitted {
			t.finished++
		}
	}
	for i, pick := range turn.Board.Picks {
		if !slices.ContainsFunc(turn.Board.Picks[:i], func(earlier bandit.Pick) bool { return earlier.Type == pick.Type }) {
			t.types++
		}
	}
}

// score sums tallies over players.
type score struct{ acceptance, finished, variety, completion, regret, seen, playerRate abtest.Ratio }

func (s *score) add(t tally) {
	s.acceptance.Add(t.accepted, t.shown)
	s.finished.Add(t.finished, t.shown)
	s.variety.Add(t.types, t.boards)
	s.completion.Add(t.finished, t.accepted)
	s.regret.Add(t.regret, t.boards)
	s.seen.Add(t.boards, 1)
	s.playerRate.Add(t.accepted/t.shown, 1)
}

func (s *score) figures(board int) Figures {
	return Figures{
		Board:      board,
		Acceptance: EstimateOf(&s.acceptance).Share(),
		Finished:   EstimateOf(&s.finished).Share(),
		Variety:    EstimateOf(&s.variety),
		Completion: EstimateOf(&s.completion).Share(),
		Regret:     EstimateOf(&s.regret),
	}
}

// scorecard sums players' turns, by board number and over spans of first boards.
type scorecard struct {
	ends           []int
	spans, byBoard []score
	playing        map[int]tally
	// stay and spent are of the players from firstLate on.
	firstLate   int
	stay, spent abtest.Ratio
}

func newScorecard(players, boards int) *scorecard {
	ends := spanEnds(boards)
	return &scorecard{ends: ends, firstLate: players / 2, spans: make([]score, len(ends)), byBoard: make([]score, boards), playing: map[int]tally{}}
}

func (c *scorecard) add(turn *Turn) {
	one, total := tally{}, c.playing[turn.Player]
	one.add(turn)
	total.add(turn)
	c.byBoard[turn.Number-1].add(one)
	c.playing[turn.Player] = total
	if i := slices.Index(c.ends, turn.Number); i >= 0 {
		c.spans[i].add(total)
	}
}

// finish counts a player in the spans that they left before the end of.
func (c *scorecard) finish(player int) {
	total := c.playing[player]
	delete(c.playing, player)
	if player >= c.firstLate {
		c.stay.Add(total.boards, 1)
		c.spent.Add(total.spent, 1)
	}
	for i, end := range c.ends {
		if end > int(total.boards) {
			c.spans[i].add(total)
		}
	}
}

func (c *scorecard) result(director string) DirectorResult {
	result := DirectorResult{Director: director, Stay: EstimateOf(&c.stay), Spent: EstimateOf(&c.spent)}
	for i, s := range c.spans {
		result.First = append(result.First, Span{Figures: s.figures(c.ends[i]), Seen: EstimateOf(&s.seen), playerRate: s.playerRate})
	}
	for i, s := range c.byBoard {
		result.ByBoard = append(result.ByBoard, s.figures(i+1))
	}
	return result
}
