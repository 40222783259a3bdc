package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/pipeline"
)

// Listing is an experiment that can be reported.
type Listing struct {
	Experiment string     `json:"experiment" ch:"experiment"`
	Defined    bool       `json:"defined" ch:"defined"`
	Start      *time.Time `json:"start" ch:"start"`
	End        *time.Time `json:"end" ch:"end"`
	// Players counts everyone ever assigned, staff and those who switched too.
	Players uint64 `json:"players" ch:"players"`
	// Outcome, Summary and ComputedAt are of the latest stored report, if there is one.
	Outcome    string     `json:"outcome" ch:"outcome"`
	Summary    string     `json:"summary" ch:"summary"`
	ComputedAt *time.Time `json:"computed_at" ch:"computed_at"`
}

// List returns every experiment that has a definition or a player, the most recently active first.
func List(ctx context.Context, store *pipeline.Store) ([]Listing, error) {
	listings := []Listing{}
	err := store.Select(ctx, &listings, `
		SELECT experiment, toBool(max(is_defined)) AS defined, max(starts) AS start, max(ends) AS end, sum(assigned) AS players,
			max(stored_outcome) AS outcome, max(stored_summary) AS summary, max(stored_at) AS computed_at
		FROM (
			SELECT experiment, 1 AS is_defined, start AS starts, end AS ends, toUInt64(0) AS assigned, defined_at AS active_at,
				'' AS stored_outcome, '' AS stored_summary, NULL AS stored_at
			FROM experiments
			UNION ALL
			SELECT toString(experiment), 0, NULL, NULL, uniqExact(player), max(time), '', '', NULL
			FROM event_log WHERE type IN ('assignment', 'player_row') GROUP BY experiment
			UNION ALL
			SELECT experiment, 0, NULL, NULL, 0, toDateTime64(0, 3, 'UTC'), maxIf(text, figure = 'outcome'), maxIf(text, figure = 'summary'), max(computed_at)
			FROM experiment_results WHERE section = 'verdict' AND variant = '' GROUP BY experiment
		)
		GROUP BY experiment
		ORDER BY max(active_at) DESC, experiment`)
	if err != nil {
		return nil, fmt.Errorf("list the experiments: %w", err)
	}
	return listings, nil
}

// unknownExperiment returns an error that lists the known experiments, or nil if this is one of them.
func unknownExperiment(ctx context.Context, store *pipeline.Store, given *config.Config, experiment string) error {
	listings, err := List(ctx, store)
	if err != nil {
		return err
	}
	var known []string
	for _, l := range listings {
		known = append(known, l.Experiment)
	}
	if given != nil {
		for _, e := range given.Experiments {
			known = append(known, e.ID)
		}
	}
	switch slices.Sort(known); {
	case slices.Contains(known, experiment):
		return nil
	case known == nil:
		return fmt.Errorf("%w %q, nor any other yet: define one in the config, or send assignment events", ErrUnknownExperiment, experiment)
	}
	return fmt.Errorf("%w %q: the known ones are %s", ErrUnknownExperiment, experiment, quoted(slices.Compact(known)))
}
