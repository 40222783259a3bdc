package web_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/person"
)

const gameCatalog = `id,type,title,rewards,board,when,ends,requires
hunt-1,hunt,Wolves,pelt:2,,,,
hunt-2,hunt,Boars,pelt,,,,
hunt-3,hunt,Bears,pelt,,,,
fetch-1,fetch,Water,gold:5,,,,
fetch-2,fetch,Wood,gold:5,,,,
fetch-3,fetch,Salt,gold:5,,,,
build-1,build,A fence,gold:9,,,,
build-2,build,A barn,gold:9,,,,
raid,hunt,The raid,crown,daily,context.level >= 50,,
typo,hunt,For phones,gold,,"context.platform == ""fone""",,
winter,fetch,Snow,gold,,,2020-01-01,
sled,fetch,A sled,gold,,traits.bold > 0.5,,winter
thaw,build,The thaw,gold,,,,typo
locked,hunt,Locked today,gold,,context.level > 900,,
`

const gameConfig = `
quests: %s
boards: {default: {size: 3, max_active: 2}, daily: {size: 9, max_active: 1, refresh: 24h}}
experiments:
  - {id: test, variants: [{name: old, director: random}, {name: new, director: adaptive}]}
  - {id: later, start: 2099-01-01, traffic: 5%%, variants: [{name: a, params: {n: 1}}, {name: b, params: {n: 2}}]}
staff: [tester]
stories: [ferry.ink.json, lighthouse.yaml]
primary: gold
guardrails: [{metric: smiles, max_loss: 5%%}]
metrics: {crashes: {lower_is_better: true}, smiles: {lower_is_better: false}}`

// game is Questlog as it is deployed: the site is served apart from ingest and the learner, and finds the learner through Kafka.
type game struct{ site, learner, ingest *apptest.Running }

