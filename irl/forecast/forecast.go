// Package forecast says how a playthrough is likely to go on.
package forecast

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/evaluate"
	"github.com/questlog/questlog/irl/goal"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// Forecaster says how a playthrough is likely to go on. It is safe for concurrent use.
type Forecaster struct {
	story  *story.Story
	endAt  map[string]int // an ending's place in an outlook
	styles []forecastStyle
	ways   *goal.Ways    // nil unless a model has goals
	busy   chan struct{} // held while the chains are used
}

type forecastStyle struct {
	*policy.Chain
	mind  *goal.Mind // or nil
	steps int        // about how many actions the rest of a playthrough takes
	name  string
	share float64
	limit int  // actions in a sampled run
	runs  int  // that one forecast may sample
	vast  bool // the story has too many states to solve
}

// outlook is the chance of each ending and, last, of quitting.
type outlook []float64

// Outlook is how a playthrough will end. Its chances add up to 1.
type Outlook struct {
	Endings map[string]float64 // those with any chance
	Quit    float64            // by choice or at a dead end
	// Unfinished is the chance of playing on and on without either.
	Unfinished float64
}

// Forecast is what lies ahead of one state.
type Forecast struct {
	Outlook
	// QuitNow is the chance of quitting before another action.
	QuitNow float64
	Choices []ChoiceForecast
	// Styles is the chance of each model being this player's.
	Styles map[string]float64
	// Goals is the chance that the player is after each plot point or ending. The rest is the chance that they are after none.
	Goals map[string]float64
	// Runs is the number of sampled runs behind each choice's outlook, or 0 if those are exact.
	Runs int
}

// ChoiceForecast is an action's chance of being the next, and the outlook if it is.
type ChoiceForecast struct {
	Action      story.Action
	Probability float64
	// Towards lists those of the forecast's goals that it is a step towards.
	Towards []string
	Outlook
}

// A forecast that cannot be solved shares its runs between the choices, within these bounds for each.
const (
	forecastRuns = 256
	forecastWork = 4_000_000 // which may allow fewer
	leastRuns    = 4
	mostRuns     = 128
)

// New prepares forecasts by one model, or by a mixture in which each has its Share.
// It works out every state of the story if there are few enough.
func New(ctx context.Context, s *story.Story, models []irl.Trained) (*Forecaster, error) {
	if len(models) == 0 {
		return nil, errors.New("there are no models")
	}
	f := &Forecaster{story: s, endAt: map[string]int{}, busy: make(chan struct{}, 1)}
	for i, ending := range s.Endings {
		f.endAt[ending] = i
	}
	for _, m := range models {
		player, err := policy.New(ctx, s, m.Model)
		if err != nil {
			return nil, err
		}
		style := forecastStyle{Chain: policy.NewChain(player), name: m.Group, share: m.Share, limit: max(evaluate.PaperLimit, m.Sampled.Limit)}
		if m.Goals != nil && f.ways == nil {
			// The styles of a mixture have the same goals.
			if f.ways, err = goal.NewWays(ctx, s, slices.Collect(maps.Keys(m.Goals.Desires))); err != nil {
				return nil, err
			}
		}
		if m.Goals != nil {
			style.mind, style.steps = f.ways.NewMind(m.Goals), max(4, m.Playthrough.Steps)
		}
		for _, opening := range s.Openings() {
			style.vast = style.vast || !f.solve(ctx, style.Chain, style.Enter(opening.State), solveWork)
		}
		turns := 1
		for _, t := range style.Turns {
			if t.Expanded {
				turns++
			}
		}
		style.runs = min(forecastRuns, forecastWork/(style.limit*(1+style.Work/turns)))
		f.styles = append(f.styles, style)
	}
	return f, ctx.Err()
}

// Styles returns the chance of each model, in order, being the one behind some traces.
// The prior is what was known before them; with nil it is the models' shares.
func (f *Forecaster) Styles(ctx context.Context, prior []float64, traces ...*trace.Trace) ([]float64, error) {
	if len(f.styles) == 1 {
		return []float64{1}, nil
	}
	if err := f.lock(ctx); err != nil {
		return nil, err
	}
	defer f.unlock()
	logs := make([]float64, len(f.styles))
	for k, style := range f.styles {
		if logs[k] = safeLog(style.share); prior != nil {
			logs[k] = safeLog(prior[k])
		}
		for _, trace := range traces {
			for _, c := range trace.Choices() {
				if ctx.Err() != nil {
					return nil, ctx.Err()
				}
				options := style.Turn(style.Enter(c.State)).Options
				logs[k] += safeLog(options[slices.IndexFunc(options, func(o policy.Option) bool { return o.Action == c.Action })].Probability)
			}
		}
	}
	total := floats.LogSumExp(logs)
	for k := range logs {
		logs[k] = math.Exp(logs[k] - total)
	}
	return logs, nil
}

// safeLog keeps a chance that has underflowed from ruling everything out.
func safeLog(chance float64) float64 { return math.Log(max(chance, math.SmallestNonzeroFloat64)) }

