package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/report/wording"
)

// ListSQL gives the stored part of each Listing.
const ListSQL = `SELECT experiment AS Experiment, anyIf(value, figure = 'traffic') AS Traffic, anyIf(value, figure = 'days') AS Days, anyIf(text, figure = 'headline') AS Verdict
FROM experiment_results
WHERE section IN ('experiment', 'verdict') AND variant = ''
GROUP BY Experiment
ORDER BY Experiment`

// quickRefresh is the longest that a list waits for a refresh.
const quickRefresh = 2 * time.Second

// List returns the stored verdicts. It refreshes them first if that is quick, and otherwise marks those that are older than the data.
func (s *Service) List(ctx context.Context) (*wording.Listings, error) {
	if time.Duration(s.took.Load()) < quickRefresh/2 {
		patient, cancel := context.WithTimeout(ctx, quickRefresh)
		defer cancel()
		switch err := s.Refresh(patient); {
		case err == nil:
			return s.list(ctx, true)
		case patient.Err() == nil:
			return nil, err
		}
		s.took.Store(int64(quickRefresh))
	}
	return s.ListStored(ctx)
}

// ListStored is List with no refresh.
func (s *Service) ListStored(ctx context.Context) (*wording.Listings, error) {
	return s.list(ctx, false)
}

// ListCurrent is List with every verdict as of now, and under a private config if one is given as Report takes it.
func (s *Service) ListCurrent(ctx context.Context, given *config.Config) (*wording.Listings, error) {
	consistent, l, err := s.begin(ctx, given)
	if err != nil {
		return nil, err
	}
	if l.designs.private {
		return l.listAfresh(consistent)
	}
	if err := s.Refresh(ctx); err != nil {
		return nil, err
	}
	return s.list(ctx, true)
}

// list reads the stored verdicts, which may be known to have just been refreshed.
func (s *Service) list(ctx context.Context, refreshed bool) (*wording.Listings, error) {
	stored, err := readStored(s.store.Consistent(ctx), s.store, nil)
	if err != nil {
		return nil, err
	}
	ctx, l, err := s.begin(ctx, nil)
	if err == nil {
		err = l.count(ctx)
	}
	if err != nil {
		return nil, err
	}
	r := refresh{stored: stored}
	return l.list(func(id string) wording.Listing {
		row, b := stored[id], r.basisOf(id)
		if row == nil {
			return wording.Listing{Experiment: id, Players: l.exposures[id], Harmed: []string{}, Stale: true}
		}
		listing := row.Listing
		listing.ComputedAt, listing.Stale = new(row.ComputedAt.UTC()), !refreshed && (b.Facts != l.Mark || b.Configs != l.designs.stamp || !l.now.Before(b.Expires))
		return listing
	}), nil
}

// listAfresh computes every verdict, and stores none.
func (l *loader) listAfresh(ctx context.Context) (*wording.Listings, error) {
	if err := l.count(ctx); err != nil {
		return nil, err
	}
	listings := map[string]wording.Listing{}
	for _, batch := range l.batches(l.ids()) {
		var tasks []*task
		for _, id := range batch {
			d, err := l.designs.of(id)
			if err != nil {
				listings[id] = wording.NewListing(id, nil, err)
				continue
			}
			t, err := l.newTask(ctx, d, Options{})
			if tasks = append(tasks, t); err != nil {
				return nil, err
			}
		}
		if _, err := l.enrol(ctx, tasks, nil); err != nil {
			return nil, err
		}
		if err := l.analyse(ctx, tasks); err != nil {
			return nil, err
		}
		for _, t := range tasks {
			var listing wording.Listing
			if t.err != nil {
				listing = wording.NewListing(t.design.ID, nil, t.err)
			} else if r, err := l.report(ctx, t); err != nil {
				return nil, err
			} else {
				listing = wording.NewListing(t.design.ID, r, nil)
				listing.Players = uint64(len(t.result.Table().Rows))
			}
			listing.ComputedAt = new(l.now.UTC())
			listings[t.design.ID] = listing
		}
	}
	return l.list(func(id string) wording.Listing { return listings[id] }), nil
}

// list gives each experiment's verdict its state in force, once count has been called.
func (l *loader) list(verdictOf func(id string) wording.Listing) *wording.Listings {
	ids, all := l.ids(), &wording.Listings{Experiments: []wording.Listing{}}
	slices.SortStableFunc(ids[:len(l.designs.histories)], func(a, b string) int {
		x, y := l.designs.histories[a], l.designs.histories[b]
		return cmp.Or(y.revisions[0].At.Compare(x.revisions[0].At), x.position-y.position)
	})
	for _, id := range ids {
		listing := verdictOf(id)
		if h := l.designs.histories[id]; h != nil {
			w, latest := h.revisions.Window(), h.revisions.Latest()
			listing.Defined, listing.Start, listing.End, listing.Winner = true, analysis.OptionalTime(w.From), analysis.OptionalTime(w.Until), latest.Winner
			listing.State = analysis.StateAt(l.now, listing.Start, listing.End, listing.Winner)
			listing.Traffic, listing.Notes = l.designs.served(id, listing.State, l.now)
		}
		all.Experiments = append(all.Experiments, listing)
	}
	return all
}

// A Standing is an experiment's stored verdict.
type Standing struct {
	wording.Listing
	// From is when the events that it rests on begin, or zero. If that is before the experiment's start, it is of an earlier run.
	From time.Time
}

// Standings reads every stored verdict in one small query, which may be a moment behind.
func (s *Service) Standings(ctx context.Context) (standings []Standing, err error) {
	stored, err := readStored(ctx, s.store, nil)
	delete(stored, "")
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		standings = append(standings, Standing{stored[id].Listing, stored[id].Basis.From})
	}
	return standings, err
}

// served returns the share of qualifying players that an experiment now enrols, and what else bears on who is served it.
func (all *designs) served(id string, state experiment.State, now time.Time) (traffic *float64, notes []string) {
	h := all.histories[id]
	d := h.revisions.Latest()
	switch {
	case state == experiment.Shipped && d.HeldBack > 0:
		return nil, []string{display.ShortPercent(1-d.HeldBack) + " of those who qualify get " + d.Winner + "."}
	case state == experiment.Shipped:
		return nil, []string{"Everyone who qualifies gets " + d.Winner + "."}
	case state == experiment.Ended && h.settings != all.inForce:
		return nil, []string{"It was taken out of the config."}
	case state == experiment.Ended:
		return nil, nil
	}
	for _, v := range d.Variants {
		if v.Stopped {
			notes = append(notes, v.Name+" is stopped.")
		} else if v.Weight == 0 {
			notes = append(notes, v.Name+" takes no new players.")
		}
	}
	var mates []string
	total := d.Traffic
	for _, e := range all.inForce.Experiments {
		if d.Layer == "" || e.Layer != d.Layer || e.ID == id {
			continue
		}
		if other := all.histories[e.ID].revisions.Latest(); other.StateAt(now) == experiment.Running {
			mates, total = append(mates, e.ID), total+other.Traffic
		}
	}
	if mates != nil {
		notes = append(notes, fmt.Sprintf("It shares the layer %s with %s.", d.Layer, analysis.FirstFew(mates)))
	}
	return new(d.Traffic / max(total, 1)), notes
}
