package httpapi

import (
	"fmt"
	"slices"
	"strings"
)

// Role is what a caller may do. Several are joined with |.
type Role uint8

const (
	// Game may send events and ask what a player gets. Players can extract its key.
	Game Role = 1 << iota
	// Server is a game's server, whose aliases and assignments are believed.
	Server
	// Viewer may read reports, pages and the config.
	Viewer
	// Editor may also change the config.
	Editor
	// Support may look at, export and erase players.
	Support
	// Admin may do everything.
	Admin

	// Anyone stands for a route that asks for no key.
	Anyone Role = 0
)

// RoleNames lists the roles, in the order of their bits.
var RoleNames = []string{"game", "server", "viewer", "editor", "support", "admin"}

const (
	games   = Game | Server | Admin
	readers = Viewer | Editor | Admin
	editors = Editor | Admin
	privacy = Support | Admin
	// people are those who use the site.
	people = readers | Support
)

// Routes says which roles may call each route. One that is not listed is for admins alone.
var Routes = map[string]Role{
	"GET /healthz":                 Anyone,
	"GET /readyz":                  Anyone,
	"GET /v1/openapi.yaml":         Anyone,
	"GET /v1/event.schema.json":    Anyone,
	"GET /v1/questlog.schema.json": Anyone,
	"GET /sign-in":                 Anyone,
	"GET /signed-in":               Anyone,
	"GET /signed-out":              Anyone,
	// These check for themselves that the caller is a learner.
	"GET /peer/player":             Anyone,
	"GET /peer/census/{partition}": Anyone,

	"POST /v1/events":                     games,
	"POST /v1/proposals":                  games,
	"POST /v1/assignments":                games,
	"POST /ofrep/v1/evaluate/flags":       games,
	"POST /ofrep/v1/evaluate/flags/{key}": games,
	"POST /v1/stories/{id}/forecast":      games,

	"GET /v1/status":           readers | Server,
	"GET /v1/models/{story}":   readers | Server,
	"GET /metrics":             readers,
	"GET /v1/quests":           readers,
	"GET /v1/experiments":      readers,
	"GET /v1/experiments/{id}": readers,
	"GET /v1/metrics/{name}":   readers,
	"GET /v1/funnels/{name}":   readers,
	"GET /v1/config":           readers,
	"GET /v1/config/history":   readers,

	"PUT /v1/config/{collection}/{id}":    editors,
	"DELETE /v1/config/{collection}/{id}": editors,
	"POST /v1/config/rollback":            editors,

	"GET /v1/players/{id}":        privacy,
	"GET /v1/players/{id}/export": privacy,
	"DELETE /v1/players/{id}":     privacy,

	"GET /{$}":              people,
	"GET /static/{name}":    people,
	"POST /sign-out":        people,
	"GET /explore":          readers,
	"GET /experiments":      readers,
	"GET /experiments/{id}": readers,
	"GET /experiment":       readers,
	"GET /quests":           readers,
	"GET /story":            readers,
	"GET /config":           readers,
	"GET /history":          readers,
	"GET /player":           privacy | Editor,
	"GET /board":            editors,
	"POST /board":           editors,
	"GET /edit":             editors,
	"POST /edit":            editors,
}

// May reports whether a caller with these roles may call a route.
func (r Role) May(pattern string) bool {
	need := rolesFor(pattern)
	return need == Anyone || r&need != 0
}

func rolesFor(pattern string) Role {
	if need, listed := Routes[pattern]; listed {
		return need
	}
	return Admin
}

func (r Role) String() string {
	var names []string
	for i, name := range RoleNames {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// MarshalText writes the roles' names, parted by commas.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what MarshalText writes, in any letter case.
func (r *Role) UnmarshalText(text []byte) error {
	*r = 0
	for name := range strings.SplitSeq(strings.ToLower(string(text)), ",") {
		i := slices.Index(RoleNames, strings.TrimSpace(name))
		if i < 0 {
			return fmt.Errorf("there is no role %.40q: use %s", name, strings.Join(RoleNames, ", "))
		}
		*r |= 1 << i
	}
	return nil
}
