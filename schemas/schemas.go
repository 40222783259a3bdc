// Package schemas holds the definitions that ship inside the binaries: the SQL
// migrations and views, the JSON Schemas of an event and of the config, and the OpenAPI description.
package schemas

import _ "embed"

// Event is the JSON Schema of one event.
//
//go:embed event.schema.json
var Event []byte

// Config is the JSON Schema of questlog.yaml.
//
//go:embed questlog.schema.json
var Config []byte

// OpenAPI describes the HTTP routes.
//
//go:embed openapi.yaml
var OpenAPI []byte
