package metric

import (
	"fmt"
	"math"
	"time"
)

// builtIn is every metric that needs no definition, in the order that reports show them.
var builtIn = []Metric{
	rate("acceptance_rate", "quests_accepted", "quests_shown").ofQuests(),
	total("playtime_minutes", func(s *Sums) float64 { return s.Of(Play) / 60_000 }),
	rate("completion_rate", "quests_submitted", "quests_accepted").ofQuests(),
	rate("abandon_rate", "quests_abandoned", "quests_accepted").ofQuests().unwanted(),
	*Retention(1),
	*Retention(7),
	count("sessions", Session),
	count("boards_opened", Board).ofQuests(),
	total("variety_seen", func(s *Sums) float64 { return float64(s.Variety()) }).ofQuests(),
	count("quests_shown", Shown).ofQuests(),
	count("quests_accepted", Accepted).ofQuests(),
	count("quests_submitted", Submitted).ofQuests(),
	count("quests_abandoned", Abandoned).ofQuests().unwanted(),
}

// total is a number that every player has, and that is 0 for one who did nothing.
func total(name string, of func(*Sums) float64) Metric {
	return Metric{Name: name, Kind: Total, BuiltIn: true, Direction: Higher, fromSums: of}
}

func count(name string, what Counted) Metric {
	return total(name, func(s *Sums) float64 { return s.Of(what) })
}

// rate is each player's own share. One whose whole is 0 has no value.
func rate(name, part, whole string) Metric {
	return Metric{Name: name, Kind: Rate, BuiltIn: true, Direction: Higher, Definition: Definition{Ratio: []string{part, whole}}}
}

// Retention is whether a player played on the nth day after their start. It has no value unless the window holds all of that day.
func Retention(n int) *Metric {
	day := Definition{After: time.Duration(n) * 24 * time.Hour, Window: time.Duration(n+1) * 24 * time.Hour}
	return &Metric{Name: fmt.Sprint("retention_day_", n), Kind: YesOrNo, BuiltIn: true, Direction: Higher, Definition: day, ofStretches: true, fromSums: func(s *Sums) float64 {
		played, _, known := s.PlayedOnDay(n)
		if !known {
			return math.NaN()
		}
		return number(played)
	}}
}

func (m Metric) ofQuests() Metric {
	m.OfQuests = true
	return m
}

func (m Metric) unwanted() Metric {
	m.Direction = Lower
	return m
}

func number(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

// BuiltInNames lists the built-in metrics.
func BuiltInNames() (names []string) {
	for i := range builtIn {
		names = append(names, builtIn[i].Name)
	}
	return names
}
