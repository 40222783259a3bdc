package history

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/person"
)

const (
	// longestSilence is the longest gap in a named session across which it takes in play that names none.
	longestSilence = day
	// A person has at most maxSessions named sessions open, and the one that has been quiet longest is closed.
	maxSessions = 32
	// maxCovered is how many spans of playtime are kept, to count once the sessions that overlap them.
	maxCovered = 64
)

// role is how an event bears on play.
type role uint8

const (
	idle    role = iota
	playing      // the player was there
	expiry       // a quest can expire while they are away, so it is play only near other play
)

// isPassive reports whether an event of a studio's own is never play: by its type, or by its own word.
func (f *Folder) isPassive(e *Event) bool {
	return (slices.Contains(f.Passive, string(e.Type)) || e.says(events.PassiveField)) && !slices.Contains(events.Types, e.Type)
}

func (f *Folder) roleOf(e *Event) role {
	switch e.Type {
	case events.QuestExpire:
		return expiry
	case events.QuestProposal:
		if e.says("prefetched") {
			return idle
		}
		return playing
	case events.SessionStart, events.SessionEnd, events.BoardView, events.QuestAccept, events.QuestSubmit, events.QuestAbandon, events.StoryAction:
		return playing
	}
	// Where a game names its sessions, an event of the studio's own outside them comes from a server.
	if slices.Contains(events.Types, e.Type) || f.isPassive(e) || f.namesSessions && e.session == "" {
		return idle
	}
	return playing
}

// lookahead has the times of play from the fold's start on: of all, and of each named session. Expiries are apart.
type lookahead struct {
	all                 []int64
	bySession, expiries map[string][]int64
}

func (f *Folder) look(all []Event) {
	f.ahead = lookahead{all: f.ahead.all[:0], bySession: map[string][]int64{}, expiries: map[string][]int64{}}
	for i := range all {
		e := &all[i]
		e.role, e.turn = f.roleOf(e), turnOf(e)
		switch {
		case e.role == playing:
			if f.ahead.all = append(f.ahead.all, e.Time); e.session != "" {
				f.ahead.bySession[e.session] = append(f.ahead.bySession[e.session], e.Time)
			}
		case e.role == expiry && e.session != "":
			f.ahead.expiries[e.session] = append(f.ahead.expiries[e.session], e.Time)
		}
	}
}

// next returns the first of some times that is not before t.
func next(times []int64, t int64) int64 {
	if i, _ := slices.BinarySearch(times, t); i < len(times) {
		return times[i]
	}
	return -never
}

// session is one that may yet go on.
type session struct {
	name string
	// number counts the person's sessions, from 1. It is 0 for one that has not begun.
	number int
	// last is the time of its last play, lastNamed of the last that named it, and lastPlay of the last of those that was no expiry.
	last, lastNamed, lastPlay int64
	// length is its playtime, whether or not others overlap it.
	length int64
	// bare is set while it has only its session_start, and ended after its session_end.
	bare, ended bool
}

// Stretch is a part of a session with no pause, within one page and one day in UTC.
type Stretch struct {
	Number     int
	Session    string
	Start, End int64
	Events     int
	// Playtime is what it adds to the person's, and Length is that of its session up to its end.
	Playtime, Length int64
	// Types lists its types of event if all are a studio's own, outside any session. They may come from a server.
	Types []string
	// Context is that of its first session_start, as JSON.
	Context string
}

// play takes in the play of one instant, and puts what names no session in the one around it.
func (f *Folder) play(instant []Event) {
	for turn := range turns {
		for i := range instant {
			if e := &instant[i]; e.turn == turn {
				f.playOne(e)
			}
		}
	}
}

const turns uint8 = 8

// turnOf orders the events of one instant. What names a session comes first, so that the rest can
// join it. Among each, a session starts, is played, has its expiries and ends.
func turnOf(e *Event) (turn uint8) {
	switch e.Type {
	case events.SessionStart:
	case events.QuestExpire:
		turn = 2
	case events.SessionEnd:
		turn = 3
	default:
		turn = 1
	}
	if e.session == "" {
		turn += 4
	}
	return turn
}

func (f *Folder) playOne(e *Event) {
	names, plays := e.session != "", e.role == playing || e.role == expiry && f.nearPlay(e)
	if !names && e.Type != events.Assignment {
		e.session = f.around(e.Time)
	}
	if !plays {
		return
	}
	s := f.resume(e.session)
	if names {
		s.lastNamed = e.Time
	}
	if e.role == playing {
		if f.lastPlay = e.Time; names {
			s.lastPlay = e.Time
		}
		f.live = !e.sealed && max(e.Received-e.Time, e.Time-e.Received) < hour
	}
	if f.firstPlay == never && e.Time >= ResetClocks {
		f.firstPlay = e.Time
	}
	f.extend(s, e)
}

// ResetClocks is the start of 2002. A clock that has lost its time starts again in 1970, 1980, 2000 or 2001, and says nothing of when its player began.
const ResetClocks = 1_009_843_200_000

// Played returns when the person who was last folded began and last played.
func (f *Folder) Played() packed.Played {
	if f.firstPlay == never {
		return packed.Played{}
	}
	return packed.Played{First: f.firstPlay, Last: max(f.firstPlay, f.lastPlay), Live: f.live}
}

