package bandit

// unit is 1 in the fixed point that keeps a Population's sums exact.
const unit = 1 << 24

// mostShowings is the most that one player's showings weigh in the fit of habits.
const mostShowings = 100

// Population is a sum over players' states, from which adaptive starts a new
// player. Its sums are integers, so they are the same in any order, and Remove
// undoes Add exactly. The zero value is empty, and a nil one reads as empty.
//
// Any number of goroutines may read a Population while none changes it.
type Population struct {
	types   map[QuestType]share
	all     share
	moments moments[int64]
}

// share sums kept/(shown+s) and shown/(shown+s) over players, with s the prior's
// strength. Their ratio is the rate m that equals the mean of the players' own
// estimates, (kept + s·m)/(shown + s). Pooling the counts instead would favour the
// busiest players, and whatever a director had chosen to show to those who like it.
type share struct{ kept, shown int64 }

func (s share) plus(o share) share { return share{s.kept + o.kept, s.shown + o.shown} }

// rate returns s's rate, drawn toward usual by as much as that many players would.
func (s share) rate(usual, players float64) float64 {
	return (float64(s.kept)/unit + usual*players) / (float64(s.shown)/unit + players)
}

// Add counts p as it is now.
func (pop *Population) Add(p *Player) { pop.count(p, 1) }

// Remove takes back an Add of p, which must not have changed since.
func (pop *Population) Remove(p *Player) { pop.count(p, -1) }

func (pop *Population) count(p *Player, sign int64) {
	h := p.replay()
	defer h.release()
	m := h.past.moments
	h.tastes = study(&m, append(h.tastes[:0], h.past.tastes...), h.taught)
	weight := unit * mostShowings / max(m[pair(varOne, varOne)], mostShowings)
	for i, product := range m {
		pop.moments[i] += sign * int64(product*weight)
	}
	for _, t := range h.tastes {
		scale := int64(t.Shown + priorStrength)
		pop.add(t.Type, share{sign * (int64(t.Accepted-t.Abandoned) * unit / scale), sign * (int64(t.Shown) * unit / scale)})
	}
}

func (pop *Population) add(questType QuestType, s share) {
	if pop.types == nil {
		pop.types = map[QuestType]share{}
	}
	pop.all = pop.all.plus(s)
	if sum := pop.types[questType].plus(s); sum == (share{}) {
		delete(pop.types, questType)
	} else {
		pop.types[questType] = sum
	}
}

// Merge adds other's players to pop.
func (pop *Population) Merge(other *Population) {
	if other == nil {
		return
	}
	for questType, s := range other.types {
		pop.add(questType, s)
	}
	for i, product := range other.moments {
		pop.moments[i] += product
	}
}

// Rate returns the share of a type's quests that a new player is expected to accept
// and not abandon. A type that few have seen is taken to be like the rest.
func (pop *Population) Rate(questType QuestType) float64 {
	const typePlayers = 8
	if pop == nil {
		pop = &nobody
	}
	return pop.types[questType].rate(pop.overallRate(), typePlayers)
}

var nobody Population

func (pop *Population) overallRate() float64 {
	const firstGuess, firstGuessPlayers = 0.25, 2
	return pop.all.rate(firstGuess, firstGuessPlayers)
}

func (pop *Population) habit() habit {
	if pop == nil {
		pop = &nobody
	}
	return fitHabit(&pop.moments, pop.overallRate())
}

// Census keeps the Population of players whose states keep changing. It counts a
// player again only when asked for the result, so a run of events costs little
// more than their Apply. The zero value is empty. A player may be in one Census.
//
// Its methods read and change its players: guard them all with one lock.
type Census struct {
	counted Population
	pending []*Player
}

// Add brings in a player who has a past already, such as one just loaded.
// A new player needs no Add.
func (c *Census) Add(p *Player) {
	p.pending = true
	c.pending = append(c.pending, p)
}

// Apply is p.Apply for a player who is new or in the census.
func (c *Census) Apply(p *Player, rules Rules, e Event) bool {
	if !p.pending {
		c.counted.Remove(p)
		c.Add(p)
	}
	return p.Apply(rules, e)
}

// Population returns the sum over the census's players. The result is the caller's own.
func (c *Census) Population() *Population {
	for _, p := range c.pending {
		c.counted.Add(p)
		p.pending = false
	}
	c.pending = nil
	pop := new(Population)
	pop.Merge(&c.counted)
	return pop
}
