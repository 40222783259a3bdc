package history

import (
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/quest"
)

// Page is the facts of a run of one person's events.
type Page struct {
	Outline
	// Checkpoint is the state of the fold before its first event.
	Checkpoint []byte

	// Weeks has all that the page adds to any metric.
	Weeks []WeekRow

	// Boards are those that were shown or changed in this page, and Replaces lists their earlier rows.
	Boards   []SeenBoard
	Replaces []BoardRow
	// Fates adds up their offers, less those that they replace.
	Fates     []FateCount
	Stretches []Stretch
	Remarks   []Remark
	Exposures []Exposure
}

// Outline is what it takes to tell which pages new events change.
type Outline struct {
	Number, Events int
	// First and Last are the times of its first and last events.
	First, Last int64
	// OpenUntil is the time up to which a new event can change it.
	OpenUntil int64
	// FirstSent is the earliest of its times as sent, and LastSent the latest among events with a sent_at.
	FirstSent, LastSent int64
}

// FirstChanged returns the index of the first of a history's pages that new events can change,
// given the earliest of their times as corrected and as sent.
func FirstChanged(pages []Outline, time, sent int64) int {
	for i, p := range pages {
		last := i+1 == len(pages) || pages[i+1].First >= time
		overtaken := p.LastSent >= sent && time-p.Last < longestDelay
		if last || overtaken || p.OpenUntil >= time {
			return i
		}
	}
	return 0
}

// SeenBoard is a board that the player saw.
type SeenBoard struct {
	*quest.Board
	// Place is its place among all the page's boards, seen or not.
	Place int
}

// BoardRow names the offers that one page has for one board.
type BoardRow struct{ Page, Place int }

// Remark is a survey answer, or a piece of feedback.
type Remark struct {
	*Event
	Question, Text string
	Answer         float64
}

// Exposure is an assignment, a row of a table of players, or a game's word on whether it had the answer to its request for assignments.
type Exposure struct {
	*Event
	Experiment, Variant string
	SessionKey          uint32
	// Source and FromGame say on whose word an assignment rests.
	Source   experiment.Source
	FromGame bool
	// Numbers are an assignment's weights, or a row's metrics.
	Numbers []events.Number
	Context person.Context
	// Traits are as they were known at that moment.
	Traits []events.Number
	// SeenBefore is set if the person has an earlier event.
	SeenBefore bool
}

// open starts an empty page in the memory of the last.
func (f *Folder) open(number int, first int64) {
	p := &f.page
	*p = Page{
		Outline: Outline{Number: number, First: first, FirstSent: -never, LastSent: never},
		Weeks:   p.Weeks[:0], Boards: p.Boards[:0], Replaces: p.Replaces[:0], Fates: p.Fates[:0],
		Stretches: p.Stretches[:0], Remarks: p.Remarks[:0], Exposures: p.Exposures[:0],
	}
	if p.OpenUntil = first; number > 0 {
		p.Checkpoint = f.checkpoint()
	}
	f.drawn = never
}

func (p *Page) note(e *Event) {
	p.Events, p.Last, p.FirstSent = p.Events+1, e.Time, min(p.FirstSent, e.Sent)
	p.keepOpen(e.Time)
	if e.stamped {
		p.LastSent = max(p.LastSent, e.Sent)
	}
}

// keepOpen records that the page depends on what happens up to some time.
func (p *Page) keepOpen(until int64) { p.OpenUntil = max(p.OpenUntil, until) }
