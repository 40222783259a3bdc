package metric_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/metric"
)

const (
	minute = 60_000
	hour   = 60 * minute
	day    = metric.Day
)

func one(what metric.Counted, name string, since, time int64, value float64, quests ...uint32) metric.Block {
	tally := metric.Tally{What: what, Name: name, Sum: value, Count: 1, Highest: value, Last: value, Order: time}
	return metric.Block{Since: since, Time: time, Single: true, Tallies: []metric.Tally{tally}, Quests: quests}
}

// sitting adds up some contributions, as the facts do.
func sitting(details ...metric.Block) metric.Block {
	b := metric.Block{Since: details[0].Since, Details: details}
	for _, d := range details {
		b.Time, b.Tallies, b.Quests = max(b.Time, d.Time), append(b.Tallies, d.Tallies...), append(b.Quests, d.Quests...)
	}
	return b
}

// player sees two boards in ten minutes, takes two quests and finishes one. They come back on the next day, and give up the other.
var player = &metric.History{
	Blocks: []metric.Block{
		sitting(
			one(metric.Session, "", 0, 0, 1), one(metric.Board, "", 0, 0, 1),
			one(metric.Shown, "kill", 0, 0, 1, 1), one(metric.Shown, "build", 0, 0, 1, 2),
			one(metric.Play, "", 0, 4*minute, 4*minute), one(metric.Accepted, "kill", 0, 4*minute, 1),
			one(metric.Number, "gold", 4*minute, 4*minute, 7), one(metric.Flag, "won", 4*minute, 4*minute, 1),
			one(metric.Play, "", 4*minute, 6*minute, 2*minute), one(metric.Board, "", 6*minute, 6*minute, 1),
			one(metric.Shown, "kill", 6*minute, 6*minute, 1, 3), one(metric.Shown, "build", 6*minute, 6*minute, 1, 2),
			one(metric.Accepted, "build", 6*minute, 6*minute, 1), one(metric.Submitted, "kill", 0, 10*minute, 1),
			one(metric.Play, "", 6*minute, 10*minute, 4*minute), one(metric.Number, "gold", 10*minute, 10*minute, 3),
			one(metric.Flag, "won", 10*minute, 10*minute, 0), one(metric.Number, "sessions", 10*minute, 10*minute, 9)),
		one(metric.Abandoned, "build", 6*minute, day+hour, 1),
		one(metric.Session, "", day+hour, day+hour, 1),
	},
	Stretches: []metric.Stretch{{Since: 0, Time: 10 * minute}, {Since: day + hour, Time: day + hour}},
}

