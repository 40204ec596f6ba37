package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/outbox-relay/outbox-relay/provider"
	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

// outcomeNext is a rule's way to go on to the exchange's next request. It never leaves the package.
const outcomeNext provider.Outcome = "next"

// rule is a compiled Rule.
type rule struct {
	when, ref, reason *expr.Expr
	answer            provider.Answer // without the parts that are read from the body
}

type resultField struct {
	name  string
	value *expr.Expr
}

// reading compiles what an exchange does with its answer.
func (b builder) reading(at setting, op provider.Operation, x *exchange, config Exchange) error {
	allowed := visible(op) | expr.AnswerVars
	ref, err := b.optional(at.at("ref"), config.Ref, allowed)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(config.Result)) {
		value, err := b.compiler.Compile(string(config.Result[name]), allowed)
		if err != nil {
			return at.at("result", name).wrap(err)
		}
		x.result = append(x.result, resultField{name, value})
	}
	if len(config.Rules) == 0 {
		return at.errorf("rules are required, because no answer ends a reservation by itself; or use a preset")
	}
	for i, written := range config.Rules {
		at := at.at("rules", strconv.Itoa(i))
		written.Then = provider.Outcome(strings.ToLower(string(written.Then)))
		if err := b.checkOutcome(at, op, written, x.next != nil); err != nil {
			return err
		}
		r := rule{answer: provider.Answer{Outcome: written.Then, Replayed: written.Replayed, NoRepeat: written.Repeat != nil && !*written.Repeat}}
		var whenErr, refErr, reasonErr error
		r.when, whenErr = b.compiler.Condition(string(written.When), allowed)
		r.ref, refErr = b.optional(at.at("ref"), written.Ref, allowed)
		r.reason, reasonErr = b.optional(at.at("reason"), written.Reason, allowed)
		if err := cmp.Or(at.at("when").wrap(whenErr), refErr, reasonErr); err != nil {
			return err
		}
		// The id in an error's body tends to be the error's, and that in a cancel's answer the refund's.
		if op != provider.Cancel && (written.Then == provider.Confirmed || written.Then == provider.InProgress) {
			r.ref = cmp.Or(r.ref, ref)
		}
		x.rules = append(x.rules, r)
	}
	if x.next != nil && !slices.ContainsFunc(x.rules, func(r rule) bool { return r.answer.Outcome == outcomeNext }) {
		return at.at("next").errorf(`is never sent: add a rule with "then: next"`)
	}
	return nil
}

func (b builder) optional(at setting, source Text, allowed expr.Vars) (*expr.Expr, error) {
	if source == "" {
		return nil, nil
	}
	e, err := b.compiler.Compile(string(source), allowed)
	return e, at.wrap(err)
}

func (b builder) checkOutcome(at setting, op provider.Operation, r Rule, hasNext bool) error {
	fitting := slices.DeleteFunc([]string{
		"confirmed", "rejected", "duplicate", "absent", "cancelled", "refused", "not_processed", "in_progress", "unknown", "review",
	}, func(outcome string) bool { return !op.Allows(provider.Outcome(outcome)) })
	switch {
	case r.Then == outcomeNext && !hasNext:
		return at.at("then").errorf("there is no next request: add one under next")
	case r.Then != outcomeNext && !slices.Contains(fitting, string(r.Then)):
		return at.at("then").errorf("%q is not an outcome of a %s: use one of %s", r.Then, op, strings.Join(fitting, ", "))
	case r.Replayed && (op != provider.Create || r.Then != provider.Rejected):
		return at.at("replayed").errorf("is only for a create's rejected")
	case r.Replayed && b.keys.Mode == provider.ModeNone:
		return at.at("replayed").errorf("a provider with idempotency mode none replays nothing")
	}
	return nil
}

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

// result returns the named fields that the answer has, as a JSON object, or "" if it has none.
func (c *call) result() (result string, complete bool) {
	if len(c.exchange.result) == 0 {
		return "", true
	}
	out, complete := append(make([]byte, 0, 128), '{'), true
	for _, field := range c.exchange.result {
		value, err := field.value.Eval(&c.scope)
		if err != nil || value == nil {
			continue
		}
		data, err := expr.AppendJSON(nil, value)
		if err != nil {
			continue
		}
		if longer := c.appendStorable(expr.AppendName(out, field.name), gjson.ParseBytes(data)); len(longer) < MaxResult {
			out = longer
		} else {
			complete = false
		}
	}
	if len(out) == 1 {
		return "", complete
	}
	return string(append(out, '}')), complete
}

// appendStorable copies JSON so that jsonb accepts it and it holds no secret.
func (c *call) appendStorable(out []byte, value gjson.Result) []byte {
	clean := func(text string) string {
		return strings.ReplaceAll(c.api.secrets.mask(text, c.credentials...), "\x00", "\uFFFD")
	}
	switch {
	case value.Type == gjson.String:
		return expr.AppendString(out, clean(value.Str))
	case value.Type == gjson.Number && (!fitsNumeric(value.Raw) || clean(value.Raw) != value.Raw):
		return expr.AppendString(out, clean(value.Raw))
	case value.Type != gjson.JSON:
		return append(out, value.Raw...)
	}
	out = append(out, value.Raw[0])
	value.ForEach(func(name, item gjson.Result) bool {
		if value.IsObject() {
			out = expr.AppendName(out, clean(name.Str))
		} else {
			out = expr.AppendComma(out)
		}
		out = c.appendStorable(out, item)
		return len(out) < MaxResult
	})
	if value.IsObject() {
		return append(out, '}')
	}
	return append(out, ']')
}

// fitsNumeric reports whether Postgres can store a JSON number, and write it out at a modest length.
func fitsNumeric(number string) bool {
	const maxDigits, maxExponent = 1000, 40
	at := strings.IndexAny(number, "eE")
	if at < 0 {
		return len(number) <= maxDigits
	}
	exponent, err := strconv.Atoi(number[at+1:])
	return err == nil && len(number) <= maxDigits && -maxExponent <= exponent && exponent <= maxExponent
}
