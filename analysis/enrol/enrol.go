package enrol

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/person"
)

// An Enroller says who counts in one experiment, by the rules that they are served by.
type Enroller struct {
	design *Experiment
	span   metric.Span
	paired bool
	mates  []mate
	// overridden has the ids that any revision's overrides name.
	overridden map[string]bool
	// conceals is set if any of those has been forgotten, and is listed by a hash.
	conceals bool
}

// mate is another experiment of the layer.
type mate struct {
	definition *experiment.Definition
	window     metric.Window
}

// NewEnroller takes the first moment that does not count, which may be zero. If paired, it is of a crossover.
func NewEnroller(d *Experiment, until time.Time, paired bool) *Enroller {
	e := &Enroller{design: d, paired: paired, overridden: map[string]bool{}}
	for _, r := range d.Revisions {
		if r.Definition != nil {
			for id := range r.Definition.Overrides {
				e.overridden[id] = true
			}
		}
	}
	e.conceals = experiment.Conceals(e.overridden)
	e.span, _ = SpansOf(d.Window().Before(until))
	for _, other := range d.Layer {
		m := mate{definition: other.Latest()}
		m.window.Span, m.window.Gaps = SpansOf(other.Window())
		e.mates = append(e.mates, m)
	}
	return e
}

// Append appends what a person is in the experiment, if anything.
func (e *Enroller) Append(players []Member, p *Person) []Member {
	var (
		room           [4]*Exposure
		assigned, rows = room[:0], []*Exposure(nil)
		first          *Exposure
	)
	own := p.exposuresIn(e.design.ID)
	for i := range own {
		x := &own[i]
		if x.Kind == TableRow {
			rows = append(rows, x)
		}
		if x.Kind == Assigned && (first == nil || x.Time < first.Time) {
			first = x
		}
		if x.Kind == Assigned && x.Time >= e.span.From && x.Time < e.span.Until {
			assigned = append(assigned, x)
		}
	}
	if first == nil && rows == nil {
		return players
	}
	player := Member{IDs: p.IDs, Arms: p.Arms, Left: e.design.LeftOut.Reason(p.IDs...), SwitchedAt: metric.Forever, FirstAt: metric.Forever}
	if player.Left == "" && slices.ContainsFunc(p.IDs, func(id string) bool { return e.overridden[id] || e.conceals && e.overridden[person.Concealed(id)] }) {
		player.Left = Overridden
	}
	if first != nil {
		const hour = 3600 * 1000
		player.FirstAt, player.Restarted, player.Live = first.Time, first.Time < e.span.From, max(first.Time-first.Received, first.Received-first.Time) < hour
	}
	// A later table replaces an earlier one, but one table may have a player under two variants.
	slices.SortFunc(rows, func(a, b *Exposure) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Variant, a.Variant))
	})
	latest := 0
	for latest < len(rows) && rows[latest].Time == rows[0].Time {
		latest++
	}

	switch {
	case len(assigned) > 0:
		assigned = e.place(&player, p, assigned)
	case rows != nil:
		player.Variant, player.Start, player.Traits, player.FromTable = rows[0].Variant, rows[0].Time, rows[0].Traits, true
	default:
		player.Left, player.Start = Outside, first.Time
		return append(players, player)
	}
	if e.paired {
		return appendTurns(players, player, own, assigned, rows, latest)
	}
	if player.Cells = cellsOf(rows, ""); slices.ContainsFunc(rows[:latest], func(row *Exposure) bool { return row.Variant != player.Variant }) {
		player.SwitchedAt = metric.Beginning
	}
	return append(players, player)
}

