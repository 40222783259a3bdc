package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/metric"
)

// A Study is an experiment's players, with what has been measured of them. Its size follows them, and not their events.
//
// Call Enrol, then Settle. Give the histories of those whom Settle returns to Recorders, and then call Analyse.
// When some people's facts change, do the same again with them. Only Recorders may be used side by side.
type Study struct {
	design   *Design
	options  Options
	enroller *enrol.Enroller
	// players is in order of Start, but for those from tables, who come first. That makes every sum of floats come out the same each time.
	players []Player

	// variants has the control first.
	variants       []string
	controlAssumed bool
	// original is the definition that fixes the control and the planned size.
	original *experiment.Definition
	// own is the reading of the experiment's own window.
	own *reading

	// What follows is how the players were measured. If any of it must change, they are all measured again.
	metrics *metric.Set
	// followed is the one that is measured by day too.
	followed string
	// currencies has the one that each metric is counted in for want of rates.
	currencies map[string]string
	// windows has the experiment's own first. A variant that was stopped or changed is compared over another, which windowOf finds.
	windows  []experiment.Window
	windowOf map[string]int
	live     bool

	mu sync.Mutex
	// sheets has one for each window, and earlier is of the days before each player's start.
	sheets  []sheet
	earlier sheet
	rows    int32
	// eventFields are those that the events behind the verdict's metrics have.
	eventFields map[string]bool
	// Failed has the cause for each metric that could not be worked out, and Idle what
	// each that is written in SQL makes of no events. Whoever reads the histories sets both.
	Failed map[string]string
	Idle   map[string]float64
}

// A Player is a member of the experiment, as a study keeps them.
type Player struct {
	enrol.Member
	// Stored is for whoever stores the player. It is 0 until they set it.
	Stored uint64
	// row finds their values in a sheet, and is -1 until they have been measured.
	row int32
	// lastSeen is the time of their last event that says how far the data reach.
	lastSeen int64
}

// NewStudy returns a study with no players. The error is an *OptionError.
func NewStudy(d *Design, o Options) (*Study, error) {
	if !o.From.IsZero() && !o.To.IsZero() && !o.From.Before(o.To) {
		return nil, OptionErrorf("from must be before to, which is the first moment left out")
	}
	s := &Study{
		design: d, options: o, enroller: enrol.NewEnroller(&d.Experiment, o.To, o.Paired), metrics: d.Metrics, followed: cmp.Or(o.Primary, d.Primary, DefaultPrimary),
		currencies: map[string]string{}, eventFields: map[string]bool{}, Failed: map[string]string{}, Idle: map[string]float64{},
	}
	for _, name := range s.named() {
		if strings.HasPrefix(o.By, EventField) {
			s.metrics = s.metrics.ByEvent(name)
		}
	}
	return s, nil
}

// Closed returns the end of the experiment's window if the data reach past it, and otherwise metric.Forever. No later event can change its result.
func (r *Result) Closed() int64 {
	if own := r.builder.study.own; own.until <= own.reach {
		return own.until
	}
	return metric.Forever
}

// Size counts the players, whether or not they count.
func (s *Study) Size() int { return len(s.players) }

// Enrol takes in some people, in place of all that it knew of them. It returns those whom it knew, and whether any is now in the experiment.
func (s *Study) Enrol(people []enrol.Person) (removed []string, added bool) {
	before := len(s.players)
	if before > 0 {
		replaced := make(map[string]bool, len(people))
		for i := range people {
			replaced[people[i].IDs[0]] = true
		}
		s.players = slices.DeleteFunc(s.players, func(p Player) bool {
			if replaced[p.ID()] {
				removed = append(removed, p.ID())
			}
			return replaced[p.ID()]
		})
	}
	var fresh []enrol.Member
	if before == 0 {
		fresh = make([]enrol.Member, 0, len(people))
	}
	for i := range people {
		fresh = s.enroller.Append(fresh, &people[i])
	}
	s.players = merge(s.players, fresh)
	return removed, len(fresh) > 0
}

