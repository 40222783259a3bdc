package report

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/report/wording"
	"github.com/questlog/questlog/pipeline"
)

const (
	// pollEvery is how often Run looks for new facts and configs, and idlePollEvery how often once it has
	// found none for idleAfter. recheckEvery is how often it looks for reports that time alone has changed.
	pollEvery     = 500 * time.Millisecond
	idlePollEvery = 2 * time.Second
	idleAfter     = 5 * time.Second
	recheckEvery  = 10 * time.Second
	// restFactor times the duration of a refresh passes before new facts bring the next, up to longestRest. A new config does not wait.
	restFactor  = 9
	longestRest = 10 * time.Minute
	// liveFor is how long a live experiment's report lasts with no new events, as retention depends on the time.
	liveFor = time.Hour
	// keptPlayers is how many players' values are kept in memory between refreshes, over all experiments.
	keptPlayers = 2_000_000
	// thinEvery is how often experiment_history is thinned.
	thinEvery = time.Hour
)

// Run keeps the stored reports up to date until ctx ends. A failure is logged and tried again.
func (s *Service) Run(ctx context.Context) error {
	if err := s.store.Migrate(ctx); err != nil {
		return err
	}
	var (
		last            basis
		rested, thinned time.Time
	)
	for pause, changed := pollEvery, time.Now(); pipeline.Sleep(ctx, pause) == nil; {
		started := time.Now()
		seen, err := s.readMarks(ctx)
		if seen.Facts != last.Facts || seen.Configs != last.Configs {
			pause, changed = pollEvery, started
		} else if started.Sub(changed) > idleAfter {
			pause = idlePollEvery
		}
		due := seen.Facts != last.Facts || started.After(last.Expires)
		if err == nil && (seen.Configs != last.Configs || due && started.After(rested)) {
			if err = s.Refresh(ctx); err == nil {
				last = basis{Facts: seen.Facts, Configs: seen.Configs, Expires: started.Add(recheckEvery)}
			}
			rested = time.Now().Add(min(restFactor*time.Since(started), longestRest))
		}
		if err == nil && time.Since(thinned) >= thinEvery {
			thinned, err = started, thinHistory(ctx, s.store, started)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, facts.ErrBuilding) {
			s.logger.Warn("the stored reports were not refreshed", zap.Error(err))
			_ = pipeline.Sleep(ctx, 10*pollEvery) // the loop's condition sees the end
		}
	}
	return nil
}

// Refresh brings every stored report, and the views that follow from them, up to date with the facts and the logged config.
// It measures only the people whose facts have changed, and costs two small queries if none have. The error may be facts.ErrBuilding.
func (s *Service) Refresh(ctx context.Context) error {
	release, err := s.refreshing.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	ctx, l, err := s.begin(ctx, nil)
	if err != nil {
		return err
	}
	now := basis{Facts: l.Mark, Configs: l.designs.stamp}
	if s.checked.Facts == now.Facts && s.checked.Configs == now.Configs && l.now.Before(s.checked.Expires) {
		return nil
	}
	r := s.newRefresh(l)
	if r.stored, err = readStored(ctx, s.store, nil); err != nil {
		return err
	}
	if err := l.count(ctx); err != nil {
		return err
	}
	ids := l.ids()
	for id, row := range r.stored { // all the players of these have been erased
		if id != "" && l.designs.histories[id] == nil && l.exposures[id] == 0 && row.Listing.Players > 0 {
			ids = append(ids, id)
		}
	}
	r.ranks = ids
	for _, batch := range l.batches(ids) {
		if _, err := r.update(ctx, batch, false); err != nil {
			return err
		}
	}
	if err := r.finish(ctx, &now); err != nil {
		return err
	}
	s.checked = now
	s.took.Store(int64(time.Since(l.now)))
	return nil
}

// kept is what the service remembers of an experiment. Whoever has its turn may use it.
type kept struct {
	turn turn
	// task is nil unless its players are in memory. It and the report follow from the basis.
	task   *task
	report *wording.Report
	// refusal says why there is no report.
	refusal error
	basis   basis
	// size and used choose what to forget, and belong to the service's lock.
	size int
	used time.Time
}

// refresh is one bringing up to date of some stored reports.
type refresh struct {
	*loader
	service *Service
	// stored has what was stored when it began.
	stored map[string]*storedReport
	// ranks lists all experiments, the most important first, if all are being refreshed.
	ranks   []string
	players *playerWriter
	// changes has the people who have changed since each version that was asked about.
	changes map[uint64][]facts.Person
	// expires is when the first report that it has looked at must be made again.
	expires time.Time
}

func (s *Service) newRefresh(l *loader) *refresh {
	return &refresh{
		loader: l, service: s, changes: map[uint64][]facts.Person{}, expires: l.now.Add(liveFor),
		players: newPlayerWriter(l.store, uint64(l.now.UnixNano())),
	}
}

