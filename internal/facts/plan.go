package facts

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/pipeline"
)

// job is the pages of one id that must be written again.
type job struct {
	player string
	// ids are those of the person whose account this is. A guest's id has none, and its own pages go out of use.
	ids []string
	// events is about how many will be read. time and sent are the earliest of the new ones, and then sent bounds the read.
	events     int
	time, sent int64
	start      history.Start
	// pages is how many are in use.
	pages int
	// erasedAt is the last erasure of any of the ids, in Unix milliseconds, or 0.
	erasedAt int64
}

// stored is what page_facts has for one id.
type stored struct {
	pages []history.Outline
	// current is false if any page was made from other ids, before an erasure or in an earlier generation.
	current bool
}

// plan settles the page that each job starts at, and leaves out those with nothing to do.
func (p *pass) plan(ctx context.Context, jobs []*job) (planned []*job, err error) {
	for _, listed := range split(jobs, func(j *job) float64 { return shareOfList(j.player) }) {
		for _, j := range listed {
			for _, id := range j.ids {
				if erasure, ok := p.notices.Erasure(id); ok {
					j.erasedAt = max(j.erasedAt, erasure.At.UnixMilli())
				}
			}
		}
		found, err := p.outlines(ctx, listed)
		if err != nil {
			return nil, fmt.Errorf("read the stored pages: %w", err)
		}
		for _, j := range listed {
			if j.choose(found[j.player]) {
				planned = append(planned, j)
			}
		}
	}
	return planned, nil
}

// choose picks the job's first page, and reports whether there is anything to write.
func (j *job) choose(s *stored) bool {
	if s == nil {
		j.restart()
		return j.ids != nil
	}
	j.pages = s.pages[len(s.pages)-1].Number + 1
	if j.ids == nil {
		return true
	}
	first := 0
	if s.current && j.pages == len(s.pages) {
		if j.events == 0 { // an alias that changed nothing for them
			return false
		}
		first = history.FirstChanged(s.pages, j.time, j.sent)
	}
	j.start = history.Start{Number: first, First: s.pages[first].First}
	for _, page := range s.pages[first:] {
		j.events, j.sent = j.events+page.Events, min(j.sent, page.FirstSent)
	}
	if first == 0 {
		j.restart()
	}
	return true
}

// restart makes the job fold the whole history.
func (j *job) restart() { j.start, j.sent = history.Start{}, math.MinInt64 }

func (p *pass) outlines(ctx context.Context, jobs []*job) (map[string]*stored, error) {
	byPlayer, players := map[string]*job{}, make([]string, len(jobs))
	for i, j := range jobs {
		byPlayer[j.player], players[i] = j, j.player
	}
	found := map[string]*stored{}
	return found, p.store.QueryArrow(ctx, func(r arrow.Record) error {
		var (
			player, version       = pipeline.Column[*array.String](r, "player"), pipeline.Column[*array.Uint64](r, "version")
			lists, ids            = pipeline.Column[*array.List](r, "ids"), pipeline.Elements[*array.String](r, "ids")
			page, events          = pipeline.Column[*array.Uint32](r, "page"), pipeline.Column[*array.Uint32](r, "events")
			first, last, erasedAt = times(r, "first_at"), times(r, "last_at"), times(r, "erased_at")
			openUntil             = pipeline.Column[*array.Int64](r, "open_until")
			firstSent, lastSent   = pipeline.Column[*array.Int64](r, "first_sent"), pipeline.Column[*array.Int64](r, "last_sent")
			madeFrom              []string
		)
		for i := range int(r.NumRows()) {
			j := byPlayer[player.Value(i)]
			s := found[j.player]
			if s == nil {
				s = &stored{current: true}
				found[j.player] = s
			}
			madeFrom = madeFrom[:0]
			for k := range pipeline.Span(lists, i) {
				madeFrom = append(madeFrom, ids.Value(k))
			}
			s.current = s.current && version.Value(i) >= p.Generation && int64(erasedAt[i]) == j.erasedAt && slices.Equal(madeFrom, j.ids)
			s.pages = append(s.pages, history.Outline{
				Number: int(page.Value(i)), Events: int(events.Value(i)), First: int64(first[i]), Last: int64(last[i]),
				OpenUntil: openUntil.Value(i), FirstSent: firstSent.Value(i), LastSent: lastSent.Value(i),
			})
		}
		return nil
	}, `
		SELECT player, page, version, erased_at, ids, events, first_at, last_at, open_until, first_sent, last_sent
		FROM page_facts FINAL
		WHERE player IN {players:Array(String)} AND events > 0
		ORDER BY player, page`, clickhouse.Named("players", players))
}

func times(r arrow.Record, name string) []arrow.Timestamp {
	return pipeline.Column[*array.Timestamp](r, name).TimestampValues()
}
