package config

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/questlog/questlog/events"
)

// ID is a player's id exactly as it was typed. YAML would read 007 as the number 7.
type ID string

// UnmarshalYAML takes the text of any scalar.
func (id *ID) UnmarshalYAML(node ast.Node) error {
	if _, ok := node.(ast.ScalarNode); !ok {
		return &yaml.SyntaxError{Message: "a player id must be text or a number", Token: node.GetToken()}
	}
	*id = ID(node.GetToken().Value)
	return nil
}

// Instant is a moment in the config. A date alone is the start of that day in UTC.
type Instant struct{ time.Time }

// UnmarshalYAML takes YYYY-MM-DD, or a date and time as events give them.
func (i *Instant) UnmarshalYAML(node ast.Node) error {
	text := node.GetToken().Value
	if len(text) == len(time.DateOnly) {
		text += " 00:00:00"
	}
	t, err := events.ParseTime(text)
	if _, isText := node.(*ast.StringNode); err != nil || !isText {
		message := fmt.Sprintf("%q is not a date: write 2027-01-08 or 2027-01-08T18:00:00Z", node.GetToken().Value)
		return &yaml.SyntaxError{Message: message, Token: node.GetToken()}
	}
	i.Time = t
	return nil
}

// MarshalJSON writes RFC 3339 in UTC.
func (i Instant) MarshalJSON() ([]byte, error) { return json.Marshal(i.UTC()) }

// wholeNumber refuses what the library would cut short or read as octal.
func wholeNumber(n *int, text []byte) (err error) {
	digits, _, _ := strings.Cut(string(text), "#")
	digits = strings.Trim(digits, " \t\r\n\"'")
	if *n, err = strconv.Atoi(strings.ReplaceAll(digits, "_", "")); err != nil {
		return fmt.Errorf("%.40q must be a whole number", digits)
	}
	return nil
}
