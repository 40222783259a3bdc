package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/trainer"
)

const runsListed = 50

var storiesQuery = newQuery(`SELECT story FROM training_runs GROUP BY story ORDER BY max(trained_at) DESC LIMIT 1000`)

// story shows a story's current models or, given ?job, those that one run made.
func (s *Site) story(r *http.Request) *page {
	ctx, query := r.Context(), r.URL.Query()
	p := &page{Section: "story", Title: "Story", Lead: "What each kind of player values, learned from how they played."}
	stories, err := fetch[struct {
		Story string `ch:"story"`
	}](ctx, s.store, storiesQuery)
	if err != nil {
		return s.failPage(ctx, p, err)
	}
	if len(stories) == 0 {
		return p.add(&panel{
			ID: "no-story", Title: "No model has been trained yet",
			Note: "Send story_action events and list the story's file under stories in questlog.yaml. Models are then trained every night, or now:",
			Code: "questlog train anchorhead.yaml --group-by ending",
		})
	}
	var ids []string
	for _, row := range stories {
		ids = append(ids, row.Story)
	}
	v := storyView{story: cmp.Or(query.Get("id"), ids[0]), job: query.Get("job")}
	p.Kicker, p.Title = "Story", shorten(v.story, 100)
	p.Fields = []field{{Name: "id", Label: "Story", Value: v.story, Choices: choices(ids...)}}

	if v.job == "" {
		v.models, _, err = trainer.Current(ctx, s.store, v.story)
	} else {
		v.models, err = trainer.OfJob(ctx, s.store, v.story, v.job)
		p.Lead, p.Links = "The models of training run "+shorten(v.job, 100)+".", []anchor{{"Current models", link("story", "id", v.story)}}
	}
	switch {
	case err != nil:
		p.add(s.fail(ctx, &panel{ID: "models", Title: "Models"}, err))
	case len(v.models) == 0:
		p.add(&panel{ID: "models", Title: "Models", Empty: "There are none to show. Choose a training run below to see what it made."})
	default:
		var groups []choice
		for _, m := range v.models {
			groups = append(groups, choice{modelKey(m), m.Group})
		}
		chosen := v.models[max(0, slices.IndexFunc(v.models, func(m trainer.Model) bool { return modelKey(m) == query.Get("model") }))]
		p.Fields = append(p.Fields, field{Name: "model", Label: "Model in detail", Value: modelKey(chosen), Choices: groups})
		if v.job != "" {
			p.Fields[0] = field{Name: "id", Type: "hidden", Value: v.story}
			p.Fields = append(p.Fields, field{Name: "job", Type: "hidden", Value: v.job})
		}
		p.add(v.summary(), v.values())
		p.add(sideBySide(v.plotPoints(chosen), v.playthrough(chosen))...)
		p.add(v.convergence(chosen), v.similarity())
	}
	return p.add(s.trainingRuns(ctx, v.story))
}

func modelKey(m trainer.Model) string { return string(m.GroupBy) + ":" + m.Group }

func (s *Site) trainingRuns(ctx context.Context, story string) *panel {
	p := &panel{ID: "training-runs", Title: "Training runs", Note: "A new model replaces the current one only if it is no worse on held-out traces."}
	runs, err := trainer.Runs(ctx, s.store, story, runsListed)
	if err != nil {
		return s.fail(ctx, p, err)
	}
	if len(runs) == 0 {
		p.Note, p.Empty = "", "This story has not been trained."
		return p
	}
	sql := newQuery(fmt.Sprintf("SELECT *\nFROM training_runs\nWHERE story = {story:String}\nORDER BY trained_at DESC\nLIMIT %d", runsListed), "story", story)
	p.Table = newTable(sql.String()).with(words, "Finished", "Started by", "Version").with(figures, "Traces", "Left out", "Seconds").with(words, "Outcome").with(filed, "Job", "Notes")
	for _, run := range runs {
		finished, notes := moment(run.TrainedAt), strings.Join(run.Notes, "; ")
		finished.URL = link("story", "id", story, "job", run.Job)
		outcome := text(fmt.Sprintf("%s, %d promoted", plural(run.Models, "model"), run.Promoted)).toned(neutral)
		if run.Error != "" {
			outcome = text(shorten(run.Error, 400)).toned(bad)
		} else if run.Promoted > 0 {
			outcome.Tone = good
		}
		outcome.Prose = true
		p.Table.row(finished, text(run.Trigger), text(run.StoryVersion), whole(run.Traces), whole(run.LeftOut), figure(&run.Seconds, number),
			outcome.over(shorten(notes, 400)), text(run.Job), text(notes))
	}
	return p
}
