package story

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Format is the version of the file format that this package reads.
const Format = 1

const (
	maxProblems = 20
	maxName     = 256
	maxFeature  = 1e9
)

// Problem is a fault at one line of a story file.
type Problem struct {
	Line    int
	Message string
}

func (p Problem) Error() string { return fmt.Sprintf("line %d: %s", p.Line, p.Message) }

// Parse reads a story from YAML or JSON. Its error joins a [Problem] for each of
// the first faults found. An ending that cannot be reached is only a warning.
func Parse(source []byte) (*Story, error) {
	root, err := readDocument(source)
	if err != nil {
		return nil, err
	}
	p := &parser{story: &Story{Source: source}}
	s := p.story
	keys := []string{"format", "id", "title", "version", "start"}
	var build func(root *node, f fields)
	for key := range root.entries() {
		switch {
		case build != nil:
		case key.text == "passages":
			build, keys = p.choiceStory, append(keys, "passages")
		case key.text == "rooms":
			build, keys = p.worldStory, append(keys, "rooms", "objects", "characters", "topics", "plot_points")
		}
	}
	if build == nil {
		return nil, Problem{root.line, `a story is a mapping with "passages" (a choice story) or "rooms" (a world story)`}
	}
	f := p.fields(root, "the story", keys...)
	if format := f["format"]; format != nil && p.number(format) != Format {
		return nil, Problem{format.line, fmt.Sprintf("format %q is unknown: this version of Questlog reads format %d", format.text, Format)}
	}
	s.ID = p.name(p.required(root, f, "id"))
	s.Title = p.prose(f["title"])
	build(root, f)
	if version := f["version"]; version != nil {
		s.Version = p.name(version)
	}
	if len(p.problems) > 0 {
		return nil, p.err()
	}
	s.Digest = root.digest()
	s.Version = cmp.Or(s.Version, s.Digest)
	slices.SortStableFunc(s.Warnings, func(a, b Problem) int { return a.Line - b.Line })
	return s, nil
}

// parser gathers problems instead of stopping at the first. After one, its
// methods return harmless values, and no story is built.
type parser struct {
	story    *Story
	problems []Problem
}

func (p *parser) fail(n *node, format string, args ...any) {
	if len(p.problems) < maxProblems {
		p.problems = append(p.problems, Problem{n.line, fmt.Sprintf(format, args...)})
	}
}

func (p *parser) warn(n *node, format string, args ...any) {
	if len(p.story.Warnings) < maxProblems {
		p.story.Warnings = append(p.story.Warnings, Problem{n.line, fmt.Sprintf(format, args...)})
	}
}

func (p *parser) err() error {
	slices.SortStableFunc(p.problems, func(a, b Problem) int { return a.Line - b.Line })
	errs := make([]error, len(p.problems))
	for i, problem := range p.problems {
		errs[i] = problem
	}
	return errors.Join(errs...)
}

// fields are the entries of a mapping with fixed keys. One without a value is absent.
type fields map[string]*node

func (p *parser) fields(n *node, what string, keys ...string) fields {
	f := fields{}
	table := p.table(n, "key")
	for i, key := range table.keys {
		if !slices.Contains(keys, key.text) {
			p.fail(key, "%s has no key %.60q: its keys are %s", what, key.text, strings.Join(keys, ", "))
		} else if table.values[i].kind != null {
			f[key.text] = table.values[i]
		}
	}
	return f
}

func (p *parser) required(parent *node, f fields, key string) *node {
	if f[key] == nil {
		p.fail(parent, "%q is missing", key)
	}
	return f[key]
}

// table is a mapping whose keys are names that the author chose.
type table struct {
	what         string
	keys, values []*node
	index        map[string]int
}

func (t *table) names() []string {
	names := make([]string, len(t.keys))
	for i, key := range t.keys {
		names[i] = key.text
	}
	return names
}

func (p *parser) table(n *node, what string) *table {
	t := &table{what: what}
	if n == nil || n.kind == null {
		return t
	}
	if n.kind != mapping {
		p.fail(n, "expected a mapping, written as %s: value", what)
		return t
	}
	t.index = make(map[string]int, len(n.items)/2)
	for key, value := range n.entries() {
		if key.kind == null {
			key.kind = scalar // a passage may well be called Null
		}
		name := p.name(key)
		if first, repeated := t.index[name]; repeated {
			p.fail(key, "%s %.60q is already defined on line %d", what, name, t.keys[first].line)
			continue
		}
		t.index[name] = len(t.keys)
		t.keys, t.values = append(t.keys, key), append(t.values, value)
	}
	return t
}

// none stands for a reference that is absent or wrong.
const none = -1

// ref resolves the name in n.
func (p *parser) ref(n *node, t *table) int {
	if n == nil {
		return none
	}
	name := p.name(n)
	i, ok := t.index[name]
	if !ok {
		if name != "" {
			p.fail(n, "unknown %s %.60q", t.what, name)
		}
		return none
	}
	return i
}

// refs resolves a list of names, or a single one.
func (p *parser) refs(n *node, t *table) []int {
	if n == nil {
		return nil
	}
	items := n.items
	if n.kind != list {
		items = []*node{n}
	}
	var found []int
	for _, item := range items {
		if i := p.ref(item, t); i != none {
			found = append(found, i)
		}
	}
	return found
}

func (p *parser) name(n *node) string {
	switch {
	case n == nil:
	case n.kind == list || n.kind == mapping || strings.TrimSpace(n.text) == "":
		p.fail(n, "expected a name")
	case len(n.text) > maxName:
		p.fail(n, "the name %.60q is longer than the limit of %d bytes", n.text, maxName)
	case strings.ContainsFunc(n.text, unicode.IsControl):
		p.fail(n, "the name %q holds a control character", n.text)
	default:
		return n.text
	}
	return ""
}

func (p *parser) prose(n *node) string {
	if n == nil {
		return ""
	}
	if n.kind != scalar {
		p.fail(n, "expected text")
	}
	n.prose = true
	return strings.TrimSpace(n.text)
}

// number and boolean rewrite their node in one spelling, so that the digest ignores spelling.
func (p *parser) number(n *node) float64 {
	if n.kind == scalar && strings.EqualFold(n.text, "true") {
		n.text = "1"
	} else if n.kind == scalar && strings.EqualFold(n.text, "false") {
		n.text = "0"
	}
	x, err := strconv.ParseFloat(n.text, 64)
	if err != nil || !(math.Abs(x) <= maxFeature) {
		p.fail(n, "expected a number between %g and %g, such as 0.5, but found %.60q", -maxFeature, maxFeature, n.text)
		return 0
	}
	n.text = strconv.FormatFloat(x, 'g', -1, 64)
	return x
}

func (p *parser) boolean(n *node) bool {
	if n == nil {
		return false
	}
	switch strings.ToLower(n.text) {
	case "true", "yes":
		n.text = "true"
	case "false", "no":
		n.text = "false"
	default:
		p.fail(n, "expected true or false, but found %.60q", n.text)
	}
	return n.text == "true"
}
