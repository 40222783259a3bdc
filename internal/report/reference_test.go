package report_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/shareddata"
)

// The expected figures in this file are R's, for real players.

func readShared(t *testing.T, name string) []byte {
	data, err := os.ReadFile(shareddata.Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func (w *world) receiveAll(lines [][]byte) {
	for _, line := range lines {
		w.receive(line, opening)
	}
	w.flush()
}

func (b built) summarises(path string, want gjson.Result, figures ...string) {
	b.Helper()
	for _, figure := range figures {
		b.near(path+"."+figure, want.Get(figure).Num)
	}
}

func (b built) hasFarmQuestVariants(variants gjson.Result) {
	if len(variants.Map()) != 3 {
		b.Fatal("the reference lacks its three variants")
	}
	for name, want := range variants.Map() {
		b.near("players."+name, want.Get("players").Num)
		of := func(metric string) string { return "metrics." + metric + ".variants." + name }
		b.summarises(of("acceptance_rate"), want.Get("per_player_acceptance_rate"), "n", "mean", "median", "sd", "min", "max")
		b.summarises(of("playtime_minutes"), want.Get("playtime_minutes"), "n", "mean", "median", "sd", "min", "max")
		b.near(of("acceptance_rate")+".pooled", want.Get("pooled_acceptance_rate").Num)
		for ours, theirs := range map[string]string{"boards_opened": "proposals", "quests_shown": "quests_shown", "quests_accepted": "accepted", "quests_submitted": "submitted"} {
			b.near(of(ours)+".sum", want.Get(theirs).Num)
		}
		for kind, counts := range want.Get("by_quest_type").Map() {
			b.summarises("quest_types."+kind+"."+name, counts, "shown", "accepted", "submitted")
			b.near("quest_types."+kind+"."+name+".acceptance_rate", counts.Get("pooled_acceptance_rate").Num)
		}
		for question, answers := range want.Get("likert").Map() {
			b.summarises("surveys."+question+"."+name, answers, "n", "median", "counts.0", "counts.1", "counts.2", "counts.3", "counts.4")
		}
	}
}

func (b built) hasWelch(path string, want gjson.Result) {
	b.Helper()
	b.summarises(path+".welch", want, "t", "df", "p")
	b.near(path+".welch.ci.0", want.Get("ci_low").Num)
	b.near(path+".welch.ci.1", want.Get("ci_high").Num)
}

func TestFarmQuestFirstSessionsMatchRInAnyOrder(t *testing.T) {
	want := gjson.GetBytes(readShared(t, "farmquest/expected.json"), "first_sessions")
	lines := slices.Collect(bytes.Lines(readShared(t, "farmquest/first_sessions.jsonl")))
	w := newWorld(t)
	w.receiveAll(lines)
	byControl := map[string]built{"random": w.report("farmquest", report.Options{}), "rlaid": w.report("farmquest", report.Options{Control: "rlaid"})}
	r := byControl["random"]
	r.is("control", "'random'")
	r.warns("equal weights")
	r.hasFarmQuestVariants(want.Get("variants"))
	r.summarises("sample_ratio", want.Get("sample_ratio"), "chi_square", "df", "p")
	for metric, pairs := range want.Get("pairwise").Map() {
		for _, pair := range pairs.Array() {
			r, path := byControl[pair.Get("y").Str], "metrics."+metric+".comparisons."+pair.Get("x").Str
			r.near(path+".mann_whitney.w", pair.Get("wilcox.W").Num)
			r.near(path+".mann_whitney.p", pair.Get("wilcox.p").Num)
			r.hasWelch(path, pair.Get("welch"))
		}
	}
	// The smaller of two p-values is doubled.
	r.near("metrics.playtime_minutes.comparisons.passage.welch.p_holm", 2*0.307682215849602)

	again := openWorld(t)
	again.must(again.store.Exec(t.Context(), "SYSTEM STOP MERGES event_log"))
	lines = slices.Concat(lines, lines)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	for batch := range slices.Chunk(lines, 500) {
		again.receiveAll(batch)
	}
	if again.report("farmquest", report.Options{}).json != r.json {
		t.Error("the events, shuffled and stored twice, give another report")
	}
	again.selects("SELECT count(), countIf(fate != 'ignored'), countIf(fate = 'submitted') FROM quest_offers", "801 276 215")
	again.selects("SELECT variant, sum(value) FROM player_metrics WHERE metric = 'quests_accepted' GROUP BY 1 ORDER BY 1", "passage 56 | random 141 | rlaid 79")
	again.selects("SELECT count() FROM survey_answers WHERE question = 'variety' AND variant = 'passage'", "6")
}

func TestFarmQuestCrossoverMatchesR(t *testing.T) {
	want := gjson.GetBytes(readShared(t, "farmquest/expected.json"), "all_sessions")
	w := newWorld(t)
	w.receiveAll(slices.Collect(bytes.Lines(readShared(t, "farmquest/events.jsonl"))))
	byControl := map[string]built{}
	for _, control := range []string{"random", "rlaid"} {
		byControl[control] = w.report("farmquest", report.Options{Paired: true, Control: control})
	}
	r := byControl["random"]
	r.hasFarmQuestVariants(want.Get("variants"))
	r.is("orders", want.Get("orders|@ugly").Raw)
	r.warns("order of play affects playtime_minutes")
	for metric, pairs := range want.Get("crossover").Map() {
		check := func(r built, path string, pair gjson.Result) {
			r.near(path+".v", pair.Get("signed_rank.V").Num)
			r.summarises(path, pair.Get("signed_rank"), "p", "pairs")
			r.near(path+".median_difference", pair.Get("median_difference").Num)
			r.near(path+".variant_first", pair.Get("x_played_first").Num)
		}
		for _, pair := range pairs.Array() {
			check(byControl[pair.Get("y").Str], "metrics."+metric+".comparisons."+pair.Get("x").Str+".signed_rank", pair)
		}
		check(r, "metrics."+metric+".order_effect", want.Get("period_effect."+metric))
	}

	unpaired := w.report("farmquest", report.Options{})
	unpaired.is("excluded.switched", "33")
	unpaired.is("verdict.outcome", "'withheld'")
	unpaired.warns("All 33 players switched")
	unpaired.warns("--paired")
}

func TestCookieCatsMatchesR(t *testing.T) {
	want := gjson.ParseBytes(readShared(t, "cookie_cats/expected.json"))
	rows, err := csv.NewReader(bytes.NewReader(readShared(t, "cookie_cats/cookie_cats.csv"))).ReadAll()
	w := newWorld(t)
	w.must(err)
	for _, row := range rows[1:] {
		w.send(row[0], 0, "player_row", "'experiment':'gates','variant':%q,'metrics':{'sum_gamerounds':%s,'retention_1':%s,'retention_7':%s}",
			row[1], row[2], strings.ToLower(row[3]), strings.ToLower(row[4]))
	}
	// R's x is gate_30.
	r := w.report("gates", report.Options{Control: "gate_40", Primary: "retention_7"})
	r.is("metric_order", "['retention_7','retention_1','sum_gamerounds']")
	r.summarises("players", want.Get("group_sizes"), "gate_30", "gate_40")
	r.summarises("sample_ratio", want.Get("sample_ratio"), "chi_square", "p")
	rounds := want.Get("sum_gamerounds")
	for _, variant := range r.Variants {
		r.summarises("metrics.sum_gamerounds.variants."+variant, rounds.Get(variant), "n", "mean", "median", "sd", "min", "max")
	}
	const compared = "metrics.%s.comparisons.gate_30"
	r.near(fmt.Sprintf(compared+".mann_whitney.w", "sum_gamerounds"), rounds.Get("wilcox.W").Num)
	r.near(fmt.Sprintf(compared+".mann_whitney.p", "sum_gamerounds"), rounds.Get("wilcox.p").Num)
	r.hasWelch(fmt.Sprintf(compared, "sum_gamerounds"), rounds.Get("welch"))
	for _, metric := range []string{"retention_1", "retention_7"} {
		path := fmt.Sprintf(compared+".proportions", metric)
		r.summarises(path, want.Get(metric), "chi_square", "p")
		r.near(path+".ci.0", want.Get(metric+".ci_low").Num)
		r.near(path+".ci.1", want.Get(metric+".ci_high").Num)
	}
}
