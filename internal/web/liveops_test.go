package web_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/internal/access"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

const gamesKey = "game-0123456789abcdef"

// gameServices is the command line of this test's program when it is run again as ingest and the learner.
type gameServices struct {
	app.Common `embed:""`
	app.HTTP   `embed:""`
}

func (g *gameServices) Run(ctx context.Context) error {
	return g.Serve(ctx, g.HTTP, slices.Concat(app.IngestParts, app.LearnerParts, []app.Part{func(p *app.Process) error {
		_, err := fmt.Println(p.Server.URL)
		return err
	}})...)
}

const asGameServices = "QUESTLOG_TEST_GAME_SERVICES"

// startChild runs a program until the test ends, and returns the first line that it prints.
func startChild(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); t.Failed() {
			t.Log(complaints.String())
		}
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(line)
}

func startProvider(t *testing.T, redirect string) (issuer string) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/provider")); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("npm", "ci", "--prefix", dir, "--prefer-offline", "--no-audit", "--no-fund").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return startChild(t, exec.Command("node", dir+"/provider.mjs", redirect))
}

// follow presses the button or follows the link with some text, and waits for the page that it leads to.
func (b *browser) follow(label string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](`window.stale = true;
		[...document.querySelectorAll("button, a")].findLast((e) => e.textContent.trim() === ` + quoted(label) + `).click()`))
	embeddedtest.WaitFor(b.t, "the page after "+label, func() bool {
		loaded, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!window.stale && document.readyState === "complete"`))
		return err == nil && loaded
	})
}

// fill types into fields, given as names and values.
func (b *browser) fill(values ...string) {
	b.t.Helper()
	for pair := range slices.Chunk(values, 2) {
		b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`for (const field of [...document.getElementsByName(%s)].filter((e) => e.type !== "hidden")) {
			field.value = %s;
			field.dispatchEvent(new Event("input", { bubbles: true }));
		}`, quoted(pair[0]), quoted(pair[1]))))
	}
}

// save checks what a change is said to do, and saves it.
func (b *browser) save(reason string, shown ...string) {
	b.t.Helper()
	for _, text := range shown {
		b.shows("#review", text)
	}
	b.check()
	b.fill("reason", reason)
	b.follow("Save")
}

// liveOps has an editor run an experiment from the site. The games' services are in another process, and neither has a config file of the editor's.
func liveOps(b *browser) {
	t, stack := b.t, embeddedtest.Start(b.t)
	services := exec.Command(os.Args[0], "--listen", "127.0.0.1:0", "--game-key", gamesKey, "--config", apptest.Config(t, "quests: quests.csv").Path,
		"--kafka", stack.Kafka.Brokers[0], "--clickhouse", stack.ClickHouse.DSN, "--topic-prefix", cmp.Or(stack.Kafka.Prefix, "questlog"))
	services.Env = append(os.Environ(), asGameServices+"=1")
	game := client.Dial(startChild(t, services), gamesKey)
	defer game.Close()

	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := reserved.Addr().String()
	site := "http://" + address
	signIn := access.OIDC{
		Issuer: startProvider(t, site+"/signed-in"), ClientID: "questlog", ClientSecret: "the-clients-secret", GroupsClaim: "groups",
		Roles: []string{"viewer=Ann@studio.example", "editor=group:live-ops", "admin=mallory@studio.example"},
	}
	_ = reserved.Close()
	apptest.Serve(t, stack, apptest.Config(t, ""), app.HTTP{Listen: address, Access: httpapi.Access{RateLimit: 1000}, OIDC: signIn}, app.ReportParts...)
	as := func(name, page string) {
		b.do(chromedp.Navigate(site + page))
		b.fill("name", name)
		b.follow("Sign in")
	}
	ask := func(player string) (answer api.Assignments) {
		request := fmt.Sprintf(`{"player":%q,"context":{"platform":"phone"}}`, player)
		if err := game.Call(t.Context(), http.MethodPost, "/v1/assignments", json.RawMessage(request), &answer); err != nil {
			t.Fatal(err)
		}
		return answer
	}
	// short counts, of 200 players, those who get the short tutorial.
	awaitShort := func(least, most int) {
		t.Helper()
		embeddedtest.WaitFor(t, fmt.Sprintf("%d to %d players to get 3 steps", least, most), func() bool {
			short := 0
			for i := range 200 {
				if string(ask(fmt.Sprint("p", i)).Assignments["tutorial"].Params["steps"]) == "3" {
					short++
				}
			}
			return short >= least && short <= most
		})
	}
	var played []string
	for i := range 200 {
		for j, fields := range []string{fmt.Sprintf(`"session_start","context":{"platform":%q}`, []string{"phone", "pc"}[i%4/3]), `"session_end"`} {
			at := time.Now().Add(time.Duration(j*(1+i%20)-60*(1+i%100)) * time.Minute).Unix()
			played = append(played, fmt.Sprintf(`{"id":%d,"player":"old%d","session":"s","time":%d,"type":%s}`, j, i, at, fields))
		}
	}
	if err := game.Call(t.Context(), http.MethodPost, "/v1/events", json.RawMessage("["+strings.Join(played, ",")+"]"), new(api.Receipt)); err != nil {
		t.Fatal(err)
	}
	if err := stack.Log.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}

	as("mallory", "/")
	b.shows("body", "has no role")
	as("ann", "/history")
	b.shows("#revisions", "file test.yaml")
	b.lacks("nav", "Player")
	b.do(chromedp.Navigate(site + "/edit?item=experiments"))
	b.shows("body", "has the role viewer")
	b.open(site + "/experiments")
	b.lacks(".controls", "New experiment")
	b.follow("Sign out")

	as("bo", "/experiments")
	b.follow("New experiment")
	const hostile = `<img src=x onerror=alert(1)> "shorter"`
	b.fill("new", "tutorial", "hypothesis", hostile, "variants.0.name", "long", "variants.0.params", "steps: 9", "variants.1.name", "short", "variants.1.params", "steps: 3",
		"traffic", "10", "primary", "playtime_minutes", "guardrails", "none", "when", "platform == 'phone'")
	b.follow("Review the change")
	b.shows("label:has([name=traffic]) .error", "write a percentage")
	b.fill("traffic", "10%")
	b.follow("Review the change")
	b.shows("label:has([name=when]) .error", "undeclared reference to 'platform'")
	b.fill("when", "context.platform == 'phone'")
	b.waitFor("#plan", "plan on")
	slow := b.text("#plan li:first-child")
	b.fill("traffic", "20%")
	embeddedtest.WaitFor(t, "another plan", func() bool { return b.text("#plan li:first-child") != slow })
	b.follow("Review the change")
	b.save("Launch", "matches 150 of 200 recent players", hostile)
	awaitShort(8, 35)

	b.fill("traffic", "100%")
	b.follow("Ramp")
	b.save("No crashes so far", "20% 100%")
	awaitShort(75, 125)
	b.follow("Stop short")
	b.save("By mistake", "variants.short.stopped")
	awaitShort(0, 0)

	b.open(site + "/history")
	b.shows("#revision-4", "bo@studio.example")
	b.shows("#revision-4", "By mistake")
	b.open(site + "/" + evaluate[string](b, `document.querySelector("#revision-4 a").getAttribute("href")`))
	b.save("Undone", "variants.short.stopped")
	awaitShort(75, 125)

	b.open(site + "/player?id=qa-phone")
	b.fill("gets", "short")
	b.follow("Set")
	b.save("", "qa-phone")
	embeddedtest.WaitFor(t, "the override", func() bool { return ask("qa-phone").Assignments["tutorial"].Reason == "override" })

	// Someone else ramps down while the form is open.
	b.open(site + "/experiment?id=tutorial")
	other := apptest.StartOn(t, stack, apptest.Config(t, ""), app.Editing)
	item := strings.Replace(string(other.Config.Current().Document.Get("experiments/tutorial")), "100%", "50%", 1)
	other.Do("PUT", "/v1/config/experiments/tutorial", []byte(item))
	b.fill("winner", "short", "rollout", "100%")
	b.follow("Ship")
	b.save("It won", "local changed this while you were editing", `in "long" will get "short"`)
	awaitShort(200, 200)

	b.onPhone()
	b.open(site + "/config")
	b.shows("#experiments", "traffic: 50%")
	b.follow("New flag")
	b.fill("new", "double_xp", "value", "false", "rules.0.when", "context.platform == 'phone'", "rules.0.value", "true")
	b.follow("Add a rule")
	b.follow("Review the change")
	b.save("", "The flag double_xp: added")
	embeddedtest.WaitFor(t, "the flag", func() bool { return string(ask("p1").Flags["double_xp"]) == "true" })
	b.follow("New metric")
	b.fill("new", "revenue", "event", "purchase", "field", "price")
	b.follow("Review the change")
	b.save("", "purchase")
	b.follow("kill-01")
	b.fill("enabled", "false")
	b.follow("Review the change")
	b.save("Too easy", "The quest kill-01: changed")
	b.shows("#quests", `enabled: "false"`)
	b.open(site + "/history")

	// A page elsewhere cannot use the editor's session.
	if status, _ := other.Do("PUT", "/v1/config/flags/f", []byte(`{"value":1}`), "Origin", "https://elsewhere.example"); status != http.StatusForbidden {
		t.Errorf("an edit from another origin: %d", status)
	}
	b.do(chromedp.Navigate(signIn.Issuer + "/interaction/none"))
	b.do(chromedp.Evaluate[chromedp.Void](`Object.assign(document.forms[0], { method: "post", action: ` + quoted(site+"/edit?undo=2") + ` })`))
	b.follow("Sign in")
	b.shows("body", "other web origins are refused")
}
