package config

import (
	"encoding/json"
	"maps"
	"slices"
)

// Schema returns the JSON Schema of a config, for editors.
func Schema() []byte {
	properties := object{"$schema": textSchema()}
	for _, s := range settings() {
		schema := maps.Clone(s.schema)
		if s.unsetWord != "" {
			schema = object{"anyOf": []object{schema, {"const": s.unsetWord}}}
		}
		schema["description"] = s.doc
		if s.byDefault != "" {
			schema["default"] = json.RawMessage(s.defaultNode().value().AppendJSON(nil))
		}
		properties[s.key] = schema
	}
	inStage := object{}
	for key, schema := range properties {
		if slices.Contains(linkKeys, key) {
			inStage[key] = schema
			delete(properties, key)
		} else if !slices.Contains(campaignKeys, key) && key != "$schema" {
			inStage[key] = object{"$ref": "#/properties/" + key}
		}
	}
	ignored := object{"^x-": object{"description": "Ignored: a place for YAML anchors."}}
	properties["stages"].(object)["additionalProperties"] = object{
		"type": []string{"object", "null"}, "properties": inStage, "patternProperties": ignored, "additionalProperties": false,
	}
	out, err := json.MarshalIndent(object{
		"$schema":              "http://json-schema.org/draft-07/schema#",
		"title":                "farmrun campaign",
		"type":                 "object",
		"properties":           properties,
		"patternProperties":    ignored,
		"additionalProperties": false,
	}, "", "  ")
	if err != nil {
		panic(err) // the table of settings holds only what JSON can
	}
	return append(out, '\n')
}

func textSchema() object { return object{"type": "string", "minLength": 1} }

func mapOf(item object) object { return object{"type": "object", "additionalProperties": item} }

func commandSchema() object {
	return object{"type": []string{"string", "array"}, "minItems": 1, "items": object{"not": object{"type": "array"}}}
}

func sinksSchema() object {
	kind := object{"type": "string", "examples": []string{"csv", "jsonl", "parquet", "exec"}}
	return object{"type": "array", "items": object{
		"type":       "object",
		"required":   []string{"type"},
		"properties": object{"type": kind},
	}}
}

// paramSchema takes any constant or list; what it says of keys applies to maps alone.
func paramSchema() object {
	kinds := object{}
	for _, g := range generators {
		schema := object{}
		switch {
		case g.most > 0:
			schema = object{"type": "array", "items": object{"type": "number"}, "minItems": g.least, "maxItems": g.most}
		case g.kind == Choice:
			schema = object{"type": "array", "minItems": 1}
		case g.kind != Constant:
			schema = textSchema()
		}
		schema["description"] = g.usage
		kinds[string(g.kind)] = schema
	}
	return object{"properties": kinds, "additionalProperties": false, "minProperties": 1, "maxProperties": 1}
}
