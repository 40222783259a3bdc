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

func TestSlicesGoByContextAtAssignment(t *testing.T) {
	w := newWorld(t)
	w.declareGold(-day, controlAndNew)
	for n := range 800 {
		// The variant is worth 6 on phones, and nothing elsewhere.
		player, variant, platform, amount := fmt.Sprint(n), []string{"control", "new"}[n%2], []string{"phone", "pc", "pc", "it's a tv"}[n/2%4], 10+n/8%5
		if variant == "new" && platform == "phone" {
			amount += 6
		}
		w.send(player, 0, "assignment", "'experiment':'e','variant':%q,'context':{'platform':%q,'level':%d,'payer':%t,'tier':%d}", variant, platform, 1+n/8, n/400 == 0, 9+n/400)
		w.send(player, time.Hour, "metric", "'name':'gold','value':%d", amount)
	}
	r := w.report("e", report.Options{By: "platform"})
	r.is("fields", "['level','payer','platform','tier']")
	r.is("segments.#.[players.new,metrics.gold.comparisons.new.difference,metrics.gold.comparisons.new.judged.change]", "[[200,0,'unclear'],[100,0,'unclear'],[100,6,'better']]")
	r.says("What new does to gold depends on platform: +6 where that is phone, and 0 where it is pc.")
	w.tablesAreTheirSQL(r)

	for by, names := range map[string]string{
		"level": "['below 26','26 or more, and below 51','51 or more, and below 76','76 or more']", "context.payer": "['false','true']", "tier": "['9','10']",
	} {
		sliced := w.report("e", report.Options{By: by})
		sliced.is("segments.#.name", names)
		sliced.says("No variant's effect on gold is shown to depend on " + by)
		w.tablesAreTheirSQL(sliced)
	}

	// By hand: three slices put a third of the error rate on each.
	whole, part := r.Segments[2].Metrics["gold"].Comparisons["new"].Welch, r.Segments[2].Metrics["gold"].Comparisons["new"].Judged.CI
	if *whole.Holm != 3**whole.P || (part[1]-6) / *whole.SE < 3.45 {
		t.Errorf("p is %g, adjusted to %g, and the interval reaches %.2f standard errors", *whole.P, *whole.Holm, (part[1]-6) / *whole.SE)
	}
	_, err := w.reports.Report(t.Context(), nil, "e", report.Options{By: "platforms"})
	if !errors.As(err, new(*analysis.OptionError)) || !strings.Contains(err.Error(), `"payer", "platform"`) {
		t.Errorf("a misspelt field: %v", err)
	}
}

func TestATraitThatTheVariantCausedSlicesNothing(t *testing.T) {
	w := newWorld(t)
	// Heavy players spend anyway. The variant makes light ones spend too, and nobody plays any more or less.
	for n := range 400 {
		player, variant, heavy := fmt.Sprint(n), []string{"control", "new"}[n%2], n/2%2 == 0
		w.assign(player, "e", variant, 0)
		w.play(player, 0, 1, time.Duration(map[bool]int{true: 25, false: 5}[heavy]+n/4%3)*time.Minute)
		w.send(player, time.Hour, "player_profile", "'traits':{'spender':%d}", map[bool]int{true: 1}[heavy || variant == "new"])
	}
	r := w.report("e", report.Options{By: "spender"})
	r.is("segments.#.[name,metrics.playtime_minutes.comparisons.new.difference]", "[['unknown',0]]")
	r.warns("only sent spender after they were assigned")
}

func TestOverlapIsReportedOnlyWhereItChangesTheEffect(t *testing.T) {
	w := newStorageWorld(t)
	w.declareGold(-day, controlAndNew)
	for n := range 800 {
		// The new shop works only with the short tutorial. Louder music adds the same under either shop.
		player, shop, tutorial, music := fmt.Sprint(n), n%2, n/2%2, n/4%2
		w.assign(player, "e", []string{"control", "new"}[shop], 0)
		w.assign(player, "tutorial", []string{"long", "short"}[tutorial], -time.Hour)
		w.assign(player, "music", []string{"soft", "loud"}[music], time.Minute)
		w.send(player, time.Hour, "metric", "'name':'gold','value':%d", 10+n/8%5+8*shop*tutorial+3*music)
	}
	r := w.report("e", report.Options{})
	r.is("[verdict.outcome,interactions.#.experiment]", "['better',['tutorial']]")
	r.says("depends on the experiment tutorial: +8 with short, and 0 with long.")
	if strings.Contains(r.json, "music") {
		t.Errorf("overlap alone is reported: %q", r.Warnings)
	}
}
