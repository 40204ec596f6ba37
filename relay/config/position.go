package config

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/outbox-relay/outbox-relay/provider/httpapi"
)

func faultf(node ast.Node, format string, args ...any) error {
	return httpapi.NodeError(node, fmt.Errorf(format, args...))
}

func settingf(path, format string, args ...any) error {
	return &httpapi.SettingError{Path: strings.Split(path, "."), Err: fmt.Errorf(format, args...)}
}

// explain words a decoding error without the names of Go types.
func explain(fault yaml.Error) string {
	if mismatch, ok := errors.AsType[*yaml.TypeError](fault); ok {
		switch mismatch.DstType.Kind() {
		case reflect.Bool, reflect.Pointer:
			return "expected true or false"
		case reflect.Int:
			return "expected a whole number"
		case reflect.String:
			return "expected text"
		default:
		}
	}
	if _, ok := errors.AsType[*yaml.OverflowError](fault); ok {
		return "the number is too large"
	}
	if _, ok := errors.AsType[*yaml.UnknownFieldError](fault); ok {
		return fault.GetMessage() + ": check its spelling and indentation against docs/configuration.md"
	}
	if strings.Contains(fault.GetMessage(), "'\t'") {
		return "YAML is indented with spaces, and this line has a tab"
	}
	if message := fault.GetMessage(); strings.Contains(message, "',' or") {
		return message + "; within { } or [ ], put quotes around a value that holds ${...}, brackets or a comma"
	}
	return fault.GetMessage()
}

// locate starts an error with the place of the setting that it names.
func (e entry) locate(err error) error {
	if wrong, ok := errors.AsType[*httpapi.SettingError](err); ok {
		return fmt.Errorf("%s: %s.%w", e.position(wrong.Path), e.name, err)
	}
	return fmt.Errorf("%s: %s: %w", e.position(nil), e.name, err)
}

// position returns file:line of a setting or, if it was left out, of the nearest one around it.
func (e entry) position(path []string) string {
	nearest, node := ast.Node(e.written.Key), e.written.Value
	for _, step := range path {
		list, isList := node.(*ast.SequenceNode)
		if index, err := strconv.Atoi(step); isList && err == nil && index < len(list.Values) {
			nearest, node = list.Values[index], list.Values[index]
		} else if field := find(node, step); field != nil {
			nearest, node = field.Key, field.Value
		} else {
			break
		}
	}
	return fmt.Sprintf("%s:%d", e.filename, nearest.GetToken().Position.Line)
}
