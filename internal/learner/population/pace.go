package population

import (
	"runtime/metrics"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A learner reads at most visitsPerSecond players to learn from, after the first visitsAtOnce. A weight remembers
	// only its last few thousand showings, so a busy game loses nothing by that.
	visitsPerSecond, visitsAtOnce = 1000, maxQueued
	// A long history takes longer to read, so each visitSize bytes of a player's count as one visit more.
	visitSize = 4 << 10
	// Once the model rests on settledBoards, a turn of teaching that has lasted shortTurn ends as soon as anything else waits for a core.
	settledBoards, shortTurn = 50_000, teachEvery / 50
)

// pace says when to teach and to merge, so that requests come first. It belongs to whoever is teaching.
type pace struct {
	visits *rate.Limiter
	// othersWait reports whether any goroutine is waiting for a core.
	othersWait func() bool
	// The turn under way started at began. gaveWay is when one last ended for the sake of others.
	began, gaveWay time.Time
	givesWay       bool
	// The last merge ended at merged.
	merged    time.Time
	mergeTook time.Duration
}

func newPace() *pace {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	return &pace{visits: rate.NewLimiter(visitsPerSecond, visitsAtOnce), othersWait: func() bool {
		metrics.Read(runnable)
		return runnable[0].Value.Uint64() > 0
	}}
}

// begin starts a turn of teaching.
func (p *pace) begin(givesWay bool) { p.began, p.givesWay = time.Now(), givesWay }

// allowVisit reports whether the turn goes on, after a player of so many bytes.
func (p *pace) allowVisit(size int) bool {
	now := time.Now()
	allowed := p.visits.AllowN(now, min(1+size/visitSize, visitsAtOnce))
	if p.givesWay && now.Sub(p.began) > shortTurn && p.othersWait() {
		p.gaveWay = now
		return false
	}
	return allowed
}

// allowMerge reports whether the model may take in what was learned. A merge cannot give way, so it is done more seldom while teaching has to.
func (p *pace) allowMerge() bool {
	rest := min(20*p.mergeTook, 2*time.Second)
	if time.Since(p.gaveWay) < time.Second {
		rest *= 10
	}
	return time.Since(p.merged) > max(rest, 100*time.Millisecond)
}
