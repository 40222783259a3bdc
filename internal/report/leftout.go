package report

import (
	"context"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/internal/facts"
)

// RefreshLeftOut brings only the view left_out up to date, which is quick however long the reports take. The error may be facts.ErrBuilding.
func (s *Service) RefreshLeftOut(ctx context.Context) error {
	ctx, l, err := s.begin(ctx, nil)
	if err == nil {
		err = s.newRefresh(l).leaveOut(ctx)
	}
	if s.mayOnlyRead(err) {
		return nil
	}
	return err
}

// leaveOut brings the view left_out up to date, by looking at the people who have changed since it last was.
func (r *refresh) leaveOut(ctx context.Context) error {
	s := r.service
	release, err := s.leavingOut.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	d, err := r.designs.of("")
	if err != nil {
		return err
	}
	if s.leftOut == (basis{}) {
		stored, err := readStored(ctx, r.store, []string{})
		if err != nil {
			return err
		}
		if all := stored[""]; all != nil {
			s.leftOut = all.Basis
		}
	}
	before, now := s.leftOut, basis{Facts: r.Mark, Design: d.digest}
	if before.Facts == now.Facts && before.Design == now.Design || r.now.Before(s.leftOutAt) {
		return nil
	}
	everyone := !before.continuesAs(now)
	if everyone {
		before.Facts.Version = 0
	}
	people, err := r.changedSince(ctx, before.Facts.Version)
	if err == nil {
		err = r.players.leaveOut(ctx, d, people, everyone, before.Facts.Removals != r.Removals)
	}
	if err == nil {
		s.leftOut, s.leftOutAt = now, r.now
	}
	return err
}

// leaveOut stores which of some people, who may be everyone, are left out.
func (w *playerWriter) leaveOut(ctx context.Context, d *design, people []facts.Person, everyone, erased bool) error {
	digests, err := w.readDigests(ctx, []string{""})
	if err != nil {
		return err
	}
	var gone []string
	stored := digests[""]
	for _, p := range people {
		switch reason := d.LeftOut.Reason(p.IDs...); {
		case reason == "" && stored[p.ID] != 0:
			gone = append(gone, p.ID)
		case reason != "" && stored[p.ID] != xxhash.Sum64String(reason):
			w.batch.Add(playerRow{player: p.ID, version: w.version, digest: xxhash.Sum64String(reason), excluded: reason})
		}
		delete(stored, p.ID)
	}
	for player := range stored {
		if everyone {
			gone = append(gone, player)
		}
	}
	if err := w.remove(ctx, "", gone, erased); err != nil {
		return err
	}
	return w.flush(ctx)
}
