package story

import (
	"slices"
	"strings"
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
	features   []Term // sorted by feature
	choices    []choice
	plotPoint  int
	ending     bool
}

type choice struct {
	name string
	to   int
}

func (p *parser) choiceStory(root *node, f fields) {
	s := p.story
	passages := p.table(f["passages"], "passage")
	c := &choices{start: p.ref(p.required(root, f, "start"), passages), index: passages.index, plots: map[string]int{}}
	featureIndex := map[string]int{}
	for i, key := range passages.keys {
		f := p.fields(passages.values[i], "a passage", "text", "features", "choices", "plot_point", "ending")
		here := passage{name: key.text, text: p.prose(f["text"]), ending: p.boolean(f["ending"]), plotPoint: none}

		features := p.table(f["features"], "feature")
		for j, name := range features.names() {
			feature, added := intern(featureIndex, name)
			if added {
				s.Features = append(s.Features, Feature{Name: name, Words: "passages with " + name})
			}
			here.features = append(here.features, Term{feature, p.number(features.values[j])})
		}
		slices.SortFunc(here.features, func(a, b Term) int { return a.Feature - b.Feature })

		options := p.table(f["choices"], "choice")
		for j, name := range options.names() {
			here.choices = append(here.choices, choice{name, p.ref(options.values[j], passages)})
		}
		if name := p.name(f["plot_point"]); name != "" {
			var added bool
			if here.plotPoint, added = intern(c.plots, name); added {
				s.PlotPoints = append(s.PlotPoints, PlotPoint{Name: name})
			}
		}
		switch {
		case here.ending && len(here.choices) > 0:
			p.warn(key, "passage %q is an ending, so its choices are never offered", here.name)
			here.choices = nil
		case !here.ending && len(here.choices) == 0:
			p.warn(key, "passage %q has no choices and is not an ending", here.name)
		}
		if here.ending {
			s.Endings = append(s.Endings, here.name)
		}
		c.passages = append(c.passages, here)
	}
	if len(p.problems) > 0 {
		return
	}
	s.Kind, s.Mechanics = Choice, c
	for i, reached := range c.reachable() {
		if c.passages[i].ending && !reached {
			p.warn(passages.keys[i], "ending %q cannot be reached from the start", c.passages[i].name)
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

func (c *choices) Start(at string) (State, bool) {
	if at == "" {
		return State{uint64(c.start)}, true
	}
	i, ok := c.index[at]
	return State{uint64(i)}, ok
}

func choose(s State, option int) Action { return Action{verbChoose, int32(s[0]), int32(option)} }

func (c *choices) Actions(s State) []Action {
	actions := make([]Action, len(c.passages[s[0]].choices))
	for i := range actions {
		actions[i] = choose(s, i)
	}
	return actions
}

func (c *choices) Moves(s State, m *Moves) {
	m.reset(1)
	for i, option := range c.passages[s[0]].choices {
		if uint64(option.to) == s[0] {
			m.Idle++
			continue
		}
		m.Actions, m.next = append(m.Actions, choose(s, i)), append(m.next, uint64(option.to))
	}
}

func (c *choices) Apply(_ State, a Action) State {
	return State{uint64(c.passages[a.a].choices[a.b].to)}
}

func (c *choices) Find(s State, command Command) (Action, bool) {
	if !strings.EqualFold(command.Verb, verbs[verbChoose]) || len(command.Args) != 1 {
		return Action{}, false
	}
	i := slices.IndexFunc(c.passages[s[0]].choices, func(option choice) bool { return option.name == command.Args[0] })
	return choose(s, i), i >= 0
}

func (c *choices) Command(a Action) Command {
	return Command{verbs[verbChoose], []string{c.passages[a.a].choices[a.b].name}}
}

func (c *choices) Change(dst []Term, from, to State) []Term {
	var before []Term
	if from != nil {
		before = c.passages[from[0]].features
	}
	for _, term := range c.passages[to[0]].features {
		for ; len(before) > 0 && before[0].Feature <= term.Feature; before = before[1:] {
			if before[0].Feature == term.Feature {
				term.Value -= before[0].Value
			} else {
				dst = append(dst, Term{before[0].Feature, -before[0].Value})
			}
		}
		if term.Value != 0 {
			dst = append(dst, term)
		}
	}
	for _, term := range before {
		dst = append(dst, Term{term.Feature, -term.Value})
	}
	return dst
}

func (c *choices) IdleChange() []Term { return nil }

func (c *choices) Reached(dst []int, s State) []int {
	if plotPoint := c.passages[s[0]].plotPoint; plotPoint != none {
		dst = append(dst, plotPoint)
	}
	return dst
}

func (c *choices) Ending(s State) string {
	if here := &c.passages[s[0]]; here.ending {
		return here.name
	}
	return ""
}

func (c *choices) Place(s State) string { return c.passages[s[0]].name }

func (c *choices) Scene(s State) Scene {
	here := &c.passages[s[0]]
	scene := Scene{Place: here.name, Text: here.text}
	for _, option := range here.choices {
		scene.Exits = append(scene.Exits, option.name)
	}
	return scene
}

func (c *choices) goal(name string) (goal, bool) {
	if i, ok := c.index[name]; ok && c.passages[i].ending {
		return goal{met: func(s State) bool { return s[0] == uint64(i) }}, true
	}
	plotPoint, ok := c.plots[name]
	return goal{met: func(s State) bool { return c.passages[s[0]].plotPoint == plotPoint }}, ok
}
