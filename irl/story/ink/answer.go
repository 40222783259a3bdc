package ink

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/questlog/questlog/irl/story"
)

// call is a place where the story calls an external function.
type call struct {
	name string
	args int
	// values are what it may return. With none, it runs its fallback in ink, or else returns nothing.
	values []value
	stated bool // by the config; otherwise they are guessed from how the story uses the result
}

// answers is where a machine learns what the game says. With none of its
// sources, an external function runs its fallback, or returns the first of its values.
type answers struct {
	dice  *dice // that go through the possibilities
	lucky bool  // they follow from luck
	luck  uint64
	// route is the step that says what they are.
	route *story.RouteStep

	// checking tries the guessed values of variables too, and no fallback where there are values: a route must name its answers.
	checking bool
	// fickle lets one call have different results in one turn.
	fickle   bool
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
	value    value
	fallback bool
}

// pick returns a number from 0 to n-1.
func (a *answers) pick(n int) int {
	switch {
	case a.dice != nil:
		return int(a.dice.roll(int64(n)))
	case a.lucky:
		return int(rand.NewPCG(a.luck, uint64(len(a.given))).Uint64() % uint64(n))
	}
	return 0
}

func (m *machine) ask(question answer, values []value) value {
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
			if i, known := m.globals.index[name]; known {
				m.assign(&m.variables[i], m.loggedValue(v, m.initial[i].kind))
			}
		}
		return
	}
	for _, v := range m.game.variables {
		mustSet := next.first && !v.guessed
		if v.guessed && !a.checking || !mustSet && !m.game.readFrom(address).has(m.globalMember(v.global)) {
			continue
		}
		choices := len(v.values)
		if !mustSet {
			choices++
		}
		// Leaving it comes first, for a machine that does not draw.
		if i := a.pick(choices) - (choices - len(v.values)); i >= 0 {
			m.assign(&m.variables[v.global], v.values[i])
			a.given = append(a.given, answer{kind: variableAnswer, name: m.globals.list[v.global], value: v.values[i]})
		} else {
			a.given = append(a.given, answer{kind: variableAnswer, fallback: true})
		}
	}
}

// callGame runs the call of an external function that was just reached. It reports false if its fallback is to run instead.
func (m *machine) callGame() bool {
	c, hasFallback := m.game.calls[m.address-1], m.code[m.address-1].op == opFunction
	if len(m.stack) < c.args {
		m.fail("a value is missing: was %s given too few arguments?", c.name)
		return true
	}
	result := answer{fallback: true}
	if len(c.values) > 0 || m.answers.route != nil {
		result = m.resultOf(c, hasFallback)
	}
	if result.fallback && hasFallback {
		return false
	}
	m.stack, m.previous = append(m.stack[:len(m.stack)-c.args], result.value), m.code[m.address-1].in
	return true
}

// resultOf gives one result to the same call throughout a turn, so that a test and its opposite do not both fail.
func (m *machine) resultOf(c *call, hasFallback bool) answer {
	a, args := &m.answers, make([]string, c.args)
	for i, v := range m.stack[len(m.stack)-c.args:] {
		args[i] = m.print(v)
	}
	result := answer{name: c.name + "(" + strings.Join(args, ", ") + ")"}
	m.work += 10 + len(result.name)/8 + len(a.given)/4
	if i := slices.IndexFunc(a.given, func(old answer) bool { return old.kind == externalAnswer && old.name == result.name }); i >= 0 && !a.fickle {
		a.repeated = a.repeated || len(c.values) > 1
		return a.given[i]
	}
	choices := len(c.values)
	mayFallBack := hasFallback && !a.checking || choices == 0
	if mayFallBack {
		choices++
	}
	switch i := a.pick(choices); {
	case a.route != nil && a.route.Externals[result.name] != nil:
		result.value = m.loggedValue(a.route.Externals[result.name], voidKind)
	case mayFallBack && i == 0:
		result.fallback = true
	case mayFallBack:
		result.value = c.values[i-1]
	default:
		result.value = c.values[i]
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
		(*to)[a.name] = m.toJSON(a.value)
	}
	for _, a := range m.answers.given {
		switch {
		case a.fallback:
		case a.kind == externalAnswer:
			put(&step.Externals, a)
		case a.kind == variableAnswer:
			put(&step.Variables, a)
		default:
			text, _ := json.Marshal(m.toJSON(a.value)) // the values are finite
			step.Args = append(step.Args, string(text))
		}
	}
}

func (p *program) toJSON(v value) any {
	switch v.kind {
	case boolKind:
		return v.number != 0
	case intKind, floatKind:
		return v.number
	case stringKind:
		return v.text
	case listKind:
		names := []any{}
		for _, item := range v.list.items {
			names = append(names, p.lists.fullName(item))
		}
		return names
	}
	return nil
}

// loggedArguments reads those of a jump. Each is JSON, or else text.
func (p *program) loggedArguments(args []string) (values []value) {
	for _, text := range args {
		var decoded any
		if json.Unmarshal([]byte(text), &decoded) != nil {
			decoded = text
		}
		values = append(values, p.loggedValue(decoded, voidKind))
	}
	return values
}

// linkExternal leaves a call to its fallback, if it has one and the config gives it no values.
func (l *linker) linkExternal(address int32) {
	in := &l.code[address]
	c := &call{name: in.text, args: int(in.arg)}
	var given any
	if given, c.stated = l.game.Externals[in.text]; c.stated {
		c.values = l.statedValues(given, voidKind)
	}
	if in.flags |= external; len(c.values) == 0 && l.root.named[in.text] != nil {
		in.op = opFunction
	}
	l.game.calls[address] = c
}

// statedValues reads a value of the config, or a list of them.
func (p *program) statedValues(given any, declared kind) (values []value) {
	list, isList := given.([]any)
	if !isList {
		list = []any{given}
	}
	for _, v := range list {
		values = append(values, p.loggedValue(v, declared))
	}
	return values
}

// listVariables reads those that the config says the game sets.
func (p *program) listVariables() error {
	g := &p.game
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(g.Variables)) {
		i, known := p.globals.index[name]
		if !known {
			errs = append(errs, g.unknown("variables", "variable", name, p.globals.list))
			continue
		}
		values := p.statedValues(g.Variables[name], p.initial[i].kind)
		if slices.ContainsFunc(values, func(v value) bool { return v.kind == voidKind }) {
			errs = append(errs, fmt.Errorf("variables: %s holds %s, and cannot be set to %v", name, kindNames[p.initial[i].kind], g.Variables[name]))
		} else if len(values) > 0 {
			g.variables = append(g.variables, gameVariable{global: i, values: values})
		}
	}
	return errors.Join(errs...)
}

func (p *program) externalWarnings() (warnings []story.Problem) {
	called := map[string]bool{}
	for _, c := range p.game.calls {
		called[c.name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(p.game.Externals)) {
		if !called[name] && !p.game.Borrowed {
			warnings = append(warnings, story.ProblemAt(0, "the config gives a value for %s, but the story calls no external function of that name%s",
				name, story.Nearest(name, slices.Collect(maps.Keys(called)))))
		}
	}
	return warnings
}
