package goal

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/questlog/questlog/bandit/catalog"
	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/bandit/player"
	"github.com/questlog/questlog/quest"
)

// A finish has a weight for each of its features in each of three roles, and a failure has one too: a quest that is abandoned, or expires.
//
// Who finishes a quest is no accident, but who is shown it is, by its propensity. So each showing is split into the finishes
// that were to be expected of it, and the rest. What goes with finishing only because keen players do it shows in the rest alone,
// while a real effect shows in both. This is an instrumental variable, as a control function (Wooldridge 2015), with priors on
// the confounding that the data set: where there is none, all the finishes count.
type role int

const (
	// effect multiplies a finish.
	effect role = iota
	// keenness multiplies an ending of either kind, less its expectation.
	keenness
	// failure multiplies a failure.
	failure
	// selection multiplies the expectation times how far the director singled the player out for the quest:
	// 1 less the share of all its boards that had the quest, over the propensity that it had for this one.
	selection
	roles
)

// What a finish has besides its quest's attributes.
const (
	// repeated is a quest that the player had finished before.
	repeated = feature.Feature(feature.KindSetting)<<45 + iota
	// sated runs from 0 to 1, as the player has lately finished more of its type.
	sated
)

// satedFor is the share of a finish's satiety that is left after each board.
const satedFor = 0.7

// Bounds on a fit, whose time grows with the cube of its weights.
const (
	// The quests and attributes that were finished most get weights of their own, if they were at least leastFinishes times.
	maxQuests     = 250
	maxAttributes = 60
	leastFinishes = 5
	// maxTastes is how many attributes a player's taste is followed for.
	maxTastes = 20
	// MaxBoards is how many of a person's latest boards are read.
	MaxBoards = 200
	// Each of a player's first exactTenure boards has its own chance of being their last.
	exactTenure = 64
	// Boards are cut into periods by time, each with its own chance too, since who is playing changes as the director's choices do.
	periods = 16
)

// design is histories as a regression, with a row for each board.
type design struct {
	regression
	// columns has the first of each feature's, which are in the order of their roles. A quest's own lack the last.
	columns map[feature.Feature]int
	// finishes counts those with each feature.
	finishes map[feature.Feature]float64
	quests   map[quest.ID]*questStats
	// tastes lists the attributes for which a player's past finishes, against those expected, are a control: the director went by them too.
	tastes []feature.Feature
	// usual is for all quests together.
	usual fates
	// acceptsCount is set for a game that reports no endings, in which an accept stands for a finish.
	acceptsCount bool

	stayed, amounts []float64
	// Of so many boards, it is known for some whether the player stayed, and after some of those they left.
	boards, known, left int
}

type questStats struct {
	features []feature.Feature
	columns  []int
	// tastes has the places, in design.tastes, of its attributes.
	tastes                            []int
	shown, accepted, finished, failed float64
	// expected is its chance of being finished when it is shown, and ending that of being finished or failed.
	expected, ending float64
	fates
}

// fates is what comes of accepts: the share that are finished, and the failures for each finish.
type fates struct{ completion, failures float64 }

func failed(o *quest.Offer) bool { return o.Fate == quest.FateAbandoned || o.Fate == quest.FateExpired }

func (d *design) finished(o *quest.Offer) bool {
	return o.Fate == quest.FateSubmitted || d.acceptsCount && o.Fate.Accepted()
}

func newDesign(histories []History, quests *catalog.Catalog) *design {
	d := &design{columns: map[feature.Feature]int{}, finishes: map[feature.Feature]float64{}, quests: map[quest.ID]*questStats{}}
	d.count(histories, quests)
	d.chooseColumns()

	const usualEntries = 64
	d.entries = make([]entry, 0, usualEntries*d.boards)
	c, observed, logged := d.addControls(), observe(histories), newLogging(histories)
	for i := range histories {
		d.addHistory(&histories[i], &observed, c, logged)
	}
	return d
}

func featuresOf(id quest.ID, questType quest.Type, quests *catalog.Catalog) []feature.Feature {
	features := []feature.Feature{feature.All, feature.Quest(id), feature.Type(questType)}
	if q, ok := quests.Quest(id); ok {
		for _, a := range feature.Attributes(q.Tags, q.RewardItems()) {
			features = append(features, a.Feature)
		}
	}
	return features
}

