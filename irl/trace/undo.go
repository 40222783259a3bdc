package trace

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

type stepID struct {
	branch string
	step   int
}

func (r *Record) id() stepID { return stepID{r.Branch, r.Step} }

// beginning stands for the point of play before any step.
const beginning = -1

// tree is the lines of play in a trace. An undo goes back to an earlier point, or forward
// again to one that was undone, and the steps after it grow from there. A point is the index of the step that led to it.
type tree struct {
	records   []Record
	before    []int // by record: the point at which it was taken
	last      int
	abandoned []int // the points that undos left
}

// newTree takes records in order.
func newTree(records []Record) *tree {
	t := &tree{records: records, before: make([]int, len(records)), last: beginning}
	span := map[string][2]int{} // by branch: its first record, and the one after its latest
	for i, r := range records {
		if _, begun := span[r.Branch]; !begun {
			span[r.Branch] = [2]int{i, i}
		}
		t.before[i] = t.last
		span[r.Branch] = [2]int{span[r.Branch][0], i + 1}
		target, isUndo := undoneTo(r)
		if !isUndo {
			t.last = i
			continue
		}
		point := beginning
		if s, known := span[target.branch]; known {
			at, _ := slices.BinarySearchFunc(records[s[0]:s[1]], target.step, func(r Record, step int) int { return cmp.Compare(r.Step, step) })
			// A game saved after a branch's last step is at the point where the next branch took over.
			point = t.before[min(s[0]+at, i)]
		}
		if point != t.last {
			t.abandoned, t.last = append(t.abandoned, t.last), point
		}
	}
	return t
}

// undoneTo reads the step that an undo goes back to. It is of the undo's own branch, unless a second argument names one.
// An undo that names no step is none, and so an impossible step.
func undoneTo(r Record) (target stepID, isUndo bool) {
	args := r.Command.Args
	if !strings.EqualFold(r.Command.Verb, story.Undo) || len(args) == 0 {
		return target, false
	}
	step, err := strconv.Atoi(args[0])
	if target = (stepID{r.Branch, step}); len(args) > 1 {
		if target.branch = args[1]; target.branch == firstBranch {
			target.branch = ""
		}
	}
	return target, err == nil && step >= 0
}

// firstBranch is how an undo's argument names the branch that has no name.
const firstBranch = "-"

// upTo returns the points that lead to one, and it.
func (t *tree) upTo(point int) (points []int) {
	for ; point != beginning; point = t.before[point] {
		points = append(points, point)
	}
	slices.Reverse(points)
	return points
}

func (t *tree) recordsAt(points []int) []Record {
	records := make([]Record, len(points))
	for i, point := range points {
		records[i] = t.records[point]
	}
	return records
}

func (t *tree) latestAbandoned(most int) []int {
	points := slices.Clone(t.abandoned[max(0, len(t.abandoned)-most):])
	slices.Reverse(points)
	return points
}

// NotUndone returns the indexes of the steps that stand, of some that are numbered from 0.
func NotUndone(steps []story.Step) []int {
	records := make([]Record, len(steps))
	for i, step := range steps {
		records[i] = Record{Step: i, Command: step.Command}
	}
	lines := newTree(records)
	return lines.upTo(lines.last)
}
