package web_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/apptest"
)

func TestChangeIsNotCalledClearWhereTheVerdictWouldNotBe(t *testing.T) {
	t.Parallel()
	r := apptest.Start(t, "primary: gold\nmetrics: {crashes: {lower_is_better: true}}")
	var s script
	sizes := map[string][2]int{"sound": {30, 30}, "small": {8, 8}, "lopsided": {30, 90}}
	for experiment, players := range sizes {
		for v, variant := range []string{"control", "new"} {
			for i := range players[v] {
				player := fmt.Sprint(experiment, variant, i)
				s.add(player, events.Assignment, events.Draft{Experiment: experiment, Variant: variant})
				for _, metric := range []string{"gold", "crashes"} {
					s.add(player, events.Metric, events.Draft{Name: metric, Value: json.RawMessage(fmt.Sprint(100*v + i%5))})
				}
			}
		}
	}
	s.send(t, r)
	for experiment, want := range map[string]string{"sound": "Higher", "small": "Too few", "lopsided": "Withheld"} {
		if row := rows(t, r, "/experiments/"+experiment+"?csv=lift")[1]; row["Metric"] != "gold" || row["Change"] != want {
			t.Errorf("%s has %v, want %s", experiment, row, want)
		}
	}
	if page := get(t, r, "/experiment?id=sound"); strings.Count(page, `"Good"></span>Higher`) != 1 || strings.Count(page, `"Bad"></span>Higher`) != 1 {
		t.Error("more gold should be marked good, and more crashes bad")
	}
}

// fillSQL makes 1,500 players of 100 events: an assignment, then 33 times a board, an accept and a submit.
const fillSQL = `
INSERT INTO event_log (player, id, sent_time, time, received_at, type, experiment, variant, proposal, quest, quest_ids, quest_types, extra, offset)
WITH intDiv(number, 100) AS p, number % 100 AS step, intDiv(step + 2, 3) AS board,
    arrayMap(i -> (cityHash64(p, board) + i) % 100, [0, 1, 2]) AS quests
SELECT concat('p', toString(p)), toString(step), toDateTime64('2026-03-01', 3, 'UTC') + number / 100 AS at, at, now(),
    if(step = 0, 'assignment', ['quest_submit', 'quest_proposal', 'quest_accept'][step % 3 + 1]) AS kind,
    if(step = 0, 'test', ''), if(step = 0, ['old', 'new'][p % 2 + 1], ''),
    if(step % 3 = 0, '', toString(board)), if(step % 3 = 1 OR step = 0, '', toString(quests[1])),
    arrayMap(q -> toString(q), if(step % 3 = 1, quests, [])), arrayMap(q -> toString(q % 4), if(step % 3 = 1, quests, [])),
    multiIf(step = 0, concat('{"experiment":"test","variant":"', ['old', 'new'][p % 2 + 1], '"}'),
        step % 3 = 1, concat('{"proposal":"', toString(board), '","quests":[', arrayStringConcat(arrayMap(q -> format('{{"id":"{}","type":"{}"}}', q, q % 4), quests), ','), ']}'),
        format('{{"proposal":"{}","quest":"{}"}}', board, quests[1])), number
FROM numbers(150000)`

func TestPlayerIsShownOnALogTooLongToLearnThePopulationFrom(t *testing.T) {
	t.Parallel()
	r := apptest.Start(t, "")
	if err := r.Store.Exec(t.Context(), fillSQL); err != nil {
		t.Fatal(err)
	}
	var s script
	for range 130 {
		s.offer("veteran", events.Offer{ID: "q", Type: "0"})
	}
	s.send(t, r)
	boards := rows(t, r, "/player?id=veteran&csv=boards")
	if len(boards) != 100 || boards[0]["Board"] != "130" || boards[99]["Board"] != "31" {
		t.Errorf("%d boards, from %v", len(boards), boards[0])
	}
	// Everyone else keeps one quest in three, and so that is what a new player is expected to do.
	if first := rows(t, r, "/player?id=p999&csv=beliefs-over-time")[0]; first["Before board"] != "1" || !strings.HasPrefix(first["Belief"], "0.3") {
		t.Errorf("the first belief is %v", first)
	}
}

func TestOnlyQuestsMuchWorseThanTheirTypeAreMarked(t *testing.T) {
	t.Parallel()
	r := apptest.Start(t, "staff: [tester]")
	var s script
	done, quit := []events.Type{events.QuestAccept, events.QuestSubmit}, []events.Type{events.QuestAccept, events.QuestAbandon}
	// play shows a quest to so many players, of whom the first few take it.
	play := func(quest, kind string, shown, taken int, then []events.Type) {
		for i := range shown {
			if i == taken {
				then = nil
			}
			s.offer(fmt.Sprint("p", i), events.Offer{ID: quest, Type: kind}, then...)
		}
	}
	for i := range 6 {
		play(fmt.Sprint("usual-", i), "hunt", 60, 36, done)
	}
	play("dull", "hunt", 60, 6, done)
	play("broken", "hunt", 60, 36, quit)
	play("a-little-worse", "hunt", 60, 30, done)
	play("seen-by-three", "hunt", 3, 0, done)
	play("low-like-its-type-1", "fetch", 60, 6, done)
	play("low-like-its-type-2", "fetch", 60, 7, done)
	play("alone", "build", 60, 0, done)
	for range 60 {
		s.offer("grump", events.Offer{ID: "refused-by-one", Type: "hunt"})
		s.offer("tester", events.Offer{ID: "dull", Type: "hunt"}, done...)
	}
	s.send(t, r)

	found := rows(t, r, "/quests?csv=quests")
	marks := map[string]string{"dull": "Seldom accepted", "broken": "Often abandoned"}
	for i, row := range found {
		if mark := row["Against its type"]; mark != marks[row["Id"]] || (mark != "") != (i < len(marks)) {
			t.Errorf("row %d is %v", i, row)
		}
	}
	if fetches := rows(t, r, "/quests?type=fetch&csv=quests"); len(found) != 14 || len(fetches) != 2 {
		t.Errorf("%d quests, of which %d are of one type", len(found), len(fetches))
	}
}
