package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/report"
)

// script sends events written as "minute type [session]", with commas between them.
func (w *world) script(player, script string) {
	for event := range strings.SplitSeq(script, ", ") {
		var (
			minute        time.Duration
			kind, session string
		)
		_, _ = fmt.Sscan(event, &minute, &kind, &session) // the session is optional
		fields := map[string]string{
			"quest_expire":   ",'quest':'q'",
			"quest_proposal": ",'proposal':'b','quests':[{'id':'q','type':'kill'}]",
		}[kind]
		w.send(player, minute*time.Minute, kind, "'session':%q"+fields, session)
	}
}

// scripted checks the playtime, sessions and day-1 retention of players assigned at minute 0.
func scripted(t *testing.T, cases map[string][2]string) {
	w := newWorld(t)
	for player, c := range cases {
		w.assign(player, "e", "a", 0)
		w.script(player, c[0])
	}
	got := " | " + w.rows(`
		SELECT player, sumIf(value, metric = 'playtime_minutes'), sumIf(value, metric = 'sessions'), sumIf(value, metric = 'retention_day_1')
		FROM player_metrics GROUP BY player`) + " | "
	for player, c := range cases {
		if !strings.Contains(got, " | "+player+" "+c[1]+" | ") {
			t.Errorf("%s should have %s: %s", player, c[1], got)
		}
	}
}

func TestPlayWithNoSessionJoinsTheOneAroundIt(t *testing.T) {
	scripted(t, map[string][2]string{
		"inside":      {"0 move s, 1 quest_proposal, 20 quest_proposal, 30 move s", "30 1 0"},
		"at-the-ends": {"0 quest_proposal, 0 move s, 20 move s, 20 quest_proposal", "20 1 0"},
		"outside":     {"0 move s, 5 quest_proposal, 10 move s, 11 quest_proposal, 15 quest_proposal, 45 quest_proposal", "14 3 0"},
		"between":     {"0 move s, 10 move s, 12 quest_proposal, 14 quest_proposal, 20 move t, 21 quest_proposal, 25 move t", "17 3 0"},
		"bridging":    {"0 move s, 20 quest_proposal, 40 quest_proposal, 60 move s", "60 1 0"},
		"begun-early": {"-5 move s, 0 quest_proposal, 2 move s, 30 move s", "30 1 0"},
		"none-named":  {"0 move, 29 move, 59 move", "29 2 0"},
	})
}

func TestSuspendsWindowsAndPushesAreNotPlaytime(t *testing.T) {
	scripted(t, map[string][2]string{
		"suspended":       {"0 session_start s, 10 move s, 40 move s, 45 session_end s", "15 1 0"},
		"start-and-end":   {"0 session_start s, 90 session_end s", "90 1 0"},
		"id-reused":       {"0 session_start s, 40 session_end s, 1500 session_start s, 1550 session_end s", "90 1 1"},
		"no-id":           {"0 session_start, 90 session_end", "90 1 0"},
		"three-windows":   {"0 session_start s, 0 session_start t, 5 session_start u, 40 session_end s, 40 session_end t, 50 session_end u", "50 3 0"},
		"nested":          {"0 session_start s, 10 move t, 20 move t, 100 session_end s", "100 2 0"},
		"interleaved":     {"0 move s, 5 move t, 10 move s, 15 move t", "15 2 0"},
		"pushed":          {"0 move s, 5 move s, 20 push_sent, 1500 push_sent", "5 1 0"},
		"pushed-first":    {"1500 push_sent, 9000 move s", "0 1 0"},
		"session-minus-1": {"0 move s, 5 move s, 1500 push_sent -1, 1510 push_sent -1", "5 1 0"},
	})
}

func TestExpiryOnItsOwnIsNotPlay(t *testing.T) {
	scripted(t, map[string][2]string{
		"next-day":       {"0 move s, 1 move s, 1441 quest_expire", "1 1 0"},
		"old-session":    {"0 move s, 1 move s, 1441 quest_expire s", "1 1 0"},
		"several":        {"0 move s, 1441 quest_expire, 1445 quest_expire", "0 1 0"},
		"during-another": {"0 move s, 1 move s, 1440 move t, 1441 quest_expire s, 1450 move t", "11 2 1"},
		"just-after":     {"0 move s, 1 move s, 30 quest_expire s", "30 1 0"},
		"too-long-after": {"0 move s, 1 move s, 31 quest_expire s", "1 1 0"},
		"just-before":    {"0 quest_expire, 29 move", "29 1 0"},
		"too-early":      {"0 quest_expire, 30 move", "0 1 0"},
		"bridging":       {"0 move, 25 quest_expire, 50 move", "50 1 0"},
		"nothing-else":   {"5 quest_expire", "0 0 0"},
	})
}

func TestRetentionStopsWhereAnExportDoes(t *testing.T) {
	w := newWorld(t)
	// All of this arrives at the opening, long after it happened. The export ends 10 days after it begins.
	const begins = -100 * day
	for player, days := range map[string][]time.Duration{"loyal": {0, 1, 7, 10}, "lost": {0}, "late": {5, 6}, "last": {9}} {
		w.assign(player, "old", "a", begins+days[0]*day)
		for _, d := range days {
			w.send(player, begins+d*day, "move", "")
		}
	}
	w.send("lost", 74*365*day, "metric", "'name':'clock','value':1")
	w.assign("newcomer", "live", "a", 0)
	const retention = "SELECT metric, player, value FROM player_metrics WHERE metric LIKE 'retention%' ORDER BY ALL"
	w.selects(retention, "retention_day_1 late 1 | retention_day_1 lost 0 | retention_day_1 loyal 1 | retention_day_1 newcomer 0 | "+
		"retention_day_7 lost 0 | retention_day_7 loyal 1 | retention_day_7 newcomer 0")

	// Play after a limit shows that the days before it were observed.
	r := w.report("old", report.Options{To: opening.Add(begins + 8*day)})
	r.is("metrics.retention_day_7.variants.a.[n,mean]", "[2,0.5]")
}
