package httpapi

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

// Prepare implements provider.Provider.
func (a *API) Prepare(op provider.Operation, reservation provider.Reservation) (provider.Call, error) {
	c, err := a.prepare(op, reservation, "")
	if err != nil {
		return provider.Call{}, err
	}
	prepared := provider.Call{Send: c.send}
	if op == provider.Create {
		prepared.Fingerprint = c.fingerprint()
	}
	return prepared, nil
}

func (a *API) prepare(op provider.Operation, r provider.Reservation, mask string) (*call, error) {
	c := &call{api: a, traceparent: r.Traceparent, scope: expr.Scope{
		Key: r.Key, Subject: r.Subject, IdempotencyKey: a.keys.format(r.IdempotencyKey),
		Ref: r.Ref, Payload: r.Payload, Result: r.Result, Mask: mask,
	}}
	c.key = c.scope.IdempotencyKey
	if op == provider.Cancel {
		c.scope.CancelKey = a.keys.format(r.CancelKey())
		c.key = c.scope.CancelKey
	}
	x, err := choose(a.operations[op], &c.scope)
	if err == nil {
		err = c.build(x)
	}
	if err != nil {
		return nil, errors.New(c.detail(fmt.Sprintf("cannot build the %s: %v", op, err)))
	}
	return c, nil
}

// choose picks a case. One that cannot be evaluated is an error: a refund is no stand-in for a void.
func choose(exchanges []*exchange, scope *expr.Scope) (*exchange, error) {
	scope.AllowEmptyRef = true
	defer func() { scope.AllowEmptyRef = false }()
	for i, x := range exchanges {
		if x.when == nil {
			return x, nil
		}
		if holds, err := x.when.Holds(scope); err != nil {
			return nil, fmt.Errorf("case %d: %w", i+1, err)
		} else if holds {
			return x, nil
		}
	}
	return nil, errors.New("the provider has none")
}

// Preview returns the request that Prepare would build, as text with the secrets masked. It sends nothing.
func (a *API) Preview(op provider.Operation, reservation provider.Reservation) (string, error) {
	c, err := a.prepare(op, reservation, masked)
	if err != nil {
		return "", err
	}
	for _, parameter := range a.authQuery {
		c.url.RawQuery = string(appendPair([]byte(c.url.RawQuery), parameter.name, masked))
	}
	for _, name := range c.exchange.hidden {
		c.header[name] = []string{masked}
	}
	if a.tokens != nil {
		c.header["Authorization"] = []string{masked}
	}
	lines := []string{c.exchange.method + " " + c.url.String()}
	for _, name := range slices.Sorted(maps.Keys(c.header)) {
		lines = append(lines, name+": "+c.header.Get(name))
	}
	if len(c.body) > 0 {
		lines = append(lines, "", string(c.body))
	}
	if c.exchange.next != nil {
		lines = append(lines, "", "(its answer may lead to a next request)")
	}
	return a.secrets.mask(strings.ReplaceAll(strings.Join(lines, "\n"), url.QueryEscape(masked), masked)), nil
}
