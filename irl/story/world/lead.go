package world

import "github.com/questlog/questlog/irl/story"

// lead is a plot point that happens in one room, seen as something to walk towards.
// Its feature is 0 while the player lacks what it needs, grows with each room
// nearer once they have it, and stays 1 when it is reached. Through it a player
// who looks two actions ahead can still cross the map with a purpose.
type lead struct {
	feature   int
	reached   fact
	needs     story.State
	closeness []float64 // by room, in rooms
	unit      float64
	target    int
}

func (l *lead) value(s story.State, room int) float64 {
	if has(s, l.reached) {
		return l.closeness[l.target]
	}
	for i, word := range l.needs {
		if s[i]&word != word {
			return 0
		}
	}
	return l.closeness[room]
}

// findLeads appends a feature for each plot point that is tied to a room.
func (w *world) findLeads(features []story.Feature) []story.Feature {
	entrances := make([][]int, len(w.rooms))
	for from, r := range w.rooms {
		for _, to := range r.exits {
			entrances[to] = append(entrances[to], from)
		}
	}
	w.leadFacts = make(story.State, len(w.start))
	byRoom := map[int][]float64{}
	for i := range w.rules {
		r := &w.rules[i]
		room, needs := w.whereAndWith(r)
		if room == none {
			continue
		}
		if byRoom[room] == nil {
			byRoom[room] = closeness(entrances, room)
		}
		l := lead{len(features), r.reached, make(story.State, len(w.start)), byRoom[room], 1 / byRoom[room][room], room}
		for _, f := range needs {
			set(l.needs, f)
			set(w.leadFacts, f)
		}
		set(w.leadFacts, r.reached)
		w.leads = append(w.leads, l)
		features = append(features, story.Feature{Name: "towards:" + r.name, Words: "getting closer to " + r.name})
	}
	for room := range w.rooms {
		set(w.leadFacts, fact(room))
	}
	return features
}

// closeness is, for each room, the longest walk to target plus one, less the walk from that room.
func closeness(entrances [][]int, target int) []float64 {
	walk := make([]float64, len(entrances)) // plus one; 0 where there is no way
	walk[target] = 1
	longest := 1.0
	for queue := []int{target}; len(queue) > 0; queue = queue[1:] {
		for _, from := range entrances[queue[0]] {
			if walk[from] == 0 {
				walk[from] = walk[queue[0]] + 1
				longest, queue = walk[from], append(queue, from)
			}
		}
	}
	for room := range walk {
		if walk[room] > 0 {
			walk[room] = longest + 1 - walk[room]
		}
	}
	return walk
}

// whereAndWith returns the room where a rule fires, or none if that could be
// anywhere, and the facts that the player must bring there.
func (w *world) whereAndWith(r *rule) (room int, needs []fact) {
	room = none
	switch r.when.Verb {
	case verbGoto:
		room = int(r.when.A)
	case verbSay:
		needs = append(needs, w.topics[r.when.A].after...)
	default:
		o := &w.objects[r.when.A]
		switch {
		case r.when.Verb == verbBuy:
			room = w.characters[o.seller].room
		case r.when.Verb == verbTake || o.held == none:
			if (r.when.Verb == verbOpen || r.when.Verb == verbUnlock) && o.key != none {
				needs = append(needs, w.objects[o.key].held)
			}
			for o.container != none {
				if o = &w.objects[o.container]; o.key != none {
					needs = append(needs, w.objects[o.key].held)
				}
			}
			room = o.room
		default:
			needs = append(needs, o.held)
		}
	}
	if r.with != none {
		room, needs = w.characters[r.with].room, append(needs, w.characters[r.with].after...)
	}
	for _, f := range r.needs {
		if int(f) >= len(w.rooms) {
			needs = append(needs, f)
		} else if r.when.Verb != verbGoto {
			room = int(f)
		}
	}
	return room, needs
}

func (w *world) leadChange(dst []story.Term, from, to story.State) []story.Term {
	affected := from == nil
	for i := range from {
		affected = affected || (from[i]^to[i])&w.leadFacts[i] != 0
	}
	if !affected {
		return dst
	}
	fromRoom, toRoom := none, w.room(to)
	if from != nil {
		fromRoom = w.room(from)
	}
	for i := range w.leads {
		l := &w.leads[i]
		change := l.value(to, toRoom)
		if from != nil {
			change -= l.value(from, fromRoom)
		}
		if change != 0 {
			dst = append(dst, story.Term{Feature: l.feature, Value: change * l.unit})
		}
	}
	return dst
}
