package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/gorilla/securecookie"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/pipeline"
)

// OIDC is the flags of sign-in by OpenID Connect.
type OIDC struct {
	Issuer       string   `name:"oidc-issuer" placeholder:"URL" help:"The OpenID provider that people sign in to the site with."`
	ClientID     string   `name:"oidc-client-id" default:"questlog" placeholder:"ID" help:"Questlog's id at that provider."`
	ClientSecret string   `name:"oidc-client-secret" placeholder:"SECRET" help:"Its secret."`
	Roles        []string `name:"oidc-role" placeholder:"ROLE=WHO" help:"Who has a role: editor=ann@example.com, viewer=@example.com or support=group:care."`
	GroupsClaim  string   `name:"oidc-groups-claim" default:"groups" placeholder:"NAME" help:"The claim that lists a person's groups."`
	PublicURL    string   `placeholder:"URL" help:"Where people reach the site, for sign-in and for the links in alerts (by default, as each request has it)."`
}

// grants returns the roles of each address, domain and group.
func (o OIDC) grants() (map[string]httpapi.Role, error) {
	grants := map[string]httpapi.Role{}
	for _, grant := range o.Roles {
		name, who, _ := strings.Cut(grant, "=")
		var role httpapi.Role
		if err := role.UnmarshalText([]byte(name)); err != nil {
			return nil, fmt.Errorf("--oidc-role %.60q: %w", grant, err)
		}
		if !strings.HasPrefix(who, groupPrefix) {
			who = strings.ToLower(strings.TrimPrefix(who, "*"))
		}
		if !strings.Contains(who, "@") && !strings.HasPrefix(who, groupPrefix) {
			return nil, fmt.Errorf("--oidc-role %.60q must name an address, @DOMAIN or group:NAME after the =", grant)
		}
		grants[who] |= role
	}
	return grants, nil
}

const groupPrefix = "group:"

// Check refuses flags that cannot work.
func (o OIDC) Check() error {
	for flag, address := range map[string]string{"--oidc-issuer": o.Issuer, "--public-url": o.PublicURL} {
		if u, err := url.Parse(address); address != "" && (err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http") {
			return fmt.Errorf("%s must be a URL such as https://example.com, not %.80q", flag, address)
		}
	}
	if u, _ := url.Parse(o.Issuer); u.Scheme == "http" && !httpapi.IsLoopback(u.Hostname()) {
		return errors.New("--oidc-issuer must be https, or anyone on the network could sign in as anyone")
	}
	if (o.Issuer == "") != (len(o.Roles) == 0) {
		return errors.New("--oidc-issuer and --oidc-role go together: name the provider, and who has which role")
	}
	_, err := o.grants()
	return err
}

// SignIn keeps people signed in with a cookie, which every service on the log can check.
type SignIn struct {
	OIDC
	log      *pipeline.Log
	grants   map[string]httpapi.Role
	client   *http.Client
	provider atomic.Pointer[oidc.Provider]
}

// NewSignIn takes flags that have been checked. It asks nothing of the provider until someone signs in.
func NewSignIn(flags OIDC, log *pipeline.Log) *SignIn {
	grants, _ := flags.grants()
	return &SignIn{OIDC: flags, log: log, grants: grants, client: &http.Client{Timeout: 10 * time.Second}}
}

// cookie is a kind of signed and encrypted cookie.
type cookie struct {
	name     string
	lifetime time.Duration
}

var (
	sessionCookie = cookie{"questlog_session", 12 * time.Hour}
	attemptCookie = cookie{"questlog_sign_in", 10 * time.Minute}
)

// session says who is signed in. It has no roles, so that a change of the flags takes effect at once.
type session struct {
	Issuer, Name string
	// Is has their address, its domain and their groups, as far as any of those has a role.
	Is []string
}

// attempt is a sign-in that is under way at the provider.
type attempt struct{ State, Nonce, Verifier, Next string }

func (s *SignIn) codec(c cookie) *securecookie.SecureCookie {
	notices := s.log.Notices()
	return securecookie.New(derive(notices, "cookie signature"), derive(notices, "cookie cipher")).MaxAge(int(c.lifetime.Seconds())).SetSerializer(securecookie.JSONEncoder{})
}

func (s *SignIn) read(r *http.Request, c cookie, into any) bool {
	sent, err := r.Cookie(c.name)
	return err == nil && s.log.Notices().Secret != "" && s.codec(c).Decode(c.name, sent.Value, into) == nil
}

// write sets a cookie, or with nil clears it.
func (s *SignIn) write(w http.ResponseWriter, r *http.Request, c cookie, value any) (err error) {
	set := &http.Cookie{Name: c.name, MaxAge: -1, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(s.base(r), "https:")}
	if value != nil {
		set.MaxAge = int(c.lifetime.Seconds())
		set.Value, err = s.codec(c).Encode(c.name, value)
	}
	http.SetCookie(w, set)
	return err
}

// Person returns who is signed in.
func (s *SignIn) Person(r *http.Request) (httpapi.Caller, bool) {
	var who session
	if !s.read(r, sessionCookie, &who) || who.Issuer != s.Issuer {
		return httpapi.Caller{}, false
	}
	caller := httpapi.Caller{Name: who.Name, SignedIn: true}
	for _, is := range who.Is {
		caller.Role |= s.grants[is]
	}
	return caller, caller.Role != 0
}

