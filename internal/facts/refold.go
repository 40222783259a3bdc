package facts

import (
	"context"
	"fmt"
	"slices"

	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/metric"
)

// The details of a sealed week are not stored, as they say again what its sealed events do. Only a window that
// starts or ends while the person was playing needs them, and then that person's history is folded for the purpose.

// lacksDetails reports whether a row's details are needed, and were not stored.
func (w *storedWeek) lacksDetails() bool { return w.cut && w.detailed && w.details == "" }

// foldDetails makes again the tallies of those weeks of some people that lack details.
func (r *reading) foldDetails(ctx context.Context, people []int) error {
	var jobs []*job
	places := map[*job]int{}
	for _, n := range people {
		if slices.ContainsFunc(r.waiting[n], func(w storedWeek) bool { return w.lacksDetails() }) {
			_ = r.person.Read(r.People[n], 0, r.waiting[n][0].outline) // it has been read once
			j := &job{player: r.People[n], ids: slices.Clone(r.person.IDs), events: len(r.person.Pages) * history.PageSize}
			jobs, places[j] = append(jobs, j), n
		}
	}
	ctx = r.store.Consistent(ctx, "event_log", SealedTable)
	p := &pass{Reducer: &Reducer{store: r.store}, all: r.all, readOnly: true}
	if err := p.readNotices(ctx); err != nil {
		return err
	}
	folder := &history.Folder{Passive: r.all.start.Passive, SealedBefore: metric.Forever}
	for _, batch := range batches(jobs) {
		read, release, err := p.readEvents(ctx, batch)
		for i := 0; i < len(batch) && err == nil; i++ {
			n := places[batch[i]]
			r.waiting[n], err = withDetails(r.waiting[n], folder, read[i])
		}
		if release(); err != nil {
			return fmt.Errorf("fold sealed events: %w", err)
		}
	}
	return nil
}

// withDetails replaces those of a person's weeks that lack details, given all their events.
func withDetails(rows []storedWeek, folder *history.Folder, all []history.Event) ([]storedWeek, error) {
	lacking := map[int32]bool{}
	for _, w := range rows {
		if w.lacksDetails() {
			lacking[w.day] = true
		}
	}
	rows = slices.DeleteFunc(rows, func(w storedWeek) bool { return w.kind == 0 && lacking[w.day] })
	err := folder.Fold(history.Start{}, all, func(page *history.Page) {
		for _, week := range page.Weeks {
			if week.Type == "" && lacking[int32(week.Day)] {
				rows = append(rows, storedWeek{day: int32(week.Day), page: int32(page.Number), outline: string(week.Outline), body: string(week.Totals), details: string(week.Details), detailed: true})
			}
		}
	})
	slices.SortFunc(rows, compareWeeks)
	return rows, err
}
