package sqlstore

import "sync"

// maxIdle is the most connections that a pool keeps.
const maxIdle = 4

// A pool keeps connections between uses. It is safe for concurrent use.
type pool struct {
	mu     sync.Mutex
	idle   []Conn
	closed bool
}

// take returns the connection that was used last, or nil.
func (p *pool) take() Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	conn := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return conn
}

// put keeps a connection, or else closes it.
func (p *pool) put(conn Conn) {
	p.mu.Lock()
	keep := !p.closed && len(p.idle) < maxIdle && !conn.Broken()
	if keep {
		p.idle = append(p.idle, conn)
	}
	p.mu.Unlock()
	if !keep {
		conn.Close()
	}
}

func (p *pool) closeIdle() {
	for conn := p.take(); conn != nil; conn = p.take() {
		conn.Close()
	}
}

// close also closes the connections that are put back later.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdle()
}
