package storyfile_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/shareddata"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/trace"
)

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The expected figures are from an independent NumPy calculation on real players' games.
func TestWikispeediaScoresAndTrainsAsComputedElsewhere(t *testing.T) {
	s, err := storyfile.Find(shareddata.Path(t, "wikispeedia/story.json.gz"), nil)
	if err != nil {
		t.Fatal(err)
	}
	records, _, err := storyfile.Records(t.Context(), shareddata.Path(t, "wikispeedia/events.jsonl.gz"), s.ID, noNotes(t))
	if err != nil {
		t.Fatal(err)
	}
	model, err := storyfile.Model(write(t, `{"horizon":3,"beta":1,"gamma":0.9,"reward":"state","weights":{"links":2.5,"it":1,"countries":-0.5}}`), "")
	if err != nil {
		t.Fatal(err)
	}
	traces := trace.Replay(s, records)
	score, err := irl.ScoreOf(t.Context(), model, s, traces, lookahead.Resources{})
	if err != nil || math.Abs(score.LogLikelihood+93661.336026) > 1e-6 || score.Steps != 25530 || score.Skipped != 11 || math.Abs(score.Uniform/25530+3.7111) > 5e-5 {
		t.Errorf("score is %+v (%v)", score, err)
	}

	all := []irl.GroupBy{irl.ByNone}
	result, err := irl.Train(t.Context(), s, traces, irl.Options{Settings: irl.Settings{GroupBy: all, Horizon: 2, Gamma: 0.9, Reward: "state", Runs: 5}})
	if err != nil {
		t.Fatal(err)
	}
	best := result.Models[0]
	best.Own = nil // the calculation has features alone
	if score, err = irl.ScoreOf(t.Context(), best.Model, s, traces, lookahead.Resources{}); err != nil || math.Abs(score.LogLikelihood/25530+3.645) > 0.002 {
		t.Errorf("the fit scores %.4f per step (%v), want about -3.645", score.LogLikelihood/25530, err)
	}
	if top := best.TopWeights[0]; top.Feature != "links" || math.Abs(top.Weight-2.7) > 0.4 {
		t.Errorf("the largest weight is %+v, want links near 2.7", top)
	}

	// The same calculation gives -3.474 for popularity and -3.302 for counts, on the held-out players.
	if result, err = irl.Train(t.Context(), s, traces, irl.Options{Settings: irl.Settings{GroupBy: all, Runs: 5}}); err != nil {
		t.Fatal(err)
	}
	heldOut := result.Models[0].HeldOut
	t.Logf("the default gives %.4f per held-out step, and the baselines %+.4v", heldOut.LogLikelihoodPerStep, *heldOut.Baselines)
	if b := heldOut.Baselines; math.Abs(b.Popularity+3.474) > 0.01 || math.Abs(b.Counts+3.302) > 0.01 || heldOut.LogLikelihoodPerStep < max(-3.302, b.Uniform, b.Popularity, b.Counts, b.Logit) {
		t.Error("the baselines are not those computed elsewhere, or the default is worse")
	}
}

func TestWhatTrainingPrintsIsAModelFileOfTheWholeModel(t *testing.T) {
	want := irl.Trained{Format: irl.Format, Model: model.Model{
		Planner: model.Planner{Horizon: 1, Beta: 1, Reward: model.ProgressReward}, Weights: map[string]float64{"lore": 1},
		Own: &model.OwnWeights{Choices: map[string]float64{"inn/leave": -1}}, Quitting: &model.Quitting{Places: map[string]float64{"inn": 0.25}},
	}}
	data, _ := json.Marshal(irl.Result{Models: []irl.Trained{want}})
	if got, err := storyfile.Model(write(t, string(data)), ""); err != nil || !reflect.DeepEqual(got, want.Model) {
		t.Errorf("read %+v (%v)", got, err)
	}
	if _, err := storyfile.Model(write(t, strings.Replace(string(data), "0.25", "25", 1)), ""); err == nil || !strings.Contains(err.Error(), "from 0 to 1") {
		t.Errorf("a chance of 25 gives the error %v", err)
	}
}

