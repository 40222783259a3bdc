// Package adminapi has the bodies of the routes that a game never calls. They are apart from
// package api so that a game need not compile the director or the config.
package adminapi

import (
	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/quest"
)

// Player is the answer to GET /v1/players/{id}. It is of the person, under all their ids.
type Player struct {
	Player string `json:"player"`
	// IDs has the account first, then its guests.
	IDs []string `json:"ids"`
	// Experiment and Variant are those that the player's next board would name, or
	// else their latest assignment. They are empty if there is none.
	Experiment string `json:"experiment"`
	Variant    string `json:"variant"`
	// Assignments has every experiment of the config, as for a request with no context that enrols nobody.
	Assignments map[string]api.Assignment `json:"assignments"`
	// Director would choose the next board.
	Director string `json:"director"`
	Staff    bool   `json:"staff"`
	// Traits are the latest that player_profile events gave.
	Traits   map[string]float64 `json:"traits,omitempty"`
	Boards   int                `json:"boards"`
	Accepted int                `json:"accepted"`
	Active   []quest.ID         `json:"active"`
	// ActiveByBoard is Active, by the name of the board whose limit each quest counts towards.
	ActiveByBoard map[string][]quest.ID `json:"active_by_board"`
	Beliefs       []bandit.Belief       `json:"beliefs"`
}
