package web_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/lab/demo"
	"github.com/questlog/questlog/internal/report"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
)

const demoPlayer = "player-007"

// playDemo runs the demo's playtest. Its models look less far ahead than the demo's, to train quickly.
func playDemo(t *testing.T) *apptest.Running {
	path, err := demo.WriteExamples(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	playtest := &demo.Playtest{End: time.Now()}
	r := apptest.StartOn(t, embeddedtest.Start(t), cfg, slices.Concat([]app.Part{playtest.Clock}, app.AllParts)...)
	if err := playtest.Play(t.Context(), r.Process); err != nil {
		t.Fatal(err)
	}
	r.Settle()
	story, err := storyfile.Find(demo.Story, cfg.Stories)
	if err != nil {
		t.Fatal(err)
	}
	settings := trainer.Settings{Settings: irl.Settings{GroupBy: []irl.GroupBy{irl.ByEnding}, Horizon: 1}}
	if _, err := (&trainer.Trainer{Store: r.Store, IsStaff: cfg.IsStaff}).TrainNow(t.Context(), story, trainer.Manual, settings); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestSiteOnTheDemo(t *testing.T) {
	t.Parallel()
	r := playDemo(t)
	want := apptest.Get[report.Report](r, "/v1/experiments/"+demo.Experiment)
	full := append(slices.Clone(pages), "/player?id="+demoPlayer)

	t.Run("in a browser", func(t *testing.T) {
		b := newBrowser(t)
		b.open(r.URL + "/experiment")
		showsReport(b, &want)
		b.open(mail(t, r, demo.Experiment))
		showsReport(b, &want)
		if links := evaluate[[]string](b, `[...document.links].map((a) => a.getAttribute("href")).filter((to) => !/^(#|data:text\/csv)/.test(to))`); len(links) > 0 {
			t.Errorf("the mailed report links to %v", links)
		}

		b.open(r.URL + "/quests")
		b.press("#quests th:nth-child(3) button")
		shown := evaluate[[]int](b, `[...document.querySelectorAll("#quests td:nth-child(3)")].map((e) => Number(e.textContent.replace(",", "")))`)
		if slices.Reverse(shown); len(shown) != r.Config.Current().Catalog.Len() || !slices.IsSorted(shown) {
			t.Errorf("sorted by showings, from the bottom: %v", shown)
		}

		b.open(r.URL + "/story")
		model := apptest.Get[trainer.Answer](r, "/v1/models/"+demo.Story).Models[0]
		b.shows("#models tbody tr:first-child", fmt.Sprintf("%.3f", model.HeldOut.LogLikelihoodPerStep))
		b.shows("#similarity tbody tr:first-child", fmt.Sprintf("%.3f%.3f", model.Jaccard.Mean, *model.Jaccard.SD))
		b.shows("#playthrough", model.Playthrough.Actions[0].Command)
		if got := b.drawn("#convergence canvas")["h = 1"]; !slices.Equal(got, model.Convergence[0].Curve) {
			t.Errorf("convergence is drawn as %v, want %v", got, model.Convergence[0].Curve)
		}

		const background = "getComputedStyle(document.body).backgroundColor"
		light := evaluate[string](b, background)
		dark := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, dark); err != nil {
			t.Fatal(err)
		}
		b.do(chromedp.EmulateViewport(360, 740))
		for _, path := range full {
			if b.open(r.URL + path); evaluate[string](b, background) == light {
				t.Errorf("%s stays light in a dark theme", path)
			}
		}
	})

	t.Run("CSV has the report's figures in full", func(t *testing.T) {
		found := append(rows(t, r, "/experiment?csv=lift"), rows(t, r, "/experiment?csv=other-metrics")...)
		if len(found) != len(want.Metrics)*len(want.Variants) {
			t.Errorf("%d rows for %d metrics", len(found), len(want.Metrics))
		}
		for _, row := range found {
			m := want.Metrics[row["Metric"]]
			equals(t, row["Metric"]+" mean", row["Mean"], *m.Variants[row["Variant"]].Mean)
			if c := m.Comparisons[row["Variant"]]; c != nil && c.Judged.LiftCI != nil {
				equals(t, row["Metric"]+" lift", row["Lift"], *c.Judged.Lift)
				equals(t, row["Metric"]+" high", row["High"], c.Judged.CI[1])
			}
		}
	})

	t.Run("tests are the report's", func(t *testing.T) {
		found, c := rows(t, r, "/experiment?csv=tests"), want.Metrics[want.Verdict.Primary].Comparisons[want.Variants[1]]
		equals(t, found[0]["Test"], found[0]["p"], *c.Welch.P)
		equals(t, found[1]["Test"], found[1]["Statistic"], *c.MannWhitney.W)
	})

	t.Run("the funnel adds up to the report's", func(t *testing.T) {
		found := rows(t, r, "/quests?csv=types")
		if len(found) != len(want.QuestTypes) {
			t.Errorf("the types are %v", found)
		}
		for _, row := range found {
			var shown, submitted int
			for q := range maps.Values(want.QuestTypes[row["Type"]]) {
				shown, submitted = shown+q.Shown, submitted+q.Submitted
			}
			equals(t, row["Type"]+" shown", row["Shown"], float64(shown))
			equals(t, row["Type"]+" submitted", row["Submitted"], float64(submitted))
		}
	})

	t.Run("replayed beliefs are the learner's", func(t *testing.T) {
		found := rows(t, r, "/player?csv=beliefs&id="+demoPlayer)
		view := apptest.Get[api.Player](r, "/v1/players/"+demoPlayer)
		// The page learns the population in another order than the learner did.
		for i, belief := range view.Beliefs {
			if got, _ := strconv.ParseFloat(found[i]["Belief"], 64); math.Abs(got-belief.Mean) > 0.1 {
				t.Errorf("the belief in %s is %v, want about %v", belief.Type, got, belief.Mean)
			}
		}
		taken := slices.DeleteFunc(rows(t, r, "/player?csv=boards&id="+demoPlayer), func(row map[string]string) bool { return row["Fate"] == "ignored" })
		if len(taken) != view.Accepted {
			t.Errorf("the boards show %d quests taken, want %d", len(taken), view.Accepted)
		}
	})

	t.Run("the SQL shown runs", func(t *testing.T) {
		// Queries that differ only in their values are run once.
		seen := map[string]bool{}
		for _, path := range append(full, "/experiment?from=2020-01-01") {
			for _, sql := range unescaped(sqlBlock, get(t, r, path)) {
				shape := stringLiteral.ReplaceAllString(sql, "")
				if seen[shape] {
					continue
				}
				if seen[shape] = true; embeddedtest.Value[uint64](t, r.Store, "SELECT count() FROM (\n"+sql+"\n)") == 0 && !strings.Contains(sql, "experiment_results\n") {
					t.Errorf("no rows from %s", sql)
				}
			}
		}
		if len(seen) < 15 {
			t.Errorf("only %d queries were found", len(seen))
		}
	})
}

// showsReport checks an experiment's page against its JSON.
func showsReport(b *browser, want *report.Report) {
	b.t.Helper()
	b.shows("#verdict", want.Verdict.Headline)
	for _, check := range want.Health {
		b.shows("#health", check.Summary)
	}
	rate, bars, lines := want.Metrics["acceptance_rate"], b.drawn("#distribution-1 canvas"), b.drawn("#over-time-1 canvas")
	types, firstType := b.drawn("#quest-types canvas"), slices.Min(slices.Collect(maps.Keys(want.QuestTypes)))
	answers, firstQuestion := b.drawn("#survey canvas"), slices.Min(slices.Collect(maps.Keys(want.Surveys)))
	for i, variant := range want.Variants {
		summary, survey := rate.Variants[variant], want.Surveys[firstQuestion][variant]
		cells := fmt.Sprintf("%s | %d | %.1f%%", variant, summary.N, 100**summary.Mean)
		if c := rate.Comparisons[variant]; c != nil {
			cells += fmt.Sprintf(" | %s | %s", display.Points(*c.Judged.Estimate), display.Signed(display.Percent)(*c.Judged.Lift))
			equals(b.t, variant+"'s last effect", fmt.Sprint(lines[variant][len(lines[variant])-1]), *c.Judged.Estimate)
		}
		b.shows(fmt.Sprintf("#lift tbody tr:nth-child(%d) td", i+1), cells)
		for bin, n := range summary.Histogram {
			equals(b.t, variant+"'s bar", fmt.Sprint(bars[variant][bin]), float64(n)/float64(summary.N))
		}
		equals(b.t, variant+"'s acceptance of "+firstType, fmt.Sprint(types[variant][0]), *want.QuestTypes[firstType][variant].AcceptanceRate)
		equals(b.t, variant+"'s agreement", fmt.Sprint(answers["Agree"][i]), float64(survey.Counts[3])/float64(survey.N))
		for _, remark := range want.Feedback[variant].Latest {
			b.shows(fmt.Sprint("#feedback-", i+1), remark.Text)
		}
	}

	b.do(chromedp.Focus(chromedp.CSS("#distribution select")), chromedp.KeyEvent("playtime"))
	b.waitFor("#distribution .view:not([hidden]) .sql", "playtime_minutes")
	b.check()
}
