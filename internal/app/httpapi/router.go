// Package httpapi is what every HTTP route shares: keys, origins, limits,
// latency metrics and errors as JSON.
package httpapi

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/cors"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
)

// Router serves routes, each for callers of some Role.
type Router struct {
	mux      *http.ServeMux
	patterns []string
	gate     *gate
	cors     *cors.Cors
	budget   *semaphore.Weighted
	latency  *prometheus.HistogramVec
	logger   *zap.Logger
}

// NewRouter returns a router with no routes.
func NewRouter(access Access, directory Directory, metrics prometheus.Registerer, logger *zap.Logger) *Router {
	r := &Router{
		mux: http.NewServeMux(), gate: newGate(access, directory), budget: semaphore.NewWeighted(bodyBudget), logger: logger,
		latency: promauto.With(metrics).NewHistogramVec(prometheus.HistogramOpts{
			Name: "questlog_http_request_duration_seconds", Help: "Time taken to answer a request.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 2, 15),
		}, []string{"route", "code"}),
	}
	if len(access.AllowOrigins) > 0 {
		r.cors = cors.New(cors.Options{
			AllowedOrigins: access.AllowOrigins, AllowedMethods: []string{http.MethodPost}, MaxAge: 7200,
			AllowedHeaders: []string{"Authorization", "Content-Type", "Content-Encoding", "If-None-Match", "X-API-Key"}, ExposedHeaders: []string{"Retry-After", "ETag"},
		})
	}
	r.mux.HandleFunc("/", r.noRoute)
	return r
}

// Handle serves a "METHOD /path" pattern of http.ServeMux to the callers that Routes allows.
func (r *Router) Handle(pattern string, handle Handler) {
	need := rolesFor(pattern)
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		started, out := time.Now(), &statusWriter{ResponseWriter: w, status: http.StatusOK}
		if err := r.serve(out, req, need, handle); err != nil {
			if !errors.As(err, new(*Error)) && req.Context().Err() == nil {
				r.logger.Error("a request failed", zap.String("route", pattern), zap.Error(err))
			}
			WriteError(out, err)
		}
		r.latency.WithLabelValues(pattern, strconv.Itoa(out.status)).Observe(time.Since(started).Seconds())
	})
	if _, path, _ := strings.Cut(pattern, " "); need&Game != 0 && r.cors != nil {
		handler = r.cors.Handler(handler)
		r.mux.Handle("OPTIONS "+path, r.cors.Handler(http.HandlerFunc(r.noRoute)))
	}
	r.mux.Handle(pattern, handler)
	r.patterns = append(r.patterns, pattern)
}

func (r *Router) serve(w http.ResponseWriter, req *http.Request, need Role, handle Handler) error {
	caller, err := r.gate.admit(w, req, need)
	if errors.Is(err, errSignIn) {
		page := strings.TrimPrefix(req.URL.RequestURI(), "/")
		return Redirect(w, strings.Repeat("../", strings.Count(req.URL.EscapedPath(), "/")-1)+"sign-in?next="+url.QueryEscape(page))
	}
	if err != nil {
		return err
	}
	c := &call{caller: caller, budget: r.budget}
	defer func() { r.budget.Release(c.charged) }()
	return handle(w, req.WithContext(context.WithValue(req.Context(), callKey{}, c)))
}

// Patterns lists the routes served, in order.
func (r *Router) Patterns() []string { return slices.Sorted(slices.Values(r.patterns)) }

func (r *Router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	r.mux.ServeHTTP(w, req)
}

func (r *Router) noRoute(w http.ResponseWriter, req *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		probe := *req
		probe.Method = method
		if _, pattern := r.mux.Handler(&probe); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) > 0 {
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		WriteError(w, Errorf(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or ")))
		return
	}
	WriteError(w, Errorf(http.StatusNotFound, "this service has no such route: /v1/openapi.yaml lists them all"))
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets http.ResponseController flush and set deadlines.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
