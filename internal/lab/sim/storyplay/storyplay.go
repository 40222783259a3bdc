// Package storyplay simulates players of a story. They are scripted, not drawn
// from a learned model: each pursues goals by the shortest route, and strays
// from it out of curiosity or by mistake.
package storyplay

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// maxSteps is where even the most patient player stops.
const maxSteps = 300

// Player is a simulated player. Traits run from 0 to 1.
type Player struct {
	ID string
	// Ending is the ending that the player makes for; with "" they only wander.
	Ending string
	// Familiarity makes wrong turnings rare.
	Familiarity float64
	// Experience makes pointless actions rare.
	Experience float64
	// Explore is the urge to try what is at hand, and to follow side plots.
	Explore float64
	// Persistence keeps a player at a side plot, and at the story.
	Persistence float64
	// MayQuit lets the player leave the story unfinished.
	MayQuit bool
}

// Traits returns the traits as a player_profile event carries them.
func (p Player) Traits() map[string]float64 {
	return map[string]float64{"familiarity": p.Familiarity, "experience": p.Experience, "explore": p.Explore, "persistence": p.Persistence}
}

// Population returns n players, named prefix-1 and on, with uniform traits and the story's endings in turn.
func Population(s *story.Story, prefix string, n int, rng *rand.Rand) []Player {
	trait := func() float64 { return float64(rng.IntN(101)) / 100 }
	players := make([]Player, n)
	for i := range players {
		players[i] = Player{ID: fmt.Sprintf("%s-%d", prefix, i+1), Familiarity: trait(), Experience: trait(), Explore: trait(), Persistence: trait()}
		if len(s.Endings) > 0 {
			players[i].Ending = s.Endings[i%len(s.Endings)]
		}
	}
	return players
}

// Play plays the story once, and returns the steps of a trace with the given id.
func (p Player) Play(s *story.Story, id string, rng *rand.Rand) []trace.Record {
	records, _ := p.Pursue(s, id, rng)
	return records
}

// Pursue is Play, and also says what the player was after at each step, with "" for nothing.
func (p Player) Pursue(s *story.Story, id string, rng *rand.Rand) (records []trace.Record, goals []string) {
	g := game{Player: p, story: s, rng: rng}
	g.state, _ = s.Start("")
	for _, plotPoint := range s.PlotPoints {
		if !slices.Contains(s.Endings, plotPoint.Name) && rng.Float64() < 0.5*p.Explore {
			g.sidePlots = append(g.sidePlots, plotPoint.Name)
		}
	}
	for len(records) < maxSteps {
		action, ok := g.next()
		if !ok {
			break
		}
		records, goals = append(records, record(s, p.ID, id, len(records), g.state, action)), append(goals, g.goal)
		g.state = s.Apply(g.state, action)
		for _, reached := range s.Reached(nil, g.state) {
			g.drop(s.PlotPoints[reached].Name)
		}
		if p.MayQuit && g.chance(0.01*(1-p.Persistence)) {
			break
		}
	}
	return records, goals
}

type game struct {
	Player
	story     *story.Story
	rng       *rand.Rand
	state     story.State
	sidePlots []string
	goal      string
	route     []story.Action // to goal; nil once the player has strayed
}

func (g *game) chance(p float64) bool { return g.rng.Float64() < p }

func (g *game) drop(plotPoint string) {
	g.sidePlots = slices.DeleteFunc(g.sidePlots, func(name string) bool { return name == plotPoint })
	if g.goal == plotPoint {
		g.goal, g.route = "", nil
	}
}

// next returns the player's action, or false if the story has ended or has nothing left for them.
func (g *game) next() (story.Action, bool) {
	var pointless, turnings, novelties []story.Action
	all := g.story.Actions(g.state)
	for _, action := range all {
		switch after := g.story.Apply(g.state, action); {
		case g.story.Ending(after) != "":
		case slices.Equal(after, g.state):
			pointless = append(pointless, action)
		case g.story.Place(after) != g.story.Place(g.state):
			turnings = append(turnings, action)
		default:
			novelties = append(novelties, action)
		}
	}
	var strays []story.Action
	switch {
	case len(pointless) > 0 && g.chance(0.02+0.12*(1-g.Experience)):
		strays = pointless
	case len(novelties) > 0 && g.chance(0.03+0.35*g.Explore):
		strays = novelties
	case len(turnings) > 0 && g.chance(0.02+0.1*(1-g.Familiarity)):
		strays = turnings
	case g.plan():
		action := g.route[0]
		g.route = g.route[1:]
		return action, true
	case len(all) == 0:
		return story.Action{}, false
	default:
		strays = all
	}
	g.route = nil
	if g.goal != g.Ending && g.chance(0.2*(1-g.Persistence)) {
		g.drop(g.goal)
	}
	return strays[g.rng.IntN(len(strays))], true
}

// plan finds a route to the nearest side plot or, with none left, to the ending.
func (g *game) plan() bool {
	if len(g.route) == 0 && g.goal != "" {
		g.route, _ = g.story.Route(g.state, g.goal) // with no route, another goal is chosen
	}
	if len(g.route) > 0 {
		return true
	}
	for _, name := range slices.Clone(g.sidePlots) {
		route, err := g.story.Route(g.state, name)
		if err != nil || len(route) == 0 || g.endsStory(route) {
			g.drop(name)
		} else if len(g.route) == 0 || len(route) < len(g.route) {
			g.goal, g.route = name, route
		}
	}
	if len(g.route) == 0 {
		g.goal = g.Ending
		g.route, _ = g.story.Route(g.state, g.Ending) // with no route, the player wanders
	}
	return len(g.route) > 0
}

func (g *game) endsStory(route []story.Action) bool {
	state := g.state
	for _, action := range route {
		state = g.story.Apply(state, action)
	}
	return g.story.Ending(state) != ""
}
