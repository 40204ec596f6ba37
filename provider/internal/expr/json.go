package expr

import (
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/tidwall/gjson"
)

// MaxDepth is the deepest nesting of JSON that an expression can read.
const MaxDepth = 128

const byteOrderMark = "\uFEFF"

// document is JSON that is validated when it is first read.
type document struct {
	root    gjson.Result
	value   ref.Val
	tooDeep bool
}

func resolve[T string | []byte](d *document, name string, data T, verbatim bool) ref.Val {
	if d.value == nil && !d.root.Exists() {
		text := strings.TrimPrefix(string(data), byteOrderMark)
		switch d.tooDeep = nestedTooDeeply(text); {
		case d.tooDeep:
			d.value = types.NewErr("%s is nested more than %d deep", name, MaxDepth)
		case !gjson.Valid(text):
			d.value = types.NewErr("%s is not JSON", name)
		default:
			d.root = gjson.Parse(strings.TrimSpace(text))
		}
	}
	if verbatim && d.root.Exists() {
		return fromJSON(d.root, true)
	}
	if d.value == nil {
		d.value = fromJSON(d.root, false)
	}
	return d.value
}

func nestedTooDeeply(text string) bool {
	if len(text) <= MaxDepth || strings.Count(text, "[")+strings.Count(text, "{") <= MaxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= MaxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > MaxDepth
}

// fromJSON wraps valid JSON for CEL. With verbatim, every number keeps its spelling, such as 10.50.
func fromJSON(value gjson.Result, verbatim bool) ref.Val {
	switch {
	case value.Type == gjson.String:
		return types.String(value.Str)
	case value.Type == gjson.Number:
		return fromNumber(value, verbatim)
	case value.IsBool():
		return types.Bool(value.Bool())
	case value.IsObject():
		return &object{raw: value.Raw, verbatim: verbatim}
	case value.IsArray():
		var items []ref.Val
		value.ForEach(func(_, item gjson.Result) bool {
			items = append(items, fromJSON(item, verbatim))
			return true
		})
		return array{types.NewRefValList(types.DefaultTypeAdapter, items), value.Raw}
	}
	return types.NullValue
}

func fromNumber(value gjson.Result, verbatim bool) ref.Val {
	exact := number{types.Double(value.Num), value.Raw}
	if verbatim {
		return exact
	}
	if whole, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
		return types.Int(whole)
	}
	if whole, err := strconv.ParseUint(value.Raw, 10, 64); err == nil {
		return types.Uint(whole)
	}
	const digitsInADouble = 15
	if len(value.Raw) <= digitsInADouble+1 && value.Num > -1e300 && value.Num < 1e300 ||
		strings.Contains(value.Raw, ".") && strconv.FormatFloat(value.Num, 'f', -1, 64) == strings.TrimSuffix(strings.TrimRight(value.Raw, "0"), ".") {
		return types.Double(value.Num)
	}
	return exact
}

// number is a JSON number that is passed on digit for digit.
type number struct {
	types.Double
	raw string
}

func (n number) Equal(other ref.Val) ref.Val {
	o, ok := other.(number)
	return types.Bool(ok && o.raw == n.raw)
}

func (n number) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.StringType:
		return types.String(n.raw)
	case types.IntType, types.UintType:
		return types.NewErr("the number has too many digits to convert")
	}
	return n.Double.ConvertToType(to)
}

type array struct {
	traits.Lister
	raw string
}

// object finds a field by scanning its text, and builds an index only if it is used often.
type object struct {
	raw      string
	verbatim bool
	scans    int
	index    traits.Mapper
}

func (o *object) Find(key ref.Val) (value ref.Val, found bool) {
	const scansBeforeIndex = 4
	name, isName := key.(types.String)
	if o.scans++; !isName || o.scans > scansBeforeIndex {
		return o.indexed().Find(key)
	}
	gjson.Parse(o.raw).ForEach(func(field, item gjson.Result) bool {
		if found = field.Str == string(name); found {
			value = fromJSON(item, o.verbatim)
		}
		return !found
	})
	return value, found
}

func (o *object) indexed() traits.Mapper {
	if o.index == nil {
		fields := map[ref.Val]ref.Val{}
		gjson.Parse(o.raw).ForEach(func(field, item gjson.Result) bool {
			if name := types.String(field.Str); fields[name] == nil {
				fields[name] = fromJSON(item, o.verbatim)
			}
			return true
		})
		o.index = types.NewRefValMap(types.DefaultTypeAdapter, fields)
	}
	return o.index
}

// Iterator keeps the order of the text, so that a request built with a loop is the same each time.
func (o *object) Iterator() traits.Iterator {
	var names []string
	seen := map[string]bool{}
	gjson.Parse(o.raw).ForEach(func(field, _ gjson.Result) bool {
		if !seen[field.Str] {
			seen[field.Str] = true
			names = append(names, field.Str)
		}
		return true
	})
	return types.NewStringList(types.DefaultTypeAdapter, names).Iterator()
}

func (o *object) Type() ref.Type                    { return types.MapType }
func (o *object) Value() any                        { return o.indexed().Value() }
func (o *object) Size() ref.Val                     { return o.indexed().Size() }
func (o *object) Get(key ref.Val) ref.Val           { return o.indexed().Get(key) }
func (o *object) Contains(key ref.Val) ref.Val      { return o.indexed().Contains(key) }
func (o *object) Equal(other ref.Val) ref.Val       { return o.indexed().Equal(other) }
func (o *object) ConvertToType(to ref.Type) ref.Val { return o.indexed().ConvertToType(to) }
func (o *object) ConvertToNative(to reflect.Type) (any, error) {
	return o.indexed().ConvertToNative(to)
}