func (r *refresh) changedSince(ctx context.Context, version uint64) (people []facts.Person, err error) {
	people, known := r.changes[version]
	if !known {
		people, err = r.ChangedSince(ctx, version)
		r.changes[version] = people
	}
	return people, err
}

// basisOf returns what an experiment's stored report is known to follow from.
func (r *refresh) basisOf(id string) basis {
	var own basis
	if row := r.stored[id]; row != nil {
		own = row.Basis
		if all := r.stored[""]; all != nil && all.Version >= row.Version { // it has been found current since
			own.Facts, own.Configs = all.Basis.Facts, all.Basis.Configs
		}
	}
	return own
}

// job is an experiment in a refresh.
type job struct {
	*kept
	id     string
	design *design
	// next is what it is to follow from, and fresh says that all its players are measured.
	next  basis
	fresh bool
	// outcome and failure are the report and the refusal as they were when its turn ended.
	outcome *wording.Report
	failure error
}

// update stores the reports of some experiments, as far as they are out of date. If wanted, it makes sure to have them all.
func (r *refresh) update(ctx context.Context, ids []string, wanted bool) (all []*job, err error) {
	var due []*job
	for _, id := range slices.Sorted(slices.Values(ids)) { // everyone takes their turns in one order
		j := &job{id: id}
		var release func()
		if j.kept, release, err = r.service.take(ctx, id); err != nil {
			return nil, err
		}
		defer release()
		all = append(all, j)
	}
	defer func() {
		for _, j := range due {
			if err != nil { // it may be half done
				j.task, j.report = nil, nil
			}
		}
	}()
	if due, err = r.findDue(ctx, all, wanted); err == nil && len(due) > 0 {
		err = r.measureAndStore(ctx, due)
	}
	for _, j := range all {
		j.outcome, j.failure = j.report, j.refusal
		if expires := later(j.basis.Expires, r.basisOf(j.id).Expires); expires.After(r.now) && expires.Before(r.expires) {
			r.expires = expires
		}
	}
	return all, err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// measureAndStore finishes some jobs. Their players are stored first, as it is by the report that a later refresh tells what has been done.
func (r *refresh) measureAndStore(ctx context.Context, jobs []*job) error {
	if err := r.analyse(ctx, tasksOf(jobs)); err != nil {
		return err
	}
	reports := make([]*storedReport, len(jobs))
	for i, j := range jobs {
		if j.report, j.refusal = r.report(ctx, j.task); j.refusal != nil && !errors.As(j.refusal, new(*analysis.OptionError)) {
			return j.refusal
		}
		j.basis = j.next.completed(j.task, r.now)
		reports[i] = r.newStored(j)
	}
	err := r.storePlayers(ctx, jobs, reports)
	if err == nil {
		err = r.storeReports(ctx, reports)
	}
	if err != nil && r.service.mayOnlyRead(err) {
		for _, j := range jobs {
			j.task = nil
		}
		return nil
	}
	for i, j := range jobs {
		r.stored[j.id] = reports[i]
	}
	return err
}

func (r *refresh) storePlayers(ctx context.Context, jobs []*job, reports []*storedReport) error {
	var fresh []string
	for _, j := range jobs {
		if j.fresh {
			fresh = append(fresh, j.id)
		}
	}
	digests, err := r.players.readDigests(ctx, fresh)
	if err != nil {
		return err
	}
	for i, j := range jobs {
		table := new(analysis.Table)
		if j.task.result != nil {
			table = j.task.result.Table()
		} else if !j.fresh { // its players stay as they were, until it can be reported again
			j.task = nil
			continue
		}
		reports[i].Listing.Players = uint64(len(table.Rows))
		reports[i].Zeroed = slices.DeleteFunc(slices.Clone(table.Metrics), func(name string) bool { return !table.Zeroed(name) })
		gone, err := r.players.write(ctx, j.id, table, digests[j.id], j.task.removed)
		if err == nil {
			err = r.players.remove(ctx, j.id, gone, r.basisOf(j.id).Facts.Removals != r.Removals)
		}
		if j.task.removed = nil; err != nil {
			return err
		}
		if j.task.result == nil {
			j.task = nil
		}
	}
	return r.players.flush(ctx)
}

// finish ends a refresh of all experiments, and records what they all now follow from.
func (r *refresh) finish(ctx context.Context, now *basis) error {
	d, err := r.designs.of("")
	if err != nil {
		return err
	}
	before := r.basisOf("")
	now.Design, now.Expires = d.digest, r.expires
	if before.Facts == now.Facts && before.Configs == now.Configs && before.Design == now.Design {
		return nil
	}
	if err = r.leaveOut(ctx); err == nil {
		err = r.storeReports(ctx, []*storedReport{{Version: r.players.version, ComputedAt: r.now, Basis: *now}})
	}
	if r.service.mayOnlyRead(err) {
		return nil
	}
	return err
}
