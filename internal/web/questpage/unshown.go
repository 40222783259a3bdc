package questpage

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// requestsSQL reads the contexts and the traits of the latest players, and of a few who were shown each of some quests in the last week.
const requestsSQL = `
SELECT player,
    groupUniqArrayIf(20)(JSONExtractRaw(extra, 'context'), type = 'quest_proposal') AS contexts,
    groupUniqArrayIf(20)(JSONExtractRaw(extra, 'traits'), type = 'player_profile') AS profiles
FROM event_log
WHERE type IN ('quest_proposal', 'player_profile') AND player IN (
    SELECT player FROM (SELECT player FROM quest_offers WHERE NOT startsWith(player, 'staff:') GROUP BY player ORDER BY max(time) DESC LIMIT 200)
    UNION ALL
    SELECT player FROM (
        SELECT player FROM quest_offers
        WHERE has(JSONExtract({quests:String}, 'Array(String)'), quest) AND time > now() - INTERVAL 7 DAY AND NOT startsWith(player, 'staff:')
        ORDER BY time DESC LIMIT 3 BY quest LIMIT 3000))
GROUP BY player`

// finishedSQL finds which of some quests have been finished, with or without a board.
const finishedSQL = `
SELECT DISTINCT coalesce(nullIf(JSONExtractString(extra, 'quest'), ''), JSONExtractRaw(extra, 'quest')) AS quest
FROM event_log
WHERE type = 'quest_submit' AND has(JSONExtract({quests:String}, 'Array(String)'), quest) AND NOT startsWith(player, 'staff:')`

func aboutQuests(sql string, ids []quest.ID) backend.Query {
	list, _ := json.Marshal(ids) // they are text
	return backend.NewQuery(sql, "quests", string(list))
}

// recentRequests returns some that the game has made, if the catalog has a use for them.
func (s *Pages) recentRequests(ctx context.Context, catalog *bandit.Catalog) (inputs []*condition.Input, err error) {
	var ruled []quest.ID
	for _, q := range catalog.Quests() {
		if q.When != nil {
			ruled = append(ruled, q.ID)
		}
	}
	if ruled == nil {
		return nil, nil
	}
	rows, _, err := backend.FetchCached[struct {
		Player   string   `ch:"player"`
		Contexts []string `ch:"contexts"`
		Profiles []string `ch:"profiles"`
	}](ctx, s.Backend, aboutQuests(requestsSQL, ruled[:min(len(ruled), questsListed)]))
	for _, row := range rows {
		traits := person.Traits{}
		for _, profile := range row.Profiles {
			_ = json.Unmarshal([]byte(profile), &traits) // it was checked on its way in
		}
		for _, text := range row.Contexts {
			var context person.Context
			_ = json.Unmarshal([]byte(text), &context) // a board with none, or with a studio's own, has an empty one
			inputs = append(inputs, condition.Prepare(context).WithTraits(traits))
		}
	}
	return inputs, err
}

// whyHidden gives the reason for each quest that the catalog's rules keep from everyone.
func (s *Pages) whyHidden(ctx context.Context, catalog *bandit.Catalog, rows []funnelRow) (map[quest.ID]string, error) {
	inputs, err := s.recentRequests(ctx, catalog)
	if err != nil {
		return nil, err
	}
	now, finished, doubtful := time.Now(), map[quest.ID]bool{}, map[quest.ID]bool{}
	for _, row := range rows {
		finished[quest.ID(row.ID)] = finished[quest.ID(row.ID)] || row.Finished > 0
	}
	// The game may hand out a prerequisite on no board. The events are searched only for those that matter.
	catalog.Hidden(now, inputs, func(id quest.ID) bool {
		if !finished[id] {
			doubtful[id] = true
		}
		return true // so that the quest's other prerequisites are asked about too
	})
	if len(doubtful) > 0 {
		handedOut, _, err := backend.FetchCached[funnelKey](ctx, s.Backend, aboutQuests(finishedSQL, slices.Sorted(maps.Keys(doubtful))))
		if err != nil {
			return nil, err
		}
		for _, row := range handedOut {
			finished[quest.ID(row.ID)] = true
		}
	}
	why := map[quest.ID]string{}
	for _, h := range catalog.Hidden(now, inputs, func(id quest.ID) bool { return finished[id] }) {
		why[h.Quest] = h.Why
	}
	return why, nil
}

// unshown lists the catalog's quests that its rules keep from everyone, and those that happen never to have been shown.
func (s *Pages) unshown(ctx context.Context, catalog *bandit.Catalog, filter questFilter, rows []funnelRow) *ui.Panel {
	p := &ui.Panel{ID: "unshown", Title: "Quests that nobody sees"}
	why, err := s.whyHidden(ctx, catalog, rows)
	if err != nil {
		return s.Fail(ctx, p, err)
	}
	shown := map[quest.ID]bool{}
	for _, row := range rows {
		shown[quest.ID(row.ID)] = true
	}
	var ruledOut, unlucky [][]display.Cell
	for _, q := range catalog.Quests() {
		row := []display.Cell{display.Text(string(q.ID)), questCell(catalog, string(q.ID)), display.Text(string(q.Type))}
		switch {
		case !filter.allows(q):
		case why[q.ID] != "":
			ruledOut = append(ruledOut, append(row, display.Prose(why[q.ID]).Toned(display.Doubt)))
		case !shown[q.ID]:
			unlucky = append(unlucky, append(row, display.Prose("The rules allow it, but it has not been shown yet.")))
		}
	}
	listed := slices.Concat(ruledOut, unlucky)
	if len(listed) == 0 {
		p.Points = []display.Point{{Tone: display.Good, Text: "Every quest has been shown, and the catalog's rules keep none from everyone."}}
		return p
	}
	p.Note = fmt.Sprintf("The catalog's rules keep %s from everyone. Retired quests are not listed.", display.Plural(len(ruledOut), "quest"))
	p.Table = display.NewTable("").With(display.Filed, "Id").With(display.Words, "Quest", "Type", "Why")
	p.Table.Source, p.Table.Rows = "From the catalog's rules, held against the latest boards", listed[:min(len(listed), questsListed)]
	return p
}
