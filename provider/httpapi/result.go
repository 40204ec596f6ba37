package httpapi

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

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
