package table

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A gzipped file or a zip archive may unzip to GzipAllowance plus MaxGzipRatio times its own
// size. Telemetry shrinks by 10 to 30 times; a zip bomb by 1,000.
const (
	GzipAllowance = 64 << 20
	MaxGzipRatio  = 200
)

var errUnzipsTooFar = fmt.Errorf("the file unzips to more than %d times its size: if it is sound, unzip it first, or save it as CSV", MaxGzipRatio)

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
		return 0, errUnzipsTooFar
	}
	n, err := g.plain.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the gzip data is damaged or cut short: %w", err)
	}
	return n, err
}

// Text returns the content of src, unzipped if it is gzipped. It is taken to be in
// the encoding that its byte-order mark shows, else the one named, else UTF-8.
// Bytes that are not UTF-8 are left as they are, for the reader to refuse.
func Text(src io.Reader, encodingName string) (io.Reader, error) {
	plain, err := Unzip(src)
	if err != nil {
		return nil, err
	}
	enc, err := htmlindex.Get(cmp.Or(encodingName, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("unknown encoding %q: use a name such as windows-1252 or shift_jis", encodingName)
	}
	if enc == unicode.UTF8 { // whose decoder would replace them
		enc = encoding.Nop
	}
	return transform.NewReader(plain, unicode.BOMOverride(enc.NewDecoder())), nil
}

// ErrNotUTF8 reports text in another encoding.
var ErrNotUTF8 = errors.New("the text is not UTF-8: save the file as UTF-8")
