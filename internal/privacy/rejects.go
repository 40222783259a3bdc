package privacy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
)

// heldReject is a reject, cut into pieces that each have one owner.
type heldReject struct {
	pipeline.Reject
	pieces []piece
	// mentions has, for each piece that names no player, the ids in it that might be its owner's.
	mentions [][]mention
}

// textOf returns the pieces whose owners pass a test.
func (r *heldReject) textOf(keep func(owner string) bool) string {
	var kept []string
	for _, p := range r.pieces {
		if keep(p.owner) {
			kept = append(kept, p.text)
		}
	}
	return strings.Join(kept, "\n")
}

// rejectName is how an admin rules on a reject.
func rejectName(r *pipeline.Reject) string { return fmt.Sprintf("reject:%d-%d", r.Partition, r.Offset) }

// findRejects returns the rejects that name or mention any of some ids.
func (s *Service) findRejects(ctx context.Context, scopesOf map[string][]*scope) (found []*heldReject, err error) {
	rows, err := s.store.Query(ctx, "SELECT received_at, source, player, reason, raw, size, partition, offset FROM reject_log ORDER BY received_at")
	if err != nil {
		return nil, fmt.Errorf("read rejects: %w", err)
	}
	defer rows.Close()
	for f := newFinder(slices.Sorted(maps.Keys(scopesOf))); rows.Next(); {
		r := new(heldReject)
		if err := rows.ScanStruct(&r.Reject); err != nil {
			return nil, fmt.Errorf("read rejects: %w", err)
		}
		r.pieces = cut(r.Raw)
		r.mentions = make([][]mention, len(r.pieces))
		concerned := false
		for i := range r.pieces {
			p := &r.pieces[i]
			if p.owner == "" && len(r.pieces) == 1 && !person.Placeholder(r.Player) {
				p.owner = r.Player // from the record's key, or from past the cut
			}
			if p.owner == "" {
				r.mentions[i] = slices.DeleteFunc(f.mentions(p.text), func(m mention) bool { return m.ruling() == person.NotTheirs })
			}
			concerned = concerned || len(r.mentions[i]) > 0 || scopesOf[p.owner] != nil
		}
		if concerned {
			found = append(found, r)
		}
	}
	return found, rows.Err()
}

func byID(scopes []*scope) map[string][]*scope {
	scopesOf := map[string][]*scope{}
	for _, sc := range scopes {
		for _, id := range sc.ids {
			scopesOf[id] = append(scopesOf[id], sc)
		}
	}
	return scopesOf
}

// shareOut gives each scope the rejects that are its person's, and adds its doubts about others.
// It may be called again for fewer scopes.
func shareOut(rejects []*heldReject, scopes []*scope) {
	for _, sc := range scopes {
		sc.rejects = nil
	}
	scopesOf := byID(scopes)
	for _, r := range rejects {
		for i := range r.pieces {
			p := &r.pieces[i]
			if len(r.mentions[i]) > 0 {
				p.owner = ownerByMentions(&r.Reject, r.mentions[i], scopesOf)
			}
			for _, sc := range scopesOf[p.owner] {
				if len(sc.rejects) == 0 || sc.rejects[len(sc.rejects)-1] != r {
					sc.rejects = append(sc.rejects, r)
				}
			}
		}
	}
}

// ownerByMentions returns the owner of text that has no field for its player, by the ids that it mentions, and notes the doubts.
func ownerByMentions(r *pipeline.Reject, mentions []mention, scopesOf map[string][]*scope) (owner string) {
	for _, m := range mentions {
		for _, sc := range scopesOf[m.id] {
			ruling := m.ruling()
			if ruling == person.Unsettled {
				ruling = sc.Rulings.on(rejectName(r))
			}
			switch {
			case ruling == person.Theirs:
				return m.id
			case ruling == person.Unsettled && !slices.ContainsFunc(sc.doubts, func(d Doubt) bool { return d.Name == rejectName(r) }):
				sc.doubts = append(sc.doubts, Doubt{Name: rejectName(r), Why: m.describe(r)})
			}
		}
	}
	return ""
}

// Past these lengths, an id is not a level, a time or a word that happens to be the same.
const (
	distinctNumber = 15
	distinctText   = 8
)

// ruling says whether a mention shows whose the text is.
func (m mention) ruling() person.Ruling {
	shortNumber := len(m.id) < distinctNumber && strings.Trim(m.id, "0123456789") == ""
	switch {
	case shortNumber && m.alone && m.field == "":
		return person.Unsettled
	case shortNumber:
		return person.NotTheirs
	case m.field == "" && (m.alone || len(m.id) >= distinctText):
		return person.Theirs
	}
	return person.Unsettled
}

func (m mention) describe(r *pipeline.Reject) string {
	where := "in its text"
	if m.field != "" {
		where = fmt.Sprintf("in the field %.40q", m.field)
	}
	return fmt.Sprintf("it names no player, and has %q %s: read it with SELECT raw FROM rejects WHERE partition = %d AND offset = %d", m.id, where, r.Partition, r.Offset)
}
