package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

func (c *call) classify(status int) provider.Answer {
	for i := range c.exchange.rules {
		r := &c.exchange.rules[i]
		holds, err := r.when.Holds(&c.scope)
		// A limit of ours must not hand the answer to a later, broader rule.
		if errors.Is(err, expr.ErrTooCostly) {
			return provider.Answer{Outcome: provider.Unknown, Detail: fmt.Sprintf("rule %d: %v", i+1, err)}
		}
		if c.scope.AnswerTooDeep() {
			return provider.Answer{Outcome: provider.Unknown, Detail: fmt.Sprintf("the answer is nested more than %d deep", expr.MaxDepth)}
		}
		if holds {
			return c.apply(r, status)
		}
	}
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusTooManyRequests:
		return provider.Answer{Outcome: provider.NotProcessed, Detail: statusLine(status)}
	case status/100 == 3:
		return provider.Answer{Outcome: provider.Unknown, Detail: statusLine(status) + ": redirects are not followed"}
	}
	return provider.Answer{Outcome: provider.Unknown, Detail: statusLine(status) + ": no rule matches"}
}

func statusLine(status int) string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(status) + " " + http.StatusText(status))
}

func (c *call) apply(r *rule, status int) provider.Answer {
	answer := r.answer
	confirmed := answer.Outcome == provider.Confirmed
	if r.reason != nil {
		if value, err := r.reason.Eval(&c.scope); err == nil {
			text, _ := expr.String(value)
			answer.Detail = c.detail(text)
		}
	}
	if answer.Detail == "" && !confirmed {
		answer.Detail = statusLine(status)
	}
	if r.ref != nil {
		var usable bool
		switch answer.Ref, usable = c.ref(r.ref); {
		case !usable:
			answer.Outcome = provider.Review
			answer.Detail = fmt.Sprintf("the answer's ref cannot be stored: it holds a control character, invalid UTF-8 or a credential, or is longer than %d bytes", MaxRef)
		case answer.Ref == "" && confirmed:
			answer.Outcome, answer.Detail = provider.Unknown, statusLine(status)+": the answer has no ref"
			return answer
		}
	}
	if slices.Contains([]provider.Outcome{provider.NotProcessed, provider.Absent, provider.Unknown, outcomeNext}, answer.Outcome) {
		return answer
	}
	var complete bool
	if answer.Result, complete = c.result(); !complete {
		answer.Detail = cmp.Or(answer.Detail, fmt.Sprintf("part of the result was left out, as it is larger than %d bytes", MaxResult))
	}
	return answer
}

// ref returns the provider's id, or "" if the answer has none. An id is never repaired: it would name something else.
func (c *call) ref(e *expr.Expr) (ref string, usable bool) {
	value, err := e.Eval(&c.scope)
	ref, found := expr.ID(value)
	if err != nil || !found || strings.TrimSpace(ref) == "" {
		return "", true
	}
	damaged := func(r rune) bool { return r == unicode.ReplacementChar || unicode.IsControl(r) }
	if len(ref) > MaxRef || strings.ContainsFunc(ref, damaged) || c.api.secrets.reveals(ref, c.credentials) {
		return "", false
	}
	return strings.Clone(ref), true // A part of the body would keep all of it in memory.
}
