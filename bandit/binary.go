package bandit

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/questlog/questlog/quest"
	"github.com/questlog/questlog/wire"
)

// StateVersion is that of a stored Player or Tally. It changes when their format does, or what
// they make of events. State of another version must be folded again from the log.
const StateVersion = 3

func checkVersion(r *wire.Reader) error {
	if version := r.Count(math.MaxInt32); version != StateVersion {
		return fmt.Errorf("it has version %d, and this release reads version %d", version, StateVersion)
	}
	return nil
}

// MarshalBinary returns the player's state, which is the same bytes for the same state. It never fails.
func (p *Player) MarshalBinary() ([]byte, error) { return p.AppendBinary(nil) }

// AppendBinary appends what MarshalBinary returns.
func (p *Player) AppendBinary(data []byte) ([]byte, error) {
	w := &wire.Writer{Data: data}
	w.Count(StateVersion)
	p.history.Write(w)
	features := featureTable{numbers: map[feature]int{}}
	for _, b := range p.boards {
		p.details[b.Key].write(w, &features)
	}
	p.totals.write(w)
	w.Int(p.toldHeld)
	w.Int(p.lastDay)
	w.Int(p.eventsThatDay)
	w.Count(len(p.marks))
	for _, f := range slices.Sorted(maps.Keys(p.marks)) {
		w.Uint32(uint32(f))
		w.Int(p.marks[f].shown)
		w.Int(p.marks[f].ended)
		w.Bool(p.marks[f].finished)
	}
	return w.Data, nil
}

// UnmarshalBinary replaces p with what MarshalBinary returned.
func (p *Player) UnmarshalBinary(data []byte) error {
	r := wire.NewReader(string(data))
	if err := checkVersion(r); err != nil {
		return fmt.Errorf("read a player: %w", err)
	}
	var read Player
	read.history.Read(r)
	read.follow()
	read.details = make(map[uint64]*details, len(read.boards))
	var features featureTable
	for _, b := range read.boards {
		if read.details[b.Key] != nil {
			r.Fail()
		}
		read.details[b.Key] = readDetails(r, b, &features)
	}
	read.totals = readTotals(r)
	read.toldHeld, read.lastDay, read.eventsThatDay = r.Int(), r.Int(), r.Int()
	n := r.Count(maxMarks)
	read.marks = make(marks, n)
	for range n {
		f := feature(questGroup)<<32 | feature(r.Uint32())
		read.marks[f] = mark{r.Int(), r.Int(), r.Bool()}
	}
	if err := r.Close(); err != nil {
		return fmt.Errorf("read a player: %w", err)
	}
	*p = read
	return nil
}

// featureTable spells a feature out once, and from then on gives its number.
type featureTable struct {
	numbers map[feature]int // when writing
	list    []feature       // when reading
	// room is where the lists that are read are put, to spare each an allocation.
	room []feature
}

func (t *featureTable) write(w *wire.Writer, features []feature) {
	w.Count(len(features))
	for _, f := range features {
		n := t.numbers[f]
		w.Count(n)
		if n == 0 {
			t.numbers[f] = len(t.numbers) + 1
			writeFeature(w, f)
		}
	}
}

// read returns a list of at most limit features, after those that it is to start with.
func (t *featureTable) read(r *wire.Reader, limit int, start ...feature) []feature {
	count := r.Count(limit)
	size := len(start) + count
	if len(t.room) < size {
		t.room = make([]feature, max(size, 64))
	}
	features := append(t.room[:0:size], start...)
	t.room = t.room[size:]
	for range count {
		n := r.Count(len(t.list))
		if n == 0 {
			t.list = append(t.list, readFeature(r))
			n = len(t.list)
		}
		features = append(features, t.list[n-1])
	}
	return features
}

func (d *details) write(w *wire.Writer, features *featureTable) {
	features.write(w, d.audiences)
	for _, traits := range d.traits {
		features.write(w, traits[commonTraits:])
	}
	w.Count(int(d.goals))
	w.Count(d.maxActive)
	w.Bool(d.toldHeld)
	w.Bool(d.request != 0)
	if d.request != 0 {
		w.Uint64(d.request)
	}
}

func readDetails(r *wire.Reader, b *quest.Board, features *featureTable) *details {
	d := &details{audiences: features.read(r, maxAudiences), traits: make([][]feature, min(len(b.Offers), MaxSize))}
	for i := range d.traits {
		d.traits[i] = features.read(r, MaxTags+MaxRewards, all, questTrait(b.Offers[i].Quest), typeTrait(b.Offers[i].Type))
	}
	d.goals, d.maxActive, d.toldHeld = uint32(r.Count(math.MaxUint32)), r.Count(math.MaxInt), r.Bool()
	if r.Bool() {
		d.request = r.Uint64()
	}
	d.last = d.result(b)
	return d
}

func (t *totals) write(w *wire.Writer) {
	w.Count(t.boards)
	w.Count(t.accepted)
	w.Count(t.taught)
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
		w.Bool(o.refused)
		w.Count(o.times)
		w.Count(len(o.types))
		for _, questType := range o.types {
			w.Name(string(questType))
		}
	}
}

func readTotals(r *wire.Reader) totals {
	const most = 1 << 50
	t := totals{boards: r.Count(most), accepted: r.Count(most), taught: r.Count(most)}
	for range r.Count(maxCounts) {
		t.counts = append(t.counts, Count{quest.Type(r.Name()), r.Count(most), r.Count(most), r.Count(most), r.Count(most)})
	}
	for range r.Count(maxOutcomes) {
		o := outcome{refused: r.Bool(), times: r.Count(most)}
		for range r.Count(MaxSize) {
			o.types = append(o.types, quest.Type(r.Name()))
		}
		if o.times == 0 {
			r.Fail()
		}
		t.outcomes = append(t.outcomes, o)
	}
	return t
}
