package httpapi

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"sync"
)

// net/http sends an answer in pieces of 4 KB, and each costs both ends a system call. The connections here can gather the pieces.

// Serve runs a server on a TCP listener, so that [WriteWhole] takes one write.
func Serve(server *http.Server, listener net.Listener) error {
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	return server.Serve(gatheringListener{listener})
}

type connKey struct{}

type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &gatheringConn{TCPConn: c.(*net.TCPConn)}, nil
}

type gatheringConn struct {
	*net.TCPConn
	// gathered, unless nil, takes what is written. Only the goroutine that answers a request uses it.
	gathered *[]byte
}

func (c *gatheringConn) Write(data []byte) (int, error) {
	if c.gathered == nil {
		return c.TCPConn.Write(data)
	}
	*c.gathered = append(*c.gathered, data...)
	return len(data), nil
}

var gatherings = sync.Pool{New: func() any { return new([]byte) }}

// WriteWhole answers with JSON that is already encoded. A failure means that the caller has gone.
func WriteWhole(w http.ResponseWriter, r *http.Request, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c, canGather := r.Context().Value(connKey{}).(*gatheringConn)
	if !canGather {
		_, _ = w.Write(body)
		return
	}
	gathered := gatherings.Get().(*[]byte)
	defer gatherings.Put(gathered)
	*gathered, c.gathered = (*gathered)[:0], gathered
	_, _ = w.Write(body)
	_ = http.NewResponseController(w).Flush()
	c.gathered = nil
	if _, err := c.Write(*gathered); err != nil {
		_ = c.Close() // or the next answer would follow a part of this one
	}
}
