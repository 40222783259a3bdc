package model

import (
	"cmp"
	"fmt"
	"math"
)

// MaxGoals is how many plot points and endings a model may take players to be after.
const MaxGoals = 64

// maxHabit keeps every product of a model's odds within a float64.
const maxHabit = 30

// Goals give a modelled player an intention: a plot point or an ending that they are after, until they reach it
// or drop it. With none they wander. All figures are in log odds. Package goal says how they are used.
type Goals struct {
	// Desires are for adopting each goal, against wandering.
	Desires map[string]float64 `json:"desires"`
	// Places are added to Drop in each place.
	Places map[string]float64 `json:"places"`
	Habits
}

// Habits are how players treat any goal.
type Habits struct {
	// For adopting a goal: by the log of the actions that it takes, by the log of how many times further that is than when the
	// player came nearest to it, for every five goals that are nearer, and if the player knows the way.
	Far    float64 `json:"far"`
	Passed float64 `json:"passed"`
	Rivals float64 `json:"rivals"`
	Known  float64 `json:"known"`
	// For adopting an ending: by the logs of the actions so far, and of the goals reached.
	Late float64 `json:"late"`
	Done float64 `json:"done"`

	// For dropping a goal before an action, if the last was no step towards it, and if it is an ending. Settle is for ceasing to wander.
	Drop    float64 `json:"drop"`
	Strayed float64 `json:"strayed"`
	Final   float64 `json:"final"`
	Settle  float64 `json:"settle"`

	// For the actions that are on the shortest way through what the player has seen, for those on a
	// shortest way which they have not seen, and for those that put the goal out of reach.
	SeenWay   float64 `json:"seen_way"`
	UnseenWay float64 `json:"unseen_way"`
	Away      float64 `json:"away"`
	// Sway says how far the odds of each of those kinds of action follow the odds of its members.
	// With 0 a player picks a kind for their goal alone, and taste only chooses within it.
	Sway float64 `json:"sway"`

	// Taste multiplies the log of the chance that the rest of the model gives an action. Idle is for one that changes nothing.
	Taste float64 `json:"taste"`
	Idle  float64 `json:"idle"`
	// For an action that the player has not taken before, and one on the way to the nearest place that they have not been in.
	// Each is for a player who wanders, who knows the way to their goal, and who does not.
	Untried [3]float64 `json:"untried"`
	Explore [3]float64 `json:"explore"`
}

// Figures lists the habits, in a fixed order.
func (h *Habits) Figures() []*float64 {
	figures := []*float64{
		&h.Far, &h.Passed, &h.Rivals, &h.Known, &h.Late, &h.Done, &h.Drop, &h.Strayed, &h.Final, &h.Settle,
		&h.SeenWay, &h.UnseenWay, &h.Away, &h.Sway, &h.Taste, &h.Idle,
	}
	for i := range h.Untried {
		figures = append(figures, &h.Untried[i], &h.Explore[i])
	}
	return figures
}

func (g *Goals) validate() error {
	if g == nil {
		return nil
	}
	if len(g.Desires) > MaxGoals {
		return fmt.Errorf("there are %d desires, and the limit is %d", len(g.Desires), MaxGoals)
	}
	for _, figure := range g.Figures() {
		if !(math.Abs(*figure) <= maxHabit) {
			return fmt.Errorf("a figure under goals is %g: it must be within ±%d", *figure, maxHabit)
		}
	}
	return cmp.Or(checkWithin(g.Desires, maxHabit), checkWithin(g.Places, maxHabit))
}