// place puts a player under the assignment that stands, and returns in order those that bear on them.
func (e *Enroller) place(player *Member, p *Person, assigned []*Exposure) []*Exposure {
	stands, history := assigned[0], experiment.History(nil)
	if len(assigned) > 1 || e.mates != nil {
		slices.SortStableFunc(assigned, func(a, b *Exposure) int { return cmp.Or(a.Compare(b.Assignment), cmp.Compare(a.ID, b.ID)) })
		for _, x := range assigned {
			history = history.With(x.Assignment)
		}
		first := *history.First(e.design.ID, e.design.Latest().Start)
		stands = assigned[slices.IndexFunc(assigned, func(x *Exposure) bool { return x.Assignment == first })]
		// What a game says of itself does not unsettle what it was given.
		assigned = slices.DeleteFunc(assigned, func(x *Exposure) bool {
			return x.Variant != stands.Variant && (x.FromGame && stands.Source == experiment.Served || x.Source == experiment.Claimed && stands.Source != x.Source) && !e.paired
		})
	}
	player.Variant, player.Start, player.Logged, player.SeenBefore = stands.Variant, stands.Time, stands.Logged, stands.SeenBefore

	// A guest and an account may each have met a variant before they were joined, and that is no switch. Nor is a move to another unit.
	unit := e.design.Latest().Unit
	for _, x := range assigned {
		firstOfID := assigned[slices.IndexFunc(assigned, func(other *Exposure) bool { return other.ID == x.ID })]
		switch excused := x.ID != stands.ID && x.Variant == firstOfID.Variant || unit != "" && UnitOf(x.Logged, unit) != UnitOf(stands.Logged, unit); {
		case x.Variant != stands.Variant && !excused && !e.paired:
			player.SwitchedAt = min(player.SwitchedAt, x.Time)
		case x.Time < player.Start && x.Time/1000 == stands.Time/1000:
			player.Start, player.SeenBefore = x.Time, x.SeenBefore
		}
	}
	if player.Left == "" && e.mates != nil && !e.joinedFirst(p, history, stands.Time) {
		player.Left = InLayer
	}
	if start := e.answered(p, player.Start); start < e.span.Until {
		player.Start, player.SeenBefore = start, player.SeenBefore || start > player.Start
	} else {
		player.Left = cmp.Or(player.Left, Unanswered)
	}
	return assigned
}

// joinedFirst reports whether a person joined the experiment before any other of its layer that was running when they did.
func (e *Enroller) joinedFirst(p *Person, history experiment.History, at int64) bool {
	layer := []*experiment.Definition{e.design.Latest()}
	for _, m := range e.mates {
		if !m.window.Covers(at, at) {
			continue
		}
		layer = append(layer, m.definition)
		for _, x := range p.exposuresIn(m.definition.ID) {
			if x.Kind == Assigned {
				history = history.With(x.Assignment)
			}
		}
	}
	first := history.FirstOf(layer)
	return first == nil || first == layer[0]
}

// answered returns when the game had the answer that enrolled a player at some time, or metric.Forever. A game says so only
// after it has missed one, and before it uses the next. So a variant that crashes it at once cannot keep a player from counting.
func (e *Enroller) answered(p *Person, assigned int64) int64 {
	// A request may be long on its way, and the game's clock is not Questlog's.
	const sentBefore, about = 10 * 60_000, 60_000
	var missed, received []int64
	for _, word := range [][]Exposure{p.exposuresIn(""), p.exposuresIn(e.design.ID)} {
		for i := range word {
			switch x := &word[i]; {
			case x.Time < assigned-sentBefore:
			case x.Kind == Missed:
				missed = append(missed, x.Time)
			case x.Kind == Received:
				received = append(received, x.Time)
			}
		}
	}
	if missed == nil || slices.Min(missed) > assigned+about {
		return assigned
	}
	slices.Sort(received)
	for _, at := range received {
		failedAgain := slices.ContainsFunc(missed, func(t int64) bool { return t >= at && t <= max(at, assigned)+about })
		if at > slices.Min(missed) && !failedAgain {
			return max(at, assigned)
		}
	}
	return metric.Forever
}

// cellsOf returns the latest value that some rows, the latest first, have in each column. It takes those of one variant, or with none all.
func cellsOf(rows []*Exposure, variant string) (cells []Number) {
	if len(rows) == 1 && (variant == "" || rows[0].Variant == variant) {
		return rows[0].Cells
	}
	met := map[string]bool{}
	for _, row := range rows {
		for _, cell := range row.Cells {
			if (variant == "" || row.Variant == variant) && !met[cell.Name] {
				if met[cell.Name] = true; !math.IsNaN(cell.Value) {
					cells = append(cells, cell)
				}
			}
		}
	}
	return cells
}
