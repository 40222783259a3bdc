package client

import (
	"strings"

	"github.com/questlog/questlog/events"
)

// session is a player's stretch of play. The methods in this file run under the client's mu.
type session struct {
	id        string // empty between sessions
	suspended bool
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
		clear(p.served)
		p.logAt(now, events.SessionStart, nil)
	}
	return now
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
	p.client.add(kind, p.session.last, p.state.ID, p.session.id, fields)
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
	if p.session.id != "" && now-p.session.last >= p.client.opts.Heartbeat.Milliseconds() {
		p.logAt(now, "session_heartbeat", nil)
	}
}

func (p *Player) suspend() {
	p.session.suspended = true
	p.endSession()
}

func (p *Player) resume() {
	p.session.suspended = false
	p.touch()
}
