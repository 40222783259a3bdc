package learner

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/learner/serve"
	"github.com/questlog/questlog/quest"
)

// Player serves GET /v1/players/{id}.
func (s *Service) Player(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	return s.atOwner(w, r, id, nil, func(p *partition) error {
		s.refreshModel(r.Context())
		who, err := s.find(r.Context(), p, id, questsToo)
		if err != nil {
			return err
		}
		if len(who.Identities) == 0 {
			return httpapi.Errorf(http.StatusNotFound, "player %.60q has no session, board, assignment, profile or quest event yet", id)
		}
		var view *adminapi.Player
		err = s.withPlayer(who, func(player *bandit.Player) error {
			view = s.view(&who.Subject, player)
			return nil
		})
		if err != nil {
			return err
		}
		return httpapi.JSON(w, view)
	})
}

func (s *Service) view(who *serve.Subject, player *bandit.Player) *adminapi.Player {
	cfg := s.config.Current()
	view := &adminapi.Player{
		Player: who.ID, IDs: who.IDs(), Staff: slices.ContainsFunc(who.IDs(), cfg.IsStaff), Assignments: map[string]api.Assignment{},
		Traits: player.Traits, Boards: player.Boards(), Accepted: player.Accepted(), Active: player.Active(), ActiveByBoard: player.ActiveByBoard(),
		Beliefs: s.population.Model().Beliefs(player, cfg.Catalog),
	}
	looking := who.Request(nil, "")
	for _, d := range cfg.Serving.Evaluate(looking, cfg.Serving.All()).Decisions {
		view.Assignments[d.Experiment.ID] = api.Assignment{Variant: d.Variant.Name, Params: paramsOf(d.Variant), Enrolled: d.Enrolled(), Reason: string(d.Reason)}
	}
	atBoard := cfg.Serving.ForBoard(quest.DefaultBoard)
	if view.Experiment, view.Variant = cfg.Serving.Evaluate(looking, atBoard).Shown(); view.Experiment == "" && len(looking.History) > 0 {
		latest := slices.MaxFunc(looking.History, func(a, b experiment.Assignment) int { return cmp.Compare(a.Time, b.Time) })
		first := looking.History.First(latest.Experiment, time.Time{})
		view.Experiment, view.Variant = first.Experiment, first.Variant
	}
	looking.Enrol = experiment.AtBoard
	view.Director = cmp.Or(cfg.Serving.Evaluate(looking, atBoard).Director(), cfg.Director)
	return view
}

// Quests serves GET /v1/quests.
func (s *Service) Quests(w http.ResponseWriter, r *http.Request) error {
	cfg := s.config.Current()
	if cfg.Catalog == nil {
		return errNoCatalog
	}
	if err := s.caughtUpOnce(); err != nil {
		return busy(err.Error())
	}
	fitting, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()
	s.effects.Hurry(fitting)
	s.refreshModel(r.Context())
	about, effects := s.effects.Describe(cfg)
	answer := adminapi.Qualities{Goal: about}
	for _, q := range s.population.Model().Qualities(cfg.Catalog) {
		answer.Quests = append(answer.Quests, adminapi.Quality{Quality: q, Effect: effects.Of(q.Quest), AgainstUsual: effects.AgainstUsual(q.Quest)})
	}
	return httpapi.JSON(w, answer)
}