// count finds how often each quest is finished.
func (d *design) count(histories []History, quests *catalog.Catalog) {
	d.acceptsCount = !slices.ContainsFunc(histories, func(h History) bool {
		return slices.ContainsFunc(h.Boards, func(b Board) bool {
			return slices.ContainsFunc(b.Offers, func(o quest.Offer) bool { return o.Fate.Ended() })
		})
	})
	var shown, accepted, finished, failures float64
	for _, h := range histories {
		d.boards += len(h.Latest())
		for _, b := range h.Latest() {
			for i := range b.Offers {
				o := &b.Offers[i]
				q := d.quests[o.Quest]
				if q == nil {
					q = &questStats{features: featuresOf(o.Quest, o.Type, quests)}
					d.quests[o.Quest] = q
				}
				if o.Fate.Accepted() {
					q.accepted, accepted = q.accepted+1, accepted+1
				}
				if failed(o) {
					q.failed, failures = q.failed+1, failures+1
				}
				if q.shown, shown = q.shown+1, shown+1; d.finished(o) {
					q.finished, finished = q.finished+1, finished+1
				}
			}
		}
	}
	const priorShowings, priorAccepts = 5, 5
	d.usual = fates{max(finished, 1) / max(accepted, 1), failures / max(finished, 1)}
	for _, q := range d.quests {
		priorFinishes := priorAccepts * d.usual.completion
		q.completion = (q.finished + priorFinishes) / (q.accepted + priorAccepts)
		q.failures = (q.failed + priorFinishes*d.usual.failures) / (q.finished + priorFinishes)
		q.ending = (q.finished + q.failed + priorShowings*(finished+failures)/shown) / (q.shown + priorShowings)
		q.expected = (q.finished + priorShowings*finished/shown) / (q.shown + priorShowings)
		// Quests that are as readily finished may have something in common that no tag names, such as being trivial.
		band, _ := slices.BinarySearch([]float64{0.08, 0.16, 0.32, 0.55}, q.expected)
		q.features = append(q.features, feature.Tag("\x00ease", strconv.Itoa(band)))
	}
}

// chooseColumns puts the quests' own first, since the cost of a column falls with its place.
func (d *design) chooseColumns() {
	finishes := d.finishes
	for _, q := range d.quests {
		for _, f := range q.features {
			finishes[f] += q.finished
		}
	}
	var own, shared []feature.Feature
	for _, f := range slices.SortedFunc(maps.Keys(finishes), func(a, b feature.Feature) int {
		return cmp.Or(cmp.Compare(finishes[b], finishes[a]), cmp.Compare(a, b))
	}) {
		switch {
		case finishes[f] < leastFinishes && f != feature.All:
		case f.Kind() == feature.KindQuest && len(own) < maxQuests:
			own = append(own, f)
		case f.Kind() != feature.KindQuest && len(shared) < maxAttributes:
			shared = append(shared, f)
		}
	}
	for _, f := range slices.Concat(own, shared, []feature.Feature{repeated, sated}) {
		d.columns[f] = len(d.groups)
		for r := range rolesOf(f) {
			d.groups = append(d.groups, group{f.Group(), r})
		}
	}
	d.lasting, d.tastes = len(d.groups), shared[:min(len(shared), maxTastes)]
	for _, q := range d.quests {
		for _, f := range q.features {
			if column, ok := d.columns[f]; ok {
				q.columns = append(q.columns, column)
			}
			if i := slices.Index(d.tastes, f); i >= 0 {
				q.tastes = append(q.tastes, i)
			}
		}
	}
}

func rolesOf(f feature.Feature) role {
	if f.Kind() == feature.KindQuest {
		return selection
	}
	return roles
}

// controls has the first column of each thing that bears on a board's outcome and is no finish.
type controls struct{ base, tenure, period, tastes int }

