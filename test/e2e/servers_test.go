package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/embedded"
)

// The test binary runs itself as the embedded broker or database alone, so that
// each can be killed without the other, and can cut its connections on SIGUSR1.
const roleVariable, password = "E2E_SERVER", "not-a-secret"

func spawnServer(t testing.TB, role string) (*process, string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	address := freeAddress(t)
	p := spawn(t, t.TempDir(), []string{roleVariable + "=" + role}, self, address)
	p.name = role
	p.await("listening")
	return p, address
}

func runServer(role string) {
	cut := make(chan os.Signal, 1)
	signal.Notify(cut, syscall.SIGUSR1)
	tcp, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		panic(err)
	}
	listener := &cuttable{Listener: tcp}
	dir, _ := os.Getwd()
	if logger := zap.NewExample(); role == "broker" {
		_, err = embedded.StartBroker(dir, listener, logger)
	} else {
		_, err = embedded.StartDatabase(context.Background(), dir, listener, password, logger)
	}
	if err != nil {
		panic(err)
	}
	fmt.Println("listening")
	for range cut {
		listener.conns.Range(func(conn, _ any) bool {
			_, _ = conn.(*net.TCPConn).SetLinger(0), conn.(*net.TCPConn).Close()
			listener.conns.Delete(conn)
			return true
		})
	}
}

type cuttable struct {
	net.Listener
	conns sync.Map
}

func (l *cuttable) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.conns.Store(conn, nil)
	}
	return conn, err
}
