package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
)

// An IgnoreCheck looks for a path to ignore that no record has, while some have a field like it.
// That is most likely a typing error, which would store what the user meant to leave out.
type IgnoreCheck struct {
	// mapping is its own, so that what it reads is not counted as imported.
	mapping *Mapping
	unseen  []string
	// like has, for some of those, the path of a field with nearly the same name.
	like map[string]string
}

// NewIgnoreCheck returns one for the paths that have left nothing out so far.
func (m *Mapping) NewIgnoreCheck() *IgnoreCheck {
	return &IgnoreCheck{mapping: New(m.opts), unseen: slices.DeleteFunc(slices.Clone(m.opts.Ignore), m.pruner.Matched), like: map[string]string{}}
}

// Done reports whether every path has been seen.
func (c *IgnoreCheck) Done() bool { return len(c.unseen) == 0 }

// Observe takes in a valid JSON object.
func (c *IgnoreCheck) Observe(text string) {
	r, err := c.mapping.Parse(text)
	if err != nil { // it is refused when it is read
		return
	}
	c.mapping.Fields(r)
	c.unseen = slices.DeleteFunc(c.unseen, c.mapping.pruner.Matched)
	for _, member := range r.members {
		if !slices.Contains(envelope, strings.ToLower(member.name)) {
			c.compare(member.name, member.value, events.MaxDepth)
		}
	}
}

func (c *IgnoreCheck) compare(path string, value gjson.Result, levels int) {
	if levels == 0 || c.mapping.isIgnored(path) {
		return
	}
	for _, ignored := range c.unseen {
		if name := lastName(ignored); c.like[ignored] == "" && levenshtein.ComputeDistance(name, lastName(path)) <= min(2, 2*(len(name)/5)) {
			c.like[ignored] = path
		}
	}
	if value = nested(value); value.Type != gjson.JSON {
		return
	}
	for key, inner := range value.ForEach {
		if value.IsObject() {
			c.compare(path+"."+key.Str, inner, levels-1)
		} else {
			c.compare(path, inner, levels-1)
		}
	}
}

func lastName(path string) string { return strings.ToLower(path[strings.LastIndexByte(path, '.')+1:]) }

// Err names the first path that seems mistyped, from the records so far.
func (c *IgnoreCheck) Err() error {
	for _, ignored := range c.unseen {
		if like := c.like[ignored]; like != "" {
			return fmt.Errorf("--ignore names %q, which no record has, and some have %q: name that to leave it out, or drop the flag to store it", ignored, like)
		}
	}
	return nil
}
