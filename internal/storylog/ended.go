package storylog

import (
	"fmt"
	"slices"
	"time"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/config/storyfile"
	"github.com/questlog/questlog/internal/facts/history"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/metric"
)

// CannotMeasure says why a metric could never be true of its story, which is nil if it is not at hand. It is empty if it could.
func CannotMeasure(m *metric.Metric, story *Story) string {
	switch {
	case m.Story == "":
	case story == nil:
		return fmt.Sprintf("The metric %s has no values, as the story %q is neither in the config nor stored.", m.Name, m.Story)
	case m.Ending != "" && !slices.Contains(story.Endings(), m.Ending):
		return fmt.Sprintf("The metric %s has no values, as the story %s has no ending %q: it has %s.", m.Name, m.Story, m.Ending, analysis.Quoted(story.Endings()))
	}
	return ""
}

// Ended returns how a person's playthroughs of some stories, of which any may be nil, ended.
// If one may yet go on, known is when it will count as given up.
func Ended(stories map[string]*Story, player string, h *metric.History, now time.Time) (ended []metric.Playthrough, known time.Time) {
	steps := h.Events[string(events.StoryAction)]
	if len(stories) == 0 || steps == nil {
		return nil, known
	}
	records := map[string][]trace.Record{}
	for i, extra := range history.Extras(steps) {
		e := events.Event{Type: events.StoryAction, Player: player, Extra: []byte(extra)}
		if e.DecodeExtra() == nil && stories[e.Story] != nil {
			record := storyfile.RecordOf(&e)
			record.Time, record.Received = time.UnixMilli(steps.Times[i]), time.UnixMilli(steps.Times[i])
			records[e.Story] = append(records[e.Story], record)
		}
	}
	for id, own := range records {
		for _, p := range stories[id].Playthroughs(own) {
			switch idle := p.Stopped.Add(IdleAfter); {
			case p.Quit && idle.After(now):
				known = idle
			case p.Quit || p.Ending != "":
				ended = append(ended, metric.Playthrough{Story: id, Time: p.Stopped.UnixMilli(), Ending: p.Ending, Place: p.Place})
			}
		}
	}
	return ended, known
}
