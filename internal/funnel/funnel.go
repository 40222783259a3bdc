// Package funnel finds the quests that do much worse than their peers.
package funnel

import "github.com/questlog/questlog/abtest"

const (
	// WeakShare is how well a quest must do, as a share of its peers' rate, to be beyond marking.
	WeakShare = 0.7
	// falseDiscoveries is the share of marks that may be down to chance.
	falseDiscoveries = 0.05
	// leastBlame is the part of a quest's unfinished excess that an ending must account for to be named.
	leastBlame = 1.0 / 3
)

// Funnel is what came of the showings of a quest.
type Funnel struct {
	Type                                          string
	Shown, Accepted, Finished, Abandoned, Expired uint64
	// ShownTo counts the players who saw it, and EndedBy those who finished or abandoned it or let it expire.
	ShownTo, EndedBy uint64
}

// Fault is a way in which a quest does badly.
type Fault string

// The faults.
const (
	SeldomAccepted Fault = "Seldom accepted"
	OftenAbandoned Fault = "Often abandoned"
	OftenExpires   Fault = "Often expires"
)

// Mark is a fault that a quest is shown to have.
type Mark struct {
	Fault Fault
	// Rate is the share of its showings that were accepted or, of its endings, the share that were of this kind. Peers is the same for them.
	Rate, Peers float64
	// OfType says that its peers are the rest of its type. If too few players have met those, they are all other quests.
	OfType bool
}

func (f Funnel) plus(other Funnel) Funnel {
	return Funnel{
		f.Type, f.Shown + other.Shown, f.Accepted + other.Accepted, f.Finished + other.Finished, f.Abandoned + other.Abandoned,
		f.Expired + other.Expired, f.ShownTo + other.ShownTo, f.EndedBy + other.EndedBy,
	}
}

func (f Funnel) minus(other Funnel) Funnel {
	return Funnel{
		f.Type, f.Shown - other.Shown, f.Accepted - other.Accepted, f.Finished - other.Finished, f.Abandoned - other.Abandoned,
		f.Expired - other.Expired, f.ShownTo - other.ShownTo, f.EndedBy - other.EndedBy,
	}
}

func (f Funnel) ofEndings(n uint64) float64 {
	return float64(n) / float64(f.Finished+f.Abandoned+f.Expired)
}

// A step is where a quest can lose players. Its rate counts each player once: one who refuses a quest fifty times is not fifty opinions.
type step struct {
	rate  func(Funnel) abtest.Moments
	blame func(own, peers Funnel) []Mark
}

var (
	accepting = func(f Funnel) abtest.Moments {
		return abtest.Moments{N: int(f.ShownTo), Mean: float64(f.Accepted) / float64(f.Shown)}
	}
	finishing = func(f Funnel) abtest.Moments { return abtest.Moments{N: int(f.EndedBy), Mean: f.ofEndings(f.Finished)} }

	steps = []step{{accepting, blameAccepts}, {finishing, blameEndings}}
)

func blameAccepts(own, peers Funnel) []Mark {
	return []Mark{{Fault: SeldomAccepted, Rate: accepting(own).Mean, Peers: accepting(peers).Mean}}
}

func blameEndings(own, peers Funnel) (marks []Mark) {
	excess := finishing(peers).Mean - finishing(own).Mean
	for _, m := range []Mark{
		{Fault: OftenAbandoned, Rate: own.ofEndings(own.Abandoned), Peers: peers.ofEndings(peers.Abandoned)},
		{Fault: OftenExpires, Rate: own.ofEndings(own.Expired), Peers: peers.ofEndings(peers.Expired)},
	} {
		if m.Rate-m.Peers >= leastBlame*excess {
			marks = append(marks, m)
		}
	}
	return marks
}

// Marks returns each quest's marks. A quest is marked at a step where it does less than
// WeakShare as well as its peers, and a test of the two proportions rules out chance.
func Marks(quests []Funnel) [][]Mark {
	var all Funnel
	types := map[string]Funnel{}
	for _, q := range quests {
		all, types[q.Type] = all.plus(q), types[q.Type].plus(q)
	}
	type test struct {
		quest int
		marks []Mark
	}
	var tests []test
	var p []float64
	for _, step := range steps {
		for i, own := range quests {
			peers := types[own.Type].minus(own)
			ofType := step.rate(peers).N >= abtest.MinPlayers
			if !ofType {
				peers = all.minus(own)
			}
			x, y := step.rate(own), step.rate(peers)
			result, err := abtest.Proportions(x, y, 1-falseDiscoveries)
			// The test is an approximation that needs a few of each outcome to be expected.
			if err != nil || float64(x.N)*min(y.Mean, 1-y.Mean) < 1 && x.N < abtest.MinPlayers {
				continue
			}
			t := test{quest: i}
			if x.Mean < WeakShare*y.Mean {
				t.marks = step.blame(own, peers)
			}
			for j := range t.marks {
				t.marks[j].OfType = ofType
			}
			tests, p = append(tests, t), append(p, result.P)
		}
	}
	marks := make([][]Mark, len(quests))
	for i, adjusted := range abtest.BenjaminiHochberg(p) {
		if t := tests[i]; adjusted < falseDiscoveries {
			marks[t.quest] = append(marks[t.quest], t.marks...)
		}
	}
	return marks
}