func newSet(t *testing.T, definitions map[string]metric.Definition, currencies map[string]float64) *metric.Set {
	t.Helper()
	set, err := metric.NewSet(definitions, currencies)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

var none = math.NaN()

func TestBuiltInMetrics(t *testing.T) {
	windows := []*metric.Window{
		metric.Between(0, metric.Forever),
		metric.Between(5*minute, day),
		{Span: metric.Span{From: 0, Until: 8 * day}, Gaps: []metric.Span{{From: 7 * minute, Until: day + 1}}},
		metric.Between(9*day, 20*day),
	}
	// Each metric's value in each of those windows, by hand.
	want := map[string][4]float64{
		"acceptance_rate":  {0.5, 0.5, 0.5, none},
		"playtime_minutes": {10, 4, 6, 0},
		"completion_rate":  {0.5, 0, 0, none},
		"abandon_rate":     {0.5, 0, 0, none},
		"retention_day_1":  {1, none, none, 0},
		"retention_day_7":  {0, none, 0, 0},
		"sessions":         {2, 1, 2, 0},
		"boards_opened":    {2, 1, 2, 0},
		"variety_seen":     {3, 2, 3, 0},
		"quests_shown":     {4, 2, 4, 0},
		"quests_accepted":  {2, 1, 2, 0},
		"quests_submitted": {1, 0, 0, 0},
		"quests_abandoned": {1, 0, 0, 0},
	}
	set := newSet(t, nil, nil)
	for _, m := range set.All() {
		var got [4]float64
		for i, w := range windows {
			got[i] = set.NewMeasurer().Of(player).Value(m, w).Number
		}
		if fmt.Sprint(got) != fmt.Sprint(want[m.Name]) {
			t.Errorf("%s = %v, want %v", m.Name, got, want[m.Name])
		}
	}
}

func TestMetricEventsAreAggregated(t *testing.T) {
	for aggregate, want := range map[string]string{
		"": "gold=10 metric_sessions=9 won=true", "last": "gold=3 metric_sessions=9 won=false", "max": "gold=7 metric_sessions=9 won=true",
		"mean": "gold=5 metric_sessions=9 won=true", "any": "gold=true metric_sessions=9 won=true",
	} {
		var got []string
		set := newSet(t, map[string]metric.Definition{"gold": {Aggregate: aggregate}, "won": {Aggregate: aggregate}}, nil)
		for _, v := range set.NewMeasurer().Of(player).Measure(metric.Between(0, day)).Values {
			if v.Boolean && !v.Metric.BuiltIn {
				got = append(got, fmt.Sprint(v.Metric.Name, "=", v.Number == 1))
			} else if !v.Metric.BuiltIn {
				got = append(got, fmt.Sprint(v.Metric.Name, "=", v.Number))
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%q gives %v, want %s", aggregate, got, want)
		}
	}
}

// purchases has one event a day, from day 0. They are JSON without the braces, with ' for ".
func purchases(set *metric.Set, fields ...string) *metric.History {
	events := &metric.Events{Fields: map[string][]metric.Field{}}
	for i, text := range fields {
		events.Times, events.Sessions = append(events.Times, int64(i)*day), append(events.Sessions, uint32(1+i/2))
		for _, name := range set.Needs()["purchase"].Fields {
			var f metric.Field
			switch v := gjson.Get("{"+strings.ReplaceAll(text, "'", `"`)+"}", name); {
			case v.Type == gjson.Number:
				f = metric.Field{Kind: metric.Numeric, Number: v.Num}
			case v.IsBool():
				f = metric.Field{Kind: metric.Boolean, Number: v.Float()}
			case v.Type == gjson.String:
				f = metric.Field{Kind: metric.Text, Text: v.Str}
			case v.IsArray():
				f = metric.Field{Kind: metric.List, Text: v.Raw}
			case v.IsObject():
				f.Kind = metric.Object
			}
			events.Fields[name] = append(events.Fields[name], f)
		}
	}
	return &metric.History{Events: map[string]*metric.Events{"purchase": events}}
}

func TestMetricsOfEvents(t *testing.T) {
	type definition = metric.Definition
	stores := []string{"'price':1,'store':'test'", "'price':2,'store':'apple'", "'price':4", "'price':8,'store':null"}
	for name, c := range map[string]struct {
		definition
		rates  map[string]float64
		events []string
		want   float64
		flaws  string
	}{
		"a field that is lacking equals nothing": {definition{Where: `event.store != "test"`}, nil, stores, 14, ""},
		"nor does it match":                      {definition{Where: `event["store"] == "apple"`}, nil, stores, 2, ""},
		"has":                                    {definition{Where: `has(event.store) && event.price > 1`}, nil, stores, 2, ""},
		"a flag that only some have":             {definition{Where: `!event.test`}, nil, []string{"'price':1,'test':true", "'price':2"}, 2, ""},
		"a size that is lacking":                 {definition{Where: `event.item.level > 2`}, nil, []string{"'price':1,'item':{'level':3}", "'price':2"}, 1, ""},
		"a list":                                 {definition{Where: `"sale" in event.tags`}, nil, []string{"'price':1,'tags':['sale']", "'price':2,'tags':[]"}, 1, ""},
		"text where a size is compared": {
			definition{Where: `event.level > 2`}, nil, []string{"'price':1,'level':'high'", "'price':2,'level':3"}, 2, "3 no such overload 1",
		},
		"text that is a number, and text that is not": {
			definition{}, nil, []string{"'price':' 1.5'", "'price':'4,99'", "'price':'4,99'", "'price':'NaN'", "'price':{}", "'price':''", ""}, 1.5,
			"1 4,99 2; 1 NaN 1; 1 {…} 1; 4 price 2",
		},
		"currencies": {
			definition{}, map[string]float64{"USD": 1, "jpy": 0.01},
			[]string{"'price':500,'currency':'JPY'", "'price':2,'currency':'usd'", "'price':1", "'price':9,'currency':'EUR'"}, 8, "2 EUR 1",
		},
		"no rates":    {definition{}, nil, []string{"'price':500,'currency':'JPY'", "'price':2,'currency':'USD'"}, 502, "5 JPY 1; 5 USD 1"},
		"no currency": {definition{Currency: "none"}, map[string]float64{"JPY": 0.01}, []string{"'price':500,'currency':'JPY'"}, 500, ""},
		"a receipt counts once, where it first came": {
			definition{OncePer: "receipt", After: 24 * time.Hour}, nil,
			[]string{"'price':1,'receipt':7", "'price':2,'receipt':'7'", "'price':4,'receipt':8", "'price':8,'receipt':8", "'price':16", "'price':32"}, 52, "",
		},
		"a refund is no copy of its sale, nor a sale of its notice": {
			definition{OncePer: "receipt"}, nil,
			[]string{"'price':0,'receipt':7", "'price':10,'receipt':7", "'price':-1,'receipt':7", "'price':-1,'receipt':7", "'price':-2,'receipt':7", "'price':10,'receipt':7"}, 7, "",
		},
		"once a session":     {definition{OncePer: "session"}, nil, stores, 5, ""},
		"after, and window":  {definition{After: 24 * time.Hour, Window: 72 * time.Hour}, nil, stores, 6, ""},
		"a player's median":  {definition{Percentile: 50}, nil, stores, 2, ""},
		"the mean of none":   {definition{Aggregate: "mean"}, nil, nil, none, ""},
		"the sum of nothing": {definition{}, nil, nil, 0, ""},
	} {
		c.Event, c.Field = "purchase", "price"
		set := newSet(t, map[string]definition{"revenue": c.definition}, c.rates)
		got := set.NewMeasurer().Of(purchases(set, c.events...)).Value(set.Find("revenue"), metric.Between(0, metric.Forever))
		var flaws []string
		for flaw := range maps.Keys(got.Flaws) {
			flaws = append(flaws, fmt.Sprint(flaw.Kind, " ", strings.Split(flaw.Text, ":")[0], " ", got.Flaws[flaw]))
		}
		if slices.Sort(flaws); fmt.Sprint(got.Number) != fmt.Sprint(c.want) || strings.Join(flaws, "; ") != c.flaws {
			t.Errorf("%s: %v with the flaws %q, want %v with %q", name, got.Number, flaws, c.want, c.flaws)
		}
	}
}

func TestDaysAndFieldsAddUpToTheWhole(t *testing.T) {
	set := newSet(t, map[string]metric.Definition{
		"revenue": {Event: "purchase", Field: "price", Where: "event.store != 'test'"}, "orders": {Event: "purchase"}, "basket": {Ratio: []string{"revenue", "orders"}},
	}, nil)
	h := purchases(set, "'price':1,'store':'a'", "'price':2,'store':'test'", "'price':4,'store':'a'", "'price':8")
	h.Blocks = player.Blocks
	m, w := set.NewMeasurer().Of(h), metric.Between(0, metric.Forever)
	for name, want := range map[string]string{"revenue": "0:1 2:4 3:8 ", "basket": "0:1 1:0 2:4 3:8 ", "sessions": "0:1 1:1 ", "abandon_rate": "0:0.5 1:NaN "} {
		var got string
		m.Daily(set.Find(name), w, func(day int, v metric.Value) { got += fmt.Sprint(day, ":", v.Number, " ") })
		if got != want {
			t.Errorf("%s by day is %s, want %s", name, got, want)
		}
	}
	var got string
	if m.ByField(set.Find("revenue"), "store", w, func(store string, v metric.Value) { got += fmt.Sprint(store, ":", v.Number, " ") }); got != "a:5 :8 " {
		t.Errorf("by store it is %s", got)
	}
}

func TestStoryMetrics(t *testing.T) {
	set := newSet(t, map[string]metric.Definition{
		"ended": {Story: "ferry"}, "in_town": {Story: "ferry", Ending: "town"}, "quit": {Story: "ferry", Quit: true},
		"quit_at_sea": {Story: "ferry", Quit: true, At: "sea"}, "soon": {Story: "ferry", Window: time.Hour},
	}, nil)
	h := &metric.History{Playthroughs: []metric.Playthrough{
		{Story: "ferry", Time: -1, Ending: "town"}, {Story: "ferry", Time: 0, Place: "dock"}, {Story: "ferry", Time: day, Ending: "drowned"}, {Story: "other", Ending: "town"},
	}}
	for name, want := range map[string]float64{"ended": 1, "in_town": 0, "quit": 1, "quit_at_sea": 0, "soon": 0} {
		if got := set.NewMeasurer().Of(h).Value(set.Find(name), metric.Between(0, metric.Forever)).Number; got != want {
			t.Errorf("%s = %v", name, got)
		}
	}
}

func TestWrongDefinitionsAreRefused(t *testing.T) {
	for want, d := range map[string]metric.Definition{
		"where: undeclared reference to 'store'":  {Event: "e", Where: `store != "test"`},
		"where: it must name each field":          {Event: "e", Where: `size(event) > 1`},
		"where: it reads an event's own fields":   {Event: "e", Where: `event.player != "x"`},
		`ratio: there is no metric "revenu"`:      {Ratio: []string{"revenu", "sessions"}},
		"ratio: m is itself a rate":               {Ratio: []string{"m", "sessions"}},
		"a ratio is of two":                       {Ratio: []string{"sessions"}},
		"both ratio and event":                    {Ratio: []string{"sessions", "sessions"}, Event: "e"},
		"a percentile needs a field":              {Event: "e", Percentile: 95},
		"from 1 to below 100":                     {Event: "e", Field: "f", Percentile: 0.95},
		"after must be shorter":                   {Event: "e", After: time.Hour, Window: time.Hour},
		"both quit and ending":                    {Story: "s", Quit: true, Ending: "x"},
		"it has no story":                         {Ending: "x"},
		"once_per: it cannot be an event's id":    {Event: "e", OncePer: "id"},
		"a currency needs a field":                {Event: "e", Currency: "code"},
		"the aggregate max needs a field to take": {Event: "e", Aggregate: "max"},
	} {
		if _, err := metric.NewSet(map[string]metric.Definition{"m": d}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", d, err, want)
		}
	}
}
