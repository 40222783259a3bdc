package backtest

import (
	"fmt"
	"math"

	"github.com/questlog/questlog/abtest"
)

// What a log must have for its answer, and above all its interval, to be trusted.
const (
	fewestBoards  = 30 // effective
	fewestPlayers = 20 // effective
	// mostOnOneQuest is the share of all the weight that one showing may have. Where a few have more, the spread that is seen understates the real one.
	mostOnOneQuest = 0.02
	// mostUnseen is the share of the director's quests that may be ones that the log could not have shown.
	mostUnseen = 0.02
)

// boardSums sums some boards: their quests as logged, as the director would have had them, and the weights between the two.
type boardSums struct {
	boards, shown, accepted float64
	wouldShow, wouldAccept  float64
	weight, squares         float64
	heaviest                float64
}

func (s *boardSums) add(other boardSums) {
	*s = boardSums{
		s.boards + other.boards, s.shown + other.shown, s.accepted + other.accepted,
		s.wouldShow + other.wouldShow, s.wouldAccept + other.wouldAccept, s.weight + other.weight, s.squares + other.squares,
		max(s.heaviest, other.heaviest),
	}
}

// source sums the boards of one logging director.
type source struct {
	players           int
	total, current    boardSums
	actual, estimated abtest.Ratio // quests accepted over quests shown
	meanWeight        abtest.Ratio
	// playerSquares sums the square of each player's weight.
	playerSquares float64
	shift         shift
}

func (s *source) finishPlayer() {
	if p := s.current; p.boards > 0 {
		s.players++
		s.total.add(p)
		s.actual.Add(p.accepted, p.shown)
		s.estimated.Add(p.wouldAccept, p.wouldShow)
		s.meanWeight.Add(p.weight, p.wouldShow)
		s.playerSquares += p.weight * p.weight
	}
	s.current = boardSums{}
}

// effectiveBoards is Kish's effective number of quests, in boards.
func (s *source) effectiveBoards() float64 {
	t := s.total
	if t.squares == 0 {
		return 0
	}
	return t.weight * t.weight / t.squares * t.boards / t.shown
}

// objection says why these boards cannot speak for the director, or is empty.
func (s *source) objection(director string) string {
	t := s.total
	if s.players < fewestPlayers {
		return fmt.Sprintf("an estimate needs %d players, and these boards have %d", fewestPlayers, s.players)
	}
	if t.weight == 0 || math.Abs(t.wouldShow/t.shown-1) > mostUnseen {
		return fmt.Sprintf("%s would have shown boards of another size, or other quests: check that board.size and the catalog are those that were in force", director)
	}
	if boards, players := s.effectiveBoards(), t.weight*t.weight/s.playerSquares; boards < fewestBoards || players < fewestPlayers {
		return fmt.Sprintf("these boards are worth %.0f of %s's own, from %.0f players, and an estimate needs %d from %d",
			math.Floor(boards), director, math.Floor(players), fewestBoards, fewestPlayers)
	}
	if t.heaviest > mostOnOneQuest*t.weight {
		return fmt.Sprintf("a single showing would decide %.0f%% of the estimate, as %s shows quests that these boards seldom did", 100*t.heaviest/t.weight, director)
	}
	// Weights average 1 if the log could have shown all that the director would.
	// Four standard errors keep a sound log from being turned away by chance.
	mean, _, err := s.meanWeight.Estimate(0.95)
	switch doubt := max(4*mean.SE, mostUnseen); {
	case err != nil:
		return "nearly all of these boards are one player's"
	case mean.Value < 1-doubt:
		return fmt.Sprintf("about %.0f%% of %s's quests are ones that had little or no chance of being shown", 100*(1-mean.Value), director)
	case mean.Value > 1+doubt:
		return fmt.Sprintf("the weights average %.3g and not 1, so the logged propensities are not each quest's chance of being shown", mean.Value)
	}
	return ""
}
