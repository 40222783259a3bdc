package client

import (
	"strings"
	"time"

	"github.com/questlog/questlog/events"
)

// session is a player's stretch of play. The methods in this file run under the client's mu.
type session struct {
	id        string // empty between sessions
	suspended bool
	// startedAt is the time of a start that has yet to be logged, or 0.
	startedAt int64
	last      int64 // the time of the latest event, in Unix milliseconds
}

// clockSlackMillis is how far a clock may go back while it is being adjusted, and not set.
const clockSlackMillis = 5000

// touch makes sure that a session is open, unless play is suspended, and returns the time.
func (p *Player) touch() int64 {
	opts, s := &p.client.opts, &p.session
	now := opts.Now().UnixMilli()
	// Heartbeats were missed, so the device slept without a word, or its clock was set.
	if now-s.last > 3*max(opts.Heartbeat, opts.FlushInterval).Milliseconds() || now < s.last-clockSlackMillis {
		p.endSessionAt(s.last)
		s.last = now
	}
	if s.id == "" && !s.suspended && p.client.consent {
		s.id = randomID()
		s.last = max(now, s.last)
		s.startedAt = s.last
		time.AfterFunc(saveDelay, func() {
			defer p.lock()()
			p.logStart()
		})
	}
	return now
}

// logStart comes a moment after the start, so that it has the context that a game sets right after opening its player.
func (p *Player) logStart() {
	at := p.session.startedAt
	if p.session.startedAt = 0; at != 0 && p.session.id != "" {
		p.client.add(events.SessionStart, at, p.state.ID, p.session.id, Fields{"context": p.context})
	}
}

// note logs an event at any time, and leaves the session as it is.
func (p *Player) note(at int64, kind events.Type, fields Fields) {
	p.logStart()
	p.client.add(kind, at, p.state.ID, p.session.id, fields)
}

func (p *Player) log(kind events.Type, fields Fields) {
	at := p.touch()
	if strings.HasPrefix(string(kind), "quest_") { // the order of a quest's events matters, and only their times give it
		at = max(at, p.session.last+1)
	}
	p.logAt(at, kind, fields)
}

func (p *Player) logAt(at int64, kind events.Type, fields Fields) {
	p.session.last = max(at, p.session.last)
	p.note(p.session.last, kind, fields)
}

func (p *Player) endSessionAt(at int64) {
	if p.session.id != "" {
		p.logAt(at, events.SessionEnd, nil)
	}
	p.session.id = ""
}

func (p *Player) endSession() {
	if p.session.id != "" {
		p.endSessionAt(p.touch())
	}
}

func (p *Player) beat() {
	now := p.touch()
	if p.session.id == "" {
		return
	}
	if now-p.session.last >= p.client.opts.Heartbeat.Milliseconds() {
		p.logAt(now, "session_heartbeat", nil)
	}
	p.refreshAnswers(now)
}

func (p *Player) suspend() {
	p.session.suspended = true
	p.endSession()
}

func (p *Player) resume() {
	p.session.suspended = false
	p.touch()
}