// nearPlay reports whether an expiry is within a pause of other play: of its session, if it names one.
func (f *Folder) nearPlay(e *Event) bool {
	before, times := f.lastPlay, f.ahead.all
	if e.session != "" {
		before, times = never, f.ahead.bySession[e.session]
		if i := f.find(e.session); i >= 0 {
			before = f.sessions[i].lastPlay
		}
	}
	if e.Time-before < packed.Pause {
		return true
	}
	f.page.keepOpen(e.Time + packed.Pause)
	return next(times, e.Time)-e.Time < packed.Pause
}

// around returns the named session that has play on both sides of t, the one that goes on soonest, or "".
func (f *Folder) around(t int64) (name string) {
	soonest, latest := int64(-never), int64(never)
	for i := range f.sessions {
		s := &f.sessions[i]
		if t-s.lastNamed > longestSilence {
			continue
		}
		at := next(f.ahead.bySession[s.name], t)
		if expires := next(f.ahead.expiries[s.name], t); expires-s.lastPlay < packed.Pause {
			at = min(at, expires)
		}
		if at-s.lastNamed <= longestSilence && at < soonest {
			name, soonest = s.name, at
		}
		latest = max(latest, s.lastNamed+longestSilence)
	}
	f.page.keepOpen(min(soonest, latest))
	return name
}

func (f *Folder) find(name string) int {
	return slices.IndexFunc(f.sessions, func(s session) bool { return s.name == name })
}

// resume returns the session of a name, and keeps the named ones in order of use.
func (f *Folder) resume(name string) *session {
	if name == "" {
		return &f.unnamed
	}
	i := f.find(name)
	if i != 0 {
		s := session{name: name, lastPlay: never}
		if i > 0 {
			s = f.sessions[i]
			f.sessions = slices.Delete(f.sessions, i, i+1)
		}
		f.sessions = slices.Insert(f.sessions[:min(len(f.sessions), maxSessions-1)], 0, s)
	}
	return &f.sessions[0]
}

// extend adds an event to a session.
func (f *Folder) extend(s *session, e *Event) {
	unbroken := s.number > 0 && e.Time-s.last < packed.Pause
	counts := unbroken || s.bare && e.Type == events.SessionEnd
	begins := s.number == 0 || s.name == "" && !counts
	var playtime int64
	if begins {
		f.sessionCount++
		s.number, s.length = f.sessionCount, 0
		f.count(e, metric.Session, "", 1)
	} else {
		if counts {
			playtime, s.length = f.cover(s.last, e.Time), s.length+e.Time-s.last
		}
		f.add(packed.Contribution{What: metric.Play, Since: s.last, Time: e.Time, Session: SessionKey(s.name), Value: float64(playtime)})
	}
	s.bare = e.Type == events.SessionStart && (begins || s.ended)
	s.last, s.ended = e.Time, e.Type == events.SessionEnd

	stretch := f.stretch(s, e, unbroken)
	stretch.End, stretch.Events, stretch.Playtime, stretch.Length = e.Time, stretch.Events+1, stretch.Playtime+playtime, s.length
	if e.Type == events.SessionStart && stretch.Context == "" {
		stretch.Context = contextOf(e)
	}
	loose := s.name == "" && !slices.Contains(events.Types, e.Type)
	if loose {
		f.count(e, metric.Loose, string(e.Type), 1)
	}
	switch {
	case !loose || len(stretch.Types) == maxTypes:
		stretch.Types = nil
	case stretch.Events == 1 || stretch.Types != nil && !slices.Contains(stretch.Types, string(e.Type)):
		stretch.Types = append(stretch.Types, string(e.Type))
	}
}

// contextOf spells a context one way, so that it is the same once its event is sealed.
func contextOf(e *Event) string {
	context := person.Context(maps.Collect(events.ContextFields(gjson.Get(e.Extra, "context"))))
	if len(context) == 0 {
		return ""
	}
	text, _ := json.Marshal(context) // it was read from JSON
	return string(text)
}

// maxTypes is more types of event than a server sends to one player at once.
const maxTypes = 8

// stretch returns the one that an event of a session belongs to.
func (f *Folder) stretch(s *session, e *Event, unbroken bool) *Stretch {
	p := &f.page
	for i := len(p.Stretches) - 1; unbroken && i >= max(len(p.Stretches)-maxSessions, 0); i-- {
		if stretch := &p.Stretches[i]; stretch.Number == s.number {
			if packed.DayOf(stretch.End) == packed.DayOf(e.Time) {
				return stretch
			}
			break
		}
	}
	p.Stretches = append(p.Stretches, Stretch{Number: s.number, Session: s.name, Start: e.Time})
	return &p.Stretches[len(p.Stretches)-1]
}

type span struct{ from, to int64 }

// cover marks a span as played, and returns how much of it was not already. No earlier span ends after it.
func (f *Folder) cover(from, to int64) int64 {
	fresh, merged := to-from, span{from, to}
	for n := len(f.covered); n > 0 && f.covered[n-1].to >= from; n-- {
		earlier := f.covered[n-1]
		fresh -= earlier.to - max(earlier.from, from)
		merged.from, f.covered = min(merged.from, earlier.from), f.covered[:n-1]
	}
	if len(f.covered) == maxCovered {
		f.covered = slices.Delete(f.covered, 0, 1)
	}
	f.covered = append(f.covered, merged)
	return fresh
}
