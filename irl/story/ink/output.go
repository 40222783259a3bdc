package ink

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

type pieceKind uint8

// Glue looks through the first four kinds, and stops at a marker.
const (
	wordsPiece pieceKind = iota
	spacePiece
	newlinePiece
	gluePiece
	stringMarker
	tagMarker
	tagEndMarker
)

// piece is an element of the output, which glue and functions may yet take back.
type piece struct {
	kind pieceKind
	text string
}

func (p piece) isText() bool   { return p.kind <= newlinePiece }
func (p piece) isMarker() bool { return p.kind >= stringMarker }

// write adds text to the output. Line breaks at either end are pieces of their own.
func (m *machine) write(text string) {
	if m.quiet && m.openStrings == 0 && !m.inTag {
		return
	}
	m.work += len(text) / 8
	if text != "" && text[0] > ' ' && text[len(text)-1] > ' ' {
		m.writePiece(piece{wordsPiece, text})
		return
	}
	if head := len(text) - len(strings.TrimLeft(text, value.Blanks+"\n")); strings.Contains(text[:head], "\n") {
		m.writePiece(piece{newlinePiece, "\n"})
		if text = text[strings.LastIndexByte(text[:head], '\n')+1:]; text == "" {
			return
		}
	}
	words := strings.TrimRight(text, value.Blanks+"\n")
	switch line := strings.IndexByte(text[len(words):], '\n'); {
	case words == "":
		m.writePiece(piece{spacePiece, text})
	case line < 0:
		m.writePiece(piece{wordsPiece, text})
	default:
		m.writePiece(piece{wordsPiece, text[:len(words)+line]})
		m.writePiece(piece{newlinePiece, "\n"})
	}
}

// writePiece drops a line break that follows glue, opens a function's text, or would make an empty line.
func (m *machine) writePiece(p piece) {
	last := m.lastPiece(func(p piece) bool { return p.kind == gluePiece || p.kind == stringMarker })
	glued := last != none && m.output[last].kind == gluePiece
	top := m.top()
	opening := top.kind == functionFrame && top.outputStart != none && (glued || last < top.outputStart)
	switch p.kind {
	case newlinePiece:
		if glued || opening || m.endsInNewline() || !slices.ContainsFunc(m.output, piece.isText) {
			return
		}
	case wordsPiece:
		if glued {
			m.removeAfter(m.lastPiece(piece.isMarker), func(p piece) bool { return p.kind == gluePiece })
		}
		for i := len(m.frames) - 1; opening && m.frames[i].kind == functionFrame; i-- {
			m.frames[i].outputStart = none
		}
	}
	m.append(p)
}

func (m *machine) append(p piece) { m.output, m.outputChanged = append(m.output, p), true }

func (m *machine) lastPiece(is func(piece) bool) int {
	i := len(m.output) - 1
	for i >= 0 && !is(m.output[i]) {
		i--
	}
	m.work += (len(m.output) - i) / 4
	return i
}

func (m *machine) removeAfter(i int, is func(piece) bool) {
	m.output, m.outputChanged = m.output[:i+1+len(slices.DeleteFunc(m.output[i+1:], is))], true
}

func isWordsOrMarker(p piece) bool { return p.kind == wordsPiece || p.isMarker() }

func (m *machine) endsInNewline() bool {
	last := m.lastPiece(func(p piece) bool { return isWordsOrMarker(p) || p.kind == newlinePiece })
	return last != none && m.output[last].kind == newlinePiece
}

// glue takes back the line breaks that the output ends in.
func (m *machine) glue() {
	if m.quiet && m.openStrings == 0 {
		return
	}
	solid := m.lastPiece(isWordsOrMarker)
	if i := slices.IndexFunc(m.output[solid+1:], func(p piece) bool { return p.kind == newlinePiece }); i >= 0 {
		m.removeAfter(solid+i, piece.isText)
	}
	m.append(piece{kind: gluePiece})
}

// trimFunction takes back the white space that a function's text ends in.
func (m *machine) trimFunction(start int) {
	words := m.lastPiece(func(p piece) bool { return p.kind == wordsPiece })
	m.removeAfter(min(max(words, start-1), len(m.output)-1), piece.isText)
}

// cut removes the output from the last marker of a kind on, and returns its text.
func (m *machine) cut(marker pieceKind) string {
	start := m.lastPiece(func(p piece) bool { return p.kind == marker || p.kind == stringMarker })
	if start == none || m.output[start].kind != marker {
		return ""
	}
	pieces := m.output[start+1:]
	m.output = m.output[:start]
	if len(pieces) == 1 {
		return pieces[0].text
	}
	var text strings.Builder
	for _, p := range pieces {
		text.WriteString(p.text)
	}
	return text.String()
}

func (m *machine) beginString() {
	m.append(piece{kind: stringMarker})
	m.openStrings++
	m.top().evaluating = false
}

func (m *machine) endString() {
	if m.openStrings == 0 {
		m.fail("a string ends that never began")
		return
	}
	m.openStrings--
	m.top().evaluating = true
	m.push(m.builtString(m.cut(stringMarker)))
}

func (m *machine) beginTag() {
	m.append(piece{kind: tagMarker})
	m.inTag = true
}

// endTag leaves a tag in a choice's text on the stack, for the choice point to take.
func (m *machine) endTag() {
	m.inTag = false
	switch {
	case m.openStrings > 0:
		m.push(value.Value{Kind: value.TagKind, Text: value.Tidy(m.cut(tagMarker))})
	case m.quiet:
		m.noteTag(value.Tidy(m.cut(tagMarker)))
	default:
		m.append(piece{kind: tagEndMarker})
	}
}

// shown gives the output's text, and how many tags it has.
func (m *machine) shown() (text string, tags int) {
	var b strings.Builder
	inTag, counted := false, false
	for _, p := range m.output {
		switch {
		case p.isMarker():
			inTag, counted = p.kind == tagMarker, false
		case !inTag:
			b.WriteString(p.text)
		case !counted && p.text != "":
			tags, counted = tags+1, true
		}
	}
	m.work += len(m.output) + b.Len()/8
	return value.Tidy(b.String()), tags
}
