package config

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/questlog/questlog/events"
)

// Declaration is the part of a config that reports depend on. It is logged as
// the fields of an events.Config event, so that an experiment can be reported as
// it ran after the file has moved on. One that a later Declaration lacks has ended.
type Declaration struct {
	Version     int          `json:"version"`
	Experiments []Experiment `json:"experiments"`
	Staff       []ID         `json:"staff"`
	Analysis
}

const declarationVersion = 1

// Declared returns what is logged of the config.
func (c *Config) Declared() Declaration {
	return Declaration{Version: declarationVersion, Experiments: append([]Experiment{}, c.Experiments...), Staff: append([]ID{}, c.Staff...), Analysis: c.Analysis}
}

// Declaration returns the event that says this config came into force at a time.
func (c *Config) Declaration(at time.Time) ([]byte, error) {
	data, err := json.Marshal(struct {
		ID     string      `json:"id"`
		Type   events.Type `json:"type"`
		Time   time.Time   `json:"time"`
		Player string      `json:"player"`
		Declaration
	}{rand.Text(), events.Config, at.UTC(), events.SystemPlayer, c.Declared()})
	if err != nil {
		return nil, err
	}
	if len(data) > events.MaxSize {
		return nil, fmt.Errorf("its experiments, staff and metrics take more than %d bytes: remove experiments that have ended, which stay reportable", events.MaxSize)
	}
	return data, nil
}
