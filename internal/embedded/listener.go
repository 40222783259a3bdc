package embedded

import (
	"errors"
	"net"
	"sync"
	"time"
)

// lingerLimit ends the wait for an answer that will never come, as to half a request.
const lingerLimit = 5 * time.Minute

// largestRequest is Kafka's default limit.
const largestRequest = 100 << 20

var errNotKafka = errors.New("the client does not speak Kafka's protocol")

type brokerListener struct{ net.Listener }

func (l brokerListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &brokerConn{Conn: conn}, nil
}

// brokerConn does two things for kfake that Kafka does for itself.
//
// It keeps back a failed read until the request before it has been answered. kfake starts a
// group member's session timer only if the connection is open when it answers the join, so
// one that died while joining would keep its partitions for ever.
//
// And it hangs up on HTTP and TLS, which any web page can send to a loopback port. kfake
// would take their first four bytes for a request's size, and set up to a gigabyte aside.
type brokerConn struct {
	net.Conn
	begun bool

	mu sync.Mutex
	// answered is nil unless a request is pending.
	answered chan struct{}
}

func (c *brokerConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.begun && n > 0 && p[0] > largestRequest>>24 {
		return 0, errNotKafka
	}
	c.begun = true
	c.mu.Lock()
	if n > 0 && err == nil && c.answered == nil {
		c.answered = make(chan struct{})
	}
	answered := c.answered
	c.mu.Unlock()
	if err != nil && answered != nil {
		_ = c.Conn.Close() // only the news of it need wait
		select {
		case <-answered:
		case <-time.After(lingerLimit):
		}
	}
	return n, err
}

func (c *brokerConn) Write(p []byte) (int, error) {
	c.release()
	return c.Conn.Write(p)
}

func (c *brokerConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (c *brokerConn) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answered != nil {
		close(c.answered)
		c.answered = nil
	}
}
