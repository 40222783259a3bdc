package backend

import (
	"context"
	"errors"
	"net/http"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/internal/web/ui"
)

// IsExpected reports whether an error is a state that the site knows and words well, and not a fault.
func IsExpected(err error) bool {
	return errors.As(err, new(*httpapi.Error)) || errors.Is(err, facts.ErrBuilding)
}

// Fail puts an error in place of a panel's content. Only the studio sees pages, so it may say all.
func (s *Backend) Fail(ctx context.Context, p *ui.Panel, err error) *ui.Panel {
	failed := &ui.Panel{ID: p.ID, Title: p.Title, Width: p.Width, Failure: display.Shorten(err.Error(), 600)}
	if !IsExpected(err) && !errors.Is(ctx.Err(), context.Canceled) {
		s.logger.Warn("part of a page could not be shown", zap.String("panel", p.ID), zap.Error(err))
		failed.Advice = "Reload the page to try again. If it fails again, the service's log has the whole error."
	}
	return failed
}

// FailPage ends a page with the error that kept the rest of it from being shown.
func (s *Backend) FailPage(ctx context.Context, p *ui.Page, err error) *ui.Page {
	p.Status = http.StatusServiceUnavailable
	if refusal, ok := errors.AsType[*httpapi.Error](err); ok {
		p.Status = refusal.Status
	}
	failed := s.Fail(ctx, &ui.Panel{ID: "failure"}, err)
	if p.Waiting = IsExpected(err) && p.Status == http.StatusServiceUnavailable; p.Waiting {
		failed.Advice = "This page tries again by itself."
	}
	return p.Add(failed)
}

// RefusePage ends a page that was asked for wrongly, and says what to do instead.
func (s *Backend) RefusePage(ctx context.Context, p *ui.Page, err error, advice string) *ui.Page {
	if s.FailPage(ctx, p, err); p.Status < http.StatusInternalServerError {
		p.Panels[len(p.Panels)-1].Advice = advice
	}
	return p
}
