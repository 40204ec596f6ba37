package httpapi

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

// API is an HTTP API that a Config describes.
type API struct {
	contract   provider.Contract
	keys       Idempotency
	base       url.URL
	operations map[provider.Operation][]*exchange // the cases, then the operation's own request
	authQuery  []field
	tokens     *tokenSource
	transport  *http.Transport
	secrets    secrets
	large      chan struct{} // holds a token for each large answer in memory
	parsing    chan struct{} // holds a token for each that rules are reading
}

// builder turns a Config into an API.
type builder struct {
	*API
	config   Config
	compiler *expr.Compiler
}

// New checks a Config and reads the variables and files that it names, relative ones from dir.
// A fault in the Config is a *SettingError.
func New(config Config, dir string) (*API, error) {
	compiler, err := expr.NewCompiler(dir)
	if err != nil {
		return nil, err
	}
	config.Idempotency.Mode = provider.Mode(strings.ToLower(string(config.Idempotency.Mode)))
	config.Idempotency.Format = strings.ToLower(config.Idempotency.Format)
	b := builder{config: config, compiler: compiler, API: &API{
		keys:       config.Idempotency,
		operations: map[provider.Operation][]*exchange{},
		large:      make(chan struct{}, maxLargeAnswers),
		parsing:    make(chan struct{}, maxLargeParses),
		contract: provider.Contract{
			Mode: config.Idempotency.Mode, Window: time.Duration(config.Idempotency.Window), MaxLag: time.Duration(config.MaxLag),
		},
	}}
	for _, step := range []func() error{b.baseURL, config.Idempotency.check, b.newTransport, b.auth, b.allOperations, b.checkRefs} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return b.API, nil
}

// Contract implements provider.Provider.
func (a *API) Contract() provider.Contract { return a.contract }

// Close closes the idle connections.
func (a *API) Close() { a.transport.CloseIdleConnections() }

func (b builder) baseURL() error {
	at := setting{"base_url"}
	base, err := b.endpoint(at, b.config.BaseURL)
	if err != nil {
		return err
	}
	if base.RawQuery != "" || base.Fragment != "" {
		return at.errorf("must not have a query or fragment: use query, or auth.query for a credential")
	}
	// A part of the path that comes from the environment may be a token.
	if template, err := b.compiler.Template(string(b.config.BaseURL), 0); err == nil {
		b.secrets.add(private, slices.DeleteFunc(template.Secrets(), func(value func() string) bool { return !strings.Contains(base.Path, value()) })...)
	}
	b.base = url.URL{Scheme: base.Scheme, Host: base.Host, RawPath: strings.TrimRight(base.EscapedPath(), "/")}
	return nil
}

// endpoint reads a URL that credentials will be sent to.
func (b builder) endpoint(at setting, source Text) (*url.URL, error) {
	text, err := b.constant(at, source)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, at.errorf("a URL is required, such as https://api.example.com")
	case u.User != nil:
		return nil, at.errorf("must not hold a user or password: use auth.basic")
	case u.Scheme == "http" && !b.config.AllowHTTP && !strings.EqualFold(u.Hostname(), "localhost") && !net.ParseIP(u.Hostname()).IsLoopback():
		return nil, at.errorf("plain HTTP to another host exposes credentials and orders: use https, or set allow_http: true")
	}
	return u, nil
}

// constant evaluates a template that depends on no reservation.
func (b builder) constant(at setting, source Text) (string, error) {
	template, err := b.compiler.Template(string(source), 0)
	if err != nil {
		return "", at.wrap(err)
	}
	text, err := template.Render(&expr.Scope{}, nil)
	return text, at.wrap(err)
}

// template compiles a template, and notes what it reads from the environment or files as secret.
func (b builder) template(at setting, source Text, allowed expr.Vars, kind secrecy) (*expr.Template, error) {
	template, err := b.compiler.Template(string(source), allowed)
	if err != nil {
		return nil, at.wrap(err)
	}
	b.secrets.add(kind, template.Secrets()...)
	return template, nil
}

func (b builder) allOperations() error {
	if b.config.Create == nil {
		return setting{"create"}.errorf("is required: it is the call that books")
	}
	return cmp.Or(
		b.operation(provider.Create, b.config.Create, &b.contract.CreateTimeout),
		b.operation(provider.Lookup, b.config.Lookup, &b.contract.LookupTimeout),
		b.operation(provider.Cancel, b.config.Cancel, &b.contract.CancelTimeout))
}

func (b builder) operation(op provider.Operation, config *Operation, timeout *time.Duration) error {
	if config == nil {
		return nil
	}
	at := setting{string(op)}
	if *timeout = cmp.Or(time.Duration(config.Timeout), defaultTimeout); *timeout > time.Hour {
		return at.at("timeout").errorf("must be at most 1h")
	}
	own, err := b.exchange(at, op, config.Exchange, false)
	if err != nil {
		return err
	}
	for i, c := range config.Cases {
		at := at.at("cases", strconv.Itoa(i))
		x, err := b.exchange(at, op, c.inherit(config.Exchange), false)
		if err != nil {
			return err
		}
		if x.when, err = b.compiler.Condition(string(c.When), visible(op)); err != nil {
			return at.at("when").wrap(err)
		}
		b.operations[op] = append(b.operations[op], x)
	}
	b.operations[op] = append(b.operations[op], own)
	return nil
}

// visible returns the variables of a reservation that an operation can read.
func visible(op provider.Operation) expr.Vars {
	switch op {
	case provider.Create:
		return expr.ReservationVars &^ (expr.CancelKey | expr.Ref | expr.Result)
	case provider.Lookup:
		return expr.ReservationVars &^ expr.CancelKey
	default:
		return expr.ReservationVars
	}
}

func (c Case) inherit(from Exchange) Exchange {
	x := c.Exchange
	x.Method, x.Path, x.Ref = cmp.Or(x.Method, from.Method), cmp.Or(x.Path, from.Path), cmp.Or(x.Ref, from.Ref)
	if x.Headers == nil {
		x.Headers = from.Headers
	}
	if x.Result == nil {
		x.Result = from.Result
	}
	if x.Rules == nil {
		x.Rules, x.Next = from.Rules, cmp.Or(x.Next, from.Next)
	}
	return x
}

// checkRefs refuses a cancel that needs a ref which a confirmed booking would not have.
func (b builder) checkRefs() error {
	cancels := b.operations[provider.Cancel]
	if len(cancels) == 0 || slices.ContainsFunc(cancels, func(x *exchange) bool { return x.uses&expr.Ref == 0 }) {
		return nil
	}
	for _, op := range []provider.Operation{provider.Create, provider.Lookup} {
		if slices.ContainsFunc(b.operations[op], (*exchange).confirmsWithoutRef) {
			return setting{string(op)}.errorf("ref is required, because the cancel uses it: say where the answer has the booking's id, as in ref: body.id")
		}
	}
	return nil
}

func (x *exchange) confirmsWithoutRef() bool {
	if x == nil || x.uses&expr.Ref != 0 {
		return false
	}
	return x.next.confirmsWithoutRef() ||
		slices.ContainsFunc(x.rules, func(r rule) bool { return r.answer.Outcome == provider.Confirmed && r.ref == nil })
}
