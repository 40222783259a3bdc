package analysis

import (
	"math"
	"sort"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

const (
	// An answer is out of reach if it takes more than mostDays, or with no rate of players more than mostGrowth times as many.
	mostDays, mostGrowth = 90, 10
	// What could be settled instead is that within insteadDays, or by insteadGrowth times as many.
	insteadDays, insteadGrowth = 28, 2
)

// A Forecast is what it would take to settle something.
type Forecast struct {
	// MorePlayers is of all variants, and MoreDays goes by their present rate. Either is nil if there is no telling.
	MorePlayers *int `json:"more_players"`
	MoreDays    *int `json:"more_days"`
	// Instead is nil unless that is out of reach.
	Instead *Instead `json:"instead,omitempty"`
}

// Instead is a lift of the primary metric, or a guardrail's loss, that could be settled within reach.
type Instead struct {
	Metric string `json:"metric"`
	// Share is of the control's value.
	Share float64 `json:"share"`
	// It takes that many more Days or, if that is 0, Players.
	Days    int `json:"days,omitempty"`
	Players int `json:"players,omitempty"`
}

// forecast says what it takes for the players who have a value of a metric to grow by some factor, which may be 0 for no telling.
func (b *builder) forecast(variant, name string, growth float64) (f Forecast) {
	r := b.readings[variant]
	if growth == 0 || r.until != b.study.own.until { // it gets no more players
		return f
	}
	counts, players := b.Players, 0.0
	if b.Paired {
		counts = b.Orders
	}
	for _, n := range counts {
		players += float64(n)
	}
	// Those whose window is open are on their way.
	wait := b.study.metrics.Find(name).Wait().Milliseconds()
	counting := players * float64(r.waited(wait)) / float64(len(r.players))
	more := max(counting*growth-players, 0)
	f.MorePlayers = new(roundUp(more))

	perDay, left, within := r.presentRate(), float64(r.until-r.reach)/metric.Day, Instead{Metric: name}
	reached := insteadGrowth * players
	if perDay > 0 {
		f.MoreDays = new(roundUp(math.Ceil(max((counting*growth-players)/perDay+float64(wait)/metric.Day, 1))))
		within.Days = int(max(min(insteadDays+float64(wait)/metric.Day, left), 1))
		if reached = players + perDay*(float64(within.Days)-float64(wait)/metric.Day); float64(*f.MoreDays) <= min(mostDays, left) {
			return f
		}
	} else if within.Players = roundUp(reached - players); growth <= mostGrowth {
		return f
	}
	if e := b.JudgedOf(name, variant).Evidence; e.Enough() && e.Baseline != 0 && reached >= counting {
		within.Share = roundUpShare(e.Resolvable(reached/counting) / math.Abs(e.Baseline))
		f.Instead = &within
	}
	return f
}

func roundUpShare(share float64) float64 { return float64(roundUp(1000*share)) / 1000 }

// presentRate returns how many players have joined in a day of late, or 0 if the experiment is over or there is no telling.
// It goes by the last week, but leaves out the first half of their time, since those who play often all join at the start.
func (r *reading) presentRate() float64 {
	first := firstJoined(r.players)
	if first.IsZero() || r.until <= r.reach || r.reach-first.UnixMilli() < metric.Day {
		return 0
	}
	lately, timed := min((r.reach-first.UnixMilli())/2, 7*metric.Day), r.players[r.timed():]
	joined := len(timed) - sort.Search(len(timed), func(i int) bool { return timed[i].Start > r.reach-lately })
	if few(joined, len(timed)) && joined < abtest.MinPlayers {
		return 0
	}
	return float64(joined) / float64(lately) * metric.Day
}
