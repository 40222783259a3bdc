package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/model"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// qualities shows what the learner holds of each quest of the catalog.
func (s *Site) qualities(r *http.Request, catalog *bandit.Catalog, filter questFilter) *panel {
	p := &panel{ID: "quality", Title: "What the director has learned",
		Note: "The chances for a player drawn at random, with 95% intervals. Unlike the rates above, they do not depend on who was shown the quest."}
	l, err := s.dialLearner(r)
	if err != nil {
		return s.fail(r.Context(), p, err)
	}
	defer l.Close()
	var answer adminapi.Qualities
	if err := l.Call(r.Context(), http.MethodGet, "/v1/quests", nil, &answer); err != nil {
		return s.fail(r.Context(), p, learnerError(err))
	}
	qualities := slices.DeleteFunc(answer.Quests, func(q adminapi.Quality) bool {
		row, _ := catalog.Quest(q.Quest)
		return !q.Known || !filter.allows(row)
	})
	if len(qualities) == 0 {
		p.Note, p.Empty = "", "It has learned nothing yet about these quests."
		return p
	}
	slices.SortStableFunc(qualities, func(a, b adminapi.Quality) int { return cmp.Compare(b.Accept.Mean, a.Accept.Mean) })
	p.Table = display.NewTable("").With(display.Filed, "Id").With(display.Words, "Quest", "Type").
		With(display.Figures, "Accepts").With(display.Filed, "Accepts low", "Accepts high").With(display.Drawn, "").
		With(display.Figures, "Then finishes").With(display.Filed, "Finishes low", "Finishes high").With(display.Drawn, "").With(display.Words, "Suits")
	p.Table.Source, p.Table.Sortable = "From the learner: GET /v1/quests", true
	for _, q := range qualities[:min(len(qualities), questsListed)] {
		row, _ := catalog.Quest(q.Quest)
		names := []display.Cell{display.Text(string(q.Quest)), questCell(catalog, string(q.Quest)), display.Text(string(row.Type))}
		p.Table.Row(slices.Concat(names, chanceCells(&q.Accept), chanceCells(q.Finish), []display.Cell{suitsCell(q.Suits)})...)
	}
	return p
}

func chanceCells(c *model.Chance) []display.Cell {
	if c == nil {
		return []display.Cell{display.Figure(nil, display.Percent), {}, {}, {}}
	}
	return []display.Cell{
		display.Figure(&c.Mean, display.WholePercent).Over(display.WholePercent(c.Low) + " to " + display.WholePercent(c.High)),
		display.Figure(&c.Low, display.Number), display.Figure(&c.High, display.Number), display.Interval(c.Low, c.Mean, c.High),
	}
}

func suitsCell(suits []model.Suit) display.Cell {
	if len(suits) == 0 {
		return display.Cell{Detail: "No group stands out"}
	}
	groups := make([]string, len(suits))
	for i, suit := range suits {
		groups[i] = fmt.Sprintf("%s %s (%.1f times the odds)", suit.Field, suit.Value, suit.Odds)
	}
	return display.Prose(strings.Join(groups, "; "))
}

// contextsQuery reads the boards of the latest players alone.
var contextsQuery = newQuery(`
SELECT DISTINCT JSONExtractRaw(extra, 'context') AS context
FROM event_log
WHERE type = 'quest_proposal' AND player IN (
    SELECT player FROM quest_offers WHERE NOT startsWith(player, 'staff:') GROUP BY player ORDER BY max(time) DESC LIMIT 200)
LIMIT 2000`)

// recentContexts returns some that the game has sent, if the catalog has a use for them.
func (s *Site) recentContexts(ctx context.Context, catalog *bandit.Catalog) ([]person.Context, error) {
	if !slices.ContainsFunc(catalog.Quests(), func(q bandit.Quest) bool { return q.When != nil }) {
		return nil, nil
	}
	rows, _, err := fetchKept[struct {
		Context string `ch:"context"`
	}](ctx, s, contextsQuery)
	contexts := make([]person.Context, len(rows))
	for i, row := range rows {
		_ = json.Unmarshal([]byte(row.Context), &contexts[i]) // a board with none, or with a studio's own, has an empty one
	}
	return contexts, err
}

// unshown lists the catalog's quests that its rules keep from everyone, and those that happen never to have been shown.
func (s *Site) unshown(ctx context.Context, catalog *bandit.Catalog, filter questFilter, rows []funnelRow) *panel {
	const lately = 7 * 24 * time.Hour
	p := &panel{ID: "unshown", Title: "Quests that nobody sees"}
	contexts, err := s.recentContexts(ctx, catalog)
	if err != nil {
		return s.fail(ctx, p, err)
	}
	now, lastShown, finished := time.Now(), map[quest.ID]time.Time{}, map[quest.ID]bool{}
	for _, row := range rows {
		id := quest.ID(row.ID)
		if finished[id] = finished[id] || row.Finished > 0; row.LastShown.After(lastShown[id]) {
			lastShown[id] = row.LastShown
		}
	}
	// The contexts are a sample, so a recent showing outweighs them. It does not outweigh a season.
	why := map[quest.ID]string{}
	for _, h := range catalog.Hidden(now, contexts, func(id quest.ID) bool { return finished[id] }) {
		if now.Sub(lastShown[h.Quest]) > lately {
			why[h.Quest] = h.Why
		}
	}
	for _, h := range catalog.Hidden(now, nil, func(quest.ID) bool { return true }) {
		why[h.Quest] = h.Why
	}

	var ruledOut, unlucky [][]display.Cell
	for _, q := range catalog.Quests() {
		row := []display.Cell{display.Text(string(q.ID)), questCell(catalog, string(q.ID)), display.Text(string(q.Type))}
		switch {
		case !filter.allows(q):
		case why[q.ID] != "":
			ruledOut = append(ruledOut, append(row, display.Prose(why[q.ID]).Toned(display.Doubt)))
		case lastShown[q.ID].IsZero():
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
