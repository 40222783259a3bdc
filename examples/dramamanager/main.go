// Command dramamanager plays a trained story in the terminal, and gives a hint when the player strays from their goal or seems stuck.
// All that it knows of the story comes from Questlog's forecasts.
//
//	go run ./examples/dramamanager -story lighthouse
package main

import (
	"bufio"
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/client"
)

// A hint is given to a player whose chance of finishing is under atRisk, if it would raise that by worthSaying.
const (
	atRisk      = 0.8
	worthSaying = 0.05
)

// A player is taken to be after a goal that has this chance.
const likelyGoal = 0.4

// manager follows one playthrough.
type manager struct {
	questlog *client.Conn
	story    string
	request  api.ForecastRequest
	goal     string // what the player seemed to be after at the last look, or ""
	missed   string // the same, if they then took a step that was not towards it
}

func finishing(o api.Outlook) float64 { return 1 - o.Quit - o.Unfinished }

// hint points to a choice, and perhaps to the goal that it leads to.
type hint struct {
	api.ChoiceForecast
	goal string
}

// look returns the forecast, and a hint if one is called for.
func (m *manager) look(ctx context.Context) (f api.Forecast, h *hint, err error) {
	if f, err = m.questlog.Forecast(ctx, m.story, m.request); err != nil || len(f.Choices) == 0 {
		return f, nil, err
	}
	m.goal = ""
	for _, goal := range slices.Sorted(maps.Keys(f.Goals)) {
		if f.Goals[goal] >= max(likelyGoal, f.Goals[m.goal]) {
			m.goal = goal
		}
	}
	if i := slices.IndexFunc(f.Choices, func(c api.ChoiceForecast) bool { return slices.Contains(c.Towards, m.missed) }); i >= 0 {
		return f, &hint{f.Choices[i], m.missed}, nil
	}
	unaided := 0.0
	for _, c := range f.Choices {
		unaided += c.Probability * finishing(c.Outlook)
	}
	best := slices.MaxFunc(f.Choices, func(a, b api.ChoiceForecast) int { return cmp.Compare(finishing(a.Outlook), finishing(b.Outlook)) })
	if unaided < atRisk && finishing(best.Outlook) > unaided+worthSaying {
		h = &hint{ChoiceForecast: best}
	}
	return f, h, nil
}

func (m *manager) take(c api.ChoiceForecast) {
	if m.missed = m.goal; slices.Contains(c.Towards, m.goal) {
		m.missed = ""
	}
	m.request.Actions = append(m.request.Actions, api.StoryAction{Verb: c.Verb, Args: c.Args, Index: &c.Index})
}

func words(c api.ChoiceForecast) string {
	return strings.TrimPrefix(c.Verb+" "+strings.Join(c.Args, " "), "choose ")
}

func main() {
	url := flag.String("url", "http://127.0.0.1:8080", "Where Questlog listens. A key is read from QUESTLOG_GAME_KEY.")
	story := flag.String("story", "lighthouse", "The id of a trained story.")
	player := flag.String("player", "local", "Who is playing.")
	flag.Parse()
	m := &manager{questlog: client.Dial(*url, os.Getenv("QUESTLOG_GAME_KEY")), story: *story, request: api.ForecastRequest{Player: api.Name(*player)}}
	for typed := bufio.NewScanner(os.Stdin); ; {
		f, hint, err := m.look(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("\n%s (%.0f%% finish from here)\n", f.Place, 100*finishing(f.Outlook))
		for _, c := range f.Choices {
			fmt.Printf("  %d. %s\n", c.Index+1, words(c))
		}
		if hint != nil && hint.goal != "" {
			fmt.Printf("If it is %s that you are after, try this: %s\n", hint.goal, words(hint.ChoiceForecast))
		} else if hint != nil {
			fmt.Printf("Something tells you to try this: %s\n", words(hint.ChoiceForecast))
		}
		if len(f.Choices) == 0 || !typed.Scan() {
			return
		}
		if n, err := strconv.Atoi(strings.TrimSpace(typed.Text())); err == nil && n >= 1 && n <= len(f.Choices) {
			m.take(f.Choices[n-1])
		}
	}
}
