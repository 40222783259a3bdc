package eventfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/dataio/mapping"
	"github.com/questlog/questlog/internal/dataio/rawjson"
	"github.com/questlog/questlog/internal/dataio/table"
)

// eventTypes numbers a table's types of event from 1, and takes "Purchase" among many a "purchase" for a slip.
type eventTypes struct {
	spellings map[string]*spelling
	numbers   map[string]int // by folded name
}

type spelling struct {
	number, rows int
	// usual, if set, is the commoner spelling that replaces it.
	usual string
}

// maxSpellings is far more than a game has types of event. Any further ones share the number 0.
const maxSpellings = 1000

// count notes a row's type, and returns its number.
func (t *eventTypes) count(cell string) int {
	s := t.spellings[cell]
	if s == nil && len(t.spellings) == maxSpellings {
		return 0
	}
	if s == nil {
		if t.spellings == nil {
			t.spellings, t.numbers = map[string]*spelling{}, map[string]int{}
		}
		folded := table.Fold(cell)
		if t.numbers[folded] == 0 {
			t.numbers[folded] = len(t.numbers) + 1
		}
		s = &spelling{number: t.numbers[folded]}
		t.spellings[strings.Clone(cell)] = s
	}
	s.rows++
	return s.number
}

// settle picks the spelling of each type, once every row has been counted.
func (t *eventTypes) settle() (notes []string) {
	names := slices.Sorted(maps.Keys(t.spellings))
	usual := map[int]string{}
	for _, name := range names {
		s := t.spellings[name]
		if best, ok := usual[s.number]; !ok || s.rows >= t.spellings[best].rows {
			usual[s.number] = name
		}
	}
	for _, name := range names {
		s := t.spellings[name]
		if other := usual[s.number]; mapping.KnownType(other) != mapping.KnownType(name) {
			s.usual, notes = other, append(notes, fmt.Sprintf("the type %.60q is read as %.60q, as other rows spell it", name, other))
		}
	}
	return notes
}

// respell gives an event its type's usual spelling, and returns the type's number.
func (t *eventTypes) respell(cell string, fields rawjson.Object) int {
	s := t.spellings[cell]
	if s == nil {
		return 0
	}
	if s.usual != "" {
		fields["type"] = rawjson.String(s.usual)
	}
	return s.number
}
