package bandit

import (
	"math"
	"slices"

	"github.com/questlog/questlog/bandit/player"
)

// confidence is the c of the upper confidence bound. The paper gives none; this is
// the value in its author's public prototype.
const confidence = 1 / math.Sqrt2

// scoreTie is how close two scores must be to tie, so that rounding breaks none.
const scoreTie = 1e-12

// cmab is the combinatorial bandit of Yu et al. 2022, section 4, one for each player.
type cmab struct {
	armSet
	alpha float64 // 0 for 1/N
}

func newCMAB(types int, rules Rules) (*cmab, error) {
	arms, err := newArmSet(types, rules.Size)
	return &cmab{armSet: arms, alpha: rules.Alpha}, err
}

// armValue is the paper's Q and N for one arm.
type armValue struct {
	q, n float64
	open bool // enough quests are available to show it
}

// reward applies Q ← Q + α(R − Q) a number of times.
func (v *armValue) reward(r float64, times int, alpha float64) {
	v.n += float64(times)
	step := float64(times) / v.n
	if alpha > 0 {
		step = 1 - math.Pow(1-alpha, float64(times))
	}
	v.q += step * (r - v.q)
}

// ucb is the distribution of cmab's next mix: one of the best superarms, and then
// one of its open arms.
type ucb struct {
	*armSet
	values []armValue
	best   []int
	odds   []float64 // of each arm
	types  multiset
	// mixes and shares are those of the arms that may be drawn.
	mixes  [][]int
	shares []float64
}

func (m *cmab) plan(c *choice) {
	u := &c.ucb
	u.armSet, u.values = &m.armSet, zeroed(u.values, len(m.arms))
	// Values are worked out from outcomes, which name types and not arms, so that
	// they outlive a change of catalog. Equal outcomes that have been settled are
	// applied together: exact for α = 1/N, and for a constant α only their order is lost.
	taught := 0
	for o := range c.player.Outcomes() {
		m.learn(u, o, c.catalog)
		taught += o.Times
	}
	for a, arm := range m.arms {
		u.values[a].open = c.fits(arm, m.mixes[a])
	}
	u.choose(taught + 1)

	u.mixes, u.shares = u.mixes[:0], u.shares[:0]
	for a, share := range u.odds {
		// The designer's rules may need an arm that the bandit would not play.
		if len(c.weighted) > 0 && u.values[a].open {
			share = max(share, 1e-9)
		}
		if share > 0 {
			u.mixes, u.shares = append(u.mixes, m.mixes[a]), append(u.shares, share)
		}
	}
	clear(c.odds)
	for i, w := range c.weights {
		if w > 0 {
			c.odds[i] = 1
		}
	}
	c.exploit.Reset(c.shape(c.rules.Size), c.odds)
	c.exploit.SetMixes(u.mixes, u.shares)
	c.exploit.Steer(c.weighted)
}

// fits reports whether enough quests are allowed for an arm, and it has room for the pins.
func (c *choice) fits(arm multiset, mix []int) bool {
	pins := 0
	for i, t := range arm {
		if mix[t] > c.available[t] {
			return false
		}
		if i == 0 || t != arm[i-1] {
			pins += min(c.pinsOf(t), mix[t])
		}
	}
	return pins == len(c.pins)
}

func (*cmab) explain(*choice, int) Reason { return Reason{Cause: CauseArm} }

// learn rewards each arm by how much it shares with the types accepted. An arm that
// shares nothing is left alone, unless it was the one shown (section 4.2).
func (m *cmab) learn(u *ucb, o player.Outcome, catalog *Catalog) {
	u.types = u.types[:0]
	for _, questType := range o.Types {
		if t, ok := catalog.TypePosition(questType); ok {
			u.types = append(u.types, t)
		}
	}
	slices.Sort(u.types)
	if o.Refused {
		if a, ok := m.find(u.types); ok {
			u.values[a].reward(0, o.Times, m.alpha)
		}
		return
	}
	for a, mix := range m.mixes {
		if shared := u.types.overlap(mix); shared > 0 {
			u.values[a].reward(float64(shared), o.Times, m.alpha)
		}
	}
}

// choose finds the superarms with the highest Q + c·sqrt(ln t / N) (section 4.1),
// where Q and N are means over their open arms. The paper leaves N = 0 open; it
// scores infinity here, so that a new type gets shown.
func (u *ucb) choose(t int) {
	logT, top := math.Log(float64(t)), math.Inf(-1)
	u.best = u.best[:0]
	for s, members := range u.superarms {
		q, n, open := u.total(members)
		if open == 0 {
			continue
		}
		score := math.Inf(1)
		if n > 0 {
			score = q/open + confidence*math.Sqrt(logT*open/n)
		}
		if score > top+scoreTie {
			top, u.best = score, u.best[:0]
		}
		if score >= top-scoreTie {
			u.best = append(u.best, s)
		}
	}
	u.odds = zeroed(u.odds, len(u.arms))
	for _, s := range u.best {
		_, _, open := u.total(u.superarms[s])
		for _, a := range u.superarms[s] {
			if u.values[a].open {
				u.odds[a] += 1 / (open * float64(len(u.best)))
			}
		}
	}
}

// total sums over the open arms among members.
func (u *ucb) total(members []int) (q, n, open float64) {
	for _, a := range members {
		if v := u.values[a]; v.open {
			q, n, open = q+v.q, n+v.n, open+1
		}
	}
	return q, n, open
}
