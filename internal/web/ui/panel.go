package ui

import (
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/irl/storymap"
)

// Width is how much of a row a panel takes on a wide screen. The zero value is all of it.
type Width string

const (
	Third     Width = "third"
	Half      Width = "half"
	TwoThirds Width = "two-thirds"
)

// Panel is one card. It shows whichever of its contents are set.
type Panel struct {
	// ID is unique in its page and holds no user's text. It names the CSV file.
	ID          string
	Title, Note string
	Width       Width

	// Failure stands in place of content that could not be loaded, and Empty of content that there is none of yet.
	Failure, Empty string
	// Advice says what to do about a Failure.
	Advice string
	Code   string

	Tiles     []Tile
	Verdict   *Verdict
	Points    []display.Point
	Key       []string
	Charts    []*display.Chart
	Boards    []PastBoard
	Play      *PlayForm
	Map       *DrawnMap
	Table     *display.Table
	Question  *Question
	Editor    *Editor
	Actions   []Action
	Revisions []PastRevision
	Links     []Anchor
	// Views are alternatives, of which the visitor picks one by its title.
	Views []*Panel

	// Unfolded keeps the table in view under a chart.
	Unfolded bool
	// InFile is set on a page that may be read with no scripts, and so must start with nothing hidden.
	InFile bool
	// Download is the address of Table's CSV, on a page that has a server.
	Download string
}

// FileName is the name of the panel's CSV file.
func (p *Panel) FileName() string { return p.ID + ".csv" }

// Folded reports whether the table repeats what the panel already shows, and so starts out closed.
func (p *Panel) Folded() bool {
	return !p.Unfolded && (p.Charts != nil || p.Boards != nil || p.Map != nil)
}

// Tile is one headline figure.
type Tile struct {
	Label, Value, Detail string
	Tone                 display.Tone
}

// Verdict is a panel's conclusion, in one sentence.
type Verdict struct {
	Tone    display.Tone
	Summary string
}

// SideBySide shares a row between two panels, unless one is missing.
func SideBySide(left, right *Panel) []*Panel {
	if left != nil && right != nil {
		left.Width, right.Width = Half, Half
	}
	return []*Panel{left, right}
}

// DrawnMap is what static/storymap.js lays out.
type DrawnMap struct {
	Passages []storymap.Passage `json:"passages"`
	Links    []storymap.Link    `json:"links"`
	Traces   int                `json:"traces"`
}