// base is the site's address, with no slash at its end.
func (s *SignIn) base(r *http.Request) string {
	scheme := "http://"
	if r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https://"
	}
	return strings.TrimSuffix(cmp.Or(s.PublicURL, scheme+r.Host), "/")
}

func (s *SignIn) configure(ctx context.Context, r *http.Request) (*oidc.Provider, *oauth2.Config, error) {
	if s.provider.Load() == nil {
		provider, err := oidc.NewProvider(context.WithoutCancel(ctx), s.Issuer)
		if err != nil {
			return nil, nil, httpapi.Errorf(http.StatusBadGateway, "the sign-in provider does not answer as it should: %.300v", err)
		}
		s.provider.Store(provider)
	}
	provider, scopes := s.provider.Load(), []string{oidc.ScopeOpenID, "email", "profile"}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	if provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") { // others refuse the scope, and send the claim anyway
		scopes = append(scopes, "groups")
	}
	return provider, &oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: s.base(r) + "/signed-in", Scopes: scopes}, nil
}

// ownPage matches the address of one of the site's pages, relative to the others.
var ownPage = regexp.MustCompile(`^[a-z]*(\?[^\s]{0,1000})?$`)

// Begin serves GET /sign-in, by sending the visitor to the provider.
func (s *SignIn) Begin(w http.ResponseWriter, r *http.Request) error {
	_, client, err := s.configure(oidc.ClientContext(r.Context(), s.client), r)
	if err == nil && s.log.Notices().Secret == "" {
		err = s.log.EnsureSecret(r.Context())
	}
	if err != nil {
		return err
	}
	a := attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: ownPage.FindString(r.URL.Query().Get("next"))}
	if err := s.write(w, r, attemptCookie, a); err != nil {
		return err
	}
	return httpapi.Redirect(w, client.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)))
}

// Finish serves GET /signed-in, to which the provider sends the visitor back.
func (s *SignIn) Finish(w http.ResponseWriter, r *http.Request) error {
	var a attempt
	if !s.read(r, attemptCookie, &a) || r.URL.Query().Get("state") != a.State {
		return httpapi.Errorf(http.StatusBadRequest, "this sign-in has expired, or began in another browser: open the site again")
	}
	who, err := s.identify(oidc.ClientContext(r.Context(), s.client), r, a)
	if err != nil {
		return httpapi.Errorf(http.StatusForbidden, "the sign-in failed: %.300v", err)
	}
	if len(who.Is) == 0 {
		return httpapi.Errorf(http.StatusForbidden, "%.100s has no role in Questlog: an admin can give one with --oidc-role", who.Name)
	}
	if err := errors.Join(s.write(w, r, attemptCookie, nil), s.write(w, r, sessionCookie, who)); err != nil {
		return err
	}
	return httpapi.Redirect(w, "./"+a.Next)
}

func (s *SignIn) identify(ctx context.Context, r *http.Request, a attempt) (session, error) {
	provider, client, err := s.configure(ctx, r)
	if refusal := r.URL.Query().Get("error"); err != nil || refusal != "" {
		return session{}, cmp.Or(err, errors.New(refusal))
	}
	token, err := client.Exchange(ctx, r.URL.Query().Get("code"), oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return session{}, err
	}
	raw, _ := token.Extra("id_token").(string)
	id, err := provider.Verifier(&oidc.Config{ClientID: s.ClientID}).Verify(ctx, raw)
	if err != nil || id.Nonce != a.Nonce {
		return session{}, cmp.Or(err, errors.New("the provider's token is for another sign-in"))
	}
	var fromToken, fromProfile json.RawMessage
	if err := id.Claims(&fromToken); err != nil {
		return session{}, err
	}
	// Some providers keep the address and the groups out of the token.
	if profile, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token)); err == nil && profile.Subject == id.Subject {
		_ = profile.Claims(&fromProfile) // it has been parsed once
	}
	return s.sessionOf(id.Subject, gjson.ParseBytes(fromToken), gjson.ParseBytes(fromProfile)), nil
}

// sessionOf believes an address only if the provider says that it has verified it. With some, anyone can type any.
func (s *SignIn) sessionOf(subject string, sources ...gjson.Result) session {
	who := session{Issuer: s.Issuer}
	for _, claims := range sources {
		if address := strings.ToLower(claims.Get("email").Str); strings.Contains(address, "@") && (claims.Get("email_verified").Bool() || claims.Get("xms_edov").Bool()) {
			who.Name, who.Is = address, append(who.Is, address, address[strings.LastIndexByte(address, '@'):])
		}
		for _, group := range claims.Get(gjson.Escape(s.GroupsClaim)).Array() {
			who.Is = append(who.Is, groupPrefix+group.String())
		}
	}
	who.Name = cmp.Or(who.Name, sources[0].Get("preferred_username").Str, subject)
	who.Is = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(who.Is))), func(is string) bool { return s.grants[is] == 0 })
	return who
}

// End serves POST /sign-out.
func (s *SignIn) End(w http.ResponseWriter, r *http.Request) error {
	return cmp.Or(s.write(w, r, sessionCookie, nil), httpapi.Redirect(w, "signed-out"))
}

// Ended serves GET /signed-out. Any other page would sign the visitor in again.
func (s *SignIn) Ended(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, `<!doctype html><meta name="color-scheme" content="light dark"><title>Questlog</title><p>You are signed out of Questlog. <a href="sign-in">Sign in</a>`) // the caller has gone
	return nil
}
