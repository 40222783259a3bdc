package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/questlog/questlog/condition"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
)

// Flag is a flag as the config writes it. experiment.Flag explains its fields.
type Flag struct {
	Value       Value        `yaml:"value"`
	Rules       []FlagRule   `yaml:"rules"`
	Overrides   map[ID]Value `yaml:"overrides"`
	Owner       string       `yaml:"owner"`
	Description string       `yaml:"description"`
}

// FlagRule is one of a flag's rules.
type FlagRule struct {
	When string `yaml:"when"`
	// Traffic is nil for everyone.
	Traffic *Percent `yaml:"traffic"`
	Value   Value    `yaml:"value"`
}

// conditions compiles each expression once.
type conditions map[string]*condition.Condition

func (known conditions) compile(text string) (c *condition.Condition, err error) {
	if c = known[text]; c == nil {
		c, err = condition.Compile(text)
		known[text] = c
	}
	return c, err
}

func (c *Config) servedFlags(known conditions) (flags []experiment.Flag, err error) {
	for _, name := range slices.Sorted(maps.Keys(c.Flags)) {
		if !validName(name) {
			return nil, fmt.Errorf("flags: %.60q must be a name of at most %d bytes", name, events.MaxNameLength)
		}
		flag, err := c.Flags[name].served(name, known)
		if err != nil {
			return nil, fmt.Errorf("flag %q: %w", name, err)
		}
		flags = append(flags, flag)
	}
	return flags, nil
}

func (f Flag) served(name string, known conditions) (experiment.Flag, error) {
	flag := experiment.Flag{Name: name, Rules: make([]experiment.Rule, len(f.Rules)), Overrides: map[string]json.RawMessage{}}
	if f.Value.raw == nil {
		return flag, experiment.InField("value", errors.New("it needs a value, for the players whom no rule takes"))
	}
	values, ids := []json.RawMessage{f.Value.raw}, slices.Sorted(maps.Keys(f.Overrides))
	for i, rule := range f.Rules {
		when, err := known.compile(rule.When)
		if err != nil {
			return flag, experiment.InField(fmt.Sprintf("rules.%d.when", i), fmt.Errorf("rule %d: when: %w", i+1, err))
		}
		if rule.Value.raw == nil {
			return flag, experiment.InField(fmt.Sprintf("rules.%d.value", i), fmt.Errorf("rule %d needs a value", i+1))
		}
		flag.Rules[i], values = experiment.Rule{When: when, Traffic: rule.Traffic.orAll()}, append(values, rule.Value.raw)
	}
	for _, id := range ids {
		values = append(values, f.Overrides[id].JSON())
	}
	if err := unify(values); err != nil {
		return flag, experiment.InField("value", fmt.Errorf("its value %w", err))
	}
	flag.Value = values[0]
	for i := range flag.Rules {
		flag.Rules[i].Value = values[1+i]
	}
	for i, id := range ids {
		flag.Overrides[string(id)] = values[1+len(flag.Rules)+i]
	}
	return flag, nil
}
