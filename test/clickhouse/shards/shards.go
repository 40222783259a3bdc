// Package shards runs several embedded engines on loopback as one ClickHouse cluster.
// The program must have called embedded.RunEngineIfAsked.
package shards

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/embedded/chdb"
)

// Cluster is some shards of one node each.
type Cluster struct {
	Nodes []*Node
	dir   string
}

// Node is one engine, which asks for no password.
type Node struct {
	dir       string
	http, tcp int
	relayed   net.Listener
	engine    *chdb.Engine
}

// Start runs a cluster in a temporary folder. One shard is a server that is in no cluster of more.
func Start(ctx context.Context, shards int) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "questlog-shards-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err := c.Grow(ctx, shards); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Grow adds shards, and tells the others of them. These engines read their config only at start, so they are restarted.
func (c *Cluster) Grow(ctx context.Context, by int) error {
	for range by {
		relayed, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		n := &Node{dir: filepath.Join(c.dir, fmt.Sprint(len(c.Nodes))), http: freePort(), tcp: freePort(), relayed: relayed}
		c.Nodes = append(c.Nodes, n)
		go relay(relayed, fmt.Sprint("127.0.0.1:", n.tcp))
	}
	return c.Describe(ctx, c.Nodes...)
}

// Describe restarts every node, with a config in which the cluster has some shards in some order.
func (c *Cluster) Describe(ctx context.Context, shards ...*Node) error {
	for _, n := range c.Nodes {
		var listed strings.Builder
		for _, shard := range shards {
			port := shard.relayed.Addr().(*net.TCPAddr).Port
			if shard == n { // a node knows itself by its port
				port = n.tcp
			}
			fmt.Fprintf(&listed, "<shard><replica><host>127.0.0.1</host><port>%d</port></replica></shard>", port)
		}
		config := fmt.Sprintf(`<clickhouse><http_port>%d</http_port><tcp_port>%d</tcp_port>
			<http_handlers replace="replace"><defaults/></http_handlers><remote_servers><games>%s</games></remote_servers></clickhouse>`, n.http, n.tcp, &listed)
		folder := filepath.Join(n.dir, "config.d")
		if err := errors.Join(os.MkdirAll(folder, 0o700), renameio.WriteFile(filepath.Join(folder, "shards.xml"), []byte(config), 0o600)); err != nil {
			return err
		}
		n.Kill()
		if err := n.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// freePort returns one below the range that the system hands to outgoing connections, so that it stays free while its node is down.
func freePort() int {
	for {
		port := 10000 + rand.IntN(10000)
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// Close stops the nodes and removes their files.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		n.Kill()
		_ = n.relayed.Close()
	}
	_ = os.RemoveAll(c.dir)
}

// DSN is the address of the node's database questlog.
func (n *Node) DSN() string { return fmt.Sprintf("http://127.0.0.1:%d/questlog", n.http) }

// PID is the id of the node's process.
func (n *Node) PID() int { return n.engine.PID() }

// Start runs a node that is not running.
func (n *Node) Start(ctx context.Context) error {
	library, err := chdb.Library(ctx, zap.NewNop())
	if err != nil {
		return err
	}
	if n.engine, err = chdb.Start(ctx, chdb.Options{Library: library, Dir: n.dir, Name: "shard", Database: "questlog", Refused: func(error) {}}); err != nil {
		return err
	}
	go func(engine *chdb.Engine) {
		if cause := engine.Cause(); !strings.Contains(cause.Error(), "killed") {
			log.Print(cause)
		}
	}(n.engine)
	_, err = n.Query(ctx, "SYSTEM START LISTEN TCP")
	return err
}

// Kill is kill -9.
func (n *Node) Kill() {
	if n.engine != nil {
		_ = syscall.Kill(n.PID(), syscall.SIGKILL)
		<-n.engine.Ended()
		n.engine = nil
	}
}

// Query runs a statement as a client with no settings of its own does.
func (n *Node) Query(ctx context.Context, sql string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/?database=questlog", n.http), strings.NewReader(sql))
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", sql, answer)
	}
	return strings.TrimSpace(string(answer)), err
}
