package jsonrecord

import (
	"bytes"
	"io"

	"golang.org/x/text/transform"
)

// Strict returns src as a json.Decoder takes it: with no lines of comment, and with null for
// Python's NaN and Infinity. Every line stays where it is.
func Strict(src io.Reader) io.Reader { return transform.NewReader(src, new(cleaner)) }

type cleaner struct {
	transform.NopResetter
	midLine, inComment, quoted, escaped bool
}

var notFinite = [][]byte{[]byte("NaN"), []byte("Infinity"), []byte("-Infinity")}

// lookAhead is the longest of those.
const lookAhead = len("-Infinity")

func (c *cleaner) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		switch {
		case !atEOF && len(rest) < lookAhead:
			return written, read, transform.ErrShortSrc
		case len(dst)-written < len("null"):
			return written, read, transform.ErrShortDst
		}
		if size := c.notFinite(rest); size > 0 {
			written, read = written+copy(dst[written:], "null"), read+size
			continue
		}
		if c.step(rest); !c.inComment {
			dst[written] = rest[0]
			written++
		}
		read++
	}
	return written, read, nil
}

func (c *cleaner) notFinite(text []byte) (size int) {
	if c.quoted || c.inComment {
		return 0
	}
	for _, word := range notFinite {
		if text[0] == word[0] && bytes.HasPrefix(text, word) {
			return len(word)
		}
	}
	return 0
}

// step takes in the first byte of text.
func (c *cleaner) step(text []byte) {
	switch b := text[0]; {
	case b == '\n' || b == '\r':
		*c = cleaner{}
	case c.inComment || (!c.midLine && (b == ' ' || b == '\t')):
	case !c.midLine && b != '"' && comment.Match(text):
		c.inComment = true
	case c.escaped:
		c.escaped = false
	default:
		c.midLine, c.escaped = true, c.quoted && b == '\\'
		c.quoted = c.quoted != (b == '"')
	}
}
