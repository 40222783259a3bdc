package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
)

// Fields are an event's own, and are encoded with encoding/json.
type Fields map[string]any

var envelope = []string{"id", "type", "time", "player", "session", "sent_at", events.ReceivedAtField}

// encode keeps a field that has a name of the envelope as original_NAME.
func (f Fields) encode() ([]byte, error) {
	if len(f) == 0 {
		return nil, nil
	}
	for _, name := range envelope {
		if value, ok := f[name]; ok {
			f = maps.Clone(f)
			f["original_"+name] = value
			delete(f, name)
		}
	}
	return json.Marshal(f)
}

const (
	eventsPath = "/v1/events"
	maxBackoff = time.Minute
)

var (
	errNoConsent = errors.New("there is no consent")
	errPaused    = &Error{Status: http.StatusTooManyRequests, Message: "the server has asked for a pause"}
	// A hotel's login page also answers 200.
	errForeignAnswer = errors.New("the answer is not Questlog's")
)

// outbox is the state of a Client's sending.
type outbox struct {
	count                 int64
	lastPlayer, lastError string
	batchBytes, failures  int
	retryAt               time.Time
	pausedUntil           map[string]time.Time // by path
	// attempt is the upload that is under way, or else the next.
	attempt *attempt
}

type attempt struct {
	done chan struct{}
	err  error
}

func newOutbox() outbox {
	return outbox{batchBytes: 512 << 10, pausedUntil: map[string]time.Time{}, attempt: &attempt{done: make(chan struct{})}}
}

// add queues an event, under mu. Its id and time are fixed here, so every retry is a copy of it.
func (c *Client) add(kind events.Type, at int64, player, session string, fields Fields) {
	if !c.consent {
		return
	}
	own, err := fields.encode()
	c.count++
	event := append(append(make([]byte, 0, 128+len(player)+len(own)), `{"id":"`...), c.queue.run...)
	event = append(strconv.AppendInt(append(event, '-'), c.count, 10), `","type":`...)
	event = strconv.AppendInt(append(gjson.AppendJSONString(event, string(kind)), `,"time":`...), at, 10)
	event = gjson.AppendJSONString(append(event, `,"player":`...), player)
	if session != "" {
		event = gjson.AppendJSONString(append(event, `,"session":`...), session)
	}
	if own == nil {
		event = append(event, '}')
	} else {
		event = append(append(event, ','), own[1:]...)
	}
	if len(event) > events.MaxSize {
		err = errors.New("it is larger than 64 KiB")
	}
	if err != nil {
		c.report(fmt.Errorf("an event of type %s is left out: %w", kind, err))
		return
	}
	c.queue.add(event)
	c.lastPlayer = player
	wake(c.changed)
}

// uploadIfDue starts an upload if a batch is full, or if it is time to send whatever there is.
func (c *Client) uploadIfDue(whatever bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := len(c.queue.sending) == 0 && !time.Now().Before(c.retryAt) && c.mayCall(eventsPath) == nil
	if (whatever || c.queue.bytes >= c.batchBytes) && len(c.queue.waiting) > 0 && idle {
		wake(c.due)
	}
}

// flush waits until all that is queued now is sent, or an upload fails.
func (c *Client) flush(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for last := c.queue.newest(); last != nil && !last.gone; {
		attempt, dropped := c.attempt, c.queue.dropped
		if len(c.queue.sending) == 0 {
			wake(c.due)
		}
		c.mu.Unlock()
		var err error
		select {
		case <-attempt.done:
			err = attempt.err
		case <-ctx.Done():
			err = ctx.Err()
		}
		if c.mu.Lock(); err != nil {
			return err
		}
		if dropped > 0 {
			last = c.queue.newest() // which reports them
		}
	}
	return nil
}

func (c *Client) uploadWhenDue(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.due:
			c.upload(ctx)
			c.uploadIfDue(false)
		}
	}
}

func (c *Client) upload(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	select { // this upload answers a call that came since the last
	case <-c.due:
	default:
	}
	err := c.mayCall(eventsPath)
	if err == nil {
		batch := c.queue.take(c.batchBytes)
		c.mu.Unlock()
		err = c.send(ctx, batch)
		c.mu.Lock()
		c.afterSend(err)
	}
	c.attempt.err = err
	close(c.attempt.done)
	c.attempt = &attempt{done: make(chan struct{})}
}

// mayCall says, under mu, why no request may be made now.
func (c *Client) mayCall(path string) error {
	switch {
	case !c.consent:
		return errNoConsent
	case time.Now().Before(c.pausedUntil[path]):
		return errPaused
	}
	return nil
}

func (c *Client) send(ctx context.Context, batch [][]byte) error {
	if len(batch) == 0 {
		return nil
	}
	start := fmt.Sprintf(`{"sent_at":%d,`, c.opts.Now().UnixMilli())
	var body []byte
	for _, event := range batch {
		body = append(append(append(body, start...), event[1:]...), '\n')
	}
	var receipt api.Receipt
	if err := c.conn.try(ctx, http.MethodPost, eventsPath, body, &receipt); err != nil {
		return err
	}
	if receipt.Accepted+len(receipt.Rejected) != len(batch) {
		return errForeignAnswer
	}
	for _, refused := range receipt.Rejected {
		c.report(fmt.Errorf("an event was refused: %s: %.200s", refused.Error, batch[min(max(refused.Index, 0), len(batch)-1)]))
	}
	return nil
}

func (c *Client) afterSend(err error) {
	c.queue.endSending(err == nil)
	wake(c.changed)
	if err == nil {
		c.failures, c.retryAt = 0, time.Time{}
		if dropped := c.queue.dropped; dropped > 0 && c.lastPlayer != "" {
			c.queue.dropped = 0
			c.report(fmt.Errorf("the queue was full, and its %d oldest events were dropped", dropped))
			c.add("events_dropped", c.opts.Now().UnixMilli(), c.lastPlayer, "", Fields{"count": dropped})
		}
		return
	}
	if refusal(err).Status == http.StatusRequestEntityTooLarge {
		c.batchBytes = max(c.batchBytes/2, segmentBytes)
	}
	wait := min(c.opts.FlushInterval<<min(c.failures, 16), maxBackoff)
	c.failures++
	c.retryAt, c.pausedUntil[eventsPath] = time.Now().Add(wait/2+rand.N(wait/2+1)), time.Now().Add(refusal(err).RetryAfter)
	c.report(fmt.Errorf("events stay queued, as they cannot be sent: %w", err))
}
