// Package ui says what a page is made of, and renders it as HTML. A panel's table is also what its CSV download holds.
package ui

import (
	"iter"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
)

// Page is all that one screen shows.
type Page struct {
	// Section is the path of the page's entry in the navigation.
	Section string
	// Kicker says what kind of thing the Title names.
	Kicker, Title, Lead string
	// Fields are always in view, and Options behind a disclosure. They make one form.
	Fields, Options []Field
	Links           []Anchor
	Panels          []*Panel
	// Every, unless zero, is how often the page asks for itself again.
	Every time.Duration
	// File is set on a page that stands alone, with no server behind it.
	File bool
	// Waiting has the browser load the page again shortly, as what it lacks is on its way.
	Waiting bool

	// Visitor is who asked. The navigation has the pages that they may open.
	Visitor httpapi.Caller

	// Status is the HTTP status, or 0 for 200.
	Status int
	// Redirect, if set, is the address to go to in place of this page.
	Redirect string
	// ExtraScripts are those that it needs besides baseScripts.
	ExtraScripts []string
}

// Add appends the panels that are not nil.
func (p *Page) Add(panels ...*Panel) *Page {
	for _, panel := range panels {
		if panel != nil {
			p.Panels = append(p.Panels, panel)
		}
	}
	return p
}

// All yields every panel, views included.
func (p *Page) All() iter.Seq[*Panel] {
	return func(yield func(*Panel) bool) {
		for _, outer := range p.Panels {
			for _, panel := range slices.Concat([]*Panel{outer}, outer.Views) {
				if !yield(panel) {
					return
				}
			}
		}
	}
}

// HasSQL reports whether any of its tables shows its SQL.
func (p *Page) HasSQL() bool {
	return slices.ContainsFunc(slices.Collect(p.All()), func(p *Panel) bool { return p.Table != nil && p.Table.SQL != "" })
}

// Scripts lists the page's scripts, in the order to run them.
func (p *Page) Scripts() []string {
	if p.Every > 0 {
		return slices.Concat(baseScripts, p.ExtraScripts, []string{"morphdom.min.js", "live.js"})
	}
	return slices.Concat(baseScripts, p.ExtraScripts)
}

// Sections lists the pages that the visitor may open.
func (p *Page) Sections() []Anchor {
	return slices.DeleteFunc(slices.Clone(sections), func(a Anchor) bool {
		return !p.Visitor.Role.May("GET /" + strings.Replace(a.URL, "./", "experiments", 1)) // the overview is for those who may see figures
	})
}

// Asks reports whether any of the Fields can be seen.
func (p *Page) Asks() bool {
	return slices.ContainsFunc(p.Fields, func(f Field) bool { return f.Type != "hidden" })
}

// OptionsSet reports whether any option differs from its default.
func (p *Page) OptionsSet() bool {
	return slices.ContainsFunc(p.Options, func(f Field) bool { return f.Value != "" })
}

// Anchor is a link.
type Anchor struct{ Label, URL string }

// Link returns the address of a page, with parameters given as names and values. Empty ones are left out.
func Link(path string, parameters ...string) string {
	query := url.Values{}
	for i := 0; i < len(parameters); i += 2 {
		if parameters[i+1] != "" {
			query.Set(parameters[i], parameters[i+1])
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}
