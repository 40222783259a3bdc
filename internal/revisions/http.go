package revisions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/config"
)

const (
	// maxItem bounds the body of one item.
	maxItem = 256 << 10
	// historyPage is how many revisions one answer has.
	historyPage = 100
)

func setETag(w http.ResponseWriter, revision int) {
	w.Header().Set("ETag", `"`+strconv.Itoa(revision)+`"`)
}

// inForce returns the latest history, and its document or else that of the process's own file.
func (s *Service) inForce(r *http.Request) (*History, config.Document, error) {
	ctx, cancel := context.WithTimeout(r.Context(), kafkaPatience)
	defer cancel()
	h, err := s.Latest(ctx)
	if err != nil {
		return nil, config.Document{}, errNoKafka
	}
	if h.Number() == 0 {
		return h, s.Live.Current().Document, nil
	}
	return h, h.Document, nil
}

// kafkaPatience is how long a request waits for Kafka.
const kafkaPatience = 10 * time.Second

var errNoKafka = httpapi.Errorf(http.StatusServiceUnavailable, "Kafka does not answer: try again shortly, and see in the history whether an edit was saved")

// ServeConfig serves GET /v1/config.
func (s *Service) ServeConfig(w http.ResponseWriter, r *http.Request) error {
	h, document, err := s.inForce(r)
	if err != nil {
		return err
	}
	setETag(w, h.Number())
	return httpapi.JSON(w, document)
}

// Page is some revisions, newest first.
type Page struct {
	Revisions []Revision `json:"revisions"`
}

// Before returns up to some number of the revisions before one, or with 0 of the latest.
func (h *History) Before(number, limit int) Page {
	end := h.Number()
	if number > 0 {
		end = min(end, number-1)
	}
	page := Page{append([]Revision{}, h.Revisions[max(end-limit, 0):end]...)}
	slices.Reverse(page.Revisions)
	return page
}

// ServeHistory serves GET /v1/config/history.
func (s *Service) ServeHistory(w http.ResponseWriter, r *http.Request) error {
	before, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("before"), "0"))
	if err != nil {
		return httpapi.Errorf(http.StatusBadRequest, `"before" must be a revision's number`)
	}
	h, _, err := s.inForce(r)
	if err != nil {
		return err
	}
	setETag(w, h.Number())
	return httpapi.JSON(w, h.Before(before, historyPage))
}

func keyOf(r *http.Request) (config.Key, error) {
	if collection := r.PathValue("collection"); !slices.Contains(config.Collections(), collection) {
		return "", httpapi.Errorf(http.StatusNotFound, "the config has no collection %.40q: use %s", collection, strings.Join(config.Collections(), ", "))
	}
	return config.KeyOf(r.PathValue("collection"), r.PathValue("id")), nil
}

// ServePut serves PUT /v1/config/{collection}/{id}.
func (s *Service) ServePut(w http.ResponseWriter, r *http.Request) error {
	key, err := keyOf(r)
	if err != nil {
		return err
	}
	body, err := httpapi.ReadBody(r, maxItem)
	if err != nil {
		return err
	}
	value, err := config.ItemValue(key, body)
	if err != nil {
		return httpapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	return s.serveEdit(w, r, "", func(h, seen *History) (config.Document, error) { return SetItem(key, value, seen.Number())(h) })
}

// ServeDelete serves DELETE /v1/config/{collection}/{id}.
func (s *Service) ServeDelete(w http.ResponseWriter, r *http.Request) error {
	key, err := keyOf(r)
	if err != nil {
		return err
	}
	return s.serveEdit(w, r, "", func(h, seen *History) (config.Document, error) {
		if seen.Document.Get(key) == nil {
			return h.Document, httpapi.Errorf(http.StatusNotFound, "the config has no %.100q", key)
		}
		return SetItem(key, nil, seen.Number())(h)
	})
}

// ServeRollback serves POST /v1/config/rollback.
func (s *Service) ServeRollback(w http.ResponseWriter, r *http.Request) error {
	body, err := httpapi.ReadBody(r, maxItem)
	if err != nil {
		return err
	}
	var request struct {
		Revision int    `json:"revision"`
		Reason   string `json:"reason"`
	}
	if json.Unmarshal(body, &request) != nil || !gjson.GetBytes(body, "revision").Exists() {
		return httpapi.Errorf(http.StatusBadRequest, `the body must be JSON such as {"revision":3}`)
	}
	return s.serveEdit(w, r, cmp.Or(request.Reason, RollbackReason(request.Revision)), func(h, seen *History) (config.Document, error) {
		if err := h.Expect(seen.Number()); err != nil {
			return h.Document, err
		}
		return h.RollBack(request.Revision)
	})
}

// RollbackReason is the reason of a rollback that was given none.
func RollbackReason(revision int) string { return "Back to revision " + strconv.Itoa(revision) }

// Saved is the answer to an edit.
type Saved struct {
	// Revision is the one in force afterwards.
	Revision int      `json:"revision"`
	Changes  []Change `json:"changes"`
	// Effects is set on a dry run.
	Effects []Effect `json:"effects,omitempty"`
}

// serveEdit makes an edit. revise is given the latest history, and the one that was in force when the request came.
func (s *Service) serveEdit(w http.ResponseWriter, r *http.Request, reason string, revise func(h, seen *History) (config.Document, error)) error {
	seen, _, err := s.inForce(r)
	if err != nil {
		return err
	}
	query, expected := r.URL.Query(), strings.Trim(strings.TrimPrefix(r.Header.Get("If-Match"), "W/"), `"`)
	edit := Edit{Author: httpapi.CallerOf(r).Name, Reason: cmp.Or(query.Get("reason"), reason), Revise: func(h *History) (config.Document, error) {
		if number, err := strconv.Atoi(expected); expected != "" && expected != "*" && (err != nil || number != h.Number()) {
			return h.Document, h.Expect(-1)
		}
		return revise(h, seen)
	}}
	ctx, cancel := context.WithTimeout(r.Context(), kafkaPatience)
	defer cancel()
	var (
		plan  *Plan
		saved = Saved{Revision: seen.Number()}
	)
	if dry, mistake := strconv.ParseBool(query.Get("dry_run")); mistake != nil && query.Has("dry_run") {
		return httpapi.Errorf(http.StatusBadRequest, `"dry_run" must be true or false`)
	} else if !dry {
		plan, saved.Revision, err = s.Save(ctx, edit)
	} else if plan, err = s.Plan(ctx, edit); err == nil {
		saved.Effects, err = s.Effects(r.Context(), plan)
	}
	switch {
	case errors.As(err, new(*StaleError)):
		return httpapi.Errorf(http.StatusPreconditionFailed, "%v", err)
	case errors.As(err, new(RefusedError)):
		return httpapi.Errorf(http.StatusBadRequest, "%v", err)
	case err != nil && ctx.Err() != nil:
		return errNoKafka
	case err != nil:
		return err
	}
	saved.Changes = plan.Changes
	setETag(w, saved.Revision)
	return httpapi.JSON(w, saved)
}
