package access

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"go.uber.org/zap"
	"golang.org/x/oauth2"
)

// OIDC describes sign-in by OpenID Connect.
type OIDC struct {
	Issuer, ClientID, ClientSecret string
	Scopes                         []string // beside openid, email and profile
	GroupsClaim                    string   // default: groups
	// Viewers may look. Each is a verified email address, group:NAME, sub:ID, or * for all whom the issuer signs in.
	Viewers []string
}

const (
	callbackPath = "/auth/callback"
	// SignOutPath ends an OIDC session on POST.
	SignOutPath = "/auth/sign-out"
)

// attempt ties the issuer's answer to the browser that asked for it.
type attempt struct{ Nonce, Verifier, ReturnTo string }

type signIn struct {
	OIDC
	operators []string
	public    *url.URL
	sessions  cookies[User]
	attempts  cookies[attempt]
	client    *http.Client
	issuer    atomic.Pointer[oidc.Provider]
	log       *zap.Logger
	refuse    Refuse
}

func newOIDC(config OIDC, operators []string, public *url.URL, log *zap.Logger, refuse Refuse) (identifier, error) {
	members := slices.Concat(config.Viewers, operators)
	issuer, err := url.Parse(config.Issuer)
	switch {
	case err != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback(issuer.Hostname())):
		return nil, errors.New("--oidc-issuer must be an https URL")
	case config.ClientID == "" || public.Host == "":
		return nil, errors.New("--oidc-issuer needs --oidc-client-id and --console-url")
	case len(config.ClientSecret) < 16:
		return nil, errors.New("--oidc-client-secret needs at least 16 characters, since sessions are sealed with it")
	case len(members) == 0:
		return nil, errors.New("--oidc-issuer lets nobody in: add --oidc-viewers or --console-operators")
	}
	if err := checkMembers(members); err != nil {
		return nil, err
	}
	// Every replica derives the same key, and a change of roles ends the sessions made under the old ones.
	purpose := fmt.Sprintf("outbox-relay console %q %q %q %q", public, config.Issuer, config.Viewers, operators)
	key, err := hkdf.Key(sha256.New, []byte(config.ClientSecret), nil, purpose, 64)
	if err != nil {
		return nil, fmt.Errorf("derive the session key: %w", err)
	}
	secure := public.Scheme == "https"
	s := &signIn{
		OIDC: config, operators: operators, public: public, log: log, refuse: refuse,
		sessions: newCookies[User](key, 8*time.Hour, secure),
		attempts: newCookies[attempt](key, 10*time.Minute, secure),
		client:   &http.Client{Timeout: 10 * time.Second},
	}
	return s.identify, nil
}

func (s *signIn) identify(w http.ResponseWriter, r *http.Request) (User, bool) {
	user, signedIn := s.sessions.get(r, "session")
	switch {
	case r.URL.Path == callbackPath:
		s.finish(w, r)
	case r.URL.Path == SignOutPath && r.Method == http.MethodPost:
		s.sessions.clear(w, "session")
		s.refuse(w, r, http.StatusOK, "You have signed out.")
	case signedIn:
		return user, true
	case Reads(r) && strings.Contains(r.Header.Get("Accept"), "text/html"):
		s.begin(w, r)
	default:
		s.refuse(w, r, http.StatusUnauthorized, "You are not signed in, so nothing was done. Reload the page to sign in.")
	}
	return User{}, false
}

// discover runs at the first sign-in, so that an issuer that is down cannot keep the relay from starting.
func (s *signIn) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	issuer := s.issuer.Load()
	if issuer == nil {
		var err error
		if issuer, err = oidc.NewProvider(oidc.ClientContext(ctx, s.client), s.Issuer); err != nil {
			return nil, nil, fmt.Errorf("discover the issuer: %w", err)
		}
		s.issuer.Store(issuer)
	}
	return issuer, &oauth2.Config{
		ClientID: s.ClientID, ClientSecret: s.ClientSecret, Endpoint: issuer.Endpoint(),
		RedirectURL: s.public.String() + callbackPath,
		Scopes:      append([]string{oidc.ScopeOpenID, "email", "profile"}, s.Scopes...),
	}, nil
}

