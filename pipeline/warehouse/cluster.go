package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/questlog/questlog/pipeline"
)

// shard is the replicas of one shard, by the addresses of their HTTP ports.
type shard struct {
	number int
	hosts  []string
	// answering is the index of the host that last answered.
	answering atomic.Int32
	// checked is when it last knew of the right number of shards, in Unix nanoseconds.
	checked atomic.Int64
}

type routeKey struct{}

// route returns a context under which requests go to the shard.
func (s *shard) route(ctx context.Context) context.Context {
	return context.WithValue(ctx, routeKey{}, s)
}

// atDSNAddress returns a context under which requests go to the DSN's own address.
func atDSNAddress(ctx context.Context) context.Context { return (*shard)(nil).route(ctx) }

// shardedSettings make a query that reads two Distributed tables mean what it does on one node, and fail if a shard
// is down. A replica that has just come back, and so was not brought up to date, is not read until it has caught up.
const shardedSettings = "&distributed_product_mode=global&prefer_global_in_and_join=1&skip_unavailable_shards=0" +
	"&max_replica_delay_for_distributed_queries=1&fallback_to_stale_replicas_for_distributed_queries=0"

// send makes a request of the first replica that takes a connection.
func (s *shard) send(transport http.RoundTripper, r *http.Request) (response *http.Response, err error) {
	r = r.Clone(r.Context())
	r.URL.RawQuery += shardedSettings
	if r.Body != nil {
		r.Body = io.NopCloser(r.Body) // a failed dial has read none of it
	}
	first := int(s.answering.Load())
	for i := range s.hosts {
		at := (first + i) % len(s.hosts)
		r.URL.Host, r.Host = s.hosts[at], ""
		if response, err = transport.RoundTrip(r); !isUnreachable(err) {
			s.answering.Store(int32(at))
			return response, err
		}
	}
	return nil, fmt.Errorf("shard %d is down: %w", s.number, err)
}

func isUnreachable(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}

// chooseCluster returns the cluster to shard on, which is empty if there is none.
func (s *Store) chooseCluster(ctx context.Context, database server) (string, error) {
	var found []struct {
		Name   string `ch:"cluster"`
		Shards uint64 `ch:"shards"`
		Nodes  string `ch:"nodes"`
	}
	err := s.Select(atDSNAddress(ctx), &found, `
		SELECT cluster, uniqExact(shard_num) AS shards, toString(arraySort(groupArray((shard_num, host_name, port)))) AS nodes
		FROM system.clusters GROUP BY cluster HAVING max(is_local) ORDER BY cluster`)
	if hasCode(err, accessDenied) && s.cluster == "" {
		return "", nil
	} else if err != nil {
		return "", err
	}
	named := s.cluster
	if database.replicated() { // the database's own cluster is the one that knows its replicas
		named = cmp.Or(named, s.options.Auth.Database)
	}
	var names, shapes []string
	for _, c := range found {
		switch {
		case c.Name == named && c.Shards == 1:
			return "", nil
		case c.Name == named:
			return named, nil
		case c.Shards > 1 && !slices.Contains(shapes, c.Nodes):
			names, shapes = append(names, c.Name), append(shapes, c.Nodes)
		}
	}
	switch {
	case s.cluster != "":
		return "", pipeline.Permanent(fmt.Errorf("the server is in no cluster named %q: see system.clusters", s.cluster))
	case named != "" || len(names) == 0:
		return "", nil
	case len(names) > 1:
		return "", pipeline.Permanent(fmt.Errorf("the server is in the clusters %s: name one with --clickhouse-cluster", strings.Join(names, " and ")))
	}
	return names[0], nil
}

// findShards asks the server where a cluster's nodes are. One that is down is taken to have the DSN's port.
func (s *Store) findShards(ctx context.Context, cluster string) (shards []*shard, err error) {
	if cluster == "" {
		return nil, nil
	}
	var nodes []struct {
		Shard  uint32 `ch:"shard_num"`
		Weight uint32 `ch:"shard_weight"`
		Host   string `ch:"host_name"`
	}
	ctx, name := atDSNAddress(ctx), clickhouse.Named("cluster", cluster)
	err = s.Select(ctx, &nodes, "SELECT shard_num, shard_weight, host_name FROM system.clusters WHERE cluster = {cluster:String} ORDER BY shard_num, replica_num", name)
	if err != nil || len(nodes) == 0 {
		return nil, err
	}
	var ports map[uint32]uint16
	protocol := "http_port"
	if s.options.TLS != nil {
		protocol = "https_port"
	}
	err = s.QueryRow(ctx, `SELECT mapFromArrays(groupArray(node), groupArray(port))
		FROM (SELECT shardNum() AS node, getServerPort('`+protocol+`') AS port FROM clusterAllReplicas({cluster:String}, system.one))
		SETTINGS skip_unavailable_shards = 1`, name).Scan(&ports)
	if err != nil {
		return nil, err
	}
	_, usual, _ := net.SplitHostPort(s.options.Addr[0]) // empty is the scheme's own
	for i, node := range nodes {
		if node.Weight != 1 {
			return nil, pipeline.Permanent(fmt.Errorf("shard %d of the cluster %s has the weight %d: give each the weight 1", node.Shard, cluster, node.Weight))
		}
		if int(node.Shard) > len(shards) {
			shards = append(shards, &shard{number: int(node.Shard)})
		} else if !s.schema.replicated.Load() {
			return nil, pipeline.Permanent(fmt.Errorf("the cluster %s has replicas, which would each get only some of the events: create the database with ENGINE = Replicated", cluster))
		}
		port, answered := ports[uint32(i+1)]
		if !answered && !s.schema.replicated.Load() {
			return nil, fmt.Errorf("shard %d of the cluster %s, on %s, is down", node.Shard, cluster, node.Host)
		}
		last, address := shards[len(shards)-1], net.JoinHostPort(node.Host, usual)
		if answered {
			address = net.JoinHostPort(node.Host, strconv.Itoa(int(port)))
		}
		last.hosts = append(last.hosts, address)
	}
	return shards, nil
}
