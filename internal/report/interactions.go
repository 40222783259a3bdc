package report

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/abtest"
)

// overlapQuery gives the players that the experiment shares with others, by their variant there. It takes only those
// assigned under the other's commonest weights, so that its variants' players are alike in when they joined.
const overlapQuery = `
	WITH shared AS (
		SELECT experiment, toString(mapSort(weights)) AS split, variant, groupArray(player) AS players
		FROM assignments
		WHERE experiment != {id:String} AND excluded = '' AND player IN (SELECT person FROM exposure_facts WHERE experiment = {id:String})
		GROUP BY experiment, split, variant
		HAVING count() >= {least:UInt64}
	)
	SELECT experiment, groupArray(variant) AS variants, groupArray(players) AS players_by_variant
	FROM shared
	GROUP BY experiment, split
	HAVING count() > 1
	ORDER BY sum(length(players)) DESC, experiment, split
	LIMIT 1 BY experiment
	LIMIT 100`

type overlap struct {
	Experiment string     `ch:"experiment"`
	Variants   []string   `ch:"variants"`
	Players    [][]string `ch:"players_by_variant"`
}

// findInteractions looks for other experiments whose variant changes what this one does to the primary metric.
// Experiments are assigned independently, so overlap alone biases nothing and is not reported.
func (b *builder) findInteractions(ctx context.Context) error {
	const least = 2 * abtest.MinPlayers
	// Everyone in another experiment is on one side of the holdout.
	if b.Paired || b.isHoldout() || b.untrusted() || b.Metrics[b.Verdict.Primary] == nil || len(b.people.units) < 2*least {
		return nil
	}
	var overlaps []overlap
	// Most experiments share no player, which is far quicker to find out.
	const shareQuery = `SELECT count() FROM (SELECT 1 FROM exposure_facts
		WHERE experiment != {id:String} AND person IN (SELECT person FROM exposure_facts WHERE experiment = {id:String}) LIMIT 1)`
	var shared uint64
	if err := b.store.QueryRow(ctx, shareQuery, clickhouse.Named("id", b.Experiment)).Scan(&shared); err != nil || shared == 0 {
		return err
	}
	if err := b.store.Select(ctx, &overlaps, overlapQuery, clickhouse.Named("id", b.Experiment), clickhouse.Named("least", fmt.Sprint(least))); err != nil {
		return fmt.Errorf("read the players' other experiments: %w", err)
	}
	if len(overlaps) == 0 {
		return nil
	}
	values := b.valuesIn(b.Verdict.Primary)
	for _, o := range overlaps {
		b.testInteraction(o, values, b.rule.Among(len(overlaps)*pairsAmong(len(o.Variants))))
	}
	return nil
}

func (b *builder) testInteraction(o overlap, values map[string]*metricValues, bounds abtest.Bounds) {
	theirs, groups := map[string]int{}, map[string]group{}
	for i, players := range o.Players {
		for _, player := range players {
			theirs[player] = i + 1
		}
		groups[o.Variants[i]] = b.group(func(_ *reading, u *unit) bool { return theirs[u.player] == i+1 })
	}
	names := slices.Sorted(maps.Keys(groups))
	for _, variant := range b.contenders {
		effects := make([]abtest.Evidence, len(names))
		for i, name := range names {
			effects[i], _ = b.evidence(groups[name][variant], values[variant], variant)
		}
		i, j, shown := widestDifference(effects, bounds)
		if !shown {
			continue
		}
		write := scaleOf(b.Metrics[b.Verdict.Primary]).difference
		summary := fmt.Sprintf("What %s does to %s depends on the experiment %s: %s with %s, and %s with %s. The verdict is for the two as they are now mixed.",
			variant, b.Verdict.Primary, o.Experiment, write(effects[i].Difference.Value), names[i], write(effects[j].Difference.Value), names[j])
		b.Interactions = append(b.Interactions, Interaction{Experiment: o.Experiment, Variant: variant, Summary: summary})
		b.check("interaction:"+o.Experiment+":"+variant, Warned, "%s", summary)
	}
}
