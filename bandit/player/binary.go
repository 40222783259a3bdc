package player

import (
	"fmt"
	"math"

	"github.com/questlog/questlog/bandit/feature"
	"github.com/questlog/questlog/quest"
	"github.com/questlog/questlog/wire"
)

// Version is that of a stored Player or Event. It changes when their format does, or what a Player makes of events.
const Version = 4

// MarshalBinary returns a checkpoint, which is the same bytes for the same state. Folding goes on from one exactly as it would have. It never fails.
func (p *Player) MarshalBinary() ([]byte, error) { return p.appendTo(nil), nil }

// UnmarshalBinary replaces p with a checkpoint.
func (p *Player) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		return fmt.Errorf("read a player: %w", wire.ErrDamaged)
	}
	return p.Restore(nil, string(data))
}

// Restore replaces p with a checkpoint, which is empty for a new player, and the events that followed it.
// It lasts until the arena, which may be nil, is reset.
func (p *Player) Restore(arena *quest.Arena, checkpoint string, later ...Event) error {
	var read Player
	if err := read.read(arena, checkpoint); err != nil {
		return err
	}
	read.add(later)
	*p = read
	p.readHistory()
	return nil
}

// Advance appends to data the checkpoint that follows from another and the events after it. It is quicker than Restore and MarshalBinary.
func Advance(data []byte, arena *quest.Arena, checkpoint string, later ...Event) ([]byte, error) {
	var p Player
	if err := p.read(arena, checkpoint); err != nil {
		return data, err
	}
	p.add(later)
	return p.appendTo(data), nil
}

func (p *Player) appendTo(data []byte) []byte {
	w := &wire.Writer{Data: data}
	w.Count(Version)
	p.history.Write(w)
	p.totals.write(w)
	w.Int(p.toldHeld)
	w.Text(p.context)
	w.Int(p.contextAt)
	w.Count(len(p.marks))
	var previous Mark
	for _, m := range p.marks {
		w.Count(int(m.Quest - previous.Quest))
		w.Int(m.Shown)
		w.Int(m.Ended)
		w.Bool(m.Finished)
		previous = m
	}
	return w.Data
}

func (p *Player) read(arena *quest.Arena, checkpoint string) error {
	if checkpoint == "" {
		p.history.Reset(arena)
		return nil
	}
	r := wire.NewReader(checkpoint)
	if version := r.Count(math.MaxInt32); version != Version {
		return fmt.Errorf("read a player: it has version %d, and this release reads version %d", version, Version)
	}
	p.history.Read(r, arena)
	p.totals = readTotals(r)
	p.toldHeld, p.context, p.contextAt = r.Int(), r.Text(), r.Int()
	p.marks = make(marks, r.Count(maxMarks))
	var id feature.Feature
	for i := range p.marks {
		id += feature.Feature(r.Count(feature.Highest))
		p.marks[i] = Mark{id, r.Int(), r.Int(), r.Bool()}
	}
	if err := r.Close(); err != nil {
		return fmt.Errorf("read a player: %w", err)
	}
	return nil
}

func (t *totals) write(w *wire.Writer) {
	w.Count(t.boards)
	w.Count(t.accepted)
	w.Count(len(t.counts))
	for _, c := range t.counts {
		w.Name(string(c.Type))
		w.Count(c.Shown)
		w.Count(c.Accepted)
		w.Count(c.Abandoned)
		w.Count(c.Expired)
	}
	w.Count(len(t.outcomes))
	for _, o := range t.outcomes {
		w.Bool(o.Refused)
		w.Count(o.Times)
		w.Count(len(o.Types))
		for _, questType := range o.Types {
			w.Name(string(questType))
		}
	}
}

func readTotals(r *wire.Reader) totals {
	const most = 1 << 50
	t := totals{boards: r.Count(most), accepted: r.Count(most)}
	for range r.Count(maxCounts) {
		t.counts = append(t.counts, Count{quest.Type(r.Name()), r.Count(most), r.Count(most), r.Count(most), r.Count(most)})
	}
	for range r.Count(maxOutcomes) {
		o := Outcome{Refused: r.Bool(), Times: r.Count(most)}
		for range r.Count(MaxOffers) {
			o.Types = append(o.Types, quest.Type(r.Name()))
		}
		if o.Times == 0 {
			r.Fail()
		}
		t.outcomes = append(t.outcomes, o)
	}
	return t
}
