package trainer

import (
	"context"
	"fmt"
	"slices"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// modelSlot is what a model competes for. The styles of a mixture hold one together.
type modelSlot struct {
	by    irl.GroupBy
	group string
}

func bySlot(models []Model) map[modelSlot][]irl.Trained {
	slots := map[modelSlot][]irl.Trained{}
	for _, m := range models {
		slots[m.slot()] = append(slots[m.slot()], m.Trained)
	}
	return slots
}

func (m *Model) slot() modelSlot {
	if m.GroupBy == irl.ByStyle {
		return modelSlot{by: irl.ByStyle}
	}
	return modelSlot{m.GroupBy, m.Group}
}

// Promotion says whether a model became current when it was trained, and why.
type Promotion struct {
	Promoted bool `json:"promoted"`
	// Reason is empty in a model of the paper's protocol, and in version 1.
	Reason string `json:"reason,omitempty"`
	// Contest is nil if there was no model of the same group and story version to beat.
	Contest *irl.Contest `json:"contest"`
}

// traceWindow says how the traces of a job stand to those of the model that it would replace.
type traceWindow struct {
	// full says that the job read as many as it may, so newer ones pushed out older.
	full bool
	// expired says that old ones have gone, and nobody asked for this job. Then unchanged says that no step has come since that model.
	expired, unchanged bool
}

// promote scores each new model and the one that it would replace on the new one's held-out traces.
func (t *Trainer) promote(ctx context.Context, s *story.Story, o *Outcome, read Logged) error {
	promoted, err := LatestPromoted(ctx, t.Store, s)
	if err != nil {
		return err
	}
	incumbents, promotions := bySlot(promoted), map[modelSlot]Promotion{}
	for slot, challenger := range bySlot(o.Models) {
		var contest *irl.Contest
		if incumbents[slot] != nil {
			c, err := irl.Compare(ctx, s, challenger, incumbents[slot], t.Resources)
			if err != nil {
				return &failure{fmt.Errorf("compare with the current model of %s: %w", challenger[0].Group, err)}
			}
			contest = &c
		}
		traces := traceWindow{full: read.full, expired: read.expired && o.Job.Trigger != Manual}
		if i := slices.IndexFunc(promoted, func(m Model) bool { return m.slot() == slot }); i >= 0 && traces.expired {
			traces.unchanged = !slices.ContainsFunc(read.Records, func(r trace.Record) bool { return r.Received.After(promoted[i].TrainedAt) })
		}
		p := Promotion{Contest: contest}
		p.Promoted, p.Reason = decide(challenger, incumbents[slot], contest, traces)
		promotions[slot] = p
	}
	for i := range o.Models {
		o.Models[i].Promotion = promotions[o.Models[i].slot()]
	}
	return nil
}

// decide lets a model that has learned from more take over unless it is shown to be worse:
// held-out players are few, and by their luck alone a better model often scores lower.
func decide(challenger, incumbent []irl.Trained, contest *irl.Contest, from traceWindow) (promoted bool, reason string) {
	traces := func(models []irl.Trained) (n int) {
		for _, m := range models {
			n += m.Traces
		}
		return n
	}
	shrunk := from.expired && !from.full && traces(challenger) < traces(incumbent)
	switch {
	case !irl.BeatsUniform(challenger):
		return false, "it is not shown to predict held-out players better than uniform play"
	case contest == nil:
		return true, "it is the first of its group on this version of the story"
	case shrunk && from.unchanged:
		return false, "traces have expired since the current model, and no new one has come"
	case (shrunk || 10*traces(challenger) < 9*traces(incumbent)) && !contest.ClearlyBetter:
		return false, "it has fewer traces than the current model, and is not shown to be better"
	case contest.NoWorse():
		return true, "it predicts held-out players at least as well as the model before it"
	case contest.ClearlyWorse:
		return false, "it predicts held-out players clearly worse than the current model"
	case traces(challenger) > traces(incumbent), from.full:
		return true, "it has newer traces than the model before it, and is not shown to be worse"
	case incumbent[0].Format < challenger[0].Format:
		return true, "it is of a newer kind than the model before it, and is not shown to be worse"
	}
	return false, "it has no more traces than the current model, and predicts held-out players worse"
}
