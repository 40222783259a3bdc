package chdb

import (
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"
)

// handle is a pointer that belongs to libchdb.
type handle = uintptr

// api is the part of chdb.h that we call.
type api struct {
	setSignalHandlers func(enabled int32)
	connect           func(argc int32, argv **byte) *handle
	closeConn         func(conn *handle)

	query       queryFunc
	streamQuery queryFunc
	fetch       func(conn, stream handle) handle
	cancelQuery func(conn, stream handle)

	resultBuffer  func(result handle) *byte
	resultLength  func(result handle) int
	resultRows    func(result handle) uint64
	resultError   func(result handle) string
	destroyResult func(result handle)

	insert        func(conn handle, sql string, sqlLen int, format string, formatLen int) handle
	appendInsert  func(stream handle, data *byte, length int) int32
	finishInsert  func(stream handle) handle
	cancelInsert  func(stream handle)
	insertError   func(stream handle) string
	destroyInsert func(stream handle)
}

type queryFunc func(conn handle, sql string, sqlLen int, format string, formatLen int,
	names **byte, nameLens *int, values **byte, valueLens *int, count int) handle

func load(path string) (*api, error) {
	library, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("load the embedded ClickHouse (%w): delete %s to have it fetched again", err, path)
	}
	c := new(api)
	for name, function := range map[string]any{
		"chdb_set_signal_handlers_enabled": &c.setSignalHandlers,
		"chdb_connect":                     &c.connect,
		"chdb_close_conn":                  &c.closeConn,
		"chdb_query_with_params_n":         &c.query,
		"chdb_stream_query_with_params_n":  &c.streamQuery,
		"chdb_stream_fetch_result":         &c.fetch,
		"chdb_stream_cancel_query":         &c.cancelQuery,
		"chdb_result_buffer":               &c.resultBuffer,
		"chdb_result_length":               &c.resultLength,
		"chdb_result_rows_read":            &c.resultRows,
		"chdb_result_error":                &c.resultError,
		"chdb_destroy_query_result":        &c.destroyResult,
		"chdb_stream_insert_n":             &c.insert,
		"chdb_stream_append":               &c.appendInsert,
		"chdb_stream_done":                 &c.finishInsert,
		"chdb_stream_cancel_insert":        &c.cancelInsert,
		"chdb_stream_insert_error":         &c.insertError,
		"chdb_destroy_insert_stream":       &c.destroyInsert,
	} {
		symbol, err := purego.Dlsym(library, name)
		if err != nil {
			return nil, fmt.Errorf("%s lacks %s: replace it with libchdb %s", path, name, Version)
		}
		purego.RegisterFunc(function, symbol)
	}
	// ClickHouse's handlers would swallow the signals that Go's runtime relies on.
	c.setSignalHandlers(0)
	return c, nil
}

// cStrings returns NUL-terminated copies of texts, and their lengths.
func cStrings(texts []string) (**byte, *int) {
	pointers, lengths := make([]*byte, len(texts)), make([]int, len(texts))
	for i, text := range texts {
		pointers[i], lengths[i] = unsafe.SliceData(append([]byte(text), 0)), len(text)
	}
	return unsafe.SliceData(pointers), unsafe.SliceData(lengths)
}
