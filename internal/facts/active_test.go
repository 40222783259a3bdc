package facts_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/metric"
)

func TestVisitorsWhoseFactsHaveSinceChangedAreReadAsTheyNowAre(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, player := range []string{"early", "idle", "later"} {
		w.send(player, day, "purchase", "")
	}
	w.reduce()
	state, err := facts.ReadState(w.Context(), w.store)
	w.must(err)
	span := metric.Span{From: opening.UnixMilli(), Until: opening.Add(30 * day).UnixMilli()}
	visitors, err := state.Visitors(w.Context(), span)
	w.must(err)

	const many = 5000 // which take more pages than the visitors know of
	for n := range many {
		w.send("later", 2*day+time.Duration(n)*time.Minute, "purchase", "")
	}
	w.send("early", time.Hour, "purchase", "")
	w.reduce()

	got := make([]string, len(visitors))
	w.must(state.InRunsOf(w.Context(), visitors, len(visitors), func(ctx context.Context, run facts.Run) error {
		return state.ReadHistories(ctx, run, facts.Selection{Span: span, Needs: metric.Needs{"purchase": {}}}, func(n int, h *metric.History) {
			got[run.First+n] += fmt.Sprint(run.People[n], " ", len(h.Events["purchase"].Times))
		})
	}))
	w.same("purchases", strings.Join(got, " | "), fmt.Sprint("early 2 | idle 1 | later ", many+1))
}
