// Package playerpage shows one player's boards and events, and lets a visitor play the job board as one.
package playerpage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
)

// Pages builds the Player page and the job board.
type Pages struct {
	*backend.Backend
	// moving makes the job board's moves take turns, so that each sees the one before.
	moving sync.Mutex
}

// In these, {ids} stands for the person's ids, and {account:String} for the first of them.
const (
	idsSQL = `
SELECT player AS Id, count() AS Events, min(time) AS First, max(time) AS Last
FROM events
WHERE player IN ({ids})
GROUP BY Id
ORDER BY First, Id`

	assignmentsSQL = `
SELECT JSONExtractString(extra, 'experiment') AS Experiment, JSONExtractString(extra, 'variant') AS Variant, min(time) AS Assigned,
    argMin(JSONExtractRaw(extra, 'weights'), time) AS weights, argMin(JSONExtractRaw(extra, 'context'), time) AS context
FROM events
WHERE player IN ({ids}) AND type = 'assignment'
GROUP BY Experiment, Variant
ORDER BY Assigned DESC, Experiment, Variant
LIMIT 200`

	recentSQL = `
SELECT time AS Time, type AS Type, player AS Id, session AS Session, left(extra, 1000) AS Fields
FROM events
WHERE player IN ({ids})
ORDER BY Time DESC, offset DESC, Id
LIMIT 100`

	playersSQL = `
SELECT DISTINCT Player
FROM (
    SELECT player AS Player FROM people WHERE startsWith(player, {start:String})
    UNION ALL SELECT id FROM alias_facts WHERE startsWith(id, {start:String}) AND {start:String} != ''
)
ORDER BY Player
LIMIT 25`
)

// personIDs is all of one person's ids, the account first.
type personIDs []string

func (ids personIDs) query(sql string) backend.Query {
	parameters, places := []string{"account", ids[0]}, make([]string, len(ids))
	for i, id := range ids {
		parameters, places[i] = append(parameters, fmt.Sprint("id", i), id), fmt.Sprintf("{id%d:String}", i)
	}
	return backend.NewQuery(strings.ReplaceAll(sql, "{ids}", strings.Join(places, ", ")), parameters...)
}

type playerRow struct {
	Player string `ch:"Player"`
}

type idRow struct {
	ID     string    `ch:"Id"`
	Events uint64    `ch:"Events"`
	First  time.Time `ch:"First"`
	Last   time.Time `ch:"Last"`
}

// Player shows the person who has an id, or else the ids that start with it.
func (s *Pages) Player(r *http.Request) *ui.Page {
	ctx, id := r.Context(), display.Shorten(r.URL.Query().Get("id"), events.MaxNameLength)
	p := &ui.Page{Section: "player", Title: "Player", Lead: "Why did this player get this board?"}
	p.Fields = []ui.Field{{Name: "id", Label: "Player id", Type: "search", Value: id, Hint: "An id, or how it starts"}}
	if id == "" {
		return p.Add(s.findPlayers(ctx, ""))
	}
	if strings.HasPrefix(id, person.StaffPrefix) && !s.settled(ctx) { // as when they come straight from the job board
		p.Every = time.Second
		p.Add(&ui.Panel{ID: "storing", Title: "The latest boards are still being stored", Note: "They will show here by themselves."})
	}
	people, err := facts.People(ctx, s.Store, []string{id})
	if err != nil {
		return s.FailPage(ctx, p, err)
	}
	ids := personIDs(people[id])
	known, err := backend.Fetch[idRow](ctx, s.Store, ids.query(idsSQL))
	if err != nil {
		return s.FailPage(ctx, p, err)
	}
	if len(known) == 0 {
		if trimmed := strings.TrimSpace(id); trimmed != id {
			return &ui.Page{Redirect: ui.Link("player", "id", trimmed)}
		}
		return p.Add(s.findPlayers(ctx, id))
	}
	p.Kicker, p.Title, p.Lead = "Player", ids[0], ids.introduce(id, known)
	if slices.ContainsFunc(ids, s.Config.Current().IsStaff) {
		p.Lead += " Left out of reports, as staff or by the config's list."
	}

	now, learnerErr := s.playerNow(r, ids[0])
	if now.Boards > 0 {
		p.Add(&ui.Panel{ID: "summary", Tiles: playerTiles(now)})
	}
	if len(ids) > 1 {
		p.Add(ids.panel(known))
	}
	served := s.servedPanel(now)
	if learnerErr != nil {
		served = s.Fail(ctx, &ui.Panel{ID: "served", Title: "Served now"}, learnerErr)
	}
	boards, chances := s.pastBoards(ctx, ids, now.Beliefs)
	p.Add(ui.SideBySide(s.assignments(ctx, ids), served)...)
	p.Add(boards)
	p.Add(ui.SideBySide(chances, beliefsPanel(now))...)
	return p.Add(s.recentEvents(ctx, ids))
}

