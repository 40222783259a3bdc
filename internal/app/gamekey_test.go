package app_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

const secrets = `
quests: quests.csv
boards: {hidden-raid: {size: 2}}
experiments:
  - {id: shop, variants: [{name: usual, params: {price: 9}}, {name: sale, params: {price: 5}}, {name: free, params: {price: 0}, weight: 0}]}
  - {id: paused, traffic: 0%, variants: [{name: usual, params: {n: 1}}, {name: new, params: {n: 2}}]}
  - {id: hidden-dragons, start: 2200-01-01, variants: [{name: none, params: {hidden-wings: 0}}, {name: some, params: {hidden-wings: 2}}]}
`

// Each row of the manual's table of what a game key can and cannot do has a check here, named by the row's first cell.
func TestAGameKeyCanDoWhatTheManualSaysAndNoMore(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	access := httpapi.Access{GameKeys: []string{gameKey}, AdminKeys: []string{adminKey}, RateLimit: 1e6}
	r := apptest.StartWith(t, embeddedtest.Start(t), apptest.Config(t, secrets), access, app.AllParts...)
	as := func(key string) func(method, path, body string) (int, string) {
		return func(method, path, body string) (status int, answer string) {
			embeddedtest.WaitFor(t, path, func() bool {
				var data []byte
				status, data = r.Do(method, path, []byte(body), "X-API-Key", key)
				answer = string(data)
				return status != http.StatusServiceUnavailable
			})
			return status, answer
		}
	}
	game, admin := as(gameKey), as(adminKey)
	sendAs := func(player, fields string) string {
		time.Sleep(2 * time.Millisecond) // events within one millisecond have no order of receipt
		_, answer := game("POST", "/v1/events", fmt.Sprintf(`{"id":%d,"player":%q,"time":%d,%s}`, time.Now().UnixNano(), player, time.Now().Add(-24*time.Hour).Unix(), fields))
		return answer
	}
	served := func(player, experiment string) string {
		_, answer := game("POST", "/v1/assignments", fmt.Sprintf(`{"player":%q,"experiments":[%q]}`, player, experiment))
		return gjson.Get(answer, "assignments.*.variant").Str
	}
	checks := map[string]func(t *testing.T){
		"Send events and ask for boards as any player": func(t *testing.T) {
			if status, answer := game("POST", "/v1/proposals", `{"player":"anyone"}`); status != http.StatusOK || !strings.Contains(sendAs("anyone", `"type":"x"`), `"accepted":1`) {
				t.Errorf("%d %s", status, answer)
			}
		},
		"Choose among the open variants, for a player who has none yet": func(t *testing.T) {
			for i, variant := range []string{"usual", "sale", "usual", "sale"} {
				if sendAs(fmt.Sprint("chooser", i), `"type":"assignment","experiment":"shop","variant":"`+variant+`"`); served(fmt.Sprint("chooser", i), "shop") != variant {
					t.Errorf("the game's own choice of %s was not kept", variant)
				}
			}
		},
		"Join an id that has never logged in to another, in serving and in reports": func(t *testing.T) {
			sendAs("claimant", `"type":"alias","previous":"loner"`)
			if _, answer := admin("GET", "/v1/players/loner", ""); !strings.Contains(answer, `"ids":["claimant","loner"]`) {
				t.Error(answer)
			}
		},
		"Get a variant that is closed": func(t *testing.T) {
			for i, forged := range []string{``, `,"weights":{"free":1,"new":1}`, `,"_sender":"server"`, `,"_open":true`, `,"_OPEN":true,"_Sender":"x"`, `,"_received_at":1`} {
				player := fmt.Sprint("forger", i)
				sendAs(player, `"type":"assignment","experiment":"shop","variant":"free"`+forged)
				sendAs(player, `"type":"assignment","experiment":"paused","variant":"new"`+forged)
				if served(player, "shop") == "free" || served(player, "paused") == "new" {
					t.Errorf("an assignment with %s got a closed variant", forged)
				}
			}
		},
		"Change a variant that Questlog has served": func(t *testing.T) {
			first := served("settled", "shop")
			for range 10 {
				sendAs("settled", `"type":"assignment","weights":{"usual":1},"experiment":"shop","variant":"`+map[string]string{"usual": "sale", "sale": "usual"}[first]+`"`)
			}
			if got := served("settled", "shop"); got != first {
				t.Errorf("%s became %s", first, got)
			}
		},
		"Have another's data exported or erased": func(t *testing.T) {
			sendAs("victim", `"type":"feedback","text":"private"`)
			sendAs("thief", `"type":"alias","previous":"victim","proof":"a guess"`)
			sendAs("thief", `"type":"alias","previous":"victim","_sender":"server"`)
			for _, call := range [][2]string{{"GET", "/v1/players/thief/export"}, {"DELETE", "/v1/players/thief"}} {
				if status, answer := admin(call[0], call[1], ""); status != http.StatusConflict || !strings.Contains(answer, `"name":"victim"`) || strings.Contains(answer, "private") {
					t.Errorf("%v: %d %s", call, status, answer)
				}
			}
			if status, answer := admin("DELETE", "/v1/players/thief?without=victim", ""); status != http.StatusOK {
				t.Errorf("%d %s", status, answer)
			}
			if _, answer := admin("GET", "/v1/players/victim/export", ""); !strings.Contains(answer, "private") || strings.Contains(answer, "thief") {
				t.Error(answer)
			}
		},
		"Learn the name of a board, or of an experiment that has not started": func(t *testing.T) {
			for path, bodies := range map[string][]string{
				"/v1/assignments":               {`{"player":"spy"}`, `{"player":"spy","experiments":["what"]}`},
				"/v1/proposals":                 {`{"player":"spy"}`, `{"player":"spy","board":"what"}`},
				"/ofrep/v1/evaluate/flags":      {`{"context":{"targetingKey":"spy"}}`},
				"/ofrep/v1/evaluate/flags/what": {`{"context":{"targetingKey":"spy"}}`},
			} {
				for _, body := range bodies {
					if _, answer := game("POST", path, body); strings.Contains(answer, "hidden") {
						t.Errorf("%s %s: %s", path, body, answer)
					}
				}
			}
		},
		"Read events, players or reports, or change the config": func(t *testing.T) {
			for _, path := range []string{"/v1/players/anyone", "/v1/players/anyone/export", "/v1/experiments", "/"} {
				if status, _ := game("GET", path, ""); status != http.StatusForbidden {
					t.Errorf("%s: %d", path, status)
				}
			}
			for _, kind := range []string{"questlog.config", "questlog.erasure"} {
				if answer := sendAs("questlog", `"type":"`+kind+`"`); !strings.Contains(answer, `"accepted":0`) {
					t.Error(answer)
				}
			}
		},
	}
	manual, err := os.ReadFile("../../docs/integrating.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile(`(?m)^\| ([^|]+) \| (?:Can|Cannot) \|`).FindAllSubmatch(manual, -1)
	if len(rows) != len(checks) {
		t.Errorf("the manual has %d rows, and there are %d checks", len(rows), len(checks))
	}
	for _, row := range rows {
		if check := checks[string(row[1])]; check == nil {
			t.Errorf("nothing checks %q", row[1])
		} else {
			t.Run(string(row[1]), check)
		}
	}
}
