package bandit

// random is the paper's control: with equal weights, every set of allowed quests is
// as likely as any other.
type random struct{}

func (random) plan(c *choice) {
	copy(c.odds, c.weights)
	c.exploit.Reset(c.shape(c.rules.Size), c.odds)
	c.exploit.Steer(c.capped)
}

func (random) explain(*choice, int) Reason { return Reason{Cause: CauseRandom} }
