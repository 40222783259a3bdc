package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/display"
)

const (
	activitySQL = `
SELECT count() AS events, countIf(type = 'quest_proposal') AS boards, min(time) AS first, max(time) AS last
FROM events
WHERE player = {player:String}`

	offersSQL = `
SELECT time, proposal, position, quest, quest_type, fate
FROM quest_offers
WHERE player = {player:String}
ORDER BY time DESC, proposal, position
LIMIT 10000`

	recentSQL = `
SELECT time, type, session, left(extra, 1000) AS fields
FROM events
WHERE player = {player:String}
ORDER BY time DESC, offset DESC
LIMIT 100`

	// playersSQL walks the table in its own order, and stops early.
	playersSQL = `
SELECT DISTINCT player
FROM event_log
WHERE startsWith(player, {start:String}) AND player != 'questlog'
ORDER BY player
LIMIT 25`

	beliefsNote = "-- Beliefs are not stored. They are a fold of the player's quest events, which come to:\n"
)

type activity struct {
	Events uint64    `ch:"events"`
	Boards uint64    `ch:"boards"`
	First  time.Time `ch:"first"`
	Last   time.Time `ch:"last"`
}

type playerRow struct {
	Player string `ch:"player"`
}

func (s *Site) player(r *http.Request) *page {
	ctx, id := r.Context(), display.Shorten(r.URL.Query().Get("id"), events.MaxNameLength)
	p := &page{Section: "player", Title: "Player", Lead: "Why did this player get this board?"}
	p.Fields = []field{{Name: "id", Label: "Player id", Type: "search", Value: id, Hint: "An id, or how it starts"}}
	found, err := fetch[activity](ctx, s.store, newQuery(activitySQL, "player", id))
	if err != nil {
		return s.failPage(ctx, p, err)
	}
	a := found[0]
	if a.Events == 0 {
		return p.add(s.findPlayers(ctx, id))
	}
	p.Kicker, p.Title = "Player", id
	p.Lead = fmt.Sprintf("%s from %s to %s UTC.", display.Plural(a.Events, "event"), display.Moment(a.First).Text, display.Moment(a.Last).Text)
	if s.config.Current().IsStaff(id) {
		p.Lead += " Staff: left out of reports."
	}
	h, err := s.replay(ctx, id)
	if err != nil {
		return p.add(s.fail(ctx, &panel{ID: "boards", Title: "Boards"}, err), s.recentEvents(ctx, id))
	}
	p.add(&panel{ID: "summary", Tiles: h.tiles()})
	if len(h.boards) > 0 {
		p.add(sideBySide(h.beliefsOverTime(id), beliefsPanel(id, h.beliefs))...)
	}
	return p.add(s.pastBoards(ctx, id, h), s.recentEvents(ctx, id))
}

func (s *Site) findPlayers(ctx context.Context, start string) *panel {
	p := &panel{ID: "players", Title: "Choose a player", Note: "The first few, in order of id. The live tail and an experiment's feedback link here too."}
	if start != "" {
		p.Title, p.Note = "No player has this id", "Ids that start with it are listed below."
	}
	q := newQuery(playersSQL, "start", start)
	players, err := fetch[playerRow](ctx, s.store, q)
	switch {
	case err != nil:
		return s.fail(ctx, p, err)
	case len(players) == 0 && start == "":
		p.Note, p.Empty = "", "No player has sent an event yet."
	case len(players) == 0:
		p.Note, p.Empty = "", "Nor does any id start with it. Letter case counts."
	default:
		p.Table = display.NewTable(q.String()).With(display.Words, "Player")
		for _, row := range players {
			p.Table.Row(display.Player(row.Player))
		}
	}
	return p
}

func (h *history) tiles() []tile {
	variant := tile{Label: "Variant", Value: display.Absent, Detail: "In no experiment"}
	if h.experiment != "" {
		variant.Value, variant.Detail = h.variant, "In "+h.experiment
	}
	favourite := tile{Label: "Believed favourite", Value: display.Absent, Detail: "No board yet"}
	if ranked := byMean(h.beliefs); len(h.boards) > 0 && len(ranked) > 0 {
		favourite.Value, favourite.Detail = string(ranked[0].Type), display.WholePercent(ranked[0].Mean)+" likely to take and keep one"
	}
	return []tile{
		variant,
		{Label: "Boards", Value: display.Commas(h.player.Boards()), Detail: "Shown in all"},
		{Label: "Accepted", Value: display.Commas(h.player.Accepted()), Detail: display.Commas(len(h.player.Active())) + " held now"},
		favourite,
	}
}

