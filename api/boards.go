package api

import "github.com/questlog/questlog/person"

// BoardRequest is the body of POST /v1/proposals.
type BoardRequest struct {
	Player  Name `json:"player"`
	Session Name `json:"session,omitempty"`
	// ID makes a retry get the same board, logged once. It becomes the board's proposal id.
	ID      Name           `json:"id,omitempty"`
	Context person.Context `json:"context,omitempty"`
	// Eligible, unless nil, lists the only quests that may be shown.
	Eligible []Name `json:"eligible,omitzero"`
	Exclude  []Name `json:"exclude,omitempty"`
	// Active, unless nil, is the game's own word on what the player holds.
	Active []Name `json:"active,omitzero"`
}

// Board is the answer to POST /v1/proposals. Experiment and Variant are empty for a player in none.
type Board struct {
	Proposal   string  `json:"proposal"`
	Quests     []Quest `json:"quests"`
	Experiment string  `json:"experiment"`
	Variant    string  `json:"variant"`
	Director   string  `json:"director"`
	Propensity float64 `json:"propensity"`
}

// Quest is one quest on a Board.
type Quest struct {
	ID    string `json:"id"`
	Type  string `json:"type"`
	Title string `json:"title"`
}
