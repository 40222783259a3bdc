package api

import (
	"time"

	"github.com/questlog/questlog/person"
)

// BoardRequest is the body of POST /v1/proposals.
type BoardRequest struct {
	Player  Name `json:"player"`
	Session Name `json:"session,omitempty"`
	// ID makes a retry get the same board, logged once. It becomes the board's proposal id.
	ID      Name           `json:"id,omitempty"`
	Context person.Context `json:"context,omitempty"`
	// Board names one of the config's boards. It is empty for the default one.
	Board Name `json:"board,omitempty"`
	// Goals are the reward items that the player is after.
	Goals []Name `json:"goals,omitempty"`
	// Prefetch asks for a board that counts only once a board_view event says that it was opened.
	Prefetch bool `json:"prefetch,omitempty"`
	// Eligible, unless nil, lists the only quests that may be shown.
	Eligible []Name `json:"eligible,omitzero"`
	Exclude  []Name `json:"exclude,omitempty"`
	// Active, unless nil, is the game's own word on what the player holds.
	Active []Name `json:"active,omitzero"`
}

// Board is the answer to POST /v1/proposals. Experiment and Variant are empty for a player in none.
type Board struct {
	Proposal   string  `json:"proposal"`
	Board      string  `json:"board"`
	Quests     []Quest `json:"quests"`
	Experiment string  `json:"experiment"`
	Variant    string  `json:"variant"`
	Director   string  `json:"director"`
	// Propensity is the chance that the board had of showing this mix of types.
	Propensity float64 `json:"propensity"`
	// RefreshesAt is, for a board with a refresh, when a request stops getting this one.
	RefreshesAt time.Time `json:"refreshes_at,omitzero"`
}

// Quest is one quest on a Board.
type Quest struct {
	ID      string            `json:"id"`
	Type    string            `json:"type"`
	Title   string            `json:"title"`
	Tags    map[string]string `json:"tags"`
	Rewards []Reward          `json:"rewards"`
	Data    map[string]string `json:"data"`
	// Propensity is the chance that it had of being on the board.
	Propensity float64 `json:"propensity"`
}

// Reward is something that a quest pays. Amount is 0 if the catalog gives none.
type Reward struct {
	Item   string  `json:"item"`
	Amount float64 `json:"amount,omitempty"`
}
