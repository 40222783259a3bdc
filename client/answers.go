package client

import (
	"context"
	"maps"
	"slices"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/person"
)

const (
	// answerLifeMillis is when an answer is asked for again, so that a stopped variant is gone within five minutes.
	answerLifeMillis = 4 * 60_000
	retryMillis      = 5000
)

// question is what the server is told of a player.
type question struct {
	player, session string
	context         person.Context
}

func (p *Player) question() question { return question{p.state.ID, p.session.id, p.context} }

func (q question) equal(other question) bool {
	return q.player == other.player && q.session == other.session && maps.Equal(q.context, other.context)
}

// inUse is the state of asking for something that the game has used in this run. It is guarded by the client's mu.
type inUse struct {
	// question is that of the game's latest request, and awaited is open until that has ended.
	question question
	awaited  chan struct{}
	// requests counts them, so that the answer to an older one is dropped.
	requests int

	askedAt, lifeMillis int64
	failures            int
}

func (u *inUse) isStale(now int64) bool { return now < u.askedAt || now >= u.askedAt+u.lifeMillis }

// begin keeps the answer fresh while a request is under way, and returns the request's number.
func (u *inUse) begin(now int64) int {
	u.askedAt, u.lifeMillis = now, answerLifeMillis
	u.requests++
	return u.requests
}

// scheduleNext makes the next request due at once after a first failure, and then later and later.
func (u *inUse) scheduleNext(answered bool) {
	if u.failures++; answered {
		u.failures = 0
		return
	}
	u.lifeMillis = min(int64(1<<min(u.failures-1, 16)-1)*retryMillis, answerLifeMillis)
}

// await lets go of mu until no other call is waiting for an answer.
func (p *Player) await(use *inUse) {
	for use.awaited != nil {
		awaited := use.awaited
		p.client.mu.Unlock()
		<-awaited
		p.client.mu.Lock()
	}
}

// whileAwaited asks for the game, and makes its other calls wait for the answer.
func (p *Player) whileAwaited(use *inUse, ask func()) {
	use.question, use.awaited = p.question(), make(chan struct{})
	ask()
	close(use.awaited)
	use.awaited = nil
}

func (p *Player) uses() []*inUse {
	uses := slices.Collect(maps.Values(p.experiments))
	if p.flags != nil {
		uses = append(uses, p.flags)
	}
	return uses
}

// refreshAnswers asks again, in the background, for those that have grown old.
func (p *Player) refreshAnswers(now int64) {
	for experiment, use := range p.experiments {
		if use.isStale(now) && p.isSettled(experiment) {
			p.inBackground(use, now, func(ctx context.Context) { p.askForAssignment(ctx, experiment, use) })
		}
	}
	if use := p.flags; use != nil && use.isStale(now) {
		p.inBackground(use, now, func(ctx context.Context) { p.askForFlags(ctx, use) })
	}
}

// inBackground asks under mu in another goroutine, unless another request has begun by then.
func (p *Player) inBackground(use *inUse, now int64, ask func(context.Context)) {
	request := use.begin(now)
	p.client.running.Go(func() {
		defer p.lock()()
		if request == use.requests && p.session.id != "" {
			ask(p.client.background)
		}
	})
}

func (p *Player) askForAnswers(ctx context.Context, request api.AssignmentRequest) (answer api.Assignments, err error) {
	request.Player, request.Session, request.Context = api.Name(p.state.ID), api.Name(p.session.id), p.context
	err = p.ask(ctx, "/v1/assignments", request, &answer, p.client.opts.Timeout)
	return answer, err
}

// OnChange sets what is told the name of an experiment or a flag whose answer is no longer the
// one that the game was given. It is called on a goroutine of the client's, and may use the player.
func (p *Player) OnChange(tell func(name string)) {
	defer p.lock()()
	p.onChange = tell
}

// subject is an experiment or a flag.
type subject struct {
	name   string
	isFlag bool
}

// noteAnswer notes an answer, which is "" for none, and tells the game if it had another.
func (p *Player) noteAnswer(about subject, answer string) {
	if old, had := p.known[about]; had && old != answer && p.onChange != nil {
		tell := p.onChange
		p.client.news = append(p.client.news, func() { tell(about.name) })
		wake(p.client.hasNews)
	}
	p.known[about] = answer
}

// tellNews runs the game's callbacks in order, apart from the goroutines that save and send.
func (c *Client) tellNews(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.hasNews:
		}
		c.mu.Lock()
		news := c.news
		c.news = nil
		c.mu.Unlock()
		for _, tell := range news {
			tell()
		}
	}
}

// forgetAnswers lets go of all that was served, as when another person takes over.
func (p *Player) forgetAnswers() {
	p.state.Assignments, p.state.Flags, p.state.Missed = map[string]api.Assignment{}, nil, nil
	p.changes++
	clear(p.prefetched)
	for _, use := range p.uses() {
		use.requests++
	}
	clear(p.experiments)
	p.flags = nil
	for about := range p.known {
		p.noteAnswer(about, "")
	}
	clear(p.known)
}
