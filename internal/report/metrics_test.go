package report_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/internal/report"
)

const twoVariants = "variants: [{name: a}, {name: b}]"

func TestMetricsFollowTheirDefinitions(t *testing.T) {
	w := newStorageWorld(t)
	w.declare(-day, `
experiments: [{id: e, `+twoVariants+`}]
staff: [dev]
excluded: [bot]
metrics:
  level: {aggregate: last}
  combo: {aggregate: MAX}
  fps: {aggregate: mean}
  jumps: {sql: "countIf(type = 'jump') -- a comment"}
  height: {sql: "avgIf(JSONExtractFloat(extra, 'height'), type = 'jump')"}
  jumped: {sql: "countIf(type = 'jump') > 0"}
  broken: {sql: "sum(nothing)"}
  flat: {sql: "length(player)"}
`)
	for _, player := range []string{"bot", "busy", "dev", "staff:qa", "turncoat"} {
		w.assign(player, "e", "a", 0)
	}
	w.assign("turncoat", "e", "b", time.Hour)
	w.assign("idle", "e", "b", 0)
	lately := time.Now().Add(-30 * time.Hour)
	w.receive(fmt.Appendf(nil, `{"id":"1","type":"assignment","time":%d,"player":"newcomer","experiment":"e","variant":"b"}`, lately.UnixMilli()), lately)

	w.play("busy", -time.Hour, 3, time.Minute) // before the assignment
	w.play("busy", 0, 2, 10*time.Minute)
	w.send("busy", 5*time.Minute, "quest_submit", "'session':'0s','quest':'q0'")
	w.send("busy", 6*time.Minute, "quest_accept", "'session':'0s','quest':'never-shown'")
	w.send("busy", 50*time.Minute, "feedback", "'session':'0s','text':'not gameplay'")
	// A gap of 29 minutes is playtime, and one of 30 is not.
	for _, minutes := range []time.Duration{0, 29, 59, 60} {
		w.send("busy", day+minutes*time.Minute, "jump", "'session':'next','height':%d", minutes)
	}
	for i, value := range []int{5, 9, 1} {
		for _, name := range []string{"gold", "level", "combo", "fps", "sessions"} {
			w.send("busy", time.Duration(i)*time.Minute, "metric", "'name':%q,'value':%d", name, value)
		}
		w.send("busy", time.Duration(i)*time.Minute, "metric", "'name':'paid','value':%v", i < 2)
		w.send("busy", time.Duration(i)*time.Minute, "survey_response", "'question':'fun','value':%d", 5-i)
	}

	w.selects("SELECT player, variant, excluded FROM assignments ORDER BY player",
		"bot a listed | busy a  | dev a staff | idle b  | newcomer b  | staff:qa a staff | turncoat a switched")
	w.selects("SELECT player, arrayStringConcat(arraySort(groupArray(concat(metric, '=', round(value, 3)))), ' ') FROM player_metrics GROUP BY player ORDER BY player", strings.Join([]string{
		"busy abandon_rate=0 acceptance_rate=0.667 boards_opened=1 combo=9 completion_rate=0.5 fps=5 gold=15 height=37 jumped=1 jumps=4 level=1 metric_sessions=15 paid=1 playtime_minutes=40 " +
			"quests_abandoned=0 quests_accepted=2 quests_shown=3 quests_submitted=1 retention_day_1=1 retention_day_7=0 sessions=2 variety_seen=3",
		"idle boards_opened=0 gold=0 jumped=0 jumps=0 metric_sessions=0 paid=0 playtime_minutes=0 " +
			"quests_abandoned=0 quests_accepted=0 quests_shown=0 quests_submitted=0 retention_day_1=0 retention_day_7=0 sessions=0 variety_seen=0",
		"newcomer boards_opened=0 gold=0 jumped=0 jumps=0 metric_sessions=0 paid=0 playtime_minutes=0 " +
			"quests_abandoned=0 quests_accepted=0 quests_shown=0 quests_submitted=0 sessions=0 variety_seen=0",
	}, " | "))
	w.selects("SELECT question, value, variant FROM survey_answers", "fun 3 a")

	r := w.report("e", report.Options{})
	r.is("excluded", "{'switched':1,'staff':2,'listed':1,'stray':0}")
	r.is("surveys.fun.a.counts", "[0,0,1,0,0]")
	r.warns("1 quest_accept event matched no quest")
	for metric, want := range map[string]string{
		"gold": "[false,15,0,2]", "paid": "[true,1,0,2]", "level": "[false,1,null,0]", "retention_day_1": "[true,1,0,1]",
		"jumps": "[false,4,0,2]", "height": "[false,37,null,0]", "jumped": "[true,1,0,2]",
	} {
		r.is("metrics."+metric+".[boolean,variants.a.mean,variants.b.mean,variants.b.n]", want)
	}
	r.warns("The SQL of metric broken failed")
	r.warns("The SQL of metric flat failed, so it has no values: it must reduce")
	r = w.reportWith(w.config("experiments: [{id: e, "+twoVariants+"}]\nexcluded: [bot]\nmetrics: {gold: {aggregate: last}, all: {sql: count()}}"), "e",
		report.Options{From: opening.Add(time.Minute), To: opening.Add(day + 29*time.Minute)})
	r.is("players", "{'a':2,'b':1}") // dev is staff no more, and the newcomer is yet to come
	r.near("metrics.playtime_minutes.variants.a.max", 5)
	r.near("metrics.gold.variants.a.sum", 1)
	r.near("metrics.level.variants.a.sum", 10)
	r.near("metrics.all.variants.a.sum", 19)
}

