package analysis

import (
	"slices"

	"github.com/questlog/questlog/metric"
)

// reach returns how far the data reach. Silence means that a player left only while someone was listening. That is until now for a
// live game. For an export it is until the last event of the players whose clocks are not doubted.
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
	slices.Sort(seen)
	slices.Reverse(seen)
	return seen[DoubtedClocks(seen, len(seen))]
}

// MostDoubted bounds DoubtedClocks.
func MostDoubted(players int) int { return players/20 + alwaysDoubted(players) }

// alwaysDoubted is 1% of the players, and at least one among three or more.
func alwaysDoubted(players int) int {
	if players < 3 {
		return 0
	}
	return (players + 99) / 100
}

// DoubtedClocks returns how many of an export's players, those who were seen last, say nothing of how far it reaches.
// It is given when each was last seen, the latest first, for more than MostDoubted of them.
//
// An export ends at a cliff, and fast clocks are scattered thinly beyond it. So besides the 1% who are always doubted, up to 5% are,
// if no day of theirs has a tenth as many players as the days before the cliff.
func DoubtedClocks(lastSeen []int64, players int) int {
	onDay := map[int64]int{}
	for _, time := range lastSeen {
		onDay[time/metric.Day]++
	}
	beyond, busiestBeyond, always := 0, 0, alwaysDoubted(players)
	for i := 0; i <= players/20; i += onDay[lastSeen[i]/metric.Day] {
		day := lastSeen[i] / metric.Day
		usual := min(onDay[day-1], onDay[day-2]) // the last day may be cut short, and one busy day is a launch
		if onDay[day+1] == 0 {
			usual = max(usual, onDay[day])
		}
		if i > always && 10*busiestBeyond < usual {
			beyond = i
		}
		busiestBeyond = max(busiestBeyond, onDay[day])
	}
	return beyond + always
}
