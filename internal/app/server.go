package app

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/questlog/questlog/internal/app/httpapi"
)

// drainTimeout is how long requests in progress get to finish when the process stops.
const drainTimeout = 15 * time.Second

// Server is a listening HTTP port. Until its process has started, it says that
// it is alive and answers everything else with 503.
type Server struct {
	// URL is how this machine reaches it, and Advertised is how other learners do.
	URL, Advertised string

	access httpapi.Access
	http   *http.Server
	router atomic.Pointer[httpapi.Router]
	served chan struct{}
}

// Listen opens the port, before anything slow has started, so that a busy one is reported at once.
func Listen(flags HTTP) (*Server, error) {
	if err := flags.Check(flags.Listen); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", flags.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w: stop what is using that address, or choose another with --listen", err)
	}
	s := &Server{access: flags.Access, served: make(chan struct{})}
	address := listener.Addr().(*net.TCPAddr)
	s.URL, s.Advertised = "http://"+address.String(), "http://"+address.String()
	if address.IP.IsUnspecified() {
		host, _ := os.Hostname()
		s.URL, s.Advertised = fmt.Sprint("http://127.0.0.1:", address.Port), fmt.Sprintf("http://%s:%d", host, address.Port)
	}
	if s.Advertised = cmp.Or(flags.Advertise, s.Advertised); !strings.Contains(s.Advertised, "://") {
		s.Advertised = "http://" + s.Advertised
	}
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      5 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	go func() {
		defer close(s.served)
		_ = s.http.Serve(listener) // ends with Close
	}()
	return s, nil
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	switch router := s.router.Load(); {
	case router != nil:
		router.ServeHTTP(w, r)
	case r.URL.Path == "/healthz":
		_ = healthy(w, r)
	default:
		httpapi.WriteError(w, httpapi.Errorf(http.StatusServiceUnavailable, "the service is starting or waiting for Kafka: try again shortly"))
	}
}

// Close takes no more requests, and lets those in progress finish.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	<-s.served
}