func (d *design) addControls() controls {
	add := func(g group, n int) int {
		d.groups = append(d.groups, slices.Repeat([]group{g}, n)...)
		return len(d.groups) - n
	}
	c := controls{add(baseGroup, 1), add(tenureGroup, tenureOf(math.MaxInt16)+1), add(periodGroup, periods), len(d.groups)}
	for _, f := range d.tastes {
		add(group{f.Group(), tasteRole}, 1)
	}
	return c
}

func tenureOf(board int) int {
	return min(board, exactTenure) + bits.Len(uint(min(board, math.MaxInt16)/exactTenure))
}

func (d *design) addHistory(h *History, observed *observation, c controls, logged *logging) {
	var (
		first              = max(len(h.Boards)-MaxBoards, 0)
		boards             = h.Boards[first:]
		rows               = make([][]entry, len(boards))
		finishes           = make([][]*quest.Offer, len(boards))
		done               = map[quest.ID]bool{}
		satiety            = map[quest.Type]float64{}
		finished, expected [maxTastes]float64
		room               [3 + maxTastes]entry
	)
	for t, b := range boards {
		period := logged.period(&b)
		from := logged.sources[source{b.Director, period}]
		for i := range b.Offers[:min(len(b.Offers), player.MaxOffers)] {
			o := &b.Offers[i]
			q, selected := d.quests[o.Quest], 1.0 // of a board with no propensities, nothing is known to be luck
			if o.Propensity > 0 {
				selected = max(1-from.shown[o.Quest]/from.boards/o.Propensity, -1)
			}
			signs := [...]float64{0, satiety[o.Type] / (satiety[o.Type] + 1)}
			if done[o.Quest] {
				signs[0] = 1
			}
			rows[t] = d.appendOffer(rows[t], q, signs, [roles]float64{keenness: -q.ending, selection: selected * q.ending})
			if !d.finished(o) && !failed(o) {
				continue
			}
			// An ending has its effect when it happens, which may be some boards later.
			at := t
			for at+1 < len(boards) && boards[at+1].Time < o.EndedAt {
				at++
			}
			if failed(o) {
				rows[at] = d.appendOffer(rows[at], q, signs, [roles]float64{failure: 1, keenness: 1})
				continue
			}
			rows[at], finishes[at] = d.appendOffer(rows[at], q, signs, [roles]float64{effect: 1, keenness: 1}), append(finishes[at], o)
			d.finishes[repeated] += signs[0]
			d.finishes[sated] += signs[1]
		}

		stayed, known := observed.outcome(h, first+t)
		controls := append(room[:0], entry{c.base, 1}, entry{c.tenure + tenureOf(first+t), 1}, entry{c.period + period, 1})
		for i := range d.tastes {
			// About the log of their ratio, drawn towards 1.
			controls = append(controls, entry{c.tastes + i, 2 * (finished[i] - expected[i]) / (finished[i] + expected[i] + 3)})
		}
		d.addRow(rows[t], known, controls...)
		d.stayed, d.amounts = append(d.stayed, 1), append(d.amounts, b.Amount)
		if known {
			if d.known++; !stayed {
				d.stayed[len(d.stayed)-1], d.left = 0, d.left+1
			}
		}

		for questType := range satiety {
			satiety[questType] *= satedFor
		}
		for _, o := range finishes[t] {
			done[o.Quest] = true
			for _, i := range d.quests[o.Quest].tastes {
				finished[i]++
			}
			satiety[o.Type]++
		}
		for _, o := range b.Offers {
			q := d.quests[o.Quest]
			for _, i := range q.tastes {
				expected[i] += q.expected
			}
		}
	}
	d.endSeries()
}

// appendOffer appends a quest's entries, with an amount for each role. signs has repeated and sated.
func (d *design) appendOffer(row []entry, q *questStats, signs [2]float64, amounts [roles]float64) []entry {
	add := func(column int, x float64) {
		for r, amount := range amounts {
			if amount != 0 && x != 0 && (role(r) != selection || d.groups[column].of.Kind() != feature.KindQuest) {
				row = append(row, entry{column + r, x * amount})
			}
		}
	}
	for _, column := range q.columns {
		add(column, 1)
	}
	add(d.columns[repeated], signs[0])
	add(d.columns[sated], signs[1])
	return row
}
