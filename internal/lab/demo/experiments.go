package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
)

// Two experiments run beside the playtest. The short tutorial is finished more often. The
// new renderer, which few players get, is faster and crashes.
const (
	Tutorial = "tutorial"
	Canary   = "renderer"
)

const otherExperiments = `  - id: tutorial
    primary: tutorial_finished
    guardrails: []
    variants:
      - {name: long, params: {steps: 9}}
      - {name: short, params: {steps: 3}}
  - id: renderer
    when: context.platform == "phone"
    primary: frame_rate
    guardrails: [crashed]
    variants:
      - {name: old, params: {batching: false}, weight: 85}
      - {name: new, params: {batching: true}, weight: 15}
metrics:
  tutorial_finished: {event: tutorial_finished, aggregate: any, lower_is_better: false}
  frame_rate: {aggregate: mean, lower_is_better: false}
  crashed: {event: crash, aggregate: any, lower_is_better: true}
`

// demoConfig turns the example config into the demo's.
func demoConfig(example []byte) []byte {
	const afterExperiments = "\nstaff:"
	// A playtest has a fixed size, and two of its three variants make a comparison.
	playtest := fmt.Sprintf("%s\n    planned_players: %d", Experiment, Players*2/3)
	text := bytes.Replace(example, []byte(exampleExperiment), []byte(playtest), 1)
	return bytes.Replace(text, []byte(afterExperiments), []byte("\n"+otherExperiments+afterExperiments[1:]), 1)
}

// arrive asks what the player is served, as a game does when it first starts, and starts the tutorial.
func (p *player) arrive(ctx context.Context) error {
	p.test.clocks.Store(p.id, p.now)
	answer, err := p.game.Assignments(ctx, api.AssignmentRequest{Player: api.Name(p.id), Session: api.Name(p.session), Context: p.context})
	if err != nil {
		return err
	}
	var steps float64
	err = errors.Join(
		json.Unmarshal(answer.Assignments[Tutorial].Params["steps"], &steps),
		json.Unmarshal(answer.Assignments[Canary].Params["batching"], &p.batching))
	if err != nil {
		return fmt.Errorf("the demo's config has been edited, and lacks one of its params: %w", err)
	}
	const staysForAStep = 0.9
	p.wait(0.5)
	p.finishesTutorial = p.rng.Float64() < math.Pow(staysForAStep, steps)
	return nil
}

// render logs how the game ran in a session.
func (p *player) render() {
	frames, crashes := 45.0, 0.01
	if p.batching {
		frames, crashes = 55, 0.4
	}
	p.log(events.Draft{Type: events.Metric, Name: "frame_rate", Value: fmt.Append(nil, math.Round(frames+6*p.rng.NormFloat64()))})
	if p.rng.Float64() < crashes {
		p.log(events.Draft{Type: "crash"})
	}
}
