package embedded

import (
	"net"
	"sync"
	"time"
)

// kfake starts a group member's session timer only if it finds the connection open when it
// answers the join. A member that died while joining would keep its partitions for ever.
// Kafka does not read a connection while a request is pending, so neither, in effect, do we.

// lingerLimit ends the wait for an answer that will never come, as to half a request.
const lingerLimit = 5 * time.Minute

type lingeringListener struct{ net.Listener }

func (l lingeringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &lingeringConn{Conn: conn}, nil
}

// lingeringConn keeps back a failed read until the request before it has been answered.
type lingeringConn struct {
	net.Conn

	mu sync.Mutex
	// answered is nil unless a request is pending.
	answered chan struct{}
}

func (c *lingeringConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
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

func (c *lingeringConn) Write(p []byte) (int, error) {
	c.release()
	return c.Conn.Write(p)
}

func (c *lingeringConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (c *lingeringConn) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answered != nil {
		close(c.answered)
		c.answered = nil
	}
}
