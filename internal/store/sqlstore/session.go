package sqlstore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// A presence tells what stands under a table's name. Dialect.Presence gives these numbers.
type presence int64

const (
	missing presence = iota
	ours
	foreign
)

// A location is where a campaign is kept. Every part may use it, from any goroutine.
type location struct {
	db      Database
	dialect *Dialect
	name    string      // of the campaign
	gaveUp  atomic.Bool // the last call ended without a connection
}

// A session is a connection on behalf of one campaign.
type session struct {
	Conn
	*location
}

// queueIf queues a statement that not every dialect has.
func (s session) queueIf(sql string) {
	if sql != "" {
		s.Queue(sql)
	}
}

// ints returns the whole numbers in a query's last row, or nil if it has no row.
func (s session) ints(ctx context.Context, n int, sql string, args ...any) (out []int64, err error) {
	err = s.Scan(ctx, sql, args, slices.Repeat([]value.Type{value.Int}, n), func(cells []Cell) error {
		out = out[:0]
		for _, c := range cells {
			out = append(out, c.Int)
		}
		return nil
	})
	return out, err
}

// presenceSQL returns an expression for each table's presence, and args with theirs added.
func (d *Dialect) presenceSQL(args []any, mark string, tables []string) ([]string, []any) {
	var list []string
	for _, table := range tables {
		args = append(args, table, mark)
		list = append(list, fmt.Sprintf(d.Presence, fmt.Sprint("$", len(args)-1), fmt.Sprint("$", len(args))))
	}
	return list, args
}

func presences(tables []string, found []int64) map[string]presence {
	out := make(map[string]presence, len(tables))
	for i, table := range tables {
		out[table] = presence(found[i])
	}
	return out
}

func (s session) presence(ctx context.Context, mark string, tables ...string) (map[string]presence, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	list, args := s.dialect.presenceSQL(nil, mark, tables)
	found, err := s.ints(ctx, len(list), "SELECT "+strings.Join(list, ", "), args...)
	if err != nil {
		return nil, err
	}
	return presences(tables, found), nil
}

// presenceError returns the error for a table that is not the campaign's, or nil.
func (s *location) presenceError(table string, p presence) error {
	switch p {
	case missing:
		return fmt.Errorf("table %q has been dropped from %s; run the campaign again to compute its rows anew, or remove the rest with farmrun drop", table, s.db)
	case foreign:
		return fmt.Errorf("%s has a table %q that farmrun did not create for the campaign %q, and farmrun will not touch it; rename that table, or give the campaign another name or store",
			s.db, table, s.name)
	}
	return nil
}

// hasRows reports whether any row of the table meets a condition.
func (s session) hasRows(ctx context.Context, table, condition string) (bool, error) {
	found, err := s.ints(ctx, 1, "SELECT CAST(1 AS bigint) FROM "+store.Quote(table)+" WHERE "+condition+" LIMIT 1")
	return found != nil, err
}

// toJSON encodes one of this package's own structs, none of which can fail to.
func toJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

// maxIdle is the most connections that a pool keeps.
const maxIdle = 4

// A pool keeps connections between uses. It is safe for concurrent use.
type pool struct {
	mu     sync.Mutex
	idle   []Conn
	closed bool
	used   bool // since the last trim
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
		p.idle, p.used = append(p.idle, conn), true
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

// trim gives the server back the connections, unless one has been needed since the last trim.
func (p *pool) trim() {
	p.mu.Lock()
	used := p.used
	p.used = false
	p.mu.Unlock()
	if !used {
		p.closeIdle()
	}
}

// close also closes the connections that are put back later.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdle()
}
