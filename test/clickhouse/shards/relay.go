package shards

import (
	"io"
	"net"
)

// relay passes the other nodes' connections to a node's native port, until its listener is closed. The embedded engine,
// unlike a ClickHouse server, can abort if such a connection is reset. So this ends each one in good order.
func relay(listener net.Listener, to string) {
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer caller.Close()
			engine, err := net.Dial("tcp", to)
			if err != nil {
				return
			}
			defer engine.Close()
			go func() {
				_, _ = io.Copy(engine, caller)
				_ = engine.(*net.TCPConn).CloseWrite()
			}()
			_, _ = io.Copy(caller, struct{ io.Reader }{engine})
			_, _ = io.Copy(io.Discard, engine)
		}()
	}
}
