package adminapi

import "github.com/questlog/questlog/bandit"

// Qualities is the answer to GET /v1/quests: what has been learned of each quest that the catalog can show.
type Qualities struct {
	Quests []bandit.Quality `json:"quests"`
}
