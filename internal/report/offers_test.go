package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// A move is a quest event in short: a board's quests are the letters of quest.
type move struct {
	second                int
	kind, proposal, quest string
}

func (w *world) move(player string, moves []move) {
	for _, m := range moves {
		at := time.Duration(m.second) * time.Second
		if m.kind != "proposal" {
			w.send(player, at, "quest_"+m.kind, "'quest':%q,'proposal':%q", m.quest, m.proposal)
			continue
		}
		var quests []string
		for _, q := range m.quest {
			quests = append(quests, fmt.Sprintf(`{"id":"%c","type":"any"}`, q))
		}
		w.send(player, at, "quest_proposal", "'proposal':%q,'quests':[%s]", m.proposal, strings.Join(quests, ","))
	}
}

// fates returns each player's offers' fates, in order.
func (w *world) fates() map[string]string {
	fates := map[string]string{}
	for row := range strings.SplitSeq(w.rows(`
		SELECT player, arrayStringConcat(arraySort(groupArray((time, position, fate))).3, ' ') FROM quest_offers GROUP BY player`), " | ") {
		player, list, _ := strings.Cut(row, " ")
		fates[player] = list
	}
	return fates
}

func TestAcceptIsCreditedOnceToItsBoard(t *testing.T) {
	cases := map[string]struct {
		moves []move
		want  string
	}{
		"older-board":       {[]move{{1, "proposal", "A", "x"}, {2, "proposal", "B", "x"}, {3, "accept", "A", "x"}}, "active ignored"},
		"before-its-board":  {[]move{{1, "accept", "A", "x"}, {2, "submit", "", "x"}, {3, "proposal", "A", "yx"}}, "ignored submitted"},
		"names-no-board":    {[]move{{1, "proposal", "A", "x"}, {2, "proposal", "B", "x"}, {3, "accept", "", "x"}, {4, "proposal", "C", "x"}}, "ignored active ignored"},
		"reused-id":         {[]move{{1, "proposal", "A", "x"}, {2, "proposal", "A", "x"}, {3, "accept", "A", "x"}, {4, "proposal", "A", "x"}}, "ignored active ignored"},
		"sent-twice":        {[]move{{1, "proposal", "A", "x"}, {2, "accept", "A", "x"}, {3, "accept", "", "x"}, {4, "abandon", "", "x"}, {5, "submit", "", "x"}}, "abandoned"},
		"not-on-that-board": {[]move{{1, "proposal", "A", "x"}, {2, "proposal", "B", "y"}, {3, "accept", "B", "x"}}, "ignored ignored"},
		"accepted-again": {[]move{
			{1, "proposal", "A", "x"}, {2, "accept", "A", "x"}, {3, "proposal", "B", "x"}, {4, "accept", "B", "x"}, {5, "submit", "", "x"}, {6, "submit", "", "x"},
		}, "lapsed submitted"},
		"taken-up-again": {[]move{{1, "proposal", "A", "x"}, {2, "accept", "A", "x"}, {3, "abandon", "", "x"}, {4, "accept", "A", "x"}, {5, "submit", "", "x"}}, "submitted"},
		"one-instant-each": {[]move{
			{1, "proposal", "A", "x"}, {1, "accept", "A", "x"}, {1, "submit", "", "x"},
			{2, "proposal", "B", "x"}, {2, "accept", "", "x"}, {2, "expire", "", "x"},
		}, "submitted expired"},
		"retaken-at-once": {[]move{
			{1, "proposal", "A", "x"}, {1, "accept", "A", "x"},
			{2, "submit", "", "x"}, {2, "proposal", "B", "x"}, {2, "accept", "B", "x"}, {3, "abandon", "", "x"},
		}, "submitted abandoned"},
	}
	w := newWorld(t)
	for name, c := range cases {
		w.move(name, c.moves)
	}

	got := w.fates()
	for name, c := range cases {
		if got[name] != c.want {
			t.Errorf("%s: %s, want %s", name, got[name], c.want)
		}
	}
}

func TestMemoryFollowsOneBusyPlayerAndNotTheirSquare(t *testing.T) {
	const boards = 20_000
	w := newWorld(t)
	w.assign("bot", "e", "a", 0)
	for i := range boards {
		w.move("bot", []move{{i, "proposal", fmt.Sprint(i), "xyz"}, {i, "accept", "", "x"}, {i, "submit", "", "x"}})
		w.send("bot", time.Duration(i)*time.Second, "metric", "'session':'%d','name':'gold','value':1", i)
	}
	w.flush() // into a part of its own
	w.play("someone", 0, 1, 0)
	// One byte for each pair of the bot's boards would take all of this limit.
	const limit = " SETTINGS max_memory_usage = 400000000"
	w.selects("SELECT value FROM player_metrics WHERE metric IN ('quests_submitted', 'gold')"+limit, "20000 | 20000")
	w.selects("SELECT countIf(fate = 'submitted') FROM quest_offers"+limit, "20000")
	// Another player's rows are found without reading the bot's.
	for _, view := range []string{"quest_offers", "assignments", "feedback", "survey_answers"} {
		w.rows("SELECT * FROM " + view + " WHERE player = 'someone' SETTINGS max_rows_to_read = 1000")
	}
}
