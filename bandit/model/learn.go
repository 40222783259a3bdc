package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/questlog/questlog/bandit/feature"
)

// drawnLasts is the share of Tally.drawn that is left after each board.
const drawnLasts = 0.995

// learn takes in a whole board.
func (c *Census) learn(ex *example) {
	if !ex.result.Teaches {
		return
	}
	m := c.Model()
	c.learned++
	if ex.newcomer {
		ex.weight *= c.newcomers.note(m, ex)
	}
	c.tally.boards += ex.weight
	m.boards += ex.weight
	if c.tally.drawn *= drawnLasts; ex.drawn {
		c.tally.drawn += 1 - drawnLasts
	}
	for _, a := range ex.audiences {
		if s, ok := c.tally.segments[a]; ok {
			s.boards += ex.weight
			c.tally.segments[a] = s
		}
	}
	for i := range ex.offers {
		o := &ex.offers[i]
		c.tally.offers += ex.weight
		m.offers += ex.weight
		c.observe(ex, o, accept, ex.result.Accepted>>i&1 == 1)
	}
	c.learnEndings(ex)
}

func (c *Census) learnEndings(ex *example) {
	for i := range ex.offers {
		if o := &ex.offers[i]; (ex.result.Finished|ex.result.Failed)>>i&1 == 1 {
			c.tally.endings += ex.weight
			c.model.endings += ex.weight
			c.observe(ex, o, finish, ex.result.Finished>>i&1 == 1)
		}
	}
	c.model.byPosition.Store(nil)
	c.makeRoom()
}

// correct takes in the accepts and endings that came after their board was learned from.
// An accept differs from the refusal that it was taken for in its slope alone.
func (c *Census) correct(ex *example) {
	m := c.Model()
	if ex.newcomer && ex.result.Accepted != 0 {
		c.newcomers.late++
	}
	for i := range ex.offers {
		if o := &ex.offers[i]; ex.result.Accepted>>i&1 == 1 {
			terms, logOdds, shared := m.terms(c.terms[:0], ex.audiences, o, accept)
			_, curvature := logOdds.surprise(true)
			// If boards came long before all their accepts, this keeps the accepts from overshooting without end.
			slope := logOdds.flatten() * min(5*(1-logOdds.chance()), 1)
			c.update(terms, accept, step{slope, curvature, shared, ex.weight, o.repeats, true})
			c.record(o, accept, outcomes{hits: 1}, ex.weight)
		}
	}
	c.learnEndings(ex)
}

func (c *Census) observe(ex *example, o *exampleOffer, s stage, happened bool) {
	terms, logOdds, shared := c.model.terms(c.terms[:0], ex.audiences, o, s)
	slope, curvature := logOdds.surprise(happened)
	seen := outcomes{tries: 1, predicted: logOdds.chance(), typical: c.model.typical(o, s, terms).chance()}
	if happened {
		seen.hits = 1
	}
	c.record(o, s, seen, ex.weight)
	c.update(terms, s, step{slope, curvature, shared, ex.weight, o.repeats, false})
}

// step is what one outcome says about some log-odds.
type step struct {
	slope, curvature float64
	// shared is the variance of the log-odds that is due to the model.
	shared float64
	weight float64
	// repeats is how often the player has met the quest before.
	repeats int
	// corrects is set if the outcome's precision has been counted already.
	corrects bool
}

// update passes a step on to the weights that it concerns.
func (c *Census) update(terms []term, s stage, st step) {
	c.terms = terms
	// The censuses beside this one are learning the same from their own players. Each would move the shared weights
	// all the way, and the sum would overshoot, so the longer it works alone the more it counts each outcome for theirs too.
	copies := 1.0
	if c.adopted != nil {
		copies = min(1+float64(c.learned)/8, float64(c.adopted.parts))
	}
	n := st.weight * copies
	n /= 1 + (n-1)*st.curvature*st.shared
	for _, t := range terms {
		w := t.weight[s]
		scale := n / (1 - n*st.curvature*t.x*t.x*w.variance)
		if t.attribute.Kind() == feature.KindQuest && t.audience != eachPlayer { // one player cannot make or sink a quest
			scale *= questEvidenceShare(st.repeats)
		}
		e := evidence{shift: scale * t.x * st.slope}
		if !st.corrects {
			e.precision = scale * t.x * t.x * st.curvature
			e.shift += e.precision * bounded(t.audience, t.attribute, w.mean)
		}
		c.add(t, s, e, copies)
	}
}

// add puts evidence on a weight, of which one in so many copies is this census's own.
func (c *Census) add(t term, s stage, e evidence, copies float64) {
	key := keyOf(t.audience, t.attribute)
	i, ok := c.places[key]
	if !ok {
		// These are the most numerous, and tell the least.
		if t.audience != all && t.audience != eachPlayer && t.attribute.Kind() == feature.KindQuest && len(c.tally.cells) >= maxCells/2 {
			return
		}
		i = len(c.tally.cells)
		c.places[key], c.tally.cells = i, append(c.tally.cells, cell{audience: t.audience, attribute: t.attribute})
	}
	t.weight[s] = t.weight[s].given(e)
	c.model.weights[key] = t.weight

	own := &c.tally.cells[i].evidence[s]
	own.add(evidence{e.precision / copies, e.shift / copies})
	most := memory / float64(c.model.parts)
	if own.precision > most && !hasSpread(t.audience, t.attribute) {
		most /= min(c.model.prior(t.audience, t.attribute)[s].variance, 1)
	}
	if own.precision > most {
		*own = evidence{most, own.shift * most / own.precision}
	}
}

// makeRoom drops the weights with the least evidence, once there are too many.
func (c *Census) makeRoom() {
	if len(c.tally.cells) <= maxCells {
		return
	}
	slices.SortStableFunc(c.tally.cells, func(a, b cell) int { return cmp.Compare(b.evidence[accept].precision, a.evidence[accept].precision) })
	c.tally.cells, c.model = c.tally.cells[:maxCells*3/4], nil
	c.index()
	maps.DeleteFunc(c.tally.records, func(id feature.Feature, _ record) bool {
		_, kept := c.places[keyOf(all, id)]
		return !kept
	})
}
