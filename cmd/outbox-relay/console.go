package main

import (
	"go.uber.org/zap"

	"github.com/outbox-relay/outbox-relay/internal/console"
	"github.com/outbox-relay/outbox-relay/internal/console/access"
)

type consoleFlags struct {
	Listen           string   `default:"127.0.0.1:8080" group:"Console" help:"Address of the console and River UI, or empty for none. Any but loopback needs a sign-in."`
	ConsoleURL       string   `name:"console-url" placeholder:"URL" group:"Console" help:"The console's address as browsers see it, if that has a host name."`
	ConsoleHtpasswd  string   `placeholder:"FILE" group:"Console" help:"Sign in by password: lines from 'htpasswd -nB NAME'. Each user may view."`
	ConsoleOperators []string `placeholder:"WHO" group:"Console" help:"Who may act: names in the password file, or as for --oidc-viewers."`

	OIDCIssuer       string   `name:"oidc-issuer" placeholder:"URL" group:"Console" help:"Sign in by OpenID Connect, at this issuer."`
	OIDCClientID     string   `name:"oidc-client-id" placeholder:"ID" group:"Console" help:"The console's client at the issuer."`
	OIDCClientSecret string   `name:"oidc-client-secret" placeholder:"SECRET" group:"Console" help:"Its secret. Prefer the variable: other users can see flags."`
	OIDCViewers      []string `name:"oidc-viewers" placeholder:"WHO" group:"Console" help:"Who may view: verified email addresses, group:NAME, sub:ID, or * for all."`
	OIDCGroupsClaim  string   `name:"oidc-groups-claim" default:"groups" group:"Console" help:"The ID token's claim that lists groups."`
	OIDCScopes       []string `name:"oidc-scopes" placeholder:"SCOPE" group:"Console" help:"Scopes to ask for beside openid, email and profile."`
}

// serveConsole starts the console, unless --listen is empty, and returns a function that stops it.
func (f consoleFlags) serveConsole(databaseURL string, log *zap.Logger) (stop func(), err error) {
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
