package bandit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/bandit/model"
	"github.com/questlog/questlog/wire"
)

// Reason says why a quest was on a board. It is logged as JSON with the board, and put into words later.
type Reason struct {
	Cause Cause `json:"cause"`
	// Chance is, for CauseScore, the chance that adaptive gave the quest of being accepted.
	Chance float64 `json:"chance,omitempty"`
	// Factors are, for CauseScore, what most set it above the catalog's other quests, the largest first.
	Factors []model.Factor `json:"factors,omitempty"`
}

// Cause is how a quest came to be drawn.
type Cause string

// The causes.
const (
	CauseScore   Cause = "score"   // adaptive scored it well
	CauseExplore Cause = "explore" // adaptive drew this board at random
	CauseRandom  Cause = "random"
	CauseArm     Cause = "arm" // cmab chose its type
	CausePin     Cause = "pin"
	CauseOnly    Cause = "only" // no more quests were allowed than the board has room for
)

const (
	maxFactors  = 2
	leastEffect = 0.1
)

func (adaptive) explain(c *choice, position int) Reason {
	var room [16]model.Factor
	factors := c.appraise().AppendFactors(room[:0], position)
	if effects := c.request.Effects; effects != nil && c.worths[position] > 0 {
		// A middling quest may be worth nothing at all.
		above := c.worths[position] / max(c.usualWorth, c.worths[position]/10)
		factors = append(factors, model.Factor{Kind: model.FactorEffect, Name: effects.Goal.Name, Effect: math.Log(above)})
	}
	if weight := c.onBoard[position]; weight > 1 {
		factors = append(factors, model.Factor{Kind: model.FactorWeight, Effect: math.Log(weight)})
	}
	factors = slices.DeleteFunc(factors, func(f model.Factor) bool { return f.Effect < leastEffect })
	slices.SortStableFunc(factors, func(a, b model.Factor) int { return cmp.Compare(b.Effect, a.Effect) })
	largest := append([]model.Factor{}, factors[:min(len(factors), maxFactors)]...)
	for i := range largest {
		largest[i].Effect = hundredths(largest[i].Effect)
	}
	return Reason{Cause: CauseScore, Chance: hundredths(c.appraise().Accepts(position)), Factors: largest}
}

func hundredths(x float64) float64 { return math.Round(100*x) / 100 }

// encode returns the reason as it is logged. Its numbers are finite.
func (r *Reason) encode() []byte {
	j := &wire.JSON{Data: make([]byte, 0, 32+72*len(r.Factors))}
	j.Open('{')
	j.Key("cause").Text(string(r.Cause))
	j.OptionalNumber("chance", r.Chance)
	if len(r.Factors) > 0 {
		wire.List(j.Key("factors"), r.Factors, writeFactor)
	}
	j.Close('}')
	return j.Data
}

func writeFactor(j *wire.JSON, f model.Factor) {
	j.Open('{')
	j.Key("kind").Text(string(f.Kind))
	j.OptionalText("name", f.Name)
	j.OptionalText("value", f.Value)
	j.Key("effect").Number(f.Effect)
	j.Close('}')
}

// ParseReason reads a logged reason. One that is absent or is not Questlog's has no Cause.
func ParseReason(logged []byte) Reason {
	var r Reason
	if json.Unmarshal(logged, &r) != nil {
		return Reason{}
	}
	return r
}

// String puts the reason into a sentence or two of plain text.
func (r Reason) String() string {
	switch r.Cause {
	case CauseExplore:
		return "This board was drawn at random, as a few are, to keep every quest in sight."
	case CauseRandom:
		return "It was drawn at random."
	case CauseArm:
		return "The bandit chose its type, and it was drawn at random from that type."
	case CausePin:
		return "The catalog pins it to every board."
	case CauseOnly:
		return "No more quests were allowed than the board has room for."
	case CauseScore:
		clauses := make([]string, len(r.Factors))
		for i, f := range r.Factors {
			clauses[i] = clause(f)
		}
		because := cmp.Or(strings.Join(clauses, ", and "), "nothing that was allowed in its place looked clearly better")
		return fmt.Sprintf("%s%s. Its chance of being accepted was put at %.0f%%.", strings.ToUpper(because[:1]), because[1:], 100*r.Chance)
	}
	return "No reason was logged."
}

func clause(f model.Factor) string {
	switch {
	case f.Kind == model.FactorGoal:
		return fmt.Sprintf("it pays %s, which the player is after", f.Value)
	case f.Kind == model.FactorTaste && f.Name == "quest":
		return "the player has liked this quest before"
	case f.Kind == model.FactorTaste && f.Name == "reward":
		return "the player favours quests that pay " + f.Value
	case f.Kind == model.FactorTaste:
		return fmt.Sprintf("the player favours quests whose %s is %s", f.Name, f.Value)
	case f.Kind == model.FactorContext:
		return "it does well with players of the same " + f.Name
	case f.Kind == model.FactorQuality:
		return "it does well with most players"
	case f.Kind == model.FactorEffect && f.Name == goal.Stay:
		return "players who take it on stay longer than for most quests"
	case f.Kind == model.FactorEffect:
		return "taking it on does more for " + f.Name + " than most quests do"
	case f.Kind == model.FactorWeight:
		return "the catalog gives it more weight"
	case f.Kind == model.FactorNew:
		return "few players have seen it yet"
	}
	return "the director favoured it"
}
