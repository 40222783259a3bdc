package trainer

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2"
	"gonum.org/v1/gonum/floats"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/storylog"
	"github.com/questlog/questlog/irl"
	"github.com/questlog/questlog/irl/lookahead"
	"github.com/questlog/questlog/irl/story"
	"github.com/questlog/questlog/irl/trace"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// What judging one player's style may use.
const (
	styleTraces = 20 // the latest
	styleMemory = 256 << 20
)

// API answers GET /v1/models/{story}. It needs only ClickHouse, which also holds the stories.
type API struct {
	Store *warehouse.Store

	mu      sync.Mutex
	stories map[string]*story.Story // by id, the version last asked for
}

// Answer is a story's current models and, if a player was named, their style.
type Answer struct {
	Story        string  `json:"story"`
	StoryVersion string  `json:"story_version"`
	Models       []Model `json:"models"`
	*Fit
}

// Fit says which style explains a player's latest traces best.
type Fit struct {
	Player string `json:"player"`
	// Style is the group of one of the models, or nil with a warning that says why.
	Style         *string            `json:"style"`
	Probabilities map[string]float64 `json:"probabilities"`
	Traces        int                `json:"traces"`
	Steps         int                `json:"steps"`
	Warnings      []string           `json:"warnings"`
}

// Serve is an httpapi.Handler.
func (a *API) Serve(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("story")
	models, digest, err := Current(r.Context(), a.Store, id)
	if err != nil {
		return err
	}
	if len(models) == 0 {
		if runs, err := Runs(r.Context(), a.Store, id, 1); err == nil && len(runs) > 0 && runs[0].Models > 0 {
			return httpapi.Errorf(http.StatusNotFound, "story %.100q has no current models: none of its latest job was promoted, and questlog train says why", id)
		}
		return noModels(id)
	}
	answer := Answer{Story: id, StoryVersion: models[0].StoryVersion, Models: models}
	if query := r.URL.Query(); query.Has("player") {
		if query.Get("player") == "" {
			return httpapi.Errorf(http.StatusBadRequest, "player is empty: give a player's id, or leave the parameter out")
		}
		if answer.Fit, err = a.fit(r.Context(), id, digest, bySlot(models)[modelSlot{by: irl.ByStyle}], query.Get("player")); err != nil {
			return err
		}
	}
	return httpapi.JSON(w, answer)
}

func noModels(id string) error {
	return httpapi.Errorf(http.StatusNotFound, "story %.100q has no models yet: send its traces, then run questlog train or list it under stories in the config", id)
}

// tracesOfPlayer returns the usable ones of a player's latest traces.
func tracesOfPlayer(ctx context.Context, store *warehouse.Store, s *story.Story, player string) ([]*trace.Trace, trace.Intake, error) {
	records, err := storylog.Records(ctx, store, s.ID, storylog.Selection{Steps: "player = {player:String}", Args: []any{clickhouse.Named("player", player)}, Limit: styleTraces})
	if err == nil {
		records, _, err = storylog.WithBeginnings(ctx, store, records)
	}
	traces, intake := trace.Usable(s, trace.Replay(s, records))
	return traces, intake, err
}

func (a *API) fit(ctx context.Context, id, digest string, styles []irl.Trained, player string) (*Fit, error) {
	fit := &Fit{Player: player, Probabilities: map[string]float64{}, Warnings: []string{}}
	unknown := func(why string) (*Fit, error) {
		fit.Warnings = append(fit.Warnings, why)
		return fit, nil
	}
	if len(styles) == 0 {
		return unknown("the story has no styles: its traces show only one, or it has not been trained by style")
	}
	s, err := a.story(ctx, id, digest)
	if errors.Is(err, storylog.ErrDigestChanged) {
		return unknown("the story must be trained again, as " + err.Error())
	} else if err != nil {
		return nil, err
	}
	traces, intake, err := tracesOfPlayer(ctx, a.Store, s, player)
	if err != nil {
		return nil, err
	}
	if fit.Traces, fit.Steps = intake.Traces, intake.Steps; len(traces) == 0 {
		return unknown("the player has no usable trace on this version of the story")
	}
	byPlayer, err := irl.StylesOf(ctx, s, styles, traces, lookahead.Resources{Workers: 1, MemoryLimit: styleMemory})
	if _, tooLong := errors.AsType[*lookahead.MemoryError](err); tooLong {
		return unknown("the player's traces are too long to judge at the horizon of these styles")
	} else if err != nil {
		return nil, err
	}
	probabilities := byPlayer[player]
	for k, style := range styles {
		fit.Probabilities[style.Group] = probabilities[k]
	}
	fit.Style = &styles[floats.MaxIdx(probabilities)].Group
	return fit, nil
}

func (a *API) story(ctx context.Context, id, digest string) (*story.Story, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.stories[id]; s != nil && s.Digest == digest {
		return s, nil
	}
	s, err := storylog.LoadTrained(ctx, a.Store, id, digest)
	if err != nil {
		return nil, err
	}
	if a.stories == nil {
		a.stories = map[string]*story.Story{}
	}
	a.stories[id] = s
	return s, nil
}
