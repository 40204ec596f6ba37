package httpapi

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

func (a Auth) schemes() (count int) {
	for _, isSet := range []bool{a.Bearer != "", a.Basic != nil, a.OAuth2 != nil} {
		if isSet {
			count++
		}
	}
	return count
}

func (b builder) auth() error {
	at, auth := setting{"auth"}, b.config.Auth
	if auth.schemes() > 1 {
		return at.errorf("give only one of bearer, basic and oauth2")
	}
	for _, name := range slices.Sorted(maps.Keys(auth.Query)) {
		value, err := b.template(at.at("query", name), auth.Query[name], expr.SigningVars, credential)
		if err != nil {
			return err
		}
		b.authQuery = append(b.authQuery, field{name: name, value: value})
	}
	if auth.OAuth2 == nil {
		return nil
	}
	return b.oauth2(at.at("oauth2"), *auth.OAuth2)
}

// credential compiles a template whose whole value is secret.
func (b builder) credential(at setting, source Text) (func() string, error) {
	template, err := b.template(at, source, 0, credential)
	if err != nil {
		return nil, err
	}
	if _, err := template.Render(&expr.Scope{}, nil); err != nil {
		return nil, at.errorf("%s", b.secrets.mask(err.Error()))
	}
	value := func() string {
		text, _ := template.Render(&expr.Scope{}, nil) // If a rotated file makes it fail, the provider refuses the empty value.
		return text
	}
	if len(template.Exprs) == 0 {
		b.secrets.add(credential, value)
	}
	return value, nil
}

// authorization adds the header for bearer or basic authentication.
func (b builder) authorization(headers map[string]field) (err error) {
	header, auth := field{name: "Authorization", secret: true}, b.config.Auth
	switch {
	case auth.Bearer != "":
		header.value, err = b.template(setting{"auth", "bearer"}, auth.Bearer, 0, credential)
		header.encode = func(token string) string { return "Bearer " + token }
	case auth.Basic != nil:
		at := setting{"auth", "basic"}
		if auth.Basic.Username == "" {
			return at.errorf("username is required")
		}
		userKind := confidential
		if auth.Basic.Password == "" {
			userKind = credential
		}
		if _, err := b.credential(at.at("password"), auth.Basic.Password); err != nil {
			return err
		}
		header.value, err = b.template(at.at("username"), auth.Basic.Username+":"+auth.Basic.Password, 0, userKind)
		header.encode = func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	default:
		return nil
	}
	headers[header.name] = header
	return err
}
