package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A reject is not an event, so whose it is has to be read from its text. It belongs to the
// players that its "player" fields name, however often it was encoded and wherever it breaks
// off. If it has no such field, it belongs to any player whose id stands in it as a whole word.

// mentions finds some players' ids in text.
type mentions struct {
	ids map[string]bool
	// lengths are those of the ids, longest first.
	lengths []int
}

func newMentions(players []string) *mentions {
	m := &mentions{ids: map[string]bool{}}
	for _, id := range players {
		m.ids[id], m.lengths = true, append(m.lengths, len(id))
	}
	slices.Sort(m.lengths)
	m.lengths = slices.Compact(m.lengths)
	slices.Reverse(m.lengths)
	return m
}

var (
	playerField = regexp.MustCompile(`(?i)["']player["']\s*:\s*`)
	// someID is how a value starts that is neither empty nor null nor an object.
	someID = regexp.MustCompile(`^(?:"[^"]|'[^']|[\d-])`)
	escape = regexp.MustCompile(`(?:\\u[[:xdigit:]]{4})+|\\["\\/bfnrt]`)
)

// maxEncodings is how many times over a reject may have been encoded as a JSON string.
const maxEncodings = 4

// owners returns the players whose reject a text is, and whether it also names someone else.
func (m *mentions) owners(text string) (owners []string, shared bool) {
	var loose []string
	fields, ours := 0, 0
	for range maxEncodings {
		named, found := m.named(text)
		owners, loose = append(owners, named...), append(loose, m.words(text)...)
		fields, ours = max(fields, found), max(ours, len(named))
		if !strings.Contains(text, `\`) {
			break
		}
		text = escape.ReplaceAllStringFunc(text, func(escaped string) (plain string) {
			_ = json.Unmarshal([]byte(`"`+escaped+`"`), &plain) // the pattern takes only what is valid
			return plain
		})
	}
	if fields == 0 {
		owners = loose
	}
	slices.Sort(owners)
	return slices.Compact(owners), fields > ours
}

// named returns the ids that are the whole values of "player" fields, and how many such fields there are.
func (m *mentions) named(text string) (ids []string, fields int) {
	for _, at := range playerField.FindAllStringIndex(text, -1) {
		value := text[at[1]:]
		id, ours := m.idAtStartOf(value)
		if ours {
			ids = append(ids, id)
		}
		if ours || someID.MatchString(value) {
			fields++
		}
	}
	return ids, fields
}

func (m *mentions) idAtStartOf(value string) (string, bool) {
	closers := ",}] \t\r\n"
	if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, `'`) {
		closers, value = value[:1], value[1:]
	}
	for _, n := range m.lengths {
		if n <= len(value) && m.ids[value[:n]] && (n == len(value) || strings.IndexByte(closers, value[n]) >= 0) {
			return value[:n], true
		}
	}
	return "", false
}

// words returns the ids that stand in a text as whole words.
func (m *mentions) words(text string) (ids []string) {
	for start := range text {
		if !partsWords(text, start) {
			continue
		}
		for _, n := range m.lengths {
			if end := start + n; end <= len(text) && m.ids[text[start:end]] && partsWords(text, end) {
				ids = append(ids, text[start:end])
			}
		}
	}
	return ids
}

// partsWords reports whether a word may start or end at an index. "guest-7", "1.5" and "18:04" are one word each.
func partsWords(text string, i int) bool {
	before, width := utf8.DecodeLastRuneInString(text[:i])
	beforeThat, _ := utf8.DecodeLastRuneInString(text[:i-width])
	after, width := utf8.DecodeRuneInString(text[i:])
	afterThat, _ := utf8.DecodeRuneInString(text[i+width:])
	midWord := inWord(before) && inWord(after)
	return !midWord && !joins(beforeThat, before, after) && !joins(before, after, afterThat)
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func joins(left, mark, right rune) bool {
	if mark == ':' {
		return unicode.IsDigit(left) && unicode.IsDigit(right)
	}
	return strings.ContainsRune("-_.@", mark) && inWord(left) && inWord(right)
}

// excerpt returns the JSON objects in a text that name our players and no others, one to a line.
func (m *mentions) excerpt(text string) string {
	var kept []string
	for {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			return strings.Join(kept, "\n")
		}
		var object json.RawMessage
		if json.NewDecoder(strings.NewReader(text[start:])).Decode(&object) != nil {
			text = text[start+1:]
			continue
		}
		switch owners, shared := m.owners(string(object)); {
		case len(owners) > 0 && shared:
			text = text[start+1:] // theirs are inside it
			continue
		case len(owners) > 0:
			kept = append(kept, string(object))
		}
		text = text[start+len(object):]
	}
}

// eachReject passes visit every stored reject of the players, with its owners, copies included if table is reject_log.
func (s *Store) eachReject(ctx context.Context, table string, m *mentions, visit func(r *Reject, owners []string, shared bool) error) error {
	rows, err := s.Query(ctx, "SELECT received_at, source, player, reason, raw, size, partition, offset FROM "+table+" ORDER BY received_at")
	if err != nil {
		return fmt.Errorf("read rejects: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var r Reject
		if err := rows.ScanStruct(&r); err != nil {
			return fmt.Errorf("read rejects: %w", err)
		}
		owners, shared := m.owners(r.Raw)
		if m.ids[r.Player] && !slices.Contains(owners, r.Player) {
			owners = append(owners, r.Player)
		}
		if len(owners) > 0 {
			if err := visit(&r, owners, shared); err != nil {
				return err
			}
		}
	}
	return rows.Err()
}

// RejectsOf passes visit the rejects that forgetting the players would erase, oldest first.
// Of one that holds other players' events too, Raw has only these players'.
func (s *Store) RejectsOf(ctx context.Context, players []string, visit func(*Reject) error) error {
	m := newMentions(players)
	return s.eachReject(ctx, "rejects", m, func(r *Reject, owners []string, shared bool) error {
		if r.Player = owners[0]; shared {
			r.Raw = m.excerpt(r.Raw)
		}
		return visit(r)
	})
}
