package facts

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/pipeline"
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
	[]column[pageRow]{
		text("player", func(r *pageRow) string { return r.player }),
		integer("page", func(r *pageRow) int64 { return int64(r.fact.Number) }),
		hash("version", func(r *pageRow) uint64 { return r.version }),
		moment("erased_at", func(r *pageRow) int64 { return r.erasedAt }),
		list(func(r *pageRow) []string { return r.ids }, text("ids", itself[string])),
		integer("events", func(r *pageRow) int64 { return int64(r.fact.Events) }),
		moment("first_at", func(r *pageRow) int64 { return r.fact.First }),
		moment("last_at", func(r *pageRow) int64 { return r.fact.Last }),
		moment("seen_at", func(r *pageRow) int64 { return r.fact.Seen }),
		list(func(r *pageRow) []string { return r.fact.Joined }, text("joined", itself[string])),
		integer("open_until", func(r *pageRow) int64 { return r.fact.OpenUntil }),
		integer("first_sent", func(r *pageRow) int64 { return r.fact.FirstSent }),
		integer("last_sent", func(r *pageRow) int64 { return r.fact.LastSent }),
		text("checkpoint", func(r *pageRow) string { return string(r.fact.Checkpoint) }),
	},
	nested("details", func(r *pageRow) []history.Tally { return r.fact.Details },
		small("kind", func(t *history.Tally) int8 { return int8(t.Kind) }),
		text("name", func(t *history.Tally) string { return t.Name }),
		text("field", func(t *history.Tally) string { return t.Field }),
		moment("since", func(t *history.Tally) int64 { return t.Since }),
		moment("time", func(t *history.Tally) int64 { return t.Time }),
		hash("session", func(t *history.Tally) uint64 { return t.Session }),
		number("value", func(t *history.Tally) float64 { return t.Value }),
		hash("quest", func(t *history.Tally) uint64 { return t.Quest }),
	),
	nested("totals", func(r *pageRow) []history.Total { return r.fact.Totals },
		small("kind", func(t *history.Total) int8 { return int8(t.Kind) }),
		text("name", func(t *history.Total) string { return t.Name }),
		text("field", func(t *history.Total) string { return t.Field }),
		moment("since", func(t *history.Total) int64 { return t.Since }),
		moment("time", func(t *history.Total) int64 { return t.Time }),
		hash("count", func(t *history.Total) uint64 { return t.Count }),
		number("total", func(t *history.Total) float64 { return t.Sum }),
		number("highest", func(t *history.Total) float64 { return t.Highest }),
		number("latest", func(t *history.Total) float64 { return t.Value }),
		list(func(t *history.Total) []uint64 { return t.Quests }, hash("quests", itself[uint64])),
	),
	nested("offers", func(r *pageRow) []history.Offer { return r.fact.Offers },
		hash("key", func(o *history.Offer) uint64 { return o.Board.Key }),
		text("proposal", func(o *history.Offer) string { return string(o.Board.Proposal) }),
		text("board", func(o *history.Offer) string { return o.Board.Name }),
		text("director", func(o *history.Offer) string { return o.Board.Director }),
		moment("time", func(o *history.Offer) int64 { return o.Board.Time }),
		text("session", func(o *history.Offer) string { return o.Board.Session }),
		integer("position", func(o *history.Offer) int64 { return int64(o.Position) }),
		text("quest", func(o *history.Offer) string { return string(o.Quest) }),
		text("quest_type", func(o *history.Offer) string { return string(o.Type) }),
		number("propensity", func(o *history.Offer) float64 { return o.Propensity }),
		small("fate", func(o *history.Offer) int8 { return int8(o.Fate) }),
		moment("accepted_at", func(o *history.Offer) int64 { return o.AcceptedAt }),
		moment("ended_at", func(o *history.Offer) int64 { return o.EndedAt }),
	),
	nested("replaces", func(r *pageRow) []history.BoardRow { return r.fact.Replaces },
		integer("page", func(b *history.BoardRow) int64 { return int64(b.Page) }),
		hash("key", func(b *history.BoardRow) uint64 { return b.Key }),
	),
	nested("stretches", func(r *pageRow) []history.Stretch { return r.fact.Stretches },
		integer("number", func(s *history.Stretch) int64 { return int64(s.Number) }),
		text("session", func(s *history.Stretch) string { return s.Session }),
		moment("started_at", func(s *history.Stretch) int64 { return s.Start }),
		moment("ended_at", func(s *history.Stretch) int64 { return s.End }),
		integer("events", func(s *history.Stretch) int64 { return int64(s.Events) }),
		integer("playtime", func(s *history.Stretch) int64 { return s.Playtime }),
	),
	nested("remarks", func(r *pageRow) []history.Remark { return r.fact.Remarks },
		moment("time", func(r *history.Remark) int64 { return r.Time }),
		text("session", func(r *history.Remark) string { return r.Session }),
		text("question", func(r *history.Remark) string { return r.Question }),
		integer("answer", func(r *history.Remark) int64 { return int64(r.Answer) }),
		text("text", func(r *history.Remark) string { return r.Text }),
	),
)

