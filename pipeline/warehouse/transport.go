package warehouse

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const codeHeader = "X-ClickHouse-Exception-Code"

// layoutErrors are ClickHouse's codes for what a process meets if the layout has changed: a mutation of
// a Distributed table, a table that has gone, and a query that needs shardedSettings.
var layoutErrors = []string{"48", "60", "288"}

// transport carries one connection's requests to the servers that must have them.
type transport struct {
	*http.Transport
	store *Store
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.route(r)
	if err == nil && t.store.Migrated() && slices.Contains(layoutErrors, response.Header.Get(codeHeader)) {
		t.store.followLayout(r.Context()) // for the caller's next try
	}
	return response, err
}

func (t transport) route(r *http.Request) (*http.Response, error) {
	ctx := r.Context()
	to, routed := ctx.Value(routeKey{}).(*shard)
	switch {
	case routed && to == nil:
		return t.Transport.RoundTrip(r)
	case !routed && !t.store.layout.Load().sharded():
		return t.toReplica(r)
	case !routed:
		var err error
		if to, err = t.store.anyShard(ctx); err != nil {
			return nil, err
		}
	}
	if reads, _ := ctx.Value(sessionsKey{}).(*sessions); reads != nil && t.store.schema.replicated.Load() {
		if err := reads.syncShards(ctx); err != nil {
			return nil, err
		}
	}
	return to.send(t.Transport, r)
}

// anyShard picks one to gather a query's result, so that they share that work.
func (s *Store) anyShard(caller context.Context) (*shard, error) {
	l, err := s.settledLayout(caller)
	if err != nil {
		return nil, err
	}
	picked := l.shards[rand.IntN(len(l.shards))]
	if time.Since(time.Unix(0, picked.checked.Load())) < time.Second {
		return picked, nil
	}
	// If a shard has been taken out of the cluster, a Distributed table would answer from the rest.
	ctx, cancel := bare(caller)
	defer cancel()
	var shards uint64
	err = s.QueryRow(picked.route(ctx), "SELECT uniqExact(shard_num) FROM system.clusters WHERE cluster = {cluster:String}", clickhouse.Named("cluster", l.Cluster)).Scan(&shards)
	if err != nil {
		return nil, err
	}
	if err := l.checkSize(int(shards)); err != nil {
		if s.followLayout(ctx); s.layout.Load().Generation > l.Generation {
			return s.anyShard(caller)
		}
		return nil, err
	}
	picked.checked.Store(time.Now().UnixNano())
	return picked, nil
}
