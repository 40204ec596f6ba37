package httpapi

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

// spread is the name of a field whose value's own fields are copied into the object around it.
const spread = "..."

// tree is a compiled Tree.
type tree struct {
	*Tree
	template *expr.Template
	items    []*tree
	isQuery  bool
}

func payloadBody(scope *expr.Scope) ([]byte, error) {
	if scope.Payload == nil {
		return nil, errors.New("the payload was erased")
	}
	return scope.Payload, nil
}

func (b builder) body(at setting, x *exchange, config Exchange, allowed expr.Vars) error {
	switch {
	case config.JSON != nil && config.Form != nil, config.Body != "" && cmp.Or(config.JSON, config.Form) != nil:
		return at.errorf("give only one of json, form and body")
	case config.JSON != nil:
		body, err := b.tree(at.at("json"), config.JSON, allowed, &x.uses)
		x.body = body.json
		x.fixed.Set("Content-Type", "application/json")
		return err
	case config.Form != nil:
		body, err := b.fields(at.at("form"), config.Form, allowed, &x.uses)
		x.body = body.form
		x.fixed.Set("Content-Type", "application/x-www-form-urlencoded")
		return err
	case config.Body != "":
		return b.textBody(at.at("body"), x, config, allowed)
	}
	return nil
}

func (b builder) textBody(at setting, x *exchange, config Exchange, allowed expr.Vars) error {
	var contentType string
	for _, headers := range []map[string]Text{b.config.Headers, config.Headers} {
		for name, value := range headers {
			if strings.EqualFold(name, "Content-Type") {
				contentType = strings.ToLower(string(value))
			}
		}
	}
	var escape func(string) (string, error)
	switch {
	case contentType == "":
		return at.errorf("needs a Content-Type under headers, which decides how values are escaped")
	case strings.Contains(contentType, "json"), strings.Contains(contentType, "form"):
		return at.errorf("use json or form for this Content-Type, so that values are escaped")
	case strings.Contains(contentType, "xml"):
		escape = escapeXML
	}
	template, err := b.template(at, config.Body, allowed, private)
	if err != nil {
		return err
	}
	x.uses |= template.Uses
	x.body = func(scope *expr.Scope) ([]byte, error) {
		text, err := template.Render(scope, escape)
		return []byte(text), err
	}
	return nil
}

func escapeXML(value string) (string, error) {
	var escaped strings.Builder
	err := xml.EscapeText(&escaped, []byte(value))
	return escaped.String(), err
}

// fields compiles a query or form.
func (b builder) fields(at setting, config *Tree, allowed expr.Vars, uses *expr.Vars) (*tree, error) {
	if config.kind != treeObject && !strings.HasPrefix(string(config.text), "${") {
		return nil, at.errorf(`expected names with values, such as {reference: "${key}"}`)
	}
	return b.tree(at, config, allowed, uses)
}

func (b builder) tree(at setting, config *Tree, allowed expr.Vars, uses *expr.Vars) (_ *tree, err error) {
	t := &tree{Tree: config}
	if config.kind == treeTemplate {
		if t.template, err = b.template(at, config.text, allowed, private); err != nil {
			return nil, err
		}
		*uses |= t.template.Uses
	}
	for i, child := range config.children {
		name := strconv.Itoa(i)
		if config.kind == treeObject {
			name = config.names[i]
		}
		item, err := b.tree(at.at(name), child, allowed, uses)
		if err != nil {
			return nil, err
		}
		t.items = append(t.items, item)
	}
	return t, nil
}

func (t *tree) json(scope *expr.Scope) ([]byte, error) {
	out, err := t.appendJSON(make([]byte, 0, 256), scope)
	if err == nil && len(out) == 0 {
		err = errors.New("there is no value")
	}
	return out, err
}

// appendJSON appends nothing for an optional that has no value.
func (t *tree) appendJSON(out []byte, scope *expr.Scope) (_ []byte, err error) {
	switch t.kind {
	case treeLiteral:
		return append(out, t.text...), nil
	case treeTemplate:
		value, err := t.template.Value(scope)
		if err != nil || value == nil {
			return out, err
		}
		return expr.AppendJSON(out, value)
	case treeList:
		out = append(out, '[')
		for i := 0; i < len(t.items) && err == nil; i++ {
			out, err = t.items[i].appendAfter(expr.AppendComma(out), len(out), scope)
		}
		return append(out, ']'), err
	default:
		out = append(out, '{')
		for i := 0; i < len(t.items) && err == nil; i++ {
			if t.names[i] == spread {
				out, err = t.appendSpread(out, t.items[i], scope)
			} else {
				out, err = t.items[i].appendAfter(expr.AppendName(out, t.names[i]), len(out), scope)
			}
		}
		return append(out, '}'), err
	}
}

// appendAfter appends a value, or takes out back to the length start if there is none.
func (t *tree) appendAfter(out []byte, start int, scope *expr.Scope) ([]byte, error) {
	longer, err := t.appendJSON(out, scope)
	if len(longer) == len(out) {
		return out[:start], err
	}
	return longer, err
}

// appendSpread copies the fields of from, but none that t sets itself: a payload cannot replace the key.
func (t *tree) appendSpread(out []byte, from *tree, scope *expr.Scope) ([]byte, error) {
	data, err := from.appendJSON(nil, scope)
	if err != nil || len(data) == 0 {
		return out, err
	}
	fields := gjson.ParseBytes(data)
	if !fields.IsObject() {
		return out, fmt.Errorf("the value of %q is not an object", spread)
	}
	fields.ForEach(func(name, value gjson.Result) bool {
		outer, _, _ := strings.Cut(name.Str, "[") // In a form, a[b] is a part of a.
		if !slices.ContainsFunc(t.names, func(own string) bool { return strings.EqualFold(own, name.Str) || strings.EqualFold(own, outer) }) {
			out = append(expr.AppendName(out, name.Str), value.Raw...)
		}
		return true
	})
	return out, nil
}
