package facts

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/pipeline/rows"
	"github.com/questlog/questlog/pipeline/warehouse"
	"github.com/questlog/questlog/quest"
)

// owned is a fact with its person and version.
type owned[Fact any] struct {
	*job
	version uint64
	fact    *Fact
}

type (
	pageRow     = owned[history.Page]
	exposureRow = owned[history.Exposure]
)

var pageColumns = slices.Concat(
	[]rows.Column[pageRow]{
		rows.Text("player", func(r *pageRow) string { return r.player }),
		rows.Integer("page", func(r *pageRow) int64 { return int64(r.fact.Number) }),
		rows.Unsigned("version", func(r *pageRow) uint64 { return r.version }),
		rows.Moment("erased_at", func(r *pageRow) int64 { return r.erasedAt }),
		rows.Texts("ids", func(r *pageRow) []string { return r.ids }),
		rows.Integer("events", func(r *pageRow) int64 { return int64(r.fact.Events) }),
		rows.Moment("first_at", func(r *pageRow) int64 { return r.fact.First }),
		rows.Moment("last_at", func(r *pageRow) int64 { return r.fact.Last }),
		rows.Integer("open_until", func(r *pageRow) int64 { return r.fact.OpenUntil }),
		rows.Integer("first_sent", func(r *pageRow) int64 { return r.fact.FirstSent }),
		rows.Integer("last_sent", func(r *pageRow) int64 { return r.fact.LastSent }),
		rows.Text("checkpoint", func(r *pageRow) string { return string(r.fact.Checkpoint) }),
	},
	rows.Nested("boards", func(r *pageRow) []history.SeenBoard { return r.fact.Boards },
		rows.Integer("key", func(b *history.SeenBoard) int64 { return int64(b.Place) }),
		rows.Text("proposal", func(b *history.SeenBoard) string { return string(b.Proposal) }),
		rows.Label("name", func(b *history.SeenBoard) string { return b.Name }),
		rows.Label("director", func(b *history.SeenBoard) string { return b.Director }),
		rows.Moment("time", func(b *history.SeenBoard) int64 { return b.Time }),
		rows.Text("session", func(b *history.SeenBoard) string { return b.Session }),
		rows.Tuples("offers", func(b *history.SeenBoard) []quest.Offer { return b.Offers },
			rows.Label("quest", func(o *quest.Offer) string { return string(o.Quest) }),
			rows.Label("quest_type", func(o *quest.Offer) string { return string(o.Type) }),
			rows.Number("propensity", func(o *quest.Offer) float64 { return o.Propensity }),
			rows.Enum("fate", func(o *quest.Offer) int8 { return int8(o.Fate) }),
			rows.Moment("accepted_at", func(o *quest.Offer) int64 { return o.AcceptedAt }),
			rows.Moment("ended_at", func(o *quest.Offer) int64 { return o.EndedAt }),
		),
	),
	rows.Nested("replaces", func(r *pageRow) []history.BoardRow { return r.fact.Replaces },
		rows.Integer("page", func(b *history.BoardRow) int64 { return int64(b.Page) }),
		rows.Unsigned("key", func(b *history.BoardRow) uint64 { return uint64(b.Place) }),
	),
	rows.Nested("fates", func(r *pageRow) []history.FateCount { return r.fact.Fates },
		rows.Label("quest", func(c *history.FateCount) string { return string(c.Quest) + "\x00" + string(c.Type) + "\x00" + c.Board }),
		rows.Enum("fate", func(c *history.FateCount) int8 { return int8(c.Fate) }),
		rows.Integer("offers", func(c *history.FateCount) int64 { return int64(c.Offers) }),
		rows.Moment("last_at", func(c *history.FateCount) int64 { return c.Last }),
	),
	rows.Nested("stretches", func(r *pageRow) []history.Stretch { return r.fact.Stretches },
		rows.Integer("number", func(s *history.Stretch) int64 { return int64(s.Number) }),
		rows.Text("session", func(s *history.Stretch) string { return s.Session }),
		rows.Moment("started_at", func(s *history.Stretch) int64 { return s.Start }),
		rows.Moment("ended_at", func(s *history.Stretch) int64 { return s.End }),
		rows.Integer("events", func(s *history.Stretch) int64 { return int64(s.Events) }),
		rows.Integer("playtime", func(s *history.Stretch) int64 { return s.Playtime }),
		rows.Text("context", func(s *history.Stretch) string { return s.Context }),
	),
	rows.Nested("remarks", func(r *pageRow) []history.Remark { return r.fact.Remarks },
		rows.Moment("time", func(r *history.Remark) int64 { return r.Time }),
		rows.Text("session", func(r *history.Remark) string { return r.Session }),
		rows.Text("question", func(r *history.Remark) string { return r.Question }),
		rows.Integer("answer", func(r *history.Remark) int64 { return int64(r.Answer) }),
		rows.Text("text", func(r *history.Remark) string { return r.Text }),
	),
)

