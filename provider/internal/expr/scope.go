package expr

import (
	"net/http"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// Scope holds the variables of one call. Nothing in it is parsed until an expression reads it.
type Scope struct {
	Key, Subject, IdempotencyKey, CancelKey, Ref string
	Payload, Result                              []byte
	// AllowEmptyRef lets a condition ask whether there is a ref. Elsewhere an empty one is an error.
	AllowEmptyRef bool
	// Mask, if set, is what a template gets in place of a value made from the environment or a file.
	Mask string

	// Now and Request are what a signature is made of.
	Now     time.Time
	Request map[string]string

	status  int
	headers http.Header
	text    string

	payload, result, body document
	sources               *Sources
	verbatim              bool
}

// SetAnswer gives the scope an answer's status, headers and body.
func (s *Scope) SetAnswer(status int, headers http.Header, text string) {
	s.status, s.headers, s.text, s.body = status, headers, text, document{}
}

// AnswerTooDeep reports whether an expression has read a body that is nested past MaxDepth.
func (s *Scope) AnswerTooDeep() bool { return s.body.tooDeep }

// Parent implements interpreter.Activation.
func (s *Scope) Parent() interpreter.Activation { return nil }

// ResolveName implements interpreter.Activation.
func (s *Scope) ResolveName(name string) (any, bool) {
	switch name {
	case "status":
		return types.Int(s.status), true
	case "body":
		return resolve(&s.body, "the answer", s.text, s.verbatim), true
	case "text":
		return types.String(s.text), true
	case "headers":
		return newHeaderMap(s.headers), true
	case "key":
		return types.String(s.Key), true
	case "subject":
		return types.String(s.Subject), true
	case "idempotency_key":
		return types.String(s.IdempotencyKey), true
	case "cancel_key":
		return types.String(s.CancelKey), true
	case "ref":
		if s.Ref == "" && !s.AllowEmptyRef {
			return types.NewErr("the provider has not named the booking, so there is no ref"), true
		}
		return types.String(s.Ref), true
	case "payload":
		if s.Payload == nil {
			return types.NewErr("the payload was erased"), true
		}
		return resolve(&s.payload, "the payload", s.Payload, s.verbatim), true
	case "result":
		if len(s.Result) == 0 {
			return &object{raw: "{}"}, true
		}
		return resolve(&s.result, "the result", s.Result, s.verbatim), true
	case "env":
		return s.sources.env, true
	case "now":
		return types.Timestamp{Time: s.Now.UTC()}, true
	case "request":
		return s.Request, true
	}
	return nil, false
}

// headerMap finds a header whatever the case of its name.
type headerMap struct{ traits.Mapper }

func newHeaderMap(headers http.Header) headerMap {
	lower := make(map[string]string, len(headers))
	for name, values := range headers {
		lower[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return headerMap{types.NewStringStringMap(types.DefaultTypeAdapter, lower)}
}

func (h headerMap) Find(name ref.Val) (ref.Val, bool) { return h.Mapper.Find(lowered(name)) }
func (h headerMap) Get(name ref.Val) ref.Val          { return h.Mapper.Get(lowered(name)) }
func (h headerMap) Contains(name ref.Val) ref.Val     { return h.Mapper.Contains(lowered(name)) }

func lowered(name ref.Val) ref.Val {
	if text, ok := name.(types.String); ok {
		return types.String(strings.ToLower(string(text)))
	}
	return name
}
