package backend

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/questlog/questlog/api/adminapi"
	"github.com/questlog/questlog/client"
	"github.com/questlog/questlog/internal/access"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// LearnerPatience is how long a page waits for a learner that is busy or behind.
const LearnerPatience = 5 * time.Second

// Learner is a connection to one, with the services' own key. Any of them answers for every player.
type Learner struct{ *client.Conn }

// DialLearner returns a learner that the caller closes.
func (s *Backend) DialLearner(r *http.Request) (Learner, error) {
	address := s.Learner
	if address == "" {
		ctx, cancel := context.WithTimeout(r.Context(), KafkaTimeout)
		defer cancel()
		positions, err := s.Log.Events.Positions(ctx, pipeline.LearnerGroup)
		if err != nil {
			return Learner{}, fmt.Errorf("find a learner: %w", err)
		}
		served := slices.IndexFunc(positions, func(p pipeline.Position) bool { return p.Owner != "" })
		if served < 0 {
			return Learner{}, httpapi.Errorf(http.StatusServiceUnavailable, "no learner is running, and this comes from one: start it")
		}
		address = positions[served].Owner
	}
	conn := client.Dial(address, access.ServiceKey(s.Log.Notices()))
	conn.Patience = LearnerPatience
	return Learner{conn}, nil
}

// Player returns what the learner holds of a player, which is nothing if it has not met them.
func (l Learner) Player(ctx context.Context, id string) (adminapi.Player, error) {
	var view adminapi.Player
	segment := strings.ReplaceAll(url.PathEscape(id), ".", "%2E") // or the id .. would be a step up the path
	err := l.Call(ctx, http.MethodGet, "/v1/players/"+segment, nil, &view)
	if refused, ok := errors.AsType[*client.Error](err); ok && refused.Status == http.StatusNotFound {
		return adminapi.Player{Player: id}, nil
	}
	return view, LearnerError(err)
}

// LearnerError turns a learner's refusal into an *httpapi.Error.
func LearnerError(err error) error {
	refused, answered := errors.AsType[*client.Error](err)
	switch {
	case err == nil:
		return nil
	case !answered:
		return fmt.Errorf("reach the learner: %w", err)
	case refused.Status == http.StatusUnauthorized || refused.Status == http.StatusForbidden:
		return httpapi.Errorf(http.StatusBadGateway, "the learner does not take this service's key: check that both are this release, on the same Kafka")
	}
	return httpapi.Errorf(refused.Status, "the learner refused: %s", refused.Message)
}