var exposureColumns = slices.Concat(
	[]rows.Column[exposureRow]{
		rows.Text("experiment", func(r *exposureRow) string { return r.fact.Experiment }),
		rows.Text("player", func(r *exposureRow) string { return r.fact.Player }),
		rows.Unsigned("key", func(r *exposureRow) uint64 { return r.fact.Key() }),
		rows.Unsigned("version", func(r *exposureRow) uint64 { return r.version }),
		rows.Moment("erased_at", func(r *exposureRow) int64 { return r.erasedAt }),
		rows.Text("person", func(r *exposureRow) string { return r.player }),
		rows.Texts("ids", func(r *exposureRow) []string { return r.ids }),
		rows.Moment("time", func(r *exposureRow) int64 { return r.fact.Time }),
		rows.Flag("from_table", func(r *exposureRow) bool { return r.fact.Type == events.PlayerRow }),
		rows.Moment("received_at", func(r *exposureRow) int64 { return r.fact.Received }),
		rows.Flag("seen_before", func(r *exposureRow) bool { return r.fact.SeenBefore }),
		rows.Text("variant", func(r *exposureRow) string { return r.fact.Variant }),
		rows.Unsigned("session", func(r *exposureRow) uint64 { return uint64(r.fact.SessionKey) }),
		rows.Text("context", contextJSON),
		rows.Integer("source", func(r *exposureRow) int64 { return int64(r.fact.Source) }),
		rows.Flag("from_game", func(r *exposureRow) bool { return r.fact.FromGame }),
		rows.Enum("answer", func(r *exposureRow) int8 { return answers[r.fact.Type] }),
	},
	rows.Nested("numbers", func(r *exposureRow) []events.Number { return r.fact.Numbers },
		rows.Text("name", func(n *events.Number) string { return n.Name }),
		rows.Number("value", func(n *events.Number) float64 { return n.Value }),
		rows.Flag("boolean", func(n *events.Number) bool { return n.Boolean }),
	),
	rows.Nested("traits", func(r *exposureRow) []events.Number { return r.fact.Traits },
		rows.Text("name", func(n *events.Number) string { return n.Name }),
		rows.Number("value", func(n *events.Number) float64 { return n.Value }),
	),
)

var answers = map[events.Type]int8{history.AssignmentMissed: 1, history.AssignmentReceived: 2}

func contextJSON(r *exposureRow) string {
	if len(r.fact.Context) == 0 {
		return ""
	}
	data, _ := json.Marshal(r.fact.Context) // it was read from JSON
	return string(data)
}

// weekRow is a part of a page or, on personDay, a packed.Person.
type weekRow struct {
	*job
	version uint64
	page    int
	*history.WeekRow
}

const personDay = math.MinInt32

var weekColumns = []rows.Column[weekRow]{
	rows.Label("type", func(r *weekRow) string { return string(r.Type) }),
	rows.Integer("day", func(r *weekRow) int64 { return r.Day }),
	rows.Text("player", func(r *weekRow) string { return r.player }),
	rows.Integer("page", func(r *weekRow) int64 { return int64(r.page) }),
	rows.Unsigned("version", func(r *weekRow) uint64 { return r.version }),
	rows.Moment("erased_at", func(r *weekRow) int64 { return r.erasedAt }),
	rows.Bytes("outline", func(r *weekRow) []byte { return r.Outline }),
	rows.Bytes("totals", func(r *weekRow) []byte { return r.Totals }),
	rows.Bytes("details", func(r *weekRow) []byte { return r.Details }),
	rows.Bytes("fields", func(r *weekRow) []byte { return r.Fields }),
}

// writer folds people, and gathers their rows.
type writer struct {
	version   uint64
	folder    history.Folder
	pages     *rows.Batch[pageRow]
	weeks     *rows.Batch[weekRow]
	exposures *rows.Batch[exposureRow]
	// weekRows and exposureRows are a page's.
	weekRows     []weekRow
	exposureRows []exposureRow
}

func newWriter(version uint64, all *generation) *writer {
	return &writer{
		version: version, folder: history.Folder{Passive: all.start.Passive, SealedBefore: all.sealedBefore},
		pages: rows.NewBatch(pageTable, pageColumns), weeks: rows.NewBatch(weekTable, weekColumns), exposures: rows.NewBatch(exposureTable, exposureColumns),
	}
}

// fold does a job, given its events. After an error it has added no row.
func (w *writer) fold(j *job, all []history.Event) error {
	person := packed.Person{IDs: j.ids, Pages: slices.Clip(j.versions[:j.start.Number])}
	err := w.folder.Fold(j.start, all, func(page *history.Page) {
		w.weekRows, w.exposureRows, person.Pages = w.weekRows[:0], w.exposureRows[:0], append(person.Pages, packed.Page{Version: w.version, Day: packed.DayOf(page.First)})
		for i := range page.Weeks {
			if week := &page.Weeks[i]; week.Type == "" && isSealed(week.Day, w.folder.SealedBefore) {
				week.Details = nil
			}
			w.weekRows = append(w.weekRows, weekRow{j, w.version, page.Number, &page.Weeks[i]})
		}
		for i := range page.Exposures {
			w.exposureRows = append(w.exposureRows, exposureRow{j, w.version, &page.Exposures[i]})
		}
		w.pages.Add(pageRow{j, w.version, page})
		w.weeks.Add(w.weekRows...)
		w.exposures.Add(w.exposureRows...)
	})
	if err != nil {
		return err
	}
	if person.Played = w.folder.Played(); len(person.Pages) == 0 { // nothing is left of them, so a Forget that is under way must take these rows too
		j.erasedAt, person.IDs = 0, nil
	}
	for number := len(person.Pages); number < j.pages; number++ {
		w.pages.Add(pageRow{j, w.version, &history.Page{Outline: history.Outline{Number: number}}})
	}
	w.weeks.Add(weekRow{j, w.version, 0, &history.WeekRow{Day: personDay, Outline: person.Bytes(w.version)}})
	return nil
}

// store writes the pages last, as it is by them that the next pass tells what has been done.
func (w *writer) store(ctx context.Context, store *warehouse.Store) error {
	var first errgroup.Group
	first.Go(func() error { return w.exposures.Store(ctx, store) })
	first.Go(func() error { return w.weeks.Store(ctx, store) })
	err := first.Wait()
	if err == nil {
		err = w.pages.Store(ctx, store)
	}
	if err != nil {
		return fmt.Errorf("store facts: %w", err)
	}
	return nil
}
