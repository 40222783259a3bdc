// Package configpage shows the config and its history, and edits it.
package configpage

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/sjson"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
)

// Pages builds the Config, History and Edit pages.
type Pages struct{ *backend.Backend }

// listedItems is how many members of one collection the Config page lists.
const listedItems = 200

// ConfigPage lists the items of the config in force.
func (s *Pages) ConfigPage(r *http.Request) *ui.Page {
	cfg, search := s.Config.Current(), strings.TrimSpace(r.URL.Query().Get("q"))
	p := &ui.Page{Section: "config", Title: "Config", Lead: "No revision has been saved yet."}
	if cfg.Revision.Number > 0 {
		p.Lead = fmt.Sprintf("Revision %d is in force, since %s.", cfg.Revision.Number, display.Time(cfg.Revision.At))
	}
	p.Fields = []ui.Field{{Name: "q", Label: "Find", Type: "search", Value: search, Hint: "Any word"}}
	editable := []string{config.Experiments, config.Flags, config.Metrics, config.Funnels, config.Quests}
	for _, collection := range editable {
		p.Add(collectionPanel(r, cfg.Document, collection, search))
	}
	rest := cfg.Document.Clone()
	for item := range cfg.Document.All() {
		if section, _ := item.Key.Split(); slices.Contains(editable, section) {
			rest.Apply(config.Item{Key: item.Key})
		}
	}
	if rest.Len() > 0 {
		p.Add(&ui.Panel{ID: "other", Title: "Other settings", Note: "These are changed in the config file, or with questlog config apply.", Code: string(rest.YAML())})
	}
	return p
}

func collectionPanel(r *http.Request, document config.Document, collection, search string) *ui.Panel {
	p := &ui.Panel{ID: collection, Title: strings.ToUpper(collection[:1]) + collection[1:]}
	if backend.MayEdit(r) {
		p.Links = []ui.Anchor{{Label: "New " + noun(collection), URL: ui.Link("edit", "item", collection)}}
	}
	p.Table = display.NewTable("").With(display.Words, "Name", "Settings")
	p.Table.Source = "From the config"
	found := 0
	for _, name := range document.Names(collection) {
		key := config.KeyOf(collection, name)
		settings, _ := sjson.DeleteBytes(document.Get(key), "id") // the path is ours
		if !strings.Contains(strings.ToLower(name+string(settings)), strings.ToLower(search)) {
			continue
		}
		if found++; found > listedItems {
			continue
		}
		cell := display.Text(name)
		if backend.MayEdit(r) {
			cell = display.Linked(name, ui.Link("edit", "item", string(key)))
		}
		flow := strings.TrimSuffix(strings.TrimPrefix(config.Flow(settings), "{"), "}")
		p.Table.Row(cell, display.Prose(display.Shorten(flow, 400)))
	}
	if found == 0 {
		p.Table, p.Empty = nil, "None."
	} else if found > listedItems {
		p.Note = fmt.Sprintf("The first %d of %s. Search for the rest.", listedItems, display.Commas(found))
	}
	return p
}

const revisionsShown = 25

const auditSQL = `
SELECT time AS Time, action AS Action, asked_by AS Who, player_hash AS Player
FROM audit
ORDER BY Time DESC, Player
LIMIT 100`

// History lists the revisions and, for an admin, the exports and erasures.
func (s *Pages) History(r *http.Request) *ui.Page {
	p := &ui.Page{Section: "history", Title: "History", Lead: "Who changed what, when and why."}
	before, _ := strconv.Atoi(r.URL.Query().Get("before")) // 0 is the latest
	h, list := s.Revisions.History(), &ui.Panel{ID: "revisions"}
	for _, revision := range h.Before(before, revisionsShown).Revisions {
		past := ui.PastRevision{
			Number: revision.Number, Time: display.Time(revision.Time), Author: revision.Author, Reason: revision.Reason,
			Changes: showChanges(revision.Changes, nil),
		}
		number := strconv.Itoa(revision.Number)
		if backend.MayEdit(r) && revision.Number > 1 {
			past.Links = append(past.Links, ui.Anchor{Label: "Undo", URL: ui.Link("edit", "undo", number)})
		}
		if backend.MayEdit(r) && revision.Number < h.Number() {
			past.Links = append(past.Links, ui.Anchor{Label: "Roll back to this", URL: ui.Link("edit", "rollback", number)})
		}
		list.Revisions = append(list.Revisions, past)
	}
	if shown := len(list.Revisions); shown == 0 {
		list.Empty = "Nothing has been saved yet."
	} else if oldest := list.Revisions[shown-1].Number; oldest > 1 {
		p.Links = []ui.Anchor{{Label: "Older", URL: ui.Link("history", "before", strconv.Itoa(oldest))}}
	}
	if p.Add(list); httpapi.RoleOf(r)&httpapi.Admin != 0 {
		p.Add(s.audit(r))
	}
	return p
}

// audit is nil if nobody has had a player exported or erased.
func (s *Pages) audit(r *http.Request) *ui.Panel {
	p, q := &ui.Panel{ID: "audit", Title: "Exports and erasures", Note: "The latest 100. A player is kept only as the SHA-256 of their id."}, backend.NewQuery(auditSQL)
	rows, err := backend.Fetch[struct {
		Time   time.Time `ch:"Time"`
		Action string    `ch:"Action"`
		Who    string    `ch:"Who"`
		Player string    `ch:"Player"`
	}](r.Context(), s.Store, q)
	if err != nil {
		return s.Fail(r.Context(), p, err)
	}
	if len(rows) == 0 {
		return nil
	}
	p.Table = display.NewTable(q.String()).With(display.Words, "Time", "Action", "Who", "Player")
	for _, row := range rows {
		p.Table.Row(display.Moment(row.Time), display.Text(row.Action), display.Text(row.Who), display.Text(row.Player))
	}
	return p
}
