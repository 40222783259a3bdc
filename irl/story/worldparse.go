package story

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

// MaxWorldEntries limits each of a world's rooms, objects, characters, topics and plot points.
const MaxWorldEntries = 1000

type worldParser struct {
	*parser
	*world
	roomTable, objectTable, characterTable, topicTable, plotTable *table

	facts       int
	first, last []fact // those that hold at the start, and those that end the story
}

func (p *parser) worldStory(root *node, f fields) {
	w := &worldParser{parser: p, world: &world{}}
	w.roomTable = w.ids(f["rooms"], "room")
	w.objectTable = w.ids(f["objects"], "object")
	w.characterTable = w.ids(f["characters"], "character")
	w.topicTable = w.ids(f["topics"], "topic")
	w.plotTable = w.ids(f["plot_points"], "plot point")
	if len(p.problems) > 0 {
		return
	}
	w.roomIndex, w.objectIndex, w.topicIndex, w.ruleIndex = w.roomTable.index, w.objectTable.index, w.topicTable.index, w.plotTable.index
	w.facts = len(w.roomTable.keys) + len(w.plotTable.keys)
	w.first = []fact{fact(p.ref(p.required(root, f, "start"), w.roomTable))}
	w.readRooms()
	w.readObjects()
	w.readCharacters()
	w.readTopics()
	w.readPlotPoints()
	if len(p.problems) > 0 {
		return
	}
	w.start, w.endings = w.state(w.first), w.state(w.last)
	p.story.Kind, p.story.Mechanics, p.story.Features = World, w.world, w.nameFeatures(w.facts)
	w.checkEndings()
}

// ids reads a table whose names players type, so they hold no spaces.
func (w *worldParser) ids(n *node, what string) *table {
	t := w.table(n, what)
	if len(t.keys) > MaxWorldEntries {
		w.fail(t.keys[MaxWorldEntries], "a world has at most %d of each kind of entry, and this is %s %d", MaxWorldEntries, what, MaxWorldEntries+1)
	}
	for _, key := range t.keys {
		if strings.ContainsFunc(key.text, unicode.IsSpace) {
			w.fail(key, "%s %.60q holds a space: join its words with hyphens", what, key.text)
		}
	}
	return t
}

func (w *worldParser) newFact() fact {
	w.facts++
	return fact(w.facts - 1)
}

func (w *worldParser) state(facts []fact) State {
	s := make(State, (w.facts+63)/64)
	for _, f := range facts {
		s.set(f)
	}
	return s
}

func (w *worldParser) plotFact(i int) fact { return fact(len(w.roomTable.keys) + i) }

// set resolves names, each once.
func (w *worldParser) set(n *node, t *table) []int {
	return slices.Compact(slices.Sorted(slices.Values(w.refs(n, t))))
}

func (w *worldParser) plotFacts(n *node) []fact {
	var facts []fact
	for _, i := range w.set(n, w.plotTable) {
		facts = append(facts, w.plotFact(i))
	}
	return facts
}

