package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/person"
)

// A Person is all that is logged of someone's place in experiments.
type Person struct {
	// IDs has their account's first.
	IDs []string
	// Exposures is in order of experiment. It is empty for someone who is gone, or whose id has become another's.
	Exposures []Exposure
	// Arms are the variants that they count under, in any experiments that ran beside the one that is studied. They are in order of experiment.
	Arms []*Arm
}

// ExposureKind says what an Exposure is.
type ExposureKind uint8

// The kinds of Exposure. The game's word may name no experiment, and is then about all.
const (
	Assigned ExposureKind = iota
	// Missed is the game's word that it had to do without the answer to a request for assignments, and Received that it next had one.
	Missed
	Received
	// TableRow is a row of an imported table of players.
	TableRow
)

// An Exposure is one event that bears on whether a person is in an experiment.
type Exposure struct {
	experiment.Assignment
	Kind ExposureKind
	// FromGame is set if it came with a game's key, and SeenBefore if the person has an earlier event.
	FromGame, SeenBefore bool
	Session              uint32
	// ID is the one that it was sent under.
	ID string
	Logged
	Cells []Number
}

// Logged is what was known at an assignment. Players share what they have alike.
type Logged struct {
	// Weights and Context may be nil.
	Weights *Weights
	Context *Context
	Traits  []Number
}

// Weights are those of the variants, in order of name.
type Weights []Number

// A Number is a named value. A boolean is 0 or 1, and a table's null is NaN.
type Number struct {
	Name    string
	Value   float64
	Boolean bool
}

// Context is that of a request, as JSON and by field.
type Context struct {
	JSON   string
	Fields []Field
}

// A Field is one of a Context's.
type Field struct {
	Name string
	person.Value
}

// Get returns a field of a context, which may be nil.
func (c *Context) Get(name string) (person.Value, bool) {
	if c != nil {
		for i := range c.Fields {
			if c.Fields[i].Name == name {
				return c.Fields[i].Value, true
			}
		}
	}
	return person.Value{}, false
}

// An Arm is a variant of an experiment, under one set of weights. Those who are in it share it.
type Arm struct {
	Experiment, Weights, Variant string
	// until is when the experiment ended.
	until int64
}

// The reasons, besides those of a person.LeftOut, that a player does not count.
const (
	// Switched players were logged under more than one variant, and Stray ones under one that the experiment did not have.
	Switched = "switched"
	Stray    = "stray"
	// InLayer players count in another experiment of the layer, which they joined first under another id.
	InLayer = "layer"
	// Unanswered players' games never had the answer that enrolled them.
	Unanswered = "unanswered"
	// Overridden players have at some time had their variant chosen for them in the config.
	Overridden = "override"
	// TooLate players joined after their variant's comparison had been cut short.
	TooLate = "late"
	// outside players were assigned only before the start or after the end. They say only how far the data reach.
	outside = "outside"
)

// A Player is a person in an experiment. In a crossover there is one for each variant that they played.
type Player struct {
	// IDs has their account's first.
	IDs     []string
	Variant string
	// Start is when their events start to count. For one who is known only from a table, it is when that was imported.
	Start int64
	Logged
	FromTable bool
	// Stored is for whoever stores the player. It is 0 until they set it.
	Stored uint64

	// left is why they are left out whatever the window, if they are, and switchedAt is when they first met another variant.
	left       string
	switchedAt int64
	// live is set if their first assignment arrived as it happened, and restarted if they were also assigned before the start.
	live, restarted, seenBefore bool
	// row finds their values in a sheet, and is -1 until they have been measured.
	row int32
	// firstAt is the time of their very first assignment, and lastSeen that of their last event that says how far the data reach.
	firstAt, lastSeen int64
	cells             []Number
	arms              []*Arm
	// turns is nil outside a crossover.
	turns *turns
}

// ID returns that of the player's account.
func (p *Player) ID() string { return p.IDs[0] }

// excluded returns why a player is left out of a window that ends at some time, or nothing. It knows nothing of strays.
func (p *Player) excluded(until int64) string {
	switch {
	case p.left == outside || !p.FromTable && p.Start >= until:
		return outside
	case p.left == "" && p.switchedAt < until:
		return Switched
	}
	return p.left
}

