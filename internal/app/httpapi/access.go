package httpapi

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/time/rate"
)

// Role is what a caller may do. Each includes those before it.
type Role int

const (
	// Anyone may ask whether the service is alive.
	Anyone Role = iota
	// Game may send events and ask for boards.
	Game
	// Admin may also read players, reports and metrics.
	Admin
)

// MinKeyLength keeps keys that could be guessed out.
const MinKeyLength = 16

// Access says who may call. With no keys, every caller is an Admin and the service must be on loopback.
type Access struct {
	GameKeys     []string `name:"game-key" placeholder:"KEY" help:"Keys that may send events and ask for boards."`
	AdminKeys    []string `name:"admin-key" placeholder:"KEY" help:"Keys that may also read players, reports and metrics."`
	AllowOrigins []string `name:"allow-origin" placeholder:"ORIGIN" help:"Origins of browser games, such as https://play.example.com."`
	RateLimit    int      `default:"20000" help:"Requests a second that one key may make to one process."`
}

func (a Access) keyed() bool { return len(a.GameKeys)+len(a.AdminKeys) > 0 }

// Check refuses settings that would let strangers in at the listening address.
func (a Access) Check(listen string) error {
	host, _, err := net.SplitHostPort(listen)
	if err != nil {
		return fmt.Errorf("--listen must be host:port, such as 127.0.0.1:8080, not %q", listen)
	}
	if !a.keyed() && !isLoopback(host) {
		return fmt.Errorf("%s is beyond loopback, where anyone could call: set QUESTLOG_GAME_KEY and QUESTLOG_ADMIN_KEY, or listen on 127.0.0.1", listen)
	}
	for _, key := range slices.Concat(a.GameKeys, a.AdminKeys) {
		if len(key) < MinKeyLength {
			return fmt.Errorf("a key is shorter than %d characters: make one with `openssl rand -hex 24`", MinKeyLength)
		}
	}
	if slices.ContainsFunc(a.GameKeys, func(key string) bool { return slices.Contains(a.AdminKeys, key) }) {
		return errors.New("a game key is also an admin key, and players can extract a game key: use two different keys")
	}
	for _, origin := range a.AllowOrigins {
		if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
			return fmt.Errorf("--allow-origin must be scheme://host[:port] with no path or wildcard, not %q", origin)
		}
	}
	if a.RateLimit < 1 {
		return errors.New("--rate-limit must be at least 1")
	}
	return nil
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}

// gate decides who a caller is.
type gate struct {
	Access
	// callers is keyed by a hash, so that the time a lookup takes says nothing about a key.
	callers map[[sha256.Size]byte]caller
	local   caller
}

type caller struct {
	role    Role
	limiter *rate.Limiter
}

func newGate(a Access) *gate {
	as := func(role Role) caller { return caller{role, rate.NewLimiter(rate.Limit(a.RateLimit), a.RateLimit)} }
	g := &gate{Access: a, callers: map[[sha256.Size]byte]caller{}, local: as(Admin)}
	for role, keys := range map[Role][]string{Game: a.GameKeys, Admin: a.AdminKeys} {
		for _, key := range keys {
			g.callers[sha256.Sum256([]byte(key))] = as(role)
		}
	}
	return g
}

const loginPrompt = `Basic realm="Questlog: any user name, and the admin key as password"`

// admit returns the caller's role if it is at least need.
func (g *gate) admit(w http.ResponseWriter, r *http.Request, need Role) (Role, error) {
	if need == Anyone {
		return Anyone, nil
	}
	if err := g.checkBrowser(r, need); err != nil {
		return Anyone, err
	}
	who := g.local
	if g.keyed() {
		var known bool
		if who, known = g.callers[sha256.Sum256([]byte(KeyOf(r)))]; !known {
			if need == Admin {
				w.Header().Set("WWW-Authenticate", loginPrompt)
			}
			return Anyone, Errorf(http.StatusUnauthorized, "a valid key is needed: send it as \"Authorization: Bearer KEY\"")
		}
	}
	if who.role < need {
		status := http.StatusForbidden
		// A browser goes on sending a password until it is asked for another.
		if _, _, typed := r.BasicAuth(); typed {
			status = http.StatusUnauthorized
			w.Header().Set("WWW-Authenticate", loginPrompt)
		}
		return Anyone, Errorf(status, "a game key may only send events and ask for boards: use an admin key")
	}
	if !who.limiter.Allow() {
		return Anyone, Errorf(http.StatusTooManyRequests, "this key is past its limit of %d requests a second: send events in batches, or raise --rate-limit", g.RateLimit)
	}
	return who.role, nil
}

// KeyOf returns the key that a request carries, as a bearer token, as a password, or in OpenFeature's header X-API-Key.
func KeyOf(r *http.Request) string {
	if scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return key
	}
	_, key, _ := r.BasicAuth()
	return cmp.Or(key, r.Header.Get("X-API-Key"))
}

// checkBrowser stops a web page from using its visitor's place on loopback, or
// the admin key that their browser remembers.
func (g *gate) checkBrowser(r *http.Request, need Role) error {
	// A name that an attacker points at 127.0.0.1 would make their page our own origin.
	if host := (&url.URL{Host: r.Host}).Hostname(); !g.keyed() && !isLoopback(host) {
		return Errorf(http.StatusForbidden, "without keys this service answers only as localhost or 127.0.0.1: use that name, or set keys")
	}
	origin := r.Header.Get("Origin")
	if need == Game && slices.ContainsFunc(g.AllowOrigins, func(allowed string) bool { return strings.EqualFold(allowed, origin) }) {
		return nil
	}
	var foreign bool
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
	case "":
		_, host, _ := strings.Cut(origin, "://")
		foreign = origin != "" && host != r.Host
	default:
		// Following a link to one of our pages shows it to the visitor, not to the page that linked.
		foreign = r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"
	}
	if foreign {
		return Errorf(http.StatusForbidden, "requests from other web origins are refused: list a browser game's origin in --allow-origin")
	}
	return nil
}
