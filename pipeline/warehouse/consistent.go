package warehouse

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/pipeline"
)

// Two requests to one address may reach different replicas, and an insert waits only for a majority of them.
// A ClickHouse session lives on one server, and the others refuse a request that names it. So a consistent
// read is made in a session whose server has first been brought up to date, and is sent again if it goes astray.

// Consistent returns a context under which each read of some tables, or with none named of any, sees all that had
// been stored before the call, and all that was written under that context. The store must be migrated.
func (s *Store) Consistent(ctx context.Context, tables ...string) context.Context {
	if s.schema.embedded.Load() { // which is one server
		return ctx
	}
	return context.WithValue(ctx, sessionsKey{}, &sessions{store: s, tables: tables})
}

type sessionsKey struct{}

// sessions are those of one consistent context. A session runs one query at a time.
type sessions struct {
	store  *Store
	tables []string

	mu   sync.Mutex
	idle []string
	// writes counts those made under the context. A session that began before one may lack it.
	writes int

	syncing sync.Mutex
	// synced is writes plus one, as it was when every shard's replicas were last brought up to date.
	synced int
}

// forWrite returns a context for a write, which any replica may take, and a function to call after it.
func forWrite(ctx context.Context) (context.Context, func()) {
	s, _ := ctx.Value(sessionsKey{}).(*sessions)
	if s == nil {
		return ctx, func() {}
	}
	return context.WithValue(ctx, sessionsKey{}, nil), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.idle, s.writes = nil, s.writes+1
	}
}

// take returns a session that is up to date, and the function that gives it back.
func (s *sessions) take(ctx context.Context) (id string, release func(), err error) {
	s.mu.Lock()
	writes := s.writes
	if n := len(s.idle); n > 0 {
		id, s.idle = s.idle[n-1], s.idle[:n-1]
	}
	s.mu.Unlock()
	if id == "" {
		id = rand.Text()
		err = s.begin(ctx, id)
	}
	return id, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.writes == writes {
			s.idle = append(s.idle, id)
		}
	}, err
}

// begin starts a session, and waits until its server has all that has been stored.
func (s *sessions) begin(caller context.Context, id string) error {
	ctx, cancel := bare(caller)
	defer cancel()
	var (
		tables  []string
		sharded bool
	)
	err := s.store.conn.QueryRow(context.WithValue(ctx, sessionKey{}, session{id: id, isNew: true}),
		"SELECT groupArrayIf(name, "+isReplicated+"), toBool(countIf(engine = 'Distributed' AND name = 'event_log')) FROM system.tables WHERE database = currentDatabase()").Scan(&tables, &sharded)
	if err != nil {
		return err
	}
	if sharded {
		return cmp.Or(s.store.adoptLayout(ctx), errSharded)
	}
	within := context.WithValue(ctx, sessionKey{}, session{id: id})
	if len(tables) == 0 {
		return s.store.awaitProbe(ctx, within, id)
	}
	return s.sync(within, tables)
}

const isReplicated = "match(engine, '^(Replicated|Shared)')"

// sync brings one server's tables up to date: those that the context is for, or else all.
func (s *sessions) sync(ctx context.Context, all []string) error {
	l := s.store.layout.Load()
	for _, table := range all {
		if len(s.tables) > 0 && !slices.ContainsFunc(s.tables, func(name string) bool { return l.local(name) == table }) {
			continue
		}
		if err := s.store.conn.Exec(ctx, "SYSTEM SYNC REPLICA `"+table+"` LIGHTWEIGHT"); err != nil {
			return err
		}
	}
	return nil
}

// syncShards stands for a session where there are shards. A query may read any replica of each, so all that are up are brought up to date.
func (s *sessions) syncShards(caller context.Context) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	wanted := s.writes + 1
	s.mu.Unlock()
	if s.synced == wanted {
		return nil
	}
	ctx, cancel := bare(caller)
	defer cancel()
	err := s.store.onLiveNodes(ctx, func(there context.Context) error {
		var tables []string
		if err := s.store.conn.QueryRow(there, "SELECT groupArray(name) FROM system.tables WHERE database = currentDatabase() AND "+isReplicated).Scan(&tables); err != nil {
			return err
		}
		return s.sync(there, tables)
	})
	if err == nil {
		s.synced = wanted
	}
	return err
}

// probePatience is how long a server may take to show what was written to its address.
const probePatience = 30 * time.Second

