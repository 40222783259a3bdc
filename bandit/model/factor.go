package model

import (
	"math"
	"slices"

	"github.com/questlog/questlog/bandit/feature"
)

// Factor is one thing in a quest's favour.
type Factor struct {
	Kind FactorKind `json:"kind"`
	// Name and Value are the attribute, such as zone and marsh. For FactorContext and FactorEffect, Name is the field or the goal.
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
	FactorTaste   FactorKind = "taste"   // this player has favoured the attribute
	FactorContext FactorKind = "context" // it suits players with this one's value of the field
	FactorQuality FactorKind = "quality" // it does well with everyone
	FactorNew     FactorKind = "new"     // little is known of it
	FactorEffect  FactorKind = "effect"  // finishing it does more than most for the director's goal
	FactorWeight  FactorKind = "weight"  // the catalog gives it more than the usual
)

// AppendFactors appends all that bears on the chance that the player finishes the quest at a position, for it or against.
func (a *Appraisal) AppendFactors(factors []Factor, position int) []Factor {
	m, e := a.tastes.model, a.quest(position)
	// d log(accept · finish) is (1 − accept)·d logit(accept) + (1 − finish)·d logit(finish).
	finishShare := 0.0
	if a.knowsEndings() {
		finishShare = min((1-e.logOdds(finish).chance())/(1-e.logOdds(accept).chance()), 1)
	}
	effect := func(w weight) float64 { return w[accept].mean + finishShare*w[finish].mean }

	attributes := append(make([]feature.Attribute, 0, 8), feature.Attribute{Feature: a.layout.IDs[position], Name: "quest", Value: string(a.catalog.At(position).ID)})
	for _, i := range a.layout.Shared[position] {
		attributes = append(attributes, a.layout.Attributes[i])
	}
	if i := a.servedGoal(position); i >= 0 {
		factors = append(factors, Factor{FactorGoal, "reward", a.layout.Attributes[i].Value, a.goalEffect})
	}
	quality := Factor{Kind: FactorQuality}
	for _, attribute := range attributes {
		quality.Effect += effect(m.weights[keyOf(all, attribute.Feature)])
		if own := a.tastes.find(attribute.Feature); own != nil {
			factors = append(factors, Factor{FactorTaste, attribute.Name, attribute.Value, effect(weight{own.own[accept].normal, own.own[finish].normal})})
		}
	}
	factors = append(factors, quality)
	for _, audience := range a.tastes.audiences {
		field := m.segments[audience].Field
		if field == "" {
			continue
		}
		i := slices.IndexFunc(factors, func(f Factor) bool { return f.Kind == FactorContext && f.Name == field })
		if i < 0 {
			i, factors = len(factors), append(factors, Factor{Kind: FactorContext, Name: field})
		}
		for _, attribute := range attributes {
			factors[i].Effect += effect(m.weights[keyOf(audience, attribute.Feature)])
		}
	}
	if q := a.weights.quests[position]; q.doubt > 0.5 {
		factors = append(factors, Factor{Kind: FactorNew, Effect: math.Sqrt(a.weights.optimism*q.weight[accept].variance + q.untried)})
	}
	return factors
}
