// Package plaintext is what commands print with: tables, and text that players wrote made safe for a terminal.
package plaintext

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// inert replaces what a terminal would obey: control characters, and the marks that reverse the direction of text.
func inert(r rune) rune {
	if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
		return unicode.ReplacementChar
	}
	return r
}

// Line returns text as one line that a terminal will only show.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\r' || r == '\t' {
			return ' '
		}
		return inert(r)
	}, text)
}

// NewWriter returns a writer that passes on text, line breaks and tabs, and nothing that a terminal would obey.
func NewWriter(w io.Writer) io.Writer { return transform.NewWriter(w, runes.Map(inert)) }

// WriteJSON writes indented JSON, in which what a terminal would obey is escaped.
func WriteJSON[Value any](w io.Writer, value Value) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	var out strings.Builder
	for _, c := range string(data) {
		if inert(c) != c {
			fmt.Fprintf(&out, `\u%04x`, c)
		} else {
			out.WriteRune(c)
		}
	}
	_, err = fmt.Fprintln(w, out.String())
	return err
}
