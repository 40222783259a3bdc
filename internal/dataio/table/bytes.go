package table

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A gzipped file may unzip to GzipAllowance plus MaxGzipRatio times its own
// size. Telemetry shrinks by 10 to 30 times; a zip bomb by 1,000.
const (
	GzipAllowance = 64 << 20
	MaxGzipRatio  = 200
)

// headBytes is how much of a file is looked at to find its form and its header.
const headBytes = 1 << 20

// Unzip returns the content of src, unzipped if it is gzipped.
func Unzip(src io.Reader) (*bufio.Reader, error) {
	in := bufio.NewReaderSize(src, headBytes)
	head, err := peek(in)
	if err != nil || !bytes.HasPrefix(head, []byte{0x1f, 0x8b}) {
		return in, err
	}
	g := &gunzipper{zipped: counter{Reader: in}}
	if g.plain.Reader, err = gzip.NewReader(&g.zipped); err != nil {
		return nil, fmt.Errorf("unzip: %w", err)
	}
	return bufio.NewReaderSize(g, headBytes), nil
}

// peek returns the start of in without consuming it.
func peek(in *bufio.Reader) ([]byte, error) {
	head, err := in.Peek(headBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, err
}

type counter struct {
	io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n += int64(n)
	return n, err
}

type gunzipper struct{ zipped, plain counter }

func (g *gunzipper) Read(p []byte) (int, error) {
	if g.plain.n > GzipAllowance+MaxGzipRatio*g.zipped.n {
		return 0, fmt.Errorf("the file unzips to more than %d times its size: if it is sound, unzip it first", MaxGzipRatio)
	}
	n, err := g.plain.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the gzip data is damaged or cut short: %w", err)
	}
	return n, err
}

// otherScript matches what Cyrillic, Greek or East Asian text looks like when
// it is read as Windows-1252. No Western word has four accents in a row.
var otherScript = regexp.MustCompile(`[^\x00-\x7f]{4}`)

// decode returns in as UTF-8. A byte-order mark overrules name.
func (r *Reader) decode(in *bufio.Reader, name string) (io.Reader, error) {
	head, err := peek(in)
	if err != nil {
		return nil, err
	}
	enc := encoding.Nop
	if name != "" {
		if enc, err = htmlindex.Get(name); err != nil {
			return nil, fmt.Errorf("unknown encoding %q: use a name such as windows-1251 or shift_jis", name)
		}
	} else if i := slices.IndexFunc(head, func(b byte) bool { return b >= utf8.RuneSelf }); i >= 0 {
		// The library judges by 1,024 bytes, so it gets those that matter.
		sample := append(slices.Clone(head[i:min(i+1024, len(head))]), '\n')
		if guess, name, marked := charset.DetermineEncoding(sample, ""); !marked && name == "windows-1252" {
			if otherScript.Match(sample) {
				return nil, errors.New("the text is in neither UTF-8 nor Windows-1252: save the file as CSV UTF-8")
			}
			enc = guess
			r.note("the text is not UTF-8, and is read as Windows-1252")
		}
	}
	return transform.NewReader(in, unicode.BOMOverride(enc.NewDecoder())), nil
}
