package packed

import (
	"slices"

	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/wire"
)

// Seen is a contribution to no metric. It records that there was an event.
const Seen metric.Counted = metric.Kinds

// A Contribution is one thing that is counted. It counts in a window that holds all of it, from Since to Time.
type Contribution struct {
	What        metric.Counted
	Name        string
	Since, Time int64
	Session     uint32
	// Quest is a hash of the quest that was shown, or 0.
	Quest uint32
	Value float64
	// Rank is the place of its event among those of its instant.
	Rank int
}

// rankBits is the room for a Rank in a tally's Order.
const rankBits = 16

func hasValues(what metric.Counted) bool { return what >= metric.Number && what <= metric.Answer }

func (c *Contribution) tally() metric.Tally {
	return metric.Tally{What: c.What, Name: c.Name, Sum: c.Value, Count: 1, Highest: c.Value, Last: c.Value, Order: c.Time<<rankBits | int64(min(c.Rank, 1<<rankBits-1))}
}

// Pause is the shortest gap between two events that is not playtime, in milliseconds. It ends a block.
const Pause = 30 * 60 * 1000

// block is a metric.Block in the making.
type block struct {
	since, time int64
	session     uint32
	single      bool
	// members are the places of its contributions.
	members []int
}

type subject struct {
	what metric.Counted
	name string
}

// A TallyWriter packs one week of one page after another.
type TallyWriter struct {
	blocks   []block
	open     []int
	names    list[string]
	sessions list[uint32]
	subjects list[subject]
	quests   list[uint32]
	tallies  []metric.Tally
	instants []int64

	spans, outline, body, totals, details, chunk wire.Writer
}

// Write takes the contributions of the week from a day, in order of Time, and its stretches. It returns the outline of their
// blocks and of the stretches, the blocks' totals, and their details. All last until it is next called.
func (w *TallyWriter) Write(day int64, all []Contribution, stretches []metric.Stretch) (outline, totals, details []byte) {
	w.gather(all)
	w.names.reset()
	w.sessions.reset()
	for _, part := range [...]*wire.Writer{&w.spans, &w.outline, &w.body, &w.totals, &w.details} {
		part.Data = part.Data[:0]
	}
	w.spans.Count(len(w.blocks))
	previous := day * metric.Day
	for i := range w.blocks {
		b := &w.blocks[i]
		w.writeSpan(&previous, b.since, b.time, b.session)
		w.writeBlock(b, all)
	}
	w.spans.Count(len(stretches))
	for _, s := range stretches {
		w.writeSpan(&previous, s.Since, s.Time, s.Session)
		w.spans.Int(s.Length - (s.Time - s.Since))
		w.spans.Count(len(s.Types))
		for _, name := range s.Types {
			w.spans.Text(name)
		}
	}

	w.outline.Count(len(w.sessions.items))
	for _, session := range w.sessions.items {
		w.outline.Uint32(session)
	}
	w.totals.Count(len(w.names.items))
	for _, name := range w.names.items {
		w.totals.Text(name)
	}
	w.outline.Data, w.totals.Data = append(w.outline.Data, w.spans.Data...), append(w.totals.Data, w.body.Data...)
	return w.outline.Data, w.totals.Data, w.details.Data
}

func (w *TallyWriter) writeSpan(previous *int64, since, time int64, session uint32) {
	w.spans.Int(since - *previous)
	w.spans.Count(int(time - since))
	w.spans.Count(w.sessions.place(session))
	*previous = since
}

// gather deals contributions into blocks. An assignment ends every block, so that the usual window cuts none.
// What reaches back before its block stays apart, and so does feedback, whose own times are asked for.
func (w *TallyWriter) gather(all []Contribution) {
	w.blocks, w.open = w.blocks[:0], w.open[:0]
	for i := range all {
		c := &all[i]
		if i == 0 || c.Time != all[i-1].Time {
			assigned := false
			for j := i; j < len(all) && all[j].Time == c.Time && !assigned; j++ {
				assigned = all[j].What == metric.Assignment
			}
			w.open = slices.DeleteFunc(w.open, func(b int) bool { return assigned || c.Time-w.blocks[b].time >= Pause })
		}
		at := slices.IndexFunc(w.open, func(b int) bool { return w.blocks[b].session == c.Session })
		if at < 0 {
			w.open = append(w.open[max(len(w.open)-searched, 0):], w.begin(c.Time, c))
			at = len(w.open) - 1
		}
		b := w.open[at]
		w.blocks[b].time = c.Time
		if c.Since < w.blocks[b].since || c.What == metric.Feedback {
			b = w.begin(c.Since, c)
			w.blocks[b].single = true
		}
		if c.What != Seen {
			w.blocks[b].members = append(w.blocks[b].members, i)
		}
	}
	// A block with nothing in it is kept only to say when the person was last seen that week.
	kept := 0
	for i, b := range w.blocks {
		if len(b.members) > 0 || b.time == all[len(all)-1].Time {
			w.blocks[kept], w.blocks[i] = b, w.blocks[kept]
			kept++
		}
	}
	w.blocks = w.blocks[:kept]
}

