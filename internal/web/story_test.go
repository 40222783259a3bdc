package web_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/examples"
	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/app/apptest"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/internal/lab/sim/storyplay"
	"github.com/questlog/questlog/internal/shareddata"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/pipeline"
)

// overlapping lists the passages of the map that cover one another, or whose text does not fit or is too small to read.
const overlapping = `[...document.querySelectorAll(".passage")].filter((one, _, all) => {
	const box = (e) => e.getBoundingClientRect(), own = box(one.querySelector("rect"));
	return [...one.querySelectorAll("text")].some((text) => box(text).width > own.width || box(text).height < 8)
		|| all.some((other) => other !== one && box(other).left < own.right && own.left < box(other).right && box(other).top < own.bottom && own.top < box(other).bottom);
}).map((one) => one.textContent)`

func (g game) story(b *browser) {
	b.open(g.site.URL + "/story?id=ferry")
	b.shows("#map", "No player has been counted")
	b.shows("#map svg", "river")
	b.shows("#models", "questlog train ferry")

	var s script
	for player := range 100 {
		choices := []string{"Buy a rope", "Go aboard", "Lie", "Take the skiff", "Throw the rope"}
		if player%5 < 2 {
			choices = choices[1:3]
		}
		for step, text := range choices {
			s.add(fmt.Sprint("reader-", player), events.StoryAction, events.Draft{Story: "ferry", Trace: "t", Step: &step, Verb: "choose", Args: []string{text}})
		}
	}
	s.send(b.t, g.ingest)
	cfg := g.site.Config.Current()
	ferry, err := storyfile.Find("ferry", cfg.Stories)
	if err != nil {
		b.t.Fatal(err)
	}
	training := &trainer.Trainer{Store: g.site.Store, IsStaff: cfg.IsStaff}
	if _, err := training.TrainNow(b.t.Context(), ferry, trainer.Manual, trainer.Settings{Settings: irl.Settings{Horizon: 1}}); err != nil {
		b.t.Fatal(err)
	}

	b.open(g.site.URL + "/story")
	b.shows("#flow dt, #flow .value", "Playthroughs | 100 | Reach an ending | 60% | Quit | 40%")
	b.shows("#models td[data-label='Players finish']", "60%")
	b.lacks("#models td[data-label='Its runs finish']", "100%")
	b.shows("#map .quit text", "river | 100% came · 40% quit")
	b.shows("#map .unvisited text", "search | nobody came")
	b.shows("#quits td", "river | 40 | 100 | 40%31% to 50%")
	b.shows("#unseen td", "searchpassage | Not seen")
	if near := b.texts("#unseen td[data-label='Came near']"); near[0] != "100" || near[len(near)-2] != "60" {
		b.t.Errorf("what nobody sees is not ranked: %q", near)
	}
	if faults := evaluate[[]string](b, overlapping); len(faults) > 0 {
		b.t.Errorf("these cannot be read: %q", faults)
	}
	b.checkSQL(g.site)
	b.open(evaluate[string](b, `document.querySelector("#training-runs td a").href`))
	b.shows("#flow .value", "100 | 60% | 40%")
	b.checkSQL(g.site)
	b.openFailing(g.site.URL+"/story?id=fery", "Pick one above")
}

// theIntercept draws a published story of 61 passages with long names.
func theIntercept(b *browser) {
	path, err := filepath.Abs(shareddata.Path(b.t, "ink/the-intercept/story.json"))
	if err != nil {
		b.t.Fatal(err)
	}
	cfg := apptest.Config(b.t, "stories: [{id: intercept, file: "+quoted(path)+"}]")
	r := apptest.StartOn(b.t, embeddedtest.Start(b.t), cfg, app.ReportParts...)
	if err := r.Store.Migrate(b.t.Context()); err != nil {
		b.t.Fatal(err)
	}
	b.open(r.URL + "/story")
	if faults := evaluate[[]string](b, overlapping); len(b.texts(".passage")) != 61 || len(faults) > 0 {
		b.t.Errorf("of %d passages, these cannot be read: %q", len(b.texts(".passage")), faults)
	}
	b.onPhone()
	b.open(r.URL + "/story")
	const hidden = `(({scrollWidth, clientWidth, scrollHeight, clientHeight}) => scrollWidth > clientWidth || scrollHeight > clientHeight)(document.querySelector(".map"))`
	if evaluate[bool](b, hidden) {
		b.t.Error("a phone does not show the whole map")
	}
	evaluate[bool](b, `document.querySelector("#map .zoom").click(), true`)
	if faults := evaluate[[]string](b, overlapping); !evaluate[bool](b, hidden) || len(faults) > 0 {
		b.t.Errorf("after zooming in, these cannot be read: %q", faults)
	}
}

// storyInTheMaking has simulated players with goals, and then a file that changes, a job that fails and a file that breaks.
func storyInTheMaking(b *browser) {
	check := func(_ any, err error) {
		b.t.Helper()
		if err != nil {
			b.t.Fatal(err)
		}
	}
	source, err := examples.Files.ReadFile("anchorhead.yaml")
	check(source, err)
	path := filepath.Join(b.t.TempDir(), "anchorhead.yaml")
	check(nil, os.WriteFile(path, source, 0o600))
	cfg := apptest.Config(b.t, "stories: ["+quoted(path)+"]")
	r := apptest.StartOn(b.t, embeddedtest.Start(b.t), cfg, append([]app.Part{app.Ingest}, app.ReportParts...)...)
	s, err := storyfile.Find("anchorhead", cfg.Stories)
	check(s, err)
	questlog, rng := client.Dial(r.URL, ""), rand.New(rand.NewPCG(1, 0))
	defer questlog.Close()
	var playtest []events.Draft
	for _, p := range storyplay.Population(s, "p", 100, rng) {
		playtest = append(playtest, p.Events(s, "t", time.Now().Add(-2*time.Hour), rng)...)
	}
	check(questlog.Send(b.t.Context(), playtest...))
	check(nil, r.Log.Settle(b.t.Context(), pipeline.IngestGroup))
	settings := trainer.Settings{Settings: irl.Settings{GroupBy: []irl.GroupBy{irl.ByNone}, Horizon: 1, Runs: 1}}
	check((&trainer.Trainer{Store: r.Store, IsStaff: cfg.IsStaff}).TrainNow(b.t.Context(), s, trainer.Manual, settings))
	b.open(r.URL + "/story")
	b.shows("#goals td", "see-evil-god")
	b.lacks("main", "has changed")
	b.checkSQL(r, "goals")

	check(nil, os.WriteFile(path, bytes.ReplaceAll(source, []byte("observatory"), []byte("belfry")), 0o600))
	check(nil, r.Store.Exec(b.t.Context(), `INSERT INTO training_log (story, job, trained_at, error) VALUES ('anchorhead', 'j', now() + 1, 'it needs too much memory')`))
	b.open(r.URL + "/story")
	b.shows("#notices", "The story's file has changed since it was last trained")
	b.shows("#notices", "it needs too much memory")
	b.follow("Map of the new file")
	b.shows("#map svg", "belfry")

	check(nil, os.WriteFile(path, append(source, "\nrooms: ["...), 0o600))
	b.open(r.URL + "/story")
	b.shows("#notices", "cannot be trained until its file is fixed")
}