func TestCorrectedTableReplacesEarlierValues(t *testing.T) {
	w := newWorld(t)
	row := func(player string, after time.Duration, experiment, variant, metrics string) {
		w.send(player, after, "player_row", "'experiment':%q,'variant':%q,'metrics':{"+metrics+"}", experiment, variant)
	}
	row("p", 0, "e", "a", "'spend':1,'playtime_minutes':7,'mistake':3")
	row("p", time.Hour, "e", "b", "'spend':2,'mistake':null")
	row("p", 2*time.Hour, "other", "a", "'spend':99")
	row("q", 0, "e", "a", "'spend':null,'playtime_minutes':4")
	w.selects("SELECT player, variant, metric, value FROM player_metrics WHERE experiment = 'e' ORDER BY ALL",
		"p b playtime_minutes 7 | p b spend 2 | q a playtime_minutes 4")
	r := w.report("e", report.Options{})
	r.is("excluded.switched", "0")
	r.is("verdict.primary", "'spend'")
	r.is("metrics.spend.variants.a.n", "0")
}

func TestCUPEDAndSegmentsUseWhatIsKnownOfPlayers(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "experiments: [{id: e, "+twoVariants+"}]\nmetrics: {coins: {sql: \"sum(JSONExtractFloat(extra, 'value'))\"}}")
	// As in abtest's case worked by hand: θ = 2.2, and the adjusted values are 5.3, 6.1, 4.9 and 5.7.
	for i, gold := range []int{2, 5, 6, 9} {
		player := fmt.Sprint("p", i)
		w.assign(player, "e", []string{"a", "b"}[i%2], 0)
		w.send(player, -15*day, "metric", "'name':'gold','value':%d", 100*i)
		if i > 0 {
			w.send(player, -14*day, "metric", "'name':'gold','value':%d", i)
			w.send(player, -20*day, "player_profile", "'traits':{'bold':%v}", float64(i)/4)
		}
		w.send(player, 0, "metric", "'name':'gold','value':%d", gold)
	}
	r := w.report("e", report.Options{By: "bold"})
	for _, metric := range []string{"gold", "coins"} {
		r.near("metrics."+metric+".comparisons.b.difference", 3)
		r.near("metrics."+metric+".comparisons.b.cuped.theta", 2.2)
		r.near("metrics."+metric+".comparisons.b.cuped.estimate", 0.8)
	}
	r.is("segments.#.[name,players.a,players.b,metrics.gold.variants.b.sum]", "[['low',0,1,5],['high',1,1,9],['unknown',1,0,0]]")

	for _, c := range []struct {
		options report.Options
		lists   string
	}{{report.Options{By: "shy"}, `"bold"`}, {report.Options{Control: "c"}, `"a", "b"`}, {report.Options{Primary: "glod"}, `"gold"`}} {
		_, err := w.reports.Report(t.Context(), nil, "e", c.options)
		if !errors.As(err, new(*analysis.OptionError)) || !strings.Contains(err.Error(), c.lists) {
			t.Errorf("%+v: %v", c.options, err)
		}
	}
}

func TestLastValueOfAnInstantFollowsItsIDs(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "metrics: {level: {aggregate: last}, subscribed: {aggregate: last}}")
	for player, ids := range map[string][]int{"forwards": {9, 10}, "backwards": {10, 9}} {
		w.assign(player, "e", "a", 0)
		for _, id := range ids {
			for i, fields := range []string{
				fmt.Sprintf(`"type":"metric","name":"level","value":%d`, id),
				fmt.Sprintf(`"type":"metric","name":"subscribed","value":%v`, id == 9),
				fmt.Sprintf(`"type":"survey_response","question":"fun","value":%d`, id-7),
			} {
				w.receive(fmt.Appendf(nil, `{"id":"%d-%d","time":%d,"player":%q,%s}`, i, id, opening.Unix(), player, fields), opening)
			}
		}
	}
	r := w.report("e", report.Options{})
	r.is("[metrics.level.variants.a.sum,metrics.subscribed.variants.a.sum,surveys.fun.a.counts]", "[20,0,[0,0,2,0,0]]")
	w.selects("SELECT value FROM survey_answers", "3 | 3")
}
