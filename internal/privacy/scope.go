package privacy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/questlog/questlog/events"
	"github.com/questlog/questlog/internal/facts"
	"github.com/questlog/questlog/person"
	"github.com/questlog/questlog/pipeline"
)

// Request names a person by any of their ids.
type Request struct {
	Player  string
	Rulings Rulings
	// By is who asks, for the record.
	By string
}

// Rulings are an admin's answers to the doubts that stopped a request.
type Rulings struct {
	With    []string `placeholder:"NAME" sep:"none" env:"-" help:"An id or a reject that is in doubt, and is this person's. May be repeated."`
	Without []string `placeholder:"NAME" sep:"none" env:"-" help:"One that is not. May be repeated."`
	Others  string   `placeholder:"with|without" env:"-" help:"The same for all others that are in doubt."`
}

func (r Rulings) on(name string) person.Ruling {
	switch {
	case slices.Contains(r.Without, name):
		return person.NotTheirs
	case slices.Contains(r.With, name) || r.Others == "with":
		return person.Theirs
	case r.Others == "without":
		return person.NotTheirs
	}
	return person.Unsettled
}

// Check refuses a request that cannot be about a player, or that contradicts itself.
func (r Request) Check() error {
	if r.Player == "" || r.Player == events.SystemPlayer || len(r.Player) > events.MaxNameLength {
		return fmt.Errorf("%.80q is not a player's id", r.Player)
	}
	if others := r.Rulings.Others; others != "" && others != "with" && others != "without" {
		return fmt.Errorf(`"others" must be with or without, not %.40q`, others)
	}
	for _, name := range r.Rulings.With {
		if slices.Contains(r.Rulings.Without, name) {
			return fmt.Errorf("%.80q is named both with and without", name)
		}
	}
	return nil
}

// Doubt is an id or a reject that may or may not be a person's.
type Doubt struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

// UnsettledError says that nothing was done, since it is not known what is the person's.
type UnsettledError struct {
	Player string
	Doubts []Doubt
}

// listedDoubts is how many an error spells out.
const listedDoubts = 20

func (e *UnsettledError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "nothing was done for %q, as it is not known whether these are theirs:", e.Player)
	for _, d := range e.Doubts[:min(len(e.Doubts), listedDoubts)] {
		fmt.Fprintf(&text, "\n  %q: %s", d.Name, d.Why)
	}
	if more := len(e.Doubts) - listedDoubts; more > 0 {
		fmt.Fprintf(&text, "\n  and %d more", more)
	}
	return text.String()
}

// scope is all that a request reaches.
type scope struct {
	Request
	// ids has the account first.
	ids     []string
	rejects []*heldReject
	doubts  []Doubt
}

func (sc *scope) inDoubt() bool { return len(sc.doubts) > 0 }

func (sc *scope) unsettled() error {
	if !sc.inDoubt() {
		return nil
	}
	return &UnsettledError{Player: sc.Player, Doubts: sc.doubts}
}

// search is what some requests reach, with the aliases and the rejects that were read to find that.
type search struct {
	scopes  []*scope
	claims  *facts.Claims
	rejects []*heldReject
}

// search gives each request its scope, by all that has been acknowledged.
func (s *Service) search(ctx context.Context, requests []Request) (*search, error) {
	if err := s.log.Settle(ctx, pipeline.FactsGroup); err != nil {
		return nil, err
	}
	ctx = s.store.Consistent(ctx)
	if err := facts.Await(ctx, s.store); err != nil {
		return nil, err
	}
	scopes, claims := make([]*scope, len(requests)), facts.NewClaims(s.store)
	err := claims.Resolve(ctx, func() {
		for i, r := range requests {
			ids, doubts := person.Reach(r.Player, claims.Of, r.Rulings.on)
			scopes[i] = &scope{Request: r, ids: accountFirst(ids, claims)}
			for _, d := range doubts {
				scopes[i].doubts = append(scopes[i].doubts, Doubt{Name: d.ID, Why: describe(d)})
			}
		}
	})
	if err != nil {
		return nil, err
	}
	rejects, err := s.findRejects(ctx, byID(scopes))
	if err != nil {
		return nil, err
	}
	shareOut(rejects, scopes)
	return &search{scopes, claims, rejects}, nil
}

// withoutDoubts returns the scopes that are not in doubt. A reject that mentions several
// people may have gone to one who is, so it shares those out again among the rest.
func (s *search) withoutDoubts() []*scope {
	left := slices.Clone(s.scopes)
	for slices.ContainsFunc(left, (*scope).inDoubt) {
		left = slices.DeleteFunc(left, (*scope).inDoubt)
		shareOut(s.rejects, left)
	}
	return left
}

// accountFirst puts ids in the order that they are shown in everywhere: accounts, and then guests as they joined.
func accountFirst(ids []string, claims *facts.Claims) []string {
	joined := func(id string) int64 {
		if i := slices.IndexFunc(claims.Of(id), func(c person.Claim) bool { return c.Guest == id }); i >= 0 {
			return claims.Of(id)[i].Received
		}
		return 0
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(cmp.Compare(joined(a), joined(b)), strings.Compare(a, b)) })
	return ids
}

func describe(d person.Doubt) string {
	claim := fmt.Sprintf("an alias says that %q went by %q before", d.Claim.Account, d.Claim.Guest)
	switch {
	case !d.Joins:
		return claim + ", but an earlier one says otherwise"
	case d.Claim.Proof == person.ByDevice:
		return claim + ", and proves the guest, but anyone with a game key can name an account"
	}
	return claim + ", with no proof, as anyone with a game key can"
}
