package httpapi

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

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
