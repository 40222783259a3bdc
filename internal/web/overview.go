package web

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/explorepage"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/pipeline"
)

var (
	minutesQuery = backend.NewQuery(`
SELECT minute AS Minute, sum(events) AS Events
FROM arrivals
WHERE minute > now() - INTERVAL 1 HOUR AND minute <= now()
GROUP BY Minute
ORDER BY Minute WITH FILL FROM toStartOfMinute(now()) - 59 * 60 TO toStartOfMinute(now()) + 60 STEP 60`)

	typesQuery = backend.NewQuery(`
SELECT type AS Type, sum(events) AS Events, sum(Events) OVER () AS of_all_types
FROM arrivals
WHERE minute > now() - INTERVAL 1 DAY
GROUP BY Type
ORDER BY Events DESC, Type
LIMIT 100`)

	reasonsQuery = backend.NewQuery(`
SELECT reason AS Reason, count() AS Events, max(received_at) AS Latest,
    argMax(source, (received_at, raw)) AS Source, argMax(left(raw, 1000), (received_at, raw)) AS "As sent", sum(Events) OVER () AS for_all_reasons
FROM (SELECT * FROM rejects WHERE received_at > now() - INTERVAL 1 DAY ORDER BY received_at DESC LIMIT ` + fmt.Sprint(rejectsRead) + `)
GROUP BY Reason
ORDER BY Events DESC, Reason
LIMIT 50`)

	// The config is logged under the player questlog, and nothing else is.
	anyEventQuery = backend.NewQuery(`SELECT player AS Player FROM event_log WHERE player != 'questlog' LIMIT 1`)
)

// rejectsRead bounds the rejects that are grouped, as reasons can quote what was sent and so all differ.
const rejectsRead = 10_000

type minuteCount struct {
	Minute time.Time `ch:"Minute"`
	Events uint64    `ch:"Events"`
}

type typeCount struct {
	Type  string `ch:"Type"`
	Total uint64 `ch:"Events"`
	All   uint64 `ch:"of_all_types"`
}

type rejectReason struct {
	Reason   string    `ch:"Reason"`
	Rejected uint64    `ch:"Events"`
	Latest   time.Time `ch:"Latest"`
	Sender   string    `ch:"Source"`
	Example  string    `ch:"As sent"`
	All      uint64    `ch:"for_all_reasons"`
}

// overview is asked for every few seconds, so whatever in it grows with the game goes through the cache.
func (s *Site) overview(r *http.Request) *ui.Page {
	if !httpapi.RoleOf(r).May("GET /experiments") { // support has only the players
		return &ui.Page{Redirect: "player"}
	}
	ctx := r.Context()
	p := &ui.Page{Section: "./", Title: "Overview", Lead: "Who is playing, and what your game is sending.", Every: 2 * time.Second}
	traffic, lastMinute := s.traffic(ctx)
	types, lastDay := s.eventTypes(ctx)
	rejects, rejected := s.rejects(ctx)
	tail := s.tail(ctx)

	if tail.Empty != "" {
		stored, err := backend.Fetch[struct{ Player string }](ctx, s.Store, anyEventQuery)
		if err == nil && len(stored) == 0 {
			p.Add(firstEvent(r))
		}
	}
	p.Add(s.refusedConfig())
	p.Add((&explorepage.Pages{Backend: s.Backend}).Activity(ctx)...)
	p.Add(s.experimentList(ctx, false))
	return p.Add(&ui.Panel{ID: "now", Tiles: []ui.Tile{lastMinute, lastDay, s.lag(ctx), rejected}}, traffic, types, tail, rejects)
}

func firstEvent(r *http.Request) *ui.Panel {
	scheme, key := "http", ""
	if r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	if r.Header.Get("Authorization") != "" {
		key = "\n  -H \"Authorization: Bearer $QUESTLOG_GAME_KEY\" \\"
	}
	return &ui.Panel{
		ID: "first-event", Title: "Send your first event",
		Note: "Run this, and it will appear below within seconds. If ingest runs as a service of its own, use its address. To look around with simulated players instead, run questlog demo.",
		Code: fmt.Sprintf(`curl '%s://%s/v1/events' \%s
  -d '{"id":"first","type":"session_start","player":"p1","time":'$(date +%%s)'}'`, scheme, strings.ReplaceAll(r.Host, "'", ""), key),
	}
}

