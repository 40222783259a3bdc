package web_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/lab/demo"
	"github.com/questlog/questlog/internal/report/wording"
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
	if !long {
		playtest.Size = 90
	}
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

func theDemo(b *browser) {
	t := b.t
	r := playDemo(t)
	want := apptest.Get[wording.Report](r, "/v1/experiments/"+demo.Experiment)
	const playtest = "/experiment?id=" + demo.Experiment
	full := append(slices.Clone(pages), playtest, "/player?id="+demoPlayer)

	b.run("pages", func(b *browser) {
		t := b.t
		b.open(r.URL + playtest)
		showsReport(b, &want)
		b.open(mail(t, r, demo.Experiment))
		showsReport(b, &want)
		if links := evaluate[[]string](b, `[...document.links].map((a) => a.getAttribute("href")).filter((to) => !/^(#|data:text\/csv)/.test(to))`); len(links) > 0 {
			t.Errorf("the mailed report links to %v", links)
		}

		b.open(r.URL + "/quests")
		b.press("#quests th:nth-child(3) button")
		shown := evaluate[[]int](b, `[...document.querySelectorAll("#quests td:nth-child(3)")].map((e) => Number(e.textContent.replace(",", "")))`)
		if slices.Reverse(shown); len(shown) < 20 || !slices.IsSorted(shown) {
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
		b.onPhone()
		for _, path := range full {
			if b.open(r.URL + path); evaluate[string](b, background) == light {
				t.Errorf("%s stays light in a dark theme", path)
			}
			if path == playtest {
				b.checkSQL(r, "quest-types", "survey", "feedback-1")
			} else if long || path == "/story" {
				b.checkSQL(r)
			}
		}
	})

	t.Run("CSV has the report's figures in full", func(t *testing.T) {
		found := append(rows(t, r, playtest+"&csv=lift"), rows(t, r, playtest+"&csv=other-metrics")...)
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
		found, c := rows(t, r, playtest+"&csv=tests"), want.Metrics[want.Verdict.Primary].Comparisons[want.Variants[1]]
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
			equals(t, row["Type"]+" submitted", row["Finished"], float64(submitted))
		}
	})

	t.Run("a player's boards add up to the learner's", func(t *testing.T) {
		view := apptest.Get[adminapi.Player](r, "/v1/players/"+demoPlayer)
		offers := rows(t, r, "/player?csv=boards&id="+demoPlayer)
		equals(t, "the latest board", offers[0]["Number"], float64(view.Boards))
		if taken := slices.DeleteFunc(offers, func(row map[string]string) bool { return row["Fate"] == "ignored" }); len(taken) != view.Accepted {
			t.Errorf("the boards show %d quests taken, want %d", len(taken), view.Accepted)
		}
	})
}

// showsReport checks an experiment's page against its JSON.
func showsReport(b *browser, want *wording.Report) {
	b.t.Helper()
	b.shows("#verdict", want.Verdict.Headline)
	for _, check := range want.Health {
		b.shows("#health", check.Summary)
	}
	rate, bars, lines := want.Metrics["playtime_minutes"], b.drawn("#distribution-1 canvas"), b.drawn("#over-time-1 canvas")
	types, firstType := b.drawn("#quest-types canvas"), slices.Min(slices.Collect(maps.Keys(want.QuestTypes)))
	answers, firstQuestion := b.drawn("#survey canvas"), slices.Min(slices.Collect(maps.Keys(want.Surveys)))
	for i, variant := range want.Variants {
		summary, survey := rate.Variants[variant], want.Surveys[firstQuestion][variant]
		cells := fmt.Sprintf("%s | %d | %s", variant, summary.N, display.Number(*summary.Mean))
		if c := rate.Comparisons[variant]; c != nil {
			cells += " | " + display.Signed(display.Number)(*c.Judged.Estimate)
			b.shows(fmt.Sprintf("#lift tbody tr:nth-child(%d) td", i+1), display.Signed(display.Percent)(*c.Judged.Lift))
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

	b.do(chromedp.Focus(chromedp.CSS("#distribution select")), chromedp.KeyEvent("acceptance"))
	b.waitFor("#distribution .view:not([hidden]) .sql", "acceptance_rate")
	b.check()
}
