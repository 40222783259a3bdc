// Package schemas holds the definitions that ship inside the binaries: the SQL
// migrations and views, the events' JSON Schema and the OpenAPI description.
package schemas

import "embed"

// Migrations holds migrations/*.sql in goose's format. They make tables; see Views for the views.
//
// Services that start together may each apply a migration, and a killed one
// applies it again, so every statement must be safe to repeat.
//
//go:embed migrations/*.sql
var Migrations embed.FS

// Event is the JSON Schema of one event.
//
//go:embed event.schema.json
var Event []byte

// OpenAPI describes the HTTP routes.
//
//go:embed openapi.yaml
var OpenAPI []byte
