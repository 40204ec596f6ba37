// Package expr compiles and evaluates the CEL expressions and ${...} templates of a provider's settings.
package expr

import (
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// maxCost is the most CEL cost units, roughly steps, that one expression with a loop may take.
const maxCost = 500_000

// ErrTooCostly reports an expression that was stopped at maxCost.
var ErrTooCostly = fmt.Errorf("the expression takes more than %d steps", maxCost)

// Compiler compiles the expressions of one provider.
type Compiler struct {
	env *cel.Env
	// Sources holds what the expressions read from the environment and from files.
	Sources *Sources
}

// NewCompiler returns a Compiler that reads relative file names from dir.
func NewCompiler(dir string) (*Compiler, error) {
	base, err := language()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	sources := &Sources{dir: dir, env: map[string]string{}, files: map[string]*WatchedFile{}}
	env, err := base.Extend(cel.Function("file", cel.Overload("file_string", []*cel.Type{cel.StringType}, cel.StringType,
		cel.UnaryBinding(func(name ref.Val) ref.Val { return types.String(sources.files[string(name.(types.String))].Text()) }))))
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	return &Compiler{env: env, Sources: sources}, nil
}

// Expr is a compiled expression.
type Expr struct {
	// Uses is the variables that it reads.
	Uses Vars

	secrets []func() string
	source  string
	program cel.Program
	kind    *cel.Type
	sources *Sources
	isField bool // it only names a field, so a number can be passed on as it was written
}

// Compile compiles an expression that may read the allowed variables.
func (c *Compiler) Compile(source string, allowed Vars) (*Expr, error) {
	source = strings.TrimSpace(source)
	if strings.HasPrefix(source, "${") {
		return nil, errors.New("this setting is an expression already: write it without ${ and }")
	}
	checked, issues := c.env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("bad expression, at its character %d: %s",
			max(first.Location.Column(), 0)+1, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	root := ast.NavigateAST(checked.NativeRep())
	e := &Expr{source: source, kind: checked.OutputType(), sources: c.Sources, isField: isField(root)}
	var options []cel.ProgramOption
	for _, node := range ast.MatchDescendants(root, ast.AllMatcher()) {
		if err := e.note(node, allowed); err != nil {
			return nil, err
		}
		if node.Kind() == ast.ComprehensionKind {
			// Counting is slow, and without a loop the limits on input bound the work.
			options = []cel.ProgramOption{cel.CostLimit(maxCost)}
		}
	}
	var err error
	if e.program, err = c.env.Program(checked, append(options, cel.EvalOptions(cel.OptOptimize))...); err != nil {
		return nil, fmt.Errorf("bad expression: %w", err)
	}
	return e, nil
}

// Condition compiles an expression that must be true or false.
func (c *Compiler) Condition(source string, allowed Vars) (*Expr, error) {
	if source == "" {
		return nil, errors.New("a condition is required, such as status == 201")
	}
	e, err := c.Compile(source, allowed)
	if err == nil && e.kind.Kind() != types.BoolKind && e.kind.Kind() != types.DynKind {
		return nil, fmt.Errorf("a condition must be true or false, as status == 201 is, but this is of type %s", e.kind)
	}
	return e, err
}

// note records what one node of the expression reads.
func (e *Expr) note(node ast.NavigableExpr, allowed Vars) error {
	switch {
	case node.Kind() == ast.CallKind && node.AsCall().FunctionName() == "file":
		name, ok := literal(node.AsCall().Args()[0])
		if !ok {
			return errors.New(`file() takes a fixed name, as in file("/run/secrets/token")`)
		}
		file, err := e.sources.Watch(name)
		if err != nil {
			return err
		}
		e.Uses |= File
		e.secrets = append(e.secrets, file.Text)
	case node.Kind() != ast.IdentKind:
	case node.AsIdent() == "env":
		return e.noteEnv(node)
	default:
		bit := variables[node.AsIdent()].bit
		if bit&^allowed != 0 {
			return fmt.Errorf("%s cannot be used here: %s", node.AsIdent(), whereKnown(bit))
		}
		e.Uses |= bit
	}
	return nil
}

// noteEnv allows only fixed names, so that no payload can choose which secret is sent.
func (e *Expr) noteEnv(env ast.NavigableExpr) error {
	var name string
	optional := false
	switch parent, ok := env.Parent(); {
	case !ok:
	case parent.Kind() == ast.SelectKind:
		name, optional = parent.AsSelect().FieldName(), parent.AsSelect().IsTestOnly()
	case parent.Kind() == ast.CallKind:
		if call := parent.AsCall(); call.FunctionName() == operators.Index || call.FunctionName() == operators.OptSelect {
			name, _ = literal(call.Args()[1])
			optional = call.FunctionName() == operators.OptSelect
		}
	}
	if name == "" {
		return errors.New("env takes a fixed name, as in env.API_TOKEN")
	}
	value, err := e.sources.variable(name)
	if err != nil && !optional {
		return err
	}
	e.secrets = append(e.secrets, func() string { return value })
	return nil
}

func literal(node ast.Expr) (string, bool) {
	if node.Kind() != ast.LiteralKind {
		return "", false
	}
	text, ok := node.AsLiteral().(types.String)
	return string(text), ok
}

func isField(node ast.Expr) bool {
	switch node.Kind() {
	case ast.IdentKind:
		return true
	case ast.SelectKind:
		return isField(node.AsSelect().Operand())
	case ast.CallKind:
		switch call := node.AsCall(); call.FunctionName() {
		case operators.Index, operators.OptIndex, operators.OptSelect:
			return isField(call.Args()[0]) && call.Args()[1].Kind() == ast.LiteralKind
		}
	default:
	}
	return false
}

// Eval evaluates the expression. An optional that holds nothing gives nil.
func (e *Expr) Eval(scope *Scope) (ref.Val, error) {
	scope.sources, scope.verbatim = e.sources, e.isField
	value, _, err := e.program.Eval(scope)
	if err != nil {
		if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); stopped {
			return nil, ErrTooCostly
		}
		return nil, err
	}
	if optional, ok := value.(*types.Optional); ok {
		if !optional.HasValue() {
			return nil, nil
		}
		return optional.GetValue(), nil
	}
	return value, nil
}

// Holds evaluates a condition.
func (e *Expr) Holds(scope *Scope) (bool, error) {
	value, err := e.Eval(scope)
	holds, ok := value.(types.Bool)
	if err == nil && !ok {
		return false, errors.New("the condition is neither true nor false")
	}
	return bool(holds), err
}
