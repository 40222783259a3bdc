package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/questlog/questlog/internal/display"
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
	p.Kicker, p.Title = "Story", display.Shorten(v.story, 100)
	p.Fields = []field{{Name: "id", Label: "Story", Value: v.story, Choices: choices(ids...)}}

	if v.job == "" {
		v.models, _, err = trainer.Current(ctx, s.store, v.story)
	} else {
		v.models, err = trainer.OfJob(ctx, s.store, v.story, v.job)
		p.Lead, p.Links = "The models of training run "+display.Shorten(v.job, 100)+".", []anchor{{"Current models", link("story", "id", v.story)}}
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
	p := &panel{ID: "training-runs", Title: "Training runs", Note: "A model must beat uniform play. One with more traces replaces the current one unless it is shown to be worse."}
	runs, err := trainer.Runs(ctx, s.store, story, runsListed)
	if err != nil {
		return s.fail(ctx, p, err)
	}
	if len(runs) == 0 {
		p.Note, p.Empty = "", "This story has not been trained."
		return p
	}
	sql := newQuery(fmt.Sprintf("SELECT *\nFROM training_runs\nWHERE story = {story:String}\nORDER BY trained_at DESC\nLIMIT %d", runsListed), "story", story)
	p.Table = display.NewTable(sql.String()).With(display.Words, "Finished", "Started by", "Version").With(display.Figures, "Traces", "Left out", "Seconds").With(display.Words, "Outcome").With(display.Filed, "Job", "Notes")
	for _, run := range runs {
		finished, notes := display.Moment(run.TrainedAt), strings.Join(run.Notes, "; ")
		finished.URL = link("story", "id", story, "job", run.Job)
		outcome := display.Text(fmt.Sprintf("%s, %d promoted", display.Plural(run.Models, "model"), run.Promoted)).Toned(display.Neutral)
		if run.Error != "" {
			outcome = display.Text(display.Shorten(run.Error, 400)).Toned(display.Bad)
		} else if run.Promoted > 0 {
			outcome.Tone = display.Good
		}
		outcome.Prose = true
		p.Table.Row(finished, display.Text(run.Trigger), display.Text(run.StoryVersion), display.Whole(run.Traces), display.Whole(run.LeftOut), display.Figure(&run.Seconds, display.Number),
			outcome.Over(display.Shorten(notes, 400)), display.Text(run.Job), display.Text(notes))
	}
	return p
}
