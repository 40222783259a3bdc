package app

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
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

	flags HTTP
	// http is nil until the port is open.
	http   *http.Server
	router atomic.Pointer[httpapi.Router]
	served chan struct{}
}

// Listen opens the port, before anything slow has started, so that a busy one is reported at once.
// One beyond loopback, for which the flags give no keys, stays shut until its process has found named keys in the log.
func Listen(flags HTTP) (*Server, error) {
	listening, _, err := net.SplitHostPort(flags.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen must be host:port, such as 127.0.0.1:8080, not %q", flags.Listen)
	}
	if err := cmp.Or(flags.Access.Check(), flags.OIDC.Check(), flags.Receivers.Check()); err != nil {
		return nil, err
	}
	s := &Server{flags: flags, served: make(chan struct{})}
	if httpapi.IsLoopback(listening) || flags.HasKeys() || flags.Issuer != "" {
		err = s.open()
	}
	return s, err
}

func (s *Server) open() error {
	listener, err := net.Listen("tcp", s.flags.Listen)
	if err != nil {
		return fmt.Errorf("%w: stop what is using that address, or choose another with --listen", err)
	}
	address := listener.Addr().(*net.TCPAddr)
	s.URL = "http://" + address.String()
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		s.URL = fmt.Sprint("http://127.0.0.1:", address.Port)
		host, _ = os.Hostname()
	}
	if s.Advertised, err = advertised(cmp.Or(s.flags.Advertise, host), address.Port); err != nil {
		_ = listener.Close()
		return err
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
		_ = httpapi.Serve(s.http, listener) // ends with Close
	}()
	return nil
}

// advertised makes a URL of a host, a host and port, or a URL. A host alone, which may be an IPv6 address, gets the port given.
func advertised(text string, port int) (string, error) {
	address := text
	if !strings.Contains(address, ":") || net.ParseIP(address) != nil {
		address = net.JoinHostPort(address, strconv.Itoa(port))
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || strings.Contains(parsed.Hostname(), ":") && !strings.HasPrefix(parsed.Host, "[") {
		return "", fmt.Errorf("--advertise is %q: give a host or an IP address alone, or a URL such as http://[fd00::1]:8080", text)
	}
	return address, nil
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
	if s.http == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	<-s.served
}
