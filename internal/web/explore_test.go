package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/explore"
)

// exploring imports 60 days. On each, one player begins on ios and one on android. Both come back the
// day after and finish level 1. The first also finishes level 2, and pays 5. The export ends at noon.
func exploring(b *browser) {
	r := apptest.Start(b.t, `
staff: [tester]
metrics: {revenue: {event: purchase, field: price}}
funnels: {onboarding: [session_start, {event: level, where: event.n == 1}, {event: level, where: event.n == 2}]}`)
	var lines []string
	cut := firstDay.AddDate(0, 0, 59).Add(12 * time.Hour)
	send := func(player string, at time.Time, kind, fields string) {
		lines = append(lines, fmt.Sprintf(`{"id":"%d","player":%q,"time":%d,"type":%q%s}`, len(lines), player, at.Unix(), kind, fields))
	}
	for day := range 60 {
		for i, platform := range []string{"ios", "android"} {
			player, at := fmt.Sprint(platform, day), firstDay.AddDate(0, 0, day).Add(time.Duration(11-i)*time.Hour)
			context := fmt.Sprintf(`,"context":{"platform":%q}`, platform)
			send(player, at, "session_start", context)
			if send(player, at, "level", `,"n":1`); platform == "ios" {
				send(player, at.Add(time.Minute), "level", `,"n":2`)
				send(player, at.Add(time.Minute), "purchase", `,"price":5`)
			}
			if back := at.Add(24*time.Hour + 30*time.Minute); back.Before(cut) {
				send(player, back, "session_start", context)
			}
		}
	}
	send("guest-of-tester", cut.Add(-time.Hour), "purchase", `,"price":1000`)
	send("tester", cut.Add(-time.Minute), "alias", `,"previous":"guest-of-tester"`)
	send("november", firstDay.AddDate(0, 8, 0), "session_start", "")
	send("ios3", time.Unix(5, 0), "session_start", "")
	if receipt := apptest.Post[api.Receipt](r, "/v1/events", strings.Join(lines, "\n")); len(receipt.Rejected) > 0 {
		b.t.Fatal(receipt.Rejected)
	}
	r.Settle()

	b.open(r.URL)
	b.shows("#playing .value", "4 | 16 | 62 | 4")
	b.shows("#paying .value", "5 | 150 | 30 | 2.42")
	cohorts := rows(b.t, r, "/?csv=retention-by-day")
	if len(cohorts) != 60 || len(b.texts("#retention-by-day tbody tr")) != 60 {
		b.t.Errorf("there are %d cohorts", len(cohorts))
	}
	for _, c := range cohorts[2:] {
		equals(b.t, "day 1 of "+c["Cohort"], c["Day 1"], 1)
	}

	b.onPhone()
	b.open(r.URL + "/explore")
	b.submit(map[string]string{"by": "platform", "from": "2026-04-21"})
	b.check()
	b.shows("#groups td", "android | 11 | 0 | 0 |")
	b.shows("#groups td", "ios | 11 | 50 | 4.55 |")
	b.checkSQL(r)
	b.open(evaluate[string](b, `document.querySelector("#groups tr:last-child a").href`))
	b.shows("#figures .value", "50 | 4.55 | 11")
	b.open(evaluate[string](b, `document.querySelector(".tabs a:nth-child(2)").href`))
	b.shows("#figures .value", "10 | 100.0% | 0.0% | –")
	b.checkSQL(r)

	b.open(r.URL + "/explore?show=funnel&by=platform")
	b.shows("#finding", "50.0% of 60 new players reached the last step.")
	b.shows("#finding", "Where the platform is android, step 3 (level where event.n == 2) loses 100.0%, against 0.0% elsewhere.")
	b.shows("#steps tr:last-child", "Loses most")
	b.checkSQL(r)

	// Its steps are changed on the page, and kept as another.
	b.open(evaluate[string](b, `document.querySelector(".controls a").href`))
	evaluate[string](b, `document.querySelector(".steps li:last-child select").value = "purchase"`)
	b.submit(map[string]string{})
	b.check()
	b.shows("#steps tr:last-child td", "4. purchase | 30 |")
	form, _ := url.ParseQuery(evaluate[string](b, `new URLSearchParams(new FormData(document.querySelector("#keep form"))).toString()`))
	form.Set("new", "paying")
	post := func() string {
		_, page := r.Do(http.MethodPost, "/edit", []byte(form.Encode()), "Content-Type", "application/x-www-form-urlencoded")
		return string(page)
	}
	_, digest, _ := strings.Cut(post(), `name="reviewed" value="`)
	digest, _, _ = strings.Cut(digest, `"`)
	form.Set("reviewed", digest)
	form.Set("save", "true")
	post()
	if kept := apptest.Get[explore.Funnel](r, "/v1/funnels/paying").All.Steps; len(kept) != 4 || kept[2].Where != "event.n == 2" || kept[3].Players != 30 {
		b.t.Errorf("the funnel was kept as %+v", kept)
	}

	b.openFailing(r.URL+"/explore?metric=revenuq&by=platform", "the nearest are revenue")
	b.shows("[name=by] [selected]", "platform")
	b.openFailing(r.URL+"/explore?step=session_start&step=levxl", "the nearest are level")
}
