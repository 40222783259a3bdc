package irl

// offerWeights makes a model that is shown every link of a passage take each as often as it
// would among the links that players were really shown. Without them a modelled player
// would walk through every locked door. One visit's worth of no hiding is mixed in.
func (g *graph) offerWeights(m Model, t *tally) map[string]map[string]float64 {
	policy := m.policy(g.story)
	expected, visits := map[string]map[string]float64{}, map[string]float64{}
	for i, p := range g.parts {
		for root, state := range p.roots {
			n, passage := t.visits[int(t.firstRoot[i])+root], g.story.Place(state)
			if n == 0 {
				continue
			}
			if visits[passage] += n; expected[passage] == nil {
				expected[passage] = map[string]float64{}
			}
			for _, o := range policy.Options(state) {
				expected[passage][g.story.Key(o.Action)] += n * o.Probability
			}
		}
	}
	offers := map[string]map[string]float64{}
	for passage, n := range visits {
		weights := map[string]float64{}
		unfiltered, _ := g.story.Start(passage)
		for _, o := range policy.Options(unfiltered) {
			key := g.story.Key(o.Action)
			if w := ownWeight((expected[passage][key]/max(o.Probability, 1e-12) + 1) / (n + 1)); w != 0 {
				weights[key] = w
			}
		}
		if len(weights) > 0 {
			offers[passage] = weights
		}
	}
	return offers
}
