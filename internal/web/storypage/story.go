// Package storypage shows a story's map, its player models and its training runs.
package storypage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/trainer"
	"github.com/questlog/questlog/internal/web/backend"
	"github.com/questlog/questlog/internal/web/ui"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/storymap"
)

// Pages builds the Story page.
type Pages struct{ *backend.Backend }

const runsListed = 50

var storiesQuery = backend.NewQuery(`SELECT story FROM training_runs GROUP BY story ORDER BY max(trained_at) DESC LIMIT 1000`)

// Story shows a story's latest map and current models or, given ?job, what one run made.
func (s *Pages) Story(r *http.Request) *ui.Page {
	ctx, query := r.Context(), r.URL.Query()
	p := &ui.Page{Section: "story", Title: "Story", Lead: "Where players go, where they quit, and what they value.", ExtraScripts: []string{"dagre.min.js", "storymap.js"}}
	ids, files, err := s.stories(ctx)
	if err != nil {
		return s.FailPage(ctx, p, err)
	}
	id := query.Get("id")
	if id == "" && ids == nil {
		return p.Add(notices(files.faults), &ui.Panel{
			ID: "no-story", Title: "No story yet",
			Note: "Send story_action events and list the story's file under stories in questlog.yaml. It is then mapped and trained every night, or now:",
			Code: "questlog train anchorhead.yaml",
		})
	}
	if id == "" {
		id = ids[0]
	}
	p.Kicker, p.Title = "Story", display.Shorten(id, 100)
	p.Fields = []ui.Field{{Name: "id", Label: "Story", Value: id, Choices: ui.Choices(ids...)}}
	if !slices.Contains(ids, id) {
		return s.RefusePage(ctx, p, httpapi.Errorf(http.StatusNotFound, "no story has this id"), "Pick one above, or list its file under stories in questlog.yaml.")
	}
	runs, err := trainer.Runs(ctx, s.Store, id, runsListed)
	if err != nil {
		return s.FailPage(ctx, p, err)
	}

	m := mapView{story: id, job: query.Get("job"), asked: query.Get("passages")}
	file, points := files.byID[id], files.faults
	if len(runs) > 0 && runs[0].Error != "" && m.job == "" {
		points = append(slices.Clip(points), display.Point{Tone: display.Bad, Text: fmt.Sprintf("The last training failed, %s: %s", display.Time(runs[0].TrainedAt), runs[0].Error)})
	}
	if query.Get("map") == "file" && file != nil {
		p.Lead, p.Links = "The story's file as it is now, with no players on it.", []ui.Anchor{{Label: "As it was last trained", URL: ui.Link("story", "id", id)}}
		p.Fields = []ui.Field{ui.Hidden("id", id), ui.Hidden("map", "file")}
		return s.addMap(ctx, p.Add(notices(points)), mapView{story: id, asked: m.asked}, file, files.stamp)
	}
	if m.job != "" {
		p.Lead, p.Links = "What training run "+display.Shorten(m.job, 100)+" found.", []ui.Anchor{{Label: "Latest", URL: ui.Link("story", "id", id)}}
		p.Fields = []ui.Field{ui.Hidden("id", id), ui.Hidden("job", m.job)}
	} else if i := slices.IndexFunc(runs, func(run trainer.Run) bool { return run.Error == "" }); i >= 0 {
		m.job = runs[i].Job
		p.Lead += " Counted when it was last trained, " + display.Time(runs[i].TrainedAt) + "."
		digest, err := trainer.DigestOf(ctx, s.Store, id, m.job)
		if err != nil {
			return s.FailPage(ctx, p, err)
		}
		if file != nil && file.Digest != digest {
			points = append(slices.Clip(points), display.Point{Tone: display.Doubt, Text: "The story's file has changed since it was last trained, so the map and the models " +
				"below are of the earlier version. Training brings them up to date: questlog train " + display.Shorten(id, 100)})
			p.Links = []ui.Anchor{{Label: "Map of the new file", URL: ui.Link("story", "id", id, "map", "file")}}
		}
	}
	s.addMap(ctx, p.Add(notices(points)), m, file, files.stamp)

	v, err := s.loadModels(ctx, id, query.Get("job"), runs)
	switch {
	case err != nil:
		p.Add(s.Fail(ctx, &ui.Panel{ID: "models", Title: "Models"}, err))
	case len(v.models) == 0 && query.Get("job") != "":
		p.Add(&ui.Panel{ID: "models", Title: "Models", Empty: "No run with this id made any. Pick one under Training runs."})
	case len(v.models) == 0:
		p.Add(&ui.Panel{ID: "models", Title: "No model has been trained yet", Code: "questlog train " + display.Shorten(id, 100),
			Note: "Training also counts the players on the map. It runs every night once there are story_action events, or now:"})
	default:
		var groups []ui.Choice
		for _, model := range v.models {
			groups = append(groups, ui.Choice{Value: modelKey(model), Label: model.Group})
		}
		chosen := v.models[max(0, slices.IndexFunc(v.models, func(model trainer.Model) bool { return modelKey(model) == query.Get("model") }))]
		if len(groups) > 1 {
			p.Fields = append(p.Fields, ui.Field{Name: "model", Label: "Model in detail", Value: modelKey(chosen), Choices: groups})
		}
		p.Add(v.preferences(), v.goals(chosen), v.summary())
		p.Add(ui.SideBySide(v.reached(chosen), v.playthrough(chosen))...)
		p.Add(v.convergence(chosen), v.similarity())
	}
	return p.Add(trainingRuns(id, runs))
}

