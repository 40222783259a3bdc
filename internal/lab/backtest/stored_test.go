package backtest

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/shareddata"
)

func TestMain(m *testing.M) { embeddedtest.Main(m) }

// store sends lines twice, and returns what is then stored.
func store(t *testing.T, yaml string, lines [][]byte) Telemetry {
	running := apptest.Start(t, yaml)
	for range 2 {
		for from := 0; from < len(lines); from += 500 {
			apptest.Post[struct{}](running, "/v1/events", string(bytes.Join(lines[from:min(from+500, len(lines))], []byte("\n"))))
		}
	}
	running.Settle()
	return Telemetry{Log: running.Stack.Log, Store: running.Stack.Store, Config: running.Config.Current()}
}

func (e Logged) line() []byte {
	types := map[bandit.Kind]events.Type{bandit.Proposed: events.QuestProposal, bandit.Accepted: events.QuestAccept, bandit.Submitted: events.QuestSubmit}
	draft := events.Draft{
		ID: fmt.Sprint(e.Key), Type: types[e.Kind], Time: time.UnixMilli(1_700_000_000_000 + e.Time), Player: e.Player,
		Proposal: string(e.Proposal), Quest: string(e.Quest), Director: e.Director, Propensity: e.Propensity, Available: map[string]int{},
	}
	for _, o := range e.Shown {
		draft.Quests = append(draft.Quests, events.Offer{ID: string(o.Quest), Type: string(o.Type)})
	}
	for questType, n := range e.Available {
		draft.Available[string(questType)] = n
	}
	return must(draft.JSON())
}

func TestStoredLogGivesTheSameAnswerWithStaffLeftOut(t *testing.T) {
	log := append(playtest(bandit.CMAB, 40, 1), playtest(bandit.Random, 150, 1)...)
	scarce := func(e *Logged) {
		if strings.HasSuffix(e.Player, "7") {
			e.Available = map[bandit.QuestType]int{"acquire": 1, "build": 33, "craft": 22, "kill": 27}
		}
	}
	var lines [][]byte
	for _, p := range log {
		for _, e := range p.events {
			scarce(&e)
			lines = append(lines, e.line())
		}
	}
	// With no catalog in the config, the quests are those that the log shows.
	got, err := store(t, "staff: [cmab-0000]\n", lines).Backtest(t.Context(), bandit.Adaptive)
	if want := judge(bandit.Adaptive, bandit.Rules{}, log[1:], scarce); err != nil || got.Err() != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestRealTelemetryCanBeFittedButNotBacktested(t *testing.T) {
	data := must(os.ReadFile(shareddata.Path(t, "farmquest/events.jsonl")))
	stored := store(t, "director: adaptive\n", bytes.Split(bytes.TrimSpace(data), []byte("\n")))
	if err := must(stored.Backtest(t.Context(), bandit.Adaptive)).Err(); err == nil || !strings.Contains(err.Error(), "none of the 593 stored boards has a propensity") {
		t.Errorf("got %v", err)
	}
	fit := must(stored.Fit(t.Context(), must(stored.Catalog(t.Context())), 1))
	// In the data, harvest quests were taken about half the time and the rest far less.
	if fit.Players != 33 || len(fit.Types) != 4 || fit.Types[1].Type != "harvest" || math.Abs(fit.Types[1].Rate-0.5) > 0.12 || fit.Types[2].Rate > 0.35 {
		t.Errorf("got %+v", fit)
	}
}
