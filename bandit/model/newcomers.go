package model

// newcomers follows the latest boards of players who have yet to accept anything. Where far fewer of them take a
// quest than the model expects, the rest are taken for a load test, and their refusals count for as much less.
// If they were believed, they would sink the very quests that are shown most.
type newcomers struct {
	// Of so many boards, took had an accept, where expected were due, with this variance. All wane.
	boards, took, expected, variance float64
	// late counts the accepts that came after their boards were learned from. It wanes more slowly, as they come in bursts.
	late float64
}

const (
	// newcomersLast is the share of these counts that is left after each board.
	newcomersLast, lateLasts = 0.98, 0.995
	// doubtFrom is how many offers the model must rest on before players are doubted in its favour.
	doubtFrom = 1000
	// leastBelief lets the model follow, in the end, newcomers who really have changed.
	leastBelief = 0.02
)

// note counts a newcomer's board, and returns how far to believe it.
func (n *newcomers) note(m *Model, ex *example) float64 {
	none := 1.0
	var room [64]term
	for i := range ex.offers {
		_, logOdds, _ := m.terms(room[:0], ex.audiences, &ex.offers[i], accept)
		none *= 1 - logOdds.chance()
	}
	n.boards, n.took, n.expected = newcomersLast*n.boards+1, newcomersLast*n.took, newcomersLast*n.expected+1-none
	n.variance, n.late = newcomersLast*newcomersLast*n.variance+none*(1-none), lateLasts*n.late
	if ex.result.Accepted != 0 {
		n.took++
		return 1
	}
	if shortfall := n.expected - n.took - n.late; m.offers < doubtFrom || shortfall < 0 || shortfall*shortfall < 9*n.variance {
		return 1
	}
	// The boards of real players are as many as would be expected to give the accepts that there were.
	realRefusals := n.took/n.expected*n.boards - n.took
	return max(realRefusals/(n.boards-n.took), leastBelief)
}