// begin adds a block in the memory of an old one, and returns its place.
func (w *TallyWriter) begin(since int64, c *Contribution) int {
	n := len(w.blocks)
	w.blocks = slices.Grow(w.blocks, 1)[:n+1]
	w.blocks[n] = block{since: since, time: c.Time, session: c.Session, members: w.blocks[n].members[:0]}
	return n
}

// The ways that a detail gives its value.
const (
	valueOne = iota
	valueSpan
	valueWritten
	valueWays
)

func (w *TallyWriter) writeBlock(b *block, all []Contribution) {
	w.subjects.reset()
	w.quests.reset()
	w.tallies, w.instants, w.chunk.Data = w.tallies[:0], w.instants[:0], w.chunk.Data[:0]
	for _, i := range b.members {
		for _, time := range [2]int64{all[i].Since, all[i].Time} {
			if n := len(w.instants); n == 0 || time > w.instants[n-1] {
				w.instants = append(w.instants, time)
			} else if at, known := slices.BinarySearch(w.instants, time); !known {
				w.instants = slices.Insert(w.instants, at, time)
			}
		}
	}
	w.chunk.Count(len(w.instants))
	previous := b.since
	for _, time := range w.instants {
		w.chunk.Count(int(time - previous))
		previous = time
	}
	now := 0
	for _, i := range b.members {
		c := &all[i]
		place := w.subjects.place(subject{c.What, c.Name})
		if place == len(w.tallies) {
			w.tallies = append(w.tallies, metric.Tally{What: c.What, Name: c.Name})
		}
		w.tallies[place].Add(new(c.tally()))
		now = w.writeDetail(c, place, now)
	}
	if !b.single && b.since < b.time { // no window can cut any other
		w.details.Bytes(w.chunk.Data)
	}

	w.body.Bool(b.single)
	w.body.Count(len(w.tallies))
	for _, t := range w.tallies {
		w.body.Count(w.names.place(t.Name)*metric.Kinds + int(t.What))
		if w.body.Number(t.Sum); !hasValues(t.What) {
			continue
		}
		if w.body.Count(t.Count); t.Count > 1 {
			w.body.Number(t.Highest)
			w.body.Number(t.Last)
		}
		w.body.Count(int(b.time - t.Order>>rankBits))
		w.body.Count(int(t.Order & (1<<rankBits - 1)))
	}
	w.body.Count(len(w.quests.items))
	for _, quest := range w.quests.items {
		w.body.Uint32(quest)
	}
}

// writeDetail takes the place of the last detail's instant, and returns that of this one's.
func (w *TallyWriter) writeDetail(c *Contribution, place, last int) (now int) {
	now = last
	for w.instants[now] < c.Time {
		now++
	}
	since, _ := slices.BinarySearch(w.instants[:now+1], c.Since)
	way := valueWritten
	switch c.Value {
	case 1:
		way = valueOne
	case float64(c.Time - c.Since):
		way = valueSpan
	}
	w.chunk.Count(place*valueWays + way)
	w.chunk.Count(now - last)
	w.chunk.Count(now - since)
	if way == valueWritten {
		w.chunk.Number(c.Value)
	}
	switch {
	case hasValues(c.What):
		w.chunk.Count(min(c.Rank, 1<<rankBits-1))
	case c.What == metric.Shown && c.Quest == 0:
		w.chunk.Count(0)
	case c.What == metric.Shown:
		w.chunk.Count(w.quests.place(c.Quest) + 1)
	}
	return now
}
