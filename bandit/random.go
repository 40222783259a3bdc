package bandit

// random is the paper's control: with equal weights, every set of allowed quests is
// as likely as any other.
type random struct{}

// plan gives n quests of a type the sum, over every n of them, of the product of
// their weights. With weights of 1 that is a binomial coefficient, and the mix is
// hypergeometric.
func (random) plan(c *choice, _ *history, _ *Population) mixes {
	c.product.reset(len(c.available), c.size)
	for t := range c.available {
		factor := c.product.factor(t)
		factor[0] = 1
		for _, w := range c.ofType(t) {
			for n := len(factor) - 1; n > 0; n-- {
				factor[n] += w * factor[n-1]
			}
		}
	}
	c.product.normalise()
	return &c.product
}
