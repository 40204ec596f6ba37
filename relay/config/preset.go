package config

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

//go:embed presets/*.yaml
var presets embed.FS

// Presets returns the names of the shipped presets.
func Presets() []string {
	files, _ := presets.ReadDir("presets") // It is embedded.
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.TrimSuffix(file.Name(), ".yaml")
	}
	return names
}

// withPreset returns a provider's settings laid over those of its preset.
func withPreset(provider *ast.MappingValueNode) (ast.Node, error) {
	if provider.Value.Type() != ast.MappingType {
		return nil, faultf(provider.Key, "%s has no settings: indent base_url, idempotency and create under it", nameOf(provider))
	}
	field := find(provider.Value, "preset")
	if field == nil {
		return provider.Value, nil
	}
	name := strings.ToLower(field.Value.GetToken().Value)
	data, err := presets.ReadFile("presets/" + name + ".yaml")
	if err != nil {
		return nil, faultf(field.Key, "%q is not a preset: use one of %s", name, strings.Join(Presets(), ", "))
	}
	preset, err := parseYAML(data)
	if err != nil {
		return nil, fmt.Errorf("read the preset %s: %w", name, err)
	}
	return overlay(preset, provider.Value), nil
}

// overlay merges mappings field by field. A null removes the preset's field, and rules go in front of the preset's.
func overlay(preset, own ast.Node) ast.Node {
	presetFields, presetIsMapping := preset.(*ast.MappingNode)
	ownFields, ownIsMapping := own.(*ast.MappingNode)
	if !presetIsMapping || !ownIsMapping {
		return own
	}
	merged := ast.Mapping(ownFields.Start, ownFields.IsFlowStyle)
	for _, field := range presetFields.Values {
		if !replaces(own, nameOf(field)) {
			merged.Values = append(merged.Values, field)
		}
	}
	for _, field := range ownFields.Values {
		under := find(preset, nameOf(field))
		if under == nil {
			merged.Values = append(merged.Values, field)
		} else if field.Value.Type() != ast.NullType {
			merged.Values = append(merged.Values, ast.MappingValue(field.Start, field.Key, overlayField(under, field.Value)))
		}
	}
	return merged
}

func overlayField(preset *ast.MappingValueNode, own ast.Node) ast.Node {
	presetList, presetIsList := preset.Value.(*ast.SequenceNode)
	ownList, ownIsList := own.(*ast.SequenceNode)
	if nameOf(preset) != "rules" || !presetIsList || !ownIsList {
		return overlay(preset.Value, own)
	}
	rules := ast.Sequence(ownList.Start, ownList.IsFlowStyle)
	rules.Values = slices.Concat(ownList.Values, presetList.Values)
	return rules
}

// replaces reports whether own has a field of this name. Header names match whatever their case.
func replaces(own ast.Node, name string) bool {
	return slices.ContainsFunc(own.(*ast.MappingNode).Values, func(field *ast.MappingValueNode) bool {
		return strings.EqualFold(nameOf(field), name)
	})
}
