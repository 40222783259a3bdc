package catalogfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/questlog/questlog/internal/dataio/table"
)

// The columns that a catalog may have, besides those that start with a prefix.
var (
	required = []string{"id", "type", "title"}
	known    = append(slices.Clip(required), "weight", "pin", "max_share", "enabled", "rewards", "board", "when", "requires", "once", "cooldown", "starts", "ends")
)

const (
	tagPrefix  = "tags."
	dataPrefix = "data."
)

// namedColumn is a column that starts with a prefix, and the name after it.
type namedColumn struct {
	index int
	name  string
}

// prefixed returns the columns that start with a prefix.
func prefixed(r *table.Reader, prefix string) []namedColumn {
	var columns []namedColumn
	for i, column := range r.Columns {
		name, ok := strings.CutPrefix(column, prefix)
		if !ok || name == "" {
			continue
		}
		// The game reads its data by name, so iconId keeps its spelling, unless the whole header has been recased.
		if spelled, ok := strings.CutPrefix(r.Headings[i], dataPrefix); ok {
			name = strings.TrimSpace(spelled)
		}
		columns = append(columns, namedColumn{i, name})
	}
	return columns
}

// unusedColumns returns a warning for each column that has no effect.
func unusedColumns(r *table.Reader) []string {
	used := map[int]bool{}
	for _, name := range known {
		used[r.Index(name)] = true
	}
	for _, column := range append(prefixed(r, tagPrefix), prefixed(r, dataPrefix)...) {
		used[column.index] = true
	}
	var warnings []string
	for i, name := range r.Columns {
		if name != "" && !used[i] {
			warnings = append(warnings, fmt.Sprintf("the column %.60q has no effect: the nearest known column is %s", r.Headings[i], nearest(name)))
		}
	}
	return warnings
}

// meanings has words by which designers name a column that is spelled nothing like them.
var meanings = []struct{ word, column string }{
	{"level", `"when", as in context.level >= 5`}, {"condition", `"when"`}, {"platform", `"when", as in context.platform == "phone"`},
	{"pinned", `"pin"`}, {"share", `"max_share"`}, {"prereq", `"requires"`}, {"repeat", `"once"`}, {"expir", `"ends"`}, {"until", `"ends"`},
}

// nearest returns the column that a heading was most likely meant to be, in quotes.
func nearest(name string) string {
	if _, after, ok := strings.Cut(name, "."); ok && after != "" {
		prefix := slices.MinFunc([]string{tagPrefix, dataPrefix}, byDistanceFrom(strings.TrimSuffix(name, after)))
		return fmt.Sprintf("%.60q", prefix+after)
	}
	closest := slices.MinFunc(known, byDistanceFrom(name))
	if levenshtein.ComputeDistance(name, closest) <= len(closest)/3 {
		return fmt.Sprintf("%q", closest)
	}
	for _, m := range meanings {
		if strings.Contains(name, m.word) {
			return m.column
		}
	}
	for _, column := range known {
		if slices.Contains(strings.Split(name, "_"), strings.TrimSuffix(column, "s")) {
			return fmt.Sprintf("%q", column)
		}
	}
	return fmt.Sprintf("%.60q, for directors to learn from, or %.60q, for the game to read", tagPrefix+name, dataPrefix+name)
}

func byDistanceFrom(name string) func(a, b string) int {
	return func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	}
}
