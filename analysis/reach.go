package analysis

import (
	"maps"
	"slices"

	"github.com/questlog/questlog/abtest"
	"github.com/questlog/questlog/metric"
)

// reach returns how far the data reach. Silence means that a player left only while someone was listening. That is until now for a
// live game. For an export, see EndOfExport.
func (s *Study) reach(now int64) int64 {
	if s.live {
		return now
	}
	var seen []int64
	for _, p := range s.assigned {
		if p.lastSeen > metric.Beginning {
			seen = append(seen, p.lastSeen)
		}
	}
	if len(seen) == 0 {
		return now
	}
	return EndOfExport(seen, len(seen)).Reach
}

// MostDoubted bounds an End's Doubted.
func MostDoubted(players int) int { return players/20 + alwaysDoubted(players) }

// alwaysDoubted is 1% of the players, and at least one among three or more.
func alwaysDoubted(players int) int {
	if players < 3 {
		return 0
	}
	return (players + 99) / 100
}

// An End is where an export ends.
type End struct {
	// Reach is the time up to which silence means that a player stayed away, and LastDay the start of the last day with play.
	Reach, LastDay int64
	// Doubted counts the players, of those who were seen last, whose clocks may be wrong.
	Doubted int
}

// EndOfExport takes the times at which players were last seen, which it rearranges: those of all, or of more than the latest MostDoubted.
//
// An export ends at a cliff, and fast clocks are scattered thinly beyond it. So besides the 1% who are always doubted, up to 5% are,
// if no day of theirs has a tenth as many players as the days before the cliff. In a long history the doubted may be all the
// players of its last weeks, so the data go on for as long as each day has a tenth as many as the one before.
func EndOfExport(lastSeen []int64, players int) End {
	onDay := map[int64]int{}
	for _, time := range lastSeen {
		onDay[time/metric.Day]++
	}
	later, beyond, busiestBeyond, always := 0, 0, 0, alwaysDoubted(players)
	for _, day := range slices.Backward(slices.Sorted(maps.Keys(onDay))) {
		usual := min(onDay[day-1], onDay[day-2]) // the last day may be cut short, and one busy day is a launch
		if onDay[day+1] == 0 {
			usual = max(usual, onDay[day])
		}
		if later > always && later <= players/20 && 10*busiestBeyond < usual {
			beyond = later
		}
		later, busiestBeyond = later+onDay[day], max(busiestBeyond, onDay[day])
	}
	trusted := abtest.Select(lastSeen, len(lastSeen)-1-beyond-always)
	day := trusted / metric.Day
	for 10*onDay[day+1] >= onDay[day] {
		day++
	}
	return End{max(trusted, (day-1)*metric.Day), day * metric.Day, beyond + always}
}
