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
	ctx, id := r.Context(), shorten(r.URL.Query().Get("id"), events.MaxNameLength)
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
	p.Lead = fmt.Sprintf("%s from %s to %s UTC.", plural(a.Events, "event"), moment(a.First).Text, moment(a.Last).Text)
	if s.config.Current().IsStaff(id) {
		p.Lead += " Staff: left out of reports."
	}
	h, err := s.replay(ctx, id, int(a.Boards))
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
		p.Table = newTable(q.String()).with(words, "Player")
		for _, row := range players {
			p.Table.row(playerCell(row.Player))
		}
	}
	return p
}

func (h *history) tiles() []tile {
	variant := tile{Label: "Variant", Value: absent, Detail: "In no experiment"}
	if h.experiment != "" {
		variant.Value, variant.Detail = h.variant, "In "+h.experiment
	}
	favourite := tile{Label: "Believed favourite", Value: absent, Detail: "No board yet"}
	if ranked := byMean(h.beliefs); len(h.boards) > 0 && len(ranked) > 0 {
		favourite.Value, favourite.Detail = string(ranked[0].Type), wholePercent(ranked[0].Mean)+" likely to take and keep one"
	}
	return []tile{
		variant,
		{Label: "Boards", Value: commas(h.player.Boards()), Detail: "Shown in all"},
		{Label: "Accepted", Value: commas(h.player.Accepted()), Detail: commas(len(h.player.Active())) + " held now"},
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
	t := newTable(beliefsNote+newQuery(offersSQL, "player", player).String()).with(words, "Type").with(figures, "Belief").
		with(filed, "Low", "High").with(drawn, "90% interval").with(figures, "Shown", "Accepted").with(filed, "Abandoned").minor("Shown")
	t.Short = true
	for i, b := range beliefs {
		t.row(text(string(b.Type)).of(i+1), figure(&b.Mean, wholePercent), figure(&b.Low, number), figure(&b.High, number),
			cell{Span: &span{From: 100 * b.Low, Width: 100 * (b.High - b.Low), Dot: new(100 * b.Mean)}},
			whole(b.Shown), whole(b.Accepted), whole(b.Abandoned))
	}
	return &panel{ID: "beliefs", Title: "What is believed now", Note: "The chance that the player takes a quest of each type and keeps it.", Table: t}
}

func (h *history) beliefsOverTime(player string) *panel {
	const mostDrawn = swatches - 1
	c := &chart{Kind: lines, About: "The belief in each type before each board", Percent: true, Zero: true, Across: "Before board"}
	t := newTable(beliefsNote+newQuery(offersSQL, "player", player).String()).with(figures, "Before board").with(words, "Type").with(figures, "Belief", "Low", "High")
	ranked := byMean(h.beliefs)
	for rank, now := range ranked[:min(len(ranked), mostDrawn)] {
		line := series{Name: string(now.Type), Swatch: swatch(typeIndex(h.beliefs, string(now.Type)))}
		if len(ranked) > mostDrawn {
			line.Swatch = swatch(rank + 1) // the types' own colours repeat
		}
		for _, board := range h.boards {
			if i := typeIndex(board.beliefs, line.Name) - 1; i >= 0 {
				b := board.beliefs[i]
				line.X, line.Y = append(line.X, float64(board.number)), append(line.Y, &b.Mean)
				t.row(whole(board.number), text(line.Name), figure(&b.Mean, percent), figure(&b.Low, percent), figure(&b.High, percent))
			}
		}
		c.Series = append(c.Series, line)
	}
	return &panel{ID: "beliefs-over-time", Title: "How beliefs moved", Note: "Replayed from the player's events, against today's population.", Charts: []*chart{c}, Table: t}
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
	Tone         tone
}

// newCard colours a quest by its type's place among the beliefs.
func newCard(offer events.Offer, title string, beliefs []bandit.Belief) card {
	return card{Quest: offer.ID, Title: title, Type: offer.Type, Swatch: swatch(typeIndex(beliefs, offer.Type))}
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
			top = append(top, fmt.Sprintf("%s (%s)", b.Type, wholePercent(b.Mean)))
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
		reason += " This mix had a chance of " + number(100*propensity) + "%."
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

var fateTones = map[string]tone{"submitted": good, "abandoned": bad, "active": neutral, "expired": doubt}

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
	p.Table = newTable(q.String()).with(figures, "Board").with(words, "Time", "Director", "Quest", "Type", "Fate").with(filed, "Title", "Proposal")
	for _, board := range slices.Backward(h.boards) {
		shown := pastBoard{Number: board.number, Time: moment(board.time).Text, Why: why(board.director, board.propensity, board.beliefs)}
		for i, offer := range board.offers {
			c := newCard(offer, questTitle(catalog, offer.ID), h.beliefs)
			c.Fate = fates[place{board.proposal, board.time.UnixMilli(), i + 1}]
			c.Tone, c.Belief = fateTones[c.Fate], wholePercent(board.beliefs[typeIndex(board.beliefs, offer.Type)-1].Mean)
			shown.Cards = append(shown.Cards, c)
			p.Table.row(whole(board.number), moment(board.time), text(board.director), text(c.Quest), text(c.Type), text(c.Fate), text(c.Title), text(board.proposal))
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
	p.Table = newTable(q.String()).with(words, "Time", "Type").with(filed, "Session").with(words, "Fields")
	p.Table.Short = true
	for _, row := range rows {
		p.Table.row(moment(row.Time), text(row.Type), text(row.Session), code(row.Fields))
	}
	return p
}
