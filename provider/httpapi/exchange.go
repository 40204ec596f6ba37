package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

// exchange is a compiled Exchange.
type exchange struct {
	when   *expr.Expr // nil unless it is a case
	method string
	path   *expr.Template
	query  *tree
	body   func(*expr.Scope) ([]byte, error) // nil if there is none

	fixed     http.Header // the same for every call
	headers   []field     // computed when the call is prepared
	signed    []field     // computed again as it is sent
	keyHeader string      // empty if the key is placed elsewhere
	hidden    []string    // the headers whose values are never shown
	uses      expr.Vars

	rules  []rule
	result []resultField
	next   *exchange
}

// field is a header or query parameter.
type field struct {
	name  string
	value *expr.Template
	// secret is set for a credential that a template only spells out.
	secret bool
	// encode, if set, turns the template's text into the value that is sent.
	encode func(string) string
}

func (b builder) exchange(at setting, op provider.Operation, config Exchange, isNext bool) (*exchange, error) {
	x := &exchange{method: strings.ToUpper(config.Method), fixed: http.Header{"User-Agent": {"outbox-relay"}, "Accept": {"application/json, */*;q=0.5"}}}
	if x.method == "" && op == provider.Lookup {
		x.method = http.MethodGet
	}
	x.method = cmp.Or(x.method, http.MethodPost)
	if !slices.Contains([]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}, x.method) {
		return nil, at.at("method").errorf("%q is not GET, HEAD, POST, PUT, PATCH or DELETE", config.Method)
	}
	allowed := visible(op)
	if isNext {
		allowed |= expr.AnswerVars
	}
	if err := b.target(at, x, config, allowed); err != nil {
		return nil, err
	}
	if op == provider.Create && !isNext && config.JSON == nil && config.Form == nil && config.Body == "" && x.method != http.MethodGet {
		x.body = payloadBody
		x.fixed.Set("Content-Type", "application/json")
	}
	if err := b.body(at, x, config, allowed); err != nil {
		return nil, err
	}
	headers, err := b.allHeaders(at, x, config.Headers, allowed)
	if err != nil {
		return nil, err
	}
	if op != provider.Lookup && !isNext {
		if err := b.placeKey(at, op, x, headers); err != nil {
			return nil, err
		}
	}
	if config.Next != nil {
		next := *config.Next
		next.Ref = cmp.Or(next.Ref, config.Ref)
		if next.Result == nil {
			next.Result = config.Result
		}
		if x.next, err = b.exchange(at.at("next"), op, next, true); err != nil {
			return nil, err
		}
	}
	return x, b.reading(at, op, x, config)
}

func (b builder) target(at setting, x *exchange, config Exchange, allowed expr.Vars) (err error) {
	if x.path, err = b.template(at.at("path"), config.Path, allowed, private); err != nil {
		return err
	}
	if err := checkPath(x.path); err != nil {
		return at.at("path").wrap(err)
	}
	x.uses |= x.path.Uses
	if config.Query == nil {
		return nil
	}
	if x.query, err = b.fields(at.at("query"), config.Query, allowed, &x.uses); err == nil {
		x.query.isQuery = true
	}
	return err
}

// allHeaders compiles the credentials, the provider's headers and the request's own. Later ones win.
func (b builder) allHeaders(at setting, x *exchange, own map[string]Text, allowed expr.Vars) (map[string]field, error) {
	headers := map[string]field{}
	if err := b.authorization(headers); err != nil {
		return nil, err
	}
	allowed |= expr.SigningVars
	err := cmp.Or(b.addHeaders(setting{"headers"}, headers, b.config.Headers, allowed), b.addHeaders(at.at("headers"), headers, own, allowed))
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		header := headers[name]
		x.uses |= header.value.Uses
		if header.secret || len(header.value.Secrets()) > 0 {
			x.hidden = append(x.hidden, name)
		}
		switch {
		case header.value.Uses&(expr.SigningVars|expr.File) != 0:
			x.signed = append(x.signed, header)
		case header.value.Uses != 0:
			x.headers = append(x.headers, header)
		default:
			if err := header.set(x.fixed, &expr.Scope{}); err != nil {
				return nil, at.errorf("%s", b.secrets.mask(err.Error()))
			}
			if value := x.fixed.Get(name); header.secret {
				b.secrets.add(credential, func() string { return credentialIn(value) })
			}
		}
	}
	return headers, nil
}

func (b builder) addHeaders(at setting, to map[string]field, headers map[string]Text, allowed expr.Vars) error {
	seen := map[string]bool{}
	for _, written := range slices.Sorted(maps.Keys(headers)) {
		at, name := at.at(written), http.CanonicalHeaderKey(written)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return at.errorf("is not a header name")
		case slices.Contains([]string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Accept-Encoding", "Upgrade", "Expect"}, name):
			return at.errorf("is set by the HTTP client: remove it")
		case seen[name]:
			return at.errorf("is given twice")
		case name == "Authorization" && b.config.Auth.schemes() > 0:
			return at.errorf("is already set by auth: remove one of them")
		}
		seen[name] = true
		value, err := b.template(at, headers[written], allowed, confidential)
		if err != nil {
			return err
		}
		to[name] = field{name: name, value: value, secret: credentialName.MatchString(name) && value.Uses&expr.ReservationVars == 0}
	}
	return nil
}

// placeKey puts the idempotency key in its header, unless the request has placed it.
func (b builder) placeKey(at setting, op provider.Operation, x *exchange, headers map[string]field) error {
	name, key := http.CanonicalHeaderKey(cmp.Or(b.keys.Header, defaultKeyHeader)), expr.IdempotencyKey
	if op == provider.Cancel {
		key = expr.CancelKey
	}
	header, isSet := headers[name]
	switch {
	case isSet && (header.value.Uses&(key|expr.Key) == 0 || header.value.Uses&(expr.SigningVars|expr.File) != 0):
		return at.errorf("the header %s would not hold this call's own lasting key: remove it from headers, and the relay sets it", name)
	case !isSet && (b.keys.Header != "" || x.uses&key == 0):
		x.keyHeader = name
	}
	return nil
}
