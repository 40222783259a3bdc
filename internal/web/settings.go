package web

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
)

func mayEdit(r *http.Request) bool { return httpapi.RoleOf(r).May("POST /edit") }

// listedItems is how many members of one collection the Config page lists.
const listedItems = 200

// settings is the Config page.
func (s *Site) settings(r *http.Request) *page {
	cfg, search := s.config.Current(), strings.TrimSpace(r.URL.Query().Get("q"))
	p := &page{Section: "config", Title: "Config", Lead: "No revision has been saved yet."}
	if cfg.Revision.Number > 0 {
		p.Lead = fmt.Sprintf("Revision %d is in force, since %s.", cfg.Revision.Number, display.Time(cfg.Revision.At))
	}
	p.Fields = []field{{Name: "q", Label: "Find", Type: "search", Value: search, Hint: "Any word"}}
	editable := []string{config.Experiments, config.Flags, config.Metrics, config.Funnels, config.Quests}
	for _, collection := range editable {
		p.add(collectionPanel(r, cfg.Document, collection, search))
	}
	rest := cfg.Document.Clone()
	for item := range cfg.Document.All() {
		if section, _ := item.Key.Split(); slices.Contains(editable, section) {
			rest.Apply(config.Item{Key: item.Key})
		}
	}
	if rest.Len() > 0 {
		p.add(&panel{ID: "other", Title: "Other settings", Note: "These are changed in the config file, or with questlog config apply.", Code: string(rest.YAML())})
	}
	return p
}

func collectionPanel(r *http.Request, document config.Document, collection, search string) *panel {
	p := &panel{ID: collection, Title: strings.ToUpper(collection[:1]) + collection[1:]}
	if mayEdit(r) {
		p.Links = []anchor{{"New " + noun(collection), link("edit", "item", collection)}}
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
		if mayEdit(r) {
			cell = display.Linked(name, link("edit", "item", string(key)))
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

// pastRevision is one entry of the History page.
type pastRevision struct {
	Number               int
	Time, Author, Reason string
	Changes              []shownChange
	Links                []anchor
}

const revisionsShown = 25

const auditSQL = `
SELECT time AS Time, action AS Action, asked_by AS Who, player_hash AS Player
FROM audit
ORDER BY Time DESC, Player
LIMIT 100`

func (s *Site) history(r *http.Request) *page {
	p := &page{Section: "history", Title: "History", Lead: "Who changed what, when and why."}
	before, _ := strconv.Atoi(r.URL.Query().Get("before")) // 0 is the latest
	h, list := s.revisions.History(), &panel{ID: "revisions"}
	for _, revision := range h.Before(before, revisionsShown).Revisions {
		past := pastRevision{
			Number: revision.Number, Time: display.Time(revision.Time), Author: revision.Author, Reason: revision.Reason,
			Changes: showChanges(revision.Changes, nil),
		}
		number := strconv.Itoa(revision.Number)
		if mayEdit(r) && revision.Number > 1 {
			past.Links = append(past.Links, anchor{"Undo", link("edit", "undo", number)})
		}
		if mayEdit(r) && revision.Number < h.Number() {
			past.Links = append(past.Links, anchor{"Roll back to this", link("edit", "rollback", number)})
		}
		list.Revisions = append(list.Revisions, past)
	}
	if shown := len(list.Revisions); shown == 0 {
		list.Empty = "Nothing has been saved yet."
	} else if oldest := list.Revisions[shown-1].Number; oldest > 1 {
		p.Links = []anchor{{"Older", link("history", "before", strconv.Itoa(oldest))}}
	}
	if p.add(list); httpapi.RoleOf(r)&httpapi.Admin != 0 {
		p.add(s.audit(r))
	}
	return p
}

// audit is nil if nobody has had a player exported or erased.
func (s *Site) audit(r *http.Request) *panel {
	p, q := &panel{ID: "audit", Title: "Exports and erasures", Note: "The latest 100. A player is kept only as the SHA-256 of their id."}, newQuery(auditSQL)
	rows, err := fetch[struct {
		Time   time.Time `ch:"Time"`
		Action string    `ch:"Action"`
		Who    string    `ch:"Who"`
		Player string    `ch:"Player"`
	}](r.Context(), s.store, q)
	if err != nil {
		return s.fail(r.Context(), p, err)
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
