package fit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/model"
)

const (
	// MaxStyles is the most styles that can be asked for.
	MaxStyles = 8
	// maxChosenStyles is the most that training picks by itself.
	maxChosenStyles = 4

	// stylePrior is the precision of a style's weights around those of one model. Styles are
	// alike in most things, and learning all of that again for each would hide where they differ.
	stylePrior = 2

	emRounds     = 12
	emIterations = 15    // of L-BFGS in each round
	emTolerance  = 1e-3  // gain in log-likelihood per step that counts as none
	styleLevel   = 0.025 // of the test that more styles are better
	negligible   = 1e-3  // a trace with a lower membership of a style is left out of its fit
)

// mixture is several reward functions, one of which drives each trace
// (Babeş-Vroman et al. 2011, "Apprenticeship learning about multiple intentions").
type mixture struct {
	planner model.Planner
	shares  []float64
	fits    []Peak
	pooled  []float64 // the weights of one model of the same traces
}

// explain returns each style's probability for each trace, and each trace's log-likelihood.
func (m *mixture) explain(s *lookahead.Sample) (memberships [][]float64, logs []float64) {
	memberships = make([][]float64, len(m.fits))
	for k, f := range m.fits {
		memberships[k] = s.ByTrace(m.planner, f.Weights)
	}
	return memberships, Posterior(m.shares, memberships)
}

// Posterior turns log-likelihoods, by style and trace, into probabilities in
// place, and returns each trace's log-likelihood under the mixture.
func Posterior(shares []float64, memberships [][]float64) []float64 {
	logs, joint := make([]float64, len(memberships[0])), make([]float64, len(memberships))
	for i := range logs {
		for k := range memberships {
			joint[k] = math.Log(shares[k]) + memberships[k][i]
		}
		logs[i] = floats.LogSumExp(joint)
		for k := range memberships {
			memberships[k][i] = math.Exp(joint[k] - logs[i])
		}
	}
	return logs
}

func dropNegligible(memberships []float64) []float64 {
	for i, membership := range memberships {
		if membership < negligible {
			memberships[i] = 0
		}
	}
	return memberships
}

// improve runs EM on traces from the given memberships, and returns the log-likelihood reached.
func (m *mixture) improve(ctx context.Context, g *lookahead.Graph, traces []int, memberships [][]float64) (float64, error) {
	all, best := g.Sample(traces, nil), math.Inf(-1)
	for range emRounds {
		for k, membership := range memberships {
			m.shares[k] = (floats.Sum(membership) + 1) / float64(len(traces)+len(memberships))
			if own := g.Sample(traces, dropNegligible(membership)); own.Weight > 0 {
				o := newObjective(own, m.planner, slices.Repeat([]float64{stylePrior}, len(m.pooled)))
				o.mean = m.pooled
				var err error
				if m.fits[k], err = o.maximise(ctx, m.fits[k].Weights, emIterations); err != nil {
					return 0, err
				}
			}
		}
		var logs []float64
		memberships, logs = m.explain(all)
		gain := floats.Sum(logs) - best
		if best = floats.Sum(logs); gain < emTolerance*all.Weight {
			break
		}
	}
	return best, nil
}

// fitMixture tries EM from several first guesses, since it finds only a local best.
func (t *Fitter) fitMixture(ctx context.Context, traces []int, start candidate, styles int) (*mixture, error) {
	pooled, err := newObjective(t.Sample(traces, nil), start.planner, nil).maximise(ctx, start.trained.Weights, maxIterations)
	if err != nil {
		return nil, err
	}
	var best *mixture
	bestLog := math.Inf(-1)
	for _, memberships := range firstGuesses(t.Graph, traces, styles, rand.New(rand.NewPCG(t.Seed, uint64(styles)))) {
		m := &mixture{planner: start.planner, pooled: pooled.Weights, shares: make([]float64, styles), fits: slices.Repeat([]Peak{pooled}, styles)}
		log, err := m.improve(ctx, t.Graph, traces, memberships)
		if err != nil {
			return nil, err
		}
		if best == nil || log > bestLog {
			best, bestLog = m, log
		}
	}
	return best, nil
}

