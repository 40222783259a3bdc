// Package document reads the YAML or JSON of choice and world stories, and gathers their faults by line.
package document

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/irl/story"
)

// Limits on a document.
const (
	MaxNesting    = 16
	MaxAliasBytes = 4 << 20 // what YAML aliases may add, counting 16 bytes a value plus its text
)

type nodeKind uint8

const (
	null nodeKind = iota
	scalar
	list
	mapping
)

// Node is a YAML or JSON value that remembers its line.
type Node struct {
	kind  nodeKind
	prose bool // shown to players only, so left out of the digest
	Line  int
	Text  string
	items []*Node // for a mapping, keys and values in turn
}

// Read parses UTF-8 text.
func Read(text []byte) (*Node, error) {
	// JSON is nearly YAML, but YAML refuses the surrogate pairs that JSON writers emit.
	if json.Valid(text) {
		r := jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
		r.decoder.UseNumber()
		return r.value(0)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, second yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("the story is empty")
	} else if err != nil {
		cause := strings.TrimPrefix(err.Error(), "yaml: ")
		if bytes.Contains(text, []byte("\n\t")) {
			cause += " (YAML is indented with spaces, and this file has tabs)"
		}
		return nil, errors.New(cause)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, story.ProblemAt(max(second.Line, 1), "a file holds one story, but another document follows the first")
	}
	return new(yamlReader).value(document.Content[0], 0, 0)
}

func tooDeep(line int) error {
	return story.ProblemAt(line, "values are nested deeper than the limit of %d", MaxNesting)
}

type jsonReader struct {
	decoder *json.Decoder
	text    []byte
	offset  int64
	line    int
}

func (r *jsonReader) value(depth int) (*Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	n := &Node{Line: r.line}
	switch token := token.(type) {
	case nil:
	case string:
		n.kind, n.Text = scalar, token
	case json.Delim:
		if depth == MaxNesting {
			return nil, tooDeep(n.Line)
		}
		if n.kind = list; token == '{' {
			n.kind = mapping
		}
		for r.decoder.More() {
			item, err := r.value(depth + 1)
			if err != nil {
				return nil, err
			}
			n.items = append(n.items, item)
		}
		_, err = r.decoder.Token()
	default:
		n.kind, n.Text = scalar, fmt.Sprint(token)
	}
	return n, err
}

type yamlReader struct{ aliased int }

// value copies y with its aliases and merge keys expanded. aliasLine is the line
// of the alias being expanded, or 0.
func (r *yamlReader) value(y *yaml.Node, depth, aliasLine int) (*Node, error) {
	if y.Kind == yaml.AliasNode {
		return r.value(y.Alias, depth, cmp.Or(aliasLine, y.Line))
	}
	if aliasLine != 0 {
		if r.aliased += 16 + len(y.Value); r.aliased > MaxAliasBytes {
			return nil, story.ProblemAt(aliasLine, "aliases expand to more than the limit of %d MiB", MaxAliasBytes>>20)
		}
	}
	n := &Node{Line: y.Line}
	if y.Kind == yaml.ScalarNode {
		if y.Tag != "!!null" {
			n.kind = scalar
		}
		n.Text = y.Value
		return n, nil
	}
	if depth == MaxNesting {
		return nil, tooDeep(y.Line)
	}
	if n.kind = list; y.Kind == yaml.MappingNode {
		n.kind = mapping
	}
	var merged []*Node
	for i, child := range y.Content {
		item, err := r.value(child, depth+1, aliasLine)
		if err != nil {
			return nil, err
		}
		switch {
		case n.kind != mapping || y.Content[i&^1].Tag != "!!merge":
			n.items = append(n.items, item)
		case i%2 == 1 && item.kind == list:
			merged = append(merged, item.items...)
		case i%2 == 1:
			merged = append(merged, item)
		}
	}
	return n, n.merge(merged)
}

// merge adds the entries of other mappings under keys that n lacks.
func (n *Node) merge(others []*Node) error {
	if len(others) == 0 {
		return nil
	}
	has := map[string]bool{}
	for key := range n.Entries() {
		has[key.Text] = true
	}
	for _, other := range others {
		if other.kind != mapping {
			return story.ProblemAt(other.Line, "only a mapping can be merged with <<")
		}
		for key, value := range other.Entries() {
			if !has[key.Text] {
				has[key.Text] = true
				n.items = append(n.items, key, value)
			}
		}
	}
	return nil
}

// Entries yields the keys and values of a mapping, in the file's order.
func (n *Node) Entries() iter.Seq2[*Node, *Node] {
	return func(yield func(key, value *Node) bool) {
		for i := 0; n.kind == mapping && i < len(n.items); i += 2 {
			if !yield(n.items[i], n.items[i+1]) {
				return
			}
		}
	}
}

func (n *Node) digest() string {
	h := sha256.New()
	n.hash(h)
	return hex.EncodeToString(h.Sum(nil)[:6])
}

func (n *Node) hash(h hash.Hash) {
	switch n.kind {
	case scalar:
		fmt.Fprintf(h, "%d:%s", len(n.Text), n.Text)
	case list:
		for _, item := range n.items {
			item.hash(h)
		}
	case mapping:
		var pairs [][2]*Node
		for key, value := range n.Entries() {
			if !value.prose {
				pairs = append(pairs, [2]*Node{key, value})
			}
		}
		slices.SortFunc(pairs, func(a, b [2]*Node) int { return strings.Compare(a[0].Text, b[0].Text) })
		for _, pair := range pairs {
			pair[0].hash(h)
			pair[1].hash(h)
		}
	}
	h.Write([]byte{';'})
}
