package privacy

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/questlog/questlog/person"
)

// A reject is not an event, so whose it is has to be read from its text, however often that was encoded and
// wherever it breaks off. An object belongs to the id in its "player" field, or in a text with no such field, in one
// of the fields that other tools use for it. An id that stands anywhere else may be a coincidence, or another player's friend.

const fieldValue = `["']?\s*[:=]\s*(?:\{\s*["']id["']\s*:\s*)?("(?:[^"\\]|\\.)+"?|'[^']+'?|[^\s,;&{}\[\]"']+)`

var (
	playerField = regexp.MustCompile(`(?i)(?:^|[^\w.-])player` + fieldValue)
	senderField = regexp.MustCompile(`(?i)(?:^|[^\w.-])(?:player[_-]?id|(?:user|account|device)(?:[_-]?id)?|user_pseudo_id|distinct_id|uid)` + fieldValue)
	// brace matches text in quotes too, so that a brace in it is passed over.
	brace = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|[{}]`)
	// outerQuote is the quote that JSON was in before it was decoded.
	outerQuote = regexp.MustCompile(`(^|[^\pL\pN])"(\[?\{")`)
	escape     = regexp.MustCompile(`(?:\\u[[:xdigit:]]{4})+|\\["\\/bfnrt]`)
	fieldName  = regexp.MustCompile(`(\w+)(?:["']\s*:|=)\s*["'\[]*$`)
)

// maxEncodings is how many times over a reject may have been encoded as a JSON string.
const maxEncodings = 4