func (s *signIn) begin(w http.ResponseWriter, r *http.Request) {
	_, client, err := s.discover(r.Context())
	if err != nil {
		s.fail(w, r, http.StatusBadGateway, err)
		return
	}
	// A cookie for each attempt lets several tabs sign in at once.
	state := rand.Text()
	asked := attempt{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), ReturnTo: "/"}
	if uri := r.URL.RequestURI(); len(uri) < 1500 && strings.HasPrefix(uri, "/") {
		asked.ReturnTo = uri
	}
	if err := s.attempts.set(w, state, asked); err != nil {
		s.fail(w, r, http.StatusInternalServerError, err)
		return
	}
	http.Redirect(w, r, client.AuthCodeURL(state, oidc.Nonce(asked.Nonce), oauth2.S256ChallengeOption(asked.Verifier)), http.StatusFound)
}

func (s *signIn) finish(w http.ResponseWriter, r *http.Request) {
	state := r.URL.Query().Get("state")
	asked, ok := s.attempts.get(r, state)
	if !ok || asked.Nonce == "" {
		s.refuse(w, r, http.StatusBadRequest, "This sign-in has expired, or began in another browser. Start again at "+s.public.String()+".")
		return
	}
	s.attempts.clear(w, state)
	who, err := s.redeem(r, asked)
	if err != nil {
		s.fail(w, r, http.StatusUnauthorized, err)
		return
	}
	user := User{Name: who.name(), Operator: who.isAmong(s.operators), CanSignOut: true}
	if !user.Operator && !who.isAmong(s.Viewers) {
		s.log.Warn("console sign-in has no role", zap.String("user", user.Name), zap.Strings("groups", who.groups))
		s.refuse(w, r, http.StatusForbidden, user.Name+" is neither a viewer nor an operator here.")
		return
	}
	if err := s.sessions.set(w, "session", user); err != nil {
		s.fail(w, r, http.StatusInternalServerError, err)
		return
	}
	http.Redirect(w, r, s.public.String()+asked.ReturnTo, http.StatusSeeOther)
}

func (s *signIn) redeem(r *http.Request, asked attempt) (identity, error) {
	if refusal := r.URL.Query().Get("error"); refusal != "" {
		return identity{}, fmt.Errorf("the issuer answered %.100q", refusal)
	}
	ctx := oidc.ClientContext(r.Context(), s.client)
	issuer, client, err := s.discover(ctx)
	if err != nil {
		return identity{}, err
	}
	tokens, err := client.Exchange(ctx, r.URL.Query().Get("code"), oauth2.VerifierOption(asked.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its message can quote the answer, and the answer can quote the secret.
		return identity{}, fmt.Errorf("redeem the code: HTTP %d %.100q", refusal.Response.StatusCode, refusal.ErrorCode)
	} else if err != nil {
		return identity{}, fmt.Errorf("redeem the code: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := issuer.Verifier(&oidc.Config{ClientID: s.ClientID}).Verify(ctx, raw)
	if err != nil {
		return identity{}, fmt.Errorf("verify the ID token: %w", err)
	}
	if token.Nonce != asked.Nonce {
		return identity{}, errors.New("the ID token belongs to another sign-in")
	}
	return identityOf(token, cmp.Or(s.GroupsClaim, "groups"))
}

func (s *signIn) fail(w http.ResponseWriter, r *http.Request, status int, err error) {
	s.log.Warn("console sign-in failed", zap.String("from", r.RemoteAddr), zap.Error(err))
	s.refuse(w, r, status, "Signing in failed. The relay's log has the cause.")
}
