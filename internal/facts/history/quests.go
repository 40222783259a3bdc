package history

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts/packed"
	"github.com/questlog/questlog/metric"
	"github.com/questlog/questlog/quest"
)

// written is a board as the pages so far have it, and the row that has it.
type written struct {
	row   BoardRow
	board quest.Board
}

// queue holds a quest event for the end of the page.
func (f *Folder) queue(e *Event, d *events.Event) {
	q := quest.FromEvent(d)
	// A key only orders the events of an instant here. A hash of the id would order them otherwise once they are sealed.
	q.Key, q.Time, q.Session = uint64(e.rank), e.Time, e.session
	if q.Director != "" && q.Propensity > 0 {
		f.drawn = e.Time
	}
	f.quests = append(f.quests, q)
}

// applyQuests applies the page's quest events, and records what they changed. An
// earlier page is never altered: this one takes back what no longer holds of it.
func (f *Folder) applyQuests() {
	changes := f.ledger.Apply(f.quests)
	f.quests = f.quests[:0]
	clear(f.fates)

	var before, after []packed.Contribution
	for place, b := range changes.Boards {
		before, after = before[:0], appendBoard(after[:0], b)
		if old, ok := f.written[b]; ok {
			f.page.Replaces = append(f.page.Replaces, old.row)
			before = appendBoard(before, &old.board)
			f.countFates(&old.board, -1)
		}
		f.countFates(b, 1)
		f.addDifference(before, after)
		f.remember(b, BoardRow{f.page.Number, place})
		if b.Status == quest.Seen {
			f.page.Boards = append(f.page.Boards, SeenBoard{b, place})
		}
	}
	for _, s := range changes.Strays {
		t := packed.Contribution{What: metric.Unmatched, Since: s.Time, Time: s.Time, Session: SessionKey(s.Session), Value: 1}
		switch fresh := s.Time >= f.page.First; {
		case fresh && !s.Matched:
			f.weeks.ofQuests = append(f.weeks.ofQuests, t)
		case !fresh && s.Matched:
			t.Value = -1
			f.weeks.ofQuests = append(f.weeks.ofQuests, t)
		}
	}
}

// A FateCount is how many offers of a quest on one board came to one fate, and when the last was.
type FateCount struct {
	FateKey
	Offers int
	Last   int64
}

// A FateKey is what a FateCount is of.
type FateKey struct {
	Quest quest.ID
	Type  quest.Type
	Board string
	Fate  quest.Fate
}

// countFates adds a board's offers to the page's Fates, or with -1 takes them back.
func (f *Folder) countFates(b *quest.Board, sign int) {
	if f.fates == nil {
		f.fates = map[FateKey]int{}
	}
	for i := 0; i < len(b.Offers) && b.Status == quest.Seen; i++ {
		key := FateKey{b.Offers[i].Quest, b.Offers[i].Type, b.Name, b.Offers[i].Fate}
		place, known := f.fates[key]
		if !known {
			place, f.fates[key] = len(f.page.Fates), len(f.page.Fates)
			f.page.Fates = append(f.page.Fates, FateCount{FateKey: key, Last: b.Time})
		}
		count := &f.page.Fates[place]
		count.Offers, count.Last = count.Offers+sign, max(count.Last, b.Time)
	}
}

func (f *Folder) remember(b *quest.Board, row BoardRow) {
	copied := *b
	copied.Offers = slices.Clone(b.Offers)
	f.written[b] = written{row, copied}
}

func (f *Folder) addDifference(before, after []packed.Contribution) {
	for _, t := range after {
		if i := slices.Index(before, t); i >= 0 {
			before = slices.Delete(before, i, i+1)
		} else {
			f.weeks.ofQuests = append(f.weeks.ofQuests, t)
		}
	}
	for _, t := range before {
		t.Value, t.Quest = -1, 0
		f.weeks.ofQuests = append(f.weeks.ofQuests, t)
	}
}

var endings = map[quest.Fate]metric.Counted{quest.FateSubmitted: metric.Submitted, quest.FateAbandoned: metric.Abandoned, quest.FateExpired: metric.Expired}

// appendBoard appends the contributions of a board as it stands.
func appendBoard(all []packed.Contribution, b *quest.Board) []packed.Contribution {
	if b.Status != quest.Seen {
		return all
	}
	session := SessionKey(b.Session)
	add := func(what metric.Counted, name quest.Type, time int64, hash uint32) {
		all = append(all, packed.Contribution{What: what, Name: string(name), Since: b.Time, Time: max(b.Time, time), Session: session, Value: 1, Quest: hash})
	}
	add(metric.Board, "", b.Time, 0)
	for _, o := range b.Offers {
		add(metric.Shown, o.Type, b.Time, uint32(xxhash.Sum64String(string(o.Quest))))
		if o.Fate.Accepted() {
			add(metric.Accepted, o.Type, o.AcceptedAt, 0)
		}
		if o.Fate.Ended() {
			add(endings[o.Fate], o.Type, o.EndedAt, 0)
		}
	}
	return all
}
