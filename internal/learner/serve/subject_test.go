package serve_test

import (
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/learner/serve"
	"github.com/questlog/questlog/internal/learner/state"
)

func TestAPersonIsPlacedByTheIDThatPlayedFirst(t *testing.T) {
	for steps, want := range map[string]string{
		"account login":               "account",
		"account guest login account": "account",
		"account login guest":         "account",
		"guest account login":         "guest",
		"guest login account":         "guest",
		"login account":               "guest",
		"login":                       "guest",
	} {
		ids := map[string]*state.Identity{"account": {ID: "account"}, "guest": {ID: "guest"}}
		for i, step := range strings.Fields(steps) {
			fields, reached := `"type":"session_start","player":"`+step+`"`, []string{step}
			if step == "login" {
				fields, reached = `"type":"alias","player":"account","previous":"guest"`, []string{"account", "guest"}
			}
			e, err := events.Decode([]byte(`{"id":1,"time":1800000000,`+fields+`}`), time.Unix(1800000000+int64(i), 0))
			for j := 0; j < len(reached) && err == nil; j++ {
				ids[reached[j]], err = state.ReadIdentity(string(ids[reached[j]].With(e).AppendTo(nil)))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		who := serve.Subject{ID: "guest", Identities: []*state.Identity{ids["account"], ids["guest"]}}
		if got := who.Request(nil, "").Subject; got != want {
			t.Errorf("after %s they are placed by the %s, want the %s", steps, got, want)
		}
	}
}
