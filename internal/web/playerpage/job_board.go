package playerpage

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
	"github.com/questlog/questlog/quest"
)

func newStart(variant, director string) ui.StartButton {
	about := map[string]string{
		bandit.Random:   "Draws without regard to the player.",
		bandit.CMAB:     "Tries mixes of types, and returns to those that were accepted.",
		bandit.Adaptive: "Learns which quests do well, with whom, and what this player likes.",
	}[director]
	return ui.StartButton{Variant: variant, Director: director, About: about}
}

// moves maps the name of each button that carries a quest to the event that it sends.
var moves = map[string]events.Type{"accept": events.QuestAccept, "submit": events.QuestSubmit, "abandon": events.QuestAbandon}

func newBoardPage(a boardAddress, cfg *config.Config) *ui.Page {
	p := &ui.Page{
		Section: "board", Title: "Job board", Lead: "Play as a player would. You count as staff, so no report sees you.",
		Fields: a.fields(cfg), ExtraScripts: []string{"board.js"},
	}
	if a.player != "" {
		p.Links = []ui.Anchor{{Label: "Start again", URL: boardAddress{board: a.board, context: a.context, goals: a.goals}.String()}}
	}
	return p
}

const boardAdvice = "Change the request above, or start again."

// Board serves GET. It draws a turn's board when that is first asked for, and shows the same one after.
func (s *Pages) Board(r *http.Request) *ui.Page {
	ctx, cfg, a := r.Context(), s.Config.Current(), boardAddressOf(r.URL.Query())
	p := newBoardPage(a, cfg)
	if cfg.Catalog == nil && s.Learner != "" {
		p.Fields = nil
		return p.Add(&ui.Panel{
			ID: "no-catalog", Title: "There are no quests to show",
			Note: "List them in a CSV file with the columns id, type and title, and name it in questlog.yaml:", Code: "quests: quests.csv",
		})
	}
	request, err := a.request(cfg)
	if err != nil {
		return s.RefusePage(ctx, p, err, boardAdvice)
	}
	if a.player == "" {
		return p.Add(&ui.Panel{ID: "play", Title: "Start as a new player", Play: &ui.PlayForm{Action: a.String(), Starts: starts(cfg, request)},
			Note: "Take one type of quest a few times, and see whether the boards follow you."})
	}
	l, err := s.DialLearner(r)
	if err != nil {
		return s.FailPage(ctx, p, err)
	}
	defer l.Close()
	view, err := l.Player(ctx, a.player)
	if err != nil {
		return s.FailPage(ctx, p, err)
	}
	var board api.Board
	if a.turn > 0 && len(view.ActiveByBoard[a.boardName()]) < cfg.MaxActive(a.boardName()) {
		if board, err = l.Board(ctx, request); err != nil {
			s.RefusePage(ctx, p, backend.LearnerError(err), boardAdvice)
		} else if view, err = l.Player(ctx, a.player); err != nil {
			return s.FailPage(ctx, p, err)
		}
	}
	p.Links = slices.Insert(p.Links, 0, ui.Anchor{Label: "Why these quests", URL: ui.Link("player", "id", a.player)})
	return p.Add(ui.SideBySide(playPanel(cfg, a, view, board), beliefsPanel(view))...)
}

// firstBoard returns what a new player with some id would be served at their first board.
func firstBoard(cfg *config.Config, request api.BoardRequest, id string) experiment.Outcome {
	arrival := experiment.Request{Subject: id, Context: request.Context, Now: time.Now(), Enrol: experiment.AtBoard}
	return cfg.Serving.Evaluate(arrival, cfg.Serving.ForBoard(string(request.Board)))
}

// starts lists the variants that a new player can be in, of the experiment that chooses the board's director.
func starts(cfg *config.Config, request api.BoardRequest) (starts []ui.StartButton) {
	for _, d := range cfg.Serving.ForBoard(string(request.Board)) {
		if d.Directs() && d.Enrol == experiment.AtBoard && d.StateAt(time.Now()) == experiment.Running && d.Traffic > 0 && d.When.Holds(request.Context) {
			for i, weight := range d.Weights() {
				if weight > 0 {
					starts = append(starts, newStart(d.Variants[i].Name, d.Variants[i].Director))
				}
			}
			return starts
		}
	}
	return []ui.StartButton{newStart("", cmp.Or(firstBoard(cfg, request, person.StaffPrefix).Director(), cfg.Director))}
}

// newStaffPlayer makes up an id that will be assigned to a variant, unless that is empty.
func newStaffPlayer(cfg *config.Config, request api.BoardRequest, variant string) (string, error) {
	const tries = 100_000
	for range tries {
		id := person.StaffPrefix + strings.ToLower(rand.Text()[:8])
		if _, assigned := firstBoard(cfg, request, id).Shown(); variant == "" || assigned == variant {
			return id, nil
		}
	}
	return "", httpapi.Errorf(http.StatusBadRequest, "new players no longer get the variant %.60q", variant)
}

