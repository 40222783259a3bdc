package story

import (
	"math/bits"
	"slices"
	"strings"
)

type verb uint8

// The nine actions of Rivera-Villicana et al. 2019, Table 1, and the one of a choice story.
const (
	verbGoto verb = iota
	verbExamine
	verbTake
	verbUse
	verbUnlock
	verbOpen
	verbSay
	verbBuy
	verbGive
	verbChoose
)

var verbs = [...]string{"goto", "examine", "take", "use", "unlock", "open", "say", "buy", "give", "choose"}

// fact is one bit of a world's state. The first facts say which room the player
// is in. A fact that can never hold, such as a wall being carried, is none.
type fact int

func (s State) has(f fact) bool { return f != none && s[f>>6]>>(f&63)&1 != 0 }

func (s State) set(f fact) {
	if f != none {
		s[f>>6] |= 1 << (f & 63)
	}
}

func (s State) clear(f fact) {
	if f != none {
		s[f>>6] &^= 1 << (f & 63)
	}
}

func (s State) hasAll(facts []fact) bool {
	for _, f := range facts {
		if !s.has(f) {
			return false
		}
	}
	return true
}

// world is a world story. What the paper lists and the state does not hold (the
// places available, what is visible, a container's contents, the topics known)
// follows from what it does hold.
type world struct {
	rooms      []room
	objects    []object
	characters []character
	topics     []topic
	rules      []rule // one for each plot point

	roomIndex, objectIndex, topicIndex, ruleIndex map[string]int

	start     State
	portable  []int
	triggers  [verbChoose][][]int // the rules to try, by verb and first argument
	endings   State               // the facts that end the story
	terms     []Term              // what each fact adds to φ
	idle      []Term
	leads     []lead
	leadFacts State // the facts that some lead reads
}

type room struct {
	name, text string
	exits      []int
	needs      []fact
	objects    []int
	characters []int
}

type object struct {
	name           string
	container, key int
	seller         int
	room           int // where it begins, or none
	contents       []int
	seen, held     fact
	moved          fact // has left where it began
	open, unlocked fact
}

type character struct {
	name         string
	room         int
	after, until []fact
}

type topic struct {
	name      string
	after     []fact
	mentioned fact
}

type rule struct {
	name                  string
	reached               fact
	when                  Action
	needs                 []fact
	with                  int
	gives, removes, opens []int
}

func (w *world) room(s State) int {
	for i, word := range s {
		if word != 0 {
			return i<<6 + bits.TrailingZeros64(word)
		}
	}
	panic("story: a state with no room")
}

func (w *world) ended(s State) bool {
	for i, word := range s {
		if word&w.endings[i] != 0 {
			return true
		}
	}
	return false
}

// present reports whether a character is in the player's room.
func (w *world) present(s State, who int) bool {
	c := &w.characters[who]
	return s.has(fact(c.room)) && s.hasAll(c.after) && !slices.ContainsFunc(c.until, s.has)
}

func (w *world) inCompany(s State) bool {
	return slices.ContainsFunc(w.rooms[w.room(s)].characters, func(who int) bool { return w.present(s, who) })
}

// visible appends what the player holds, what lies in the room, and what is in
// any of those that is open. The first held objects are the inventory.
func (w *world) visible(dst []int, s State) (objects []int, held int) {
	for _, o := range w.portable {
		if s.has(w.objects[o].held) {
			dst = append(dst, o)
		}
	}
	held = len(dst)
	dst = w.appendUnmoved(dst, s, w.rooms[w.room(s)].objects)
	for i := 0; i < len(dst); i++ {
		if o := &w.objects[dst[i]]; s.has(o.open) {
			dst = w.appendUnmoved(dst, s, o.contents)
		}
	}
	return dst, held
}

func (w *world) appendUnmoved(dst []int, s State, objects []int) []int {
	for _, o := range objects {
		if !s.has(w.objects[o].moved) {
			dst = append(dst, o)
		}
	}
	return dst
}

func (o *object) locked(s State) bool { return o.unlocked != none && !s.has(o.unlocked) }

func (w *world) Start(string) (State, bool) { return slices.Clone(w.start), true }

// Actions follows the conditions of the paper's Table 1 to the letter, so most
// of what it lists has no effect.
func (w *world) Actions(s State) []Action {
	if w.ended(s) {
		return nil
	}
	var actions []Action
	add := func(v verb, a, b int) { actions = append(actions, Action{v, int32(a), int32(b)}) }
	for _, to := range w.rooms[w.room(s)].exits {
		if s.hasAll(w.rooms[to].needs) {
			add(verbGoto, to, 0)
		}
	}
	visible, held := w.visible(nil, s)
	for _, o := range visible {
		add(verbExamine, o, 0)
		add(verbTake, o, 0)
		add(verbUse, o, 0)
		for _, key := range visible[:held] {
			add(verbUnlock, o, key)
		}
		if !w.objects[o].locked(s) {
			add(verbOpen, o, 0)
		}
	}
	if !w.inCompany(s) {
		return actions
	}
	for t := range w.topics {
		if s.hasAll(w.topics[t].after) {
			add(verbSay, t, 0)
		}
	}
	for o := range w.objects {
		add(verbBuy, o, 0)
	}
	for _, o := range visible[:held] {
		add(verbGive, o, 0)
	}
	return actions
}