func (f *Forecaster) lock(ctx context.Context) error {
	select {
	case f.busy <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *Forecaster) unlock() { <-f.busy }

// Forecast looks ahead from the end of a trace. The prior is as for [Forecaster.Styles].
// The same trace always gets the same forecast.
func (f *Forecaster) Forecast(ctx context.Context, trace *trace.Trace, prior []float64) (*Forecast, error) {
	chances, err := f.Styles(ctx, prior, trace)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	if err := f.lock(ctx); err != nil {
		return nil, err
	}
	defer f.unlock()
	goals, presents := f.intentions(trace, chances)
	forecast := &Forecast{Styles: map[string]float64{}, Goals: goals, Choices: []ChoiceForecast{}}
	overall := f.newOutlook()
	var given []outlook // by option
	for k, style := range f.styles {
		forecast.Styles[style.name] = chances[k]
		var here policy.Turn
		var after []outlook
		var runs int
		if presents[k] == nil {
			here, after, runs = f.look(ctx, style, trace.Last())
		} else {
			here, after, runs = f.pursue(ctx, style, trace, presents[k], chances[k])
		}
		if len(here.Links) == 0 {
			overall = f.end(&here)
			forecast.QuitNow = overall[len(overall)-1]
			continue
		}
		if len(trace.Actions)+len(trace.Handovers) == 0 {
			here.Quit = 0
		}
		if forecast.Runs = max(forecast.Runs, runs); here.Ending == "" {
			forecast.QuitNow += chances[k] * here.Quit
		}
		overall[f.stopAt(&here)] += chances[k] * here.Quit
		for j, o := range here.Options {
			// Styles may differ in what the game starts for them.
			i := slices.IndexFunc(forecast.Choices, func(c ChoiceForecast) bool { return c.Action == o.Action })
			if i < 0 {
				i = len(forecast.Choices)
				forecast.Choices, given = append(forecast.Choices, ChoiceForecast{Action: o.Action}), append(given, f.newOutlook())
			}
			if presents[k] != nil {
				forecast.Choices[i].Towards = presents[k].Towards[j]
			}
			// The floor gives an outlook even to a choice that nobody would take.
			chance := max(chances[k]*(1-here.Quit)*o.Probability, 1e-300)
			forecast.Choices[i].Probability += chance
			floats.AddScaled(given[i], chance, after[j])
			floats.AddScaled(overall, chance, after[j])
		}
	}
	goesOn := 0.0
	for _, c := range forecast.Choices {
		goesOn += c.Probability
	}
	for i := range forecast.Choices {
		c := &forecast.Choices[i]
		floats.Scale(1/c.Probability, given[i])
		c.Outlook, c.Probability = f.name(given[i]), c.Probability/goesOn
	}
	forecast.Outlook = f.name(overall)
	return forecast, ctx.Err()
}

func (f *Forecaster) newOutlook() outlook { return make(outlook, len(f.story.Endings)+1) }

// stopAt is the place in an outlook of play's stopping in a turn.
func (f *Forecaster) stopAt(t *policy.Turn) int {
	if at, ended := f.endAt[t.Ending]; ended {
		return at
	}
	return len(f.story.Endings)
}

// end is the outlook of a turn in which play stops.
func (f *Forecaster) end(t *policy.Turn) outlook {
	o := f.newOutlook()
	o[f.stopAt(t)] = 1
	return o
}

func (f *Forecaster) name(o outlook) Outlook {
	named := Outlook{Endings: map[string]float64{}, Quit: o[len(o)-1], Unfinished: max(0, 1-floats.Sum(o))}
	for i, ending := range f.story.Endings {
		if o[i] > 0 {
			named.Endings[ending] = o[i]
		}
	}
	return named
}

// look returns a state's turn, and the outlook after each option: exact, or from so many runs.
func (f *Forecaster) look(ctx context.Context, style forecastStyle, state story.State) (here policy.Turn, after []outlook, runs int) {
	id := style.Enter(state)
	here = *style.Turn(id)
	if !style.vast && f.solve(ctx, style.Chain, id, laterSolveWork) {
		for range here.Options {
			after = append(after, f.newOutlook())
		}
		for _, l := range here.Links {
			floats.AddScaled(after[l.Option], l.Chance, style.Turns[l.To].Outlook)
		}
		return here, after, 0
	}
	// Options that are sure to lead to one state, as all idle ones do, share their runs.
	outcomes, shared := outcomesOf(&here), map[int32]outlook{}
	runs = min(max(style.runs/distinct(outcomes), leastRuns), mostRuns)
	for _, links := range outcomes {
		if len(links) > 1 {
			after = append(after, f.sample(ctx, style, links, runs))
			continue
		}
		if shared[links[0].To] == nil {
			shared[links[0].To] = f.sample(ctx, style, links, runs)
		}
		after = append(after, shared[links[0].To])
	}
	return here, after, runs
}

// outcomesOf returns a turn's links, by option.
func outcomesOf(t *policy.Turn) (outcomes [][]policy.Link) {
	for option := range t.Options {
		outcomes = append(outcomes, t.LinksOf(option))
	}
	return outcomes
}

// distinct counts the states that options are likeliest to lead to, and at least 1.
func distinct(outcomes [][]policy.Link) int {
	states := map[int32]bool{}
	for _, links := range outcomes {
		states[links[0].To] = true
	}
	return max(1, len(states))
}

// drawOutcome picks one of an option's links by a number from 0 to 1.
func drawOutcome(links []policy.Link, u float64) policy.Link {
	for _, l := range links {
		if u -= l.Chance; u <= 0 {
			return l
		}
	}
	return links[len(links)-1]
}

// sample plays on from the outcomes of one option. Every option gets the same
// random numbers, so that differences between them are less noisy.
func (f *Forecaster) sample(ctx context.Context, style forecastStyle, outcomes []policy.Link, runs int) outlook {
	sum := f.newOutlook()
	for run := 0; run < runs && ctx.Err() == nil; run++ {
		first := drawOutcome(outcomes, (float64(run)+0.5)/float64(runs))
		id, rng := style.Enter(first.Next), rand.New(rand.NewPCG(uint64(run), 0))
		for range style.limit {
			t := style.Turn(id)
			l, goesOn := t.Step(true, rng)
			if !goesOn {
				floats.AddScaled(sum, 1/float64(runs), f.end(t))
				break
			}
			id = l.To
		}
	}
	return sum
}
