// Package bandit chooses the quests on a player's board and learns from what
// the player does with them. It does no I/O.
//
// A [Player] is a pure fold of that player's [Event] values. A [Census] learns from many players' events as they are
// folded, and the [Tally] of each census merges into the population's [Model] of what is accepted and finished. The package
// goal learns what a finish then does for the game. A [Director] reads all three, and a [Catalog], to draw the next [Board].
// Every director learns from every board, whoever chose it.
//
// The names below are all that a game server needs of the packages under this one.
package bandit

import (
	"github.com/questlog/questlog/bandit/catalog"
	"github.com/questlog/questlog/bandit/model"
	"github.com/questlog/questlog/bandit/player"
)

type (
	// Quest is one row of a catalog.
	Quest = catalog.Quest
	// Reward is something that a quest pays.
	Reward = catalog.Reward
	// Catalog is the set of quests that a game has.
	Catalog = catalog.Catalog

	// Player is what the directors know of one player.
	Player = player.Player
	// Event is one thing that happened to one player.
	Event = player.Event

	// Census learns about the population.
	Census = model.Census
	// Tally is what one Census has learned.
	Tally = model.Tally
	// Model is what is known of the population.
	Model = model.Model
	// Belief is what a Model holds about one player and one type of quest.
	Belief = model.Belief
)

// NewCatalog checks quests and makes a catalog of them.
func NewCatalog(quests []Quest) (*Catalog, error) { return catalog.New(quests) }

// NewCensus returns a census that goes on from own, which may be nil, beside the tallies of other players.
func NewCensus(own *Tally, others ...*Tally) *Census { return model.NewCensus(own, others...) }

// NewModel merges tallies, each of different players.
func NewModel(tallies ...*Tally) *Model { return model.New(tallies...) }
