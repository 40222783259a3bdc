package web_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/report/wording"
)

// click presses the mouse on an element, as the first or second of a double click, and waits for any request that it makes.
func (b *browser) click(selector string, nth int64) {
	b.t.Helper()
	at := evaluate[[2]float64](b, `(({ x, y }) => [x + 5, y + 5])(document.querySelector(`+quoted(selector)+`).getBoundingClientRect())`)
	for _, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseReleased"} {
		if _, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: kind, X: at[0], Y: at[1], Button: "left", ClickCount: nth}); err != nil {
			b.t.Fatal(err)
		}
	}
	embeddedtest.WaitFor(b.t, "the page to answer", func() bool { return len(b.texts("main[aria-busy]")) == 0 })
}

func (g game) jobBoard(b *browser) {
	t := b.t
	address := func() string { return evaluate[string](b, "location.href") }
	b.open(g.site.URL + "/board")
	b.fill("context", "level=7")
	b.press("button[name=start][value=new]")
	b.shows("#play header", "adaptive drew")
	player, playing := evaluate[string](b, `new URLSearchParams(location.search).get("player")`), address()
	b.open(g.site.URL + "/player?id=" + player)
	b.waitFor("#boards li:first-child > p", "Context: level 7.")
	b.open(playing)
	now := func() adminapi.Player { return apptest.Get[adminapi.Player](g.learner, "/v1/players/"+player) }

	first := b.text(".offer b")
	if b.open(address()); b.text(".offer b") != first || now().Boards != 1 {
		t.Errorf("a reload turned %s into %s", first, b.text(".offer b"))
	}
	// Another tab is left open on the first board.
	otherTab := strings.TrimPrefix(address(), g.site.URL)
	otherForm := url.Values{"proposal": {evaluate[string](b, `document.querySelector("[name=proposal]").value`)}}
	offered := evaluate[[]string](b, `[...document.querySelectorAll("[name=accept]")].map((button) => button.value)`)

	takenType := b.texts(".offer .type")[0]
	belief := func() float64 {
		beliefs := now().Beliefs
		return beliefs[slices.IndexFunc(beliefs, func(b bandit.Belief) bool { return string(b.Type) == takenType })].Mean
	}
	b.click("button[name=accept]", 1)
	b.click("button[name=accept]", 2)
	if view := now(); view.Accepted != 1 || view.Boards != 2 {
		t.Errorf("after a double click the learner has %+v", view)
	}
	before, open := belief(), b.text(".offer b")
	if b.press("button[name=submit]"); belief() < before || b.text(".offer b") != open {
		t.Errorf("finishing a quest took the belief from %v to %v, and the board from %s to %s", before, belief(), open, b.text(".offer b"))
	}

	b.press("button[name=accept]")
	if focus := evaluate[string](b, "document.activeElement.name"); focus != "accept" {
		t.Errorf("after an accept the focus is on %q", focus)
	}
	b.press("button[name=accept]")
	b.shows("#play", "Your hands are full")
	for _, id := range offered {
		otherForm.Set("accept", id)
		status, page := g.site.Do(http.MethodPost, otherTab, []byte(otherForm.Encode()), "Content-Type", "application/x-www-form-urlencoded")
		if status != http.StatusOK || !strings.Contains(string(page), "Your hands are full") || len(now().Active) != 2 {
			t.Errorf("an accept in another tab gave status %d, and the player holds %v", status, now().Active)
		}
	}

	// The daily board has its own limit, stands for a day, and has a quest for those of level 50.
	b.submit(map[string]string{"board": "daily", "context": "level: 50; platform=pc", "goals": " Crown"})
	b.shows("#play", "This board stands until")
	b.press("button[name=accept][value=raid]")
	b.shows("#play h3", "1 of 1 from this board")
	b.check()
	b.submit(map[string]string{"context": "level=5 platform=pc"})
	b.shows(".failure", "with commas between")
	b.submit(map[string]string{"context": "", "goals": "crwon"})
	b.shows(".failure", "the rewards are crown, gold, pelt")

	b.open(g.site.URL + "/player?id=" + player)
	b.waitFor("#boards li:first-child > p", "The daily board, drawn by adaptive.Context: level 50, platform pc.The player was after crown.")
	if got := apptest.Get[wording.Report](g.site, "/v1/experiments/test"); got.Excluded.Staff != 1 || got.Players["new"] != 0 {
		t.Errorf("the report counts %v and leaves out %+v", got.Players, got.Excluded)
	}
	b.open(g.site.URL + "/quests")
	b.shows("main", "No board has been shown yet")
}
