package forecast

import (
	"context"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/goal"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/trace"
)

// Runs with goals, for each choice. They share a number of steps, unless the story has too many states to keep.
const (
	pursuitSteps    = 8000
	mostPursuitRuns = 512
)

func logitsOf(t *policy.Turn) []float64 {
	logits := make([]float64, len(t.Options))
	for i, o := range t.Options {
		logits[i] = safeLog(o.Probability)
	}
	return logits
}

// intentions works out what a player may be after at the end of a trace: in all, given each style's chance, and
// by style. A style's is nil if it has no goals, or the player has nothing to choose.
func (f *Forecaster) intentions(t *trace.Trace, chances []float64) (goals map[string]float64, byStyle []*goal.Present) {
	goals, byStyle = map[string]float64{}, make([]*goal.Present, len(f.styles))
	if f.ways == nil || len(f.story.Actions(t.Last())) == 0 {
		return goals, byStyle
	}
	reading := f.ways.Read(t)
	for k, style := range f.styles {
		if style.mind == nil {
			continue
		}
		logitsAt := func(step int) []float64 { return logitsOf(style.Turn(style.Enter(t.States[step]))) }
		byStyle[k] = style.mind.Present(reading.With(logitsAt), logitsAt(t.Counted()))
		for name, chance := range byStyle[k].Goals {
			goals[name] += chances[k] * chance
		}
	}
	return goals, byStyle
}

// Goals returns [Forecast.Goals] alone, which takes no runs.
func (f *Forecaster) Goals(ctx context.Context, t *trace.Trace, prior []float64) (map[string]float64, error) {
	chances, err := f.Styles(ctx, prior, t)
	if err != nil {
		return nil, err
	}
	if err := f.lock(ctx); err != nil {
		return nil, err
	}
	defer f.unlock()
	goals, _ := f.intentions(t, chances)
	return goals, nil
}

// pursue is [Forecaster.look] for a player with goals. What they do depends on all that they have seen, so it is always sampled.
// A style gets runs in proportion to its chance.
func (f *Forecaster) pursue(ctx context.Context, style forecastStyle, t *trace.Trace, now *goal.Present, chance float64) (here policy.Turn, after []outlook, runs int) {
	here = *style.Turn(style.Enter(t.Last()))
	here.Options = append([]policy.Option(nil), here.Options...)
	for o, chance := range now.Options {
		here.Options[o].Probability = chance
	}
	outcomes, shared := outcomesOf(&here), map[int32]outlook{}
	total := min(pursuitSteps/style.steps, 4*style.runs)
	if style.vast {
		total = style.runs / 2
	}
	runs = min(max(int(chance*float64(total))/distinct(outcomes), leastRuns), mostPursuitRuns)
	for o, links := range outcomes {
		if len(links) == 1 && shared[links[0].To] != nil {
			after = append(after, shared[links[0].To])
			continue
		}
		sum := f.newOutlook()
		for run := 0; run < runs && ctx.Err() == nil; run++ {
			rng := rand.New(rand.NewPCG(uint64(run), 0))
			player := now.After(o, (float64(run)+0.5)/float64(runs))
			f.playOn(style, player, drawOutcome(links, rng.Float64()), rng, sum)
		}
		floats.Scale(1/float64(runs), sum)
		if after = append(after, sum); len(links) == 1 {
			shared[links[0].To] = sum
		}
	}
	return here, after, runs
}

// playOn adds one run to an outlook. It does not draw whether the player quits, but goes on with the chance that they did not.
func (f *Forecaster) playOn(style forecastStyle, player *goal.Player, from policy.Link, rng *rand.Rand, sum outlook) {
	const negligible = 1e-4
	state, id, playing := from.Next, style.Enter(from.Next), 1.0
	for range style.limit {
		t := style.Turn(id)
		if len(t.Links) == 0 || playing*(1-t.Quit) < negligible {
			sum[f.stopAt(t)] += playing
			return
		}
		sum[f.stopAt(t)] += playing * t.Quit
		playing *= 1 - t.Quit
		var next policy.Link
		if f.story.BetweenConversations(state) {
			player.Pass(state)
			next, _ = t.Step(false, rng)
		} else {
			option := player.Choose(state, logitsOf(t), rng)
			next = drawOutcome(t.LinksOf(option), rng.Float64())
		}
		state, id = next.Next, next.To
	}
}
