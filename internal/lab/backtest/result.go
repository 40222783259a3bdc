package backtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/internal/lab/sim"
)

// Meaning is what an estimate does and does not say.
const Meaning = "Each estimate is the share of quests that would have been accepted had this director chosen " +
	"one board, for a player whose earlier boards were those in the log. It is not the result of running the director " +
	"from a player's first board: one that learns would then have shown other boards, and learned other things. " +
	"Nor does it see the effect of one quest on the others beside it."

// Result is a backtest's answer.
type Result struct {
	Director string `json:"director"`
	// Goal is the config's. NoGoal says why the effect on it is not estimated, if it is not.
	Goal   string `json:"goal"`
	NoGoal string `json:"no_goal_estimate,omitempty"`
	// Logs has an entry for each director that chose logged boards. They are not
	// pooled, as each left its players with other histories.
	Logs []LogResult `json:"logs"`
	// Unusable counts the boards that were left out, and LeftOut says why.
	Unusable int      `json:"unusable_boards"`
	LeftOut  Unusable `json:"left_out"`
	Meaning  string   `json:"meaning"`
}

// Unusable counts boards by why they were left out.
type Unusable struct {
	// NoPropensity did not log each quest's chance of being shown.
	NoPropensity int `json:"no_propensity"`
	// OtherQuests were chosen from fewer quests than the config allows, or were of a board that it lacks.
	OtherQuests int `json:"other_quests"`
}

// LogResult is what the boards of one logging director say.
type LogResult struct {
	LoggedBy string `json:"logged_by"`
	Players  int    `json:"players"`
	Boards   int    `json:"boards"`
	// Logged is the share of quests that were accepted on those boards.
	Logged *sim.Estimate `json:"logged"`
	// Estimate is that share under the director tested. It is nil if Declined says why.
	Estimate *sim.Estimate `json:"estimate"`
	// GoalChange is what one of the director's boards adds to the goal in place of a logged one, by the quests' effects. It may be nil.
	GoalChange *goal.Interval `json:"goal_change"`
	// EffectiveSampleSize is how many boards of the director's own the log is worth: (Σw)²/Σw².
	EffectiveSampleSize float64 `json:"effective_sample_size"`
	Declined            string  `json:"declined,omitempty"`
}

// Result returns the answer for all that has been observed.
func (b *Backtest) Result() *Result {
	result := &Result{Director: b.name, Logs: []LogResult{}, Unusable: b.unusable.NoPropensity + b.unusable.OtherQuests, LeftOut: b.unusable, Meaning: Meaning}
	for _, name := range slices.Sorted(maps.Keys(b.sources)) {
		src := b.sources[name]
		log := LogResult{
			LoggedBy: cmp.Or(name, "unnamed"), Players: src.players, Boards: int(src.total.boards), Logged: sim.EstimateOf(&src.actual).Share(),
			EffectiveSampleSize: src.effectiveBoards(), Declined: src.objection(result.Director),
		}
		if log.Declined == "" {
			log.Estimate, log.GoalChange = sim.EstimateOf(&src.estimated).Share(), b.goalChange(src)
		}
		result.Logs = append(result.Logs, log)
	}
	return result
}

// Err says why there is no estimate at all, or is nil if there is one.
func (r *Result) Err() error {
	switch {
	case slices.ContainsFunc(r.Logs, func(log LogResult) bool { return log.Estimate != nil }):
		return nil
	case len(r.Logs) > 0:
		return fmt.Errorf("the log cannot support an estimate for %s: give some players the random director for a while", r.Director)
	case r.LeftOut.OtherQuests > 0:
		return fmt.Errorf("%d stored boards were chosen from other quests than this config allows: pass the config and catalog that were in force", r.LeftOut.OtherQuests)
	case r.Unusable > 0:
		return fmt.Errorf("none of the %d stored boards has a propensity for each quest, so there is no telling how likely each was: "+
			"serve boards through POST /v1/proposals, or try --predict or simulate --fit", r.Unusable)
	}
	return errNoBoards
}

var errNoBoards = errors.New("no quest boards are stored, staff aside: serve or import some first")
