package adminapi

import (
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/bandit/model"
)

// Qualities is the answer to GET /v1/quests: what has been learned of each quest that the catalog can show.
type Qualities struct {
	Goal   Goal      `json:"goal"`
	Quests []Quality `json:"quests"`
}

// Goal is what adaptive aims at, and how much is known of it.
type Goal struct {
	Name          string `json:"name"`
	LowerIsBetter bool   `json:"lower_is_better"`
	// Boards is how many the effects were learned from.
	Boards int `json:"boards"`
	// Steering is set if the effects are clear enough for adaptive to go by. Otherwise it aims at quests finished, and Why says why.
	Steering bool   `json:"steering"`
	Why      string `json:"why,omitempty"`
}

// Quality is what has been learned of one quest.
type Quality struct {
	model.Quality
	// Effect is what taking it on does to the goal, whether it is then finished or not, or nil if that is not known.
	Effect *goal.Interval `json:"effect"`
	// AgainstUsual is how far that is above the effect of the catalog's average quest.
	AgainstUsual *goal.Interval `json:"against_usual"`
}
