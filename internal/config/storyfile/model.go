package storyfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/model"
)

const maxModelBytes = 64 << 20

// modelFile is one model, or the list of them that training prints and the API serves.
type modelFile struct {
	Format        int                  `json:"format"`
	Group         string               `json:"group"`
	Horizon       *float64             `json:"horizon"`
	Beta          *float64             `json:"beta"`
	Gamma         *float64             `json:"gamma"`
	Reward        *model.Reward        `json:"reward"`
	Weights       map[string]float64   `json:"weights"`
	Own           *model.OwnWeights    `json:"own_weights"`
	Quitting      *model.Quitting      `json:"quitting"`
	Conversations *model.Conversations `json:"conversations"`
	Goals         *model.Goals         `json:"goals"`
	Models        []modelFile          `json:"models"`
}

// Model reads a model. If the file holds several, group says which, or else it is that of all players.
func Model(path, group string) (model.Model, error) {
	data, err := read(path, maxModelBytes)
	if err != nil {
		return model.Model{}, err
	}
	m, err := parseModel(data, group)
	if err != nil {
		return model.Model{}, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func parseModel(data []byte, group string) (model.Model, error) {
	if len(data) > maxModelBytes {
		return model.Model{}, fmt.Errorf("the model is larger than the limit of %d MiB", maxModelBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return model.Model{}, err
	}
	var file modelFile
	err = json.Unmarshal(data, &file)
	line := func(offset int64) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return model.Model{}, fmt.Errorf("line %d: a model is JSON: %w", line(syntax.Offset), err)
	} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return model.Model{}, fmt.Errorf("line %d: %s cannot be a JSON %s", line(wrong.Offset), cmp.Or(wrong.Field, "a model"), wrong.Value)
	} else if err != nil {
		return model.Model{}, err
	}
	f, err := file.pick(group)
	switch {
	case err != nil:
		return model.Model{}, err
	case f.Format > irl.Format:
		return model.Model{}, fmt.Errorf("the model is in format %d: this version of Questlog reads up to format %d", f.Format, irl.Format)
	case f.Horizon == nil || f.Beta == nil || f.Gamma == nil || f.Reward == nil || f.Weights == nil:
		return model.Model{}, errors.New(`a model needs "horizon", "beta", "gamma", "reward" and "weights"`)
	case *f.Horizon != math.Trunc(*f.Horizon) || math.Abs(*f.Horizon) > math.MaxInt32:
		return model.Model{}, fmt.Errorf("horizon is %g: it must be a whole number from 1 to %d", *f.Horizon, model.MaxHorizon)
	}
	reward := model.Reward(strings.ToLower(string(*f.Reward)))
	m := model.Model{
		Planner: model.Planner{Horizon: int(*f.Horizon), Beta: *f.Beta, Gamma: *f.Gamma, Reward: reward},
		Weights: f.Weights, Own: f.Own, Quitting: f.Quitting, Conversations: f.Conversations, Goals: f.Goals,
	}
	return m, m.Validate()
}

func (f modelFile) pick(group string) (modelFile, error) {
	models := f.Models
	if models == nil {
		models = []modelFile{f}
	}
	var groups []string
	for _, m := range models {
		if group == "" && (len(models) == 1 || m.Group == "all") || group != "" && m.Group == group {
			return m, nil
		}
		groups = append(groups, fmt.Sprintf("%q", m.Group))
	}
	if len(models) == 0 {
		return modelFile{}, errors.New("the file holds no models")
	}
	return modelFile{}, fmt.Errorf("choose one of the file's models with --group: %s", strings.Join(groups, ", "))
}
