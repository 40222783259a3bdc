package document

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/questlog/questlog/irl/story"
)

// Format is the version of the file format that this package reads.
const Format = 1

const (
	maxProblems = 20
	maxName     = 256
	maxFeature  = 1e9
)

// Parse reads the keys that all stories have, and calls build for the given
// others. Its error joins a [story.Problem] for each of the first faults found.
func Parse(root *Node, build func(p *Parser, root *Node, f Fields), keys ...string) (*story.Story, error) {
	s := new(story.Story)
	p := &Parser{Story: s}
	f := p.Fields(root, "the story", append([]string{"format", "id", "title", "version", "start"}, keys...)...)
	if format := f["format"]; format != nil && p.Number(format) != Format {
		return nil, story.ProblemAt(format.Line, "format %q is unknown: this version of Questlog reads format %d", format.Text, Format)
	}
	s.ID = p.Name(p.Required(root, f, "id"))
	s.Title = p.Prose(f["title"])
	build(p, root, f)
	s.Version = p.Name(f["version"])
	if p.Failed() {
		return nil, p.err()
	}
	s.Digest = root.digest()
	return s, nil
}

// Word makes a node of one word of n.
func (n *Node) Word(text string) *Node { return &Node{kind: scalar, Line: n.Line, Text: text} }

// Parser gathers problems instead of stopping at the first. After one, its
// methods return harmless values, and no story is built.
type Parser struct {
	Story    *story.Story
	problems []story.Problem
}

// Fail records a fault that stops the story from being built.
func (p *Parser) Fail(n *Node, format string, args ...any) {
	if len(p.problems) < maxProblems {
		p.problems = append(p.problems, story.ProblemAt(n.Line, format, args...))
	}
}

// Warn records a fault that leaves the story playable.
func (p *Parser) Warn(n *Node, format string, args ...any) {
	if len(p.Story.Warnings) < maxProblems {
		p.Story.Warnings = append(p.Story.Warnings, story.ProblemAt(n.Line, format, args...))
	}
}

// Failed reports whether any fault was recorded by Fail.
func (p *Parser) Failed() bool { return len(p.problems) > 0 }

func (p *Parser) err() error {
	slices.SortStableFunc(p.problems, func(a, b story.Problem) int { return a.Line - b.Line })
	errs := make([]error, len(p.problems))
	for i, problem := range p.problems {
		errs[i] = problem
	}
	return errors.Join(errs...)
}

// Fields are the entries of a mapping with fixed keys. One without a value is absent.
type Fields map[string]*Node

// Fields reads a mapping that may have only the given keys.
func (p *Parser) Fields(n *Node, what string, keys ...string) Fields {
	f := Fields{}
	table := p.Table(n, "key")
	for i, key := range table.Keys {
		if !slices.Contains(keys, key.Text) {
			p.Fail(key, "%s has no key %.60q: its keys are %s", what, key.Text, strings.Join(keys, ", "))
		} else if table.Values[i].kind != null {
			f[key.Text] = table.Values[i]
		}
	}
	return f
}

// Required returns a field that must be there.
func (p *Parser) Required(parent *Node, f Fields, key string) *Node {
	if f[key] == nil {
		p.Fail(parent, "%q is missing", key)
	}
	return f[key]
}

// Table is a mapping whose keys are names that the author chose.
type Table struct {
	What         string
	Keys, Values []*Node
	Index        map[string]int
}

// Names lists the keys in the file's order.
func (t *Table) Names() []string {
	names := make([]string, len(t.Keys))
	for i, key := range t.Keys {
		names[i] = key.Text
	}
	return names
}

// Table reads a mapping of names.
func (p *Parser) Table(n *Node, what string) *Table {
	t := &Table{What: what}
	if n == nil || n.kind == null {
		return t
	}
	if n.kind != mapping {
		p.Fail(n, "expected a mapping, written as %s: value", what)
		return t
	}
	t.Index = make(map[string]int, len(n.items)/2)
	for key, value := range n.Entries() {
		if key.kind == null {
			key.kind = scalar // a passage may well be called Null
		}
		name := p.Name(key)
		if first, repeated := t.Index[name]; repeated {
			p.Fail(key, "%s %.60q is already defined on line %d", what, name, t.Keys[first].Line)
			continue
		}
		t.Index[name] = len(t.Keys)
		t.Keys, t.Values = append(t.Keys, key), append(t.Values, value)
	}
	return t
}

// None stands for a reference that is absent or wrong.
const None = -1

// Ref resolves the name in n.
func (p *Parser) Ref(n *Node, t *Table) int {
	if n == nil {
		return None
	}
	name := p.Name(n)
	i, ok := t.Index[name]
	if !ok {
		if name != "" {
			p.Fail(n, "unknown %s %.60q", t.What, name)
		}
		return None
	}
	return i
}

// Refs resolves a list of names, or a single one.
func (p *Parser) Refs(n *Node, t *Table) []int {
	if n == nil {
		return nil
	}
	items := n.items
	if n.kind != list {
		items = []*Node{n}
	}
	var found []int
	for _, item := range items {
		if i := p.Ref(item, t); i != None {
			found = append(found, i)
		}
	}
	return found
}

// Name reads a name.
func (p *Parser) Name(n *Node) string {
	switch {
	case n == nil:
	case n.kind == list || n.kind == mapping || strings.TrimSpace(n.Text) == "":
		p.Fail(n, "expected a name")
	case len(n.Text) > maxName:
		p.Fail(n, "the name %.60q is longer than the limit of %d bytes", n.Text, maxName)
	case strings.ContainsFunc(n.Text, unicode.IsControl):
		p.Fail(n, "the name %q holds a control character", n.Text)
	default:
		return n.Text
	}
	return ""
}

// Prose reads text for players, which the digest leaves out.
func (p *Parser) Prose(n *Node) string {
	if n == nil {
		return ""
	}
	if n.kind != scalar {
		p.Fail(n, "expected text")
	}
	n.prose = true
	return strings.TrimSpace(n.Text)
}

// Number reads a number. It rewrites the node in one spelling, so that the digest ignores spelling.
func (p *Parser) Number(n *Node) float64 {
	if n.kind == scalar && strings.EqualFold(n.Text, "true") {
		n.Text = "1"
	} else if n.kind == scalar && strings.EqualFold(n.Text, "false") {
		n.Text = "0"
	}
	x, err := strconv.ParseFloat(n.Text, 64)
	if err != nil || !(math.Abs(x) <= maxFeature) {
		p.Fail(n, "expected a number between %g and %g, such as 0.5, but found %.60q", -maxFeature, maxFeature, n.Text)
		return 0
	}
	n.Text = strconv.FormatFloat(x, 'g', -1, 64)
	return x
}

// Boolean reads true or false, and rewrites the node as Number does.
func (p *Parser) Boolean(n *Node) bool {
	if n == nil {
		return false
	}
	switch strings.ToLower(n.Text) {
	case "true", "yes":
		n.Text = "true"
	case "false", "no":
		n.Text = "false"
	default:
		p.Fail(n, "expected true or false, but found %.60q", n.Text)
	}
	return n.Text == "true"
}
