package backtest

import (
	"fmt"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/internal/cli/plaintext"
)

const textWidth = 100

// Text returns the result for a terminal. It is empty if no board could be weighed.
func (r *Result) Text() string {
	if len(r.Logs) == 0 {
		return ""
	}
	var notes []string
	t := plaintext.NewTable(table.Row{"Logged by", "Players", "Boards", "As logged", "With " + r.Director, "Effective boards"})
	for _, log := range r.Logs {
		name, estimate := plaintext.Line(log.LoggedBy), log.Estimate.Percent()
		if log.Declined != "" {
			estimate = "declined"
			notes = append(notes, fmt.Sprintf("No estimate from %s's boards: %s.", name, log.Declined))
		}
		if change := log.GoalChange; change != nil {
			notes = append(notes, fmt.Sprintf("In place of one of %s's boards, one of %s's changes %s.", name, r.Director, r.goalWords(change)))
		}
		t.AppendRow(table.Row{name, log.Players, log.Boards, log.Logged.Percent(), estimate, int(log.EffectiveSampleSize)})
	}
	if n := r.LeftOut.NoPropensity; n > 0 {
		notes = append(notes, fmt.Sprintf("Boards left out, as they have no propensity for each quest: %d.", n))
	}
	if n := r.LeftOut.OtherQuests; n > 0 {
		notes = append(notes, fmt.Sprintf("Boards left out, as they were chosen from other quests than this config allows: %d.", n))
	}
	if r.Err() == nil && r.NoGoal != "" {
		notes = append(notes, fmt.Sprintf("The effect on the goal, %s, is not known: %s.", r.Goal, r.NoGoal))
	}
	if r.Err() == nil {
		notes = append(notes, r.Meaning)
	}
	for i, note := range notes {
		notes[i] = text.WrapSoft(note, textWidth)
	}
	return fmt.Sprintf("Share of quests accepted, with 95%% intervals\n%s\n\n%s\n", t.Render(), strings.Join(notes, "\n\n"))
}

func (r *Result) goalWords(change *goal.Interval) string {
	if r.Goal == goal.Stay {
		return fmt.Sprintf("the chance that the player is kept by %+.2f points (%+.2f to %+.2f)", 100*change.Mean, 100*change.Low, 100*change.High)
	}
	return fmt.Sprintf("%s by %+.3g (%+.3g to %+.3g)", r.Goal, change.Mean, change.Low, change.High)
}

// Text returns the prediction for a terminal.
func (p *Prediction) Text() string {
	t := plaintext.NewTable(table.Row{"Predicted by", "Log-loss"})
	t.AppendRows([]table.Row{{"adaptive", fmt.Sprintf("%.3f", p.LogLoss)}, {"one rate, in hindsight", fmt.Sprintf("%.3f", p.OneRate)}})
	about := fmt.Sprintf("%d quests were shown to %d players, and %d accepted. Each board was predicted before it was learned from. Lower is better.", p.Shown, p.Players, p.Accepted)
	if p.Sampled < 1 {
		about += fmt.Sprintf(" These are one in %.0f of the stored players.", 1/p.Sampled)
	}
	return fmt.Sprintf("%s\n\n%s\n", t.Render(), text.WrapSoft(about, textWidth))
}