// Play serves POST: a start, a move, or a request for the next board. It sends the visitor on to what follows.
func (s *Pages) Play(r *http.Request) *ui.Page {
	ctx, cfg, a := r.Context(), s.Config.Current(), boardAddressOf(r.URL.Query())
	p := newBoardPage(a, cfg)
	if err := r.ParseForm(); err != nil {
		return s.FailPage(ctx, p, httpapi.Errorf(http.StatusBadRequest, "the form could not be read: %v", err))
	}
	request, err := a.request(cfg)
	switch {
	case err != nil:
	case a.player == "":
		a.turn = 1
		a.player, err = newStaffPlayer(cfg, request, r.PostForm.Get("start"))
	default:
		a.turn, err = s.move(r, a, cfg.MaxActive(a.boardName()))
	}
	if err != nil {
		return s.RefusePage(ctx, p, err, boardAdvice)
	}
	return &ui.Page{Redirect: a.String()}
}

// move logs what the form says was done, and returns the turn to show. A move that has been
// made already, or that another tab has made impossible, logs nothing.
func (s *Pages) move(r *http.Request, a boardAddress, maxActive int) (turn int, err error) {
	l, err := s.DialLearner(r)
	if err != nil {
		return 0, err
	}
	defer l.Close()
	s.moving.Lock()
	defer s.moving.Unlock()
	view, err := l.Player(r.Context(), a.player)
	if err != nil {
		return 0, err
	}
	next := max(a.turn+1, view.Boards)
	draft, moved := draftOf(a.player, r.PostForm)
	switch held := slices.Contains(view.Active, quest.ID(draft.Quest)); {
	case !moved:
		return next, nil
	case draft.Type != events.QuestAccept && held:
		return a.turn, s.send(r.Context(), l, draft)
	case draft.Type != events.QuestAccept, !held && len(view.ActiveByBoard[a.boardName()]) >= maxActive:
		return a.turn, nil
	case held:
		return next, nil
	}
	return next, s.send(r.Context(), l, draft)
}

func draftOf(player string, form url.Values) (draft events.Draft, moved bool) {
	for button, kind := range moves {
		if form.Has(button) {
			draft = events.Draft{ID: rand.Text()[:16], Type: kind, Time: time.Now(), Player: player, Quest: form.Get(button)}
			if kind == events.QuestAccept {
				draft.Proposal = form.Get("proposal")
			}
			return draft, true
		}
	}
	return draft, false
}

// send logs an event and returns once the learner, which may be another process, has read it.
func (s *Pages) send(ctx context.Context, l backend.Learner, draft events.Draft) error {
	entry, err := pipeline.Drafted(draft)
	if err != nil {
		return httpapi.Errorf(http.StatusBadRequest, "the move is not a valid event: %v", err)
	}
	if err := s.Log.Append(ctx, entry); err != nil {
		return fmt.Errorf("log the move: %w", err)
	}
	for deadline := time.Now().Add(backend.LearnerPatience); time.Now().Before(deadline); {
		view, err := l.Player(ctx, draft.Player)
		if err != nil || slices.Contains(view.Active, quest.ID(draft.Quest)) == (draft.Type == events.QuestAccept) {
			return err
		}
		if err := pipeline.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	return httpapi.Errorf(http.StatusServiceUnavailable, "the move is logged, but the learner has not read it yet: reload the page in a moment")
}

func playPanel(cfg *config.Config, a boardAddress, view adminapi.Player, board api.Board) *ui.Panel {
	form := &ui.PlayForm{Action: a.String(), Proposal: board.Proposal, Holding: len(view.ActiveByBoard[a.boardName()]), Limit: cfg.MaxActive(a.boardName())}
	for _, name := range slices.Sorted(maps.Keys(view.ActiveByBoard)) {
		for _, id := range view.ActiveByBoard[name] {
			c := ui.Card{Quest: string(id), Title: ui.QuestTitle(cfg.Catalog, string(id))}
			if cfg.Catalog != nil {
				row, _ := cfg.Catalog.Quest(id)
				c.Type, c.Swatch = string(row.Type), swatchOf(string(row.Type), view.Beliefs)
			}
			if name != a.boardName() {
				c.Lines = []string{"From the board " + name}
			}
			form.Held = append(form.Held, c)
		}
	}
	for _, q := range board.Quests {
		c := ui.Card{Quest: q.ID, Title: cmp.Or(q.Title, q.ID), Type: q.Type, Swatch: swatchOf(q.Type, view.Beliefs), Lines: questLines(q)}
		if slices.Contains(view.Active, quest.ID(q.ID)) {
			c.Fate = fates["active"].Text
		}
		form.Cards = append(form.Cards, c)
	}
	if !board.RefreshesAt.IsZero() {
		form.Until = display.Time(board.RefreshesAt)
	}
	p := &ui.Panel{ID: "play", Title: "The board", Note: "You are " + a.player + ".", Play: form}
	if board.Director != "" {
		p.Note = fmt.Sprintf("You are %s, and %s drew this board. You have seen %s.", a.player, board.Director, display.Plural(view.Boards, "board"))
	}
	if len(cfg.Boards) > 1 {
		p.Title += ": " + a.boardName()
	}
	return p
}

func questLines(q api.Quest) (lines []string) {
	var tags, rewards []string
	for _, name := range slices.Sorted(maps.Keys(q.Tags)) {
		tags = append(tags, q.Tags[name])
	}
	for _, reward := range q.Rewards {
		if reward.Amount != 0 {
			reward.Item = display.Number(reward.Amount) + " " + reward.Item
		}
		rewards = append(rewards, reward.Item)
	}
	if tags != nil {
		lines = append(lines, strings.Join(tags, " · "))
	}
	if rewards != nil {
		lines = append(lines, "Pays "+display.List(rewards))
	}
	return append(lines, "Shown with a chance of "+display.Percent(q.Propensity))
}
