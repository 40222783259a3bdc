package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/shareddata"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/pipeline"
)

// BenchmarkForecast has one client ask one process for boards, and for forecasts of The Intercept. Each
// forecast is of another simulated playthrough, cut at random, and is sent with all that a game would log.
func BenchmarkForecast(b *testing.B) {
	const players, calls = 300, 300
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	s, err := storyfile.Find(shareddata.Path(b, "ink/the-intercept/story.json"), nil)
	check(err)
	cfg := apptest.Config(b, "quests: quests.csv")
	r := apptest.StartOn(b, embeddedtest.Start(b), cfg, app.Ingest, app.Learner, app.Forecasts)
	policy, err := policy.New(b.Context(), s, model.Model{
		Planner: model.Planner{Horizon: 2, Beta: 1, Gamma: irl.DefaultGamma, Reward: model.ProgressReward}, Weights: map[string]float64{"label:Lie": -2},
	})
	check(err)
	start, _ := s.Start("")
	rng := rand.New(rand.NewPCG(1, 1))
	var requests [][]byte
	for i := range players + rounds*calls {
		trace := policy.Play(start, 200, rng)
		trace.Player, trace.ID = fmt.Sprint("p", i), "t"
		records, request := storyplay.Records(s, trace), api.ForecastRequest{Player: api.Name(trace.Player)}
		if i < players {
			body, _ := json.Marshal(storyplay.Drafts(s, records, time.Now().Add(-time.Hour), rng))
			post(b, r, "/v1/events", body)
			continue
		}
		for _, step := range records[:rng.IntN(len(records))] {
			request.Actions = append(request.Actions, api.StoryAction{
				Verb: step.Command.Verb, Args: step.Command.Args, Index: step.Index, StoryScene: api.StoryScene{Offered: step.Offered},
			})
		}
		body, _ := json.Marshal(request)
		requests = append(requests, body)
	}
	check(r.Log.Settle(b.Context(), pipeline.IngestGroup))
	_, err = (&trainer.Trainer{Store: r.Store, IsStaff: cfg.IsStaff}).TrainNow(b.Context(), s, trainer.Manual, trainer.Routine())
	check(err)
	route := "/v1/stories/" + s.ID + "/forecast"
	post(b, r, route, []byte("{}"))
	for b.Loop() {
		var times, ratios []float64
		for round := range rounds {
			boards, _ := drive(1, calls, func(i int) { post(b, r, "/v1/proposals", fmt.Appendf(nil, `{"player":"p%d"}`, i)) })
			forecasts, _ := drive(1, calls, func(i int) { post(b, r, route, requests[round*calls+i]) })
			times, ratios = append(times, 1000/forecasts), append(ratios, boards/forecasts)
		}
		b.ReportMetric(median(times), "ms/forecast")
		b.ReportMetric(median(ratios), "boards/forecast")
	}
}
