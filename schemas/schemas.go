// Package schemas holds the definitions that ship inside the binaries: the SQL
// migrations and views, the events' JSON Schema and the OpenAPI description.
package schemas

import _ "embed"

// Event is the JSON Schema of one event.
//
//go:embed event.schema.json
var Event []byte

// OpenAPI describes the HTTP routes.
//
//go:embed openapi.yaml
var OpenAPI []byte
