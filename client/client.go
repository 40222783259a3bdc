// Package client connects a Go game or game server to Questlog. A [Client] queues
// events on disk, keeps sessions and has a fallback for every answer. A [Conn] makes
// plain requests, for tools and tests.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"
)

// Options say how a Client works. Only URL is required.
type Options struct {
	// URL is where Questlog is served, such as https://questlog.example.com.
	URL string
	// Key is a game key. A server on loopback may need none.
	Key string
	// Directory is the folder for the queue, by default questlog-queue.
	Directory string
	// Context is what every player starts with, such as the game's version. It adds to what can be told of the device.
	Context Fields
	// NoConsent keeps anything from being sent or stored until SetConsent allows it.
	NoConsent bool
	// Timeout is how long a board or a parameter may take before the fallback is used, by default 2 s.
	Timeout time.Duration
	// FlushInterval is how often queued events are sent, by default 5 s.
	FlushInterval time.Duration
	// Heartbeat is how long a session may go without an event before one is logged, by default a minute.
	Heartbeat time.Duration
	// MaxQueueBytes is the size past which the oldest events are dropped, by default 16 MiB.
	MaxQueueBytes int
	// OnError is told of whatever goes wrong after Open. By default it is logged with slog.
	OnError func(error)
	// Now is the clock that dates events, by default time.Now.
	Now func() time.Time
}

// Client is what a game needs of Questlog. It and its players are safe for concurrent use.
type Client struct {
	opts Options
	conn *Conn

	// background is the context of what the client does by itself, and stop ends it.
	background context.Context
	stop       context.CancelFunc
	running    sync.WaitGroup
	// changed, due and hasNews wake the goroutines that save, upload and call the game.
	changed, due, hasNews chan struct{}
	errors                chan error

	// mu guards all below, the queue and every player. It is never held during I/O.
	mu      sync.Mutex
	queue   *queue
	players map[string]*Player
	consent bool
	news    []func()
	outbox
}

// Open returns a client, which takes over the events that earlier runs left unsent.
func Open(opts Options) (*Client, error) {
	if u, err := url.Parse(opts.URL); err != nil || u.Host == "" {
		return nil, fmt.Errorf("the URL must be like https://questlog.example.com, not %q", opts.URL)
	}
	if min(opts.Timeout, opts.FlushInterval, opts.Heartbeat) < 0 || opts.MaxQueueBytes < 0 {
		return nil, errors.New("a time or a size in the options is negative")
	}
	opts.Timeout, opts.FlushInterval = cmp.Or(opts.Timeout, 2*time.Second), cmp.Or(opts.FlushInterval, 5*time.Second)
	opts.Heartbeat = cmp.Or(opts.Heartbeat, time.Minute)
	if opts.OnError == nil {
		opts.OnError = func(err error) { slog.Warn("Questlog: " + err.Error()) }
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	c := &Client{
		opts: opts, conn: Dial(opts.URL, opts.Key), players: map[string]*Player{}, outbox: newOutbox(),
		changed: make(chan struct{}, 1), due: make(chan struct{}, 1), hasNews: make(chan struct{}, 1), errors: make(chan error, maxUnreported),
	}
	c.queue = newQueue(&c.mu, folder(cmp.Or(opts.Directory, "questlog-queue")), cmp.Or(opts.MaxQueueBytes, 16<<20))
	c.consent = !opts.NoConsent && !c.queue.wasRefused()
	if err := c.queue.load(); err != nil {
		c.report(fmt.Errorf("stored events cannot be read: %w", err))
	}
	c.background, c.stop = context.WithCancel(context.Background())
	c.running.Go(func() { c.keep(c.background) })
	c.running.Go(func() { c.uploadWhenDue(c.background) })
	go c.tellNews(c.background) // not waited for, so that a callback may close the client
	return c, nil
}

// saveDelay gathers events into one write.
const saveDelay = 50 * time.Millisecond

// keep saves, reports errors and logs heartbeats until ctx ends.
func (c *Client) keep(ctx context.Context) {
	ticker := time.NewTicker(c.opts.FlushInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.changed:
			time.Sleep(saveDelay)
			_ = c.save() // which reports it
			c.uploadIfDue(false)
		case <-ticker.C:
			c.eachPlayer((*Player).beat)
			c.uploadIfDue(true)
		}
	}
}

func wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

const maxUnreported = 64

// report passes an error to OnError later, so that the callback never runs under the lock.
func (c *Client) report(err error) {
	select {
	case c.errors <- err:
	default:
	}
	wake(c.changed)
}

func (c *Client) tellErrors() {
	for {
		select {
		case err := <-c.errors:
			c.mu.Lock()
			repeated := err.Error() == c.lastError
			c.lastError = err.Error()
			c.mu.Unlock()
			if !repeated {
				c.opts.OnError(err)
			}
		default:
			return
		}
	}
}

func (c *Client) eachPlayer(act func(*Player)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range slices.Collect(maps.Values(c.players)) {
		act(p)
	}
}

// Player returns a player, and begins their session. With an empty id it is this
// device's: a guest until they log in. It reads their state from the folder.
func (c *Client) Player(id string) *Player {
	name := "v1-player-" + id
	if id == "" {
		name = "v1-device"
	}
	stored, err := c.queue.get(name)
	state, stateErr := readState(id, stored)
	if err := cmp.Or(err, stateErr); err != nil {
		c.report(fmt.Errorf("a player's stored state cannot be read: %w", err))
	}
	c.mu.Lock()
	p := c.players[name]
	isNew := p == nil
	if isNew {
		p = newPlayer(c, name, state)
		if id == "" { // one with an id may be on another machine, as on a game server
			p.context = deviceContext()
		}
		p.context = p.contextWith(c.opts.Context)
		c.players[name] = p
	}
	if isNew && id == "" && stored == nil {
		p.remember() // before any event, so that no crash leaves one under an id that is then forgotten
		p.saveNow()
	}
	defer c.mu.Unlock()
	if isNew {
		p.resume()
	}
	return p
}

// SetConsent turns sending and storing on or off. Turning it off also erases what this device has stored,
// and holds in later runs until it is turned on again.
func (c *Client) SetConsent(consent bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.consent, c.queue.answer = consent, &consent
	if !consent {
		c.queue.clear()
	}
	wake(c.changed)
	for _, p := range c.players {
		p.followConsent()
	}
}

// Dropped returns how many events a full queue has dropped since that was last reported to the server.
func (c *Client) Dropped() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.queue.dropped
}

// Save stores what is queued now, as happens anyway within 50 ms.
func (c *Client) Save() error {
	c.eachPlayer((*Player).logStart)
	return c.save()
}

func (c *Client) save() error {
	defer c.tellErrors()
	err := c.queue.save(func() bool { return c.consent })
	if err != nil {
		err = fmt.Errorf("events are kept only in memory, as they cannot be stored: %w", err)
		select { // not report, which would try again at once
		case c.errors <- err:
		default:
		}
	}
	return err
}

// Flush sends what is queued now. After an error, what did not get there stays queued.
func (c *Client) Flush(ctx context.Context) error {
	_ = c.Save() // what is sent need not be stored
	err := c.flush(ctx)
	_ = c.Save()
	return err
}

// Close ends every session, and tries for Timeout to send the queue. The next run sends the
// rest, so it is an error only if that could not be stored.
func (c *Client) Close() error {
	c.eachPlayer((*Player).close)
	ctx, cancel := context.WithTimeout(context.Background(), c.opts.Timeout)
	defer cancel()
	sent := c.Flush(ctx) == nil
	c.stop()
	c.running.Wait()
	c.conn.Close()
	if err := c.Save(); !sent {
		return err
	}
	return nil
}
