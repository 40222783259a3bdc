// Package choice plays stories that are a graph of passages, written in YAML or JSON.
package choice

import (
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/internal/document"
)

// choices is a choice story. Its state is one word, the index of the passage.
type choices struct {
	start    int
	passages []passage
	index    map[string]int
	plots    map[string]int
}

type passage struct {
	name, text string
	features   []story.Term // sorted by feature
	choices    []choice
	plotPoint  int
	ending     bool
}

type choice struct {
	name string
	to   int
}

// Parse builds a choice story. An ending that cannot be reached is only a warning.
func Parse(root *document.Node) (*story.Story, error) { return document.Parse(root, build, "passages") }

func build(p *document.Parser, root *document.Node, f document.Fields) {
	s := p.Story
	passages := p.Table(f["passages"], "passage")
	c := &choices{start: p.Ref(p.Required(root, f, "start"), passages), index: passages.Index, plots: map[string]int{}}
	featureIndex := map[string]int{}
	for i, key := range passages.Keys {
		f := p.Fields(passages.Values[i], "a passage", "text", "features", "choices", "plot_point", "ending")
		here := passage{name: key.Text, text: p.Prose(f["text"]), ending: p.Boolean(f["ending"]), plotPoint: document.None}

		features := p.Table(f["features"], "feature")
		for j, name := range features.Names() {
			feature, added := intern(featureIndex, name)
			if added {
				s.Features = append(s.Features, story.Feature{Name: name, Words: "passages with " + name})
			}
			here.features = append(here.features, story.Term{Feature: feature, Value: p.Number(features.Values[j])})
		}
		slices.SortFunc(here.features, func(a, b story.Term) int { return a.Feature - b.Feature })

		options := p.Table(f["choices"], "choice")
		for j, name := range options.Names() {
			here.choices = append(here.choices, choice{name, p.Ref(options.Values[j], passages)})
			s.Choices = append(s.Choices, story.Option{Key: here.name + "/" + name, Text: name, Passage: i})
		}
		if name := p.Name(f["plot_point"]); name != "" {
			var added bool
			if here.plotPoint, added = intern(c.plots, name); added {
				s.PlotPoints = append(s.PlotPoints, story.PlotPoint{Name: name})
			}
		}
		switch {
		case here.ending && len(here.choices) > 0:
			p.Warn(key, "passage %q is an ending, so its choices are never offered", here.name)
			s.Choices, here.choices = s.Choices[:len(s.Choices)-len(here.choices)], nil
		case !here.ending && len(here.choices) == 0:
			p.Warn(key, "passage %q has no choices and is not an ending", here.name)
		}
		if here.ending {
			s.Endings = append(s.Endings, here.name)
		}
		c.passages = append(c.passages, here)
		s.Passages = append(s.Passages, story.Passage{Name: here.name, Position: story.Position{Line: key.Line}})
	}
	if p.Failed() {
		return
	}
	s.Kind, s.Mechanics = story.Choice, c
	for i, reached := range c.reachable() {
		if c.passages[i].ending && !reached {
			p.Warn(passages.Keys[i], "ending %q cannot be reached from the start", c.passages[i].name)
		}
	}
}

// intern numbers names in the order they are first met.
func intern(index map[string]int, name string) (i int, added bool) {
	i, known := index[name]
	if !known {
		i = len(index)
		index[name] = i
	}
	return i, !known
}

func (c *choices) reachable() []bool {
	reached := make([]bool, len(c.passages))
	reached[c.start] = true
	for queue := []int{c.start}; len(queue) > 0; queue = queue[1:] {
		for _, option := range c.passages[queue[0]].choices {
			if !reached[option.to] {
				reached[option.to] = true
				queue = append(queue, option.to)
			}
		}
	}
	return reached
}

func (c *choices) Start(at string) (story.State, bool) {
	if at == "" {
		return story.State{uint64(c.start)}, true
	}
	i, ok := c.index[at]
	return story.State{uint64(i)}, ok
}

func choose(s story.State, option int) story.Action {
	return story.Action{A: int32(s[0]), B: int32(option)}
}

func (c *choices) Actions(s story.State) []story.Action {
	actions := make([]story.Action, len(c.passages[s[0]].choices))
	for i := range actions {
		actions[i] = choose(s, i)
	}
	return actions
}

func (c *choices) Moves(s story.State, m *story.Moves) {
	m.Reset()
	for i, option := range c.passages[s[0]].choices {
		if uint64(option.to) == s[0] {
			m.Idle++
			continue
		}
		m.Add(choose(s, i), story.State{uint64(option.to)}, 1)
	}
}

func (c *choices) Apply(_ story.State, a story.Action) story.State {
	return story.State{uint64(c.passages[a.A].choices[a.B].to)}
}

func (c *choices) Find(s story.State, command story.Command) (story.Action, bool) {
	if !strings.EqualFold(command.Verb, story.Choose) || len(command.Args) != 1 {
		return story.Action{}, false
	}
	i := slices.IndexFunc(c.passages[s[0]].choices, func(option choice) bool { return option.name == command.Args[0] })
	return choose(s, i), i >= 0
}

func (c *choices) Command(a story.Action) story.Command {
	return story.Command{Verb: story.Choose, Args: []string{c.passages[a.A].choices[a.B].name}}
}

func (c *choices) Change(dst []story.Term, from, to story.State) []story.Term {
	var before []story.Term
	if from != nil {
		before = c.passages[from[0]].features
	}
	for _, term := range c.passages[to[0]].features {
		for ; len(before) > 0 && before[0].Feature <= term.Feature; before = before[1:] {
			if before[0].Feature == term.Feature {
				term.Value -= before[0].Value
			} else {
				dst = append(dst, story.Term{Feature: before[0].Feature, Value: -before[0].Value})
			}
		}
		if term.Value != 0 {
			dst = append(dst, term)
		}
	}
	for _, term := range before {
		dst = append(dst, story.Term{Feature: term.Feature, Value: -term.Value})
	}
	return dst
}

func (c *choices) IdleChange() []story.Term { return nil }

func (c *choices) Reached(dst []int, s story.State) []int {
	if plotPoint := c.passages[s[0]].plotPoint; plotPoint != document.None {
		dst = append(dst, plotPoint)
	}
	return dst
}

func (c *choices) Ending(s story.State) string {
	if here := &c.passages[s[0]]; here.ending {
		return here.name
	}
	return ""
}

func (c *choices) Place(s story.State) string { return c.passages[s[0]].name }

func (c *choices) Scene(s story.State) story.Scene {
	here := &c.passages[s[0]]
	scene := story.Scene{Place: here.name, Text: here.text}
	for _, option := range here.choices {
		scene.Exits = append(scene.Exits, option.name)
	}
	return scene
}

func (c *choices) Key(a story.Action) string {
	here := &c.passages[a.A]
	return here.name + "/" + here.choices[a.B].name
}

func (c *choices) Replay(steps []story.Step) story.Path { return story.ReplayCommands(c, steps) }

func (c *choices) Future(s story.State) story.State { return s }

func (c *choices) Passed(dst []int, s story.State) []int { return append(dst, int(s[0])) }

func (c *choices) Fault(story.State) string { return "" }
