package config_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/outbox-relay/provider/httpapi"
	"github.com/outbox-relay/outbox-relay/relay/config"
)

//go:generate go test -run TestSchemaFileIsCurrent -update
var update = flag.Bool("update", false, "rewrite relay.schema.json")

const schemaFile = "../../relay.schema.json"

// generateSchema describes config.File, with each field's doc comment as its description.
func generateSchema(t *testing.T) *jsonschema.Schema {
	const module, duration = "github.com/outbox-relay/outbox-relay/", `([0-9.]+(ms|s|m|h))+|[0-9]+d`
	type schema = jsonschema.Schema
	sql := &schema{Type: "string"}
	special := map[reflect.Type]schema{
		reflect.TypeFor[httpapi.Text]():     {AnyOf: []*schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}, {Type: "null"}}},
		reflect.TypeFor[httpapi.Tree]():     {},
		reflect.TypeFor[httpapi.Duration](): {Type: "string", Pattern: "^(" + duration + ")$"},
		reflect.TypeFor[httpapi.Lag]():      {Type: "string", Pattern: "^(" + duration + "|unknown)$"},
		reflect.TypeFor[config.Count]():     {Type: "integer", Minimum: "1"},
		reflect.TypeFor[config.Rate]():      {Type: "string", Pattern: `^[0-9.]+ */ *(s|m|min|h)$`},
		reflect.TypeFor[config.WriteBack](): {AnyOf: []*schema{{Ref: "#/$defs/Table"}, sql, {Type: "array", Items: sql}}},
	}
	reflector := jsonschema.Reflector{
		FieldNameTag: "yaml", RequiredFromJSONSchemaTags: true, ExpandedStruct: true, Anonymous: true,
		Mapper: func(kind reflect.Type) *schema {
			if s, ok := special[kind]; ok {
				return &s
			}
			return nil
		},
	}
	// The library joins the two paths, so these lead from this package to itself and to httpapi.
	require.NoError(t, reflector.AddGoComments(module+"relay/config", "."))
	require.NoError(t, reflector.AddGoComments(module+"relay/config", "../../provider/httpapi"))
	root, table := reflector.Reflect(config.File{}), reflector.Reflect(config.Table{})
	table.Version, table.Definitions = "", nil
	root.ID, root.Title, root.Definitions["Table"] = "", "relay.yaml", table
	root.PatternProperties = map[string]*schema{"^x-": jsonschema.TrueSchema}
	for _, name := range config.Presets() {
		preset := root.Definitions["Provider"].Properties.Value("preset")
		preset.Enum = append(preset.Enum, name)
	}
	return root
}

func TestSchemaFileIsCurrent(t *testing.T) {
	generated, err := json.MarshalIndent(generateSchema(t), "", "  ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(schemaFile, append(generated, '\n'), 0o644))
	}
	assert.JSONEq(t, string(generated), readFile(t, schemaFile), "run go generate ./relay/config")
}

func TestSchemaAcceptsWhatLoadsAndRefusesMistakes(t *testing.T) {
	t.Parallel()
	schema, err := validator.NewCompiler().Compile(schemaFile)
	require.NoError(t, err)
	validate := func(file string) error {
		asJSON, err := yaml.YAMLToJSON([]byte(file))
		require.NoError(t, err)
		value, err := validator.UnmarshalJSON(bytes.NewReader(asJSON))
		require.NoError(t, err)
		return schema.Validate(value)
	}
	samples, _ := filepath.Glob("testdata/*.yaml")
	starters, _ := filepath.Glob("starters/*.yaml")
	recipes, _ := filepath.Glob("../../test/vendors/*.yaml")
	for _, path := range append(append(samples, starters...), recipes...) {
		assert.NoError(t, validate(readFile(t, path)), path)
	}
	full := readFile(t, "testdata/full.yaml")
	for right, wrong := range map[string]string{"concurrency:": "concurency:", "then: absent": "then: gone", "10s": "10", "25/s": "fast"} {
		assert.Error(t, validate(strings.Replace(full, right, wrong, 1)), wrong)
	}
}

func TestEverySettingIsDescribedAndInTheManual(t *testing.T) {
	t.Parallel()
	manual := readFile(t, "../../docs/configuration.md")
	for kind, definition := range generateSchema(t).Definitions {
		for name, setting := range definition.Properties.FromOldest() {
			if len(setting.OneOf) > 0 {
				setting = setting.OneOf[0]
			}
			assert.NotEmpty(t, setting.Description, "%s.%s has no doc comment", kind, name)
			assert.Regexp(t, "(?m)^\\|[^|]*[`.]"+name+"[`.]", manual, "%s.%s has no row in docs/configuration.md", kind, name)
		}
	}
}

func TestManualsSamplesLoad(t *testing.T) {
	t.Setenv("FERRY_SECRET", token)
	manual := readFile(t, "../../docs/configuration.md") + readFile(t, "../../docs/providers.md")
	samples := regexp.MustCompile("(?s)```yaml\n(providers:.*?)```").FindAllStringSubmatch(manual, -1)
	require.NotEmpty(t, samples)
	for _, sample := range samples {
		_, err := config.Parse("sample", []byte(sample[1]))
		assert.NoError(t, err, sample[1])
	}
}
