package quest

import (
	"fmt"
	"math"
	"slices"

	"github.com/questlog/questlog/wire"
)

// Version is that of a stored Ledger. It changes when the format does, or what events mean.
const Version = 2

// MarshalBinary returns a checkpoint, from which UnmarshalBinary resumes exactly. It never fails.
func (l *Ledger) MarshalBinary() ([]byte, error) {
	var w wire.Writer
	w.Count(Version)
	l.write(&w)
	return w.Data, nil
}

// UnmarshalBinary replaces l with a checkpoint.
func (l *Ledger) UnmarshalBinary(data []byte) error {
	r := wire.NewReader(string(data))
	if version := r.Count(1 << 16); version != Version {
		return fmt.Errorf("read a quest ledger: it has version %d, and this release reads version %d", version, Version)
	}
	var read Ledger
	read.read(r)
	if err := r.Close(); err != nil {
		return fmt.Errorf("read a quest ledger: %w", err)
	}
	*l = read
	return nil
}

func (l *Ledger) write(w *wire.Writer) {
	w.Bool(l.started)
	w.Int(l.through)
	w.Count(l.proposed)
	w.Count(l.lost)
	w.Count(len(l.boards))
	for _, b := range l.boards {
		b.write(w, l.through)
	}
	w.Count(len(l.strays))
	for _, s := range l.strays {
		w.Uint64(s.Key)
		w.Int(l.through - s.Time)
		w.Name(s.Session)
		w.Text(string(s.Proposal))
		w.Name(string(s.Quest))
		s.outcome.write(w, s.Time)
	}
	w.Count(len(l.views))
	for _, v := range l.views {
		w.Text(string(v.proposal))
		w.Name(v.session)
	}
	w.Count(len(l.holds))
	for _, h := range l.holds {
		w.Name(string(h.quest))
		w.Int(l.through - h.since)
		w.Bool(h.lapsed)
		w.Count(slices.Index(l.boards, h.board) + 1)
		w.Count(slices.Index(l.strays, h.stray) + 1)
	}
}

func (l *Ledger) read(r *wire.Reader) {
	l.started, l.through, l.proposed, l.lost = r.Bool(), r.Int(), r.Count(forgetEvery-1), r.Count(math.MaxInt)
	boards := r.Len()
	l.boards = l.arena.roomForBoards(boards)
	for range boards {
		l.keep(readBoard(r, l.through, l.arena))
	}
	for range r.Count(maxWaiting) {
		s := &Stray{Key: r.Uint64(), Time: l.through - r.Int(), Session: r.Name(), Proposal: ProposalID(r.Text()), Quest: ID(r.Name())}
		s.outcome = readOutcome(r, s.Time)
		l.strays = append(l.strays, s)
	}
	for range r.Count(maxWaiting) {
		l.views = append(l.views, view{ProposalID(r.Text()), r.Name()})
	}
	for range r.Count(maxHeld) {
		h := hold{quest: ID(r.Name()), since: l.through - r.Int(), lapsed: r.Bool()}
		if n := r.Count(len(l.boards)); n > 0 {
			h.board = l.boards[n-1]
		}
		if n := r.Count(len(l.strays)); n > 0 {
			h.stray = l.strays[n-1]
		}
		if h.board != nil && h.board.Offer(h.quest) == nil || h.stray != nil && h.stray.Quest != h.quest {
			r.Fail()
		}
		l.holds = append(l.holds, h)
	}
}

// write stores times as differences, which are short.
func (b *Board) write(w *wire.Writer, now int64) {
	w.Uint64(b.Key)
	w.Int(now - b.Time)
	w.Int(b.Time - b.ProposedAt)
	w.Text(string(b.Proposal))
	w.Name(b.Name)
	w.Name(b.Director)
	w.Number(b.Propensity)
	writeHash(w, b.Request)
	w.Name(b.Note)
	w.Count(int(b.Status))
	w.Name(b.Session)
	w.Count(b.Held)
	w.Bool(b.ToldHeld)
	w.Count(len(b.Offers))
	for _, o := range b.Offers {
		o.Shown.write(w)
		o.Outcome.write(w, b.Time)
	}
}

func readBoard(r *wire.Reader, now int64, arena *Arena) *Board {
	b := Board{Key: r.Uint64(), Time: now - r.Int()}
	b.ProposedAt = b.Time - r.Int()
	b.Proposal, b.Name, b.Director, b.Propensity = ProposalID(r.Text()), r.Name(), r.Name(), readChance(r)
	b.Request, b.Note = readHash(r), r.Name()
	b.Status, b.Session, b.Held, b.ToldHeld = Status(r.Count(int(Replaced))), r.Name(), r.Count(maxHeld), r.Bool()
	offers := r.Len()
	read := arena.newBoard(b, offers)
	for range offers {
		read.Offers = append(read.Offers, Offer{readShown(r), readOutcome(r, b.Time)})
	}
	return read
}