var exposureColumns = slices.Concat(
	[]column[exposureRow]{
		text("experiment", func(r *exposureRow) string { return r.fact.Experiment }),
		text("player", func(r *exposureRow) string { return r.fact.Player }),
		hash("key", func(r *exposureRow) uint64 { return r.fact.Key() }),
		hash("version", func(r *exposureRow) uint64 { return r.version }),
		moment("erased_at", func(r *exposureRow) int64 { return r.erasedAt }),
		text("person", func(r *exposureRow) string { return r.player }),
		list(func(r *exposureRow) []string { return r.ids }, text("ids", itself[string])),
		moment("time", func(r *exposureRow) int64 { return r.fact.Time }),
		flag("from_table", func(r *exposureRow) bool { return r.fact.Type == events.PlayerRow }),
		moment("received_at", func(r *exposureRow) int64 { return r.fact.Received }),
		flag("seen_before", func(r *exposureRow) bool { return r.fact.SeenBefore }),
		text("variant", func(r *exposureRow) string { return r.fact.Variant }),
		hash("session", func(r *exposureRow) uint64 { return r.fact.SessionKey }),
		text("context", contextJSON),
	},
	nested("numbers", func(r *exposureRow) []events.Number { return r.fact.Numbers },
		text("name", func(n *events.Number) string { return n.Name }),
		number("value", func(n *events.Number) float64 { return n.Value }),
		flag("boolean", func(n *events.Number) bool { return n.Boolean }),
	),
	nested("traits", func(r *exposureRow) []events.Number { return r.fact.Traits },
		text("name", func(n *events.Number) string { return n.Name }),
		number("value", func(n *events.Number) float64 { return n.Value }),
	),
)

func contextJSON(r *exposureRow) string {
	if len(r.fact.Context) == 0 {
		return ""
	}
	data, _ := json.Marshal(r.fact.Context) // it was read from JSON
	return string(data)
}

// rows gathers what one batch writes.
type rows struct {
	version   uint64
	pages     *table[pageRow]
	exposures *table[exposureRow]
}

func newRows(version uint64) *rows {
	return &rows{version, newTable("page_facts", pageColumns), newTable("exposure_facts", exposureColumns)}
}

func (r *rows) add(j *job, page *history.Page) {
	r.pages.add(pageRow{j, r.version, page})
	for i := range page.Exposures {
		r.exposures.add(exposureRow{j, r.version, &page.Exposures[i]})
	}
}

// store writes the pages last, as it is by them that the next pass tells what has been done.
func (r *rows) store(ctx context.Context, store *pipeline.Store) error {
	err := r.exposures.store(ctx, store)
	if err == nil {
		err = r.pages.store(ctx, store)
	}
	if err != nil {
		return fmt.Errorf("store facts: %w", err)
	}
	return nil
}
