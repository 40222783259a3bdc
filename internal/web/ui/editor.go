package ui

import (
	"strconv"

	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/internal/web/form"
)

// Editor is the form of the Edit page.
type Editor struct {
	// Hidden says what is being edited, and from which revision.
	Hidden []Field
	// Name asks for that of a new item.
	Name *form.Field
	*form.Form
	Review *Review
	Reason string
	// Remove labels the button that removes the item, if it can be.
	Remove string
	// Plans is set if the page sizes an experiment as its form is filled in.
	Plans  bool
	Cancel string
}

// Review is a change that is ready to be saved.
type Review struct {
	// Notice says why it is being shown again.
	Notice  string
	Changes []Change
	// Digest stands for the changes, so that none is saved unseen.
	Digest string
}

// Change is a change to one item, with who it affects.
type Change struct {
	Title       string
	Differences []config.Difference
	Effects     []string
}

// PastRevision is one entry of the History page.
type PastRevision struct {
	Number               int
	Time, Author, Reason string
	Changes              []Change
	Links                []Anchor
}

// Action is a small form that posts a few of an item's fields to the page that edits it.
type Action struct {
	Fields []Field
	Button string
}

// NewAction returns an action on one item of the config in force.
func NewAction(cfg *config.Config, key config.Key, button string, fields ...Field) Action {
	return Action{append([]Field{Hidden("item", string(key)), Hidden("seen", strconv.Itoa(cfg.Revision.Number))}, fields...), button}
}
