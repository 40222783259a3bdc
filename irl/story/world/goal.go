package world

import (
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// Goal works backwards from a plot point to the facts that could bear on it.
// Leaving side plots alone cuts a search from millions of states to hundreds.
func (w *world) Goal(name string) (story.Goal, bool) {
	target, ok := w.ruleIndex[name]
	if !ok {
		return story.Goal{}, false
	}
	r := relevance{world: w, matters: make(story.State, len(w.start)), done: make([]bool, len(w.objects))}
	for i := range w.rooms {
		set(r.matters, fact(i))
		r.need(w.rooms[i].needs...)
	}
	r.need(w.rules[target].reached)
	return story.Goal{Met: func(s story.State) bool { return has(s, w.rules[target].reached) }, Matters: r.matters, Forget: w.Unread()}, true
}

// Unread gives the facts that only features read.
func (w *world) Unread() story.State {
	unread := make(story.State, len(w.start))
	for _, o := range w.objects {
		set(unread, o.seen)
	}
	for _, t := range w.topics {
		set(unread, t.mentioned)
	}
	return unread
}

type relevance struct {
	*world
	matters story.State
	done    []bool // by object
}

func (r *relevance) need(facts ...fact) {
	for _, f := range facts {
		if int(f) < len(r.rooms) || has(r.matters, f) {
			continue
		}
		set(r.matters, f)
		if i := int(f) - len(r.rooms); i < len(r.rules) {
			r.needRule(&r.rules[i])
		} else if o := slices.IndexFunc(r.objects, func(o object) bool { return o.held == f }); o != none {
			r.needObject(o)
		}
	}
}

func (r *relevance) needRule(rule *rule) {
	r.need(rule.needs...)
	switch rule.when.Verb {
	case verbGoto:
	case verbSay:
		r.need(r.topics[rule.when.A].after...)
	default:
		r.needObject(int(rule.when.A))
	}
	if v := rule.when.Verb; v == verbSay || v == verbGive || v == verbBuy || rule.with != none {
		r.needCompany()
	}
}

func (r *relevance) needCompany() {
	for _, c := range r.characters {
		r.need(c.after...)
		r.need(c.until...)
	}
}

func (r *relevance) needObject(i int) {
	if i == none || r.done[i] {
		return
	}
	r.done[i] = true
	o := &r.objects[i]
	set(r.matters, o.held)
	set(r.matters, o.open)
	set(r.matters, o.unlocked)
	r.needObject(o.container)
	r.needObject(o.key)
	if o.seller != none {
		r.needCompany()
	}
	for j := range r.rules {
		if rule := &r.rules[j]; slices.Contains(rule.gives, i) || slices.Contains(rule.opens, i) || slices.Contains(rule.removes, i) {
			r.need(rule.reached)
		}
	}
}
