package testbed

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// A Proxy stands between a client and PostgreSQL, and breaks their connections on demand.
type Proxy struct {
	url, server string
	armed       atomic.Bool
	lost        atomic.Int64
	untilCut    atomic.Int64 // points
	greeted     atomic.Bool  // a connection has been made
	goroutines  sync.WaitGroup

	mu   sync.Mutex
	link context.Context // done while the proxy is cut
	cut  context.CancelFunc
}

// NewProxy listens on loopback until the test ends, and passes connections on to the database at target.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	u, err := url.Parse(target)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &Proxy{server: u.Host}
	query := u.Query()
	query.Set("sslmode", "disable") // the proxy must be able to read the replies
	u.Host, u.RawQuery = listener.Addr().String(), query.Encode()
	p.url = u.String()
	p.link, p.cut = context.WithCancel(context.Background())
	p.goroutines.Go(func() { p.accept(listener) })
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.goroutines.Wait()
	})
	return p
}

// URL returns the database's URL by way of the proxy.
func (p *Proxy) URL() string { return p.url }

// Cut ends every connection, and every new one until Mend. No reply passes once it has returned.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Mend lets new connections through again.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link.Err() != nil {
		p.link, p.cut = context.WithCancel(context.Background())
	}
}

// LoseCommitReply lets the next COMMIT statement take effect, and then closes its connection in place of
// the reply. A statement outside a transaction block has no COMMIT, and passes.
func (p *Proxy) LoseCommitReply() { p.armed.Store(true) }

// LostReplies returns how often LoseCommitReply has struck, so that a test can tell that it did.
func (p *Proxy) LostReplies() int { return int(p.lost.Load()) }

// CutAt closes one connection at the nth point from now, after the next connection has been made. The
// points are: in place of each reply, once the server has acted; between two rows of a reply; and before
// a COMMIT reaches the server. The function that it returns calls the cut off, and tells whether it came.
func (p *Proxy) CutAt(n int) (came func() bool) {
	p.greeted.Store(false)
	p.untilCut.Store(int64(n))
	return func() bool { return p.untilCut.Swap(0) <= 0 }
}

// passPoint reports whether the connection goes on.
func (p *Proxy) passPoint() bool { return !p.greeted.Load() || p.untilCut.Add(-1) != 0 }

// passRequests copies what the client sends. A COMMIT comes alone, since the client waits before it.
func (p *Proxy) passRequests(server io.Writer, client io.Reader) {
	const commit = "Q\x00\x00\x00\x0bCOMMIT\x00"
	buffer := make([]byte, 32<<10)
	for {
		n, err := client.Read(buffer)
		if err != nil || string(buffer[:n]) == commit && !p.passPoint() {
			return
		}
		if _, err := server.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		link := p.link
		p.mu.Unlock()
		p.goroutines.Go(func() { p.serve(link, client) })
	}
}

func (p *Proxy) serve(link context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(link, "tcp", p.server)
	if err != nil {
		return
	}
	hangUp := func() {
		_ = server.Close()
		_ = client.Close()
	}
	defer hangUp()
	defer context.AfterFunc(link, hangUp)()
	p.goroutines.Go(func() {
		p.passRequests(gate{link, server}, client)
		hangUp()
	})
	p.passReplies(gate{link, client}, bufio.NewReader(server))
}

// A gate writes only while the link is whole; the closing of connections lags a little behind Cut.
type gate struct {
	link context.Context
	conn net.Conn
}

func (g gate) Write(data []byte) (int, error) {
	if err := g.link.Err(); err != nil {
		return 0, err
	}
	return g.conn.Write(data)
}

// passReplies copies the server's messages. Whichever protocol carried a COMMIT, the server answers with
// the same CommandComplete message, and only once the commit has taken effect.
func (p *Proxy) passReplies(client io.Writer, server *bufio.Reader) {
	const commitComplete = "C\x00\x00\x00\x0bCOMMIT\x00"
	const ready, readyForCopy, row = 'Z', 'G', 'D'
	for last := byte(ready); ; {
		header, err := server.Peek(5)
		if err != nil {
			return
		}
		isPoint := last == ready || last == readyForCopy || last == row && header[0] == row
		if isPoint && !p.passPoint() {
			return
		}
		last = header[0]
		if last == ready {
			p.greeted.Store(true)
		}
		size := 1 + int64(binary.BigEndian.Uint32(header[1:]))
		if size == int64(len(commitComplete)) {
			message, _ := server.Peek(len(commitComplete))
			if string(message) == commitComplete && p.armed.CompareAndSwap(true, false) {
				p.lost.Add(1)
				return
			}
		}
		if _, err := io.CopyN(client, server, size); err != nil {
			return
		}
	}
}