// settled waits a little for all that has been logged to be in the facts, and reports whether it is.
func (s *Pages) settled(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, backend.LearnerPatience)
	defer cancel()
	return s.Log.Settle(ctx, pipeline.IngestGroup, pipeline.FactsGroup) == nil
}

func (s *Pages) playerNow(r *http.Request, id string) (adminapi.Player, error) {
	l, err := s.DialLearner(r)
	if err != nil {
		return adminapi.Player{}, err
	}
	defer l.Close()
	return l.Player(r.Context(), id)
}

func (ids personIDs) introduce(asked string, known []idRow) string {
	all := known[0]
	for _, row := range known[1:] {
		if all.Events += row.Events; row.Last.After(all.Last) {
			all.Last = row.Last
		}
	}
	lead := fmt.Sprintf("%s from %s to %s.", display.Plural(all.Events, "event"), display.Moment(all.First).Text, display.Time(all.Last))
	if asked != ids[0] {
		lead = asked + " is a guest of this account. " + lead
	}
	return lead
}

func (ids personIDs) panel(known []idRow) *ui.Panel {
	t := display.NewTable(ids.query(idsSQL).String()).With(display.Words, "Id", "Kind").With(display.Figures, "Events").With(display.Words, "First", "Last")
	for _, row := range known {
		kind := "Guest"
		if row.ID == ids[0] {
			kind = "Account"
		}
		t.Row(display.Text(row.ID), display.Text(kind), display.Whole(row.Events), display.Moment(row.First), display.Moment(row.Last))
	}
	p := &ui.Panel{ID: "ids", Title: "Ids", Note: "Alias events have joined these into one person, and this page is about them all.", Table: t}
	silent := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.ContainsFunc(known, func(row idRow) bool { return row.ID == id }) })
	if len(silent) > 0 {
		p.Note += " Nothing was sent under " + display.List(silent) + "."
	}
	return p
}

func (s *Pages) findPlayers(ctx context.Context, start string) *ui.Panel {
	p := &ui.Panel{ID: "players", Title: "Choose a player", Note: "The first few, in order of id. The live tail and an experiment's feedback link here too."}
	if start != "" {
		p.Title, p.Note = "No player has this id", "Ids that start with it are listed below."
	}
	q := backend.NewQuery(playersSQL, "start", start)
	players, err := backend.Fetch[playerRow](ctx, s.Store, q)
	var ids []string
	var people map[string][]string
	for _, row := range players {
		ids = append(ids, row.Player)
	}
	if ids != nil {
		people, err = facts.People(ctx, s.Store, ids)
	}
	switch {
	case err != nil:
		return s.Fail(ctx, p, err)
	case len(players) == 0 && start == "":
		p.Note, p.Empty = "", "No player has sent an event yet."
	case len(players) == 0:
		p.Note, p.Empty = "", "Nor does any id start with it. Letter case counts: try fewer characters above."
	default:
		p.Table = display.NewTable(q.String()).With(display.Words, "Player")
		for _, id := range ids {
			cell := display.Player(id)
			if account := people[id][0]; account != id {
				cell.Detail = "A guest of " + account
			}
			p.Table.Row(cell)
		}
	}
	return p
}

func playerTiles(now adminapi.Player) []ui.Tile {
	tiles := []ui.Tile{
		{Label: "Boards", Value: display.Commas(now.Boards), Detail: "The next will be drawn by " + now.Director},
		{Label: "Accepted", Value: display.Commas(now.Accepted), Detail: display.Commas(len(now.Active)) + " held now"},
	}
	if len(now.Beliefs) > 0 {
		best := slices.MaxFunc(now.Beliefs, func(a, b bandit.Belief) int { return cmp.Compare(a.Mean, b.Mean) })
		tiles = append(tiles, ui.Tile{Label: "Believed favourite", Value: display.Shorten(string(best.Type), 30), Detail: display.WholePercent(best.Mean) + " likely to take and finish one"})
	}
	return tiles
}

func (s *Pages) assignments(ctx context.Context, ids personIDs) *ui.Panel {
	p := &ui.Panel{ID: "assignments", Title: "Experiments", Note: "Each assignment as it was logged. In a report, the first since the experiment's start stands."}
	q := ids.query(assignmentsSQL)
	rows, err := backend.Fetch[struct {
		Experiment string    `ch:"Experiment"`
		Variant    string    `ch:"Variant"`
		Assigned   time.Time `ch:"Assigned"`
		Weights    string    `ch:"weights"`
		Context    string    `ch:"context"`
	}](ctx, s.Store, q)
	if err != nil {
		return s.Fail(ctx, p, err)
	}
	if len(rows) == 0 {
		p.Note, p.Empty = "", "This player has not been assigned in any experiment."
		return p
	}
	p.Table = display.NewTable(q.String()).With(display.Words, "Experiment", "Variant", "Why").With(display.Filed, "Assigned")
	for _, row := range rows {
		why := "The game assigned it."
		var weights map[string]float64
		if json.Unmarshal([]byte(row.Weights), &weights) == nil && weights[row.Variant] > 0 {
			var total float64
			for _, weight := range weights {
				total += weight
			}
			why = "Drawn by the weights, with a chance of " + display.ShortPercent(weights[row.Variant]/total) + "."
		}
		p.Table.Row(display.Linked(row.Experiment, ui.Link("experiment", "id", row.Experiment)).Over(display.Moment(row.Assigned).Text),
			display.Text(row.Variant), display.Prose(why).Over(contextWords(row.Context)), display.Moment(row.Assigned))
	}
	return p
}

