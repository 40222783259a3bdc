package facts_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts"
)

const board = "'proposal':%q,'quests':[{'id':'%[1]s1','type':'kill'},{'id':'%[1]s2','type':'build'}]"

// metrics lists each player's values of some metrics.
func metrics(names string) string {
	return "SELECT player, metric, value FROM player_metrics WHERE metric IN (" + names + ") ORDER BY ALL"
}

// upload sends an event from a clock that is ahead by some amount, in a request that takes a while.
func (w *world) upload(player string, after, ahead, delay time.Duration, kind, fields string) {
	sent := opening.Add(after + time.Second)
	w.send(player, after+ahead, kind, fields+",'sent_at':%d,'_received_at':%d", sent.Add(ahead).UnixMilli(), sent.Add(delay).UnixMilli())
}

func TestCorrectingAClockReordersNothing(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	w := newWorld(t)
	for player, ahead := range map[string]time.Duration{"right": 0, "fast": 3 * time.Hour, "slow": -400 * day} {
		w.assign(player, "a", 0)
		w.send(player, 0, "quest_proposal", board, "k")
		w.upload(player, 10*time.Second, ahead, 90*time.Second, "quest_accept", "'quest':'k1'")
		w.reduce()
		w.upload(player, 30*time.Second, ahead, 0, "quest_submit", "'quest':'k1'")
		// A server's board is dated by another clock, and must not drag the player's events about.
		w.send(player, time.Minute, "quest_proposal", board, "m")
		w.upload(player, 2*time.Minute, ahead, 0, "quest_accept", "'quest':'m1'")
	}
	w.selects("SELECT DISTINCT quest, fate, toString(accepted_at) FROM quest_offers WHERE fate != 'ignored' ORDER BY ALL",
		"k1 submitted 2025-03-01 12:00:10.000 | m1 active 2025-03-01 12:02:00.000")

	w.upload("late", 0, 0, time.Minute, "assignment", "'experiment':'e','variant':'a'")
	w.upload("late", 5*time.Second, 0, 0, "metric", "'session':'s','name':'gold','value':7")
	w.assign("earlier", "a", 0)
	w.upload("earlier", -20*time.Minute, time.Hour, 0, "metric", "'name':'gold','value':7")
	w.selects(metrics("'gold'"), "earlier gold 0 | fast gold 0 | late gold 7 | right gold 0 | slow gold 0")
}

func TestOnlyBoardsThatWereSeenCount(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const ours = ",'director':'adaptive','propensity':0.01"
	w := newWorld(t)
	w.assign("prefetcher", "a", 0)
	for i := range 5 {
		w.send("prefetcher", time.Duration(i)*time.Minute, "quest_proposal", board+ours+",'prefetched':true", fmt.Sprint("b", i))
	}
	w.send("prefetcher", time.Hour, "board_view", "'proposal':'b3'")
	w.assign("impatient", "a", 0)
	w.send("impatient", 0, "quest_proposal", board+ours, "r")
	w.reduce()
	w.assign("impatient", "a", 2*time.Second)
	w.send("impatient", 2*time.Second, "quest_proposal", "'proposal':'r','board':'daily','quests':[{'id':'own','type':'kill','propensity':0.5}]")
	w.selects("SELECT player, quest, toString(time), board, director, propensity FROM quest_offers ORDER BY ALL",
		`impatient own 2025-03-01 12:00:02.000 daily  0.5 | prefetcher b31 2025-03-01 13:00:00.000 default adaptive \N | prefetcher b32 2025-03-01 13:00:00.000 default adaptive \N`)
	w.selects(metrics("'boards_opened', 'variety_seen', 'sessions'"),
		"impatient boards_opened 1 | impatient sessions 1 | impatient variety_seen 1 | prefetcher boards_opened 1 | prefetcher sessions 1 | prefetcher variety_seen 2")
	w.selects("SELECT sum(shown), uniqExact(quest) FROM quest_funnels", "3 3")
}

func TestStudioMetricsNeedNoSQL(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	w := newWorld(t)
	w.assign("buyer", "a", 0)
	w.assign("idle", "a", 0)
	for after, fields := range map[time.Duration]string{
		-time.Hour: "'price':1000", time.Hour: "'price':2,'item':{'level':3}", 2 * day: "'price':'0.5','item':{'level':1}", 3 * day: "'price':null", 7 * day: "'price':100",
	} {
		w.send("buyer", after, "purchase", fields)
		w.send("buyer", after, "metric", "'name':'gold','value':1")
		w.send("buyer", after, "metric", "'name':'revenue','value':5")
	}
	w.declare(-day, `metrics:
  revenue: {event: purchase, field: price, window: 7d}
  ever: {event: purchase, field: price}
  orders: {event: purchase}
  paid: {event: purchase, aggregate: any}
  level: {event: purchase, field: item.level, aggregate: last}
  gold: {window: 1d}
  refunds: {event: refund}`)
	w.selects(metrics("'revenue', 'ever', 'orders', 'paid', 'level', 'gold', 'refunds'"),
		"buyer ever 102.5 | buyer gold 1 | buyer level 1 | buyer orders 4 | buyer paid 1 | buyer refunds 0 | buyer revenue 2.5 | "+
			"idle ever 0 | idle gold 0 | idle orders 0 | idle paid 0 | idle refunds 0 | idle revenue 0")
}

