package httpapi

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

// Limits on a request, far above what servers accept.
const (
	maxURL         = 16 << 10
	maxHeaderValue = 16 << 10
)

// call is one prepared operation.
type call struct {
	api         *API
	scope       expr.Scope
	key         string
	traceparent string

	exchange *exchange
	url      url.URL
	header   http.Header
	body     []byte
	// credentials are those that were computed for this call alone.
	credentials []string
}

// build makes x the call's request.
func (c *call) build(x *exchange) (err error) {
	c.exchange, c.url, c.body = x, c.api.base, nil
	if err := c.buildURL(); err != nil {
		return err
	}
	if x.body != nil {
		if c.body, err = x.body(&c.scope); err != nil {
			return fmt.Errorf("body: %w", err)
		}
	}
	c.header = make(http.Header, len(x.fixed)+len(x.headers)+1)
	maps.Copy(c.header, x.fixed)
	for _, header := range x.headers {
		if err := header.set(c.header, &c.scope); err != nil {
			return err
		}
	}
	if x.keyHeader != "" {
		value, err := c.api.keys.headerValue(c.key)
		if err != nil {
			return fmt.Errorf("header %s: %w", x.keyHeader, err)
		}
		c.header[x.keyHeader] = []string{value}
	}
	_, err = c.sign() // A fault must show now, while it can still go to review.
	return err
}

func (c *call) buildURL() error {
	x := c.exchange
	path, err := x.path.Render(&c.scope, escapePathValue)
	if err == nil && len(x.path.Exprs) > 0 && hasDotSegment(path) {
		err = errDotSegment
	}
	if err != nil {
		return fmt.Errorf("path: %w", err)
	}
	c.url.RawPath += path
	if c.url.Path, err = url.PathUnescape(c.url.RawPath); err != nil {
		return errors.New("path: it has a bad % escape")
	}
	if x.query != nil {
		query, err := x.query.form(&c.scope)
		if err != nil {
			return fmt.Errorf("query: %w", err)
		}
		c.url.RawQuery = string(query)
	}
	if len(c.url.RawPath)+len(c.url.RawQuery) > maxURL {
		return fmt.Errorf("the URL is longer than %d bytes", maxURL)
	}
	return nil
}

// sign sets the headers that depend on the time or a file, and returns the URL with auth.query.
func (c *call) sign() (*url.URL, error) {
	if len(c.exchange.signed) == 0 && len(c.api.authQuery) == 0 {
		return &c.url, nil
	}
	c.scope.Now = time.Now()
	c.scope.Request = map[string]string{
		"method": c.exchange.method, "host": c.url.Host, "path": c.url.RawPath, "query": c.url.RawQuery, "body": string(c.body),
	}
	for _, header := range c.exchange.signed {
		if err := header.set(c.header, &c.scope); err != nil {
			return nil, err
		}
		if header.secret {
			c.credentials = append(c.credentials, credentialIn(c.header.Get(header.name)))
		}
	}
	signed := c.url
	for _, parameter := range c.api.authQuery {
		value, err := parameter.value.Render(&c.scope, nil)
		if err != nil {
			return nil, fmt.Errorf("auth.query.%s: %w", parameter.name, err)
		}
		c.credentials = append(c.credentials, value)
		signed.RawQuery = string(appendPair([]byte(signed.RawQuery), parameter.name, value))
	}
	return &signed, nil
}

// fingerprint hashes what must stay the same for a repeat to be recognised. It is stored, so it must not change.
func (c *call) fingerprint() uint64 {
	var hash xxhash.Digest
	hash.Reset()
	write := func(parts ...string) {
		for _, part := range parts {
			_, _ = hash.WriteString(part)
			_, _ = hash.WriteString("\x00")
		}
	}
	x := c.exchange
	write(c.key, x.method, c.url.Scheme, c.url.Host, c.url.RawPath, c.url.RawQuery, x.keyHeader)
	write(c.header[x.keyHeader]...)
	for _, header := range x.headers {
		if header.value.Uses&(expr.IdempotencyKey|expr.Key) != 0 && len(header.value.Secrets()) == 0 {
			write(header.name)
			write(c.header[header.name]...)
		}
	}
	_, _ = hash.Write(c.body)
	return hash.Sum64()
}

// set computes a header. One that is a single ${...} with no value is left out.
func (f field) set(header http.Header, scope *expr.Scope) error {
	value, err := f.value.Value(scope)
	if err == nil && value == nil {
		return nil
	}
	var text string
	if err == nil {
		text, err = expr.String(value)
	}
	if err == nil {
		if f.encode != nil {
			text = f.encode(text)
		}
		err = checkHeaderValue(text)
	}
	if err != nil {
		return fmt.Errorf("header %s: %w", f.name, err)
	}
	header[f.name] = []string{text}
	return nil
}

func checkHeaderValue(value string) error {
	switch {
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("the value holds a line break or another control character")
	case strings.Trim(value, " \t") != value:
		return errors.New("the value starts or ends with a space, which HTTP would drop")
	case len(value) > maxHeaderValue:
		return fmt.Errorf("the value is longer than %d bytes", maxHeaderValue)
	}
	return nil
}

var errDotSegment = errors.New(`"." or ".." would lead to another path`)

func checkPath(path *expr.Template) error {
	if !strings.HasPrefix(path.Literals[0], "/") {
		return errors.New("a path that starts with / is required, such as /reservations")
	}
	for _, literal := range path.Literals {
		if strings.ContainsAny(literal, "?#") {
			return errors.New("must not hold ? or #: put parameters under query")
		}
		// A path that net/url would escape anew would lose the escaping of the values in it.
		if plain, err := url.PathUnescape(literal); err != nil || (&url.URL{Path: "/" + plain, RawPath: "/" + literal}).EscapedPath() != "/"+literal {
			return errors.New("holds a character that needs a % escape; a value is written as ${ref}")
		}
	}
	return nil
}

// escapePathValue keeps a value inside its segment, even at a proxy that decodes %2F before it routes.
func escapePathValue(value string) (string, error) {
	if strings.Trim(value, `/\`) == "" {
		return "", errors.New("an empty value would lead to another path")
	}
	if hasDotSegment(value) {
		return "", errDotSegment
	}
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), nil
}

func hasDotSegment(path string) bool {
	return strings.Contains(path, ".") && slices.ContainsFunc(
		strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' || r == ';' }),
		func(segment string) bool { return segment == "." || segment == ".." })
}
