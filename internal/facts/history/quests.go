package history

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/quest"
)

// written is a board as the pages so far have it, and the page that has it.
type written struct {
	page  int
	board quest.Board
}

func isPrefetched(board *Event) bool {
	return strings.Contains(board.Extra, `"prefetched"`) && gjson.Get(board.Extra, "prefetched").Type == gjson.True
}

// queue holds a quest event for the end of the page.
func (f *Folder) queue(e *Event, d *events.Event) {
	q := quest.FromEvent(d)
	q.Key, q.Time, q.Session = e.Key(), e.Time, e.session
	if q.Director != "" && q.Propensity > 0 {
		f.drawn = e.Time
	}
	f.quests = append(f.quests, q)
}

// settleQuests applies the page's quest events, and records what they changed. An
// earlier page is never altered: this one takes back what no longer holds of it.
func (f *Folder) settleQuests() {
	changes := f.ledger.Apply(f.quests)
	f.quests = f.quests[:0]

	var before, after []Tally
	for _, b := range changes.Boards {
		before, after = before[:0], appendBoard(after[:0], b)
		if old, ok := f.written[b]; ok {
			f.page.Replaces = append(f.page.Replaces, BoardRow{old.page, b.Key})
			before = appendBoard(before, &old.board)
		}
		f.tallyDifference(before, after)
		f.remember(b, f.page.Number)
		if b.Status == quest.Seen {
			for i := range b.Offers {
				f.page.Offers = append(f.page.Offers, Offer{&b.Offers[i], b, i + 1})
			}
		}
	}
	for _, s := range changes.Strays {
		t := Tally{Kind: KindStray, Since: s.Time, Time: s.Time, Session: sessionKey(s.Session), Value: 1}
		switch fresh := s.Time >= f.page.First; {
		case fresh && !s.Matched:
			f.tally(t)
		case !fresh && s.Matched:
			t.Value = -1
			f.tally(t)
		}
	}
}

func (f *Folder) remember(b *quest.Board, page int) {
	copied := *b
	copied.Offers = slices.Clone(b.Offers)
	f.written[b] = written{page, copied}
}

func (f *Folder) tallyDifference(before, after []Tally) {
	for _, t := range after {
		if i := slices.Index(before, t); i >= 0 {
			before = slices.Delete(before, i, i+1)
		} else {
			f.tally(t)
		}
	}
	for _, t := range before {
		t.Value, t.Quest = -1, 0
		f.tally(t)
	}
}

var endings = map[quest.Fate]Kind{quest.FateSubmitted: KindSubmitted, quest.FateAbandoned: KindAbandoned, quest.FateExpired: KindExpired}

// appendBoard appends the tallies of a board as it stands.
func appendBoard(tallies []Tally, b *quest.Board) []Tally {
	if b.Status != quest.Seen {
		return tallies
	}
	session := sessionKey(b.Session)
	add := func(kind Kind, name quest.Type, time int64, hash uint64) {
		tallies = append(tallies, Tally{Kind: kind, Name: string(name), Since: b.Time, Time: max(b.Time, time), Session: session, Value: 1, Quest: hash})
	}
	add(KindBoard, "", b.Time, 0)
	for _, o := range b.Offers {
		add(KindShown, o.Type, b.Time, xxhash.Sum64String(string(o.Quest)))
		if o.Fate.Accepted() {
			add(KindAccepted, o.Type, o.AcceptedAt, 0)
		}
		if o.Fate.Ended() {
			add(endings[o.Fate], o.Type, o.EndedAt, 0)
		}
	}
	return tallies
}
