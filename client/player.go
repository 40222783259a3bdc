package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
)

// Player has one player's events, boards and experiments. Only the methods that take a context wait for anything.
type Player struct {
	client   *Client
	storedAs string

	state   playerState
	session session
	context person.Context
	// guest is the id before a login, until there is consent to say so.
	guest          string
	serverIsBehind bool

	experiments map[string]*inUse
	// flags is nil until the game has used one in this run.
	flags *inUse
	// known has each answer as the game was last given it or told of it.
	known    map[subject]string
	onChange func(name string)

	prefetched map[string]prefetched
	// changes counts what makes a board that is on its way out of date.
	changes        int
	heldIsComplete bool
}

// playerState is what is kept from one run to the next.
type playerState struct {
	ID string `json:"id"`
	// Secret proves that a guest's id is this device's. An id from an earlier SDK has none.
	Secret      string                    `json:"secret,omitempty"`
	LoggedIn    bool                      `json:"loggedIn"`
	Held        []string                  `json:"held"`
	Assignments map[string]api.Assignment `json:"assignments"`
	// Flags is nil until the server has answered.
	Flags map[string]json.RawMessage `json:"flags"`
	// Missed lists the experiments whose last request got no answer, so that the game went on without its variant.
	Missed []string `json:"missed,omitempty"`
}

// newState is that of a new guest, if the id is empty.
func newState(id string) playerState {
	state := playerState{ID: id, Assignments: map[string]api.Assignment{}}
	if id == "" {
		state.ID, state.Secret = newGuest()
	}
	return state
}

func readState(id string, stored []byte) (playerState, error) {
	if stored == nil {
		return newState(id), nil
	}
	var state playerState
	if err := json.Unmarshal(stored, &state); err != nil || state.ID == "" || state.Assignments == nil {
		return newState(id), err
	}
	return state, nil
}

func newPlayer(c *Client, storedAs string, state playerState) *Player {
	return &Player{
		client: c, storedAs: storedAs, state: state, session: session{suspended: true},
		context: person.Context{}, experiments: map[string]*inUse{}, known: map[subject]string{}, prefetched: map[string]prefetched{},
	}
}

func (p *Player) lock() (unlock func()) {
	p.client.mu.Lock()
	return p.client.mu.Unlock
}

// ID returns the id that events are logged under.
func (p *Player) ID() string {
	defer p.lock()()
	return p.state.ID
}

// SetContext sets text, numbers and booleans, such as a platform or a level, that go with the start of each session and with every request for a board or a parameter.
func (p *Player) SetContext(fields Fields) {
	defer p.lock()()
	p.context = p.contextWith(fields)
}

// contextWith returns a new context: the player's, and then the fields.
func (p *Player) contextWith(fields Fields) person.Context {
	var added person.Context
	data, err := json.Marshal(fields)
	if err == nil {
		err = json.Unmarshal(data, &added)
	}
	if err != nil {
		p.client.report(fmt.Errorf("a context is left out: %w", err))
		added = nil
	}
	merged := maps.Clone(p.context)
	maps.Copy(merged, added)
	return merged
}

// Track logs an event of any type. The fields may be nil.
func (p *Player) Track(kind events.Type, fields Fields) {
	defer p.lock()()
	p.log(kind, fields)
}

// Metric logs an amount. For a yes or no, track a metric whose value is a boolean.
func (p *Player) Metric(name string, value float64) {
	p.Track(events.Metric, Fields{"name": name, "value": value})
}

// Login goes on as an account. A guest is joined to it, with their history and variants; another account is not.
func (p *Player) Login(account string) {
	defer p.lock()()
	switch {
	case account == "":
		p.client.report(errors.New("login needs the account's id"))
	case account == p.state.ID:
	case p.state.LoggedIn:
		p.switchAccount(account)
	default:
		p.touch()
		p.logStart()
		for _, use := range p.uses() {
			use.lifeMillis = 0
		}
		p.guest, p.state.ID, p.state.LoggedIn = p.state.ID, account, true
		p.joinGuest()
	}
}

// Logout goes on as a new guest.
func (p *Player) Logout() {
	defer p.lock()()
	if p.state.LoggedIn {
		p.switchAccount("")
	}
}

// Suspend ends the session. Events that follow belong to none, and are not play.
func (p *Player) Suspend() {
	defer p.lock()()
	p.suspend()
}

// Resume begins a new session.
func (p *Player) Resume() {
	defer p.lock()()
	p.resume()
}

// Close ends the session and lets go of the player, as when they leave a server.
func (p *Player) Close() {
	defer p.lock()()
	p.close()
}

func (p *Player) close() {
	p.suspend()
	if p.client.players[p.storedAs] == p {
		delete(p.client.players, p.storedAs)
	}
}

func (p *Player) joinGuest() {
	if p.guest != "" && p.client.consent {
		fields := Fields{"previous": p.guest}
		if p.state.Secret != "" {
			fields["proof"] = p.state.Secret
		}
		p.log(events.Alias, fields)
		p.guest, p.state.Secret, p.serverIsBehind = "", "", true
	}
	p.remember()
}

// switchAccount goes on as another person: an account, or with none a new guest.
func (p *Player) switchAccount(account string) {
	p.endSession()
	p.state, p.guest, p.heldIsComplete = newState(account), "", false
	p.state.LoggedIn = account != ""
	p.forgetAnswers()
	p.remember()
	p.touch()
}

func (p *Player) remember() {
	if p.client.consent {
		p.client.queue.unsaved[p.storedAs], _ = json.Marshal(p.state) // it was all read from JSON
		wake(p.client.changed)
	}
}

// saveNow is called under mu, and lets go of it meanwhile.
func (p *Player) saveNow() {
	p.client.mu.Unlock()
	defer p.client.mu.Lock()
	_ = p.client.save() // which reports it
}

func (p *Player) followConsent() {
	if p.client.consent {
		p.touch()
		p.joinGuest()
		return
	}
	p.session.id = ""
	p.forgetAnswers()
}

const maxTries = 3

// ask posts a request, after giving events that bear on the answer half of the time to
// get there first. It is called under mu, and lets go of it meanwhile.
func (p *Player) ask(ctx context.Context, path string, request, answer any, timeout time.Duration) error {
	c := p.client
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if p.serverIsBehind && c.failures == 0 {
		p.serverIsBehind = false
		c.mu.Unlock()
		half, cancel := context.WithTimeout(ctx, timeout/2)
		_ = c.flush(half) // the answer is only a little worse without it
		cancel()
		c.mu.Lock()
	}
	if err := c.mayCall(path); err != nil {
		return err
	}
	c.mu.Unlock()
	deadline, _ := ctx.Deadline()
	err := c.conn.retry(ctx, http.MethodPost, path, request, answer, time.Until(deadline), maxTries)
	c.mu.Lock()
	refused := refusal(err)
	if refused.RetryAfter > 0 {
		c.pausedUntil[path] = time.Now().Add(refused.RetryAfter)
	}
	if !refused.temporary() {
		c.report(fmt.Errorf("%s: %w", path, err))
	}
	return err
}
