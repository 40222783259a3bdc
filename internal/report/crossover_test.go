package report_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/report"
)

// crossover has 30 players take each order. A session lasts 40, 30 or 10 minutes by its place,
// and under c 5 more. Each is a minute longer, a minute shorter or neither for a third of them.
func (w *world) crossover(experiment string, orders ...string) {
	for _, order := range orders {
		for i := range 30 {
			player := fmt.Sprint(experiment, order, i)
			for place, variant := range order {
				after, minutes := time.Duration(place)*2*time.Hour, []int{40, 30, 10}[place]+(i+place)%3-1+map[rune]int{'c': 5}[variant]
				w.send(player, after, "assignment", "'experiment':%q,'variant':'%c','session':'%v'", experiment, variant, after)
				w.play(player, after, 0, time.Duration(minutes)*time.Minute)
			}
		}
	}
}

func TestThreeWayCrossoverIsNotFooledByPlace(t *testing.T) {
	w := newWorld(t)
	w.crossover("latin", "abc", "bca", "cab")
	w.crossover("lopsided", "abc", "bca")
	o := report.Options{Paired: true, Primary: "playtime_minutes"}
	r := w.report("latin", o)
	r.near("metrics.playtime_minutes.comparisons.b.always_valid.estimate", 0)
	r.near("metrics.playtime_minutes.comparisons.c.always_valid.estimate", 5)
	r.is("verdict.variants.[b.outcome,c.outcome]", "['no_difference','better']")

	r = w.report("lopsided", o)
	r.is(`[health.#(name="order_balance").status,verdict.outcome]`, "['failed','withheld']")
	r.warns("cannot tell b and c against a")
}

func TestPairedEventsGoToTheirSessionsVariant(t *testing.T) {
	w := newWorld(t)
	w.declare(-day, "metrics: {moves: {sql: \"countIf(type = 'move')\"}}")
	for _, a := range []struct {
		minute           time.Duration
		variant, session string
	}{{2, "a", "s"}, {62, "b", "t"}, {200, "a", "both"}, {210, "b", "both"}} {
		w.send("p", a.minute*time.Minute, "assignment", "'experiment':'e','variant':%q,'session':%q", a.variant, a.session)
	}
	// The first move belongs to nobody. Then a has 0, 10 and 205, and b has the rest.
	w.script("p", "-9 move, 0 move s, 10 move s, 60 move t, 61 move, 61 quest_proposal, 70 move t, 100 move other, 205 move both, 215 move both")
	w.send("p", 300*time.Minute, "metric", "'session':'s','name':'gold','value':7")
	w.send("p", 300*time.Minute, "quest_accept", "'quest':'never-shown'")
	r := w.report("e", report.Options{Paired: true})
	for metric, want := range map[string]string{"moves": "[3,5]", "playtime_minutes": "[10,10]", "sessions": "[2,4]", "quests_shown": "[0,1]", "gold": "[7,0]"} {
		r.is("metrics."+metric+".variants.[a.sum,b.sum]", want)
	}
	r.warns("1 quest_accept event matched no quest")
}

func TestCrossoverOfManySessionsAndTypes(t *testing.T) {
	const sessions = 4000
	w := newWorld(t)
	w.declare(-day, "metrics: {all: {sql: count()}}")
	w.assign("p", "e", "a", 0)
	for i := range sessions {
		after := time.Duration(i) * time.Hour
		w.send("bot", after, "assignment", "'experiment':'e','variant':'%c','session':'%d'", 'a'+i%2, i)
		w.send("bot", after, "quest_proposal", "'proposal':'%d','quests':[{'id':'q','type':'t%[1]d'}]", i)
		w.send("bot", after, "quest_expire", "'session':'%d','quest':'q'", i)
		w.send("bot", after, "move", "'session':'%d'", i)
	}
	r := w.report("e", report.Options{Paired: true})
	for metric, want := range map[string]string{"sessions": "[2000,2000]", "quests_shown": "[2000,2000]"} {
		r.is("metrics."+metric+".variants.[a.sum,b.sum]", want)
	}
	r.is("metrics.all.variants.a.[n,sum]", "[1,1]") // the bot's turns are too many to put to SQL
}
