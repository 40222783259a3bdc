package ui

import (
	"cmp"

	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/quest"
)

// PlayForm is the job board's form.
type PlayForm struct {
	// Action is the address that it is posted to.
	Action string
	// Starts offers a new player for each variant, until there is a player.
	Starts []StartButton
	// Proposal is the id of the board on show, if one is. Until says when a board that stands will be drawn again.
	Proposal, Until string
	Cards, Held     []Card
	// Holding counts the quests held from this board, up to Limit.
	Holding, Limit int
}

// StartButton is a button that begins play in a variant. About says how its director chooses.
type StartButton struct{ Variant, Director, About string }

// PastBoard is a board as the page shows it.
type PastBoard struct {
	Number uint64
	Time   string
	// About has a sentence on who drew it, and one on each thing that its request said.
	About []string
	Cards []Card
}

// Card is a quest on a board.
type Card struct {
	Quest, Title, Type string
	Swatch             int
	// Lines are some sentences about it, and Fate what came of it.
	Lines []string
	Fate  string
	Tone  display.Tone
}

// QuestTitle falls back on the id for a quest that has no title.
func QuestTitle(catalog *bandit.Catalog, id string) string {
	if catalog == nil {
		return id
	}
	q, _ := catalog.Quest(quest.ID(id))
	return cmp.Or(q.Title, id)
}
