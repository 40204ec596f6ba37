package httpapi

import (
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

// form encodes the tree as a query or form, with nested names such as a[b][0]. Nulls are left out.
func (t *tree) form(scope *expr.Scope) ([]byte, error) {
	if out, ok := t.flatForm(scope); ok {
		return out, nil
	}
	data, err := t.json(scope)
	if err != nil {
		return nil, err
	}
	fields := gjson.ParseBytes(data)
	if !fields.IsObject() {
		return nil, errors.New("the value is not an object")
	}
	out := make([]byte, 0, len(data))
	var flatten func(name string, value gjson.Result, top bool)
	flatten = func(name string, value gjson.Result, top bool) {
		switch {
		case top && t.isQuery && value.Type == gjson.Null && slices.Contains(t.names, name):
			err = fmt.Errorf("%s is null, and a filter that is left out would match other bookings", name)
		case !top && slices.Contains(t.names, name), value.Type == gjson.Null:
		case len(out)+len(name) > maxForm:
			err = fmt.Errorf("it is longer than %d bytes", maxForm)
		case value.Type == gjson.JSON:
			value.ForEach(func(child, item gjson.Result) bool {
				flatten(name+"["+child.String()+"]", item, false)
				return err == nil
			})
		case value.Type == gjson.String:
			out = appendPair(out, name, value.Str)
		default:
			out = appendPair(out, name, value.Raw)
		}
	}
	fields.ForEach(func(name, value gjson.Result) bool {
		flatten(name.Str, value, true)
		return err == nil
	})
	return out, err
}

// flatForm is form for the usual query, whose values are all text. It needs no detour through JSON.
func (t *tree) flatForm(scope *expr.Scope) (out []byte, ok bool) {
	out = make([]byte, 0, 64)
	for i, item := range t.items {
		if item.kind != treeTemplate || t.names[i] == spread {
			return nil, false
		}
		text, err := item.template.Render(scope, nil)
		if err != nil {
			return nil, false
		}
		out = appendPair(out, t.names[i], text)
	}
	return out, t.kind == treeObject
}

// maxForm stops the growth that comes of repeating long names in front of each nested value.
const maxForm = 8 << 20

func appendPair(out []byte, name, value string) []byte {
	if len(out) > 0 {
		out = append(out, '&')
	}
	return append(append(append(out, url.QueryEscape(name)...), '='), url.QueryEscape(value)...)
}
