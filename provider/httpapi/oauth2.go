package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"
)

const (
	tokenTimeout = 15 * time.Second
	// tokenMargin is how long before its expiry a token is replaced, unless that is over half its life.
	tokenMargin = 30 * time.Second
)

// tokenSource keeps an OAuth2 access token, and lets all waiting calls share one fetch.
type tokenSource struct {
	id, secret func() string
	client     *http.Client
	fetches    singleflight.Group
	config     clientcredentials.Config // used only within fetches

	mu      sync.Mutex
	token   string
	renewAt time.Time // zero if the token has no expiry
}

func (b builder) oauth2(at setting, config OAuth2) error {
	endpoint, err := b.endpoint(at.at("token_url"), config.TokenURL)
	if err != nil {
		return err
	}
	if config.ClientID == "" {
		return at.errorf("client_id is required")
	}
	b.tokens = &tokenSource{
		config: clientcredentials.Config{TokenURL: endpoint.String(), Scopes: config.Scopes, EndpointParams: url.Values{}},
		client: &http.Client{
			Transport: b.transport, Timeout: tokenTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if b.tokens.id, err = b.credential(at.at("client_id"), config.ClientID); err != nil {
		return err
	}
	if b.tokens.secret, err = b.credential(at.at("client_secret"), config.ClientSecret); err != nil {
		return err
	}
	for name, source := range config.Params {
		value, err := b.constant(at.at("params", name), source)
		if err != nil {
			return err
		}
		b.tokens.config.EndpointParams.Set(name, value)
	}
	return nil
}

func (s *tokenSource) get(ctx context.Context) (string, error) {
	if token := s.cached(); token != "" {
		return token, nil
	}
	select {
	case <-ctx.Done():
		return "", errors.New("the token endpoint did not answer in time")
	case fetched := <-s.fetches.DoChan("", func() (any, error) { return s.fetch() }):
		return fetched.Val.(string), fetched.Err
	}
}

func (s *tokenSource) cached() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.renewAt.IsZero() && time.Now().After(s.renewAt) {
		return ""
	}
	return s.token
}

// fetch has a context of its own, because it serves many calls. Its errors quote no answer.
func (s *tokenSource) fetch() (string, error) {
	if token := s.cached(); token != "" {
		return token, nil
	}
	s.config.ClientID, s.config.ClientSecret = s.id(), s.secret()
	token, err := s.config.Token(context.WithValue(context.Background(), oauth2.HTTPClient, s.client))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", fmt.Errorf("the token endpoint answered HTTP %d", refusal.Response.StatusCode)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return "", fmt.Errorf("the token endpoint: %s", describe(failure.Err))
	}
	if err != nil || checkHeaderValue(token.AccessToken) != nil {
		return "", errors.New("the token endpoint's answer holds no usable token")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token, s.renewAt = token.AccessToken, time.Time{}
	if !token.Expiry.IsZero() {
		s.renewAt = token.Expiry.Add(-min(tokenMargin, time.Until(token.Expiry)/2))
	}
	return s.token, nil
}

// drop forgets a token that the provider has refused.
func (s *tokenSource) drop(authorization string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token == strings.TrimPrefix(authorization, "Bearer ") {
		s.token = ""
	}
}
