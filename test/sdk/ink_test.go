package sdk

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func TestInkChoicesAreLogged(t *testing.T) {
	node.require(t)
	g := newGame(t, node)
	id := g.open(nil)
	const story = `
VAR nerve = 0
LIST Bag = (rope), lamp
-> gate
== gate
+ [Knock]
  ~ nerve++
  -> gate
* [Climb] -> END
`
	compiler := must(filepath.Abs("../../sdk/typescript/node_modules/inkjs/dist/ink-full.mjs"))(t)
	seed := g.do("ink", args{"compiler": compiler, "story": story, "plays": [][]int{{0, 1}, {1}}})
	g.flush()
	var got []string
	for _, e := range g.proxy.events("story_action") {
		got = append(got, e.Get("[step,args,index,offered,variables]").Raw)
	}
	want := []string{
		`[0,["Knock"],0,["Knock","Climb"],{"nerve":0,"Bag":["Bag.rope"]}]`,
		`[1,["Climb"],1,["Knock","Climb"],{"nerve":1}]`,
		`[0,["Climb"],1,["Knock","Climb"],{"nerve":0,"Bag":["Bag.rope"]}]`,
	}
	if !slices.Equal(got, want) || g.proxy.events("story_action")[0].Get("seed").Raw != seed.Raw {
		t.Errorf("got %s, and the seed is %s", g.proxy.events("story_action"), seed)
	}
	expectSQL(t, "SELECT count(), uniqExact(trace) FROM story_actions WHERE player = '"+id+"'", "3 2")
}

const harbour = "../../examples/harbour.ink.json"

func TestPlaythroughsOfADrivenStoryAllTrain(t *testing.T) {
	node.require(t)
	inkjs := must(filepath.Abs("../../sdk/typescript/node_modules/inkjs/dist/ink.mjs"))(t)
	out := must(run(must(installed())(t), "node", "harbour.mjs", inkjs, must(filepath.Abs(harbour))(t), "200"))(t)
	last, file := strings.LastIndex(out, "\n"), filepath.Join(t.TempDir(), "traces.jsonl")
	var truths []struct {
		Player  string
		Choices []string
		Quit    bool
	}
	if err := errors.Join(json.Unmarshal([]byte(out[last:]), &truths), os.WriteFile(file, []byte(out[:last]), 0o600)); err != nil {
		t.Fatal(err)
	}
	s := must(storyfile.Find(harbour, nil))(t)
	records, _, err := storyfile.Records(t.Context(), file, "harbour", func(string) {})
	if err != nil || !strings.Contains(out, `"branch"`) || records[0].Version != s.Fingerprint {
		t.Fatalf("%v; the logger's version is %s, and the story's %s", err, records[0].Version, s.Fingerprint)
	}
	traces, quits := trace.Replay(s, records), 0
	for _, truth := range truths {
		played := &traces[slices.IndexFunc(traces, func(t trace.Trace) bool { return t.Player == truth.Player })]
		if got := wordsOf(s, played); !slices.Equal(got, truth.Choices) || played.Stop(s).Quit() != truth.Quit || played.Faults != (trace.Faults{}) {
			t.Errorf("%+v replays as %q, with %+v and %+v", truth, got, played.Stop(s), played.Faults)
		}
		if truth.Quit {
			quits++
		}
	}
	result := must(irl.Train(t.Context(), s, traces, irl.Options{Settings: irl.Settings{Runs: 2000}}))(t)
	m := result.Models[0]
	if q := m.Flow.Quits(); result.Intake.Traces != 200 || len(result.Models) != 1 || len(q) != 1 || q[0].Place != "customs" || q[0].Quit != quits {
		t.Errorf("%d traces make %d models, and quit at %+v", result.Intake.Traces, len(result.Models), q)
	}
	if q := m.Sampled.Quits[0]; q.Name != "customs" || math.Abs(q.Model-q.Players) > 0.05 {
		t.Errorf("the model's runs quit at %+v", m.Sampled.Quits)
	}
	// One statement in 20 may be false, so a slight third one is within the promise.
	stated := map[string]float64{}
	for _, p := range m.Preferences {
		if math.Abs(p.Weight) > 0.5 {
			stated[p.Feature] = p.Weight
		}
	}
	if len(stated) != 2 || len(m.Preferences) > 3 || math.Abs(stated["tag:kindness"]-1.5) > 0.3 || math.Abs(stated["tag:theft"]+1.5) > 0.5 {
		t.Errorf("the preferences are %+v", m.Preferences)
	}
}

func wordsOf(s *story.Story, played *trace.Trace) (words []string) {
	for _, a := range played.Actions {
		words = append(words, s.Words(a))
	}
	return words
}

// replayed plays on a story the events that a logger sent.
func replayed(t *testing.T, s *story.Story, sent []gjson.Result) (described []string) {
	var records []trace.Record
	for _, fields := range sent {
		e := events.Event{Type: events.StoryAction, Extra: []byte(fields.Raw)}
		if err := e.DecodeExtra(); err != nil || e.StoryVersion != s.Fingerprint {
			t.Fatalf("%s: %v; the story's version is %s", fields.Raw, err, s.Fingerprint)
		}
		records = append(records, storyfile.RecordOf(&e))
	}
	for _, played := range trace.Replay(s, records) {
		described = append(described, fmt.Sprint(strings.Join(wordsOf(s, &played), ", "), " @", s.Place(played.Last()), " ", played.Faults))
	}
	slices.Sort(described)
	return described
}

func TestInkIsLoggedInCSharp(t *testing.T) {
	library := os.Getenv("QUESTLOG_TEST_INK_DLL")
	if library == "" {
		t.Skip("set QUESTLOG_TEST_INK_DLL to a build of inkle's ink-engine-runtime")
	}
	dir, p := t.TempDir(), newProxy(t)
	must(run(".", "../../sdk/csharp/Tests~/build", "ink", dir, library))(t)
	must(run(".", "dotnet", filepath.Join(dir, "InkGame.exe"), p.URL, gameKey, t.TempDir(), harbour))(t)
	want := []string{
		"Buy a knife, Work the bellows, Share your bread, Work the bellows, Name the smith, Fill them in @ship {0 0 0 0}",
		"Turn back @guard {0 0 0 0}",
	}
	if got := replayed(t, must(storyfile.Find(harbour, nil))(t), p.events("story_action")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