// awaitProbe writes a row, and waits until the session's server has it. Tables that are not
// replicated should be on one server, and this is what shows if the address leads to several.
func (s *Store) awaitProbe(ctx, within context.Context, id string) error {
	probe := clickhouse.Named("id", id)
	if err := s.conn.Exec(ctx, "INSERT INTO write_probes SELECT {id:String}", probe); err != nil {
		return err
	}
	for started := time.Now(); time.Since(started) < probePatience; {
		var found uint64
		if err := s.conn.QueryRow(within, "SELECT count() FROM write_probes WHERE id = {id:String}", probe).Scan(&found); err != nil || found > 0 {
			return err
		}
		if err := pipeline.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return errors.New("the address of ClickHouse leads to servers that do not share their tables: name one server, or create the database with ENGINE = Replicated")
}

type sessionKey struct{}

// session is the one that a request belongs to. A new one begins on whichever server the request reaches.
type session struct {
	id    string
	isNew bool
}

// sessionErrors are ClickHouse's codes for a session that is on another server, and for one whose last query is still ending.
var sessionErrors = []string{"372", "373"}

// sessionTries is how often a request is sent in search of its session's server.
const sessionTries = 30

var errSessionLost = errors.New("the ClickHouse server that was brought up to date cannot be reached again")

// errSharded says that the store has only now learned of its shards.
var errSharded = errors.New("the data is on several shards")

// toReplica carries a request where there is one shard.
func (t transport) toReplica(r *http.Request) (*http.Response, error) {
	own, inSession := r.Context().Value(sessionKey{}).(session)
	pool, _ := r.Context().Value(sessionsKey{}).(*sessions)
	if !inSession && pool == nil {
		return t.Transport.RoundTrip(r)
	}
	query, err := io.ReadAll(r.Body)
	if err := errors.Join(err, r.Body.Close()); err != nil {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(query, []byte(handshake)):
		return t.send(r, query, r.URL.Host, session{})
	case inSession:
		return t.search(r, query, own)
	}
	for tries := 0; ; tries++ {
		id, release, err := pool.take(r.Context())
		var response *http.Response
		if err == nil {
			response, err = t.search(r, query, session{id: id})
		}
		if err == nil {
			response.Body = &releasingBody{ReadCloser: response.Body, release: sync.OnceFunc(release)}
			return response, nil
		}
		if errors.Is(err, errSharded) && t.store.layout.Load().sharded() {
			r = r.Clone(r.Context())
			r.Body = io.NopCloser(bytes.NewReader(query))
			return t.route(r)
		}
		if !errors.Is(err, errSessionLost) || tries == 3 { // a session ends with its server, or after a minute's rest
			return nil, fmt.Errorf("read from a replica that is up to date: %w", err)
		}
	}
}

// handshake starts the query that clickhouse-go sends on a new connection, under the context of whoever needed one.
const handshake = "SELECT displayName()"

// search sends a query until it reaches the server that has its session.
func (t transport) search(r *http.Request, query []byte, s session) (*http.Response, error) {
	host := r.URL.Host
	for try := range sessionTries {
		response, err := t.send(r, query, host, s)
		switch {
		case err != nil && try == 0:
			return nil, err
		case err != nil: // one of the other hosts is down
		case !slices.Contains(sessionErrors, response.Header.Get(codeHeader)):
			return response, nil
		default:
			_ = response.Body.Close()
		}
		t.CloseIdleConnections()      // a balancer may choose by connection
		hosts := t.store.options.Addr // any of which may have the session
		if host = hosts[try%len(hosts)]; pipeline.Sleep(r.Context(), time.Duration(try)*time.Millisecond) != nil {
			return nil, r.Context().Err()
		}
	}
	return nil, errSessionLost
}

func (t transport) send(r *http.Request, query []byte, host string, s session) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Body, r.ContentLength, r.URL.Host, r.Host = io.NopCloser(bytes.NewReader(query)), int64(len(query)), host, ""
	if s.id != "" {
		r.URL.RawQuery += "&session_id=" + s.id
	}
	if s.id != "" && !s.isNew {
		r.URL.RawQuery += "&session_check=1"
	}
	return t.Transport.RoundTrip(r)
}

// releasingBody gives a session back once its result has been read to the end.
type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b *releasingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.release()
	}
	return n, err
}
