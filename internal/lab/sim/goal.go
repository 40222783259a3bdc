package sim

import (
	"slices"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/quest"
)

// goalLearner fits a game's goal as the learner does: from time to time, to what the players so far were seen to do.
type goalLearner struct {
	goal    goal.Goal
	catalog *bandit.Catalog
	effects *goal.Effects

	histories []*goal.History
	// now is the time, on a clock by which each wave follows the last.
	now            int64
	boards, fitted int
}

// add notes a turn. playsOn is set if the player would go on, though the simulation has had enough of them.
func (l *goalLearner) add(h *goal.History, turn *Turn, playsOn bool) {
	if len(h.Boards) == 0 {
		l.histories = append(l.histories, h)
	}
	board := goal.Board{Time: l.now, Amount: turn.Response.Spent}
	for _, shown := range turn.Events[0].Shown {
		offer := quest.Offer{Shown: shown}
		if slices.Contains(turn.Response.Accepted, shown.Quest) {
			offer.Fate = quest.FateActive
		}
		board.Offers = append(board.Offers, offer)
	}
	h.Boards, h.LastPlayed = append(h.Boards, board), l.now
	for _, ending := range turn.Response.Ended {
		for _, b := range slices.Backward(h.Boards) {
			if i := slices.IndexFunc(b.Offers, func(o quest.Offer) bool { return o.Quest == ending.Quest && o.Fate == quest.FateActive }); i >= 0 {
				b.Offers[i].Fate, b.Offers[i].EndedAt = ending.Kind.Fate(), l.now
				break
			}
		}
	}
	if l.boards++; playsOn {
		h.LastPlayed += 2 * boardInterval.Milliseconds()
	}
}

// tick moves the clock on by a board, and fits again if there are enough new ones.
func (l *goalLearner) tick() {
	l.now += boardInterval.Milliseconds()
	if l.boards < l.fitted+max(l.fitted/3, 300) {
		return
	}
	var latest []goal.History
	for i, boards := len(l.histories)-1, 0; i >= 0 && boards < goal.EnoughBoards; i-- {
		latest, boards = append(latest, *l.histories[i]), boards+len(l.histories[i].Boards)
	}
	l.effects, _ = goal.Fit(l.goal, latest, l.catalog) // with too little to go on, there are none
	l.fitted = l.boards
}
