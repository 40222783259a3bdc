package world

import (
	"math/bits"

	"github.com/questlog/questlog/irl/story"
)

// nameFeatures gives the facts their features. Every feature but a lead is a sum
// over facts, so its change is read off the bits that changed.
func (w *world) nameFeatures(facts int) []story.Feature {
	var features []story.Feature
	w.terms = make([]story.Term, facts)
	add := func(name, words string, sum ...fact) {
		if len(sum) == 0 || sum[0] == none {
			return
		}
		for _, f := range sum {
			w.terms[f] = story.Term{Feature: len(features), Value: 1 / float64(len(sum))}
		}
		features = append(features, story.Feature{Name: name, Words: words})
	}
	for _, r := range w.rules {
		add("plot:"+r.name, "reaching "+r.name, r.reached)
	}
	var seen, mentioned []fact
	for _, o := range w.objects {
		add("holding:"+o.name, "holding "+o.name, o.held)
		add("unlocked:"+o.name, "unlocking "+o.name, o.unlocked)
		add("open:"+o.name, "opening "+o.name, o.open)
		seen = append(seen, o.seen)
	}
	for i, r := range w.rooms {
		add("in:"+r.name, "being in "+r.name, fact(i))
	}
	for _, t := range w.topics {
		mentioned = append(mentioned, t.mentioned)
	}
	add("objects-seen", "examining something new", seen...)
	add("topics-mentioned", "raising a new topic", mentioned...)
	features = w.findLeads(features)

	// A count of wasted actions is a feature that no rule reads, so it is kept out
	// of the state, where it would stop such actions from being self-loops.
	w.idle = []story.Term{{Feature: len(features), Value: 1}}
	return append(features, story.Feature{Name: "idle", Words: "actions that change nothing"})
}

func (w *world) Change(dst []story.Term, from, to story.State) []story.Term {
	for i, word := range to {
		changed := word
		if from != nil {
			changed ^= from[i]
		}
		for ; changed != 0; changed &= changed - 1 {
			bit := bits.TrailingZeros64(changed)
			term := w.terms[i<<6+bit]
			if term.Value == 0 {
				continue
			}
			if word>>bit&1 == 0 {
				term.Value = -term.Value
			}
			dst = append(dst, term)
		}
	}
	return w.leadChange(dst, from, to)
}

func (w *world) IdleChange() []story.Term { return w.idle }

func (w *world) Reached(dst []int, s story.State) []int {
	for i := range w.rules {
		if has(s, w.rules[i].reached) {
			dst = append(dst, i)
		}
	}
	return dst
}

func (w *world) Ending(s story.State) string {
	if !w.ended(s) {
		return ""
	}
	for i := range w.rules {
		if r := &w.rules[i]; has(w.endings, r.reached) && has(s, r.reached) {
			return r.name
		}
	}
	return ""
}

func (w *world) Passed(dst []int, s story.State) []int { return append(dst, w.room(s)) }

func (w *world) Fault(story.State) string { return "" }

func (w *world) Place(s story.State) string { return w.rooms[w.room(s)].name }

func (w *world) Scene(s story.State) story.Scene {
	here := &w.rooms[w.room(s)]
	scene := story.Scene{Place: here.name, Text: here.text}
	for _, to := range here.exits {
		if hasAll(s, w.rooms[to].needs) {
			scene.Exits = append(scene.Exits, w.rooms[to].name)
		}
	}
	visible, held := w.visible(nil, s)
	for _, o := range visible[:held] {
		scene.Inventory = append(scene.Inventory, w.objects[o].name)
	}
	for _, index := range visible[held:] {
		switch o := &w.objects[index]; {
		case o.locked(s):
			scene.Objects = append(scene.Objects, o.name+" (locked)")
		case o.open != none && !has(s, o.open):
			scene.Objects = append(scene.Objects, o.name+" (closed)")
		default:
			scene.Objects = append(scene.Objects, o.name)
		}
	}
	for _, who := range here.characters {
		if w.present(s, who) {
			scene.Characters = append(scene.Characters, w.characters[who].name)
		}
	}
	for _, t := range w.topics {
		if len(scene.Characters) > 0 && hasAll(s, t.after) {
			scene.Topics = append(scene.Topics, t.name)
		}
	}
	for _, o := range w.portable {
		if w.onSale(s, o) {
			scene.Wares = append(scene.Wares, w.objects[o].name)
		}
	}
	return scene
}
