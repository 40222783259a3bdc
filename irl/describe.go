package irl

import (
	"context"

	"github.com/questlog/questlog/irl/evaluate"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
	"github.com/questlog/questlog/irl/policy"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

func (t *training) stage(traces []int) evaluate.Stage {
	st := evaluate.NewStage(t.Story, t.Pick(traces))
	if t.Paper {
		st.Limit = evaluate.PaperLimit
	}
	return st
}

// evaluate describes a model of a group. Its plot points are compared with
// those of the judged traces, and so are the peers'.
func (t *training) evaluate(ctx context.Context, gr group, model model.Model, judged, peers []int) (Trained, error) {
	st := t.stage(gr.traces)
	players := map[string]bool{}
	for _, trace := range st.Traces {
		players[trace.Player] = true
	}
	m := Trained{
		Format: plainFormat, GroupBy: gr.by, Group: gr.name, About: gr.about, Traces: len(gr.traces), Players: len(players),
		Share: 1, Paper: t.Paper, Model: model,
	}
	runs, err := t.sampleRuns(ctx, st, model)
	if err != nil {
		return Trained{}, err
	}
	m.Sampled = st.DescribeRuns(runs, model.Quitting != nil)
	var best trace.Trace
	if t.Paper {
		best = policy.Unchecked(model, t.Story).PlayPlain(st.Start, st.Limit, nil)
	} else {
		ending := ""
		if gr.by == ByEnding {
			ending = gr.name
		}
		best = policy.NewChain(policy.Unchecked(model, t.Story)).Likeliest(st.Start, ending, st.Limit)
		m.Format, m.Flow = Format, trace.CountFlow(t.Story, st.Traces).Busiest()
	}
	m.Playthrough = evaluate.Describe(t.Story, &best)

	against := t.Pick(judged)
	random, err := t.sampleRuns(ctx, st, policy.Uniform)
	if err != nil {
		return Trained{}, err
	}
	m.Jaccard = evaluate.Jaccard(t.Story, []*trace.Trace{&best}, against)
	m.Baselines = evaluate.Baselines{
		Sampled: evaluate.Jaccard(t.Story, runs, evaluate.Thin(against)),
		Random:  evaluate.Jaccard(t.Story, random, evaluate.Thin(against)),
		Players: evaluate.Jaccard(t.Story, evaluate.Thin(t.Pick(peers)), evaluate.Thin(against)),
	}
	if route, err := t.Story.Route(st.Start, st.Ending); err == nil {
		shortest := trace.Trace{States: []story.State{st.Start}}
		for _, action := range route {
			shortest.States = append(shortest.States, t.Story.Apply(shortest.Last(), action))
		}
		m.Baselines.ShortestPath = evaluate.Jaccard(t.Story, []*trace.Trace{&shortest}, against)
	}
	return m, nil
}

// sampleRuns plays fewer than the default number of runs of an ink story whose steps are costly.
func (t *training) sampleRuns(ctx context.Context, st evaluate.Stage, m model.Model) ([]*trace.Trace, error) {
	n := t.Runs
	if n == DefaultRuns && t.Story.Kind == story.Ink {
		n = min(n, max(fewestRuns, runsWork/t.Effort.Of(st.Limit)))
	}
	return st.SampleRuns(ctx, m, n, t.Seed, t.Workers)
}

// judgeHeldOut judges a sample by its log-likelihood. It returns nil if that is empty.
func judgeHeldOut(s *lookahead.Sample, logLikelihood float64) *HeldOut {
	if s.Weight == 0 {
		return nil
	}
	return &HeldOut{Traces: len(s.Members), Steps: int(s.Weight), LogLikelihoodPerStep: logLikelihood / s.Weight, Uniform: s.Uniform() / s.Weight}
}

// runsWork bounds the default number of sampled runs, which is never under fewestRuns.
const (
	runsWork   = 10_000_000
	fewestRuns = 30
)
