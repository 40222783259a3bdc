package app_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/open-feature/go-sdk-contrib/providers/ofrep"
	"github.com/open-feature/go-sdk/openfeature"

	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

func TestOpenFeaturesGoProviderGetsEachKindOfValue(t *testing.T) {
	t.Parallel()
	access := httpapi.Access{GameKeys: []string{gameKey}, RateLimit: 1000}
	r := apptest.StartWith(t, embeddedtest.Start(t), apptest.Config(t, fmt.Sprintf(tutorial, 0, 1)), access, core...)
	r.Settle()
	if err := openfeature.SetNamedProviderAndWait(t.Name(), ofrep.NewProvider(r.URL, ofrep.WithBearerToken(gameKey))); err != nil {
		t.Fatal(err)
	}
	flags, ctx := openfeature.NewClient(t.Name()), t.Context()
	for level, want := range map[int]string{
		2: "3 2027-01-08 true 2.5 short SPLIT map[gain:2.5 hint:2027-01-08 skip:true steps:3]",
		7: "9 <b> false 1.5 long DEFAULT map[gain:1.5 hint:<b> skip:false steps:9]",
	} {
		context := map[string]any{"platform": "phone", "level": level, "bag": []string{"axe"}, "url": strings.Repeat("x", 300)}
		for i := range 40 {
			context[fmt.Sprint("another_providers_", i)] = i
		}
		player := openfeature.NewEvaluationContext(fmt.Sprint("p", level), context)
		all, err := flags.ObjectValueDetails(ctx, "tutorial", nil, player)
		got := fmt.Sprintln(flags.Int(ctx, "tutorial.steps", -1, player), flags.String(ctx, "tutorial.hint", "", player),
			flags.Boolean(ctx, "tutorial.skip", level == 7, player), flags.Float(ctx, "tutorial.gain", 0, player), all.Variant, all.Reason, all.Value)
		if strings.TrimSpace(got) != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
	for key, want := range map[string]openfeature.ErrorCode{"tutorial.stpes": openfeature.FlagNotFoundCode, "tutorial.steps": openfeature.TargetingKeyMissingCode} {
		if got, _ := flags.IntValueDetails(ctx, key, -1, openfeature.EvaluationContext{}); got.ErrorCode != want || got.Value != -1 {
			t.Errorf("%s: %+v", key, got)
		}
	}
}

func TestUnchangedFlagsAreNotSentAgain(t *testing.T) {
	t.Parallel()
	r := start(t, fmt.Sprintf(tutorial, 0, 1))
	r.Settle()
	const route, low, high = "/ofrep/v1/evaluate/flags", `{"context":{"targetingKey":1,"platform":"phone","level":2}}`, `{"context":{"targetingKey":2}}`
	response, err := r.Client().Post(r.URL+route, "application/json", strings.NewReader(low))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for body, want := range map[string]int{low: http.StatusNotModified, high: http.StatusOK} {
		if status, answer := r.Do("POST", route, []byte(body), "If-None-Match", response.Header.Get("ETag")); status != want {
			t.Errorf("%s: %d %s", body, status, answer)
		}
	}
}

func TestFlagsThatAreFetchedAheadEnrolOnlyThoseWhoReadThem(t *testing.T) {
	t.Parallel()
	r := start(t, fmt.Sprintf(tutorial, 0, 1))
	r.Settle()
	const route, body = "/ofrep/v1/evaluate/flags", `{"context":{"targetingKey":%q,"platform":"phone","level":2,"questlog_enrol":%q,"questlog_shown":"short"}}`
	for _, c := range []struct{ path, player, enrol, want string }{
		{"", "left", "on_read", `"value":3,"reason":"SPLIT","variant":"short","metadata":{"enrolled":false,"reason":"on_read"}`},
		{"", "reader", "on_read", `"on_read"`},
		{"/tutorial.steps", "reader", "on_read", `"enrolled":true`},
		{"", "hookless", "", `"enrolled":true`},
		{"", "slip", "later", "INVALID_CONTEXT"},
	} {
		if _, answer := r.Do("POST", route+c.path, fmt.Appendf(nil, body, c.player, c.enrol)); !strings.Contains(string(answer), c.want) {
			t.Errorf("%+v: %s", c, answer)
		}
	}
	r.Settle()
	const enrolled = "SELECT toString(arraySort(groupArray(player))) FROM events WHERE type = 'assignment' AND extra NOT LIKE '%questlog%'"
	if got := embeddedtest.Value[string](t, r.Store, enrolled); got != "['hookless','reader']" {
		t.Errorf("%s are enrolled", got)
	}
}
