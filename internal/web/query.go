package web

import (
	"context"
	"regexp"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/pipeline"
)

// query is SQL of ours, and the values of its {name:String} parameters.
type query struct {
	sql    string
	values map[string]string
}

// newQuery takes parameters as names and values.
func newQuery(sql string, parameters ...string) query {
	q := query{sql: strings.TrimSpace(sql), values: map[string]string{}}
	for i := 0; i < len(parameters); i += 2 {
		q.values[parameters[i]] = parameters[i+1]
	}
	return q
}

// fetch runs a query. Its values go to the server apart from the SQL.
func fetch[Row any](ctx context.Context, store *pipeline.Store, q query) (rows []Row, err error) {
	var args []any
	for name, value := range q.values {
		args = append(args, clickhouse.Named(name, value))
	}
	err = store.Select(ctx, &rows, q.sql, args...)
	return rows, err
}

var parameter = regexp.MustCompile(`\{(\w+):String\}`)

// String writes the query with its values in place, for a visitor to copy.
func (q query) String() string {
	return parameter.ReplaceAllStringFunc(q.sql, func(found string) string {
		return display.SQLString(q.values[parameter.FindStringSubmatch(found)[1]])
	})
}
