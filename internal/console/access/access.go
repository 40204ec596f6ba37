// Package access decides who may see and who may change what the console and River UI serve.
package access

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"go.uber.org/zap"
)

// Config says who is let in. Its zero value asks for no sign-in, and so suits only loopback.
type Config struct {
	// URL is the console's address as a browser sees it, such as https://outbox.example.com.
	URL string
	// Htpasswd is the path of a file of names and bcrypt hashes. Each of its users may view.
	Htpasswd string
	OIDC     OIDC
	// Operators may act. With Htpasswd they are names; with OIDC they are as OIDC.Viewers.
	Operators []string
}

// Authenticates reports whether users must sign in.
func (c Config) Authenticates() bool { return c.Htpasswd != "" || c.OIDC.Issuer != "" }

// User is who made a request.
type User struct {
	Name       string // empty where nobody signs in
	Operator   bool
	CanSignOut bool
}

type userKey struct{}

// UserOf returns the user of a request that the guard has let through.
func UserOf(r *http.Request) User {
	user, _ := r.Context().Value(userKey{}).(User)
	return user
}

// Refuse answers a request with an error that a person can read.
type Refuse func(w http.ResponseWriter, r *http.Request, status int, message string)

// An identifier returns the request's user, or answers the request itself and returns false.
type identifier func(http.ResponseWriter, *http.Request) (User, bool)

// Guard wraps a handler in the checks of host, origin, identity and role.
func Guard(config Config, log *zap.Logger, refuse Refuse, next http.Handler) (http.Handler, error) {
	public, err := config.publicURL()
	if err != nil {
		return nil, err
	}
	identify, err := config.identifier(public, log, refuse)
	if err != nil {
		return nil, err
	}
	origins := http.NewCrossOriginProtection()
	if public.Host != "" {
		if err := origins.AddTrustedOrigin(public.String()); err != nil {
			return nil, fmt.Errorf("--console-url: %w", err)
		}
	}

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !config.answersTo(public, r.Host) {
			refuse(w, r, http.StatusMisdirectedRequest, "The console does not answer to this host name. Name it in --console-url, with a sign-in.")
			return
		}
		if origins.Check(r) != nil {
			refuse(w, r, http.StatusForbidden, "This request came from another site, so nothing was changed.")
			return
		}
		user, ok := identify(w, r)
		if !ok {
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), userKey{}, user))
		// By method and not by path, so that it covers whatever River UI adds.
		if !user.Operator && !Reads(r) {
			refuse(w, r, http.StatusForbidden, "You are a viewer, and only operators can change anything.")
			return
		}
		next.ServeHTTP(w, r)
	}), nil
}

// Reads reports whether the request's method changes nothing.
func Reads(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (c Config) identifier(public *url.URL, log *zap.Logger, refuse Refuse) (identifier, error) {
	switch {
	case c.Htpasswd != "" && c.OIDC.Issuer != "":
		return nil, errors.New("--console-htpasswd and --oidc-issuer are both set: choose one")
	case c.Htpasswd != "":
		return newBasic(c.Htpasswd, c.Operators, log, refuse)
	case c.OIDC.Issuer != "":
		return newOIDC(c.OIDC, c.Operators, public, log, refuse)
	case len(c.Operators) > 0 || len(c.OIDC.Viewers) > 0 || c.OIDC.ClientID != "":
		return nil, errors.New("roles or an OIDC client are set, but nobody is asked to sign in: add --console-htpasswd or --oidc-issuer")
	case public.Host != "" && !isLoopback(public.Hostname()):
		return nil, fmt.Errorf("--console-url %s would let anyone act: add --console-htpasswd or --oidc-issuer", public)
	}
	return func(http.ResponseWriter, *http.Request) (User, bool) { return User{Operator: true}, true }, nil
}

func (c Config) publicURL() (*url.URL, error) {
	if c.URL == "" {
		return &url.URL{}, nil
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(c.URL, "/")))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return nil, errors.New("--console-url must be a scheme and a host with no path, such as https://outbox.example.com")
	}
	return u, nil
}

// answersTo defeats DNS rebinding, in which another site points its own name at this server.
func (c Config) answersTo(public *url.URL, host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	if isLoopback(name) || name != "" && name == public.Hostname() {
		return true
	}
	_, err := netip.ParseAddr(name)
	return err == nil && c.Authenticates()
}

func isLoopback(name string) bool {
	address, err := netip.ParseAddr(name)
	return name == "localhost" || err == nil && address.IsLoopback()
}
