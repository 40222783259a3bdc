// Package examples holds a quest catalog, stories and a config to copy. The demo runs on them.
package examples

import "embed"

// Files has every example.
//
//go:embed *.csv *.yaml *.ink *.ink.json
var Files embed.FS
