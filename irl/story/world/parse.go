package world

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/internal/document"
)

// MaxEntries limits each of a world's rooms, objects, characters, topics and plot points.
const MaxEntries = 1000

type worldParser struct {
	*document.Parser
	*world
	roomTable, objectTable, characterTable, topicTable, plotTable *document.Table

	facts       int
	first, last []fact // those that hold at the start, and those that end the story
}

// Parse builds a world story. An ending that cannot be reached is only a warning.
func Parse(root *document.Node) (*story.Story, error) {
	return document.Parse(root, build, "rooms", "objects", "characters", "topics", "plot_points")
}

func build(p *document.Parser, root *document.Node, f document.Fields) {
	w := &worldParser{Parser: p, world: &world{}}
	w.roomTable = w.ids(f["rooms"], "room")
	w.objectTable = w.ids(f["objects"], "object")
	w.characterTable = w.ids(f["characters"], "character")
	w.topicTable = w.ids(f["topics"], "topic")
	w.plotTable = w.ids(f["plot_points"], "plot point")
	if p.Failed() {
		return
	}
	w.roomIndex, w.objectIndex, w.topicIndex, w.ruleIndex = w.roomTable.Index, w.objectTable.Index, w.topicTable.Index, w.plotTable.Index
	w.facts = len(w.roomTable.Keys) + len(w.plotTable.Keys)
	w.first = []fact{fact(p.Ref(p.Required(root, f, "start"), w.roomTable))}
	w.readRooms()
	w.readObjects()
	w.readCharacters()
	w.readTopics()
	w.readPlotPoints()
	if p.Failed() {
		return
	}
	w.start, w.endings = w.state(w.first), w.state(w.last)
	p.Story.Kind, p.Story.Mechanics, p.Story.Features = story.World, w.world, w.nameFeatures(w.facts)
	for i, r := range w.rooms {
		p.Story.Passages = append(p.Story.Passages, story.Passage{Name: r.name, Position: story.Position{Line: w.roomTable.Keys[i].Line}})
	}
	w.checkEndings()
}

// ids reads a table whose names players type, so they hold no spaces.
func (w *worldParser) ids(n *document.Node, what string) *document.Table {
	t := w.Table(n, what)
	if len(t.Keys) > MaxEntries {
		w.Fail(t.Keys[MaxEntries], "a world has at most %d of each kind of entry, and this is %s %d", MaxEntries, what, MaxEntries+1)
	}
	for _, key := range t.Keys {
		if strings.ContainsFunc(key.Text, unicode.IsSpace) {
			w.Fail(key, "%s %.60q holds a space: join its words with hyphens", what, key.Text)
		}
	}
	return t
}

func (w *worldParser) newFact() fact {
	w.facts++
	return fact(w.facts - 1)
}

func (w *worldParser) state(facts []fact) story.State {
	s := make(story.State, (w.facts+63)/64)
	for _, f := range facts {
		set(s, f)
	}
	return s
}

func (w *worldParser) plotFact(i int) fact { return fact(len(w.roomTable.Keys) + i) }

// set resolves names, each once.
func (w *worldParser) set(n *document.Node, t *document.Table) []int {
	return slices.Compact(slices.Sorted(slices.Values(w.Refs(n, t))))
}

func (w *worldParser) plotFacts(n *document.Node) []fact {
	var facts []fact
	for _, i := range w.set(n, w.plotTable) {
		facts = append(facts, w.plotFact(i))
	}
	return facts
}

func (w *worldParser) readRooms() {
	w.rooms = make([]room, len(w.roomTable.Keys))
	for i, name := range w.roomTable.Names() {
		f := w.Fields(w.roomTable.Values[i], "a room", "text", "exits", "one_way", "needs")
		r := &w.rooms[i]
		r.name, r.text, r.needs = name, w.Prose(f["text"]), w.plotFacts(f["needs"])
		r.exits = append(r.exits, w.set(f["one_way"], w.roomTable)...)
		for _, to := range w.set(f["exits"], w.roomTable) {
			r.exits = append(r.exits, to)
			w.rooms[to].exits = append(w.rooms[to].exits, i)
		}
	}
	for i := range w.rooms {
		slices.Sort(w.rooms[i].exits)
		w.rooms[i].exits = slices.Compact(w.rooms[i].exits)
	}
}

