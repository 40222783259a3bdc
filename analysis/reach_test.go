package analysis_test

import (
	"math/rand/v2"
	"testing"

	"github.com/questlog/questlog/analysis"
	"github.com/questlog/questlog/metric"
)

func TestAnExportEndsWhereMostClocksSay(t *testing.T) {
	const players, end = 5000, 20_014*metric.Day + metric.Day/2
	rng := rand.New(rand.NewPCG(1, 2))
	for name, daysBeforeEnd := range map[string]func() float64{
		"steady arrivals": func() float64 { return 14 * rng.Float64() },
		"a launch that fades": func() float64 {
			if stayed := 3 * rng.ExpFloat64(); stayed < 10 {
				return 10 - stayed
			}
			return rng.Float64() / 4
		},
	} {
		for _, fast := range []float64{0, 0.004, 0.02, 0.04} {
			if fast > 0.004 && name != "steady arrivals" {
				continue // there they outnumber the players of its last days
			}
			seen := make([]int64, players)
			for i := range seen {
				if seen[i] = end - int64(daysBeforeEnd()*float64(metric.Day)); rng.Float64() < fast {
					seen[i] += 20 * metric.Day
				}
			}
			if short := end - analysis.EndOfExport(seen, players).Reach; short < 0 || short > metric.Day {
				t.Errorf("%s, with %v of the clocks fast: the reach is %.1f days short", name, fast, float64(short)/float64(metric.Day))
			}
		}
	}
}

func TestALongExportEndsWithItsLastBusyDay(t *testing.T) {
	const days, each = 1000, 20 // so the latest 1% are all the players of ten days
	var seen []int64
	for i := range int64(days * each) {
		seen = append(seen, (19_000*each+i)*metric.Day/each)
	}
	if end := analysis.EndOfExport(seen, len(seen)); end.LastDay != 19_999*metric.Day || end.Reach != 19_998*metric.Day {
		t.Errorf("it ends on day %d and reaches day %d", end.LastDay/metric.Day, end.Reach/metric.Day)
	}
}
