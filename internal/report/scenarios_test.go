package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/internal/report"
)

func TestTiesAndEmptyVariantsAreExplained(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "experiments: [{id: e, variants: [{name: a}, {name: b}, {name: c, weight: 0}]}]")
	w.report("e", report.Options{}).is("verdict.outcome", "'too_early'")
	for i := range 70 {
		player := fmt.Sprint("p", i)
		w.assign(player, "e", []string{"a", "b"}[i%2], 0)
		for board := range 1 + i%7 { // everyone accepts one in three
			w.play(player, time.Duration(board)*time.Hour, 1, 0)
		}
	}
	r := w.report("e", report.Options{})
	r.is("metrics.acceptance_rate.comparisons.b.[mann_whitney.w,mann_whitney.p,welch.p,pooled.p,always_valid.ci]", "[612.5,null,null,null,null]")
	r.is("metrics.acceptance_rate.variants.[b.sd,c.n,c.mean]", "[0,0,null]")
	r.is("metrics.acceptance_rate.comparisons.c.[mann_whitney.w,difference]", "[null,null]")
	r.is("verdict.variants.b.reason", "'no_variation'")
	r.warns("the values do not vary")
	r.warns("a variant has no values")
}

func TestSecondExperimentLeavesTheFirstAlone(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "experiments: [{id: first, planned_players: 90, variants: [{name: z, weight: 3}, {name: a}]}]\nprimary: playtime_minutes")
	w.declare(day, "experiments: [{id: first, planned_players: 9, variants: [{name: a, weight: 3}, {name: z}]}]\nprimary: playtime_minutes")
	for i := range 80 {
		// The first 40 split three to one, and the rest one to three.
		player, after := fmt.Sprint("p", i), time.Duration(i/40)*2*day
		w.assign(player, "first", map[bool]string{true: "z", false: "a"}[(i%4 > 0) == (i < 40)], after)
		w.assign(player, "undefined", "x", after)
		w.play(player, after, i%3, time.Duration(i)*time.Minute)
	}
	const second = "experiments: [{id: second, variants: [{name: a}, {name: z}]}]\nstaff: [p1]\nprimary: sessions"
	w.declare(20*day, second)
	before := w.report("first", report.Options{})
	before.is("[control,planned_players,end,verdict.primary]", "['z',90,'2025-03-21T12:00:00Z','playtime_minutes']")
	before.near("sample_ratio.chi_square", 0)

	for i := range 80 {
		player := fmt.Sprint("p", i)
		w.assign(player, "second", []string{"a", "z"}[i%2], 20*day)
		w.assign(player, "first", "a", 21*day)
		w.play(player, 20*day, 3, time.Hour)
		w.send(player, 21*day, "quest_accept", "'proposal':'0s','quest':'q2'")
		w.send(player, 21*day, "quest_submit", "'quest':'q0'")
		w.send(player, 21*day, "survey_response", "'question':'fun','value':4")
	}
	w.reportWith(w.config(second), "first", report.Options{}).same(before)
	w.selects("SELECT experiment, end, variants, weights FROM experiments ORDER BY 1", `first 2025-03-21 12:00:00.000 ['a','z'] [3,1] | second \N ['a','z'] [1,1]`)
}

func TestWrongClocksChangeNothing(t *testing.T) {
	w := newWorld(t)
	for variant, wrong := range map[string]time.Duration{"right": 0, "fast": 3 * time.Hour, "slow": -3 * time.Hour} {
		// The server logs the assignment and the board, and the phone the rest.
		w.assign(variant, "e", variant, 0)
		w.play(variant, 0, 0, 0)
		for minute, fields := range map[time.Duration]string{1: `"type":"quest_accept","quest":"q1"`, 12: `"type":"session_end"`} {
			at := opening.Add(minute * time.Minute)
			w.receive(fmt.Appendf(nil, `{"id":"phone",%s,"player":%q,"session":"0s","time":%d,"sent_at":%d}`,
				fields, variant, at.Add(wrong).Unix(), at.Add(wrong+time.Minute).Unix()), at.Add(time.Minute))
		}
	}
	r := w.report("e", report.Options{})
	for _, variant := range []string{"right", "fast", "slow"} {
		r.near("metrics.playtime_minutes.variants."+variant+".mean", 12)
		r.near("metrics.acceptance_rate.variants."+variant+".mean", 1.0/3)
	}
}

func TestEmptyVariantIsAMismatchOnlyIfItHadWeight(t *testing.T) {
	w := newWorld(t)
	for i := range 1000 {
		for experiment, third := range map[string]int{"thirds": 50, "halves": 0} {
			w.send(fmt.Sprint("p", i), 0, "assignment", "'experiment':%q,'variant':%q,'weights':{'a':50,'b':50,'c':%d}", experiment, []string{"a", "b"}[i%2], third)
		}
	}
	w.report("thirds", report.Options{}).is("[players.c,sample_ratio.mismatch,verdict.outcome]", "[0,true,'withheld']")
	w.report("halves", report.Options{}).is("[players.c,sample_ratio.mismatch,sample_ratio.p]", "[0,false,1]")
}

