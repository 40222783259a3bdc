package goal

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/questlog/questlog/quest"
)

// History is what one person was shown, and how long they played. Times are in Unix milliseconds.
type History struct {
	// Boards are those that they saw, in order.
	Boards []Board
	// LastPlayed is the time of their last play of any kind.
	LastPlayed int64
	// Since, unless 0, is when the time began in which they had to play to be among the histories. What came of earlier boards says nothing.
	Since int64
}

// Board is one that was seen.
type Board struct {
	Time int64
	// Director chose it, or is empty if the game did.
	Director string
	Offers   []quest.Offer
	// Amount is what the goal's metric gained from this board to the next, or after it if it is the last. It is not read for Stay.
	Amount float64
}

const (
	// returnShare is the share of the gaps between boards that must be shorter than a silence, for it to mean that the player has left.
	returnShare = 0.99
	// longestWait bounds that silence.
	longestWait = int64(14 * 24 * time.Hour / time.Millisecond)
	// afterPlay is the least time after their last board for which a player must go on, to have stayed without opening another.
	afterPlay = int64(30 * time.Minute / time.Millisecond)
	// blackout is the shortest time without any play that is put down to missing data.
	blackout = int64(24 * time.Hour / time.Millisecond)
)

// observation says for how long the data follow a player.
//
// A board counts only if the data go on for a whole wait after it, whatever came of it. To count the players who have
// come back, and wait for the rest, would credit the latest quests with keeping everyone.
type observation struct {
	// wait is the silence after which a player is taken to have left.
	wait int64
	// breaks has the start of each blackout.
	breaks []int64
	// end is that of the data. Those on one director's boards may end sooner, as an export's do.
	end  int64
	ends map[string]int64
}

func observe(histories []History) observation {
	var gaps, times []int64
	ends := map[string][]int64{}
	for _, h := range histories {
		for i, b := range h.Boards {
			if times = append(times, b.Time); i > 0 {
				gaps = append(gaps, b.Time-h.Boards[i-1].Time)
			}
		}
		last := h.Boards[len(h.Boards)-1].Director
		times, ends[last] = append(times, h.end()), append(ends[last], h.end())
	}
	// A few clocks say anything.
	const rightClocks = 0.99
	o := observation{ends: map[string]int64{}}
	for director, ended := range ends {
		o.ends[director] = quantile(ended, rightClocks)
		o.end = max(o.end, o.ends[director])
	}
	o.wait = min(max(quantile(gaps, returnShare)*3/2, 1000), longestWait)
	slices.Sort(times)
	for i := 1; i < len(times); i++ {
		if times[i]-times[i-1] > max(o.wait, blackout) {
			o.breaks = append(o.breaks, times[i-1])
		}
	}
	return o
}

// Latest returns the boards that are learned from.
func (h *History) Latest() []Board { return h.Boards[max(len(h.Boards)-MaxBoards, 0):] }

func (h *History) end() int64 { return max(h.LastPlayed, h.Boards[len(h.Boards)-1].Time) }

// quantile sorts values. It is 0 if there are none.
func quantile[T int64 | float64](values []T, share float64) T {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(math.Ceil(share*float64(len(values)-1)))]
}

// outcome reports whether the player stayed after one of their boards, and whether the data can tell.
func (o *observation) outcome(h *History, board int) (stayed, known bool) {
	seen, end := h.Boards[board].Time, cmp.Or(o.ends[h.Boards[board].Director], o.end)
	if i, _ := slices.BinarySearch(o.breaks, seen); i < len(o.breaks) {
		end = min(end, o.breaks[i])
	}
	stayed = board < len(h.Boards)-1 || h.LastPlayed-seen >= max(o.wait, afterPlay)
	return stayed, (h.Since == 0 || seen >= h.Since) && seen+o.wait <= end && (stayed || h.LastPlayed+o.wait/2 <= end)
}

// logging cuts the boards into periods, and counts what each director showed in each.
type logging struct {
	cuts    []int64
	sources map[source]*showings
}

type showings struct {
	boards float64
	shown  map[quest.ID]float64
}

type source struct {
	director string
	period   int
}

func newLogging(histories []History) *logging {
	var times []int64
	for i := range histories {
		for _, b := range histories[i].Latest() {
			times = append(times, b.Time)
		}
	}
	l := &logging{sources: map[source]*showings{}}
	slices.Sort(times)
	for i := 1; i < periods; i++ {
		l.cuts = append(l.cuts, times[i*len(times)/periods])
	}
	for i := range histories {
		for _, b := range histories[i].Latest() {
			from := source{b.Director, l.period(&b)}
			if l.sources[from] == nil {
				l.sources[from] = &showings{shown: map[quest.ID]float64{}}
			}
			counts := l.sources[from]
			counts.boards++
			for _, o := range b.Offers {
				counts.shown[o.Quest]++
			}
		}
	}
	return l
}

func (l *logging) period(b *Board) int {
	period, _ := slices.BinarySearch(l.cuts, b.Time)
	return period
}
