// Package chdb runs ClickHouse's own engine inside this process, through
// libchdb, and offers it over ClickHouse's HTTP protocol.
package chdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"
)

// Engine is ClickHouse on one folder. A process can have only one open at a time.
type Engine struct {
	c   *api
	dir string
	// keeper holds the engine open, and its background merges running, between requests.
	keeper *session
}

// Open starts ClickHouse on dir, fetching the library first if it must.
func Open(ctx context.Context, dir string, logger *zap.Logger) (*Engine, error) {
	path, err := Library(ctx, logger)
	if err != nil {
		return nil, err
	}
	if err := hideStdin(); err != nil {
		return nil, err
	}
	c, err := load(path)
	if err != nil {
		return nil, err
	}
	if err := removeUnfinished(dir); err != nil {
		return nil, err
	}
	e := &Engine{c: c, dir: dir}
	if err := e.writeConfig(); err != nil {
		return nil, err
	}
	if e.keeper, err = e.connect(); err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(e.spoolDir()), os.Mkdir(e.spoolDir(), 0o700)); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// writeConfig gives the engine a config file of its own, unless the user has
// written one. Without it, the engine would read any config.xml in the working directory.
func (e *Engine) writeConfig() error {
	if _, err := os.Stat(e.configFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return renameio.WriteFile(e.configFile(), []byte("<clickhouse/>\n"), 0o600)
}

func (e *Engine) configFile() string { return filepath.Join(e.dir, "config.xml") }

func (e *Engine) spoolDir() string { return filepath.Join(e.dir, "results") }

// Close stops the engine once every request has ended.
func (e *Engine) Close() { e.keeper.close() }

// Exec runs a statement that returns nothing.
func (e *Engine) Exec(sql string) error {
	s, err := e.connect()
	if err != nil {
		return err
	}
	defer s.close()
	return s.exec(sql)
}

// session is one connection. It runs one statement at a time; sessions run in parallel.
type session struct {
	c    *api
	conn *handle
}

func (e *Engine) connect() (*session, error) {
	// On a terminal the engine would log there, and every streamed insert has it print
	// "<Fatal> ThreadStatus: current_thread contains invalid address" though it succeeds.
	args := []string{"clickhouse", "--path=" + e.dir, "--config-file=" + e.configFile(), "--logger.console=0"}
	argv, _ := cStrings(args)
	conn := e.c.connect(int32(len(args)), argv)
	if conn == nil {
		return nil, fmt.Errorf("the embedded ClickHouse cannot open %s: check that the disk has room and no other process uses it", e.dir)
	}
	return &session{c: e.c, conn: conn}, nil
}

func (s *session) close() { s.c.closeConn(s.conn) }

// statement is SQL with its output format and the values of its {name:Type} parameters.
type statement struct {
	sql, format   string
	names, values []string
}

func (s *session) start(run queryFunc, st statement) handle {
	names, nameLens := cStrings(st.names)
	values, valueLens := cStrings(st.values)
	return run(*s.conn, st.sql, len(st.sql), st.format, len(st.format), names, nameLens, values, valueLens, len(st.names))
}

func (s *session) failure(result handle) error {
	if result == 0 {
		return errors.New("the engine gave no result")
	}
	if message := s.c.resultError(result); message != "" {
		return errors.New(message)
	}
	return nil
}

// drain writes a result's bytes to w and frees it.
func (s *session) drain(result handle, w io.Writer) error {
	defer s.c.destroyResult(result)
	if err := s.failure(result); err != nil {
		return err
	}
	if length := s.c.resultLength(result); length > 0 {
		_, err := w.Write(unsafe.Slice(s.c.resultBuffer(result), length))
		return err
	}
	return nil
}

func (s *session) exec(sql string) error {
	return s.query(statement{sql: sql, format: "Null"}, io.Discard)
}

// query runs any statement, holding its whole result in memory.
func (s *session) query(st statement, w io.Writer) error {
	return s.drain(s.start(s.c.query, st), w)
}

// stream runs a SELECT and writes it block by block. Each block is formatted
// on its own, so the format must have no header or footer.
func (s *session) stream(st statement, w io.Writer) error {
	stream := s.start(s.c.streamQuery, st)
	defer s.c.destroyResult(stream)
	if err := s.failure(stream); err != nil {
		return err
	}
	for {
		block := s.c.fetch(*s.conn, stream)
		last := block == 0 || s.c.resultRows(block) == 0
		if err := s.drain(block, w); err != nil {
			s.c.cancelQuery(*s.conn, stream)
			return err
		}
		if last {
			return nil
		}
	}
}

// insert streams data into "INSERT INTO table".
func (s *session) insert(sql, format string, data io.Reader) error {
	stream := s.c.insert(*s.conn, sql, len(sql), format, len(format))
	defer s.c.destroyInsert(stream)
	if message := s.c.insertError(stream); message != "" {
		return errors.New(message)
	}
	buffer := make([]byte, 256<<10)
	for {
		n, err := data.Read(buffer)
		if n > 0 && s.c.appendInsert(stream, &buffer[0], n) != 0 {
			break // finishing reports the cause
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			s.c.cancelInsert(stream)
			return fmt.Errorf("read the data to insert: %w", err)
		}
	}
	return s.drain(s.c.finishInsert(stream), io.Discard)
}
