package web_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

func TestMain(m *testing.M) {
	if os.Getenv(asGameServices) != "" {
		app.Main[gameServices]("services", "Ingest and the learner.")
		return
	}
	embeddedtest.Main(m)
}

// A browser spends much of its time waiting for a page to change, so three work side by side. Each visits several sites.
func TestLivePagesInABrowser(t *testing.T) {
	b := newBrowser(t)
	b.run("an empty site", emptySite)
	b.run("live-ops", liveOps)
}

func TestAGameInABrowser(t *testing.T) {
	b := newBrowser(t)
	b.run("a game", aGame)
	b.run("exploring", exploring)
}

func TestTheDemoAndStoriesInABrowser(t *testing.T) {
	b := newBrowser(t)
	b.run("the demo", theDemo)
	b.run("hostile text", hostileText)
	b.run("The Intercept", theIntercept)
	b.run("a story in the making", storyInTheMaking)
}

// browser is a tab of headless Chromium. Anything that a page writes to the console fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// findBrowser prefers the headless shell, which has no windows to draw and so takes far less time.
func findBrowser(t *testing.T) string {
	for _, name := range []string{os.Getenv("QUESTLOG_TEST_BROWSER"), "chromium-headless-shell", "chromium", "google-chrome", "chromium-browser"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const advice = "there is no browser: put chromium on PATH, or name one in QUESTLOG_TEST_BROWSER"
	if os.Getenv("CI") != "" {
		t.Fatal(advice)
	}
	t.Skip(advice)
	return ""
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	if testing.Short() {
		t.Skip("-short")
	}
	t.Parallel()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findBrowser(t)), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// These keep one process for all pages, and its compiled scripts.
		chromedp.Flag("disable-site-isolation-trials", true), chromedp.Flag("disable-features", "BackForwardCache,ProactivelySwapBrowsingInstance,RenderDocument,Translate"),
		chromedp.Flag("disable-software-rasterizer", true), chromedp.Flag("force-prefers-reduced-motion", true))
	ctx, giveUp := context.WithTimeout(context.Background(), 20*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// Some pages are opened for their error.
			if !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the console has %s: %s", message.Type, message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		quit()
		giveUp()
		listening.Wait()
	})
	// Every visit is a reload, or a busy machine would make results slow enough to be kept.
	if _, err := chromedp.Call(ctx, network.SetExtraHTTPHeaders, network.SetExtraHTTPHeadersParams{Headers: network.Headers{"Cache-Control": "max-age=0"}}); err != nil {
		t.Fatal(err)
	}
	return &browser{t, ctx}
}

// run runs a subtest, and then leaves its page, which may be polling a server that is about to stop.
func (b *browser) run(name string, test func(*browser)) {
	b.t.Run(name, func(t *testing.T) {
		inner := &browser{t, b.ctx}
		defer inner.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate("about:blank"))
		test(inner)
	})
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func evaluate[T any](b *browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return value
}

func quoted(s string) string {
	data, _ := json.Marshal(s)
	return string(data)
}

// open loads a page, and checks what must hold of every page.
func (b *browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
	b.check()
}

// openFailing loads a page that is expected to show an error.
func (b *browser) openFailing(url, want string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
	b.shows(".failure", want)
}

// onPhone makes the window as narrow as a phone's, until the subtest ends.
func (b *browser) onPhone() { b.do(chromedp.EmulateViewport(390, 800)) }

func (b *browser) check() {
	b.t.Helper()
	for _, fault := range evaluate[[]string](b, `(() => {
		const all = (selector) => [...document.querySelectorAll(selector)];
		return [
			...all(".failure").map((e) => e.textContent),
			...all("canvas").filter((c) => !c.closest("[hidden]") && !(Chart.getChart(c)?.chartArea.height > 10)).map((c) => "undrawn: " + c.ariaLabel),
			...all("table").filter((t) => !t.closest(".view, .panel").querySelector("a[download]")).map(() => "a table has no CSV"),
			...all("table").filter((t) => !t.closest(".view, .panel").querySelector(".sql, .origin")?.textContent).map(() => "a table has no source"),
			...all("nav a").filter((a) => a.getBoundingClientRect().right > innerWidth || a.scrollWidth > a.clientWidth).map((a) => "cut off: " + a.textContent),
			...all("td").filter((td) => innerWidth < 720 && td.matches(".figures:not(:empty)") && td.closest("table").checkVisibility()
				&& (!td.checkVisibility() || td.getBoundingClientRect().right > innerWidth)).slice(0, 1).map((td) => "out of sight: " + td.dataset.label),
			...all("main img, main script, main iframe, [onerror], [onload]").map((e) => "text became markup: " + e.outerHTML),
			...performance.getEntriesByType("resource").filter((r) => !r.name.startsWith(location.origin + "/")).map((r) => "fetched " + r.name),
			...(document.documentElement.scrollWidth > innerWidth ? ["the page is wider than the window"] : []),
			...(document.body.textContent.match(/ZgotmplZ|NaN%|%!\w/g) ?? []),
		];
	})()`) {
		b.t.Errorf("%s: %s", evaluate[string](b, "location.href"), fault)
	}
}

func (b *browser) lacks(selector, unwanted string) {
	b.t.Helper()
	if got := b.text(selector); strings.Contains(got, unwanted) {
		b.t.Errorf("%s shows %.500q, which should not have %q", selector, got, unwanted)
	}
}

// texts returns the text of each element that matches, with its white space collapsed.
func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(`+quoted(selector)+`)].map((e) => e.textContent.trim().replace(/\s+/g, " "))`)
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return strings.Join(b.texts(selector), " | ")
}

func (b *browser) shows(selector, want string) {
	b.t.Helper()
	if got := b.text(selector); !strings.Contains(got, want) {
		b.t.Errorf("%s shows %.500q, which lacks %q", selector, got, want)
	}
}

func (b *browser) waitFor(selector, want string) {
	b.t.Helper()
	embeddedtest.WaitFor(b.t, selector+" to show "+want, func() bool { return strings.Contains(b.text(selector), want) })
}

// press activates a control by keyboard, and waits for any request that it makes.
func (b *browser) press(selector string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](`document.querySelector(`+quoted(selector)+`).focus()`), chromedp.KeyEvent("\r"))
	embeddedtest.WaitFor(b.t, "the page to answer", func() bool { return len(b.texts("main[aria-busy]")) == 0 })
}

// submit fills in a page's form by name, and goes where it leads.
func (b *browser) submit(values map[string]string) {
	b.t.Helper()
	data, _ := json.Marshal(values)
	b.do(chromedp.Navigate(evaluate[string](b, `(() => {
		const form = document.querySelector(".controls form, .question");
		for (const [name, value] of Object.entries(`+string(data)+`)) Object.assign(form.elements[name], { value, checked: true });
		return location.origin + location.pathname + "?" + new URLSearchParams(new FormData(form));
	})()`)))
}

// drawn returns the values of each named series of a chart, as Chart.js has them.
func (b *browser) drawn(canvas string) map[string][]float64 {
	b.t.Helper()
	return evaluate[map[string][]float64](b, `Object.fromEntries(Chart.getChart(document.querySelector(`+quoted(canvas)+`)).data.datasets
		.filter((set) => set.label).map((set) => [set.label, set.data.map((point) => point?.y ?? point)]))`)
}
