package app_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/schemas"
)

func TestOpenAPIListsEachServicesRoutes(t *testing.T) {
	t.Parallel()
	var document struct {
		Paths map[string]map[string]yaml.Node
	}
	if err := yaml.Unmarshal(schemas.OpenAPI, &document); err != nil {
		t.Fatal(err)
	}
	stack := embeddedtest.Start(t)
	for name, parts := range map[string][]app.Part{"ingest": app.IngestParts, "learner": app.LearnerParts, "report": app.ReportParts} {
		var documented []string
		for path, methods := range document.Paths {
			for method, node := range methods {
				var operation struct{ Tags []string }
				if method != "parameters" && node.Decode(&operation) == nil && slices.Contains(operation.Tags, name) {
					documented = append(documented, strings.ToUpper(method)+" "+path)
				}
			}
		}
		served := slices.DeleteFunc(apptest.StartOn(t, stack, apptest.Config(t, ""), parts...).Router.Patterns(), func(pattern string) bool {
			return !strings.Contains(pattern, " /v1/") && !slices.Contains(documented, pattern) // a page
		})
		if slices.Sort(documented); !slices.Equal(documented, served) {
			t.Errorf("%s serves %v\nand documents %v", name, served, documented)
		}
	}
}

func TestAnswersFitOpenAPI(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	var document map[string]any
	if err := yaml.Unmarshal(schemas.OpenAPI, &document); err != nil {
		t.Fatal(err)
	}
	asJSON, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	parse := func(data []byte) any {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			t.Fatalf("%v: %s", err, data)
		}
		return value
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("openapi.json", parse(asJSON)); err != nil {
		t.Fatal(err)
	}
	fits := func(schema string, data []byte) {
		t.Helper()
		if err := compiler.MustCompile("openapi.json#/components/schemas/" + schema).Validate(parse(data)); err != nil {
			t.Errorf("%.300s\n%v", data, err)
		}
	}

	r := apptest.Start(t, "quests: quests.csv\nstories: [anchorhead.yaml]\nexperiments: [{id: x, variants: [{name: v0}, {name: v1}]}]")
	send(t, r, history(5, 30, 4)...)
	r.Settle()
	trainOnScriptedPlayers(t, r)
	const request = `{"player":"p1","session":1,"id":"r","eligible":["kill-01"],"exclude":[],"active":[]}`
	fits("BoardRequest", []byte(request))
	const forecast = `{"player":"reader-1","actions":["goto hall",{"verb":"goto","args":["bedroom"]},0]}`
	fits("ForecastRequest", []byte(forecast))
	for _, c := range []struct{ route, body, schema string }{
		{"POST /v1/events", plain("a") + "\n{}", "Receipt"},
		{"POST /v1/proposals", request, "Board"},
		{"POST /v1/proposals", "{}", "Error"},
		{"GET /v1/players/p1", "", "Player"},
		{"GET /v1/status", "", "Status"},
		{"PUT /v1/config/flags/f", `{"value":1}`, "Saved"},
		{"DELETE /v1/config/experiments/x?dry_run=true", "", "Saved"},
		{"GET /v1/config/history", "", "History"},
		{"POST /v1/assignments", `{"player":"p1"}`, "Assignments"},
		{"GET /v1/experiments", "", "Experiments"},
		{"GET /v1/experiments/x", "", "Report"},
		{"GET /v1/metrics/sessions", "", "Metric"},
		{"GET /v1/metrics/retention_day_30", "", "Metric"},
		{"GET /v1/metrics/nothing", "", "Error"},
		{"GET /v1/funnels/any?step=quest_proposal&step=quest_accept", "", "Funnel"},
		{"GET /v1/models/anchorhead?player=reader-1", "", "Models"},
		{"POST /v1/stories/anchorhead/forecast", forecast, "Forecast"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		status, answer := r.DoPatiently(method, path, []byte(c.body))
		if (status == http.StatusOK) == (c.schema == "Error") {
			t.Errorf("%s: %d %s", c.route, status, answer)
		}
		fits(c.schema, answer)
	}
}

func trainOnScriptedPlayers(t *testing.T, r *apptest.Running) {
	story, err := storyfile.Find("anchorhead", r.Config.Current().Stories)
	if err != nil {
		t.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for i, reader := range storyplay.Population(story, "reader", 30, rng) {
		send(t, r, reader.Events(story, fmt.Sprint(i), epoch, rng)...)
	}
	r.Settle()
	settings := trainer.Settings{Settings: irl.Settings{GroupBy: []irl.GroupBy{irl.ByStyle}, Horizon: 1, Styles: 2, Runs: 5}}
	if _, err := (&trainer.Trainer{Store: r.Stack.Store, IsStaff: r.Config.Current().IsStaff}).TrainNow(t.Context(), story, trainer.Manual, settings); err != nil {
		t.Fatal(err)
	}
}
