package bandit

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// formatVersion rises when the stored form of a Player changes, or the fold itself.
const formatVersion = 1

// AppendBinary appends p's stored form to b. Equal states give equal bytes, in any
// process and whatever the order in which their events arrived. It never fails.
func (p *Player) AppendBinary(b []byte) ([]byte, error) {
	b = appendCount(append(b, formatVersion), int(p.maxActive))
	if p.settled == nil {
		b = append(b, 0)
	} else {
		b = p.settled.append(append(b, 1))
	}
	h := p.unpack()
	defer h.release()
	return appendRecords(b, h.records, nil), nil
}

// MarshalBinary returns p's stored form.
func (p *Player) MarshalBinary() ([]byte, error) { return p.AppendBinary(nil) }

// UnmarshalBinary replaces p with the state that data holds. On an error p is unchanged.
func (p *Player) UnmarshalBinary(data []byte) error {
	in := &reader{data: data}
	if version := in.byte(); version != formatVersion {
		return fmt.Errorf("player state has format %d, and this program reads format %d", version, formatVersion)
	}
	loaded := Player{maxActive: uint16(in.count(maxMaxActive))}
	if in.count(1) == 1 {
		loaded.settled = readSettled(in)
	}
	h := histories.Get().(*history)
	defer h.release()
	if h.read(in); in.broken || len(h.records) == windowSize {
		return errors.New("player state is damaged")
	}
	var room [1024]byte
	loaded.window = slices.Clone(appendRecords(room[:0], h.records, &sharedNames))
	loaded.events = uint16(len(h.records))
	*p = loaded
	return nil
}

func (s *settled) append(b []byte) []byte {
	b = appendCount(appendCount(appendCount(b, s.boards), s.accepted), s.taught)
	b = appendCount(b, len(s.held))
	for _, held := range s.held {
		b = append48(appendName(b, held.quest, nil), uint64(held.since))
	}
	b = appendCount(b, len(s.tastes))
	for _, t := range s.tastes {
		b = appendCount(appendCount(appendCount(appendName(b, t.Type, nil), t.Shown), t.Accepted), t.Abandoned)
		b = appendFloat(appendFloat(appendFloat(b, t.recentShown), t.recentKept), t.justKept)
	}
	for _, product := range s.moments {
		b = appendFloat(b, product)
	}
	b = appendCount(b, len(s.outcomes))
	for _, o := range s.outcomes {
		refused := 0
		if o.refused {
			refused = 1
		}
		b = appendCount(appendCount(appendCount(b, refused), o.times), len(o.types))
		for _, t := range o.types {
			b = appendName(b, t, nil)
		}
	}
	b = appendCount(s.floor.append(b), len(s.batches))
	for _, batch := range s.batches {
		b = batch.reach.append(append(appendCount(b, len(batch.keys)), batch.keys[:]...))
	}
	return b
}

func readSettled(in *reader) *settled {
	total := func() int { return in.count(math.MaxInt32) }
	s := &settled{boards: total(), accepted: total(), taught: total()}
	for range in.count(maxMaxActive) {
		s.held = append(s.held, hold{quest: QuestID(in.name()), since: in.time()})
	}
	for range in.count(maxTastes) {
		t := taste{Count: Count{Type: QuestType(in.name()), Shown: total()}}
		t.Accepted = in.count(t.Shown)
		t.Abandoned = in.count(t.Accepted)
		t.recentShown = in.amount(float64(t.Shown))
		t.recentKept, t.justKept = in.amount(t.recentShown), in.amount(t.recentShown)
		s.tastes = append(s.tastes, t)
	}
	showings := float64(s.taught) * MaxSize
	for i := range s.moments {
		s.moments[i] = in.amount(showings)
	}
	for range in.count(maxOutcomes) {
		o := outcome{refused: in.count(1) == 1, times: total()}
		for range in.count(MaxSize) {
			o.types = append(o.types, QuestType(in.name()))
		}
		if o.times == 0 {
			in.fail()
		}
		s.outcomes = append(s.outcomes, o)
	}
	s.floor = readReach(in)
	for range in.count(maxBatches) {
		var b batch
		copy(b.keys[:], in.blob())
		b.reach = readReach(in)
		s.batches = append(s.batches, b)
	}
	return s
}

func (r reach) append(b []byte) []byte {
	for _, t := range r {
		b = append48(b, uint64(t))
	}
	return b
}

func readReach(in *reader) (r reach) {
	for i := range r {
		r[i] = in.time()
	}
	return r
}