func TestNothingCountsBeforeTheStartOrInAPause(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	w := newWorld(t)
	const running = "experiments: [{id: e, start: 2025-03-01T12:00:00Z, variants: [{name: a}, {name: b}]}]"
	w.declare(-2*day, running)
	w.declare(29*time.Hour, "{}")
	w.declare(31*time.Hour, running)
	w.assign("again", "b", -day)
	w.assign("gone", "a", -day)
	w.assign("again", "a", time.Hour)
	for hours, gold := range map[time.Duration]int{-2: 1, 0: 2, 2: 4, 30: 8, 50: 16, 7*24 + 2: 32} {
		w.send("again", hours*time.Hour, "metric", "'name':'gold','value':%d", gold)
		w.send("again", hours*time.Hour, "move", "")
	}
	w.send("again", 9*day, "move", "")
	w.selects(metrics("'gold', 'sessions', 'retention_day_1', 'retention_day_7'"),
		"again gold 52 | again retention_day_7 1 | again sessions 4")
}

func TestOneWrongClockDoesNotLengthenAnExport(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	w := newWorld(t)
	for i := range 12 {
		player, joins := fmt.Sprint("p", i), time.Duration(i/6*9-100)*day
		w.assign(player, "a", joins)
		if i < 3 {
			w.send(player, joins+7*day+time.Hour, "move", "")
		}
	}
	w.send("p11", -30*day, "move", "")
	w.selects("SELECT count(), avg(value) FROM player_metrics WHERE metric = 'retention_day_7'", "6 0.5")
}

func TestAliasJoinsAGuestToOneAccount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	alias := func(account, guest string, received time.Duration) {
		w.send(account, time.Hour, "alias", "'previous':%s,'_received_at':%d", guest, opening.Add(received).UnixMilli())
	}
	w.assign("77", "b", 0)
	w.send("77", 0, "quest_proposal", board+",'session':'s'", "k")
	w.assign("ann", "a", 5*time.Minute)
	w.assign("ann", "b", 7*time.Minute)
	w.send("ann", 10*time.Minute, "quest_accept", "'session':'s','quest':'k1'")
	w.assign("bob", "a", 0)
	w.reduce()
	alias("bob", "77", 2*time.Hour)
	w.selects("SELECT id, player FROM people ORDER BY ALL", "77 bob | ann ann | bob bob")

	// This one was received first, though it is stored later. Nobody can then take the guest, or an account.
	alias("ann", "77", time.Hour)
	alias("bob", `"ann"`, 3*time.Hour)
	w.selects("SELECT id, player FROM people ORDER BY ALL", "77 ann | ann ann | bob bob")
	w.send("77", 12*time.Minute, "quest_submit", "'session':'s','quest':'k1'")
	w.selects("SELECT player, variant, excluded, toString(assigned_at) FROM assignments ORDER BY ALL", "ann b  2025-03-01 12:00:00.000 | bob a  2025-03-01 12:00:00.000")
	w.selects("SELECT player, fate FROM quest_offers WHERE quest = 'k1'", "ann submitted")
	w.selects("SELECT player, session, playtime_minutes, events FROM sessions", "ann s 12 3")
	w.selects("SELECT player, day, sessions, playtime_minutes FROM player_days", "ann 2025-03-01 1 12")

	for i := range 25 {
		alias("cat", fmt.Sprintf(`"g%d"`, i), time.Duration(i)*time.Minute)
	}
	w.reduce()
	people, err := facts.People(t.Context(), w.store, []string{"77", "bob", "g3", "g19"})
	if got := fmt.Sprint(people["77"], people["bob"], len(people["g3"]), people["g19"], err); got != "[ann 77] [bob] 20 [g19] <nil>" {
		t.Error(got)
	}
}

func TestPlaceholdersThatWereStoredAreLeftOut(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	w := newWorld(t)
	for _, player := range []string{"someone", "undefined", "NULL"} {
		e, err := events.Decode(w.line("p", 0, "assignment", "'experiment':'e','variant':'a'"), opening)
		w.must(err)
		e.Player = player
		w.append(e)
	}
	w.selects("SELECT player FROM assignments", "someone")
}

func TestSlicesUseWhatWasKnownAtAssignment(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	w := newWorld(t)
	w.send("p", -day, "player_profile", "'traits':{'spender':0.1}")
	w.send("p", 0, "assignment", "'experiment':'e','variant':'a','context':{'level':3,'platform':'phone'}")
	w.send("p", 0, "player_profile", "'traits':{'bold':1}")
	w.send("p", time.Hour, "player_profile", "'traits':{'spender':0.9}")
	w.send("p", day, "assignment", "'experiment':'e','variant':'a','context':{'level':9}")
	w.selects("SELECT context, traits FROM assignments",
		`{"level":3,"platform":"phone"} {'bold':1,'spender':0.1}`)
}

func TestMemoryFollowsTheRowsOfManyMetrics(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	w := newWorld(t)
	for i := range 2000 {
		w.assign(fmt.Sprint("p", i), "a", 0)
		w.send(fmt.Sprint("p", i), time.Hour, "metric", "'name':'level_%d_completed','value':1", i%1000)
	}
	w.selects("SELECT count(), sum(value) FROM player_metrics WHERE metric LIKE 'level%' SETTINGS max_memory_usage = 200000000", "2000000 2000")
}