func (w *worldParser) readObjects() {
	w.objects = make([]object, len(w.objectTable.Keys))
	all := make([]document.Fields, len(w.objects))
	for i, name := range w.objectTable.Names() {
		key := w.objectTable.Keys[i]
		f := w.Fields(w.objectTable.Values[i], "an object", "in", "portable", "container", "key", "sold_by", "held")
		o := object{name: name, seen: w.newFact(), moved: w.newFact(), held: none, open: none, unlocked: none, container: none, room: none}
		o.key, o.seller = w.Ref(f["key"], w.objectTable), w.Ref(f["sold_by"], w.characterTable)
		held := w.Boolean(f["held"])
		if w.Boolean(f["portable"]) || held || o.seller != none || f["in"] == nil {
			o.held = w.newFact()
			w.portable = append(w.portable, i)
		}
		if held {
			w.first = append(w.first, o.held, o.moved)
		}
		if f["in"] != nil && (held || o.seller != none) || held && o.seller != none {
			w.Fail(key, `object %q begins in one place: give it only one of "in", "sold_by" and "held"`, name)
		}
		if _, clash := w.roomIndex[name]; clash {
			w.Fail(key, "%q names both a room and an object", name)
		}
		switch state := w.Name(f["container"]); strings.ToLower(state) {
		case "":
		case "open":
			o.open = w.newFact()
			w.first = append(w.first, o.open)
		case "closed":
			o.open = w.newFact()
		case "locked":
			o.open, o.unlocked = w.newFact(), w.newFact()
		default:
			w.Fail(f["container"], "a container is open, closed or locked, not %.60q", state)
		}
		if o.key != none && o.unlocked == none {
			w.Fail(f["key"], `object %q has a key, so it needs "container: locked"`, name)
		}
		w.objects[i], all[i] = o, f
	}
	for i, f := range all {
		w.place(i, f["in"])
		w.mustBePortable(f["key"], w.objects[i].key)
	}
}

func (w *worldParser) place(i int, in *document.Node) {
	name := w.Name(in)
	if name == "" {
		return
	}
	if r, ok := w.roomIndex[name]; ok {
		w.objects[i].room, w.rooms[r].objects = r, append(w.rooms[r].objects, i)
		return
	}
	container, ok := w.objectIndex[name]
	if !ok {
		w.Fail(in, "unknown room or container %.60q", name)
		return
	}
	if w.objects[container].open == none {
		w.Fail(in, `object %q is not a container: give it "container: open", closed or locked`, name)
		return
	}
	for outer := container; outer != none; outer = w.objects[outer].container {
		if outer == i {
			w.Fail(in, "object %q would be inside itself", w.objects[i].name)
			return
		}
	}
	w.objects[i].container = container
	w.objects[container].contents = append(w.objects[container].contents, i)
}

func (w *worldParser) mustBePortable(n *document.Node, objects ...int) {
	for _, o := range objects {
		if o != none && w.objects[o].held == none {
			w.Fail(n, `object %q cannot be held: give it "portable: true"`, w.objects[o].name)
		}
	}
}

func (w *worldParser) readCharacters() {
	for i, name := range w.characterTable.Names() {
		f := w.Fields(w.characterTable.Values[i], "a character", "in", "after", "until")
		r := w.Ref(w.Required(w.characterTable.Keys[i], f, "in"), w.roomTable)
		w.characters = append(w.characters, character{name, r, w.plotFacts(f["after"]), w.plotFacts(f["until"])})
		if r != none {
			w.rooms[r].characters = append(w.rooms[r].characters, i)
		}
	}
}

func (w *worldParser) readTopics() {
	for i, name := range w.topicTable.Names() {
		f := w.Fields(w.topicTable.Values[i], "a topic", "after")
		w.topics = append(w.topics, topic{name, w.plotFacts(f["after"]), w.newFact()})
	}
}

