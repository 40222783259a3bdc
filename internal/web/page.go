package web

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/display"
)

// page is all that one screen shows.
type page struct {
	// Section is the path of the page's entry in the navigation.
	Section string
	// Kicker says what kind of thing the Title names.
	Kicker, Title, Lead string
	// Fields are always in view, and Options behind a disclosure. They make one form.
	Fields, Options []field
	Links           []anchor
	Panels          []*panel
	// Every, unless zero, is how often the page asks for itself again.
	Every time.Duration
	// File is set on a page that stands alone, with no server behind it.
	File bool
	// Waiting has the browser load the page again shortly, as what it lacks is on its way.
	Waiting bool

	// Visitor is who asked. The navigation has the pages that they may open.
	Visitor httpapi.Caller

	// status is the HTTP status, or 0 for 200.
	status int
	// redirect, if set, is the address to go to in place of this page.
	redirect string
	// scripts are those that it needs besides baseScripts.
	scripts []string
}

// add appends the panels that are not nil.
func (p *page) add(panels ...*panel) *page {
	for _, panel := range panels {
		if panel != nil {
			p.Panels = append(p.Panels, panel)
		}
	}
	return p
}

// all yields every panel, views included.
func (p *page) all() iter.Seq[*panel] {
	return func(yield func(*panel) bool) {
		for _, outer := range p.Panels {
			for _, panel := range slices.Concat([]*panel{outer}, outer.Views) {
				if !yield(panel) {
					return
				}
			}
		}
	}
}

// HasSQL reports whether any of its tables has.
func (p *page) HasSQL() bool {
	return slices.ContainsFunc(slices.Collect(p.all()), func(p *panel) bool { return p.Table != nil && p.Table.SQL != "" })
}

// Scripts lists the page's scripts, in the order to run them.
func (p *page) Scripts() []string {
	if p.Every > 0 {
		return slices.Concat(baseScripts, p.scripts, []string{"morphdom.min.js", "live.js"})
	}
	return slices.Concat(baseScripts, p.scripts)
}

// Sections lists the pages that the visitor may open.
func (p *page) Sections() []anchor {
	return slices.DeleteFunc(slices.Clone(sections), func(a anchor) bool {
		return !p.Visitor.Role.May("GET /" + strings.Replace(a.URL, "./", "experiments", 1)) // the overview is for those who may see figures
	})
}

// Asks reports whether any of the Fields can be seen.
func (p *page) Asks() bool {
	return slices.ContainsFunc(p.Fields, func(f field) bool { return f.Type != "hidden" })
}

// OptionsSet reports whether any option differs from its default.
func (p *page) OptionsSet() bool {
	return slices.ContainsFunc(p.Options, func(f field) bool { return f.Value != "" })
}

// field is one control of a page's form: a choice if it has Choices, and else an input of some Type.
type field struct {
	Name, Label, Value string
	Type, Hint         string
	Choices            []choice
}

// Offered is the field's Choices, and its Value if that is none of them, so that a form never loses what was asked for.
func (f field) Offered() []choice {
	if slices.ContainsFunc(f.Choices, func(c choice) bool { return c.Value == f.Value }) {
		return f.Choices
	}
	return append(slices.Clone(f.Choices), choice{f.Value, display.Shorten(f.Value, 60)})
}

func hidden(name, value string) field { return field{Name: name, Type: "hidden", Value: value} }

// picker offers some values, after one that stands for none of them.
func picker(name, label, value, none string, values []string) field {
	return field{Name: name, Label: label, Value: value, Choices: append([]choice{{"", none}}, choices(values...)...)}
}

type choice struct{ Value, Label string }

// choices offers each value under its own name.
func choices(values ...string) []choice {
	list := make([]choice, len(values))
	for i, value := range values {
		list[i] = choice{value, value}
	}
	return list
}

type anchor struct{ Label, URL string }

// width is how much of a row a panel takes on a wide screen. The zero value is all of it.
type width string

const (
	third     width = "third"
	half      width = "half"
	twoThirds width = "two-thirds"
)

// panel is one card. It shows whichever of its contents are set.
type panel struct {
	// ID is unique in its page and holds no user's text. It names the CSV file.
	ID          string
	Title, Note string
	Width       width

	// Failure stands in place of content that could not be loaded, and Empty of content that there is none of yet.
	Failure, Empty string
	// Advice says what to do about a Failure.
	Advice string
	Code   string

	Tiles     []tile
	Verdict   *verdict
	Points    []display.Point
	Key       []string
	Charts    []*display.Chart
	Boards    []pastBoard
	Play      *play
	Map       *drawnMap
	Table     *display.Table
	Question  *question
	Editor    *editor
	Actions   []action
	Revisions []pastRevision
	Links     []anchor
	// Views are alternatives, of which the visitor picks one by its title.
	Views []*panel

	// Unfolded keeps the table in view under a chart.
	Unfolded bool
	// InFile is set on a page that may be read with no scripts, and so must start with nothing hidden.
	InFile bool
	// Download is the address of Table's CSV, on a page that has a server.
	Download string
}

// FileName is the name of the panel's CSV file.
func (p *panel) FileName() string { return p.ID + ".csv" }

// Folded reports whether the table repeats what the panel already shows, and so starts out closed.
func (p *panel) Folded() bool {
	return !p.Unfolded && (p.Charts != nil || p.Boards != nil || p.Map != nil)
}

// tile is one headline figure.
type tile struct {
	Label, Value, Detail string
	Tone                 display.Tone
}

type verdict struct {
	Tone    display.Tone
	Summary string
}

// sideBySide shares a row between two panels, unless one is missing.
func sideBySide(left, right *panel) []*panel {
	if left != nil && right != nil {
		left.Width, right.Width = half, half
	}
	return []*panel{left, right}
}
