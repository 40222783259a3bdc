package experiment

import (
	"bytes"
	"encoding/json"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/person"
)

// Flag is a value for the game that is part of no experiment. Nothing is logged of it.
type Flag struct {
	Name string
	// Value is for the players whom no rule takes.
	Value json.RawMessage
	// Rules are tried in order.
	Rules []Rule
	// Overrides has the value of some players, by id.
	Overrides map[string]json.RawMessage

	// rivals has, for each rule, the conditions of the earlier ones that give another value. NewSet fills it in.
	rivals [][]*condition.Condition
}

func rivalsOf(rules []Rule) [][]*condition.Condition {
	rivals := make([][]*condition.Condition, len(rules))
	for i, rule := range rules {
		for _, earlier := range rules[:i] {
			if !bytes.Equal(earlier.Value, rule.Value) {
				rivals[i] = append(rivals[i], earlier.When)
			}
		}
	}
	return rivals
}

// Fixed reports whether every player gets the flag's own value.
func (f *Flag) Fixed() bool { return len(f.Rules) == 0 && len(f.Overrides) == 0 }

// Rule gives a value to a share of the players who meet a condition.
type Rule struct {
	// When is nil for everyone. Traffic is from 0 to 1, and raising it moves nobody out.
	When    *condition.Condition
	Traffic float64
	Value   json.RawMessage
}

// The reasons for a flag's value, besides Override.
const (
	// ByRule is a rule's value.
	ByRule Reason = "rule"
	// ByDefault is the flag's own.
	ByDefault Reason = "default"
)

// FlagValue is what one player gets of one flag.
type FlagValue struct {
	Flag   *Flag
	Value  json.RawMessage
	Reason Reason
	// Rule is the place of the rule that gave it, from 1, or 0.
	Rule int
}

func (e *evaluation) decideFlag(f *Flag) FlagValue {
	if value, ok := overrideOf(f.Overrides, &e.Request); ok {
		return FlagValue{Flag: f, Value: value, Reason: Override}
	}
	for i := range f.Rules {
		rule := &f.Rules[i]
		if (rule.Traffic == 1 || flagPoint(f.Name, e.drawOf(f, i), e.Subject) < rule.Traffic) && e.answers.Holds(rule.When) {
			return FlagValue{Flag: f, Value: rule.Value, Reason: ByRule, Rule: i + 1}
		}
	}
	return FlagValue{Flag: f, Value: f.Value, Reason: ByDefault}
}

// drawOf numbers the draw that decides whether a rule takes the player. Those who missed the share of a rule with
// another value get a new one, or two rules of 50% would leave nobody to the second.
func (e *evaluation) drawOf(f *Flag, rule int) (draw int) {
	for _, when := range f.rivals[rule] {
		if e.answers.Holds(when) {
			draw++
		}
	}
	return draw
}

// flagPoint places a player in [0, 1), independently for each name and each draw.
func flagPoint(flag string, draw int, subject string) float64 {
	var buffer [128]byte
	key := append(buffer[:0], flag...)
	for range draw + 1 {
		key = append(key, 0)
	}
	return float64(xxhash.Sum64(append(key, subject...))>>11) / (1 << 53)
}

// overrideOf returns the override of the first of a person's ids that has one.
func overrideOf[Value any](overrides map[string]Value, r *Request) (value Value, ok bool) {
	for i := 0; len(overrides) > 0 && i < len(r.IDs) && !ok; i++ {
		value, ok = overrides[r.IDs[i]]
	}
	return value, ok
}

// Conceals reports whether any of some overrides is of a forgotten player, and so under a [person.Concealed] id.
func Conceals[Value any](overrides map[string]Value) bool {
	for id := range overrides {
		if person.IsConcealed(id) {
			return true
		}
	}
	return false
}