// readings returns a text, and what it becomes as each layer of escapes is undone.
func readings(text string) []string {
	all := []string{text}
	for len(all) < maxEncodings && strings.Contains(text, `\`) {
		text = escape.ReplaceAllStringFunc(text, func(escaped string) (plain string) {
			_ = json.Unmarshal([]byte(`"`+escaped+`"`), &plain) // the pattern takes only what is valid
			return plain
		})
		all = append(all, text)
	}
	return all
}

// A piece is a stretch of a reject's text with one owner, who is empty if that is not known.
type piece struct{ owner, text string }

// cut splits a reject by owner. A text that has one owner, or none, is one piece.
func cut(text string) []piece {
	for _, field := range []*regexp.Regexp{playerField, senderField} {
		for _, reading := range readings(text) {
			if pieces := cutAt(reading, field); len(pieces) > 1 {
				return pieces
			} else if len(pieces) == 1 {
				return []piece{{pieces[0].owner, text}}
			}
		}
	}
	return []piece{{"", text}}
}

// object is a JSON object, or what is left of one. It reaches to the end of the text if it is never closed.
type object struct {
	start, end int
	parent     *object
	owner      string
	// within has the owners of the objects inside it, up to two.
	within []string
}

// cutAt returns no pieces if no such field names anyone.
func cutAt(text string, field *regexp.Regexp) (pieces []piece) {
	fields := field.FindAllStringSubmatchIndex(text, -1)
	if len(fields) == 0 {
		return nil
	}
	whole := &object{end: len(text)}
	objects, open, braces := []*object{whole}, whole, brace.FindAllStringIndex(outerQuote.ReplaceAllString(text, "$1 $2"), -1)
	readTo := func(end int) {
		for ; len(braces) > 0 && braces[0][0] < end; braces = braces[1:] {
			if at := braces[0][0]; text[at] == '{' {
				open = &object{start: at, end: len(text), parent: open}
				objects = append(objects, open)
			} else if text[at] == '}' && open != whole {
				open.end, open = at+1, open.parent
			}
		}
	}
	for _, at := range fields {
		id := idIn(text[at[2]:at[3]])
		if readTo(at[0] + 1); id == "" || id == open.owner {
			continue
		}
		if open.owner != "" { // the brace between two events was lost
			open.end, open = at[0], &object{start: at[0], end: len(text), parent: cmp.Or(open.parent, whole)}
			objects = append(objects, open)
		}
		open.owner = id
		for outer := open.parent; outer != nil && len(outer.within) < 2 && !slices.Contains(outer.within, id); outer = outer.parent {
			outer.within = append(outer.within, id)
		}
	}
	readTo(len(text))
	if whole.owner == "" && len(whole.within) == 0 {
		return nil
	}
	if field == playerField {
		ownBySenders(text, objects)
	}
	return piecesOf(text, objects)
}

// ownBySenders gives an object that names its sender, and only holds others that name a player, to that sender.
func ownBySenders(text string, objects []*object) {
	for _, at := range senderField.FindAllStringSubmatchIndex(text, -1) {
		next, _ := slices.BinarySearchFunc(objects[1:], at[2], func(o *object, at int) int { return cmp.Compare(o.start, at) })
		around := objects[next]
		for around.end <= at[2] && around.parent != nil {
			around = around.parent
		}
		if around.owner == "" && len(around.within) > 0 && around.parent != nil {
			around.owner = idIn(text[at[2]:at[3]])
		}
	}
}

// piecesOf gives each byte to the innermost object that has an owner. One with no field of its own belongs to the
// object around it, or else to the only owner inside it. objects has the whole text first, and the rest as they start.
func piecesOf(text string, objects []*object) (pieces []piece) {
	whole := objects[0]
	for _, o := range objects[1:] {
		switch {
		case o.owner != "":
		case o.parent.owner != "":
			o.owner = o.parent.owner
		case len(o.within) == 1:
			o.owner = o.within[0]
		}
	}
	if whole.owner == "" && len(whole.within) == 1 {
		whole.owner = whole.within[0]
	}
	from, owner := 0, whole.owner
	change := func(at int, next string) {
		if next != owner && at > from {
			pieces, from = append(pieces, piece{owner, text[from:at]}), at
		}
		owner = next
	}
	open := whole
	for _, o := range append(objects[1:], &object{start: len(text), parent: whole}) {
		for ; open != o.parent && open != whole; open = open.parent {
			change(open.end, open.parent.owner)
		}
		change(o.start, o.owner)
		open = o
	}
	change(len(text), "\x00")
	// Commas and brackets between events say nothing.
	return slices.DeleteFunc(pieces, func(p piece) bool { return len(pieces) > 1 && !strings.ContainsFunc(p.text, inWord) })
}

// idIn reads the value of a field. It is empty for one that stands for no id.
func idIn(value string) (id string) {
	switch {
	case value[0] == '"' && json.Unmarshal([]byte(value), &id) == nil:
	case value[0] == '"' || value[0] == '\'':
		id = strings.Trim(value, value[:1])
	case value[0] != '\\':
		id = value
	}
	if person.Placeholder(id) {
		return ""
	}
	return id
}

// A mention is a place where an id stands as a whole word.
type mention struct {
	id string
	// field is the name of the field that it is the value of, or empty.
	field string
	// alone is set if it fills a cell of a table's row.
	alone bool
}

// finder finds some ids in text.
type finder struct {
	ids     map[string]bool
	lengths []int
}

func newFinder(ids []string) *finder {
	f := &finder{ids: map[string]bool{}}
	for _, id := range ids {
		f.ids[id], f.lengths = true, append(f.lengths, len(id))
	}
	slices.Sort(f.lengths)
	f.lengths = slices.Compact(f.lengths)
	return f
}

// mentions lists the places of the ids, in the most decoded reading of a text that has any.
func (f *finder) mentions(text string) (found []mention) {
	for _, text := range slices.Backward(readings(text)) {
		for start := range text {
			if !partsWords(text, start) {
				continue
			}
			for _, n := range f.lengths {
				if end := start + n; end <= len(text) && f.ids[text[start:end]] && partsWords(text, end) {
					found = append(found, mentionAt(text, start, end))
				}
			}
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}

func mentionAt(text string, start, end int) mention {
	const reach, quotes, separators = 80, `"' `, ",;|\t\r\n"
	m, before, after := mention{id: text[start:end]}, text[max(start-reach, 0):start], text[end:min(end+reach, len(text))]
	if name := fieldName.FindStringSubmatch(before); name != nil {
		m.field = name[1]
	}
	before, after = "\n"+strings.TrimRight(before, quotes), strings.TrimLeft(after, quotes)+"\n"
	m.alone = strings.IndexByte(separators, before[len(before)-1]) >= 0 && strings.IndexByte(separators, after[0]) >= 0
	return m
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
