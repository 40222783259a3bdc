package sdk

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/irl/story/load"
)

// The logger's events are kept in the page's storage, where they outlast a reload.
const twineScript = `const script = document.createElement("script");
script.src = "node_modules/@questlog/sdk/dist/questlog.min.js";
script.onload = () => {
  const track = (type, fields) => localStorage.setItem("sent FORMAT", JSON.stringify([...JSON.parse(localStorage.getItem("sent FORMAT") ?? "[]"), fields]));
  QuestlogSDK.logTwine({ track }, "FORMAT");
  window.logging = true;
};
document.head.append(script);`

// publish does as Twine does, with a story format's format.js.
func publish(t *testing.T, formatFile, format string, passages [][3]string) string {
	source := regexp.MustCompile(`"source":\s*("(?:[^"\\]|\\.)*")`).FindSubmatch(must(os.ReadFile(formatFile))(t))
	data := fmt.Sprintf(`<tw-storydata name="Cellar" startnode="1" ifid="D674C58C-DEFA-4F70-B7A2-27742230C0FC" format=%q options="" hidden>`+
		`<style role="stylesheet" type="text/twine-css"></style><script role="script" id="twine-user-script" type="text/twine-javascript">%s</script>`,
		format, strings.ReplaceAll(twineScript, "FORMAT", format))
	for i, p := range passages {
		data += fmt.Sprintf(`<tw-passagedata pid="%d" name=%q tags=%q>%s</tw-passagedata>`, i+1, p[0], p[1], html.EscapeString(p[2]))
	}
	return strings.NewReplacer("{{STORY_NAME}}", "Cellar", "{{STORY_DATA}}", data+"</tw-storydata>").Replace(gjson.ParseBytes(source[1]).Str)
}

func TestRealTwineFormatsAreLogged(t *testing.T) {
	chromium.require(t)
	folder := os.Getenv("QUESTLOG_TEST_TWINE_FORMATS")
	if folder == "" {
		t.Skip("set QUESTLOG_TEST_TWINE_FORMATS to a folder with harlowe-3.*/format.js and sugarcube-2.*/format.js, as Twine's story-formats has")
	}
	common := [][3]string{{"Hall", "", "[[Attic]] [[Go down->Cellar]]"}, {"Attic", "", "[[Hall]]"}, {"Yard", "", "[[Gate]]"}, {"Gate", "ending", "Out."}}
	for _, f := range []struct {
		name, build      string
		passages         [][3]string
		undo, redo, load string
	}{
		{"Harlowe", "harlowe-3.*", [][3]string{
			{"Start", "", `[[Begin->Hall]] (link: "Load")[(load-game: "A")]`},
			{"Cellar", "", `(if: (save-game: "A"))[Saved.] [[Dig->Tunnel]] [[Hall]]`},
			{"Tunnel", "", `(after: 0.4s)[(go-to: "Yard")]`},
			{"Name", "header", `<span class="questlog-passage" hidden>(verbatim-print: (passage:)'s name)</span>`},
		}, `tw-icon[alt="Undo"]`, `tw-icon[alt="Redo"]`, "Load"},
		{"SugarCube", "sugarcube-2.*", [][3]string{
			{"Start", "", `[[Begin->Hall]] <<link "Load">><<run Save.browser.slot.load(0).then(() => Engine.show())>><</link>>`},
			{"Cellar", "", `<<run Save.browser.slot.save(0)>> [[Dig->Tunnel]] [[Hall]]`},
			{"Tunnel", "", `<<timed 400ms>><<goto "Yard">><</timed>>`},
		}, "#history-backward", "#history-forward", "Load"},
	} {
		t.Run(f.name, func(t *testing.T) {
			builds := must(filepath.Glob(filepath.Join(folder, f.build, "format.js")))(t)
			if len(builds) == 0 {
				t.Fatalf("%s has no %s/format.js", folder, f.build)
			}
			page := publish(t, builds[0], f.name, slices.Concat(f.passages, common))
			if err := os.WriteFile(filepath.Join(must(installed())(t), f.name+".html"), []byte(page), 0o600); err != nil {
				t.Fatal(err)
			}
			var p *tab
			// in waits until the logger has seen a passage.
			in := func(passage string) {
				t.Helper()
				seen := fmt.Sprintf(`String(window.logging && !document.documentElement.dataset.init && JSON.parse(sessionStorage.getItem("questlog story %s"))?.way.at(-1).at)`, f.name)
				embeddedtest.WaitFor(t, "the passage "+passage, func() bool { at, _ := p.evaluate(seen); return at == passage })
			}
			open := func() {
				p = must(openTab())(t).(*tab)
				t.Cleanup(p.kill)
				if err := chromedp.Do(p.ctx, chromedp.Navigate(pages.URL+"/js/"+f.name+".html")); err != nil {
					t.Fatal(err)
				}
				in("Start")
			}
			press := func(selector, to string) {
				t.Helper()
				must(p.evaluate(selector + `.click(), ""`))(t)
				in(to)
			}
			click := func(text, to string) {
				t.Helper()
				press(fmt.Sprintf(`[...document.querySelectorAll("tw-link, a.link-internal")].findLast((link) => link.textContent === %q)`, text), to)
			}
			control := func(selector string) string {
				return fmt.Sprintf("[...document.querySelectorAll(%q)].at(-1)", selector)
			}

			open()
			click("Begin", "Hall")
			click("Attic", "Attic")
			press(control(f.undo), "Hall")
			press(control(f.undo), "Start")
			press(control(f.redo), "Hall")
			if err := chromedp.Do(p.ctx, chromedp.Reload()); err != nil {
				t.Fatal(err)
			}
			in("Hall")
			click("Go down", "Cellar")
			click("Hall", "Hall")
			p.kill()
			open()
			click(f.load, "Cellar")
			click("Dig", "Yard")
			click("Gate", "Gate")
			p.kill()
			open()
			click("Begin", "Hall")

			sent := gjson.Parse(must(p.evaluate(fmt.Sprintf(`localStorage.getItem("sent %s")`, f.name)))(t)).Array()
			must(p.evaluate(`localStorage.clear(), ""`))(t)
			want := []string{"Begin @Hall {0 0 0 0}", "Begin, Go down, Dig, Gate @Gate {0 0 0 0}"}
			if got := replayed(t, must(load.Parse([]byte(page), load.Options{}))(t), sent); !slices.Equal(got, want) {
				t.Errorf("got %q from %s", got, sent)
			}
		})
	}
}
