package bandit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Reason says why a quest was on a board. It is logged as JSON with the board, and put into words later.
type Reason struct {
	Cause Cause `json:"cause"`
	// Chance is, for CauseScore, the chance that adaptive gave the quest of being accepted.
	Chance float64 `json:"chance,omitempty"`
	// Factors are, for CauseScore, what most set it above the catalog's other quests, the largest first.
	Factors []Factor `json:"factors,omitempty"`
}

// Cause is how a quest came to be drawn.
type Cause string

// The causes.
const (
	CauseScore   Cause = "score"   // adaptive scored it well
	CauseExplore Cause = "explore" // adaptive drew this board at random
	CauseRandom  Cause = "random"
	CauseArm     Cause = "arm"  // cmab chose its type
	CauseOnly    Cause = "only" // no more quests were allowed than the board has room for
)

// Factor is one thing in a quest's favour.
type Factor struct {
	Kind FactorKind `json:"kind"`
	// Name and Value are the trait, such as zone and marsh, or for FactorContext the field alone.
	Name  string `json:"name,omitempty"`
	Value string `json:"value,omitempty"`
	// Effect is about how much it adds to the log of the odds that the quest is finished.
	Effect float64 `json:"effect"`
}

// FactorKind is a kind of Factor.
type FactorKind string

// The kinds of Factor.
const (
	FactorGoal    FactorKind = "goal"    // it pays an item that the request named
	FactorTaste   FactorKind = "taste"   // this player has favoured the trait
	FactorContext FactorKind = "context" // it suits players with this one's value of the field
	FactorQuality FactorKind = "quality" // it does well with everyone
	FactorNew     FactorKind = "new"     // little is known of it
)

const (
	maxFactors  = 2
	leastEffect = 0.1
)

func (adaptive) explain(c *choice, position int) Reason {
	a := c.appraise()
	var e estimate
	m, doubt := c.model, a.estimate(&e, position)
	// d log(accept · finish) is (1 − accept)·d logit(accept) + (1 − finish)·d logit(finish).
	accepted, finishShare := e.logOdds(accept).chance(), 0.0
	if a.knowsEndings() {
		finishShare = min((1-e.logOdds(finish).chance())/(1-accepted), 1)
	}
	effect := func(ofAccept, ofFinish float64) float64 { return ofAccept + finishShare*ofFinish }

	traits := []named{{c.catalog.ids[position], "quest", string(c.catalog.quests[position].ID)}}
	var factors []Factor
	for _, i := range c.catalog.shares[position] {
		traits = append(traits, c.catalog.traits[i])
		if a.goals[i] && len(factors) == 0 {
			factors = append(factors, Factor{FactorGoal, "reward", c.catalog.traits[i].value, a.goalEffect})
		}
	}
	quality := Factor{Kind: FactorQuality}
	for _, trait := range traits {
		w := m.weight(all, trait.feature)
		quality.Effect += effect(w[accept].mean, w[finish].mean)
		if own := a.tastes.find(trait.feature); own != nil {
			factors = append(factors, Factor{FactorTaste, trait.name, trait.value, effect(own.own[accept].mean, own.own[finish].mean)})
		}
	}
	factors = append(factors, quality)
	for _, audience := range a.tastes.audiences {
		// A number's bands are next to each other.
		if field := m.segments[audience].field; factors[len(factors)-1].Name != field {
			factors = append(factors, Factor{Kind: FactorContext, Name: field})
		}
		for _, trait := range traits {
			w := m.weight(audience, trait.feature)
			factors[len(factors)-1].Effect += effect(w[accept].mean, w[finish].mean)
		}
	}
	if doubt > 0.5 {
		factors = append(factors, Factor{Kind: FactorNew, Effect: math.Sqrt(a.optimism.of(doubt) * doubt * a.unmet.shared[accept])})
	}

	factors = slices.DeleteFunc(factors, func(f Factor) bool { return f.Effect < leastEffect })
	slices.SortStableFunc(factors, func(a, b Factor) int { return cmp.Compare(b.Effect, a.Effect) })
	factors = factors[:min(len(factors), maxFactors)]
	for i := range factors {
		factors[i].Effect = hundredths(factors[i].Effect)
	}
	return Reason{Cause: CauseScore, Chance: hundredths(accepted), Factors: factors}
}

func hundredths(x float64) float64 { return math.Round(100*x) / 100 }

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
	case CauseOnly:
		return "No more quests were allowed than the board has room for."
	case CauseScore:
		clauses := make([]string, len(r.Factors))
		for i, f := range r.Factors {
			clauses[i] = f.clause()
		}
		because := cmp.Or(strings.Join(clauses, ", and "), "nothing that was allowed in its place looked clearly better")
		return fmt.Sprintf("%s%s. Its chance of being accepted was put at %.0f%%.", strings.ToUpper(because[:1]), because[1:], 100*r.Chance)
	}
	return "No reason was logged."
}

func (f Factor) clause() string {
	switch {
	case f.Kind == FactorGoal:
		return fmt.Sprintf("it pays %s, which the player is after", f.Value)
	case f.Kind == FactorTaste && f.Name == "quest":
		return "the player has liked this quest before"
	case f.Kind == FactorTaste && f.Name == "reward":
		return "the player favours quests that pay " + f.Value
	case f.Kind == FactorTaste:
		return fmt.Sprintf("the player favours quests whose %s is %s", f.Name, f.Value)
	case f.Kind == FactorContext:
		return "it does well with players of the same " + f.Name
	case f.Kind == FactorQuality:
		return "it does well with most players"
	case f.Kind == FactorNew:
		return "few players have seen it yet"
	}
	return "the director favoured it"
}