// exposuresIn returns a person's in one experiment.
func (p *Person) exposuresIn(id string) []Exposure {
	first, _ := slices.BinarySearchFunc(p.Exposures, id, func(e Exposure, id string) int { return cmp.Compare(e.Experiment, id) })
	end := first
	for end < len(p.Exposures) && p.Exposures[end].Experiment == id {
		end++
	}
	return p.Exposures[first:end]
}

// An enroller says who counts in one experiment, by the rules that they are served by.
type enroller struct {
	design *Design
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

func newEnroller(d *Design, o Options) *enroller {
	e := &enroller{design: d, paired: o.Paired, overridden: map[string]bool{}}
	for _, r := range d.Revisions {
		if r.Definition != nil {
			for id := range r.Definition.Overrides {
				e.overridden[id] = true
			}
		}
	}
	e.conceals = experiment.Conceals(e.overridden)
	e.span, _ = spansOf(d.Window().Before(o.To))
	for _, other := range d.Layer {
		m := mate{definition: other.Latest()}
		m.window.Span, m.window.Gaps = spansOf(other.Window())
		e.mates = append(e.mates, m)
	}
	return e
}

// enrol appends what a person is in the experiment, if anything.
func (e *enroller) enrol(players []Player, p *Person) []Player {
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
	player := Player{IDs: p.IDs, arms: p.Arms, left: e.design.LeftOut.Reason(p.IDs...), row: -1, switchedAt: metric.Forever, firstAt: metric.Forever}
	if player.left == "" && slices.ContainsFunc(p.IDs, func(id string) bool { return e.overridden[id] || e.conceals && e.overridden[person.Concealed(id)] }) {
		player.left = Overridden
	}
	if first != nil {
		const hour = 3600 * 1000
		player.firstAt, player.restarted, player.live = first.Time, first.Time < e.span.From, max(first.Time-first.Received, first.Received-first.Time) < hour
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
		player.left, player.Start = outside, first.Time
		return append(players, player)
	}
	if e.paired {
		return appendTurns(players, player, own, assigned, rows, latest)
	}
	if player.cells = cellsOf(rows, ""); slices.ContainsFunc(rows[:latest], func(row *Exposure) bool { return row.Variant != player.Variant }) {
		player.switchedAt = metric.Beginning
	}
	return append(players, player)
}

// place puts a player under the assignment that stands, and returns in order those that bear on them.
func (e *enroller) place(player *Player, p *Person, assigned []*Exposure) []*Exposure {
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
	player.Variant, player.Start, player.Logged, player.seenBefore = stands.Variant, stands.Time, stands.Logged, stands.SeenBefore

	// A guest and an account may each have met a variant before they were joined, and that is no switch. Nor is a move to another unit.
	unit := e.design.Latest().Unit
	for _, x := range assigned {
		firstOfID := assigned[slices.IndexFunc(assigned, func(other *Exposure) bool { return other.ID == x.ID })]
		switch excused := x.ID != stands.ID && x.Variant == firstOfID.Variant || unit != "" && unitOf(x.Logged, unit) != unitOf(stands.Logged, unit); {
		case x.Variant != stands.Variant && !excused && !e.paired:
			player.switchedAt = min(player.switchedAt, x.Time)
		case x.Time < player.Start && x.Time/1000 == stands.Time/1000:
			player.Start, player.seenBefore = x.Time, x.SeenBefore
		}
	}
	if player.left == "" && e.mates != nil && !e.joinedFirst(p, history, stands.Time) {
		player.left = InLayer
	}
	if start := e.answered(p, player.Start); start < e.span.Until {
		player.Start, player.seenBefore = start, player.seenBefore || start > player.Start
	} else {
		player.left = cmp.Or(player.left, Unanswered)
	}
	return assigned
}

// joinedFirst reports whether a person joined the experiment before any other of its layer that was running when they did.
func (e *enroller) joinedFirst(p *Person, history experiment.History, at int64) bool {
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
func (e *enroller) answered(p *Person, assigned int64) int64 {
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
