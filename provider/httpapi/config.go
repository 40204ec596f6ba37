// Package httpapi is the provider.Provider that a configuration file describes: it builds HTTP
// requests from templates, sends each at most once, and reads the answers by rules.
package httpapi

import (
	"time"

	"github.com/outbox-relay/outbox-relay/provider"
)

// Defaults for a Config's zero values.
const (
	defaultConnectTimeout = 5 * time.Second
	defaultTimeout        = 30 * time.Second
	defaultKeyHeader      = "Idempotency-Key"
)

// Config describes an HTTP API.
type Config struct {
	// The scheme, host and optional path that each operation's path is added to.
	BaseURL Text `yaml:"base_url"`
	// Allows plain HTTP to a host other than this one.
	AllowHTTP bool `yaml:"allow_http"`
	// Headers for every request.
	Headers map[string]Text `yaml:"headers"`
	// How the relay proves who it is.
	Auth Auth `yaml:"auth"`
	// A private CA, and a client certificate for mutual TLS.
	TLS TLS `yaml:"tls"`
	// The URL of a proxy. The default follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
	Proxy Text `yaml:"proxy"`
	// The time allowed for connecting, and again for the TLS handshake. Default 5s.
	ConnectTimeout Duration `yaml:"connect_timeout"`
	// What the provider does with a key that it has seen before.
	Idempotency Idempotency `yaml:"idempotency"`
	// How long after its timeout a call may still take effect or be missing from a lookup.
	// The default, unknown, trusts no absence.
	MaxLag Lag `yaml:"max_lag"`
	// The call that books.
	Create *Operation `yaml:"create"`
	// The call that finds out what became of a create or cancel.
	Lookup *Operation `yaml:"lookup" jsonschema:"nullable"`
	// The call that undoes a booking.
	Cancel *Operation `yaml:"cancel" jsonschema:"nullable"`
}

// Auth is the credentials for every request.
type Auth struct {
	// A token for the Authorization header.
	Bearer Text `yaml:"bearer"`
	// HTTP basic authentication.
	Basic *Basic `yaml:"basic"`
	// The OAuth2 client credentials flow.
	OAuth2 *OAuth2 `yaml:"oauth2"`
	// Query parameters that hold a credential or a signature.
	Query map[string]Text `yaml:"query"`
}

// Basic is a user name and password.
type Basic struct {
	// The user name, or an API key.
	Username Text `yaml:"username"`
	// The password. It may be left out.
	Password Text `yaml:"password"`
}

// OAuth2 says how to get an access token.
type OAuth2 struct {
	// The token endpoint.
	TokenURL Text `yaml:"token_url"`
	// The client's id.
	ClientID Text `yaml:"client_id"`
	// The client's secret.
	ClientSecret Text `yaml:"client_secret"`
	// The scopes to ask for.
	Scopes []string `yaml:"scopes"`
	// More form fields for the token request, such as audience.
	Params map[string]Text `yaml:"params"`
}

// TLS names PEM files.
type TLS struct {
	// The certificates to trust instead of the system's.
	CAFile Text `yaml:"ca_file"`
	// The client certificate.
	CertFile Text `yaml:"cert_file"`
	// The client certificate's private key.
	KeyFile Text `yaml:"key_file"`
}

// Idempotency is the provider's promise about keys, and the form in which it wants them.
type Idempotency struct {
	// replay: gives the same answer again. reject: refuses a duplicate. none: books again.
	Mode provider.Mode `yaml:"mode" jsonschema:"enum=replay,enum=reject,enum=none"`
	// How long the provider remembers a key.
	Window Duration `yaml:"window"`
	// The header that always carries the key. By default it is Idempotency-Key, unless the request places the key elsewhere.
	Header string `yaml:"header"`
	// Puts the header's value in double quotes, as the IETF draft asks.
	Quoted bool `yaml:"quoted"`
	// uuid turns a key that is not a UUID into one.
	Format string `yaml:"format" jsonschema:"enum=uuid"`
	// A longer key is replaced by a hash of this many lower-case letters and digits.
	MaxLength int `yaml:"max_length" jsonschema:"minimum=16"`
}

// Operation is a create, lookup or cancel.
type Operation struct {
	Exchange `yaml:",inline"`
	// The time allowed for the whole call. Default 30s.
	Timeout Duration `yaml:"timeout"`
	// Other requests for some reservations. The first case that applies is sent instead.
	Cases []Case `yaml:"cases" jsonschema:"nullable"`
}

// Case is a request for the reservations that meet a condition. It takes the method, path,
// headers, ref, result and rules of its operation unless it has its own.
type Case struct {
	// The condition, which sees the reservation.
	When     Text `yaml:"when"`
	Exchange `yaml:",inline"`
}

// Exchange is one request and the rules for reading its answer.
type Exchange struct {
	// The HTTP method. Default GET for a lookup, else POST.
	Method string `yaml:"method"`
	// The path after base_url.
	Path Text `yaml:"path"`
	// Query parameters.
	Query *Tree `yaml:"query"`
	// Headers for this request.
	Headers map[string]Text `yaml:"headers"`
	// A JSON body. A create's default is the payload.
	JSON *Tree `yaml:"json"`
	// A form body. Nested values become a[b][0].
	Form *Tree `yaml:"form"`
	// A text body, such as XML. It needs a Content-Type header.
	Body Text `yaml:"body"`
	// An expression for the provider's id of the booking.
	Ref Text `yaml:"ref"`
	// Expressions for what else to keep of the answer.
	Result map[string]Text `yaml:"result"`
	// What an answer proves. The first rule that matches wins.
	Rules []Rule `yaml:"rules"`
	// A second request within the same call, sent when a rule says "then: next". It sees the first answer.
	Next *Exchange `yaml:"next" jsonschema:"nullable"`
}

// Rule gives the outcome of the answers that meet a condition.
type Rule struct {
	// The condition, which sees the answer.
	When Text `yaml:"when"`
	// The outcome.
	Then provider.Outcome `yaml:"then" jsonschema:"enum=confirmed,enum=rejected,enum=duplicate,enum=absent,enum=cancelled,enum=refused,enum=not_processed,enum=in_progress,enum=unknown,enum=review,enum=next"`
	// States that the provider gives this refusal to every call with this key throughout the window.
	Replayed bool `yaml:"replayed"`
	// false forbids sending the call again.
	Repeat *bool `yaml:"repeat"`
	// An expression for the provider's id, if this answer has it in another place.
	Ref Text `yaml:"ref"`
	// An expression for a few words to keep, such as the cause of a refusal.
	Reason Text `yaml:"reason"`
}
