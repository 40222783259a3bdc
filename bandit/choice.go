package bandit

import "math/rand/v2"

// choice is the working memory for one board. It is reused from board to board.
type choice struct {
	catalog   *Catalog
	size      int
	weights   []float64 // of each quest; 0 if it may not be shown
	available []int     // of each type
	mix       []int

	// For the policies.
	product product
	blend   blend
	ucb     ucb
}

func newChoice(catalog *Catalog, size int) *choice {
	return &choice{
		catalog:   catalog,
		size:      size,
		weights:   make([]float64, catalog.Len()),
		available: make([]int, len(catalog.types)),
		mix:       make([]int, len(catalog.types)),
	}
}

// ofType returns the weights of the quests of type t.
func (c *choice) ofType(t int) []float64 {
	return c.weights[c.catalog.starts[t]:c.catalog.starts[t+1]]
}

// position returns a quest's place in c.weights, if it has one.
func (c *choice) position(id QuestID) (int, bool) {
	i, ok := c.catalog.index[id]
	return i, ok && i < len(c.weights)
}

// scale multiplies the weight of a quest, if the catalog can show it.
func (c *choice) scale(id QuestID, factor float64) {
	if i, ok := c.position(id); ok {
		c.weights[i] *= factor
	}
}

// allow sets out the quests that may be shown.
func (c *choice) allow(req Request, held []hold) {
	if req.Eligible == nil {
		for i := range c.weights {
			c.weights[i] = c.catalog.quests[i].Weight
		}
	} else {
		clear(c.weights)
		for _, id := range req.Eligible {
			if i, ok := c.position(id); ok {
				c.weights[i] = c.catalog.quests[i].Weight
			}
		}
	}
	for _, id := range req.Exclude {
		c.scale(id, 0)
	}
	for _, id := range req.Active {
		c.scale(id, 0)
	}
	if req.Active == nil {
		for _, h := range held {
			c.scale(h.quest, 0)
		}
	}
	for t := range c.available {
		n := 0
		for _, w := range c.ofType(t) {
			if w > 0 {
				n++
			}
		}
		c.available[t] = n
	}
}

// assume is allow for when only the number of quests of each type is known.
func (c *choice) assume(available map[QuestType]int) {
	c.allow(Request{}, nil)
	if available == nil {
		return
	}
	for t, questType := range c.catalog.types {
		weights, n := c.ofType(t), max(available[questType], 0)
		if n >= len(weights) {
			continue
		}
		mean := sum(weights) / float64(len(weights))
		clear(weights)
		for i := range n {
			weights[i] = mean
		}
		c.available[t] = n
	}
}

func (c *choice) total() int { return sum(c.available) }

// deal draws the quests of c.mix by their weights, and shuffles them so that no
// type always has the first place.
func (c *choice) deal(rng *rand.Rand) []Quest {
	quests := make([]Quest, 0, c.size)
	for t, n := range c.mix {
		weights := c.ofType(t)
		for range n {
			i := pick(weights, rng)
			weights[i] = 0
			quests = append(quests, c.catalog.quests[c.catalog.starts[t]+i])
		}
	}
	rng.Shuffle(len(quests), func(i, j int) { quests[i], quests[j] = quests[j], quests[i] })
	return quests
}

// pick draws an index in proportion to its weight. Some weight must be above 0.
func pick(weights []float64, rng *rand.Rand) int {
	left, last := rng.Float64()*sum(weights), 0
	for i, w := range weights {
		if w > 0 {
			if left -= w; left < 0 {
				return i
			}
			last = i
		}
	}
	return last // rounding left a sliver over
}

func sum[N int | float64](values []N) N {
	var total N
	for _, v := range values {
		total += v
	}
	return total
}
