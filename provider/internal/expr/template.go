package expr

import (
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/common/types"
)

// Template is text with ${...} expressions in it. $${ stands for a plain ${.
type Template struct {
	// Literals are the pieces of text around Exprs: there is always one more of them.
	Literals []string
	Exprs    []*Expr
	// Uses is the variables that the expressions read.
	Uses Vars
}

// Template compiles a template that may read the allowed variables.
func (c *Compiler) Template(source string, allowed Vars) (*Template, error) {
	t := &Template{Literals: []string{""}}
	for {
		before, rest, found := strings.Cut(source, "${")
		literal := &t.Literals[len(t.Literals)-1]
		*literal += before
		if !found {
			return t, nil
		}
		if strings.HasSuffix(before, "$") {
			*literal, source = *literal+"{", rest
			continue
		}
		end := closingBrace(rest)
		if end < 0 {
			return nil, errors.New("a ${ has no closing }")
		}
		e, err := c.Compile(rest[:end], allowed)
		if err != nil {
			return nil, err
		}
		t.Literals, t.Exprs, t.Uses, source = append(t.Literals, ""), append(t.Exprs, e), t.Uses|e.Uses, rest[end+1:]
	}
}

func closingBrace(text string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '{':
			depth++
		case c == '}':
			if depth--; depth < 0 {
				return i
			}
		}
	}
	return -1
}

// Value evaluates the template. One that is a single ${...} keeps its expression's type.
func (t *Template) Value(scope *Scope) (Value, error) {
	if len(t.Exprs) == 1 && t.Literals[0] == "" && t.Literals[1] == "" {
		return t.Exprs[0].fill(scope)
	}
	text, err := t.Render(scope, nil)
	return types.String(text), err
}

// Render evaluates the template as text, passing each value through escape unless that is nil.
func (t *Template) Render(scope *Scope, escape func(string) (string, error)) (string, error) {
	out := t.Literals[0]
	for i, e := range t.Exprs {
		value, err := e.fill(scope)
		if err != nil {
			return "", err
		}
		text, err := String(value)
		if err == nil && escape != nil {
			text, err = escape(text)
		}
		if err != nil {
			return "", e.failed(err)
		}
		out += text + t.Literals[i+1]
	}
	return out, nil
}

// fill evaluates an expression for a place in a request.
func (e *Expr) fill(scope *Scope) (Value, error) {
	value, err := e.Eval(scope)
	if err != nil {
		return nil, e.failed(err)
	}
	if scope.Mask != "" && len(e.secrets) > 0 && value != nil {
		return types.String(scope.Mask), nil
	}
	// A filter with an empty id tends to match every booking, or none.
	if e.Uses&Result != 0 && value != nil && (isNull(value) || value.Equal(types.String("")) == types.True) {
		return nil, e.failed(errors.New("the provider's answers left it empty"))
	}
	return value, nil
}

// failed names the expression only if it is a field: a longer one may hold a secret as a literal.
func (e *Expr) failed(err error) error {
	switch {
	case e.isField:
		return fmt.Errorf("${%s}: %w", e.source, err)
	case len(e.secrets) > 0:
		return errors.New("an expression that reads env or a file failed; the cause is not shown, as it may quote a secret")
	}
	return err
}

// Secrets returns the current value of each environment variable and file that the template reads.
func (t *Template) Secrets() (secrets []func() string) {
	for _, e := range t.Exprs {
		secrets = append(secrets, e.secrets...)
	}
	return secrets
}
