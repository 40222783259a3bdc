package explore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/explore"
)

// The players are enough to be read as a range, with one of the staff inside it. Each has two
// sessions, and a third of them change city. The rare values of early come first, and those of late last.
func TestTheRareValuesOfAFieldCountEachPlayerOnce(t *testing.T) {
	const count = 1200
	w := newWorld(t, "staff: [p0600x]\nmetrics: {spent: {event: purchase, field: price}}\nfunnels: {buy: [session_start, purchase]}")
	w.send("p0600x", time.Hour, "purchase", "'session':'s','price':1000")
	rare := func(n int) bool { return n >= count-120 }
	city := func(n, session int) string {
		if n%3 != 0 {
			session = 0
		}
		if rare(n) {
			return fmt.Sprint("village", (n+session)%40)
		}
		return fmt.Sprint("town", (n+session)%explore.MaxGroups)
	}
	for n := range count {
		for session := range 2 {
			player, at := fmt.Sprintf("p%04d", n), time.Duration(session)*day+time.Hour
			w.send(player, at, "session_start", "'session':'s%d','context':{'late':%q,'early':%q}", session, city(n, session), city(count-1-n, session))
			w.send(player, at+time.Minute, "purchase", "'session':'s%d','price':2", session)
		}
	}
	for _, field := range []string{"early", "late"} {
		m := w.metric("spent", "by="+field)
		other := m.Groups[len(m.Groups)-1]
		w.same(field+": values and groups", []int{m.Values, len(m.Groups)}, []int{explore.MaxGroups + 40, explore.MaxGroups + 1})
		w.same(field+": everyone", fmt.Sprint(m.All.Players, *m.All.Total), fmt.Sprint(count, 4*count))
		w.same(field+": the rest", fmt.Sprint(other.Group, other.Players, *other.Total, other.Days[1].Players), fmt.Sprint(explore.Other, 120, 480, 120))

		f := w.funnel("buy", "by="+field)
		w.same(field+": the rest's funnel", players(f.Groups[explore.MaxGroups]), []int{120, 120})
		r, err := w.explorer.Retention(w.Context(), w.query("by="+field))
		w.must(err)
		w.same(field+": the rest's cohort", r.Groups[explore.MaxGroups].Players, 120)
	}
}