// chooseMixture takes another style for as long as that predicts players whom it was not
// fitted on clearly better. It returns nil for one style. A number that the settings fix is
// taken whatever they show, and shown says whether they bear it out.
func (st *Study) chooseMixture(ctx context.Context, report Progress) (chosen *mixture, shown bool, err error) {
	cv := crossValidation{Study: st, folds: st.folds(), logs: map[[2]int][]float64{}, mixtures: map[int]*mixture{}}
	if st.Styles == 1 {
		return nil, true, nil
	}
	if err := cv.chooseStart(ctx, max(2, st.Styles)); err != nil {
		return nil, false, err
	}
	most := cmp.Or(st.Styles, max(2, min(maxChosenStyles, len(st.Split.train)/(2*MinTraces))))
	for styles, fewer := max(2, st.Styles), 1; styles <= most; styles, fewer = styles+1, styles {
		report(fmt.Sprintf("fitting %d styles", styles), float64(styles-2)/float64(most-1))
		better, err := cv.better(ctx, styles, fewer)
		if err != nil {
			return nil, false, err
		}
		if !better && st.Styles == 0 {
			break
		}
		chosen, shown = cv.mixtures[styles], better
	}
	return chosen, shown || chosen == nil, nil
}

// fold is some of the seen players, to be predicted from the others.
type fold struct{ fitted, judged []int }

// folds returns the validation players, and then each third of the training players.
func (st *Study) folds() []fold {
	folds := []fold{{st.Split.train, st.Split.validation}}
	for third := range 3 {
		f := fold{fitted: slices.Clone(st.Split.validation)}
		for _, trace := range st.Split.train {
			if st.player[trace]%3 == third {
				f.judged = append(f.judged, trace)
			} else {
				f.fitted = append(f.fitted, trace)
			}
		}
		if len(f.judged) > 0 {
			folds = append(folds, f)
		}
	}
	return folds
}

// crossValidation compares numbers of styles. In a playtest the validation
// players alone are too few to show a second style, so the others take turns.
type crossValidation struct {
	*Study
	start    candidate // what EM starts from
	folds    []fold
	logs     map[[2]int][]float64 // by number of styles and fold: of each judged player
	mixtures map[int]*mixture     // by number of styles, fitted on the training players
}

// chooseStart finds the horizon at which a mixture predicts the validation players best. That of
// one model is a poor guide, since it looks further ahead to blur styles together. On a large graph,
// where each horizon costs about three times the last, it stops at the first that gains nothing.
func (cv *crossValidation) chooseStart(ctx context.Context, styles int) error {
	var best []float64
	for _, trial := range cv.Trials {
		start := cv.candidates[slices.IndexFunc(cv.candidates, func(c candidate) bool { return c.planner.Horizon == trial.Horizon })]
		m, err := cv.fitMixture(ctx, cv.Split.train, start, styles)
		if err != nil {
			return err
		}
		_, logs := m.explain(cv.validation)
		if logs = byPlayer(cv.validation, cv.player, logs); best == nil || floats.Sum(logs) > floats.Sum(best)+tie {
			cv.start, cv.mixtures[styles], best = start, m, logs
		} else if cv.Seen.Edges() > restartEdges {
			break
		}
	}
	cv.logs[[2]int{styles, 0}] = best
	return nil
}

// better judges on one fold after another, until the answer is plain or enough players have been asked.
func (cv *crossValidation) better(ctx context.Context, styles, fewer int) (bool, error) {
	const enoughPlayers, plainLevel = 100, 0.001
	var logs [2][]float64
	var l lead
	for f := range cv.folds {
		for side, n := range []int{styles, fewer} {
			predicted, err := cv.predict(ctx, n, f)
			if err != nil {
				return false, err
			}
			logs[side] = append(logs[side], predicted...)
		}
		if l = LeadOf(logs[0], logs[1]); l.players >= enoughPlayers || l.Clear(plainLevel) || l.total < -max(LeastEvidence, l.stdErr) {
			break
		}
	}
	return l.Clear(styleLevel), nil
}

func (cv *crossValidation) predict(ctx context.Context, styles, fold int) ([]float64, error) {
	if logs, known := cv.logs[[2]int{styles, fold}]; known {
		return logs, nil
	}
	fitted, judged := cv.folds[fold].fitted, cv.Sample(cv.folds[fold].judged, nil)
	var logs []float64
	if styles == 1 {
		f, err := newObjective(cv.Sample(fitted, nil), cv.chosen.planner, nil).maximise(ctx, cv.chosen.trained.Weights, maxIterations)
		if err != nil {
			return nil, err
		}
		logs = judged.ByTrace(cv.chosen.planner, f.Weights)
	} else {
		m, err := cv.fitMixture(ctx, fitted, cv.start, styles)
		if err != nil {
			return nil, err
		}
		if _, logs = m.explain(judged); fold == 0 {
			cv.mixtures[styles] = m
		}
	}
	cv.logs[[2]int{styles, fold}] = byPlayer(judged, cv.player, logs)
	return cv.logs[[2]int{styles, fold}], nil
}