func (w *worldParser) readPlotPoints() {
	for v := range verbCount {
		w.triggers[v] = make([][]int, len(w.arguments(v).Keys))
	}
	for i, name := range w.plotTable.Names() {
		f := w.Fields(w.plotTable.Values[i], "a plot point",
			"when", "in", "with", "needs", "holding", "gives", "removes", "opens", "ending", "text")
		r := rule{name: name, reached: w.plotFact(i), needs: w.plotFacts(f["needs"]), with: w.Ref(f["with"], w.characterTable)}
		r.gives, r.removes, r.opens = w.set(f["gives"], w.objectTable), w.set(f["removes"], w.objectTable), w.set(f["opens"], w.objectTable)
		if in := w.Ref(f["in"], w.roomTable); in != none {
			r.needs = append(r.needs, fact(in))
		}
		holding := w.set(f["holding"], w.objectTable)
		for _, o := range holding {
			r.needs = append(r.needs, w.objects[o].held)
		}
		w.mustBePortable(f["holding"], holding...)
		w.mustBePortable(f["gives"], r.gives...)
		for _, o := range r.opens {
			if w.objects[o].open == none {
				w.Fail(f["opens"], "object %q is not a container", w.objects[o].name)
			}
		}
		if when, ok := w.trigger(w.Required(w.plotTable.Keys[i], f, "when")); ok {
			r.when = when
			w.triggers[when.Verb][when.A] = append(w.triggers[when.Verb][when.A], i)
		}
		if w.Boolean(f["ending"]) {
			w.last = append(w.last, r.reached)
			w.Story.Endings = append(w.Story.Endings, name)
		}
		w.rules = append(w.rules, r)
		w.Story.PlotPoints = append(w.Story.PlotPoints, story.PlotPoint{Name: name, Text: w.Prose(f["text"])})
	}
}

func (w *worldParser) arguments(v verb) *document.Table {
	switch v {
	case verbGoto:
		return w.roomTable
	case verbSay:
		return w.topicTable
	}
	return w.objectTable
}

// trigger reads an action such as "take lamp".
func (w *worldParser) trigger(n *document.Node) (story.Action, bool) {
	words := strings.Fields(w.Name(n))
	if len(words) == 0 {
		return story.Action{}, false
	}
	v := parseVerb(words[0])
	if v == verbCount {
		w.Fail(n, "unknown verb %.60q: the verbs are %s", words[0], strings.Join(verbs[:], ", "))
		return story.Action{}, false
	}
	if len(words) != 2 && len(words) != 1+arity(v) {
		w.Fail(n, "expected %q and one %s", verbs[v], w.arguments(v).What)
		return story.Action{}, false
	}
	a := w.Ref(n.Word(words[1]), w.arguments(v))
	if a == none {
		return story.Action{}, false
	}
	switch v {
	case verbTake, verbGive:
		w.mustBePortable(n, a)
	case verbBuy:
		if w.objects[a].seller == none {
			w.Fail(n, `nobody sells %q: give it "sold_by"`, words[1])
		}
	case verbUnlock:
		if key := w.objects[a].key; key == none {
			w.Fail(n, `object %q has no "key"`, words[1])
		} else if len(words) == 3 && words[2] != w.objects[key].name {
			w.Fail(n, "the key of %q is %q", words[1], w.objects[key].name)
		}
	}
	return story.Action{Verb: v, A: int32(a)}, true
}

// checkEndings searches for each ending. The searches share one budget, so that
// loading a story takes a bounded time.
func (w *worldParser) checkEndings() {
	budget := story.SearchBudget
	for _, name := range w.Story.Endings {
		key := w.plotTable.Keys[w.ruleIndex[name]]
		switch _, err := w.Story.RouteWithin(w.start, name, &budget); {
		case errors.Is(err, story.ErrUnreachable):
			w.Warn(key, "ending %q cannot be reached from the start", name)
		case err != nil:
			w.Warn(key, "could not tell whether ending %q can be reached: %v", name, err)
		}
	}
}