func compareMembers(a, b *enrol.Member) int {
	switch {
	case a.FromTable != b.FromTable && a.FromTable:
		return -1
	case a.FromTable != b.FromTable:
		return 1
	case !a.FromTable && a.Start != b.Start:
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Or(strings.Compare(a.ID(), b.ID()), strings.Compare(a.Variant, b.Variant))
}

// merge adds some members to players that are in order, in their memory where there is room.
func merge(players []Player, fresh []enrol.Member) []Player {
	order := make([]*enrol.Member, len(fresh))
	for i := range fresh {
		order[i] = &fresh[i]
	}
	slices.SortFunc(order, compareMembers)
	old := len(players)
	players = slices.Grow(players, len(fresh))[:old+len(fresh)]
	for i, p := range slices.Backward(order) {
		at := old
		for at > 0 && compareMembers(&players[at-1].Member, p) > 0 {
			at--
		}
		copy(players[at+i+1:], players[at:old])
		players[at+i], old = Player{Member: *p, row: -1}, at
	}
	return players
}

// Settle works out the variants and their windows, and returns the players who are yet to be measured. The error is an *OptionError.
func (s *Study) Settle() ([]*Player, error) {
	own := s.design.Window().Before(s.options.To)
	r := s.newReading(own)
	if err := s.chooseVariants(r); err != nil {
		return nil, err
	}
	s.sortPlayers(r)
	s.own = r
	windows, windowOf := []experiment.Window{own}, map[string]int{}
	if len(s.design.Revisions) > 1 {
		for _, variant := range s.treatments() {
			if since := firstJoined(those(r.players, func(p *Player) bool { return p.Variant == variant })); !since.IsZero() {
				w := s.design.Revisions.Compared(variant, s.variants[0], since).Before(s.options.To)
				if windowOf[variant] = slices.IndexFunc(windows, w.Equal); windowOf[variant] < 0 {
					windowOf[variant], windows = len(windows), append(windows, w)
				}
			}
		}
	}
	live := s.mostlyLive()
	// The rows of players who were replaced stay in the sheets, until they are the most.
	if !slices.EqualFunc(windows, s.windows, experiment.Window.Equal) || live != s.live || int(s.rows) > 3*len(s.players) {
		s.windows, s.live = windows, live
		s.forget()
	}
	s.windowOf = windowOf

	var unmeasured []*Player
	for i := range s.players {
		if s.players[i].row < 0 {
			unmeasured = append(unmeasured, &s.players[i])
		}
	}
	return unmeasured, nil
}

// forget drops all that has been measured.
func (s *Study) forget() {
	s.sheets, s.earlier, s.rows = make([]sheet, len(s.windows)), sheet{}, 0
	for i := range s.sheets {
		s.sheets[i] = sheet{}
	}
	for i := range s.players {
		s.players[i].row = -1
	}
}

func (s *Study) treatments() []string { return s.variants[min(1, len(s.variants)):] }

// mostlyLive reports whether most players' assignments arrived as they happened, as from a live game and not an export.
func (s *Study) mostlyLive() bool {
	lead := 0
	for _, p := range s.assigned {
		if p.Live {
			lead++
		} else {
			lead--
		}
	}
	return lead > 0
}

// assigned yields each person with an assignment, once.
func (s *Study) assigned(yield func(int, *Player) bool) {
	met := map[*enrol.Turns]bool{}
	for i := range s.players {
		p := &s.players[i]
		if p.FirstAt == metric.Forever || p.Turns != nil && met[p.Turns] {
			continue
		}
		if p.Turns != nil {
			met[p.Turns] = true
		}
		if !yield(i, p) {
			return
		}
	}
}

// Earliest returns the first time at which any event counts, once the study is settled. It passes over a few early players, as from a wrong clock.
func (s *Study) Earliest() int64 {
	return max(enrol.Millis(firstJoined(s.own.players), metric.Forever), enrol.Millis(s.options.From, metric.Beginning))
}

// Needs returns the events that measuring reads.
func (s *Study) Needs() metric.Needs {
	needs := s.metrics.Needs()
	for _, m := range s.divisible() {
		if field, asked := strings.CutPrefix(s.options.By, EventField); asked {
			needs.Add(m.EventType(), metric.Need{Fields: []string{field}})
		}
	}
	return needs
}

// remeasure reports whether what was measured shows that it must be measured in another way, and prepares for that.
// A metric whose amounts are in several currencies, with no rates, is counted in the commonest alone.
func (s *Study) remeasure(r *reading) bool {
	metrics := s.metrics
	for _, m := range s.metrics.All() {
		counts := map[string]int{}
		for flaw, c := range r.sheet.flaws(m.Name) {
			if n, _ := r.count(c); flaw.Kind == metric.Unconverted && n > 0 {
				counts[flaw.Text] = n
			}
		}
		if len(counts) > 1 {
			s.currencies[m.Name] = byCount(counts)[0]
			metrics = metrics.InCurrency(m.Name, s.currencies[m.Name])
		}
	}
	if metrics == s.metrics {
		return false
	}
	s.metrics = metrics
	s.forget()
	return true
}

// byCount returns the names, the commonest first.
func byCount(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(x, y string) int { return cmp.Or(counts[y]-counts[x], cmp.Compare(x, y)) })
}
