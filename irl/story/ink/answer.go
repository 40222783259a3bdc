package ink

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/story/ink/internal/program"
	"github.com/questlog/questlog/irl/story/ink/internal/value"
)

// answers is where a machine learns what the game says. With none of its
// sources, an external function runs its fallback, or returns the first of its values.
type answers struct {
	dice   *dice // if set, they go through every possible answer
	seeded bool  // they follow from seed
	seed   uint64
	// route is the step that says what they are.
	route *story.RouteStep

	// checking tries the guessed values of variables too, and no fallback where there are values: a route must name its answers.
	checking bool
	// mayVary lets one call have different results in one turn.
	mayVary  bool
	given    []answer // in this turn
	repeated bool     // one of those was given again
}

type answerKind uint8

const (
	externalAnswer answerKind = iota
	variableAnswer
	argumentAnswer
)

type answer struct {
	kind     answerKind
	name     string // of the variable, or the call with its arguments
	value    value.Value
	fallback bool
}

// pick returns a number from 0 to n-1.
func (a *answers) pick(n int) int {
	switch {
	case a.dice != nil:
		return int(a.dice.roll(int64(n)))
	case a.seeded:
		return int(rand.NewPCG(a.seed, uint64(len(a.given))).Uint64() % uint64(n))
	}
	return 0
}

func (m *machine) ask(question answer, values []value.Value) value.Value {
	question.value = values[m.answers.pick(len(values))]
	m.answers.given = append(m.answers.given, question)
	return question.value
}

// setVariables lets the game set its variables before it starts the story at an address.
// After the beginning it may also leave them as they are.
func (m *machine) setVariables(address int32, next move) {
	a := &m.answers
	if a.route != nil {
		for name, v := range a.route.Variables {
			if i, known := m.Globals.Index[name]; known {
				m.assign(&m.variables[i], m.LoggedValue(v, m.Initial[i].Kind))
			}
		}
		return
	}
	for _, v := range m.Game.Variables {
		mustSet := next.first && !v.Guessed
		if v.Guessed && !a.checking || !mustSet && !m.ReadableFrom(address).Has(m.GlobalMember(v.Global)) {
			continue
		}
		choices := len(v.Values)
		if !mustSet {
			choices++
		}
		// Leaving it comes first, for a machine that does not draw.
		if i := a.pick(choices) - (choices - len(v.Values)); i >= 0 {
			m.assign(&m.variables[v.Global], v.Values[i])
			a.given = append(a.given, answer{kind: variableAnswer, name: m.Globals.List[v.Global], value: v.Values[i]})
		} else {
			a.given = append(a.given, answer{kind: variableAnswer, fallback: true})
		}
	}
}

// callGame runs the call of an external function that was just reached. It reports false if its fallback is to run instead.
func (m *machine) callGame() bool {
	c, hasFallback := m.Game.ExternalCalls[m.address-1], m.Code[m.address-1].Op == program.OpFunction
	if len(m.stack) < c.Args {
		m.fail("a value is missing: was %s given too few arguments?", c.Name)
		return true
	}
	result := answer{fallback: true}
	if len(c.Values) > 0 || m.answers.route != nil {
		result = m.resultOf(c, hasFallback)
	}
	if result.fallback && hasFallback {
		return false
	}
	m.stack, m.previous = append(m.stack[:len(m.stack)-c.Args], result.value), m.Code[m.address-1].In
	return true
}

// resultOf gives one result to the same call throughout a turn, so that a test and its opposite do not both fail.
func (m *machine) resultOf(c *program.ExternalCall, hasFallback bool) answer {
	a, args := &m.answers, make([]string, c.Args)
	for i, v := range m.stack[len(m.stack)-c.Args:] {
		args[i] = m.Print(v)
	}
	result := answer{name: c.Name + "(" + strings.Join(args, ", ") + ")"}
	m.work += 10 + len(result.name)/8 + len(a.given)/4
	if i := slices.IndexFunc(a.given, func(old answer) bool { return old.kind == externalAnswer && old.name == result.name }); i >= 0 && !a.mayVary {
		a.repeated = a.repeated || len(c.Values) > 1
		return a.given[i]
	}
	choices := len(c.Values)
	mayFallBack := hasFallback && !a.checking || choices == 0
	if mayFallBack {
		choices++
	}
	switch i := a.pick(choices); {
	case a.route != nil && a.route.Externals[result.name] != nil:
		result.value = m.LoggedValue(a.route.Externals[result.name], value.VoidKind)
	case mayFallBack && i == 0:
		result.fallback = true
	case mayFallBack:
		result.value = c.Values[i-1]
	default:
		result.value = c.Values[i]
	}
	a.given = append(a.given, result)
	return result
}

// describe adds the turn's answers to a step of a route.
func (m *machine) describe(step *story.RouteStep) {
	put := func(to *map[string]any, a answer) {
		if *to == nil {
			*to = map[string]any{}
		}
		(*to)[a.name] = m.ToJSON(a.value)
	}
	for _, a := range m.answers.given {
		switch {
		case a.fallback:
		case a.kind == externalAnswer:
			put(&step.Externals, a)
		case a.kind == variableAnswer:
			put(&step.Variables, a)
		default:
			text, _ := json.Marshal(m.ToJSON(a.value)) // the values are finite
			step.Args = append(step.Args, string(text))
		}
	}
}