// byMean returns beliefs with the highest first.
func byMean(beliefs []bandit.Belief) []bandit.Belief {
	return slices.SortedStableFunc(slices.Values(beliefs), func(a, b bandit.Belief) int { return cmp.Compare(b.Mean, a.Mean) })
}

// typeIndex is the index of a type's series: its place among the beliefs, after the control's grey.
func typeIndex(beliefs []bandit.Belief, questType string) int {
	return 1 + slices.IndexFunc(beliefs, func(b bandit.Belief) bool { return string(b.Type) == questType })
}

// beliefsPanel shows what is believed of a player now.
func beliefsPanel(player string, beliefs []bandit.Belief) *panel {
	t := display.NewTable(beliefsNote+newQuery(offersSQL, "player", player).String()).With(display.Words, "Type").With(display.Figures, "Belief").
		With(display.Filed, "Low", "High").With(display.Drawn, "90% interval").With(display.Figures, "Shown", "Accepted").With(display.Filed, "Abandoned").Minor("Shown")
	t.Short = true
	for i, b := range beliefs {
		t.Row(display.Text(string(b.Type)).Of(i+1), display.Figure(&b.Mean, display.WholePercent), display.Figure(&b.Low, display.Number), display.Figure(&b.High, display.Number),
			display.Cell{Span: &display.Span{From: 100 * b.Low, Width: 100 * (b.High - b.Low), Dot: new(100 * b.Mean)}},
			display.Whole(b.Shown), display.Whole(b.Accepted), display.Whole(b.Abandoned))
	}
	return &panel{ID: "beliefs", Title: "What is believed now", Note: "The chance that the player takes a quest of each type and keeps it.", Table: t}
}

func (h *history) beliefsOverTime(player string) *panel {
	const mostDrawn = display.Swatches - 1
	c := &display.Chart{Kind: display.Lines, About: "The belief in each type before each board", Percent: true, Zero: true, Across: "Before board"}
	t := display.NewTable(beliefsNote+newQuery(offersSQL, "player", player).String()).With(display.Figures, "Before board").With(display.Words, "Type").With(display.Figures, "Belief", "Low", "High")
	ranked := byMean(h.beliefs)
	for rank, now := range ranked[:min(len(ranked), mostDrawn)] {
		line := display.Series{Name: string(now.Type), Swatch: display.Swatch(typeIndex(h.beliefs, string(now.Type)))}
		if len(ranked) > mostDrawn {
			line.Swatch = display.Swatch(rank + 1) // the types' own colours repeat
		}
		for _, board := range h.boards {
			if i := typeIndex(board.beliefs, line.Name) - 1; i >= 0 {
				b := board.beliefs[i]
				line.X, line.Y = append(line.X, float64(board.number)), append(line.Y, &b.Mean)
				t.Row(display.Whole(board.number), display.Text(line.Name), display.Figure(&b.Mean, display.Percent), display.Figure(&b.Low, display.Percent), display.Figure(&b.High, display.Percent))
			}
		}
		c.Series = append(c.Series, line)
	}
	return &panel{ID: "beliefs-over-time", Title: "How beliefs moved", Note: "Replayed from the player's events, against today's population.", Charts: []*display.Chart{c}, Table: t}
}

// pastBoard is a board as the page shows it.
type pastBoard struct {
	Number    int
	Time, Why string
	Cards     []card
}

// card is a quest on a board.
type card struct {
	Quest, Title, Type string
	Swatch             int
	// Belief is what was believed of its type, and Fate what came of it.
	Belief, Fate string
	Tone         display.Tone
}

// newCard colours a quest by its type's place among the beliefs.
func newCard(offer events.Offer, title string, beliefs []bandit.Belief) card {
	return card{Quest: offer.ID, Title: title, Type: offer.Type, Swatch: display.Swatch(typeIndex(beliefs, offer.Type))}
}

