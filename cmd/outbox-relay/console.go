package main

import (
	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/console"
	"github.com/outbox-relay/outbox-relay/internal/console/access"
)

type consoleFlags struct {
	Listen           string   `env:"OUTBOX_LISTEN" default:"127.0.0.1:8080" help:"Address of the console and River UI, or empty for none. Any but loopback needs a sign-in."`
	ConsoleURL       string   `env:"OUTBOX_CONSOLE_URL" name:"console-url" placeholder:"URL" help:"The console's address as browsers see it, if that has a host name."`
	ConsoleHtpasswd  string   `env:"OUTBOX_CONSOLE_HTPASSWD" placeholder:"FILE" help:"Sign in by password: lines from 'htpasswd -nB NAME'. Each user may view."`
	ConsoleOperators []string `env:"OUTBOX_CONSOLE_OPERATORS" placeholder:"WHO" help:"Who may act: names in the password file, or as for --oidc-viewers."`

	OIDCIssuer       string   `env:"OUTBOX_OIDC_ISSUER" name:"oidc-issuer" placeholder:"URL" help:"Sign in by OpenID Connect, at this issuer."`
	OIDCClientID     string   `env:"OUTBOX_OIDC_CLIENT_ID" name:"oidc-client-id" placeholder:"ID" help:"The console's client at the issuer."`
	OIDCClientSecret string   `env:"OUTBOX_OIDC_CLIENT_SECRET" name:"oidc-client-secret" placeholder:"SECRET" help:"Its secret. Prefer the variable: other users can see flags."`
	OIDCViewers      []string `env:"OUTBOX_OIDC_VIEWERS" name:"oidc-viewers" placeholder:"WHO" help:"Who may view: verified email addresses, group:NAME, sub:ID, or * for all."`
	OIDCGroupsClaim  string   `env:"OUTBOX_OIDC_GROUPS_CLAIM" name:"oidc-groups-claim" default:"groups" help:"The ID token's claim that lists groups."`
	OIDCScopes       []string `env:"OUTBOX_OIDC_SCOPES" name:"oidc-scopes" placeholder:"SCOPE" help:"Scopes to ask for beside openid, email and profile."`
}

// serve starts the console, unless --listen is empty, and returns a function that stops it.
func (f consoleFlags) serve(databaseURL string, log *zap.Logger) (stop func(), err error) {
	if f.Listen == "" {
		return func() {}, nil
	}
	server, err := console.Listen(f.Listen, console.Config{DatabaseURL: databaseURL, Logger: log, Access: access.Config{
		URL: f.ConsoleURL, Htpasswd: f.ConsoleHtpasswd, Operators: f.ConsoleOperators,
		OIDC: access.OIDC{
			Issuer: f.OIDCIssuer, ClientID: f.OIDCClientID, ClientSecret: f.OIDCClientSecret,
			Viewers: f.OIDCViewers, GroupsClaim: f.OIDCGroupsClaim, Scopes: f.OIDCScopes,
		},
	}})
	if err != nil {
		return nil, err
	}
	log.Info("serving the console", zap.String("url", server.URL), zap.String("river_ui", server.URL+"/river/"))
	return server.Close, nil
}
