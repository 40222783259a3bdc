package revisions

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/questlog/questlog/internal/cli/plaintext"
	"github.com/questlog/questlog/internal/config"
)

// Verb says whether the item was added, changed or removed.
func (c Change) Verb() string {
	switch {
	case c.Before == nil:
		return "added"
	case c.After == nil:
		return "removed"
	}
	return "changed"
}

// Differences lists what differs, field by field.
func (c Change) Differences() []config.Difference { return config.Differences(c.Before, c.After) }

// Text lists the changes, and who they affect.
func (s Saved) Text() string { return changesText(s.Changes, s.Effects, len(s.Changes)) }

// listedInHistory is how many of a revision's changes the history spells out.
const listedInHistory = 10

// Text lists the revisions.
func (p Page) Text() string {
	var out strings.Builder
	for _, r := range p.Revisions {
		heading := fmt.Sprintf("%d  %s  %s  %s", r.Number, r.Time.Format("2006-01-02 15:04:05 UTC"), r.Author, r.Reason)
		fmt.Fprintln(&out, plaintext.Line(strings.TrimSpace(heading)))
		fmt.Fprintln(&out, changesText(r.Changes, nil, listedInHistory))
	}
	return out.String()
}

func changesText(changes []Change, effects []Effect, limit int) string {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintln(&out, plaintext.Line(fmt.Sprintf(format, args...))) }
	for _, c := range changes[:min(len(changes), limit)] {
		line("  %s %s", c.Verb(), c.Item)
		if section, _ := c.Item.Split(); c.After != nil && (c.Before != nil || section != config.Quests) {
			for _, d := range c.Differences() {
				if d.Field != "" {
					d.Field += ": "
				}
				if c.Before != nil {
					d.After = cmp.Or(d.Before, "(not set)") + " -> " + cmp.Or(d.After, "(not set)")
				}
				line("      %s%s", d.Field, d.After)
			}
		}
		for _, effect := range effects {
			if effect.Item == c.Item {
				line("    %s", effect.Text)
			}
		}
	}
	if len(changes) > limit {
		line("  and %d more", len(changes)-limit)
	}
	return out.String()
}

// Overwrites returns an Effect for each change that replaces an edit which came from no file.
func (p *Plan) Overwrites() (effects []Effect) {
	// A later file may have changed other fields of an item, and left such an edit in force.
	setBy := map[config.Key]map[string]*Revision{}
	for i, r := range p.Base.Revisions {
		for _, c := range r.Changes {
			if setBy[c.Item] == nil || c.Before == nil {
				setBy[c.Item] = map[string]*Revision{}
			}
			for _, d := range c.Differences() {
				setBy[c.Item][d.Field] = &p.Base.Revisions[i]
			}
		}
	}
	for _, c := range p.Changes {
		var latest *Revision
		for _, d := range c.Differences() {
			for field, r := range setBy[c.Item] {
				overlaps := isWithin(field, d.Field) || isWithin(d.Field, field)
				if overlaps && !r.fromFile && (latest == nil || r.Number > latest.Number) {
					latest = r
				}
			}
		}
		if latest != nil {
			effects = append(effects, Effect{c.Item, fmt.Sprintf("This replaces what %s set in revision %d.", latest.Author, latest.Number)})
		}
	}
	return effects
}

// isWithin reports whether a field is another, or a part of it. The empty one is the whole item.
func isWithin(field, other string) bool {
	return other == "" || strings.HasPrefix(field+".", other+".")
}
