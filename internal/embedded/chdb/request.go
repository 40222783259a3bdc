package chdb

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// maxStatement is the most SQL that one request may hold. Streamed insert data has no limit.
const maxStatement = 64 << 20

// request is what ClickHouse's HTTP protocol says in a URL and a body.
type request struct {
	statement
	// prelude selects the database and applies the settings.
	prelude string
	// data is the rows of an "INSERT INTO table FORMAT name", or nil.
	data io.Reader
}

var (
	insertHead  = regexp.MustCompile(`(?is)^\s*(INSERT\s+INTO\s.*?)\s+FORMAT\s+(\w+)\s*$`)
	explainHead = regexp.MustCompile(`(?i)^EXPLAIN\b`)
	settingName = regexp.MustCompile(`^\w+$`)
	quoter      = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "`", "\\`")

	// protocolParameters are the URL parameters that are not settings.
	protocolParameters = []string{
		"query", "database", "default_format", "user", "password", "query_id", "quota_key", "session_id",
		"session_timeout", "session_check", "client_protocol_version", "wait_end_of_query", "buffer_size", "stacktrace",
	}
)

func parseRequest(r *http.Request, defaultDatabase string) (request, error) {
	var req request
	query := r.URL.Query()
	database := cmp.Or(query.Get("database"), r.Header.Get("X-ClickHouse-Database"), defaultDatabase)
	req.prelude = "USE `" + quoter.Replace(database) + "`"
	req.format = cmp.Or(query.Get("default_format"), r.Header.Get("X-ClickHouse-Format"), "TabSeparated")
	for _, key := range slices.Sorted(maps.Keys(query)) {
		value := query.Get(key)
		switch name, isParameter := strings.CutPrefix(key, "param_"); {
		case isParameter:
			req.names, req.values = append(req.names, name), append(req.values, value)
		case slices.Contains(protocolParameters, key):
		case key == "compress" || key == "decompress":
			if value != "0" {
				return req, fmt.Errorf("the embedded ClickHouse does not compress blocks: turn off %q in the client", key)
			}
		case settingName.MatchString(key):
			req.prelude += "; SET " + key + " = '" + quoter.Replace(value) + "'"
		default:
			return req, fmt.Errorf("%q is not a setting", key)
		}
	}

	body, err := decompressed(r)
	if err != nil {
		return req, err
	}
	if head := insertHead.FindStringSubmatch(query.Get("query")); head != nil {
		req.sql, req.format, req.data = head[1], head[2], body
		return req, nil
	}
	rest, err := io.ReadAll(io.LimitReader(body, maxStatement+1))
	if err != nil {
		return req, fmt.Errorf("read the query: %w", err)
	}
	if len(rest) > maxStatement {
		return req, fmt.Errorf("the query is longer than %d MiB: put INSERT ... FORMAT in the URL and the data in the body", maxStatement>>20)
	}
	req.sql = strings.TrimSpace(query.Get("query") + "\n" + string(rest))
	if explainHead.MatchString(req.sql) {
		// The default form spells out every shared expression again, which on our views fills the memory.
		req.prelude += "; SET explain_query_plan_default = 'legacy'"
	}
	return req, nil
}

func decompressed(r *http.Request) (io.Reader, error) {
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "", "identity":
		return r.Body, nil
	case "gzip":
		return gzip.NewReader(r.Body)
	default:
		return nil, fmt.Errorf("the embedded ClickHouse reads gzip but not %q", encoding)
	}
}

var (
	selectHead = regexp.MustCompile(`(?is)^(\s|\(|--[^\n]*\n)*(SELECT|WITH)\b`)
	ownOutput  = regexp.MustCompile(`(?i);|\bFORMAT\s+\w|\bOUTFILE\b`)
)

// plainSelect returns the statement without its semicolon, and whether it is
// surely one SELECT that leaves its output to the request.
func (r request) plainSelect() (statement, bool) {
	st := r.statement
	st.sql = strings.TrimRight(st.sql, "; \t\r\n")
	return st, selectHead.MatchString(st.sql) && !ownOutput.MatchString(st.sql)
}