func (s *Site) traffic(ctx context.Context) (*ui.Panel, ui.Tile) {
	p := &ui.Panel{ID: "events-per-minute", Title: "Events per minute", Note: "The last hour, by when they were received. One that is sent twice counts twice here.", Width: ui.TwoThirds}
	last := ui.Tile{Label: "Events this minute", Value: display.Absent}
	minutes, err := backend.Fetch[minuteCount](ctx, s.Store, minutesQuery)
	if err != nil {
		return s.Fail(ctx, p, err), last
	}
	c := &display.Chart{Kind: display.ColumnBars, About: "Events received in each minute of the last hour", Series: []display.Series{{Name: "Events", Swatch: display.Swatch(1)}}}
	p.Charts, p.Table = []*display.Chart{c}, display.NewTable(minutesQuery.String()).With(display.Words, "Minute").With(display.Figures, "Events")
	var before uint64
	for _, m := range minutes {
		c.Labels, c.Series[0].Y = append(c.Labels, m.Minute.UTC().Format("15:04")), append(c.Series[0].Y, new(float64(m.Events)))
		p.Table.Row(display.Moment(m.Minute), display.Whole(m.Events))
		last.Value, last.Detail, before = display.Commas(m.Events), display.Commas(before)+" in the minute before", m.Events
	}
	return p, last
}

func (s *Site) eventTypes(ctx context.Context) (*ui.Panel, ui.Tile) {
	p := &ui.Panel{ID: "event-types", Title: "Types of event", Note: "The last 24 hours.", Width: ui.Third}
	day := ui.Tile{Label: "Events in 24 hours", Value: display.Absent}
	types, err := backend.Fetch[typeCount](ctx, s.Store, typesQuery)
	if err != nil {
		return s.Fail(ctx, p, err), day
	}
	if len(types) == 0 {
		p.Empty, day.Value, day.Detail = "Nothing has arrived.", "0", "Nothing has arrived"
		return p, day
	}
	day.Value, day.Detail = display.Commas(types[0].All), "Of "+display.Plural(len(types), "type")
	p.Table = display.NewTable(typesQuery.String()).With(display.Words, "Type").With(display.Figures, "Events")
	p.Table.Short = true
	for _, t := range types {
		p.Table.Row(display.Text(t.Type), display.Whole(t.Total))
	}
	return p, day
}

func (s *Site) lag(ctx context.Context) ui.Tile {
	ctx, cancel := context.WithTimeout(ctx, backend.KafkaTimeout)
	defer cancel()
	lag, err := s.Log.Lag(ctx, pipeline.EventGroups...)
	switch {
	case err != nil:
		return ui.Tile{Label: "Lag", Value: display.Absent, Detail: "Kafka does not answer", Tone: display.Bad}
	case lag.Total == 0:
		return ui.Tile{Label: "Lag", Value: "0", Detail: "All stored and learned from", Tone: display.Good}
	}
	return ui.Tile{Label: "Lag", Value: display.Commas(lag.Total), Tone: display.Neutral, Detail: fmt.Sprintf("%s to store, %s to count, %s to learn from",
		display.Commas(lag.ByGroup[pipeline.IngestGroup]), display.Commas(lag.ByGroup[pipeline.FactsGroup]), display.Commas(lag.ByGroup[pipeline.LearnerGroup]))}
}

func (s *Site) rejects(ctx context.Context) (*ui.Panel, ui.Tile) {
	p := &ui.Panel{ID: "rejects", Title: "Rejects", Note: "Events refused in the last 24 hours, by reason. None is lost: questlog rejects lists them all."}
	count := ui.Tile{Label: "Rejected in 24 hours", Value: display.Absent}
	reasons, _, err := backend.FetchCached[rejectReason](ctx, s.Backend, reasonsQuery)
	if err != nil {
		return s.Fail(ctx, p, err), count
	}
	if len(reasons) == 0 {
		p.Empty, count.Value, count.Detail, count.Tone = "No event was refused.", "0", "None was refused", display.Good
		return p, count
	}
	count.Value, count.Detail, count.Tone = display.Commas(reasons[0].All), "The reasons are below", display.Doubt
	if reasons[0].All == rejectsRead {
		count.Value += "+"
		p.Note += " Only the latest " + display.Commas(rejectsRead) + " are counted here."
	}
	p.Table = display.NewTable(reasonsQuery.String()).With(display.Words, "Reason").With(display.Figures, "Events").With(display.Words, "Latest").With(display.Filed, "Source").With(display.Words, "As sent")
	for _, r := range reasons {
		p.Table.Row(display.Prose(r.Reason), display.Whole(r.Rejected), display.Moment(r.Latest).Over(display.Shorten(r.Sender, 80)), display.Text(r.Sender), display.Code(r.Example))
	}
	return p, count
}

// refusedConfig is nil unless an edit of the config is not in force.
func (s *Site) refusedConfig() *ui.Panel {
	err := s.Revisions.Refused()
	if err == nil {
		return nil
	}
	text := "The config's files were changed to something that could not be loaded, so the last good config is in force: " + display.Shorten(err.Error(), 400)
	return &ui.Panel{ID: "config", Points: []display.Point{{Tone: display.Doubt, Text: text}}}
}