func (w *worldParser) readRooms() {
	w.rooms = make([]room, len(w.roomTable.keys))
	for i, name := range w.roomTable.names() {
		f := w.fields(w.roomTable.values[i], "a room", "text", "exits", "one_way", "needs")
		r := &w.rooms[i]
		r.name, r.text, r.needs = name, w.prose(f["text"]), w.plotFacts(f["needs"])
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
	w.objects = make([]object, len(w.objectTable.keys))
	all := make([]fields, len(w.objects))
	for i, name := range w.objectTable.names() {
		key := w.objectTable.keys[i]
		f := w.fields(w.objectTable.values[i], "an object", "in", "portable", "container", "key", "sold_by", "held")
		o := object{name: name, seen: w.newFact(), moved: w.newFact(), held: none, open: none, unlocked: none, container: none, room: none}
		o.key, o.seller = w.ref(f["key"], w.objectTable), w.ref(f["sold_by"], w.characterTable)
		held := w.boolean(f["held"])
		if w.boolean(f["portable"]) || held || o.seller != none || f["in"] == nil {
			o.held = w.newFact()
			w.portable = append(w.portable, i)
		}
		if held {
			w.first = append(w.first, o.held, o.moved)
		}
		if f["in"] != nil && (held || o.seller != none) || held && o.seller != none {
			w.fail(key, `object %q begins in one place: give it only one of "in", "sold_by" and "held"`, name)
		}
		if _, clash := w.roomIndex[name]; clash {
			w.fail(key, "%q names both a room and an object", name)
		}
		switch state := w.name(f["container"]); strings.ToLower(state) {
		case "":
		case "open":
			o.open = w.newFact()
			w.first = append(w.first, o.open)
		case "closed":
			o.open = w.newFact()
		case "locked":
			o.open, o.unlocked = w.newFact(), w.newFact()
		default:
			w.fail(f["container"], "a container is open, closed or locked, not %.60q", state)
		}
		if o.key != none && o.unlocked == none {
			w.fail(f["key"], `object %q has a key, so it needs "container: locked"`, name)
		}
		w.objects[i], all[i] = o, f
	}
	for i, f := range all {
		w.place(i, f["in"])
		w.mustBePortable(f["key"], w.objects[i].key)
	}
}

func (w *worldParser) place(i int, in *node) {
	name := w.name(in)
	if name == "" {
		return
	}
	if r, ok := w.roomIndex[name]; ok {
		w.objects[i].room, w.rooms[r].objects = r, append(w.rooms[r].objects, i)
		return
	}
	container, ok := w.objectIndex[name]
	if !ok {
		w.fail(in, "unknown room or container %.60q", name)
		return
	}
	if w.objects[container].open == none {
		w.fail(in, `object %q is not a container: give it "container: open", closed or locked`, name)
		return
	}
	for outer := container; outer != none; outer = w.objects[outer].container {
		if outer == i {
			w.fail(in, "object %q would be inside itself", w.objects[i].name)
			return
		}
	}
	w.objects[i].container = container
	w.objects[container].contents = append(w.objects[container].contents, i)
}

func (w *worldParser) mustBePortable(n *node, objects ...int) {
	for _, o := range objects {
		if o != none && w.objects[o].held == none {
			w.fail(n, `object %q cannot be held: give it "portable: true"`, w.objects[o].name)
		}
	}
}

func (w *worldParser) readCharacters() {
	for i, name := range w.characterTable.names() {
		f := w.fields(w.characterTable.values[i], "a character", "in", "after", "until")
		r := w.ref(w.required(w.characterTable.keys[i], f, "in"), w.roomTable)
		w.characters = append(w.characters, character{name, r, w.plotFacts(f["after"]), w.plotFacts(f["until"])})
		if r != none {
			w.rooms[r].characters = append(w.rooms[r].characters, i)
		}
	}
}

func (w *worldParser) readTopics() {
	for i, name := range w.topicTable.names() {
		f := w.fields(w.topicTable.values[i], "a topic", "after")
		w.topics = append(w.topics, topic{name, w.plotFacts(f["after"]), w.newFact()})
	}
}

func (w *worldParser) readPlotPoints() {
	for v := range verbChoose {
		w.triggers[v] = make([][]int, len(w.arguments(v).keys))
	}
	for i, name := range w.plotTable.names() {
		f := w.fields(w.plotTable.values[i], "a plot point",
			"when", "in", "with", "needs", "holding", "gives", "removes", "opens", "ending", "text")
		r := rule{name: name, reached: w.plotFact(i), needs: w.plotFacts(f["needs"]), with: w.ref(f["with"], w.characterTable)}
		r.gives, r.removes, r.opens = w.set(f["gives"], w.objectTable), w.set(f["removes"], w.objectTable), w.set(f["opens"], w.objectTable)
		if in := w.ref(f["in"], w.roomTable); in != none {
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
				w.fail(f["opens"], "object %q is not a container", w.objects[o].name)
			}
		}
		if when, ok := w.trigger(w.required(w.plotTable.keys[i], f, "when")); ok {
			r.when = when
			w.triggers[when.verb][when.a] = append(w.triggers[when.verb][when.a], i)
		}
		if w.boolean(f["ending"]) {
			w.last = append(w.last, r.reached)
			w.story.Endings = append(w.story.Endings, name)
		}
		w.rules = append(w.rules, r)
		w.story.PlotPoints = append(w.story.PlotPoints, PlotPoint{name, w.prose(f["text"])})
	}
}

func (w *worldParser) arguments(v verb) *table {
	switch v {
	case verbGoto:
		return w.roomTable
	case verbSay:
		return w.topicTable
	}
	return w.objectTable
}

// trigger reads an action such as "take lamp".
func (w *worldParser) trigger(n *node) (Action, bool) {
	words := strings.Fields(w.name(n))
	if len(words) == 0 {
		return Action{}, false
	}
	v := parseVerb(words[0])
	if v == verbChoose {
		w.fail(n, "unknown verb %.60q: the verbs are %s", words[0], strings.Join(verbs[:verbChoose], ", "))
		return Action{}, false
	}
	if len(words) != 2 && len(words) != 1+v.arity() {
		w.fail(n, "expected %q and one %s", verbs[v], w.arguments(v).what)
		return Action{}, false
	}
	a := w.ref(&node{kind: scalar, line: n.line, text: words[1]}, w.arguments(v))
	if a == none {
		return Action{}, false
	}
	switch v {
	case verbTake, verbGive:
		w.mustBePortable(n, a)
	case verbBuy:
		if w.objects[a].seller == none {
			w.fail(n, `nobody sells %q: give it "sold_by"`, words[1])
		}
	case verbUnlock:
		if key := w.objects[a].key; key == none {
			w.fail(n, `object %q has no "key"`, words[1])
		} else if len(words) == 3 && words[2] != w.objects[key].name {
			w.fail(n, "the key of %q is %q", words[1], w.objects[key].name)
		}
	}
	return Action{verb: v, a: int32(a)}, true
}

// checkEndings searches for each ending. The searches share one budget, so that
// loading a story takes a bounded time.
func (w *worldParser) checkEndings() {
	budget := searchBudget
	for _, name := range w.story.Endings {
		key := w.plotTable.keys[w.ruleIndex[name]]
		switch _, err := w.story.route(w.start, name, &budget); {
		case errors.Is(err, ErrUnreachable):
			w.warn(key, "ending %q cannot be reached from the start", name)
		case err != nil:
			w.warn(key, "could not tell whether ending %q can be reached: %v", name, err)
		}
	}
}
