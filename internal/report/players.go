package report

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/person"
)

// A unit is a counted player in one variant: a row of player_totals.
type unit struct {
	player, variant string
	// row finds the unit's values in a series, and before those of its previous 14 days, or is -1.
	row, before int
	// assignedAt is zero for a player known only from a table.
	assignedAt time.Time
	// weights are those logged with the assignment, if any. Units share the map.
	weights   map[string]float64
	tableOnly bool
	// context is as logged with the assignment. Units share the map.
	context person.Context
	// longestSession is in minutes.
	longestSession float64
	// backOnlyBy has, for each day of retention, the studio's own types of event that alone make the player count as back.
	backOnlyBy [][]string
}

// A series holds one metric's values for the rows that have any.
type series struct {
	rows   []int32
	values []float64
	// numeric is false if every value is a boolean.
	numeric bool
	// zeroIfAbsent gives 0 to a player whose events never mention the metric.
	zeroIfAbsent bool
}

// table holds series by name.
type table map[string]*series

func (t table) add(name string, row int, value float64) *series {
	s := t[name]
	if s == nil {
		s = new(series)
		t[strings.Clone(name)] = s
	}
	s.rows, s.values = append(s.rows, int32(row)), append(s.values, value)
	return s
}

// total adds up a table of counts.
func (t table) total() (n int) {
	for _, s := range t {
		for _, v := range s.values {
			n += int(v)
		}
	}
	return n
}

// population is an experiment's players. Its size follows them, not their events.
type population struct {
	// units is in order of assignment.
	units []*unit
	rows  int

	metrics, earlier, answers, traits table
	// These three are by quest type.
	shown, accepted, submitted table
	remarks                    []remarkAt
	// received counts the players who have one of the studio's own events as play outside any session, by type and variant.
	received map[[2]string]int

	// variants has those of excluded players too.
	variants     map[string]bool
	excluded     Excluded
	strayAccepts int
	// endedQuests counts the accepted quests that were submitted, were abandoned or expired.
	endedQuests int
	// horizon is how far the data reach.
	horizon time.Time
	// restarted says that a counted player was also assigned before the start.
	restarted bool
	// failed has the cause for each metric whose SQL failed.
	failed map[string]string
}

type remarkAt struct {
	unit *unit
	time time.Time
}

// spread returns a series by row, with NaN where a row has no value.
func (p *population) spread(s *series) []float64 {
	values := slices.Repeat([]float64{math.NaN()}, p.rows)
	if s == nil {
		return values
	}
	if s.zeroIfAbsent {
		for _, u := range p.units {
			if !u.tableOnly {
				values[u.row] = 0
			}
		}
	}
	for i, row := range s.rows {
		values[row] = s.values[i]
	}
	return values
}

func (s *series) hasValues() bool {
	return s != nil && slices.ContainsFunc(s.values, func(v float64) bool { return !math.IsNaN(v) })
}
