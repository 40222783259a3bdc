package evaluate

import (
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// PlotPoints calls visit for each plot point of a trace, in order, with the
// index of the first state that shows it.
func PlotPoints(s *story.Story, t *trace.Trace, visit func(state, plotPoint int)) {
	seen := map[int]bool{}
	var reached []int
	for i, state := range t.States {
		reached = s.Reached(reached[:0], state)
		for _, plotPoint := range reached {
			if !seen[plotPoint] {
				seen[plotPoint] = true
				visit(i, plotPoint)
			}
		}
	}
}

// Describe puts a trace into words.
func Describe(s *story.Story, t *trace.Trace) Playthrough {
	p := Playthrough{Ending: EndingOf(s, t), Steps: len(t.Actions), Start: s.Place(t.States[0]), PlotPoints: []string{}, Actions: []Played{}}
	for i, action := range t.Actions {
		p.Actions = append(p.Actions, Played{Command: s.Command(action).String(), Place: s.Place(t.States[i+1])})
	}
	PlotPoints(s, t, func(state, plotPoint int) {
		name := s.PlotPoints[plotPoint].Name
		if p.PlotPoints = append(p.PlotPoints, name); state > 0 {
			p.Actions[state-1].PlotPoints = append(p.Actions[state-1].PlotPoints, name)
		}
	})
	return p
}

// EndingOf returns the ending that a trace reached, or nil.
func EndingOf(s *story.Story, t *trace.Trace) *string {
	if ending := s.Ending(t.Last()); ending != "" {
		return &ending
	}
	return nil
}

// Playthrough is one run of a model.
type Playthrough struct {
	Ending     *string  `json:"ending"` // nil if it reached none
	Steps      int      `json:"steps"`
	PlotPoints []string `json:"plot_points"` // in the order reached
	Start      string   `json:"start"`
	Actions    []Played `json:"actions"`
}

// Played is one action of a playthrough.
type Played struct {
	Command    string   `json:"command"`
	Place      string   `json:"place"` // where it led
	PlotPoints []string `json:"plot_points,omitempty"`
}
