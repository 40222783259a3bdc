package bandit

// random is the paper's control: with equal weights, every set of allowed quests is
// as likely as any other.
type random struct{}

func (random) plan(c *choice) {
	size := min(c.rules.Size, sum(c.available))
	c.exploit.reset(c.catalog, c.weights, size, size)
}

func (random) explain(*choice, int) Reason { return Reason{Cause: CauseRandom} }