// contextWords writes a logged context as a sentence, or nothing if there is none.
func contextWords(logged string) string {
	var fields person.Context
	if json.Unmarshal([]byte(logged), &fields) != nil || len(fields) == 0 {
		return ""
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		pairs = append(pairs, name+" "+fields[name].String())
	}
	return "Context: " + display.Shorten(strings.Join(pairs, ", "), 300) + "."
}

var servedBecause = map[experiment.Reason]string{
	experiment.Split:          "Enrolled, and keeps this variant.",
	experiment.Winner:         "This variant has been shipped.",
	experiment.InHoldout:      "In the holdout, so gets the control.",
	experiment.NotStarted:     "It has not started.",
	experiment.Over:           "It has ended.",
	experiment.OutsideTraffic: "Outside its share of the traffic, so gets the control.",
	experiment.InLayer:        "Belongs to another experiment of its layer, so gets the control.",
	experiment.Stopped:        "Their variant was stopped, so they get the control.",
	experiment.Removed:        "Their variant was removed, so they get the control.",
	experiment.NoUnit:         "Gets what their unit does, once a request names it.",
	experiment.NotYet:         "Not enrolled yet, and will be when the game next asks.",
}

// servedPanel shows what the learner would answer for each experiment of the config.
func (s *Pages) servedPanel(now adminapi.Player) *ui.Panel {
	if len(now.Assignments) == 0 {
		return nil
	}
	t := display.NewTable("").With(display.Words, "Experiment", "Variant", "Why")
	t.Source = "From the learner: GET /v1/players/{id}"
	for _, id := range slices.Sorted(maps.Keys(now.Assignments)) {
		a := now.Assignments[id]
		variant, why := display.Text(a.Variant), display.Prose(cmp.Or(servedBecause[experiment.Reason(a.Reason)], a.Reason))
		// The learner was given no context, so it cannot say whether the player meets a condition.
		if experiment.Reason(a.Reason) == experiment.NotTargeted {
			variant, why = display.Cell{Text: display.Absent}, display.Prose("Not enrolled. What they get depends on the context of their request.")
			if d := s.Config.Current().Serving.Find(id); d != nil {
				why = why.Over(d.When.String())
			}
		}
		t.Row(display.Linked(id, ui.Link("experiment", "id", id)), variant, why)
	}
	return &ui.Panel{ID: "served", Title: "Served now", Note: "What the game would be told, under the config in force.", Table: t}
}

// beliefsPanel shows what is believed of a player now. It is nil before their first board.
func beliefsPanel(now adminapi.Player) *ui.Panel {
	if now.Boards == 0 {
		return nil
	}
	t := display.NewTable("").With(display.Words, "Type").With(display.Figures, "Belief").
		With(display.Filed, "Low", "High").With(display.Drawn, "90% interval").With(display.Figures, "Shown", "Accepted").With(display.Filed, "Abandoned", "Expired")
	t.Source = "From the learner: GET /v1/players/{id}"
	for i, b := range now.Beliefs {
		t.Row(display.Text(string(b.Type)).Of(i+1), display.Figure(&b.Mean, display.WholePercent), display.Figure(&b.Low, display.Number), display.Figure(&b.High, display.Number),
			display.Interval(b.Low, b.Mean, b.High), display.Whole(b.Shown), display.Whole(b.Accepted), display.Whole(b.Abandoned), display.Whole(b.Expired))
	}
	return &ui.Panel{ID: "beliefs", Title: "What is believed now", Note: "The chance that the player takes a quest of each type and finishes it.", Table: t}
}

func (s *Pages) recentEvents(ctx context.Context, ids personIDs) *ui.Panel {
	p := &ui.Panel{ID: "events", Title: "Latest events"}
	q := ids.query(recentSQL)
	rows, err := backend.Fetch[struct {
		Time    time.Time `ch:"Time"`
		Type    string    `ch:"Type"`
		ID      string    `ch:"Id"`
		Session string    `ch:"Session"`
		Fields  string    `ch:"Fields"`
	}](ctx, s.Store, q)
	if err != nil {
		return s.Fail(ctx, p, err)
	}
	idKind := display.Filed
	if len(ids) > 1 {
		idKind = display.Words
	}
	p.Table = display.NewTable(q.String()).With(display.Words, "Time", "Type").With(idKind, "Id").With(display.Filed, "Session").With(display.Words, "Fields")
	p.Table.Short = true
	for _, row := range rows {
		p.Table.Row(display.Moment(row.Time), display.Text(row.Type), display.Text(row.ID), display.Text(row.Session), display.Code(row.Fields))
	}
	return p
}
