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
	"sync"

	"golang.org/x/time/rate"
)

// MinKeyLength keeps keys that could be guessed out.
const MinKeyLength = 16

// Access is the flags that say who may call.
type Access struct {
	GameKeys     []string `name:"game-key" placeholder:"KEY" help:"Keys that may send events and ask for boards."`
	AdminKeys    []string `name:"admin-key" placeholder:"KEY" help:"Keys that may do everything."`
	AllowOrigins []string `name:"allow-origin" placeholder:"ORIGIN" help:"Origins of browser games, such as https://play.example.com."`
	RateLimit    int      `default:"20000" help:"Requests a second that one key may make to one process."`
}

// HasKeys reports whether the flags give any.
func (a Access) HasKeys() bool { return len(a.GameKeys)+len(a.AdminKeys) > 0 }

// Check refuses settings that would let strangers in.
func (a Access) Check() error {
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

// IsLoopback reports whether a host is this machine, and can be reached from no other.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}

// Caller is who a request is from.
type Caller struct {
	Name string
	Role Role
	// SignedIn is set for a person who has a session, and not a key.
	SignedIn bool
}

// The names of the callers who have no named key.
const localName, gameKeyName, adminKeyName = "local", "game key", "admin key"

// ReservedNames are those that no named key can have.
var ReservedNames = []string{localName, gameKeyName, adminKeyName, "questlog"}

// Directory knows the callers whom the flags do not.
type Directory struct {
	// HasKeys reports whether there are named keys, and Holder returns who has the one with some SHA-256.
	HasKeys func() bool
	Holder  func([sha256.Size]byte) (Caller, bool)
	// Person returns who is signed in. It is nil if nobody can be.
	Person func(*http.Request) (Caller, bool)
}

// gate decides who a caller is.
type gate struct {
	Access
	directory Directory
	// callers is keyed by a hash, so that the time a lookup takes says nothing about a key.
	callers map[[sha256.Size]byte]Caller
	// limiters has a *rate.Limiter for each key's hash, and for each name of someone who has none.
	limiters sync.Map
}

func newGate(a Access, directory Directory) *gate {
	g := &gate{Access: a, directory: directory, callers: map[[sha256.Size]byte]Caller{}}
	for caller, keys := range map[Caller][]string{{Name: gameKeyName, Role: Game}: a.GameKeys, {Name: adminKeyName, Role: Admin}: a.AdminKeys} {
		for _, key := range keys {
			g.callers[sha256.Sum256([]byte(key))] = caller
		}
	}
	return g
}

// open reports whether every caller is an admin. A service starts that way only on loopback.
func (g *gate) open() bool {
	return !g.HasKeys() && g.directory.Person == nil && !g.directory.HasKeys()
}

// identify returns a request's caller, and what their rate is limited by.
func (g *gate) identify(r *http.Request) (who Caller, limited any, known bool) {
	key := KeyOf(r)
	switch {
	case g.open():
		return Caller{Name: localName, Role: Admin}, localName, true
	case key == "" && g.directory.Person != nil:
		who, known = g.directory.Person(r)
		return who, who.Name, known
	}
	hash := sha256.Sum256([]byte(key))
	if who, known = g.callers[hash]; !known {
		who, known = g.directory.Holder(hash)
	}
	return who, hash, known
}

const loginPrompt = `Basic realm="Questlog: any user name, and your key as the password"`

// errSignIn sends a browser to sign in.
var errSignIn = errors.New("not signed in")

// admit returns the caller if they have one of the roles needed.
func (g *gate) admit(w http.ResponseWriter, r *http.Request, need Role) (Caller, error) {
	if need == Anyone {
		return Caller{}, nil
	}
	if err := g.checkBrowser(r, need); err != nil {
		return Caller{}, err
	}
	who, limited, known := g.identify(r)
	switch _, _, typed := r.BasicAuth(); {
	case !known && g.directory.Person != nil && KeyOf(r) == "" && r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html"):
		return who, errSignIn
	case !known:
		if need&Game == 0 && g.directory.Person == nil {
			w.Header().Set("WWW-Authenticate", loginPrompt)
		}
		return who, Errorf(http.StatusUnauthorized, "a valid key is needed: send it as \"Authorization: Bearer KEY\"")
	case who.Role&need == 0:
		status := http.StatusForbidden
		if typed && who.Role&people == 0 { // a browser goes on sending a password until it is asked for another
			status = http.StatusUnauthorized
			w.Header().Set("WWW-Authenticate", loginPrompt)
		}
		return who, Errorf(status, "%q has the role %s, and this needs one of %s", who.Name, who.Role, need)
	}
	limiter, ok := g.limiters.Load(limited)
	if !ok {
		limiter, _ = g.limiters.LoadOrStore(limited, rate.NewLimiter(rate.Limit(g.RateLimit), g.RateLimit))
	}
	if !limiter.(*rate.Limiter).Allow() {
		return who, Errorf(http.StatusTooManyRequests, "this key is past its limit of %d requests a second: send events in batches, or raise --rate-limit", g.RateLimit)
	}
	return who, nil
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
// the key or the session that their browser remembers.
func (g *gate) checkBrowser(r *http.Request, need Role) error {
	// A name that an attacker points at 127.0.0.1 would make their page our own origin.
	if host := (&url.URL{Host: r.Host}).Hostname(); g.open() && !IsLoopback(host) {
		return Errorf(http.StatusForbidden, "without keys this service answers only as localhost or 127.0.0.1: use that name, or set keys")
	}
	origin := r.Header.Get("Origin")
	if need&Game != 0 && slices.ContainsFunc(g.AllowOrigins, func(allowed string) bool { return strings.EqualFold(allowed, origin) }) {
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
