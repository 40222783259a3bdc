package trainer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/irl/forecast"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
)

// Limits of one forecast.
const (
	maxForecastBytes   = 1 << 20
	maxForecastActions = 2000
	forecastTimeout    = 10 * time.Second
)

// Serve is the httpapi.Handler of POST /v1/stories/{id}/forecast.
func (f *Forecasts) Serve(w http.ResponseWriter, r *http.Request) error {
	request, err := readForecastRequest(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), forecastTimeout)
	defer cancel()
	answer, err := f.forecast(ctx, r.PathValue("id"), request)
	if errors.Is(err, context.DeadlineExceeded) {
		return httpapi.Errorf(http.StatusServiceUnavailable, "the forecast took over %v: ask for fewer at once, or train with a shorter --horizon", forecastTimeout)
	} else if err != nil {
		return err
	}
	return httpapi.JSON(w, answer)
}

func readForecastRequest(r *http.Request) (request api.ForecastRequest, err error) {
	body, err := httpapi.ReadBody(r, maxForecastBytes)
	if err != nil {
		return request, err
	}
	err = json.Unmarshal(body, &request)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	switch {
	case err != nil:
		return request, httpapi.Errorf(http.StatusBadRequest, `the body must be like {"player":"p1","actions":[{"verb":"choose","args":["enter"]}]}: %v`, err)
	case len(request.Actions) > maxForecastActions:
		return request, httpapi.Errorf(http.StatusBadRequest, "there are %d actions, and the limit is %d", len(request.Actions), maxForecastActions)
	}
	return request, nil
}

func (f *Forecasts) forecast(ctx context.Context, id string, request api.ForecastRequest) (*api.Forecast, error) {
	served, err := f.served(ctx, id)
	if err != nil {
		return nil, err
	}
	s := served.story
	answer := &api.Forecast{Story: id, StoryVersion: s.Version, Choices: []api.ChoiceForecast{}, Warnings: append([]string{}, served.warnings...)}
	if _, known := s.Start(request.At); !known && len(request.Actions) == 0 {
		return nil, httpapi.Errorf(http.StatusUnprocessableEntity, "the story has no passage %.100q in version %s", request.At, s.Version)
	}
	steps, numbers := stepsOf(s, request)
	path, err := served.replay(ctx, steps)
	if err != nil {
		return nil, err
	}
	if len(path.Impossible) > 0 && s.Kind != story.World {
		return nil, impossible(s, steps, numbers, path)
	} else if len(path.Impossible) > 0 {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("skipped %d actions that were not possible", len(path.Impossible)))
	}
	prior, known := f.prior(ctx, served, string(request.Player))
	if !known {
		answer.Warnings = append(answer.Warnings, "the player's earlier playthroughs could not be read in time, so their style is judged by this one alone")
	}
	forecast, err := served.forecaster.Forecast(ctx, &trace.Trace{States: path.States, Actions: path.Actions, Handovers: path.Handovers}, prior)
	if err != nil {
		return nil, err
	}
	answer.Place, answer.Runs, answer.Goals = s.Place(path.States[len(path.States)-1]), forecast.Runs, allRounded(forecast.Goals)
	answer.QuitNow, answer.Outlook, answer.Styles = rounded(forecast.QuitNow), outlookOf(forecast.Outlook), allRounded(forecast.Styles)
	for i, c := range forecast.Choices {
		command := s.Command(c.Action)
		answer.Choices = append(answer.Choices, api.ChoiceForecast{
			Index: i, Verb: command.Verb, Args: command.Args, Probability: rounded(c.Probability), Towards: c.Towards, Outlook: outlookOf(c.Outlook),
		})
	}
	return answer, nil
}

// stepsOf spells a request out as a game would log it, less what was undone, and gives each step's place among
// the request's actions. The last step has no verb, and is the present.
func stepsOf(s *story.Story, request api.ForecastRequest) (steps []story.Step, numbers []int) {
	step := func(scene api.StoryScene) story.Step {
		return story.Step{At: scene.At, Offered: scene.Offered, Variables: scene.Variables, Seed: scene.Seed, Flow: scene.Flow}
	}
	steps = make([]story.Step, len(request.Actions), len(request.Actions)+1)
	for i, a := range request.Actions {
		steps[i] = step(a.StoryScene)
		steps[i].Command, steps[i].Index = story.Command{Verb: cmp.Or(a.Verb, story.Choose), Args: a.Args}, a.Index
		if words := strings.Fields(strings.Join(a.Args, " ")); s.Kind == story.World && a.Verb == "" && len(words) > 0 {
			steps[i].Command = story.Command{Verb: words[0], Args: words[1:]}
		}
	}
	present := step(request.StoryScene)
	if len(steps) > 0 {
		present.Seed = cmp.Or(steps[0].Seed, present.Seed)
	}
	numbers = trace.NotUndone(steps)
	for i, n := range numbers {
		steps[i] = steps[n]
	}
	if steps = steps[:len(numbers)]; len(steps) > 0 {
		if steps[0].Seed, present.Seed = present.Seed, nil; request.Offered == nil {
			present.Flow = cmp.Or(present.Flow, steps[len(steps)-1].Flow)
		}
		if s.Kind == story.Choice {
			present.At = "" // there it would name where the playthrough began
		}
	}
	if s.Kind == story.Choice || s.Kind == story.World {
		nameIndexes(s, steps)
	}
	return append(steps, present), numbers
}

// nameIndexes gives commands to the steps that have only an index, in a story that is replayed by commands.
func nameIndexes(s *story.Story, steps []story.Step) {
	if len(steps) == 0 {
		return
	}
	state, _ := s.Start(steps[0].At)
	for i := range steps {
		step := &steps[i]
		if step.Args == nil && step.Index != nil {
			if actions := s.Actions(state); *step.Index >= 0 && *step.Index < len(actions) {
				step.Command = s.Command(actions[*step.Index])
			}
		}
		if action, possible := s.Find(state, step.Command); possible {
			state = s.Apply(state, action)
		}
	}
}

// impossible names the first step that the story could not follow.
func impossible(s *story.Story, steps []story.Step, numbers []int, path story.Path) error {
	i := path.Impossible[0]
	followed, _ := slices.BinarySearch(path.Steps, i)
	state := path.States[followed]
	if steps[i].Verb == story.Jump {
		return httpapi.Errorf(http.StatusUnprocessableEntity, "actions[%d] is a jump in version %s, and %v", numbers[i], s.Version, s.NoPassage(strings.Join(steps[i].Args[:min(1, len(steps[i].Args))], "")))
	}
	return httpapi.Errorf(http.StatusUnprocessableEntity, "actions[%d], %.100q, is not possible in version %s of the story, where %q offers %.500s",
		numbers[i], steps[i].Command, s.Version, s.Place(state), fmt.Sprintf("%q", s.Scene(state).Exits))
}

func rounded(chance float64) float64 { return math.Round(chance*1e9) / 1e9 }

func allRounded(chances map[string]float64) map[string]float64 {
	for name, chance := range chances {
		chances[name] = rounded(chance)
	}
	return chances
}

func outlookOf(o forecast.Outlook) api.Outlook {
	return api.Outlook{Endings: allRounded(o.Endings), Quit: rounded(o.Quit), Unfinished: rounded(o.Unfinished)}
}
