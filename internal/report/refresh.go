package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.uber.org/zap"
)

const (
	// restFactor times the duration of a refresh passes before the next, so that refreshing takes at most 5% of the time.
	restFactor = 19
	// staleAfter is when results are refreshed with no new events, as retention depends on the time.
	staleAfter = time.Hour
	// lookEvery is how often stale results are looked for.
	lookEvery = 5 * time.Minute
	// lateAfterEnd is how long after an experiment's end each new fact brings a refresh. Later ones wait until it is stale.
	lateAfterEnd = 48 * time.Hour
	// A refresh takes at least fewestUndefined of the experiments that no config has had, and more until it has lasted undefinedTime.
	fewestUndefined = 3
	undefinedTime   = 2 * time.Second
	// thinEvery is how often experiment_history is thinned.
	thinEvery = time.Hour
)

// Run refreshes experiment_results every so often until ctx ends. A failure is logged and tried again next time.
func (s *Service) Run(ctx context.Context, every time.Duration) error {
	if err := s.store.Migrate(ctx); err != nil {
		return err
	}
	r := s.newRefresher()
	for wait := every; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		started := time.Now()
		if err := r.refresh(ctx); err != nil && ctx.Err() == nil {
			s.logger.Warn("experiment_results was not refreshed", zap.Error(err))
		}
		wait = max(every, restFactor*time.Since(started))
	}
}

// refresher remembers enough to skip work that would change nothing.
type refresher struct {
	*Service
	// progress is the reducer's when the facts were last looked at, and due is what is left to do since.
	progress        uint64
	due             []pending
	looked, thinned time.Time
	built           map[string]builtReport
	saved           map[string]savedReport
}

func (s *Service) newRefresher() *refresher {
	return &refresher{Service: s, built: map[string]builtReport{}, saved: map[string]savedReport{}}
}

// pending is an experiment to refresh, and the fingerprint of its facts.
type pending struct {
	Listing
	facts uint64
}

type builtReport struct {
	facts uint64
	at    time.Time
}

type savedReport struct {
	digest uint64
	at     int64
}

// refresh stores the reports of the experiments that have new facts. One experiment's failure does not stop the others.
func (r *refresher) refresh(ctx context.Context) (failures error) {
	if err := r.findDue(ctx); err != nil {
		return err
	}
	var left []pending
	undefined, started := 0, time.Now()
	for _, p := range r.due {
		if !p.Defined {
			if undefined++; undefined > fewestUndefined && time.Since(started) > undefinedTime {
				left = append(left, p)
				continue
			}
		}
		err := r.update(ctx, p.Listing)
		if err == nil || errors.As(err, new(*OptionError)) {
			r.built[p.Experiment] = builtReport{p.facts, time.Now()}
		} else {
			left = append(left, p) // it may pass
		}
		failures = errors.Join(failures, err)
	}
	r.due = left
	if time.Since(r.thinned) >= thinEvery {
		r.thinned = time.Now()
		failures = errors.Join(failures, thinHistory(ctx, r.store, r.thinned))
	}
	return failures
}

// fingerprintsQuery gives each experiment a number that changes when its players' facts do. The entry for "" is for the configs.
const fingerprintsQuery = `
	SELECT mapFromArrays(groupArray(experiment), groupArray(fingerprint))
	FROM (
		SELECT experiment, sum(cityHash64(player, latest)) AS fingerprint
		FROM (SELECT DISTINCT experiment, person AS player FROM exposure_facts FINAL) AS joined
		INNER JOIN (SELECT player, max(version) AS latest FROM page_facts GROUP BY player) AS pages USING (player)
		GROUP BY experiment
		UNION ALL
		SELECT '', count() FROM configs
	)`

// findDue lists the experiments whose facts or config have changed, or whose report is stale: the defined
// ones first. Any game can make up others, so those take turns, by their players and how long they have waited.
func (r *refresher) findDue(ctx context.Context) error {
	var progress uint64
	if err := r.store.QueryRow(ctx, "SELECT sum(version) + sum(after) FROM fact_progress FINAL").Scan(&progress); err != nil {
		return err
	}
	if progress == r.progress && time.Since(r.looked) < lookEvery {
		return nil
	}
	var fingerprints map[string]uint64
	if err := r.store.QueryRow(ctx, fingerprintsQuery).Scan(&fingerprints); err != nil {
		return fmt.Errorf("look for new facts: %w", err)
	}
	listings, err := List(ctx, r.store)
	if err != nil {
		return err
	}
	now := time.Now()
	r.progress, r.looked, r.due = progress, now, nil
	for _, l := range listings {
		p, last := pending{l, fingerprints[""]}, r.built[l.Experiment]
		// The players of an experiment that is long over still play, and that changes nothing in it.
		if l.End == nil || now.Sub(*l.End) < lateAfterEnd {
			p.facts += fingerprints[l.Experiment]
		}
		if p.facts != last.facts || now.Sub(last.at) >= staleAfter {
			r.due = append(r.due, p)
		}
	}
	urgency := func(p pending) float64 {
		if p.Defined {
			return math.Inf(1)
		}
		return float64(p.Players) * min(now.Sub(r.built[p.Experiment].at), 2*staleAfter).Seconds()
	}
	slices.SortStableFunc(r.due, func(a, b pending) int { return cmp.Compare(urgency(b), urgency(a)) })
	return nil
}

func (r *refresher) update(ctx context.Context, l Listing) error {
	report, err := Build(ctx, r.store, nil, l.Experiment, Options{}) // what is stored follows the logged config alone
	if err != nil {
		return err
	}
	digest := xxhash.New()
	if err := report.WriteJSON(digest); err != nil {
		return err
	}
	if l.ComputedAt != nil && r.saved[l.Experiment] == (savedReport{digest.Sum64(), l.ComputedAt.UnixMilli()}) {
		return nil
	}
	if err := Save(ctx, r.store, report); err != nil {
		return err
	}
	r.saved[l.Experiment] = savedReport{digest.Sum64(), report.ComputedAt.UnixMilli()}
	return nil
}
