package backend

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/internal/display"
	"github.com/questlog/questlog/pipeline/warehouse"
)

// Query is SQL of ours, which names its columns as the table that shows them does,
// and the values of its {name:String} parameters.
type Query struct {
	sql    string
	values map[string]string
}

// NewQuery takes parameters as names and values.
func NewQuery(sql string, parameters ...string) Query {
	q := Query{sql: strings.TrimSpace(sql), values: map[string]string{}}
	for i := 0; i < len(parameters); i += 2 {
		q.values[parameters[i]] = parameters[i+1]
	}
	return q
}

// Fetch runs a query. Its values go to the server apart from the SQL.
func Fetch[Row any](ctx context.Context, store *warehouse.Store, q Query) (rows []Row, err error) {
	var args []any
	for name, value := range q.values {
		args = append(args, clickhouse.Named(name, value))
	}
	err = store.Select(ctx, &rows, q.sql, args...)
	return rows, err
}

// FetchCached is fetch through the cache, for a query whose cost grows with the game. It also says when the query ran.
func FetchCached[Row any](ctx context.Context, s *Backend, q Query) ([]Row, time.Time, error) {
	return Cached(ctx, s.Results, q.String(), func() ([]Row, error) { return Fetch[Row](ctx, s.Store, q) })
}

var parameter = regexp.MustCompile(`\{(\w+):String\}`)

// String writes the query with its values in place, for a visitor to copy.
func (q Query) String() string {
	return parameter.ReplaceAllStringFunc(q.sql, func(found string) string {
		return display.SQLString(q.values[parameter.FindStringSubmatch(found)[1]])
	})
}
