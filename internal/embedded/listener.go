package embedded

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/questlog/questlog/pipeline"
)

const (
	// largestRequest is Kafka's default limit.
	largestRequest = 100 << 20
	// firstRequestWait is how long a connection that has said nothing may hold a file descriptor.
	firstRequestWait = 10 * time.Second
)

// accept serves the broker's clients until ctx ends.
func (b *Broker) accept(ctx context.Context) {
	for ctx.Err() == nil {
		var conn net.Conn
		// Accepting fails while the process is out of file descriptors.
		err := pipeline.Retry(ctx, b.logger, "the embedded broker's port", func() (err error) {
			if conn, err = b.listener.Accept(); errors.Is(err, net.ErrClosed) {
				return pipeline.Permanent(err)
			}
			return err
		})
		if err != nil {
			return
		}
		b.work.Go(func() { (&brokerClient{broker: b, conn: conn}).serve(ctx) })
	}
}

// brokerClient relays one connection's requests to the cluster, one at a time, as Kafka handles them.
//
// It keeps its side open until a request is answered. kfake starts a group member's session timer
// only if it can answer the join, so one that died while joining would keep its partitions for ever.
type brokerClient struct {
	broker *Broker
	conn   net.Conn
	// login holds the client's SASL requests, to be made again to a restarted cluster.
	login [][]byte
	// anonymous is set once the relay has logged in for a client that did not.
	anonymous bool

	inlet *inlet
	// cluster is nil until the first request, and after a restart.
	cluster  net.Conn
	response bytes.Buffer
}

func (c *brokerClient) serve(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = c.conn.Close() })
	var request bytes.Buffer
	reader := bufio.NewReader(c.conn)
	for deadline := time.Now().Add(firstRequestWait); ; deadline = (time.Time{}) {
		_ = c.conn.SetReadDeadline(deadline) // if that fails, so does the read
		key, ok := peekRequest(reader)
		if !ok || readFrame(&request, reader) != nil || !c.admit(key) || c.ask(ctx, request.Bytes()) != nil {
			return
		}
		switch key {
		case kmsg.ApiVersions:
			offerFirstHandshake(request.Bytes(), c.response.Bytes())
		case kmsg.SASLHandshake:
			c.login = [][]byte{bytes.Clone(request.Bytes())}
		case kmsg.SASLAuthenticate:
			c.login = append(c.login, bytes.Clone(request.Bytes()))
		}
		if _, err := c.response.WriteTo(c.conn); err != nil {
			return
		}
	}
}

// admit logs in for a client that makes a request with no login, while the broker is open.
// It reports false for such a client from the moment that the broker is not.
func (c *brokerClient) admit(key kmsg.Key) bool {
	login := c.broker.openLogin.Load()
	switch {
	case c.anonymous:
		return login != nil
	case login == nil, c.login != nil, key == kmsg.ApiVersions, key == kmsg.SASLHandshake, key == kmsg.SASLAuthenticate:
		return true // the cluster decides
	}
	c.anonymous, c.login = true, slices.Clip(*login)
	if c.cluster != nil {
		_ = c.cluster.Close() // a new connection begins with the login
		c.cluster = nil
	}
	return true
}

// loginRequests returns those of a login by SASL PLAIN.
func loginRequests(user, password string) [][]byte {
	var format kmsg.RequestFormatter
	return [][]byte{
		format.AppendRequest(nil, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, 0),
		format.AppendRequest(nil, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + user + "\x00" + password)}, 0),
	}
}

// peekRequest reports whether what follows can be a request, and of what kind. Any web page can send HTTP
// or TLS to a loopback port. kfake would set a gigabyte aside for that, and panics on a kind that it does not know.
func peekRequest(reader *bufio.Reader) (kmsg.Key, bool) {
	head, err := reader.Peek(6)
	if err != nil {
		return 0, false
	}
	size, key := binary.BigEndian.Uint32(head), kmsg.Key(binary.BigEndian.Uint16(head[4:]))
	const smallestRequest = 10
	return key, size >= smallestRequest && size <= largestRequest && key.Request() != nil
}

