// Package apache runs Apache Kafka on loopback for tests, from its jars on Maven Central.
package apache

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// DefaultVersion is the newest Kafka that Questlog is tested on.
const DefaultVersion = "4.4.0"

// The one login of a node's Guarded address. It may do nothing until it is given ACLs.
const (
	User     = "questlog"
	Password = "not-a-secret"
)

// Cluster is one or more nodes, each both a broker and a controller.
type Cluster struct {
	Nodes []*Node

	dir string
}

// Node is one Java process. Its methods are not safe for concurrent use.
type Node struct {
	// Open takes any client as a superuser. Guarded wants SASL/PLAIN, and enforces ACLs.
	Open, Guarded string

	id                         int
	controller, dir, classPath string
	cmd                        *exec.Cmd
	exited                     chan struct{}
}

// Start returns a cluster that is ready for clients. Close it afterwards.
func Start(ctx context.Context, version string, nodes int) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "questlog-kafka-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err := c.start(ctx, version, nodes); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, version string, nodes int) error {
	jars, err := classPath(ctx, version, c.dir)
	if err != nil {
		return err
	}
	addresses, err := freeAddresses(3 * nodes)
	if err != nil {
		return err
	}
	for id := range nodes {
		c.Nodes = append(c.Nodes, &Node{
			Open: addresses[3*id], Guarded: addresses[3*id+1], controller: addresses[3*id+2],
			id: id, dir: filepath.Join(c.dir, fmt.Sprint(id)), classPath: jars,
		})
	}
	clusterID := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%016x", rand.Uint64()))
	starting, ctx := errgroup.WithContext(ctx)
	for _, n := range c.Nodes {
		starting.Go(func() error {
			if err := n.format(clusterID, c.settings(n)); err != nil {
				return err
			}
			return n.Start(ctx)
		})
	}
	return starting.Wait()
}

// freeAddresses returns ports below the range that the system hands to outgoing
// connections, so that they stay free while their node is down.
func freeAddresses(n int) (addresses []string, err error) {
	for port := 11000 + rand.IntN(8000); port < 20000; port++ {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			continue
		}
		defer listener.Close()
		if addresses = append(addresses, listener.Addr().String()); len(addresses) == n {
			return addresses, nil
		}
	}
	return nil, errors.New("no port is free")
}

// settings leaves Kafka's behaviour at its defaults, but makes it small, and quick to notice a dead node.
func (c *Cluster) settings(n *Node) string {
	var voters []string
	for _, voter := range c.Nodes {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.id, voter.controller))
	}
	return fmt.Sprintf(`
process.roles=broker,controller
node.id=%d
log.dirs=%s
controller.quorum.voters=%s
listeners=OPEN://%s,GUARDED://%s,CONTROLLER://%s
listener.security.protocol.map=OPEN:PLAINTEXT,GUARDED:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=OPEN
controller.listener.names=CONTROLLER
listener.name.guarded.sasl.enabled.mechanisms=PLAIN
listener.name.guarded.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%s="%s";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
offsets.topic.replication.factor=%d
offsets.topic.num.partitions=4
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=2000
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=3000
leader.imbalance.check.interval.seconds=5
log.cleaner.dedupe.buffer.size=8388608
log.cleaner.backoff.ms=1000
log.index.size.max.bytes=1048576
num.network.threads=2
num.io.threads=4
background.threads=2
`, n.id, filepath.Join(n.dir, "data"), strings.Join(voters, ","), n.Open, n.Guarded, n.controller, User, Password, min(3, len(c.Nodes)))
}

func (n *Node) java(class string, args ...string) *exec.Cmd {
	options := []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info", "-cp", n.classPath, class}
	cmd := exec.Command("java", append(options, args...)...)
	cmd.Dir, cmd.SysProcAttr = n.dir, endWithParent()
	return cmd
}

func (n *Node) format(clusterID, settings string) error {
	if err := os.Mkdir(n.dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(n.dir, "server.properties"), []byte(settings), 0o600); err != nil {
		return err
	}
	said, err := n.java("kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", "server.properties").CombinedOutput()
	if err != nil {
		return fmt.Errorf("format Kafka node %d: %w\n%s", n.id, err, said)
	}
	return nil
}

// Start starts a node that is not running, and returns once it has joined the cluster.
func (n *Node) Start(ctx context.Context) error {
	log, err := os.Create(filepath.Join(n.dir, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := n.java("kafka.Kafka", "server.properties"), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	n.cmd, n.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // its log has the cause
	}()
	for !strings.Contains(n.Said(), "Kafka Server started") {
		select {
		case <-exited:
			return fmt.Errorf("node %d of Kafka ended:\n%s", n.id, n.Said())
		case <-ctx.Done():
			return fmt.Errorf("node %d of Kafka did not start: %w\n%s", n.id, ctx.Err(), n.Said())
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

// Said returns the end of the node's log since it was last started.
func (n *Node) Said() string {
	said, _ := os.ReadFile(filepath.Join(n.dir, "server.log")) // empty if it never was
	return string(said[max(len(said)-64<<10, 0):])
}

// Signal sends a signal to a node that is running.
func (n *Node) Signal(s syscall.Signal) { _ = n.cmd.Process.Signal(s) }

// End sends a signal, and waits for the node to exit.
func (n *Node) End(s syscall.Signal) {
	if n.cmd != nil {
		n.Signal(s)
		<-n.exited
	}
}

// Close kills the nodes and removes their files.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		n.End(syscall.SIGKILL)
	}
	_ = os.RemoveAll(c.dir)
}

// Brokers lists the nodes' Open addresses.
func (c *Cluster) Brokers() (addresses []string) {
	for _, n := range c.Nodes {
		addresses = append(addresses, n.Open)
	}
	return addresses
}

// Controller returns the node that is the active controller.
func (c *Cluster) Controller(ctx context.Context) (*Node, error) {
	answer, err := ask[*kmsg.DescribeQuorumResponse](ctx, c, &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}}},
	}})
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return nil, err
	}
	quorum := answer.Topics[0].Partitions[0]
	return c.node(quorum.LeaderID, quorum.ErrorCode)
}

// Leader returns the node that leads a partition.
func (c *Cluster) Leader(ctx context.Context, topic string, partition int) (*Node, error) {
	answer, err := ask[*kmsg.MetadataResponse](ctx, c, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
	if err != nil {
		return nil, err
	}
	partitions := answer.Topics[0].Partitions
	i := slices.IndexFunc(partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return int(p.Partition) == partition })
	if i < 0 {
		return nil, kerr.UnknownTopicOrPartition
	}
	return c.node(partitions[i].Leader, partitions[i].ErrorCode)
}

func (c *Cluster) node(id int32, code int16) (*Node, error) {
	if id < 0 || code != 0 {
		return nil, errors.Join(errors.New("there is no leader"), kerr.ErrorForCode(code))
	}
	return c.Nodes[id], nil
}

func ask[Answer kmsg.Response](ctx context.Context, c *Cluster, request kmsg.Request) (answer Answer, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers()...))
	if err != nil {
		return answer, err
	}
	defer client.Close()
	response, err := client.Request(ctx, request)
	if err != nil {
		return answer, err
	}
	return response.(Answer), nil
}
