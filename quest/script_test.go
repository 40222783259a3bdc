package quest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

const (
	second = 1000
	hour   = 3600 * second
)

// script reads events parted by semicolons, a second apart unless one starts with @SECOND.
// A quest is a letter, and "-" is no proposal.
//
//	board A xy [daily] [holds:xz]    our board; "prefetch" and "own" likewise
//	view A; accept A x; submit x; abandon x; expire x
func script(text string) []Event {
	var events []Event
	var now int64
	for line := range strings.SplitSeq(text, ";") {
		words := strings.Fields(line)
		now += second
		if at, ok := strings.CutPrefix(words[0], "@"); ok {
			seconds, _ := strconv.ParseInt(at, 10, 64)
			now, words = seconds*second, words[1:]
		}
		e := Event{Key: uint64(len(events)), Time: now, Proposal: ProposalID(strings.Trim(words[1], "-"))}
		switch words[0] {
		case "board", "prefetch", "own":
			e.Kind, e.Prefetched = Proposed, words[0] == "prefetch"
			if words[0] != "own" {
				e.Director, e.Propensity = "random", 0.5
			}
			for _, q := range letters(words[2]) {
				e.Shown = append(e.Shown, Shown{Quest: q, Type: "any"})
			}
			for _, word := range words[3:] {
				if held, ok := strings.CutPrefix(word, "holds:"); ok {
					e.Held = letters(held)
				} else {
					e.Board = word
				}
			}
		case "view":
			e.Kind = Viewed
		case "accept":
			e.Kind, e.Quest = Accepted, ID(words[2])
		default:
			e.Kind = map[string]Kind{"submit": Submitted, "abandon": Abandoned, "expire": Expired}[words[0]]
			e.Proposal, e.Quest = "", ID(words[1])
		}
		events = append(events, e)
	}
	return events
}

func letters(s string) []ID {
	ids := []ID{}
	for _, q := range s {
		ids = append(ids, ID(q))
	}
	return ids
}

// summary gives the fates on each board that was seen, then what is held and how many accepts are strays.
func summary(boards []*Board, held []Hold, strays []*Stray) string {
	var parts []string
	for _, b := range boards {
		if b.Status != Seen {
			continue
		}
		var fates []string
		for _, o := range b.Offers {
			fates = append(fates, fmt.Sprint(o.Quest, ":", o.Fate))
		}
		parts = append(parts, strings.Join(fates, " "))
	}
	line := strings.Join(parts, ", ") + " | holds "
	for _, h := range held {
		line += string(h.Quest)
	}
	if len(strays) > 0 {
		line += fmt.Sprintf(" | %d stray", len(strays))
	}
	return strings.TrimSpace(line)
}

// chaos returns n events in order of time, which follow no rule: times tie, ids are
// reused, and quests end that never began.
func chaos(n int, rng *rand.Rand) []Event {
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	var lines []string
	now := 0
	for range n {
		now += []int{0, 0, 1, 5, 7200}[rng.IntN(5)]
		id, q := fmt.Sprint("b", max(len(lines)/4+2-rng.IntN(6), 0)), pick("x", "y", "z", "v", "w")
		board := fmt.Sprint(id, " ", pick("xy", "zx", "y", "vzw"), pick("", "", "", " daily"), pick("", "", "", "", " holds:", " holds:x"))
		lines = append(lines, fmt.Sprintf("@%d %s", now, pick(
			"board "+board, "board "+board, pick("prefetch ", "own ")+board, "view "+id,
			"accept "+id+" "+q, "accept "+pick(id, "-")+" "+q, pick("submit ", "abandon ", "expire ")+q)))
	}
	return script(strings.Join(lines, ";"))
}

func shuffled(events []Event, rng *rand.Rand) []Event {
	events = slices.Clone(events)
	rng.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return events
}

// rows is a table in which a later version of a board or a stray replaces the earlier.
type rows map[uint64]string

func (r rows) write(c Changes) {
	for _, b := range c.Boards {
		r[b.Key] = fmt.Sprint(*b)
	}
	for _, s := range c.Strays {
		r[s.Key] = fmt.Sprint("stray ", s.Quest)
	}
	for _, s := range c.Strays {
		if s.Matched {
			delete(r, s.Key)
		}
	}
}

func (r rows) equal(other rows) bool { return maps.Equal(r, other) }
