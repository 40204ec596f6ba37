package expr

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/tidwall/gjson"
)

// Value is what an expression gives. Nil means that there is none.
type Value = ref.Val

// isNull reports whether there is no value, or it is null.
func isNull(value Value) bool { return value == nil || value.Type() == types.NullType }

// String returns a string, number, boolean or time as text.
func String(value Value) (string, error) {
	switch v := value.(type) {
	case types.String:
		return string(v), nil
	case number:
		return v.raw, nil
	case types.Int, types.Uint, types.Bool:
		return String(v.ConvertToType(types.StringType))
	case types.Double:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return "", errors.New("the number is not finite")
		}
		return strconv.FormatFloat(float64(v), 'f', -1, 64), nil
	case types.Timestamp:
		return v.Format(time.RFC3339), nil
	case types.Bytes:
		return "", errors.New("bytes are not text: wrap them in hex() or base64.encode()")
	}
	if isNull(value) {
		return "", errors.New("the value is missing or null")
	}
	return "", fmt.Errorf("a %s cannot be written as text", value.Type().TypeName())
}

// ID returns a string, or a number whose every digit is known, as text.
func ID(value Value) (string, bool) {
	switch value.(type) {
	case types.String, types.Int, types.Uint, number:
		text, err := String(value)
		return text, err == nil && text != ""
	}
	return "", false
}

// AppendJSON appends a value as JSON. The same value always gives the same bytes.
func AppendJSON(out []byte, value Value) (_ []byte, err error) {
	switch v := value.(type) {
	case *object:
		return append(out, v.raw...), nil
	case array:
		return append(out, v.raw...), nil
	case traits.Lister:
		out = append(out, '[')
		for items := v.Iterator(); err == nil && items.HasNext() == types.True; {
			out, err = AppendJSON(AppendComma(out), items.Next())
		}
		return append(out, ']'), err
	case traits.Mapper:
		return appendMap(out, v)
	}
	if isNull(value) {
		return append(out, "null"...), nil
	}
	text, err := String(value)
	if kind := value.Type(); kind == types.StringType || kind == types.TimestampType {
		return AppendString(out, text), err
	}
	return append(out, text...), err
}

func appendMap(out []byte, fields traits.Mapper) ([]byte, error) {
	var names []string
	for keys := fields.Iterator(); keys.HasNext() == types.True; {
		name, ok := keys.Next().(types.String)
		if !ok {
			return out, errors.New("the keys of a JSON object must be strings")
		}
		names = append(names, string(name))
	}
	slices.Sort(names)
	out = append(out, '{')
	for _, name := range names {
		var err error
		if out, err = AppendJSON(AppendName(out, name), fields.Get(types.String(name))); err != nil {
			return out, err
		}
	}
	return append(out, '}'), nil
}

// AppendString appends text as a JSON string.
func AppendString(out []byte, text string) []byte {
	return gjson.AppendJSONString(out, strings.ToValidUTF8(text, "\uFFFD"))
}

// AppendComma appends a comma, unless a JSON object or array has just been opened.
func AppendComma(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

// AppendName starts the next field of an open JSON object.
func AppendName(out []byte, name string) []byte {
	return append(AppendString(AppendComma(out), name), ':')
}
