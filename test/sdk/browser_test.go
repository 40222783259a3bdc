package sdk

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
)

func browserName() string {
	shell, _ := exec.LookPath("chromium-headless-shell") // empty if there is none
	chrome, _ := exec.LookPath("google-chrome")
	return cmp.Or(os.Getenv("QUESTLOG_TEST_BROWSER"), shell, chrome, "chromium")
}

var browser = sync.OnceValues(func() (context.Context, error) {
	if _, err := installed(); err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browserName()), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeFirstTab := chromedp.NewContext(ctx)
	atExit(func() {
		closeFirstTab()
		quit()
	})
	return ctx, chromedp.Do(ctx, chromedp.Navigate("about:blank"))
})

// tab is a driver in a page. To kill it is to close the tab.
type tab struct {
	ctx   context.Context
	close context.CancelFunc
}

func openTab() (driver, error) {
	ctx, err := browser()
	if err != nil {
		return nil, err
	}
	t := new(tab)
	t.ctx, t.close = chromedp.NewContext(ctx)
	return t, chromedp.Do(t.ctx, chromedp.Navigate(pages.URL+"/js/page.html"))
}

func (t *tab) evaluate(script string) (string, error) {
	return chromedp.Run(t.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
}

func (t *tab) call(command []byte) ([]byte, error) {
	answer, err := t.evaluate(fmt.Sprintf("drive(%s).then(JSON.stringify)", command))
	return []byte(answer), err
}

func (t *tab) stored(*game) (string, error) { return t.evaluate("stored()") }

func (t *tab) plant(g *game, name, text string) error {
	_, err := t.evaluate(fmt.Sprintf("localStorage.setItem(%q, %q) ?? ''", "questlog "+g.proxy.URL+" "+name, text))
	return err
}

func (t *tab) kill() { t.close() }

func TestInChromium(t *testing.T) {
	chromium.require(t)
	t.Parallel()
	t.Run("a tab that is closed for good has sent its last events", func(t *testing.T) {
		g := newGame(t, chromium)
		id := g.open(nil)
		g.do("track", args{"type": "last_words"})
		g.kill()
		expectSQL(t, "SELECT type FROM events WHERE player = '"+id+"' ORDER BY type", "last_words", "session_end", "session_start")
	})

	t.Run("what is sent as a tab closes is measured in bytes", func(t *testing.T) {
		g := newGame(t, chromium)
		id := g.open(nil)
		for range 8 {
			g.do("track", args{"type": "letter", "fields": args{"text": strings.Repeat("任", 4000)}})
		}
		g.kill()
		expectSQL(t, "SELECT type, count() FROM events WHERE player = '"+id+"' GROUP BY type ORDER BY type", "letter 2", "session_end 1", "session_start 1")
	})

	t.Run("a hidden tab is not play", func(t *testing.T) {
		g := newGame(t, chromium)
		g.open(nil)
		for _, state := range []string{"hidden", "visible"} {
			must(g.driver.(*tab).evaluate("setVisibility('" + state + "')"))(t)
			g.do("track", args{"type": state})
		}
		g.flush()
		g.expectSent("session_start 1", "session_end 1", "hidden 0", "session_start 2", "visible 2")
	})

	// The page imitates the elements that each story format makes.
	for _, format := range []string{"harlowe", "sugarcube"} {
		t.Run("clicks in "+format+" are logged", func(t *testing.T) {
			g := newGame(t, chromium)
			g.open(nil)
			must(g.driver.(*tab).evaluate("playTwine('" + format + "')"))(t)
			g.flush()
			var got []string
			for _, e := range g.proxy.events("story_action") {
				got = append(got, fmt.Sprint(e.Get("[step,at,args,index,offered]")))
			}
			want := `[0,"Hall",["Go down","Cellar"],2,["Look","Go up","Go down"]] [1,"Cellar",["Wait","Cellar"],0,["Wait"]]`
			if strings.Join(got, " ") != want {
				t.Errorf("got %s", got)
			}
		})
	}
}
