package effects

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/pipeline/warehouse"
	"github.com/questlog/questlog/quest"
)

// sample is some people, in order, with a history for each.
type sample struct {
	people    []string
	histories []goal.History
}

// fewestDays is how many of the latest days with any board are read, at the least.
const fewestDays = 28

// recentSince returns the start of the latest days that have enough boards between them, or the beginning.
func recentSince(ctx context.Context, store *warehouse.Store, enough uint64) (int64, error) {
	var days []struct {
		Day    int64  `ch:"day"`
		Boards uint64 `ch:"shown"`
	}
	err := store.Select(ctx, &days, `
		SELECT intDiv(toUnixTimestamp64Milli(first_at), 86400000) AS day, sum(length(boards.key)) AS shown
		FROM page_facts FINAL WHERE notEmpty(boards.key) AND first_at <= now64() GROUP BY day ORDER BY day DESC`)
	var boards uint64
	for i, d := range days[:max(len(days)-1, 0)] {
		if boards += d.Boards; boards >= enough && i+1 >= fewestDays {
			return d.Day * metric.Day, err
		}
	}
	return metric.Beginning, err
}

// A run is about runLength people whose ids are next to each other, and whose pages are therefore read together.
type run struct {
	// rank is a hash of the first id.
	rank   uint64
	people []member
	boards int
}

const runLength = 32

type member struct {
	id         string
	lastPlayed int64
}

// drawSample chooses, by their ids, among those who have had a board lately. To take the latest to play would leave out those who left.
func drawSample(ctx context.Context, store *warehouse.Store, cfg *config.Config) (*sample, error) {
	since, err := recentSince(ctx, store, goal.EnoughBoards)
	if err != nil {
		return nil, err
	}
	var (
		runs    []run
		current run
		boards  int
	)
	trim := func() {
		slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.rank, b.rank) })
		for ; len(runs) > 1 && boards > goal.EnoughBoards; runs = runs[:len(runs)-1] {
			boards -= runs[len(runs)-1].boards
		}
	}
	err = store.QueryArrow(ctx, func(r arrow.Record) error {
		var (
			player, lists, ids = warehouse.Column[*array.String](r, "player"), warehouse.Column[*array.List](r, "all_ids"), warehouse.Elements[*array.String](r, "all_ids")
			shown, played      = warehouse.Column[*array.Uint64](r, "shown"), warehouse.Column[*array.Int64](r, "played")
		)
	people:
		for i := range player.Len() {
			for k := range warehouse.Span(lists, i) {
				if cfg.IsStaff(ids.Value(k)) {
					continue people
				}
			}
			if hash := xxhash.Sum64String(player.Value(i)); hash%runLength == 0 || current.people == nil {
				runs, boards = append(runs, current), boards+current.boards
				if current = (run{rank: hash}); boards > 2*goal.EnoughBoards {
					trim()
				}
			}
			current.people = append(current.people, member{strings.Clone(player.Value(i)), played.Value(i)})
			current.boards += min(int(shown.Value(i)), goal.MaxBoards)
		}
		return nil
	}, `
		SELECT player, any(ids) AS all_ids, sum(length(boards.key)) AS shown, max(toUnixTimestamp64Milli(arrayMax(stretches.ended_at))) AS played
		FROM page_facts FINAL
		WHERE events > 0
		GROUP BY player HAVING maxIf(toUnixTimestamp64Milli(last_at), notEmpty(boards.key)) >= {since:Int64} AND shown > 0
		ORDER BY player
		SETTINGS optimize_aggregation_in_order = 1`, clickhouse.Named("since", since))
	runs, boards = append(runs, current), boards+current.boards
	trim()

	var members []member
	for _, r := range runs {
		members = append(members, r.people...)
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.id, b.id) })
	s := new(sample)
	for _, m := range members {
		s.people, s.histories = append(s.people, m.id), append(s.histories, goal.History{LastPlayed: m.lastPlayed, Since: since})
	}
	return s, err
}

// readBoards gives each history its boards.
func (s *sample) readBoards(ctx context.Context, store *warehouse.Store) error {
	// Those before the latest goal.MaxBoards only show that the player is a veteran.
	const mostOffers = 8 * goal.MaxBoards
	return facts.InRuns(ctx, s.people, func(ctx context.Context, run facts.Run) error {
		first, people := run.First, run.People
		var (
			n        int
			proposal string
			names    = map[string]string{}
		)
		kept := func(name string) string {
			if _, met := names[name]; !met {
				name = strings.Clone(name)
				names[name] = name
			}
			return names[name]
		}
		err := store.QueryArrow(ctx, func(r arrow.Record) error {
			text := func(name string) *array.String { return warehouse.Column[*array.String](r, name) }
			var (
				player, proposals, director = text("player"), text("proposal"), text("director")
				id, questType, fate         = text("quest"), text("quest_type"), text("fate")
				seen, ended, propensity     = warehouse.Column[*array.Int64](r, "seen"), warehouse.Column[*array.Int64](r, "ended"), warehouse.Column[*array.Float64](r, "chance")
			)
			for i := range player.Len() {
				for people[n] != player.Value(i) {
					n++
				}
				h := &s.histories[first+n]
				if len(h.Boards) == 0 || proposals.Value(i) != proposal || seen.Value(i) != h.Boards[len(h.Boards)-1].Time {
					h.Boards, proposal = append(h.Boards, goal.Board{Time: seen.Value(i), Director: kept(director.Value(i))}), strings.Clone(proposals.Value(i))
				}
				b := &h.Boards[len(h.Boards)-1]
				b.Offers = append(b.Offers, quest.Offer{
					Shown:   quest.Shown{Quest: quest.ID(kept(id.Value(i))), Type: quest.Type(kept(questType.Value(i))), Propensity: propensity.Value(i)},
					Outcome: quest.Outcome{Fate: quest.FateNamed(fate.Value(i)), EndedAt: ended.Value(i)},
				})
			}
			return nil
		}, `
			SELECT player, proposal, director, quest, quest_type, fate, toUnixTimestamp64Milli(time) AS seen,
				ifNull(toUnixTimestamp64Milli(ended_at), 0) AS ended, ifNull(propensity, 0) AS chance
			FROM quest_offers
			WHERE player IN {people:Array(String)}
			ORDER BY player, seen DESC, proposal, position
			LIMIT {most:UInt32} BY player`, clickhouse.Named("people", people), clickhouse.Named("most", mostOffers))
		for i := range people {
			slices.Reverse(s.histories[first+i].Boards)
		}
		return err
	})
}
