package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/questlog/questlog/api"
	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/dataio/jsonrecord"
	"github.com/questlog/questlog/pipeline"
)

// Limits on one request to POST /v1/events.
const (
	MaxBody   = 16 << 20
	MaxEvents = 100_000
)

const source = "POST /v1/events"

// itemCost is the memory that an event takes beyond its own bytes, if it is refused.
const itemCost = 512

// Collect serves POST /v1/events. It answers once Kafka has everything, the refused included.
func (s *Service) Collect(w http.ResponseWriter, r *http.Request) error {
	body, err := httpapi.ReadBody(r, MaxBody)
	if err != nil {
		return err
	}
	items, fault := split(body)
	switch {
	case errors.Is(fault, errTooMany):
		return httpapi.Errorf(http.StatusRequestEntityTooLarge, "the request has more than %d events: send it in parts", MaxEvents)
	case fault != nil:
		if err := s.log.Append(r.Context(), pipeline.Refused(body, source, fault.Error())); err != nil {
			return unavailable()
		}
		return httpapi.Errorf(http.StatusBadRequest, "%v: no event in it was accepted", fault)
	case len(bytes.TrimSpace(body)) == 0:
		return httpapi.Errorf(http.StatusBadRequest, "the body is empty: send an event, an array of events or JSON Lines")
	}

	if err := httpapi.Charge(r, itemCost*len(items)); err != nil {
		return err
	}
	receipt, entries := api.Receipt{Rejected: []api.Refusal{}}, make([]pipeline.Entry, 0, len(items))
	now, role := time.Now(), httpapi.RoleOf(r)
	notices := s.log.Notices()
	var e events.Event
	for i, record := range items {
		item, err := record.Text, record.Fault
		if err == nil {
			item, err = s.admit(&e, item, role, now)
		}
		if err != nil {
			receipt.Rejected = append(receipt.Rejected, api.Refusal{Index: i, Error: err.Error()})
			entries = append(entries, pipeline.Refused(record.Text, fmt.Sprintf("%s, index %d", source, i), err.Error()))
			continue
		}
		receipt.Accepted++
		// Readers would pass over an erased event, but it would be in Kafka's files again.
		switch {
		case notices.Erased(&e, math.MaxInt64), notices.AliasErased(&e):
		case e.Type == events.Alias:
			// The router copies it too, but only after a game may have asked what the guest is served.
			entries = append(entries, pipeline.Valid(e.Player, events.Stamp(item, now)), pipeline.GuestCopy(&e, item))
		default:
			entries = append(entries, pipeline.Valid(e.Player, item))
		}
	}
	if err := s.log.Append(r.Context(), entries...); err != nil {
		return unavailable()
	}
	s.accepted.Add(float64(receipt.Accepted))
	return httpapi.JSON(w, receipt)
}

// admit decodes an event into e, and returns it as it is to be logged: an alias, and a game's assignment, say who sent them.
func (s *Service) admit(e *events.Event, data []byte, role httpapi.Role, now time.Time) ([]byte, error) {
	keep := s.config.Current().KeepEvents
	switch err := e.Decode(data, now); {
	case err != nil:
		return nil, err
	case e.Type.Administrative() && role&httpapi.Admin == 0:
		return nil, fmt.Errorf("events of type %s need an admin key", e.Type)
	case keep > 0 && now.Sub(e.Time) > time.Duration(keep) && e.Type != events.Alias && !e.Type.Internal():
		return nil, fmt.Errorf("it is dated %s, which is older than keep_events (%s): send sent_at if the clock is wrong, or bring history in with questlog import", e.Time.Format(time.DateOnly), keep)
	case role&(httpapi.Server|httpapi.Admin) != 0:
		return e.KeepSender(data), nil
	case e.Type != events.Alias && e.Type != events.Assignment:
		return data, nil
	case e.ReceivedAt.UnixMilli() != now.UnixMilli():
		return nil, fmt.Errorf("an %s with %q needs an admin key or a server's, since the first to be received stands", e.Type, events.ReceivedAtField)
	}
	open := e.Type == events.Assignment && s.config.Current().Serving.Open(e.Experiment, e.Variant, e.Player, e.Context(), now)
	data = events.MarkFromGame(data, open)
	return data, e.Decode(data, now)
}

func unavailable() error {
	return httpapi.Errorf(http.StatusServiceUnavailable, "Kafka did not acknowledge the events: send the same request again")
}

var errTooMany = errors.New("too many events")

// split cuts a body into events. It leaves their validity to the decoder, so that
// one broken event costs only itself.
func split(body []byte) (items []jsonrecord.Record, err error) {
	err = jsonrecord.Split(body, func(item jsonrecord.Record) error {
		if len(items) == MaxEvents {
			return errTooMany
		}
		items = append(items, item)
		return nil
	})
	return items, err
}
