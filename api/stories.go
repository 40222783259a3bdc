package api

import (
	"encoding/json"
)

// ForecastRequest is the body of POST /v1/stories/{id}/forecast.
type ForecastRequest struct {
	// Player, if given, lets their finished playthroughs tell which style they are.
	Player Name `json:"player,omitempty"`
	// Actions is the playthrough so far, in order.
	Actions []StoryAction `json:"actions"`
	// StoryScene is what the player is looking at now. An ink or Twine story may need it.
	StoryScene
}

// StoryScene has the fields of a story_action event that say where a choice is made.
type StoryScene struct {
	At        string         `json:"at,omitempty"`
	Offered   []string       `json:"offered,omitempty"`
	Variables map[string]any `json:"variables,omitempty"`
	Seed      *int64         `json:"seed,omitempty"`
	Flow      string         `json:"flow,omitempty"`
}

// StoryAction has the fields of a story_action event. Without a verb, it is a choice
// that its one argument or its index names, or a world's whole command as one argument.
type StoryAction struct {
	Verb  string   `json:"verb,omitempty"`
	Args  []string `json:"args,omitempty"`
	Index *int     `json:"index,omitempty"`
	StoryScene
}

// UnmarshalJSON also takes text, as the one argument, and a number, as the index.
func (a *StoryAction) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '{':
		type fields StoryAction
		return json.Unmarshal(data, (*fields)(a))
	case '"':
		a.Args = []string{""}
		return json.Unmarshal(data, &a.Args[0])
	}
	return json.Unmarshal(data, &a.Index)
}

// Forecast is the answer to POST /v1/stories/{id}/forecast.
type Forecast struct {
	Story        string `json:"story"`
	StoryVersion string `json:"story_version"`
	Place        string `json:"place"`
	// QuitNow is the chance of quitting before another action.
	QuitNow float64 `json:"quit_now"`
	Outlook
	// Choices is all that can be done next, in the story's order.
	Choices []ChoiceForecast `json:"choices"`
	// Styles is the chance of each model being this player's.
	Styles map[string]float64 `json:"styles"`
	// Goals is the chance that the player is after each plot point or ending. It is empty if the model has no goals.
	Goals map[string]float64 `json:"goals"`
	// Runs is the number of sampled runs behind each choice's outlook, or 0 if those are exact.
	Runs     int      `json:"runs"`
	Warnings []string `json:"warnings"`
}

// Outlook is how a playthrough will end. Its chances add up to 1.
type Outlook struct {
	Endings map[string]float64 `json:"endings"`
	// Quit is stopping short of an ending, sooner or later.
	Quit float64 `json:"quit"`
	// Unfinished is playing on and on without either.
	Unfinished float64 `json:"unfinished"`
}

// ChoiceForecast is an action's chance of being the next, if there is a next, and the outlook if it is.
type ChoiceForecast struct {
	Index       int      `json:"index"`
	Verb        string   `json:"verb"`
	Args        []string `json:"args"`
	Probability float64  `json:"probability"`
	// Towards lists the goals that it is a step towards.
	Towards []string `json:"towards,omitempty"`
	Outlook
}