func TestMidnightIsTheSameInTokyo(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "experiments: [{id: e, end: 2025-03-02, "+twoVariants+"}]")
	w.assign("p", "e", "a", 0)
	for _, after := range []time.Duration{12*time.Hour - time.Second, 12 * time.Hour} {
		w.play("p", after, 1, 0)
	}
	w.report("e", report.Options{}).near("metrics.boards_opened.variants.a.sum", 1)

	// Questlog's own queries set UTC, but a user's need not.
	tokyo := clickhouse.Context(t.Context(), clickhouse.WithSettings(clickhouse.Settings{"session_timezone": "Asia/Tokyo"}))
	var zone string
	var boards float64
	w.must(w.store.QueryRow(tokyo, "SELECT timezone(), value FROM player_metrics WHERE metric = 'boards_opened'").Scan(&zone, &boards))
	if zone != "Asia/Tokyo" || boards != 1 {
		t.Errorf("%v boards in %s", boards, zone)
	}
}

func TestPlayersTextStaysText(t *testing.T) {
	const hostile = "'\\\"<script>|=1+1\x1b[2J\u009b\u202e\n# [a](http://b) `*_c_*`"
	const quoted = `"'\\\"<script>|=1+1\u001b[2J\u009b\u202e\n# [a](http://b) ` + "`*_c_*`\""
	w := newStorageWorld(t)
	w.send(hostile, 0, "assignment", "'experiment':%s,'variant':%[1]s", quoted)
	w.send(hostile, 0, "feedback", "'text':%s", quoted)
	w.send(hostile, 0, "metric", "'name':%s,'value':1", quoted)
	w.send(hostile, 0, "survey_response", "'question':%s,'value':1", quoted)
	w.send("other", 0, "assignment", "'experiment':%s,'variant':'- control'", quoted)
	r := w.reportWith(w.config("staff: ['a\"\\b']"), hostile, report.Options{})
	if got := r.Feedback[hostile].Latest; len(got) != 1 || got[0].Text != hostile || got[0].Player != hostile {
		t.Errorf("feedback = %q", got)
	}
	w.selects("SELECT text = player, text = variant FROM feedback", "1 1")
	for format, out := range map[string]string{"text": r.text(), "markdown": r.markdown(), "json": r.json} {
		if strings.ContainsAny(out, "\x1b\u009b\u202e") || strings.Contains(out, "\n# [a]") {
			t.Errorf("%s lets the text act:\n%q", format, out)
		}
	}
	for _, markup := range []string{"<script>", "[a]", "http://", "`*", "_c_", `| '\\"\<script\>|`} {
		if strings.Contains(r.markdown(), markup) {
			t.Errorf("Markdown has %s:\n%s", markup, r.markdown())
		}
	}
}

func TestPapersAccidentsRaiseBothAlarms(t *testing.T) {
	w := newWorld(t)
	for i := range 252 {
		player := fmt.Sprint("p", i)
		if i < 44+75 {
			w.assign(player, "e", "cmab", 0)
		}
		if i < 44 || i >= 44+75 {
			w.assign(player, "e", "random", time.Minute)
		}
		w.play(player, time.Hour, map[bool]int{true: 2}[i < 44+75]+i%2, time.Hour)
	}
	r := w.report("e", report.Options{})
	r.is("[players,excluded.switched]", "[{'cmab':75,'random':133},44]")
	r.near("sample_ratio.p", 5.78099455742852e-05)
	r.is("health.#.[name,status]", "[['sample_ratio','failed'],['switched','failed']]")
	r.is("verdict.[outcome,variants]", "['withheld',{}]")
}

func TestAcceptanceUpWithPlaytimeDownIsNoWin(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, `
experiments: [{id: e, variants: [{name: control}, {name: good}, {name: doubtful}, {name: harmful}, {name: same}]}]
surveys: {fun: {text: It was fun.}, dull: {text: It was dull., agree_is_bad: true}}`)
	for variant, change := range map[string]struct{ accepts, minutes int }{"control": {}, "same": {}, "good": {1, 0}, "doubtful": {1, -5}, "harmful": {1, -40}} {
		for i := range 100 {
			player, after := fmt.Sprint(variant, i), time.Duration(i)*time.Hour
			w.assign(player, "e", variant, after)
			w.play(player, after, i%3+change.accepts, time.Duration(100+i/4+change.minutes)*time.Minute)
			for _, question := range []string{"fun", "dull"} {
				w.send(player, after, "survey_response", "'question':%q,'value':%d", question, 1+i%3+change.accepts)
			}
		}
	}
	r := w.report("e", report.Options{})
	r.is("verdict.variants.[good,doubtful,harmful,same].#.[outcome,reason]",
		"[['better','primary_moved'],['too_early','guardrail_doubtful'],['worse','guardrail_harmed'],['too_early','undecided']]")
	r.is("verdict.[winner,harmed]", "['good',['dull','playtime_minutes']]")
	r.says("good is better than control: acceptance_rate is up 33.3 points (+101.0%), from 33.0% to 66.3%, likely by")
	r.says(`Under good, players answer the question "dull" less happily`)
	r.says("Nothing guards quests_submitted, which the game does not send.")
	r.is("verdict.headline", "'Harm: harmful lowers playtime_minutes by 36%. Better: good beat control on acceptance_rate.'")
	r.is("surveys.[fun.good.favours,dull.good.favours,fun.same.favours]", "['good','control']")
	r.is("metrics.playtime_minutes.comparisons.harmful.timeline|@reverse|0.[players,difference]", "[200,-40]")
	r.is("metrics.playtime_minutes.[edges.0,edges.1,variants.harmful.histogram.0]", "[60,65,20]")
	if more := r.Verdict.Variants["same"].MorePlayers; more == nil || *more < 500 {
		t.Errorf("no difference at all needs %v more players", more)
	}
}