func aGame(b *browser) {
	catalog := filepath.Join(b.t.TempDir(), "catalog.csv")
	if err := os.WriteFile(catalog, []byte(gameCatalog), 0o600); err != nil {
		b.t.Fatal(err)
	}
	stack, cfg := embeddedtest.Start(b.t), apptest.Config(b.t, fmt.Sprintf(gameConfig, quoted(catalog)))
	g := game{site: apptest.StartOn(b.t, stack, cfg, app.Web)}

	// Nothing has made the tables yet. The site makes them if it can in time, and else waits and loads itself again.
	b.do(chromedp.Navigate(g.site.URL + "/quests"))
	b.lacks("main", "Unknown table")
	g.ingest, g.learner = apptest.StartOn(b.t, stack, cfg, app.IngestParts...), apptest.StartOn(b.t, stack, cfg, app.Declare, app.Learner)
	embeddedtest.WaitFor(b.t, "the page to recover", func() bool {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.textContent`)) // it may be between two loads
		return strings.Contains(text, "No board has been shown yet")
	})
	g.site = apptest.StartOn(b.t, stack, cfg, app.ReportParts...)

	b.run("overview", g.overview)
	b.run("job board", g.jobBoard)
	b.run("quests", g.quests)
	b.run("player", g.player)
	b.run("experiments", g.experiments)
	b.run("story", g.story)
}

func (g game) overview(b *browser) {
	var s script
	play := func(player string, days ...int) {
		for _, day := range days {
			at := firstDay.AddDate(0, 0, day).Add(12 * time.Hour)
			s.add(player, events.SessionStart, events.Draft{Session: fmt.Sprint(day), Time: at})
			s.add(player, events.SessionEnd, events.Draft{Session: fmt.Sprint(day), Time: at.Add(10 * time.Minute)})
		}
	}
	play("ann", 0, 1, 3, 7, 8)
	play("bo", 0, 1)
	play("cy", 0)
	play("guest-of-di", 0)
	play("di", 7)
	play("ed", 7, 8)
	play("tester", 0, 1, 8)
	s.add("di", events.Alias, events.Draft{Previous: "guest-of-di", Time: firstDay.AddDate(0, 0, 7).Add(12 * time.Hour)})
	s.send(b.t, g.ingest)

	b.open(g.site.URL)
	b.shows("#playing dt, #playing .value", "Players on 10 Mar | 2 | Players in 7 days | 3 | Players in 30 days | 5 | Sessions on 10 Mar | 2")
	// The data end ten minutes into Ed's second day.
	b.shows("#retention-by-day td", "2026-03-09 | 1 | – | – | – | – | – | 2026-03-02 | 4 | 50% | 25% | 50% | – | –")
	if drawn := b.drawn("#activity canvas"); !slices.Equal(drawn["New"][5:], []float64{4, 0, 0, 0, 0, 0, 0, 1, 0}) {
		b.t.Errorf("the days are drawn as %v", drawn)
	}
	b.checkSQL(g.site)
}

const longVariant = "a-much-cheaper-starter-pack-with-two-free-hats-and-a-dog"

// sendShop sends an experiment that the game assigns itself. Its long variant pays more and crashes more, and its weights change halfway.
func (g game) sendShop(b *browser) {
	var s script
	for i := range 300 {
		variant, weights := []string{"control", "bad", longVariant}[i%3], map[string]float64{"control": 1, "bad": 1, longVariant: 1}
		if i >= 180 {
			variant, weights[longVariant] = []string{"control", "bad", longVariant, longVariant}[i%4], 2
		}
		s.start = firstDay.Add(time.Duration(i) * 30 * time.Minute)
		player, effect := fmt.Sprint("shopper-", i), map[string]float64{"bad": -1, longVariant: 1}[variant]
		context := person.Context{"platform": person.TextValue([]string{"pc", "phone"}[i/12%2])}
		s.add(player, events.Assignment, events.Draft{Experiment: "shop", Variant: variant, Weights: weights, Context: context})
		noise := float64(i * 7 % 11)
		s.metric(player, "gold", 100+20*effect+noise, "")
		s.metric(player, "smiles", 100+noise, "")
		s.metric(player, "crashes", 20+10*max(effect, 0)+noise, "")
		s.metric(player, "steps", 50+20*effect+noise, "")
	}
	// Those who play only "new" have so much gold that its mean is the higher, though every pair has it lower.
	for i := range 50 {
		player, order := fmt.Sprint("crosser-", i), [][]string{{"control", "new"}, {"new", "control"}}[i%2]
		gold := map[string]float64{"control": 100 + float64(i%5), "new": 90 + float64(i%3)}
		if i >= 40 {
			order, gold["new"] = []string{"new"}, 1000
		}
		for _, variant := range order {
			s.add(player, events.Assignment, events.Draft{Experiment: "cross", Variant: variant, Session: variant})
			s.metric(player, "gold", gold[variant], variant)
			s.metric(player, "smiles", 100+float64(i%7), variant)
		}
	}
	s.add("shopper-0", events.SurveyResponse, events.Draft{Question: "fun", Value: json.RawMessage("4")})
	s.add("shopper-0", events.Feedback, events.Draft{Text: "More hats."})
	s.send(b.t, g.ingest)
}

func (g game) experiments(b *browser) {
	g.sendShop(b)
	shop := g.site.URL + "/experiment?id=shop"
	b.open(g.site.URL + "/experiment")
	b.shows("#experiments td", "later | ScheduledFrom 2099-01-01 UTC. | 5%")
	b.shows("#experiments td", "shop | Not in a config")
	b.checkSQL(g.site)

	b.open(shop + "&utm_source=newsletter")
	points := b.texts("#verdict .points li")
	if !strings.HasPrefix(points[0], longVariant) || !slices.ContainsFunc(points, func(p string) bool { return strings.Contains(p, "crashes") }) {
		b.t.Errorf("the verdict should put the winner first, and name its harm: %q", points)
	}
	b.shows("#verdict .points li:first-child", b.text("#lift tr:has([data-value=gold]):has([data-value="+longVariant+"]) .worded"))
	b.lacks("#verdict, #health, #notes", " --")
	b.shows("#guardrails", "5%")
	b.shows("#over-time-1 .marks", "weights")
	tones := evaluate[map[string]string](b, `Object.fromEntries([...document.querySelectorAll("#other-metrics tr")].filter((tr) => tr.cells[1].dataset.value === `+quoted(longVariant)+`)
		.map((tr) => [tr.cells[0].dataset.value, tr.querySelector(".sign")?.className]))`)
	if tones["crashes"] != "sign bad" || tones["steps"] != "sign neutral" {
		b.t.Errorf("more crashes should be bad, and more steps neither good nor bad: %v", tones)
	}
	b.checkSQL(g.site, "phases")

	b.shows("select[name=by]", "platform")
	options := []map[string]string{{"by": "platform", "from": "2026-03-03", "to": "2026-03-08", "control": "bad", "primary": "steps"}}
	if long {
		for name, value := range options[0] {
			options = append(options, map[string]string{name: value})
		}
	}
	for _, chosen := range options {
		b.open(shop)
		b.submit(chosen)
		b.check()
		b.checkSQL(g.site, "lift", "segment-1", "distribution-1", "over-time-1")
	}

	b.open(g.site.URL + "/experiment?id=cross")
	b.shows("#verdict, #health", "tick Paired under Options")
	b.submit(map[string]string{"paired": "true"})
	b.shows("#lift td", "new | 40 | 91 | 102 | -11")
	b.checkSQL(g.site, "lift")

	b.openFailing(shop+"&by=platform&control=bad&primary=steps&from=2026-03-09&to=2026-03-03", "Change it under Options")
	b.submit(map[string]string{"from": ""})
	if b.check(); evaluate[string](b, "location.search") != "?id=shop&by=platform&control=bad&primary=steps&from=&to=2026-03-03" {
		b.t.Errorf("an error lost some choices: %s", evaluate[string](b, "location.search"))
	}
	b.open(shop + "&from=2030-01-01")
	b.shows("#empty-range", "Widen them under Options")
	b.openFailing(g.site.URL+"/experiment?id=shoe", "Pick one from the list")
	b.shows("#experiments", "shop")

	b.onPhone()
	b.open(shop)
	b.shows("#lift", longVariant)

	// A mail preview runs no scripts.
	scripts := func(disabled bool) {
		if _, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: disabled}); err != nil {
			b.t.Fatal(err)
		}
	}
	scripts(true)
	defer scripts(false)
	b.do(chromedp.Navigate(mail(b.t, g.site, "shop")))
	b.shows(".unscripted #over-time", "gold")
	if hidden := evaluate[[]string](b, `[...document.querySelectorAll("table")].filter((t) => !t.checkVisibility()).map((t) => t.closest(".view, .panel").id)`); len(hidden) > 0 {
		b.t.Errorf("with no scripts, these are empty: %v", hidden)
	}
}