func (s Shown) write(w *wire.Writer) {
	w.Name(string(s.Quest))
	w.Name(string(s.Type))
	w.Number(s.Propensity)
	w.Name(s.Note)
}

func readShown(r *wire.Reader) Shown {
	return Shown{ID(r.Name()), Type(r.Name()), readChance(r), r.Name()}
}

func writeHash(w *wire.Writer, hash uint64) {
	w.Bool(hash != 0)
	if hash != 0 {
		w.Uint64(hash)
	}
}

func readHash(r *wire.Reader) uint64 {
	if r.Bool() {
		return r.Uint64()
	}
	return 0
}

func readChance(r *wire.Reader) float64 {
	chance := r.Number()
	if math.IsNaN(chance) || math.IsInf(chance, 0) {
		r.Fail()
		return 0
	}
	return chance
}

func (o Outcome) write(w *wire.Writer, shownAt int64) {
	w.Count(int(o.Fate))
	if o.Fate >= FateActive {
		w.Int(o.AcceptedAt - shownAt)
	}
	if o.Fate > FateActive {
		w.Int(o.EndedAt - shownAt)
	}
}

func readOutcome(r *wire.Reader, shownAt int64) Outcome {
	o := Outcome{Fate: Fate(r.Count(int(FateLapsed)))}
	if o.Fate >= FateActive {
		o.AcceptedAt = shownAt + r.Int()
	}
	if o.Fate > FateActive {
		o.EndedAt = shownAt + r.Int()
	}
	return o
}

// writeEvents stores events whose keys are short. What differs from one to the next goes apart from the rest, which then compresses.
func writeEvents(w *wire.Writer, events []Event) {
	for i := range events {
		w.Uint32(uint32(events[i].Key))
	}
	var previous int64
	for i := range events {
		w.Int(events[i].Time - previous)
		previous = events[i].Time
	}
	for i := range events {
		w.Number(events[i].Propensity)
	}
	for i := range events {
		w.Name(string(events[i].Proposal))
	}
	for i := range events {
		events[i].writeRest(w)
	}
}

func readEvents(r *wire.Reader, events []Event, arena *Arena) {
	for i := range events {
		events[i] = Event{Key: uint64(r.Uint32())}
	}
	var time int64
	for i := range events {
		time += r.Int()
		events[i].Time = time
	}
	for i := range events {
		events[i].Propensity = readChance(r)
	}
	for i := range events {
		events[i].Proposal = ProposalID(r.Name())
	}
	for i := range events {
		events[i].readRest(r, arena)
	}
}

// Write stores e as part of some larger state, whose version must change with Version.
func (e *Event) Write(w *wire.Writer) {
	w.Uint64(e.Key)
	w.Int(e.Time)
	w.Number(e.Propensity)
	w.Name(string(e.Proposal))
	e.writeRest(w)
}

// Read replaces e with what Write stored. The reader reports any fault.
func (e *Event) Read(r *wire.Reader, arena *Arena) {
	*e = Event{Key: r.Uint64(), Time: r.Int(), Propensity: readChance(r), Proposal: ProposalID(r.Name())}
	e.readRest(r, arena)
}

func (e *Event) writeRest(w *wire.Writer) {
	w.Count(int(e.Kind))
	w.Name(e.Session)
	if e.Kind != Proposed {
		w.Name(string(e.Quest))
		return
	}
	w.Name(e.Board)
	w.Bool(e.Prefetched)
	w.Name(e.Director)
	writeHash(w, e.Request)
	w.Name(e.Note)
	w.Count(len(e.Shown))
	for _, shown := range e.Shown {
		shown.write(w)
	}
	w.Bool(e.Held != nil)
	w.Count(len(e.Held))
	for _, quest := range e.Held {
		w.Name(string(quest))
	}
}

func (e *Event) readRest(r *wire.Reader, arena *Arena) {
	e.Kind, e.Session = Kind(r.Count(int(Expired))), r.Name()
	if e.Kind != Proposed {
		e.Quest = ID(r.Name())
		return
	}
	e.Board, e.Prefetched, e.Director, e.Request, e.Note = r.Name(), r.Bool(), r.Name(), readHash(r), r.Name()
	shown := r.Len()
	e.Shown = arena.roomForShown(shown)
	for range shown {
		e.Shown = append(e.Shown, readShown(r))
	}
	if r.Bool() {
		e.Held = []ID{}
	}
	for range r.Len() {
		e.Held = append(e.Held, ID(r.Name()))
	}
}
