package facts

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// job is the pages of one id that must be written again.
type job struct {
	player string
	// ids are those of the person whose account this is. A guest's id has none, and its own pages go out of use.
	ids []string
	// events is about how many will be read. time and sent are the earliest of the new ones, and then sent bounds the read.
	events     int
	time, sent int64
	// refolded counts the events of this generation's pages that it folds again.
	refolded int
	start    history.Start
	// pages is how many are in use, and versions has theirs.
	pages    int
	versions []packed.Page
	// erasedAt is the last erasure of any of the ids, in Unix milliseconds, or 0.
	erasedAt int64
}

// stored is what page_facts has for one id.
type stored struct {
	pages    []history.Outline
	versions []packed.Page
	// current is false if any page was made from other ids, before an erasure or in an earlier generation.
	current bool
	// outdated is set for the last two.
	outdated bool
}

// plan returns the jobs that some changes make in the pass's shards, each with the page that it starts at.
func (p *pass) plan(ctx context.Context, changes []change) (planned []*job, err error) {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.Player == events.SystemPlayer || person.Placeholder(c.Player) })
	var ids []string
	for _, c := range changes {
		ids = append(ids, c.Player)
	}
	people, err := resolve(ctx, p.store, ids, p.Version, p.notices)
	if err != nil {
		return nil, err
	}
	jobs := map[string]*job{}
	for _, c := range changes {
		account := people[c.Player][0]
		if account != c.Player && p.owns(c.Player) {
			jobs[c.Player] = &job{player: c.Player}
		}
		if !p.owns(account) {
			continue
		}
		j := jobs[account]
		if j == nil {
			j = &job{player: account, ids: people[c.Player], time: math.MaxInt64, sent: math.MaxInt64, erasedAt: p.erasedAt(people[c.Player]...)}
			jobs[account] = j
		}
		j.add(c)
	}
	if p.firstOfStep != "" {
		if err := p.joinSteps(ctx, changes, jobs); err != nil {
			return nil, fmt.Errorf("count the events of people's other ids: %w", err)
		}
	}
	inOrder := slices.SortedFunc(maps.Values(jobs), func(a, b *job) int { return strings.Compare(a.player, b.player) })
	for _, listed := range split(inOrder, func(j *job) float64 { return shareOfList(j.player) }) {
		found, err := p.outlines(ctx, listed)
		if err != nil {
			return nil, fmt.Errorf("read the stored pages: %w", err)
		}
		for _, j := range listed {
			if j.choose(found[j.player], len(p.Done) == 0) {
				if p.scanned != nil { // another reducer may have been here first
					j.restart()
				}
				planned = append(planned, j)
			}
		}
	}
	return planned, nil
}

// joinSteps makes a first pass fold a person once, in the step of their first id, and allow for the events that their others have.
func (p *pass) joinSteps(ctx context.Context, changes []change, jobs map[string]*job) error {
	jobOf := map[string]*job{}
	for _, j := range jobs {
		for _, id := range j.ids {
			jobOf[id] = j
		}
	}
	for _, c := range changes {
		delete(jobOf, c.Player)
	}
	var folded []*job
	for _, listed := range splitIDs(slices.Sorted(maps.Keys(jobOf))) {
		others, _, err := p.changesAfter(ctx, "", changesSQL(p.isNew()+" AND player IN {ids:Array(String)}"), clickhouse.Named("ids", listed))
		if err != nil {
			return err
		}
		for _, c := range others {
			j := jobOf[c.Player]
			if j.add(c); c.Player < p.firstOfStep && p.owns(c.Player) {
				folded = append(folded, j)
			}
		}
	}
	for _, j := range folded {
		j.events = 0 // with which they are passed over, if their pages are current
	}
	return nil
}

func (j *job) add(c change) {
	j.events, j.time, j.sent = j.events+int(c.Events), min(j.time, c.Time), min(j.sent, c.Sent)
}

// choose picks the job's first page, and reports whether there is anything to write. In a first pass all the events are new, even those that pages have.
func (j *job) choose(s *stored, firstPass bool) bool {
	if s == nil {
		j.restart()
		return j.ids != nil
	}
	j.pages, j.versions = s.pages[len(s.pages)-1].Number+1, s.versions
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
	paged := 0
	for _, page := range s.pages[first:] {
		paged, j.sent = paged+page.Events, min(j.sent, page.FirstSent)
	}
	if !s.outdated {
		j.refolded = paged
	}
	if firstPass {
		j.events = max(j.events, paged)
	} else {
		j.events += paged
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
	return found, p.store.QueryShards(ctx, memory.DefaultAllocator, func(r arrow.Record) error {
		var (
			player, version       = warehouse.Column[*array.String](r, "player"), warehouse.Column[*array.Uint64](r, "version")
			lists, ids            = warehouse.Column[*array.List](r, "ids"), warehouse.Elements[*array.String](r, "ids")
			page, events          = warehouse.Column[*array.Uint32](r, "page"), warehouse.Column[*array.Uint32](r, "events")
			first, last, erasedAt = times(r, "first_at"), times(r, "last_at"), times(r, "erased_at")
			openUntil             = warehouse.Column[*array.Int64](r, "open_until")
			firstSent, lastSent   = warehouse.Column[*array.Int64](r, "first_sent"), warehouse.Column[*array.Int64](r, "last_sent")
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
			for k := range warehouse.Span(lists, i) {
				madeFrom = append(madeFrom, ids.Value(k))
			}
			s.outdated = s.outdated || version.Value(i) < p.Generation || int64(erasedAt[i]) != j.erasedAt
			s.current = s.current && !s.outdated && slices.Equal(madeFrom, j.ids)
			s.versions = append(s.versions, packed.Page{Version: version.Value(i), Day: packed.DayOf(int64(first[i]))})
			s.pages = append(s.pages, history.Outline{
				Number: int(page.Value(i)), Events: int(events.Value(i)), First: int64(first[i]), Last: int64(last[i]),
				OpenUntil: openUntil.Value(i), FirstSent: firstSent.Value(i), LastSent: lastSent.Value(i),
			})
		}
		return nil
	}, `
		SELECT player, page, version, erased_at, ids, events, first_at, last_at, open_until, first_sent, last_sent
		FROM `+pageTable+` FINAL
		WHERE player IN {players:Array(String)} AND events > 0
		ORDER BY player, page`, warehouse.Players{Name: "players", IDs: players})
}

func times(r arrow.Record, name string) []arrow.Timestamp {
	return warehouse.Column[*array.Timestamp](r, name).TimestampValues()
}