func notices(points []display.Point) *ui.Panel {
	if len(points) == 0 {
		return nil
	}
	return &ui.Panel{ID: "notices", Points: points}
}

// storyFiles are the config's stories, as their files are now.
type storyFiles struct {
	byID   map[string]*story.Story
	faults []display.Point
	stamp  string
}

// stories returns the ids of those that have been trained, the latest first, and then of the config's other ones.
func (s *Pages) stories(ctx context.Context) (ids []string, files storyFiles, err error) {
	trained, err := backend.Fetch[struct {
		Story string `ch:"story"`
	}](ctx, s.Store, storiesQuery)
	for _, row := range trained {
		ids = append(ids, row.Story)
	}
	listed := s.Config.Current().Stories
	stamp := storyfile.Stamp(listed)
	files, _, _ = backend.Cached(ctx, s.Results, "stories/"+stamp, func() (storyFiles, error) {
		files := storyFiles{byID: map[string]*story.Story{}, stamp: stamp}
		for _, entry := range listed {
			// A report service may not have the files.
			if read, err := storyfile.Stories([]config.Story{entry}); err == nil {
				files.byID[read[0].ID] = read[0]
			} else if !errors.Is(err, fs.ErrNotExist) {
				files.faults = append(files.faults, display.Point{Tone: display.Bad, Text: "A story cannot be trained until its file is fixed. " + display.Shorten(err.Error(), 500)})
			}
		}
		return files, nil
	})
	for _, id := range slices.Sorted(maps.Keys(files.byID)) {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, files, err
}

// addMap shows the map of the view's job or, if there is none, one with no players from the story's file, which may be nil.
func (s *Pages) addMap(ctx context.Context, p *ui.Page, m mapView, file *story.Story, stamp string) *ui.Page {
	var err error
	if m.job != "" {
		m.Summary, err = trainer.MapOf(ctx, s.Store, m.story, m.job)
	}
	if err == nil && m.Summary == nil && file != nil {
		m.job = ""
		m.Summary, _, err = backend.Cached(ctx, s.Results, "map/"+file.ID+"/"+stamp, func() (*storymap.Summary, error) { return storymap.Summarize(ctx, file, nil) })
	}
	if err != nil {
		return p.Add(s.Fail(ctx, &ui.Panel{ID: "map", Title: "Map"}, err))
	}
	if m.Summary != nil {
		p.Add(m.panels()...)
		p.Fields = append(p.Fields, m.fields()...)
	}
	return p
}

// loadModels reads a job's models. Given none, it reads the current ones or, if none was promoted, the latest.
func (s *Pages) loadModels(ctx context.Context, id, job string, runs []trainer.Run) (v modelsView, err error) {
	v = modelsView{story: id, job: job}
	if job == "" {
		v.models, _, err = trainer.Current(ctx, s.Store, id)
		if i := slices.IndexFunc(runs, func(run trainer.Run) bool { return run.Models > 0 }); i >= 0 && err == nil && len(v.models) == 0 {
			v.job = runs[i].Job
		}
	}
	if v.job != "" {
		v.models, err = trainer.OfJob(ctx, s.Store, id, v.job)
	}
	if trainer.StylesLead(v.models) {
		v.models = trainer.StylesFirst(v.models)
	}
	return v, err
}

func modelKey(m trainer.Model) string { return string(m.GroupBy) + ":" + m.Group }

var runsSQL = `
SELECT trained_at AS Finished, trigger AS "Started by", story_version AS Version, traces AS Traces, left_out AS "Left out", seconds AS Seconds,
    job AS Job, models, promoted, error, notes
FROM training_runs
WHERE story = {story:String}
ORDER BY Finished DESC
LIMIT ` + fmt.Sprint(runsListed)

func trainingRuns(story string, runs []trainer.Run) *ui.Panel {
	if len(runs) == 0 {
		return nil
	}
	t := display.NewTable(backend.NewQuery(runsSQL, "story", story).String()).With(display.Words, "Finished", "Started by", "Version").
		With(display.Figures, "Traces", "Left out", "Seconds").With(display.Words, "Outcome").With(display.Filed, "Job", "Notes")
	for _, run := range runs {
		finished, notes := display.Moment(run.TrainedAt), strings.Join(run.Notes, "; ")
		finished.URL = ui.Link("story", "id", story, "job", run.Job)
		outcome := display.Prose(cmp.Or(run.Error, fmt.Sprintf("%s, %d promoted", display.Plural(run.Models, "model"), run.Promoted))).Toned(display.Neutral)
		if run.Error != "" {
			outcome.Tone = display.Bad
		} else if run.Promoted > 0 {
			outcome.Tone = display.Good
		}
		t.Row(finished, display.Text(run.Trigger), display.Text(run.StoryVersion), display.Whole(run.Traces), display.Whole(run.LeftOut), display.Figure(&run.Seconds, display.Number),
			outcome.Over(display.Shorten(notes, 400)), display.Text(run.Job), display.Text(notes))
	}
	return &ui.Panel{ID: "training-runs", Title: "Training runs", Note: "Open one to see its map and its models.", Table: t}
}
