package parquetfile

import (
	"cmp"
	"errors"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/dataio/jsonrecord"
	"github.com/questlog/questlog/internal/dataio/rawjson"
)

// Parquet stores only the leaves of a nested value, each with two levels: how many of the optional
// or repeated nodes above it are present, and at which repeated one it begins a new item (Melnik et
// al. 2010, "Dremel", section 4).

// node is a field at any depth.
type node struct {
	name     string
	repeated bool
	// present is the definition level from which it has a value, and repeats is its repetition level.
	present, repeats int
	children         []*node
	leaves           []*leaf
	shape            shape
}

type shape int

const (
	plain     shape = iota // a leaf, or an object of its children
	wrapper                // stands for its one child, as do both outer levels of a list
	keyValues              // a map: its one child is a list of keys and values
)

// maxDepth is past what an event may have.
const maxDepth = 64

// newNode builds the tree of a field, and adds its leaves to the reader's.
func (r *reader) newNode(field *parquet.Column) (*node, error) {
	if field.Depth() > maxDepth {
		return nil, errors.New("its columns are nested too deeply")
	}
	n := &node{name: field.Name(), repeated: field.Repeated(), present: field.MaxDefinitionLevel(), repeats: field.MaxRepetitionLevel()}
	first := len(r.leaves)
	if field.Leaf() {
		r.leaves = append(r.leaves, newLeaf(field))
	}
	for _, column := range field.Columns() {
		child, err := r.newNode(column)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	if n.leaves = r.leaves[first:]; len(n.leaves) == 0 {
		return nil, errors.New("a group has no columns")
	}
	if len(n.children) == 1 && n.children[0].repeated {
		n.takeShape(logicalType(field))
	}
	return n, nil
}

func (n *node) takeShape(kind format.LogicalTypeValue) {
	_, isMap := kind.(*format.MapType)
	_, isList := kind.(*format.ListType)
	switch item := n.children[0]; {
	case isMap && len(item.children) == 2:
		n.shape = keyValues
	case isMap || isList:
		// Old writers leave out the middle level, and name the item so.
		if n.shape = wrapper; len(item.children) == 1 && item.name != "array" && item.name != n.name+"_tuple" {
			item.shape = wrapper
		}
	}
}

// read returns the node's next value as JSON, or "" for none.
func (n *node) read() string {
	first := n.leaves[0]
	if definition, _ := first.levels(); definition < n.present {
		for _, l := range n.leaves {
			l.take()
		}
		if n.repeated {
			return "[]"
		}
		return ""
	}
	if !n.repeated {
		return n.content()
	}
	list := []byte{'['}
	for more := true; more; {
		list = append(append(list, cmp.Or(n.content(), "null")...), ',')
		if len(list) > jsonrecord.MaxBytes {
			first.err = errors.New("a list is longer than 1 MiB")
		}
		_, repetition := first.levels()
		more = repetition == n.repeats && first.err == nil
	}
	return strings.TrimSuffix(string(list), ",") + "]"
}

func (n *node) content() string {
	members := rawjson.Object{}
	switch {
	case n.children == nil:
		return n.leaves[0].take()
	case n.shape == wrapper:
		return n.children[0].read()
	case n.shape == keyValues:
		key, value := n.children[0].children[0].name, n.children[0].children[1].name
		for _, pair := range gjson.Parse(n.children[0].read()).ForEach {
			members[pair.Get(key).String()] = cmp.Or(pair.Get(value).Raw, "null")
		}
	default:
		for _, child := range n.children {
			if value := child.read(); value != "" {
				members[child.name] = value
			}
		}
	}
	return string(members.Encode())
}
