package packed

import (
	"cmp"
	"slices"

	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/wire"
)

// A Reader unpacks the history of one person after another, in the same memory.
type Reader struct {
	metric.History
	// ListsUnread has it fill in the Unread of Events.
	ListsUnread bool

	names    []string
	sessions []uint32
	instants []int64
	tallies  []metric.Tally
	quests   []uint32
	details  []metric.Block
}

// Reset empties the history.
func (u *Reader) Reset() {
	u.Blocks, u.Stretches, u.Playthroughs, u.tallies, u.quests, u.details = u.Blocks[:0], u.Stretches[:0], nil, u.tallies[:0], u.quests[:0], u.details[:0]
	for _, events := range u.Events {
		events.Times, events.Sessions = events.Times[:0], events.Sessions[:0]
		for name, column := range events.Fields {
			events.Fields[name] = column[:0]
		}
	}
}

// ReadTotals appends the blocks and stretches that a TallyWriter packed for the week from a day.
// Without the totals, the blocks are empty.
func (u *Reader) ReadTotals(day int64, outline, totals string) error {
	r, first := wire.NewReader(outline), len(u.Blocks)
	u.names, u.sessions = u.names[:0], u.sessions[:0]
	for range r.Len() {
		u.sessions = append(u.sessions, r.Uint32())
	}
	since := day * metric.Day
	for range r.Len() {
		since += r.Int()
		u.Blocks = append(u.Blocks, metric.Block{Since: since, Time: since + int64(r.Count(maxCount)), Session: pick(r, u.sessions)})
	}
	for range r.Len() {
		since += r.Int()
		length := int64(r.Count(maxCount))
		s := metric.Stretch{Since: since, Time: since + length, Session: pick(r, u.sessions), Length: length + r.Int()}
		for range r.Len() {
			s.Types = append(s.Types, r.Text())
		}
		u.Stretches = append(u.Stretches, s)
	}
	if err := r.Close(); err != nil || totals == "" {
		return err
	}
	r = wire.NewReader(totals)
	for range r.Len() {
		u.names = append(u.names, r.Text())
	}
	for i := first; i < len(u.Blocks); i++ {
		u.readBlock(r, &u.Blocks[i])
	}
	return r.Close()
}

func (u *Reader) readBlock(r *wire.Reader, b *metric.Block) {
	b.Single = r.Bool()
	first, n := len(u.tallies), r.Len()
	if n > 0 && len(u.names) == 0 {
		r.Fail()
		return
	}
	u.tallies = slices.Grow(u.tallies, n)[:first+n]
	for i := first; i < len(u.tallies); i++ {
		t, subject := &u.tallies[i], uint(r.Count(len(u.names)*metric.Kinds-1))
		t.What, t.Name, t.Sum, t.Count = metric.Counted(subject%metric.Kinds), u.names[subject/metric.Kinds], r.Number(), 0
		if hasValues(t.What) {
			if t.Count, t.Highest, t.Last = r.Count(maxCount), t.Sum, t.Sum; t.Count > 1 {
				t.Highest, t.Last = r.Number(), r.Number()
			}
			t.Order = (b.Time-int64(r.Count(maxCount)))<<rankBits | int64(r.Count(1<<rankBits-1))
		}
	}
	if b.Tallies = u.tallies[first:]; b.Single && len(b.Tallies) != 1 {
		r.Fail()
	}
	first = len(u.quests)
	for range r.Len() {
		u.quests = append(u.quests, r.Uint32())
	}
	b.Quests = u.quests[first:]
}

// SortBlocks puts the blocks in order, which most are in already.
func (u *Reader) SortBlocks() {
	for i := 1; i < len(u.Blocks); i++ {
		if u.Blocks[i].Since < u.Blocks[i-1].Since {
			slices.SortStableFunc(u.Blocks, func(a, b metric.Block) int { return cmp.Compare(a.Since, b.Since) })
			return
		}
	}
}

// ReadDetails takes the blocks of one call of ReadTotals, and gives those that are wanted their Details.
func (u *Reader) ReadDetails(blocks []metric.Block, details string, wanted func(*metric.Block) bool) error {
	r := wire.NewReader(details)
	for i := range blocks {
		b := &blocks[i]
		if b.Single || b.Since == b.Time {
			continue
		}
		if chunk := r.Text(); wanted(b) {
			if err := u.readDetails(b, wire.NewReader(chunk)); err != nil {
				return err
			}
		}
	}
	return r.Close()
}

func (u *Reader) readDetails(b *metric.Block, r *wire.Reader) error {
	u.instants = u.instants[:0]
	time := b.Since
	for range r.Len() {
		time += int64(r.Count(maxCount))
		u.instants = append(u.instants, time)
	}
	first := len(u.details)
	for now := 0; r.Rest() != ""; {
		if len(b.Tallies) == 0 || len(u.instants) == 0 {
			return wire.ErrDamaged
		}
		code := r.Count(len(b.Tallies)*valueWays - 1)
		now += r.Count(len(u.instants) - 1 - now)
		of := &b.Tallies[code/valueWays]
		c := Contribution{What: of.What, Name: of.Name, Time: u.instants[now], Since: u.instants[now-r.Count(now)], Value: 1}
		switch code % valueWays {
		case valueSpan:
			c.Value = float64(c.Time - c.Since)
		case valueWritten:
			c.Value = r.Number()
		}
		detail := metric.Block{Since: c.Since, Time: c.Time, Session: b.Session, Single: true}
		if hasValues(c.What) {
			c.Rank = r.Count(1<<rankBits - 1)
		} else if c.What == metric.Shown {
			n := r.Count(len(b.Quests))
			detail.Quests = b.Quests[max(n-1, 0):n]
		}
		u.tallies = append(u.tallies, c.tally())
		detail.Tallies = u.tallies[len(u.tallies)-1:]
		u.details = append(u.details, detail)
	}
	b.Details = u.details[first:]
	return r.Close()
}