// Moves tries only the actions that could have an effect, and counts the rest.
// Training spends most of its time here.
func (w *world) Moves(s State, m *Moves) {
	m.reset(len(s))
	if w.ended(s) {
		return
	}
	possible := 0
	try := func(v verb, a, b int, hasEffect bool) {
		if hasEffect || len(w.triggers[v][a]) > 0 {
			w.addMove(m, s, Action{v, int32(a), int32(b)})
		}
	}
	for _, to := range w.rooms[w.room(s)].exits {
		if s.hasAll(w.rooms[to].needs) {
			possible++
			try(verbGoto, to, 0, true)
		}
	}
	visible, held := w.visible(make([]int, 0, 64), s)
	possible += len(visible) * (3 + held)
	for i, index := range visible {
		o := &w.objects[index]
		try(verbExamine, index, 0, !s.has(o.seen))
		try(verbTake, index, 0, i >= held && o.held != none)
		try(verbUse, index, 0, false)
		if o.key != none && s.has(w.objects[o.key].held) {
			try(verbUnlock, index, o.key, o.locked(s))
		}
		if !o.locked(s) {
			possible++
			try(verbOpen, index, 0, o.open != none && !s.has(o.open))
		}
	}
	if w.inCompany(s) {
		for i := range w.topics {
			if t := &w.topics[i]; s.hasAll(t.after) {
				possible++
				try(verbSay, i, 0, !s.has(t.mentioned))
			}
		}
		possible += len(w.objects) + held
		for _, o := range w.portable {
			if w.onSale(s, o) {
				try(verbBuy, o, 0, true)
			}
		}
		for _, o := range visible[:held] {
			try(verbGive, o, 0, false)
		}
	}
	m.Idle = possible - len(m.Actions)
}

func (w *world) addMove(m *Moves, s State, a Action) {
	n := len(m.next)
	m.next = append(m.next, s...)
	w.apply(m.next[n:], s, a)
	if slices.Equal(m.next[n:], s) {
		m.next = m.next[:n]
		return
	}
	m.Actions = append(m.Actions, a)
}

func (w *world) onSale(s State, index int) bool {
	o := &w.objects[index]
	return o.seller != none && !s.has(o.moved) && w.present(s, o.seller)
}

func (w *world) Apply(s State, a Action) State {
	next := slices.Clone(s)
	w.apply(next, s, a)
	return next
}

// apply turns next, a copy of s, into the state after a. Rules read the state
// before the action, so one action cannot meet a need and use it too.
func (w *world) apply(next, s State, a Action) {
	switch a.verb {
	case verbGoto:
		next.clear(fact(w.room(s)))
		next.set(fact(a.a))
	case verbExamine:
		next.set(w.objects[a.a].seen)
	case verbTake:
		if s.has(w.objects[a.a].held) {
			return
		}
		w.objects[a.a].gain(next)
	case verbUnlock:
		if w.objects[a.a].key != int(a.b) {
			return
		}
		next.set(w.objects[a.a].unlocked)
	case verbOpen:
		next.set(w.objects[a.a].open)
	case verbSay:
		next.set(w.topics[a.a].mentioned)
	case verbBuy:
		if !w.onSale(s, int(a.a)) {
			return
		}
		w.objects[a.a].gain(next)
	}
	for _, i := range w.triggers[a.verb][a.a] {
		r := &w.rules[i]
		if s.has(r.reached) || !s.hasAll(r.needs) || r.with != none && !w.present(s, r.with) {
			continue
		}
		next.set(r.reached)
		for _, o := range r.removes {
			next.clear(w.objects[o].held)
			next.set(w.objects[o].moved)
		}
		for _, o := range r.gives {
			w.objects[o].gain(next)
		}
		for _, o := range r.opens {
			next.set(w.objects[o].unlocked)
			next.set(w.objects[o].open)
		}
	}
}

func (o *object) gain(s State) {
	if o.held != none {
		s.set(o.held)
		s.set(o.moved)
	}
}

func (w *world) Find(s State, c Command) (Action, bool) {
	v := parseVerb(c.Verb)
	if v == verbChoose || len(c.Args) != v.arity() {
		return Action{}, false
	}
	index := w.objectIndex
	switch v {
	case verbGoto:
		index = w.roomIndex
	case verbSay:
		index = w.topicIndex
	}
	var args [2]int32
	for i, name := range c.Args {
		arg, known := index[name]
		if !known {
			return Action{}, false
		}
		args[i] = int32(arg)
	}
	a := Action{v, args[0], args[1]}
	return a, slices.Contains(w.Actions(s), a)
}

// parseVerb returns verbChoose for anything but the nine verbs of a world.
func parseVerb(word string) verb {
	v := verbGoto
	for v < verbChoose && !strings.EqualFold(word, verbs[v]) {
		v++
	}
	return v
}

func (v verb) arity() int {
	if v == verbUnlock {
		return 2
	}
	return 1
}

func (w *world) Command(a Action) Command {
	c := Command{Verb: verbs[a.verb]}
	switch a.verb {
	case verbGoto:
		c.Args = []string{w.rooms[a.a].name}
	case verbSay:
		c.Args = []string{w.topics[a.a].name}
	case verbUnlock:
		c.Args = []string{w.objects[a.a].name, w.objects[a.b].name}
	default:
		c.Args = []string{w.objects[a.a].name}
	}
	return c
}
