package backtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/lab/sim"
)

// What a log must have for its answer, and above all its interval, to be trusted.
const (
	fewestBoards  = 50 // effective
	fewestPlayers = 20 // effective
	// mostUnseen is the share of the director's boards that may be of a kind the log lacks.
	mostUnseen = 0.01
)

// Meaning is what an estimate does and does not say.
const Meaning = "Each estimate is the share of quests that would have been accepted had this director chosen the mix of types " +
	"on one board, for a player whose earlier boards were those in the log. It is not the result of running the director " +
	"from a player's first board: one that learns would then have shown other boards, and learned other things. " +
	"Nor does it see effects on how long players stay, or of which quests of a type are shown."

// Result is a backtest's answer.
type Result struct {
	Director string `json:"director"`
	// Logs has an entry for each director that chose logged boards. They are not
	// pooled, as each left its players with other histories.
	Logs []LogResult `json:"logs"`
	// Unusable counts the boards that were left out, for want of a propensity above all.
	Unusable int    `json:"unusable_boards"`
	Meaning  string `json:"meaning"`
}

// LogResult is what the boards of one logging director say.
type LogResult struct {
	LoggedBy string `json:"logged_by"`
	Players  int    `json:"players"`
	Boards   int    `json:"boards"`
	// Logged is the share of quests that were accepted on those boards.
	Logged *sim.Estimate `json:"logged"`
	// Estimate is that share under the director tested. It is nil if Declined says why.
	Estimate *sim.Estimate `json:"estimate"`
	// EffectiveSampleSize is how many boards of the director's own the log is worth: (Σw)²/Σw².
	EffectiveSampleSize float64 `json:"effective_sample_size"`
	Declined            string  `json:"declined,omitempty"`
}

// Result returns the answer for all that has been observed. Call it once.
func (b *Backtest) Result() *Result {
	b.finishPlayer()
	result := &Result{Director: b.director.Name(), Logs: []LogResult{}, Unusable: b.unusable, Meaning: Meaning}
	for _, name := range slices.Sorted(maps.Keys(b.sources)) {
		src := b.sources[name]
		log := LogResult{
			LoggedBy: cmp.Or(name, "unnamed"), Players: src.players, Boards: src.boards, Logged: src.actual.Estimate().Share(),
			EffectiveSampleSize: src.effectiveBoards(), Declined: src.objection(result.Director),
		}
		if log.Declined == "" {
			log.Estimate = src.weighted.Estimate().Share()
		}
		result.Logs = append(result.Logs, log)
	}
	return result
}

// Err says why there is no estimate at all, or is nil if there is one.
func (r *Result) Err() error {
	switch {
	case slices.ContainsFunc(r.Logs, func(log LogResult) bool { return log.Estimate != nil }):
		return nil
	case len(r.Logs) > 0:
		return fmt.Errorf("the log cannot support an estimate for %s: give some players the random director for a while", r.Director)
	case r.Unusable > 0:
		return fmt.Errorf("none of the %d stored boards has a propensity, so there is no telling how likely each was: "+
			"serve boards through POST /v1/proposals, or try simulate --fit", r.Unusable)
	}
	return errNoBoards
}

var errNoBoards = errors.New("no quest boards are stored, staff aside: serve or import some first")

// source sums the boards of one logging director.
type source struct {
	players, boards  int
	actual, weighted sim.Ratio // quests accepted over quests shown
	meanWeight       sim.Ratio
	weight, squares  float64
	// logged and wanted count boards by their most quests of one type: those in the
	// log, and those that the director tested drew in their place.
	logged, wanted [bandit.MaxSize + 1]int

	current playerSums
}

type playerSums struct{ boards, weight, shown, accepted, weightedShown, weightedAccepted float64 }

func (s *source) addBoard(board bandit.PastBoard, weight float64) {
	weight = min(weight, 1e50) // an absurd propensity must not overflow its fourth power
	s.boards++
	s.weight, s.squares = s.weight+weight, s.squares+weight*weight
	p := &s.current
	p.boards, p.weight = p.boards+1, p.weight+weight
	for _, fate := range board.Fates {
		p.shown, p.weightedShown = p.shown+1, p.weightedShown+weight
		if fate != 0 {
			p.accepted, p.weightedAccepted = p.accepted+1, p.weightedAccepted+weight
		}
	}
}

func (s *source) finishPlayer() {
	if p := s.current; p.boards > 0 {
		s.players++
		s.actual.Add(p.accepted, p.shown)
		s.weighted.Add(p.weightedAccepted, p.weightedShown)
		s.meanWeight.Add(p.weight, p.boards)
	}
	s.current = playerSums{}
}

func (s *source) effectiveBoards() float64 {
	if s.squares == 0 {
		return 0
	}
	return s.weight * s.weight / s.squares
}

// objection says why these boards cannot speak for the director, or is empty.
func (s *source) objection(director string) string {
	if s.players < fewestPlayers {
		return fmt.Sprintf("an estimate needs %d players, and these boards have %d", fewestPlayers, s.players)
	}
	if s.weight == 0 {
		return fmt.Sprintf("%s would have shown none of these boards: check that board.size and the catalog are those that were in force", director)
	}
	for run, wanted := range s.wanted {
		if share := float64(wanted) / float64(s.boards); s.logged[run] == 0 && share > mostUnseen {
			return fmt.Sprintf("%.0f%% of %s's boards would have %d quests of their commonest type, and none of these has", 100*share, director, run)
		}
	}
	if boards, players := s.effectiveBoards(), s.weighted.EffectivePlayers(); boards < fewestBoards || players < fewestPlayers {
		return fmt.Sprintf("these boards are worth %.0f of %s's own, from %.0f players, and an estimate needs %d from %d",
			math.Floor(boards), director, math.Floor(players), fewestBoards, fewestPlayers)
	}
	// Weights average 1 if the log could have shown all that the director would.
	// Four standard errors keep a sound log from being turned away by chance.
	mean := s.weight / float64(s.boards)
	switch doubt := max(4*s.meanWeight.StandardError(), mostUnseen); {
	case mean < 1-doubt:
		return fmt.Sprintf("about %.0f%% of %s's boards are ones that had no chance of being shown", 100*(1-mean), director)
	case mean > 1+doubt:
		return fmt.Sprintf("the weights average %.3g and not 1, so the logged propensities are not those of each board's mix of types", mean)
	}
	return ""
}
