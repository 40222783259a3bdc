package history

import (
	"fmt"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/quest"
	"github.com/questlog/questlog/wire"
)

// state is all that a page needs of those before it. Its size is bounded.
type state struct {
	ledger  quest.Ledger
	written map[*quest.Board]written
	// fates finds a count in the page.
	fates map[FateKey]int

	// namesSessions is set if any event of the whole history names a session.
	namesSessions bool
	// sessions are the named ones, the latest played first.
	sessions     []session
	unnamed      session
	sessionCount int
	// lastPlay leaves out expiries.
	lastPlay int64
	covered  []span
	// firstPlay is never until there is one. live is set if the last play arrived as it happened.
	firstPlay int64
	live      bool

	// traits is in order of name.
	traits []events.Number
}

// checkpoint encodes the state, and forgets the boards that the ledger has.
func (s *state) checkpoint() []byte {
	var w wire.Writer
	ledger, _ := s.ledger.MarshalBinary() // it never fails
	w.Text(string(ledger))
	boards := s.ledger.Boards()
	kept := make(map[*quest.Board]written, len(boards))
	for _, b := range boards {
		kept[b] = s.written[b]
		w.Count(kept[b].row.Page)
		w.Count(kept[b].row.Place)
	}
	s.written = kept

	w.Bool(s.namesSessions)
	w.Count(s.sessionCount)
	w.Int(s.lastPlay)
	w.Int(s.lastPlay - s.firstPlay)
	w.Bool(s.live)
	s.unnamed.write(&w)
	w.Count(len(s.sessions))
	for i := range s.sessions {
		s.sessions[i].write(&w)
	}
	w.Count(len(s.covered))
	for _, c := range s.covered {
		w.Int(s.lastPlay - c.to)
		w.Int(c.to - c.from)
	}
	w.Count(len(s.traits))
	for _, t := range s.traits {
		w.Text(t.Name)
		w.Float(t.Value)
	}
	return w.Data
}

const maxCount = 1 << 40

// restore replaces the state with a checkpoint, or without one with that of a new person.
func (f *Folder) restore(checkpoint []byte) error {
	f.state = state{written: map[*quest.Board]written{}, lastPlay: never, firstPlay: never}
	if len(checkpoint) == 0 {
		return nil
	}
	r := wire.NewReader(string(checkpoint))
	if err := f.ledger.UnmarshalBinary([]byte(r.Text())); err != nil {
		return fmt.Errorf("read a checkpoint: %w", err)
	}
	for _, b := range f.ledger.Boards() {
		f.remember(b, BoardRow{r.Count(maxCount), r.Count(maxCount)})
	}

	f.namesSessions, f.sessionCount, f.lastPlay = r.Bool(), r.Count(maxCount), r.Int()
	f.firstPlay, f.live = f.lastPlay-r.Int(), r.Bool()
	f.unnamed = readSession(r)
	for range r.Count(maxSessions) {
		f.sessions = append(f.sessions, readSession(r))
	}
	for range r.Count(maxCovered) {
		to := f.lastPlay - r.Int()
		f.covered = append(f.covered, span{to - r.Int(), to})
	}
	for range r.Count(maxTraits) {
		f.traits = append(f.traits, events.Number{Name: r.Text(), Value: r.Float()})
	}
	if err := r.Close(); err != nil {
		return fmt.Errorf("read a checkpoint: %w", err)
	}
	return nil
}

func (s *session) write(w *wire.Writer) {
	w.Text(s.name)
	w.Count(s.number)
	w.Int(s.last)
	w.Int(s.last - s.lastNamed)
	w.Int(s.last - s.lastPlay)
	w.Int(s.length)
	w.Bool(s.bare)
	w.Bool(s.ended)
}

func readSession(r *wire.Reader) session {
	s := session{name: r.Text(), number: r.Count(maxCount), last: r.Int()}
	s.lastNamed, s.lastPlay, s.length, s.bare, s.ended = s.last-r.Int(), s.last-r.Int(), r.Int(), r.Bool(), r.Bool()
	return s
}
