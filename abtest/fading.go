package abtest

// Fades returns from which of some days on a variant is shown to do worse, or -1. It takes the evidence of a metric
// for each day that players have had, from each of those days on, in order. It passes over a loss that has since ended.
func Fades(later []Evidence) int {
	// This can only hold a verdict back, so it needs no error rate over many looks.
	const shown, ended = 2.5, 3
	worst, loss := -1, 0.0
	for i, e := range later {
		switch gain := e.Gain(e.Difference.Value); {
		case !e.Enough():
		case e.LikelyLost(shown):
			if worst < 0 || -gain > loss+2*e.Difference.SE {
				worst, loss = i, -gain
			}
		case gain > -loss/2 && gain+loss > ended*e.Difference.SE:
			worst = -1
		}
	}
	return worst
}
