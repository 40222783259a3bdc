// Package world plays stories of rooms, objects, characters, topics and plot points.
package world

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/internal/document"
)

type verb = uint8

// The nine actions of Rivera-Villicana et al. 2019, Table 1.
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
	verbCount
)

var verbs = [...]string{"goto", "examine", "take", "use", "unlock", "open", "say", "buy", "give"}

// none stands for something absent.
const none = document.None

// fact is one bit of a world's state. The first facts say which room the player
// is in. A fact that can never hold, such as a wall being carried, is none.
type fact int

func has(s story.State, f fact) bool { return f != none && s[f>>6]>>(f&63)&1 != 0 }

func set(s story.State, f fact) {
	if f != none {
		s[f>>6] |= 1 << (f & 63)
	}
}

func unset(s story.State, f fact) {
	if f != none {
		s[f>>6] &^= 1 << (f & 63)
	}
}

func hasAll(s story.State, facts []fact) bool {
	for _, f := range facts {
		if !has(s, f) {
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

	start     story.State
	portable  []int
	triggers  [verbCount][][]int // the rules to try, by verb and first argument
	endings   story.State        // the facts that end the story
	terms     []story.Term       // what each fact adds to φ
	idle      []story.Term
	leads     []lead
	leadFacts story.State // the facts that some lead reads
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
	when                  story.Action
	needs                 []fact
	with                  int
	gives, removes, opens []int
}

func (w *world) room(s story.State) int {
	for i, word := range s {
		if word != 0 {
			return i<<6 + bits.TrailingZeros64(word)
		}
	}
	panic("story: a state with no room")
}

func (w *world) ended(s story.State) bool {
	for i, word := range s {
		if word&w.endings[i] != 0 {
			return true
		}
	}
	return false
}

// present reports whether a character is in the player's room.
func (w *world) present(s story.State, who int) bool {
	c := &w.characters[who]
	return has(s, fact(c.room)) && hasAll(s, c.after) && !slices.ContainsFunc(c.until, func(f fact) bool { return has(s, f) })
}

func (w *world) inCompany(s story.State) bool {
	return slices.ContainsFunc(w.rooms[w.room(s)].characters, func(who int) bool { return w.present(s, who) })
}

// visible appends what the player holds, what lies in the room, and what is in
// any of those that is open. The first held objects are the inventory.
func (w *world) visible(dst []int, s story.State) (objects []int, held int) {
	for _, o := range w.portable {
		if has(s, w.objects[o].held) {
			dst = append(dst, o)
		}
	}
	held = len(dst)
	dst = w.appendUnmoved(dst, s, w.rooms[w.room(s)].objects)
	for i := 0; i < len(dst); i++ {
		if o := &w.objects[dst[i]]; has(s, o.open) {
			dst = w.appendUnmoved(dst, s, o.contents)
		}
	}
	return dst, held
}

func (w *world) appendUnmoved(dst []int, s story.State, objects []int) []int {
	for _, o := range objects {
		if !has(s, w.objects[o].moved) {
			dst = append(dst, o)
		}
	}
	return dst
}

func (o *object) locked(s story.State) bool { return o.unlocked != none && !has(s, o.unlocked) }

func (w *world) Start(string) (story.State, bool) { return slices.Clone(w.start), true }

// Actions follows the conditions of the paper's Table 1 to the letter, so most
// of what it lists has no effect.
func (w *world) Actions(s story.State) []story.Action {
	if w.ended(s) {
		return nil
	}
	var actions []story.Action
	add := func(v verb, a, b int) { actions = append(actions, story.Action{Verb: v, A: int32(a), B: int32(b)}) }
	for _, to := range w.rooms[w.room(s)].exits {
		if hasAll(s, w.rooms[to].needs) {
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
		if hasAll(s, w.topics[t].after) {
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
func (w *world) Moves(s story.State, m *story.Moves) {
	m.Reset()
	if w.ended(s) {
		return
	}
	possible := 0
	try := func(v verb, a, b int, hasEffect bool) {
		if hasEffect || len(w.triggers[v][a]) > 0 {
			w.addMove(m, s, story.Action{Verb: v, A: int32(a), B: int32(b)})
		}
	}
	for _, to := range w.rooms[w.room(s)].exits {
		if hasAll(s, w.rooms[to].needs) {
			possible++
			try(verbGoto, to, 0, true)
		}
	}
	visible, held := w.visible(make([]int, 0, 64), s)
	possible += len(visible) * (3 + held)
	for i, index := range visible {
		o := &w.objects[index]
		try(verbExamine, index, 0, !has(s, o.seen))
		try(verbTake, index, 0, i >= held && o.held != none)
		try(verbUse, index, 0, false)
		if o.key != none && has(s, w.objects[o.key].held) {
			try(verbUnlock, index, o.key, o.locked(s))
		}
		if !o.locked(s) {
			possible++
			try(verbOpen, index, 0, o.open != none && !has(s, o.open))
		}
	}
	if w.inCompany(s) {
		for i := range w.topics {
			if t := &w.topics[i]; hasAll(s, t.after) {
				possible++
				try(verbSay, i, 0, !has(s, t.mentioned))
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

func (w *world) addMove(m *story.Moves, s story.State, a story.Action) {
	next := m.Add(a, s, 1)
	w.apply(next, s, a)
	if slices.Equal(next, s) {
		m.DropLast()
	}
}

func (w *world) onSale(s story.State, index int) bool {
	o := &w.objects[index]
	return o.seller != none && !has(s, o.moved) && w.present(s, o.seller)
}

func (w *world) Apply(s story.State, a story.Action) story.State {
	next := slices.Clone(s)
	w.apply(next, s, a)
	return next
}

// apply turns next, a copy of s, into the state after a. Rules read the state
// before the action, so one action cannot meet a need and use it too.
func (w *world) apply(next, s story.State, a story.Action) {
	switch a.Verb {
	case verbGoto:
		unset(next, fact(w.room(s)))
		set(next, fact(a.A))
	case verbExamine:
		set(next, w.objects[a.A].seen)
	case verbTake:
		if has(s, w.objects[a.A].held) {
			return
		}
		w.objects[a.A].gain(next)
	case verbUnlock:
		if w.objects[a.A].key != int(a.B) {
			return
		}
		set(next, w.objects[a.A].unlocked)
	case verbOpen:
		set(next, w.objects[a.A].open)
	case verbSay:
		set(next, w.topics[a.A].mentioned)
	case verbBuy:
		if !w.onSale(s, int(a.A)) {
			return
		}
		w.objects[a.A].gain(next)
	}
	for _, i := range w.triggers[a.Verb][a.A] {
		r := &w.rules[i]
		if has(s, r.reached) || !hasAll(s, r.needs) || r.with != none && !w.present(s, r.with) {
			continue
		}
		set(next, r.reached)
		for _, o := range r.removes {
			unset(next, w.objects[o].held)
			set(next, w.objects[o].moved)
		}
		for _, o := range r.gives {
			w.objects[o].gain(next)
		}
		for _, o := range r.opens {
			set(next, w.objects[o].unlocked)
			set(next, w.objects[o].open)
		}
	}
}

func (o *object) gain(s story.State) {
	if o.held != none {
		set(s, o.held)
		set(s, o.moved)
	}
}

func (w *world) Find(s story.State, c story.Command) (story.Action, bool) {
	v := parseVerb(c.Verb)
	if v == verbCount || len(c.Args) != arity(v) {
		return story.Action{}, false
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
			return story.Action{}, false
		}
		args[i] = int32(arg)
	}
	a := story.Action{Verb: v, A: args[0], B: args[1]}
	return a, slices.Contains(w.Actions(s), a)
}

// parseVerb returns verbCount for anything but the nine verbs of a world.
func parseVerb(word string) verb {
	v := verbGoto
	for v < verbCount && !strings.EqualFold(word, verbs[v]) {
		v++
	}
	return v
}

func arity(v verb) int {
	if v == verbUnlock {
		return 2
	}
	return 1
}

func (w *world) Command(a story.Action) story.Command {
	c := story.Command{Verb: verbs[a.Verb]}
	switch a.Verb {
	case verbGoto:
		c.Args = []string{w.rooms[a.A].name}
	case verbSay:
		c.Args = []string{w.topics[a.A].name}
	case verbUnlock:
		c.Args = []string{w.objects[a.A].name, w.objects[a.B].name}
	default:
		c.Args = []string{w.objects[a.A].name}
	}
	return c
}

func (w *world) Key(a story.Action) string { return w.Command(a).String() }

func (w *world) Replay(steps []story.Step) story.Path { return story.ReplayCommands(w, steps) }

func (w *world) Future(s story.State) story.State { return s }