// why explains a board by its director, the chance that it had, and what was believed before it.
func why(director string, propensity float64, beliefs []bandit.Belief) string {
	var reason string
	switch director {
	case bandit.Random:
		reason = "random draws without regard to the player."
	case bandit.CMAB:
		reason = "cmab tries mixes of types and returns to those that were accepted. It does not read the beliefs."
	case bandit.Adaptive:
		var top []string
		for _, b := range byMean(beliefs)[:min(2, len(beliefs))] {
			top = append(top, fmt.Sprintf("%s (%s)", b.Type, display.WholePercent(b.Mean)))
		}
		reason = "adaptive leans to the types that it believes in most."
		if top != nil {
			reason = "adaptive believed most in " + strings.Join(top, " and ") + "."
		}
	case "":
		reason = "The game drew it, and Questlog learned from it."
	default:
		reason = director + " drew it, and Questlog learned from it."
	}
	if propensity > 0 {
		reason += " This mix had a chance of " + display.Number(100*propensity) + "%."
	}
	return reason
}

type offerRow struct {
	Time     time.Time `ch:"time"`
	Proposal string    `ch:"proposal"`
	Position uint32    `ch:"position"`
	Quest    string    `ch:"quest"`
	Type     string    `ch:"quest_type"`
	Fate     string    `ch:"fate"`
}

var fateTones = map[string]display.Tone{"submitted": display.Good, "abandoned": display.Bad, "active": display.Neutral, "expired": display.Doubt}

func (s *Site) pastBoards(ctx context.Context, id string, h *history) *panel {
	p := &panel{ID: "boards", Title: "Boards", Note: "Newest first, each with what was believed just before it."}
	if len(h.boards) == 0 {
		p.Note, p.Empty = "", "This player has not been shown a board."
		return p
	}
	if h.boards[0].number > 1 {
		p.Note += fmt.Sprintf(" These are the latest %d.", len(h.boards))
	}
	q := newQuery(offersSQL, "player", id)
	offers, err := fetch[offerRow](ctx, s.store, q)
	if err != nil {
		return s.fail(ctx, p, err)
	}
	type place struct {
		proposal string
		time     int64
		position int
	}
	fates := map[place]string{}
	for _, o := range offers {
		fates[place{o.Proposal, o.Time.UnixMilli(), int(o.Position)}] = o.Fate
	}

	catalog := s.config.Current().Catalog
	p.Table = display.NewTable(q.String()).With(display.Figures, "Board").With(display.Words, "Time", "Director", "Quest", "Type", "Fate").With(display.Filed, "Title", "Proposal")
	for _, board := range slices.Backward(h.boards) {
		shown := pastBoard{Number: board.number, Time: display.Moment(board.time).Text, Why: why(board.director, board.propensity, board.beliefs)}
		for i, offer := range board.offers {
			c := newCard(offer, questTitle(catalog, offer.ID), h.beliefs)
			c.Fate = fates[place{board.proposal, board.time.UnixMilli(), i + 1}]
			c.Tone = fateTones[c.Fate]
			if i := typeIndex(board.beliefs, offer.Type) - 1; i >= 0 {
				c.Belief = display.WholePercent(board.beliefs[i].Mean)
			}
			shown.Cards = append(shown.Cards, c)
			p.Table.Row(display.Whole(board.number), display.Moment(board.time), display.Text(board.director), display.Text(c.Quest), display.Text(c.Type), display.Text(c.Fate), display.Text(c.Title), display.Text(board.proposal))
		}
		p.Boards = append(p.Boards, shown)
	}
	return p
}

func (s *Site) recentEvents(ctx context.Context, id string) *panel {
	p := &panel{ID: "events", Title: "Latest events"}
	q := newQuery(recentSQL, "player", id)
	rows, err := fetch[struct {
		Time    time.Time `ch:"time"`
		Type    string    `ch:"type"`
		Session string    `ch:"session"`
		Fields  string    `ch:"fields"`
	}](ctx, s.store, q)
	if err != nil {
		return s.fail(ctx, p, err)
	}
	p.Table = display.NewTable(q.String()).With(display.Words, "Time", "Type").With(display.Filed, "Session").With(display.Words, "Fields")
	p.Table.Short = true
	for _, row := range rows {
		p.Table.Row(display.Moment(row.Time), display.Text(row.Type), display.Text(row.Session), display.Code(row.Fields))
	}
	return p
}
