package report

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/metric"
)

// findDue returns the jobs whose reports must be made again, with their players enrolled.
func (r *refresh) findDue(ctx context.Context, jobs []*job, wanted bool) (due []*job, err error) {
	var fresh []*job
	byVersion, unsure := map[uint64][]*job{}, map[uint64][]*job{}
	for _, j := range jobs {
		if err := r.prepare(ctx, j); err != nil {
			return nil, err
		}
		stored := r.basisOf(j.id)
		switch {
		case j.design == nil:
		case j.task != nil && j.basis.continuesAs(j.next) && len(j.task.Failed) == 0 && r.stored[j.id] != nil:
			byVersion[j.basis.Facts.Version] = append(byVersion[j.basis.Facts.Version], j)
		case wanted || !stored.continuesAs(j.next) || !r.now.Before(stored.Expires):
			fresh = append(fresh, j)
		default: // the stored one stands, and if another process made it, what is in memory may be of an older config
			j.basis, j.task, j.report = stored, nil, nil
			if stored.Facts != j.next.Facts {
				unsure[stored.Facts.Version] = append(unsure[stored.Facts.Version], j)
			}
		}
	}
	for version, jobs := range byVersion {
		changed, err := r.enrolChanged(ctx, jobs, version)
		if due = append(due, changed...); err != nil {
			return due, err
		}
	}
	for version, jobs := range unsure {
		changed, err := r.thoseWithChanges(ctx, jobs, version)
		if fresh = append(fresh, changed...); err != nil {
			return due, err
		}
	}
	due = append(due, fresh...)
	for _, j := range fresh {
		j.fresh = true
		if j.task, err = r.newTask(ctx, j.design, Options{}); err != nil {
			return due, err
		}
	}
	if len(fresh) > 0 {
		_, err = r.enrol(ctx, tasksOf(fresh), nil)
	}
	return due, err
}

// prepare gives a job its design and what it is to follow from. One whose config cannot be used is left without.
func (r *refresh) prepare(ctx context.Context, j *job) error {
	d, err := r.designs.of(j.id)
	if err != nil {
		j.task, j.report, j.refusal = nil, nil, err
		return nil //nolint:nilerr // it is this experiment's refusal, and must hold up no other
	}
	_, stories, err := r.storiesOf(ctx, d)
	j.design, j.next = d, basis{Facts: r.Mark, Configs: r.designs.stamp, Design: d.digest + stories + resultsVersion}
	return err
}

func tasksOf(jobs []*job) (tasks []*task) {
	for _, j := range jobs {
		tasks = append(tasks, j.task)
	}
	return tasks
}

// changesFor returns those since a version that could bear on any of some jobs. What players do after an experiment's end does not.
func (r *refresh) changesFor(ctx context.Context, jobs []*job, version uint64) ([]facts.Person, error) {
	if !slices.ContainsFunc(jobs, func(j *job) bool { return j.basis.Facts != j.next.Facts }) {
		return nil, nil
	}
	changed, err := r.changedSince(ctx, version)
	return slices.DeleteFunc(slices.Clone(changed), func(p facts.Person) bool {
		return !slices.ContainsFunc(jobs, func(j *job) bool { return p.Since < j.basis.Until })
	}), err
}

// enrolChanged tells the studies of some jobs, which have the facts up to one version, who has changed. It returns those that are due.
func (r *refresh) enrolChanged(ctx context.Context, jobs []*job, version uint64) (due []*job, err error) {
	var open, closed []*job
	for _, j := range jobs {
		if j.basis.Until == metric.Forever {
			open = append(open, j)
		} else {
			closed = append(closed, j)
		}
	}
	for _, jobs := range [][]*job{open, closed} {
		changed, err := r.changesFor(ctx, jobs, version)
		if err == nil {
			changed, err = r.withQuitters(ctx, jobs, changed)
		}
		var touched []*task
		if err == nil && len(changed) > 0 {
			touched, err = r.enrol(ctx, tasksOf(jobs), changed)
		}
		if err != nil {
			return append(due, jobs...), err
		}
		for _, j := range jobs {
			if slices.Contains(touched, j.task) || !r.now.Before(j.basis.Expires) {
				due = append(due, j)
			} else {
				j.basis.Facts, j.basis.Configs = j.next.Facts, j.next.Configs
			}
		}
	}
	return due, nil
}

// withQuitters adds to some people those who are now known to have given up a story.
func (r *refresh) withQuitters(ctx context.Context, jobs []*job, people []facts.Person) ([]facts.Person, error) {
	quitters := map[string]bool{}
	for _, j := range jobs {
		for player, until := range j.task.mayResumeUntil {
			if !until.After(r.now) {
				quitters[player] = true
				delete(j.task.mayResumeUntil, player)
			}
		}
	}
	found, err := facts.People(ctx, r.store, slices.Collect(maps.Keys(quitters)))
	for _, ids := range found {
		people = append(people, facts.Person{ID: ids[0], IDs: ids})
	}
	slices.SortStableFunc(people, func(a, b facts.Person) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(people, func(a, b facts.Person) bool { return a.ID == b.ID }), err
}

// thoseWithChanges returns the jobs whose experiment has any person who has changed since a version.
func (r *refresh) thoseWithChanges(ctx context.Context, jobs []*job, version uint64) ([]*job, error) {
	changed, err := r.changesFor(ctx, jobs, version)
	if err != nil || len(changed) == 0 {
		return nil, err
	}
	var ids []string
	for _, j := range jobs {
		ids = append(ids, j.id)
	}
	people, err := r.ReadExposures(ctx, ids, changed)
	since := map[string]int64{}
	for i, p := range people {
		for _, x := range p.Exposures {
			if earlier, met := since[x.Experiment]; !met || changed[i].Since < earlier {
				since[x.Experiment] = changed[i].Since
			}
		}
	}
	return slices.DeleteFunc(jobs, func(j *job) bool {
		earliest, met := since[j.id]
		return !met || earliest >= j.basis.Until
	}), err
}
