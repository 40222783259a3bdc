package client

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/person"
)

// BoardRequest says what a board should be like. Every field is optional.
type BoardRequest struct {
	// Board is the board's name in the config.
	Board string
	// Context adds to the player's.
	Context Fields
	// Goals are reward items that the player is after.
	Goals []string
	// Eligible, unless nil, lists the only quests that may be shown.
	Eligible, Exclude []string
	// Fallback has quests to draw from at random if Questlog cannot be reached, and FallbackSize says how many, by default 3.
	Fallback     []api.Quest
	FallbackSize int
}

// Board has the quests to show a player, of which there may be none.
type Board struct {
	Proposal string
	Quests   []api.Quest
	// RefreshesAt is, for a board with a refresh, when a request stops getting this one.
	RefreshesAt time.Time
	// Fallback reports that they were drawn from the request's.
	Fallback bool
}

const (
	maxHeld         = 100
	prefetchTimeout = 10 * time.Second
	prefetchLife    = 30 * time.Minute
)

type prefetched struct {
	request BoardRequest
	context person.Context
	board   Board
	at      time.Time
}

func (ready prefetched) serves(request BoardRequest, context person.Context, now time.Time) bool {
	asked := ready.request
	return now.Sub(ready.at) < prefetchLife && maps.Equal(ready.context, context) && slices.Equal(asked.Goals, request.Goals) &&
		(asked.Eligible == nil) == (request.Eligible == nil) && slices.Equal(asked.Eligible, request.Eligible) && slices.Equal(asked.Exclude, request.Exclude)
}

// Board returns a board to show now: the one prefetched, a new one, or else one drawn from the request's Fallback.
func (p *Player) Board(ctx context.Context, request BoardRequest) Board {
	defer p.lock()()
	about := p.contextWith(request.Context)
	ready, ok := p.prefetched[request.Board]
	delete(p.prefetched, request.Board)
	board, id := ready.board, randomID()
	if !ok || !ready.serves(request, about, p.client.opts.Now()) {
		var err error
		board, err = p.askForBoard(ctx, id, request, about, p.client.opts.Timeout)
		switch {
		case refusal(err).Status == http.StatusUnprocessableEntity:
			return Board{Proposal: id}
		case err != nil:
			return p.drawFallback(id, request, about)
		}
	}
	p.log(events.BoardView, Fields{"proposal": board.Proposal})
	p.serverIsBehind = true
	return board
}

// Prefetch fetches a board, so that Board with the same request need not wait. It counts only once it is shown.
func (p *Player) Prefetch(ctx context.Context, request BoardRequest) {
	defer p.lock()()
	about, before := p.contextWith(request.Context), p.changes
	request.Goals, request.Eligible, request.Exclude = slices.Clone(request.Goals), slices.Clone(request.Eligible), slices.Clone(request.Exclude)
	if board, err := p.askForBoard(ctx, randomID(), request, about, prefetchTimeout); err == nil && before == p.changes {
		p.prefetched[request.Board] = prefetched{request: request, context: about, board: board, at: p.client.opts.Now()}
	}
}

// names keeps nil apart from empty.
func names(ids []string) []api.Name {
	if ids == nil {
		return nil
	}
	converted := make([]api.Name, len(ids))
	for i, id := range ids {
		converted[i] = api.Name(id)
	}
	return converted
}

func (p *Player) active() []string {
	if !p.heldIsComplete {
		return nil
	}
	return append([]string{}, p.state.Held...)
}

// askForBoard asks for every board as a prefetch, so one that is lost to a timeout or a crash is not taken as refused.
func (p *Player) askForBoard(ctx context.Context, id string, request BoardRequest, about person.Context, timeout time.Duration) (Board, error) {
	p.touch()
	body := api.BoardRequest{
		Player: api.Name(p.state.ID), Session: api.Name(p.session.id), ID: api.Name(id), Prefetch: true,
		Board: api.Name(request.Board), Context: about, Goals: names(request.Goals),
		Eligible: names(request.Eligible), Exclude: names(slices.Concat(request.Exclude, p.state.Held)), Active: names(p.active()),
	}
	var answer api.Board
	err := p.ask(ctx, "/v1/proposals", body, &answer, timeout)
	if err == nil && answer.Proposal == "" {
		err = errForeignAnswer
	}
	return Board{Proposal: answer.Proposal, Quests: answer.Quests, RefreshesAt: answer.RefreshesAt}, err
}

func (p *Player) drawFallback(id string, request BoardRequest, about person.Context) Board {
	quests := slices.DeleteFunc(slices.Clone(request.Fallback), func(q api.Quest) bool {
		return (request.Eligible != nil && !slices.Contains(request.Eligible, q.ID)) || slices.Contains(request.Exclude, q.ID) || slices.Contains(p.state.Held, q.ID)
	})
	rand.Shuffle(len(quests), func(i, j int) { quests[i], quests[j] = quests[j], quests[i] })
	size := request.FallbackSize
	if size <= 0 {
		size = 3
	}
	quests = quests[:min(len(quests), size)]
	var shown []events.Offer
	for _, q := range quests {
		shown = append(shown, events.Offer{ID: q.ID, Type: q.Type, Tags: q.Tags})
	}
	if len(shown) > 0 {
		p.log(events.QuestProposal, Fields{"proposal": id, "board": request.Board, "quests": shown, "context": about, "active": p.active()})
	}
	return Board{Proposal: id, Quests: quests, Fallback: true}
}

// Accept logs that the player took a quest from a board.
func (p *Player) Accept(board Board, quest string) {
	defer p.lock()()
	p.log(events.QuestAccept, Fields{"quest": quest, "proposal": board.Proposal})
	p.hold(append(p.heldBut(quest), quest))
}

// Submit logs that the player finished a quest.
func (p *Player) Submit(quest string) { p.end(events.QuestSubmit, quest) }

// Abandon logs that the player gave a quest up.
func (p *Player) Abandon(quest string) { p.end(events.QuestAbandon, quest) }

// Expire logs that a quest ran out.
func (p *Player) Expire(quest string) { p.end(events.QuestExpire, quest) }

// Held returns the quests that were accepted here and have not ended.
func (p *Player) Held() []string {
	defer p.lock()()
	return slices.Clone(p.state.Held)
}

// SetHeld says which quests the player holds, as after loading a saved game. From then on this overrules what Questlog has counted.
func (p *Player) SetHeld(quests []string) {
	defer p.lock()()
	p.heldIsComplete = true
	p.hold(slices.Clone(quests))
}

func (p *Player) end(kind events.Type, quest string) {
	defer p.lock()()
	p.log(kind, Fields{"quest": quest})
	p.hold(p.heldBut(quest))
}

func (p *Player) heldBut(quest string) []string {
	return slices.DeleteFunc(slices.Clone(p.state.Held), func(id string) bool { return id == quest })
}

func (p *Player) hold(quests []string) {
	for _, id := range quests {
		if slices.Contains(p.state.Held, id) {
			continue
		}
		p.changes++
		maps.DeleteFunc(p.prefetched, func(_ string, ready prefetched) bool {
			return slices.ContainsFunc(ready.board.Quests, func(q api.Quest) bool { return q.ID == id })
		})
	}
	p.state.Held, p.serverIsBehind = quests[max(len(quests)-maxHeld, 0):], true
	p.remember()
}
