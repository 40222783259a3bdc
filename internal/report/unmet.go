package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/experiment"
)

// unmetField says which field of the context keeps a running experiment from enrolling anyone, if that can be told.
func (l *loader) unmetField(ctx context.Context, t *task) (string, error) {
	d := t.design.Latest()
	needed := d.When.Fields()
	if d.Unit != "" {
		needed = append(needed, d.Unit)
	}
	if t.Size() > 0 || needed == nil || t.result.State != experiment.Running {
		return "", nil
	}
	if l.contextFields == nil {
		// A request that enrols nobody is not logged, but a session's start or a board has the same context.
		const query = `SELECT arraySort(groupUniqArrayArray(JSONExtractKeys(extra, 'context'))) FROM (
			SELECT extra FROM event_log WHERE type IN ('assignment', 'quest_proposal', 'session_start') AND received_at >= {since:DateTime} LIMIT 200000)`
		l.contextFields = []string{}
		if err := l.store.QueryRow(ctx, query, clickhouse.Named("since", l.now.UTC().AddDate(0, 0, -7).Format(time.DateTime))).Scan(&l.contextFields); err != nil {
			return "", fmt.Errorf("list the fields of recent contexts: %w", err)
		}
	}
	unmet := slices.DeleteFunc(needed, func(field string) bool { return slices.Contains(l.contextFields, field) })
	switch {
	case len(unmet) == 0:
		return "", nil
	case len(l.contextFields) == 0:
		return fmt.Sprintf("no request that was logged this week has had the field %s. If players have been asking, check its spelling.", analysis.Quoted(unmet)), nil
	}
	return fmt.Sprintf("no request that was logged this week has had the field %s. Check its spelling: they have had %s.", analysis.Quoted(unmet), analysis.Quoted(l.contextFields)), nil
}
