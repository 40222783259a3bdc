package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/quest"
)

const (
	maxForm = 256 << 10
	// learnerPatience is how long a move waits for the learner to have read it.
	learnerPatience = 3 * time.Second
)

// play is the job board's form. The server keeps nothing between moves: the
// learner has the player, and the form has the board that is on show.
type play struct {
	// Starts offers a new player for each variant. It is set until there is a Player.
	Starts []start
	Player string
	// Board is the learner's answer, as JSON.
	Board string
	Why   string
	Cards []card
	Held  []card
	// Limit is how many quests can be held, and Full whether that many are.
	Limit int
	Full  bool
}

type start struct{ Variant, Director string }

// About says how the director chooses.
func (s start) About() string { return why(s.Director, 0, nil) }

// moves maps the name of each button that carries a quest to the event that it sends.
var moves = map[string]events.Type{"accept": events.QuestAccept, "submit": events.QuestSubmit, "abandon": events.QuestAbandon}

func newBoardPage() *page {
	return &page{Section: "board", Title: "Job board", Lead: "Play as a player would, and watch the director adapt. You count as staff, so no report sees you."}
}

// board serves GET, which logs nothing.
func (s *Site) board(r *http.Request) *page {
	if player := r.URL.Query().Get("player"); player != "" {
		return s.turn(r, player, nil)
	}
	cfg := s.config.Current()
	if cfg.Catalog == nil && s.Learner != "" {
		return newBoardPage().add(&panel{
			ID: "no-catalog", Title: "There are no quests to show",
			Note: "List them in a CSV file with the columns id, type and title, and name it in questlog.yaml:", Code: "quests: quests.csv",
		})
	}
	starts := []start{{Director: cfg.Director}}
	if e := cfg.Running(time.Now()); e != nil {
		starts = nil
		for _, v := range e.Variants {
			if *v.Weight > 0 {
				starts = append(starts, start{v.Name, v.Director})
			}
		}
	}
	return newBoardPage().add(&panel{ID: "play", Title: "Start as a new player", Play: &play{Starts: starts},
		Note: "Take one type of quest a few times, and see whether the boards follow you."})
}

// play serves POST: a start, a move, or a request for the next board.
func (s *Site) play(r *http.Request) *page {
	if err := r.ParseForm(); err != nil {
		return s.failPage(r.Context(), newBoardPage(), httpapi.Errorf(http.StatusBadRequest, "the form could not be read: %v", err))
	}
	player := r.PostForm.Get("player")
	if r.PostForm.Has("start") {
		player = newStaffPlayer(s.config.Current(), r.PostForm.Get("start"))
	}
	return s.turn(r, player, r.PostForm)
}

// newStaffPlayer makes up an id, and if it can, one that the running experiment assigns to a variant.
func newStaffPlayer(cfg *config.Config, variant string) (id string) {
	const tries = 100_000
	e := cfg.Running(time.Now())
	for range tries {
		id = config.StaffPrefix + strings.ToLower(rand.Text()[:8])
		if e == nil || e.Variant(variant) == nil || e.Variants[abtest.Assign(e.ID, id, e.Weights())].Name == variant {
			break
		}
	}
	return id
}

// turn makes the move in form, unless that is nil, and shows where the player stands.
func (s *Site) turn(r *http.Request, player string, form url.Values) *page {
	ctx, p := r.Context(), newBoardPage()
	p.Links = []anchor{{"Start again", "board"}}
	if !strings.HasPrefix(player, config.StaffPrefix) {
		return s.failPage(ctx, p, httpapi.Errorf(http.StatusBadRequest, "only a player whose id starts with %q can be played here, so that no real player's record changes", config.StaffPrefix))
	}
	client, err := s.learnerOf(r, player)
	if err != nil {
		return s.failPage(ctx, p, err)
	}
	defer client.Close()
	var board *api.Board
	if form != nil {
		if board, err = s.move(ctx, client, form); err != nil {
			s.failPage(ctx, p, err)
		}
	}
	view, err := client.view(ctx)
	if err != nil {
		if p.Panels == nil {
			s.failPage(ctx, p, err)
		}
		return p
	}
	p.query = url.Values{"player": {player}}
	p.Links = append([]anchor{{"This player's page", link("player", "id", player)}}, p.Links...)
	return p.add(s.playPanels(view, board)...)
}

// move logs what the form says was done, and returns the board to show next, which is nil if the player has no room.
func (s *Site) move(ctx context.Context, client *learnerClient, form url.Values) (*api.Board, error) {
	var board *api.Board
	if shown := form.Get("board"); shown != "" {
		if err := json.Unmarshal([]byte(shown), &board); err != nil {
			return nil, httpapi.Errorf(http.StatusBadRequest, "the form's board is damaged: open the next one")
		}
	}
	for button, kind := range moves {
		if !form.Has(button) {
			continue
		}
		draft := events.Draft{ID: rand.Text()[:16], Type: kind, Time: time.Now(), Player: client.player, Quest: form.Get(button)}
		if kind == events.QuestAccept && board != nil {
			draft.Proposal, board = board.Proposal, nil
		}
		view, err := s.send(ctx, client, draft)
		if err != nil || board != nil || len(view.Active) >= s.maxActive() {
			return board, err
		}
		break
	}
	return client.propose(ctx)
}

func (s *Site) maxActive() int { return s.config.Current().Board.MaxActive }

// send logs an event and returns the player once the learner, which may be another process, has read it.
func (s *Site) send(ctx context.Context, client *learnerClient, draft events.Draft) (*api.Player, error) {
	entry, err := pipeline.Drafted(draft)
	if err != nil {
		return nil, httpapi.Errorf(http.StatusBadRequest, "the move is not a valid event: %v", err)
	}
	if err := s.log.Append(ctx, entry); err != nil {
		return nil, fmt.Errorf("log the move: %w", err)
	}
	for deadline := time.Now().Add(learnerPatience); ; {
		view, err := client.view(ctx)
		if err != nil || slices.Contains(view.Active, quest.ID(draft.Quest)) == (draft.Type == events.QuestAccept) || time.Now().After(deadline) {
			return view, err
		}
		if err := pipeline.Sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (s *Site) playPanels(view *api.Player, board *api.Board) []*panel {
	catalog := s.config.Current().Catalog
	form := &play{Player: view.Player, Limit: s.maxActive(), Full: len(view.Active) >= s.maxActive()}
	for _, id := range view.Active {
		offer := events.Offer{ID: string(id)}
		if catalog != nil {
			quest, _ := catalog.Quest(id)
			offer.Type = string(quest.Type)
		}
		form.Held = append(form.Held, newCard(offer, questTitle(catalog, offer.ID), view.Beliefs))
	}
	p := &panel{ID: "play", Title: "The board", Width: half, Play: form,
		Note: fmt.Sprintf("You are %s, and %s chooses your boards.", view.Player, view.Director)}
	if board != nil {
		data, _ := json.Marshal(board) // it came from JSON
		p.Title, form.Board, form.Why = fmt.Sprint("Board ", view.Boards), string(data), why(board.Director, board.Propensity, nil)
		for _, q := range board.Quests {
			form.Cards = append(form.Cards, newCard(events.Offer{ID: q.ID, Type: q.Type}, cmp.Or(q.Title, q.ID), view.Beliefs))
		}
	}
	beliefs := beliefsPanel(view.Player, view.Beliefs)
	beliefs.Width = half
	return []*panel{p, beliefs}
}
