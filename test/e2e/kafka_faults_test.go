package e2e

import (
	"context"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/questlog/questlog/internal/embedded/embeddedtest"
	"github.com/questlog/questlog/test/kafka/apache"
)

const apacheVariable = "QUESTLOG_TEST_APACHE"

func pause(rng *rand.Rand, most time.Duration) { time.Sleep(time.Duration(rng.Int64N(int64(most)))) }

func (p *process) crash(rng *rand.Rand) {
	p.kill()
	pause(rng, 300*time.Millisecond)
	p.start()
}

// crashServer waits for the restart, as a server has to be listening before it can be told to cut its connections.
func (p *process) crashServer(rng *rand.Rand) {
	starts := strings.Count(p.said(), "listening")
	p.crash(rng)
	embeddedtest.WaitFor(p.t, p.name+" to start", func() bool { return strings.Count(p.said(), "listening") > starts })
}

// embeddedKafka starts a broker, and returns its address and what can go wrong with it.
func embeddedKafka(t *testing.T, rng *rand.Rand) (brokers string, faults []func()) {
	broker, address := spawnServer(t, "broker")
	return address, []func(){
		func() { broker.crashServer(rng) },
		func() { broker.signal(syscall.SIGUSR1) },
	}
}

// apacheKafka is embeddedKafka for three nodes. One that has just come back may not be in sync when the next is hit.
func apacheKafka(t *testing.T, rng *rand.Rand) (brokers string, faults []func()) {
	cluster, err := apache.Start(t.Context(), os.Getenv(apacheVariable), 3)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	find := func(what string, ask func(context.Context) (*apache.Node, error)) (node *apache.Node) {
		embeddedtest.WaitFor(t, what, func() bool {
			node, err = ask(t.Context())
			return err == nil
		})
		return node
	}
	leader := func() *apache.Node {
		partition := rng.IntN(4)
		return find("a leader", func(ctx context.Context) (*apache.Node, error) {
			return cluster.Leader(ctx, "questlog-events", partition)
		})
	}
	restart := func(node *apache.Node, signal syscall.Signal) {
		node.End(signal)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		if err := node.Start(ctx); err != nil {
			t.Fatal(err)
		}
	}
	return strings.Join(cluster.Brokers(), ","), []func(){
		func() {
			restart(leader(), []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[rng.IntN(3)])
		},
		func() { restart(find("a controller", cluster.Controller), syscall.SIGKILL) },
		func() { // long enough to be replaced, and then back in the belief that it still leads
			node := leader()
			node.Signal(syscall.SIGSTOP)
			time.Sleep(5 * time.Second)
			node.Signal(syscall.SIGCONT)
		},
	}
}
