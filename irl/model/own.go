package model

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/questlog/questlog/irl/story"
)

// Idle stands in place of the index of a move, for an action that changes nothing.
const Idle = -1

// EachOption yields everything possible in a state, with its index in moves or Idle.
func EachOption(s *story.Story, state story.State, moves *story.Moves) iter.Seq2[story.Action, int] {
	return func(yield func(story.Action, int) bool) {
		actions := moves.Actions
		if moves.Idle > 0 {
			actions = s.Actions(state)
		}
		for i, action := range actions {
			if moves.Idle > 0 {
				i = slices.Index(moves.Actions, action)
			}
			if !yield(action, i) {
				return
			}
		}
	}
}

// OwnWeights say what the features do not. Each is added to βQ of the options that
// it names, for the choice at hand but not in looking ahead. What has none weighs 0,
// so a new passage is judged by its features alone.
type OwnWeights struct {
	Actions map[string]float64 `json:"actions"` // by command, wherever it is given
	Places  map[string]float64 `json:"places"`  // by the passage or room that an action leads to
	Choices map[string]float64 `json:"choices"` // by command in one place
	// Offers is for a Twine story, whose code may hide links. Where it is not known which a player
	// is shown, these make up for how often each was hidden. They are by passage, and then by link.
	Offers map[string]map[string]float64 `json:"offers,omitempty"`
}

// The families of own weights.
const (
	OfAction = iota
	ofPlace
	ofChoice
	Families
)

// ByFamily returns the weights of each family.
func (o *OwnWeights) ByFamily() [Families]map[string]float64 {
	return [Families]map[string]float64{OfAction: o.Actions, ofPlace: o.Places, ofChoice: o.Choices}
}

func (o *OwnWeights) validate() error {
	if o == nil {
		return nil
	}
	err := cmp.Or(checkWeights(o.Actions), checkWeights(o.Places), checkWeights(o.Choices))
	for _, passage := range slices.Sorted(maps.Keys(o.Offers)) {
		err = cmp.Or(err, checkWeights(o.Offers[passage]))
	}
	return err
}

// Sum adds up the weights of an option's names.
func (o *OwnWeights) Sum(names [Families]string) float64 {
	return o.Actions[names[OfAction]] + o.Places[names[ofPlace]] + o.Choices[names[ofChoice]]
}

// Situation is an action with the places before and after it.
type Situation struct {
	From, to string
	action   story.Action
}

// Situate places an action, given the state's moves and its index in them or Idle.
func Situate(s *story.Story, state story.State, moves *story.Moves, action story.Action, move int) Situation {
	at := Situation{From: s.Place(state), action: action}
	if at.to = at.From; move != Idle {
		at.to = s.Place(moves.Next(move))
	}
	return at
}

// Names returns the keys of a situation's own weights, with "" for none.
func (at Situation) Names(s *story.Story) (names [Families]string) {
	names[OfAction], names[ofChoice] = s.Command(at.action).String(), s.Key(at.action)
	if s.Kind == story.World {
		names[ofChoice] = at.From + "/" + names[ofChoice]
	}
	if at.to != at.From {
		names[ofPlace] = at.to
	}
	return names
}
