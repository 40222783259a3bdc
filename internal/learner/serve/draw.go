package serve

import (
	"cmp"
	cryptorand "crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"

	"github.com/cespare/xxhash/v2"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/bandit"
	"github.com/questlog/questlog/bandit/goal"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/experiment"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
	"github.com/questlog/questlog/quest"
)

// Drawer draws boards under one config, with what is known of the population.
type Drawer struct {
	Config *config.Config
	Model  *bandit.Model
	// Effects is nil while nothing is known of the goal.
	Effects *goal.Effects
}

// Draw returns a board, and the events that log it. A board that the log already has is not logged again.
// proposal is the request's id, or else a new one.
func (d Drawer) Draw(rules bandit.Rules, who *Subject, player *bandit.Player, request *api.BoardRequest, proposal string) (*api.Board, Write, error) {
	cfg, now := d.Config, who.Now
	experiments := cfg.Serving.ForBoard(rules.Name)
	base := events.Draft{Time: now, Player: who.ID, Session: string(request.Session)}
	fingerprint := fingerprintOf(request, rules.Name)

	past := player.Board(quest.ProposalID(proposal))
	if past != nil && past.Request != 0 && past.Request != fingerprint {
		return nil, Write{}, httpapi.Errorf(http.StatusConflict, `the id %.60q has been used for another request of this player's: give each board its own, and retry with the same body`, proposal)
	}
	if past == nil {
		// A board that the catalog has emptied is replaced, unless the player has had something from it.
		if past = rules.Standing(player, now); past != nil && !past.Taken() && len(cfg.Catalog.Remaining(past, player, now).Offers) == 0 {
			past = nil
		}
	}
	if past != nil {
		if rules.Refresh > 0 {
			past = cfg.Catalog.Remaining(past, player, now)
		}
		board := answer(cfg.Catalog, rules, past)
		// It enrols nobody, as an experiment that began after the board had no part in it.
		board.Experiment, board.Variant = cfg.Serving.Evaluate(who.Request(request.Context, ""), experiments).Shown()
		if past.Status != quest.Unopened || request.Prefetch {
			return board, Write{}, nil
		}
		base.ID, base.Type, base.Proposal = cryptorand.Text()[:16], events.BoardView, board.Proposal
		return board, Write{Events: []events.Draft{base}}, nil
	}

	outcome := cfg.Serving.Evaluate(who.Request(request.Context, experiment.AtBoard), experiments)
	director := cfg.DirectorOf(rules.Name, cmp.Or(outcome.Director(), cfg.Director))
	asked := bandit.Request{
		Time: now, Context: request.Context, Goals: texts(request.Goals), Prefetch: request.Prefetch,
		Eligible: quest.IDs(request.Eligible), Exclude: quest.IDs(request.Exclude), Active: quest.IDs(request.Active), Effects: d.Effects,
	}
	drawn, err := director.Propose(player, d.Model, asked, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())))
	if err != nil {
		return nil, Write{}, refusal(err, cfg.Catalog, asked)
	}
	shown := &quest.Board{Proposal: quest.ProposalID(proposal), Name: rules.Name, ProposedAt: now.UnixMilli(), Director: director.Name(), Propensity: drawn.Propensity}
	for _, pick := range drawn.Picks {
		shown.Offers = append(shown.Offers, quest.Offer{Shown: quest.Shown{Quest: pick.ID, Type: pick.Type, Propensity: pick.Propensity}})
	}
	board := answer(cfg.Catalog, rules, shown)
	board.Experiment, board.Variant = outcome.Shown()

	enrolments := who.Enrolments(outcome, base.Session, request.Context)
	logged := director.Draft(base, asked, drawn)
	logged.ID, logged.Proposal, logged.Experiment, logged.Variant, logged.Fingerprint = proposal, proposal, board.Experiment, board.Variant, fingerprint
	return board, Write{Events: append(enrolments, logged), Exclusive: request.ID != "" || rules.Refresh > 0 || len(enrolments) > 0}, nil
}

// refusal says why a request leaves nothing to show.
func refusal(err error, catalog *bandit.Catalog, request bandit.Request) error {
	if !errors.Is(err, bandit.ErrNoQuests) {
		return err
	}
	for _, id := range request.Eligible {
		if _, known := catalog.Quest(id); !known {
			err = fmt.Errorf("%w; the eligible quest %q is not in the catalog", err, id)
			break
		}
	}
	return httpapi.Errorf(http.StatusUnprocessableEntity, "%v", err)
}

// fingerprintOf hashes all that a request with an id asks for, whatever the order of its lists. It is 0 if there is no id.
func fingerprintOf(r *api.BoardRequest, board string) uint64 {
	if r.ID == "" {
		return 0
	}
	var lists [4]uint64
	for i, list := range [...][]api.Name{r.Goals, r.Eligible, r.Exclude, r.Active} {
		for _, name := range list {
			lists[i] += xxhash.Sum64String(string(name))
		}
	}
	context := []byte("{}")
	if len(r.Context) > 0 {
		context, _ = json.Marshal(r.Context) // it came from JSON
	}
	return xxhash.Sum64(fmt.Appendf(context, "%q %q %v %v %v %v", board, r.Session, r.Prefetch, r.Eligible == nil, r.Active == nil, lists)) | 1
}

func texts(names []api.Name) []string {
	var list []string
	for _, name := range names {
		list = append(list, string(name))
	}
	return list
}