// readFrame reads a request or a response, with the size that starts it.
func readFrame(frame *bytes.Buffer, from io.Reader) error {
	frame.Reset()
	if _, err := io.CopyN(frame, from, 4); err != nil {
		return err
	}
	_, err := io.CopyN(frame, from, int64(binary.BigEndian.Uint32(frame.Bytes())))
	return err
}

// ask leaves the answer in c.response. If the cluster stops first, it asks the next one.
// That may append records twice, as a client's own retry would.
func (c *brokerClient) ask(ctx context.Context, request []byte) error {
	for {
		var err error
		if c.cluster == nil {
			err = c.connect(ctx)
		}
		if err == nil {
			err = c.exchange(request)
		}
		if !c.inlet.isClosed() {
			return err
		}
		c.cluster = nil
		select {
		case <-c.inlet.replaced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *brokerClient) connect(ctx context.Context) error {
	ours, theirs := net.Pipe()
	c.inlet, c.cluster = c.broker.inlet.Load(), ours
	context.AfterFunc(ctx, func() { _ = ours.Close() })
	select {
	case c.inlet.conns <- theirs:
	case <-c.inlet.closed:
		return net.ErrClosed
	}
	for _, request := range c.login {
		if err := c.exchange(request); err != nil {
			return err
		}
	}
	return nil
}

func (c *brokerClient) exchange(request []byte) error {
	c.response.Reset()
	if _, err := c.cluster.Write(request); err != nil || !wantsAnswer(request) {
		return err
	}
	return readFrame(&c.response, c.cluster)
}

// wantsAnswer is false only of a produce request that asks for no acknowledgement.
func wantsAnswer(request []byte) bool {
	r := kbin.Reader{Src: request[4:]}
	if kmsg.Key(r.Int16()) != kmsg.Produce {
		return true
	}
	produce := kmsg.ProduceRequest{Version: r.Int16()}
	r.Int32()                // the correlation id
	r.UnsafeNullableString() // the client's id
	if produce.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	return produce.UnsafeReadFrom(r.Src) != nil || produce.Acks != 0
}

// offerFirstHandshake adds version 0 of SASLHandshake to an answer to ApiVersions, in place.
// librdkafka, and so kcat, will not log in unless it is listed, though it then uses version 1.
func offerFirstHandshake(request, response []byte) {
	body := response[8:] // after the size and the correlation id
	versions := kmsg.ApiVersionsResponse{Version: int16(binary.BigEndian.Uint16(request[6:]))}
	if versions.ReadFrom(body) != nil || versions.ErrorCode != 0 {
		return
	}
	for i, api := range versions.ApiKeys {
		if kmsg.Key(api.ApiKey) == kmsg.SASLHandshake {
			versions.ApiKeys[i].MinVersion = 0
		}
	}
	copy(body, versions.AppendTo(nil))
}

// inlet is the net.Listener of one cluster.
type inlet struct {
	addr  net.Addr
	conns chan net.Conn
	// closed is closed when the cluster stops or should stop, and replaced when the next has started.
	closed, replaced chan struct{}
	closing          sync.Once
}

func newInlet(addr net.Addr) *inlet {
	return &inlet{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{}), replaced: make(chan struct{})}
}

func (in *inlet) Addr() net.Addr { return in.addr }

func (in *inlet) Accept() (net.Conn, error) {
	select {
	case conn := <-in.conns:
		return conn, nil
	case <-in.closed:
		return nil, net.ErrClosed
	}
}

func (in *inlet) Close() error {
	in.closing.Do(func() { close(in.closed) })
	return nil
}

func (in *inlet) isClosed() bool {
	select {
	case <-in.closed:
		return true
	default:
		return false
	}
}
