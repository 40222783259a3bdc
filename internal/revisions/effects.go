package revisions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/person"
)

// Effect says who a change to an item bears on.
type Effect struct {
	Item config.Key `json:"item"`
	Text string     `json:"text"`
}

// Bounds on what is read to say who a change affects.
const (
	recentRecords = 200_000
	recentPlayers = 20_000
	// describedItems is how many changed items are looked into.
	describedItems = 50
)

// Effects says how many recent players each changed condition matches, and how many enrolled players would be served something else.
func (s *Service) Effects(ctx context.Context, plan *Plan) (effects []Effect, err error) {
	recent := sync.OnceValues(func() ([]person.Context, error) { return s.recentContexts(ctx) })
	for _, c := range plan.Changes[:min(len(plan.Changes), describedItems)] {
		var texts []string
		for _, when := range conditionsIn(c) {
			contexts, err := recent()
			if err != nil {
				return nil, err
			}
			texts = append(texts, describeMatches(when, contexts))
		}
		if section, id := c.Item.Split(); section == config.Experiments && c.Before != nil {
			moved, err := s.describeMoves(ctx, id, plan.Config)
			if err != nil {
				return nil, err
			}
			texts = append(texts, moved...)
		}
		if c.Item == config.KeepEventsKey && plan.Config.KeepEvents > 0 {
			text, err := s.describeExpiry(ctx, plan.Config.KeepEvents)
			if err != nil {
				return nil, err
			}
			texts = append(texts, text)
		}
		for _, text := range texts {
			effects = append(effects, Effect{c.Item, text})
		}
	}
	return effects, nil
}

// conditionsIn returns the conditions that an item has after a change.
func conditionsIn(c Change) (texts []string) {
	for _, when := range append(gjson.GetBytes(c.After, "rules.#.when").Array(), gjson.GetBytes(c.After, "when")) {
		if strings.TrimSpace(when.Str) != "" && !slices.Contains(texts, when.Str) {
			texts = append(texts, when.Str)
		}
	}
	return texts
}

// recentContexts returns what the game last said of each of the players whose events are the latest in the log.
func (s *Service) recentContexts(ctx context.Context) ([]person.Context, error) {
	bounds, err := s.log.Events.Bounds(ctx)
	if err != nil {
		return nil, err
	}
	var latest []string
	for partition, b := range bounds {
		latest = append(latest, fmt.Sprintf("partition = %d AND offset >= %d", partition, b.End-int64(recentRecords/len(bounds))))
	}
	var rows []struct {
		Contexts []string `ch:"contexts"`
	}
	err = s.store.Select(ctx, &rows, `
		SELECT arraySlice(arraySort(groupArrayIf((time, JSONExtractRaw(extra, 'context') AS context), context != '')), -8).2 AS contexts
		FROM event_log
		WHERE (`+strings.Join(latest, " OR ")+`) AND player != {system:String}
		GROUP BY player
		ORDER BY cityHash64(player)
		LIMIT `+fmt.Sprint(recentPlayers), clickhouse.Named("system", events.SystemPlayer))
	if err != nil {
		return nil, fmt.Errorf("read recent players' contexts: %w", err)
	}
	contexts := make([]person.Context, len(rows))
	for i, row := range rows {
		contexts[i] = person.Context{}
		for _, text := range row.Contexts {
			maps.Copy(contexts[i], (&events.Event{Extra: []byte(`{"context":` + text + `}`)}).Context())
		}
	}
	return contexts, nil
}

// ShareMatching returns the share of recent players who meet a condition. It is 1 if that cannot be told.
func (s *Service) ShareMatching(ctx context.Context, text string) (float64, error) {
	when, err := condition.Compile(text)
	if when == nil || when.ReadsTraits() {
		return 1, err
	}
	contexts, err := s.recentContexts(ctx)
	if len(contexts) == 0 {
		return 1, err
	}
	matches := matching(when, contexts)
	if matches == 0 {
		return 0, errors.New("no recent player meets the condition")
	}
	return float64(matches) / float64(len(contexts)), nil
}

func matching(when *condition.Condition, contexts []person.Context) (matches int) {
	for _, context := range contexts {
		if when.Holds(context) {
			matches++
		}
	}
	return matches
}

func describeMatches(text string, contexts []person.Context) string {
	when, _ := condition.Compile(text) // the plan has been checked
	switch {
	case len(contexts) == 0:
		return fmt.Sprintf("No player has been seen yet to try %s on.", text)
	case when.ReadsTraits():
		return fmt.Sprintf("%s turns on players' traits, so its matches are not counted here.", text)
	}
	matches := matching(when, contexts)
	said := fmt.Sprintf("%s matches %d of %d recent players (%.0f%%).", text, matches, len(contexts), 100*float64(matches)/float64(len(contexts)))
	for _, field := range when.Fields() {
		if !slices.ContainsFunc(contexts, func(c person.Context) bool { _, has := c[field]; return has }) {
			return said + fmt.Sprintf(" None of them has had the field %q: check its spelling.", field)
		}
	}
	return said
}

// describeMoves counts the players of each variant of a running experiment who would be served something else.
func (s *Service) describeMoves(ctx context.Context, id string, planned *config.Config) (texts []string, err error) {
	var enrolled []struct {
		Variant string `ch:"variant"`
		Players uint64 `ch:"players"`
	}
	err = s.store.Select(ctx, &enrolled, "SELECT variant, count() AS players FROM assignments WHERE experiment = {id:String} GROUP BY variant ORDER BY variant", clickhouse.Named("id", id))
	if err != nil {
		return nil, fmt.Errorf("count the enrolled players: %w", err)
	}
	served := func(c *config.Config, variant string) *experiment.Variant {
		d := c.Serving.Find(id)
		if d == nil {
			return nil
		}
		history := experiment.History{{Experiment: id, Variant: variant, Time: time.Now().UnixMilli()}}
		return c.Serving.Evaluate(experiment.Request{Now: time.Now(), History: history}, []*experiment.Definition{d}).Decisions[0].Variant
	}
	for _, group := range enrolled {
		who := fmt.Sprintf("The %d players who were enrolled in %q", group.Players, group.Variant)
		switch d, before, after := planned.Serving.Find(id), served(s.Live.Current(), group.Variant), served(planned, group.Variant); {
		case before == nil:
		case after == nil:
			texts = append(texts, who+" will get the game's own defaults.")
		case d.HeldBack > 0 && group.Variant != d.Winner:
			texts = append(texts, fmt.Sprintf("%s will get %q as its rollout reaches them, and until then %q.", who, d.Winner, d.Variants[0].Name))
		case before.Name != after.Name:
			texts = append(texts, fmt.Sprintf("%s will get %q.", who, after.Name))
		case !before.ServesSame(after):
			texts = append(texts, who+" will get other values. A variant is compared only up to when it changes.")
		}
	}
	if len(enrolled) > 0 && len(texts) == 0 {
		texts = []string{"No player who is enrolled will be served anything else."}
	}
	return texts, nil
}