func TestModelFiles(t *testing.T) {
	const model = `"horizon":2,"beta":1,"gamma":0.9,"reward":"state","weights":{}`
	two := `{"models":[{"group":"a",` + model + `},{"group":"b",` + strings.Replace(model, "2", "3", 1) + `}]}`
	for _, c := range []struct {
		content, group string
		horizon        int
		fault          string
	}{
		{content: "\uFEFF{" + model + `,"note":1}`, horizon: 2},
		{content: `{"models":[{` + model + `}]}`, horizon: 2},
		{content: two, group: "b", horizon: 3},
		{content: two, fault: `with --group: "a", "b"`},
		{content: `{"models":[]}`, fault: "holds no models"},
		{content: `{"horizon":2}`, fault: `needs "horizon", "beta"`},
		{content: "{\n\"horizon\":\"2\"}", fault: "line 2: horizon cannot be a JSON string"},
		{content: "{\n\nhorizon: 2}", fault: "line 3: a model is JSON"},
		{content: "{" + strings.Replace(model, "2", "99", 1) + "}", fault: "horizon is 99"},
		{content: "{" + strings.Replace(model, "{}", `{"x":1e300}`, 1) + "}", fault: `the weight of "x"`},
		{content: "{" + model + `,"format":4}`, fault: "format 4"},
	} {
		m, err := storyfile.Model(write(t, c.content), c.group)
		if m.Horizon != c.horizon || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: horizon %d and error %v, want %d and %q", c.content, m.Horizon, err, c.horizon, c.fault)
		}
	}
}

func noNotes(t *testing.T) func(string) {
	return func(note string) { t.Errorf("unexpected note: %s", note) }
}

func TestTracesInATableEqualThoseInJSON(t *testing.T) {
	var got [2][]trace.Record
	for i, content := range []string{
		`{"id":"1","type":"story_action","time":0,"player":"p","story":"attic","trace":"7","step":0,"verb":"give","args":["key","cat"]}`,
		"Type;Time;Player;Story;Trace;Step;Verb;Args\r\nstory_action;31.01.2027 18:04;p;attic;7;0;give;key|cat\r\n",
	} {
		var err error
		if got[i], _, err = storyfile.Records(t.Context(), write(t, content), "attic", noNotes(t)); err != nil {
			t.Fatal(err)
		}
	}
	if len(got[0]) != 1 || !reflect.DeepEqual(got[0], got[1]) {
		t.Errorf("JSON gives %+v, and the table %+v", got[0], got[1])
	}
}

func TestTraceFilesThatCannotBeScoredSayWhy(t *testing.T) {
	const step = `{"id":"1","type":"story_action","time":0,"player":"p","story":"attic","trace":"t","step":0,"verb":"choose","args":["up"]}`
	for content, want := range map[string]string{
		step: `no story_action is of story "cellar", though some are of "attic"`,
		step + "\n" + strings.Replace(step, `"step":0,`, "", 1): `line 2: "step" is missing`,
		"": "the file is empty",
		"type,time,player\nsession_start,2027-01-09,p\n": "no story_action events",
		"type,time,player\nstory_action,soon,p\n":        `row 2, column "time"`,
	} {
		if _, _, err := storyfile.Records(t.Context(), write(t, content), "cellar", noNotes(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestStoryIsFoundByIDOrPath(t *testing.T) {
	cellar, broken := write(t, "{id: cellar, start: a, passages: {a: {ending: true}}}"), write(t, "id: attic\nstart: b\npassages: {}")
	for _, name := range []string{"cellar", cellar} {
		if s, err := storyfile.Find(name, []config.Story{{File: broken}, {File: cellar}}); err != nil || s.ID != "cellar" {
			t.Errorf("%s: %v", name, err)
		}
	}
	for want, configured := range map[string][]config.Story{
		broken + `: line 2: unknown passage "b"`:         {{File: broken}},
		"neither a file nor a configured story (cellar)": {{File: cellar}},
		`are both story "cellar"`:                        {{File: cellar}, {File: cellar}},
	} {
		if _, err := storyfile.Find("attic", configured); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
