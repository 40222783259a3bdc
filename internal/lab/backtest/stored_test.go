package backtest

import (
	"bytes"
	"compress/gzip"
	"io"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/lab/sim"
	"github.com/questlog/questlog/internal/replay"
	"github.com/questlog/questlog/internal/shareddata"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

var long = os.Getenv("QUESTLOG_TEST_LONG") == "1"

// store sends lines so many times, and returns what is then stored.
func store(t *testing.T, yaml string, lines [][]byte, times int) Telemetry {
	running := apptest.Start(t, yaml)
	for range times {
		for from := 0; from < len(lines); from += 500 {
			apptest.Post[struct{}](running, "/v1/events", string(bytes.Join(lines[from:min(from+500, len(lines))], []byte("\n"))))
		}
	}
	running.Settle()
	return Telemetry{replay.Source{Store: running.Stack.Store, Config: running.Config.Current()}}
}

func linesOf(data []byte) [][]byte { return bytes.Split(bytes.TrimSpace(data), []byte("\n")) }

func (log playtest) lines() (lines [][]byte) {
	for _, drafts := range log.players {
		for _, draft := range drafts {
			lines = append(lines, must(draft.JSON()))
		}
	}
	return lines
}

func TestTheEffectOnTheGoalIsEstimatedOrSaidNotToBe(t *testing.T) {
	if !long {
		t.Skip("set QUESTLOG_TEST_LONG=1 to play 3,600 players")
	}
	spending := sim.Spending
	spending.Quests, spending.MeanFun, spending.FunSpread = 12, 0, 0
	log := playtestOf(spending.Population("", ""), bandit.Random, 600, 1)
	stored := store(t, "goal: revenue\nmetrics: {revenue: {}, unsent: {}}", log.lines(), 1)

	// The truth is what a board earns under each director, as no quest makes anyone stay.
	perBoard := func(director string) float64 {
		var spent, boards float64
		g := sim.Game{World: log.world, Director: must(bandit.NewDirector(director, bandit.Rules{}, log.world.Catalog)), Goal: "revenue"}
		must(0, g.Play(t.Context(), 1500, 15, func(turn *sim.Turn) {
			if turn.Player >= 600 {
				spent, boards = spent+turn.Response.Spent, boards+1
			}
		}, nil))
		return spent / boards
	}
	for director, truth := range map[string]float64{bandit.Random: 0, bandit.Adaptive: perBoard(bandit.Adaptive) - perBoard(bandit.Random)} {
		result := must(stored.Backtest(t.Context(), director))
		got := result.Logs[0].GoalChange
		if t.Logf("%s: %.3f, and truly %.3f", director, got, truth); got == nil || truth < got.Low-0.01 || truth > got.High+0.01 || math.Abs(got.Mean-truth) > 0.02+truth/2 {
			t.Error(result.Text())
		}
	}
	stored.Config = apptest.Config(t, "goal: unsent\nmetrics: {unsent: {}}")
	if result := must(stored.Backtest(t.Context(), bandit.Adaptive)); result.Logs[0].GoalChange != nil || !strings.Contains(result.Text(), "The effect on the goal, unsent, is not known") {
		t.Error(result.Text())
	}
}

func TestStoredLogGivesTheSameAnswerWithStaffLeftOut(t *testing.T) {
	t.Parallel()
	log := newPlaytest(bandit.Random, 120, 1)
	// With no catalog in the config, the quests and their tags are those that the log shows.
	got := must(store(t, "staff: [random-0000]\ngoal: finished", log.lines(), 2).Backtest(t.Context(), bandit.Adaptive))
	want := log.judge(bandit.Adaptive, bandit.Rules{}, log.stored(nil)[1:])
	if want.Goal, want.NoGoal = got.Goal, got.NoGoal; got.Err() != nil || got.Text() != want.Text() {
		t.Errorf("got %s\nwant %s", got.Text(), want.Text())
	}
}

func TestFarmQuestCanBePredictedAndFittedButNotBacktested(t *testing.T) {
	t.Parallel()
	stored := store(t, "director: adaptive\n", linesOf(must(os.ReadFile(shareddata.Path(t, "farmquest/events.jsonl")))), 2)
	if err := must(stored.Backtest(t.Context(), bandit.Adaptive)).Err(); err == nil || !strings.Contains(err.Error(), "none of the 593 stored boards has a propensity") {
		t.Errorf("got %v", err)
	}
	prediction := must(stored.Predict(t.Context()))
	t.Logf("%+v", prediction)
	if prediction.Shown != 1779 || prediction.LogLoss > 0.515 || math.Abs(prediction.OneRate-0.617) > 5e-4 {
		t.Error("want 1,779 quests, a log-loss of at most 0.515, and 0.617 for one rate")
	}
	fit := must(stored.Fit(t.Context(), must(stored.Catalog(t.Context())), 1))
	// In the data, harvest quests were taken about half the time and the rest far less.
	if fit.Players != 33 || len(fit.Types) != 4 || fit.Types[1].Type != "harvest" || math.Abs(fit.Types[1].Rate-0.5) > 0.12 || fit.Types[2].Rate > 0.35 {
		t.Errorf("got %+v", fit.Types)
	}
}

func TestRealChoicesOfCardsArePredicted(t *testing.T) {
	if !long {
		t.Skip("set QUESTLOG_TEST_LONG=1 to store and predict 381 runs")
	}
	packed := must(os.ReadFile(shareddata.Path(t, "spire/events.jsonl.gz")))
	stored := store(t, "director: adaptive\n", linesOf(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed)))))), 1)
	prediction := must(stored.Predict(t.Context()))
	t.Logf("%+v", prediction)
	if prediction.Shown != 28724 || prediction.Accepted != 6432 || prediction.LogLoss > 0.40 || math.Abs(prediction.OneRate-0.5318) > 5e-5 {
		t.Error("want 28,724 cards, 6,432 taken, a log-loss of at most 0.40, and 0.5318 for one rate")
	}
}
