package analysis

import (
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/questlog/questlog/analysis/enrol"
	"github.com/questlog/questlog/metric"
)

// A Table is the players behind a Result, with their values before any cap. It lasts until the study is next told of anyone.
type Table struct {
	Rows []Row
	// Metrics has those of the Result in order, and then any that it had no room for.
	Metrics []string

	builder *builder
	// rowOf has, for each reading, the row of each of its players, or -1 for one who is in the table by another reading.
	rowOf map[*reading][]int32
}

// A Row is a player, and why they are left out if they are.
type Row struct {
	*Player
	Excluded string
}

// Table returns the players behind the result. The result must have come from Analyse, and not been Detached.
func (r *Result) Table() *Table {
	b := r.builder
	t := &Table{builder: b, rowOf: map[*reading][]int32{}, Rows: make([]Row, 0, len(b.study.players))}
	listed := make([]bool, b.study.rows)
	for _, variant := range b.Variants {
		own := b.readings[variant]
		if t.rowOf[own] != nil {
			continue
		}
		t.rowOf[own] = slices.Repeat([]int32{-1}, len(own.players))
		for place, p := range own.players {
			if b.readings[b.Variants[own.variantOf[place]]] == own {
				t.rowOf[own][place], listed[p.row], t.Rows = int32(len(t.Rows)), true, append(t.Rows, Row{Player: p})
			}
		}
	}
	strays := map[*Player]bool{}
	for _, p := range b.study.own.strays {
		strays[p] = true
	}
	for i := range b.study.players {
		switch p := &b.study.players[i]; {
		case listed[p.row] || p.ExcludedBefore(b.study.own.until) == enrol.Outside:
		case p.ExcludedBefore(b.study.own.until) != "":
			t.Rows = append(t.Rows, Row{p, p.ExcludedBefore(b.study.own.until)})
		case strays[p]:
			t.Rows = append(t.Rows, Row{p, enrol.Stray})
		default:
			t.Rows = append(t.Rows, Row{p, enrol.TooLate})
		}
	}
	sent := b.people.names(aboutNumber, aboutBoolean, aboutTableNumber, aboutTableBoolean)
	maps.DeleteFunc(sent, func(name string, _ int) bool { return b.Metrics[name] != nil || b.study.metrics.Find(name).BuiltIn })
	t.Metrics = slices.Concat(b.MetricOrder, slices.Sorted(maps.Keys(sent)))
	return t
}

// Zeroed reports whether a metric has a value for every row that counts and is not from a table, which is 0 for most.
func (t *Table) Zeroed(name string) bool {
	m := t.builder.study.metrics.Find(name)
	return m.Sent() && m.Wait() == 0 && t.builder.study.Failed[name] == "" && t.builder.natureOf(m).zero
}

// Values yields a metric's value for each row that has one, but for the zeros of one that is Zeroed.
func (t *Table) Values(name string) iter.Seq2[int32, float64] {
	b, m := t.builder, t.builder.study.metrics.Find(name)
	return func(yield func(int32, float64) bool) {
		for r, rowOf := range t.rowOf {
			if t.Zeroed(name) { // there may be thousands such, so each costs only what it has
				if !r.yieldSent(name, func(place int32, v float64) bool { return rowOf[place] < 0 || yield(rowOf[place], v) }) {
					return
				}
				continue
			}
			for place, v := range b.ownValues(r, m, m.Wait().Milliseconds()).raw {
				if rowOf[place] >= 0 && !math.IsNaN(v) && !yield(rowOf[place], v) {
					return
				}
			}
		}
	}
}

// yieldSent yields each player's value of a metric, if they have one. That from a table takes the place of any other.
func (r *reading) yieldSent(name string, yield func(place int32, value float64) bool) bool {
	var columns []*column
	for _, kind := range []about{aboutTableBoolean, aboutTableNumber, aboutBoolean, aboutNumber} {
		if c := r.sheet[subject{about: kind, name: name}]; c != nil {
			columns = append(columns, c)
		}
	}
	met, goesOn := map[int32]bool{}, true
	for i, c := range columns {
		r.each(c, func(place int32, value float64) {
			goesOn = goesOn && (met[place] || yield(place, value))
			if i < len(columns)-1 {
				met[place] = true
			}
		})
	}
	return goesOn
}

// Samples passes visit the value of each event behind a percentile, in order for each row. It does nothing for another metric.
func (t *Table) Samples(name string, visit func(row int32, value float64)) {
	m := t.builder.study.metrics.Find(name)
	for r, rowOf := range t.rowOf {
		waited := r.waited(m.Wait().Milliseconds())
		r.each(r.sheet[subject{about: aboutSample, name: name}], func(place int32, v float64) {
			if m.Kind == metric.Percentile && t.builder.study.Failed[name] == "" && int(place) < waited && rowOf[place] >= 0 {
				visit(rowOf[place], v)
			}
		})
	}
}

// Detach lets go of the study, so that the result can be kept without it.
func (r *Result) Detach() { r.builder = nil }
