package campaign

import (
	"bufio"
	"net"
	"os"
	"sync"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/farmrun/farmrun/internal/value"
)

// A driverSetup is the master's first message to the driver function's side.
type driverSetup struct {
	Dir, SharedDir string
	Files          int // how many of the pieces are the config's shared files
	Seed           int64
	Constants      value.Value
	Place          string // of the config's params
}

type callKind int

const (
	callTasks  callKind = iota
	callShare           // Size bytes of data follow
	callPieces          // asks how many pieces have been shared
	callReturn          // the function has ended; it gets no reply
)

// A driverCall is a message to the master. Calls are numbered from 1.
type driverCall struct {
	Kind   callKind
	Number int64

	Function   int
	Params     []value.Value
	Overlapped bool // another call for tasks is waiting

	Name string
	Size int64

	Error *callError // what the function returned
}

// A driverReply answers a call. One with Stopping set ends all calls.
type driverReply struct {
	Number   int64
	Outcomes []Outcome
	Pieces   int
	Error    *callError
	Stopping bool
}

// A callError is an error as it travels between the two sides.
type callError struct {
	Text string
	Call int64 // the failed call that it goes back to, if any

	cause error // that call's error, on the master's side
}

func (e *callError) Error() string { return e.Text }
func (e *callError) Unwrap() error { return e.cause }

// A driverConn is one end of the socket between a driver function and the master. Any goroutine
// may send, and one receives.
type driverConn struct {
	net.Conn
	in      *bufio.Reader
	decoder *msgpack.Decoder

	sending sync.Mutex
	out     *bufio.Writer
	encoder *msgpack.Encoder
}

// newDriverConn takes the file over.
func newDriverConn(socket *os.File) (*driverConn, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	c := &driverConn{Conn: conn, in: bufio.NewReaderSize(conn, 64<<10), out: bufio.NewWriterSize(conn, 64<<10)}
	c.decoder, c.encoder = msgpack.NewDecoder(c.in), msgpack.NewEncoder(c.out)
	c.encoder.UseArrayEncodedStructs(true)
	return c, nil
}

// send writes a message and then data. It ignores errors: the receiving goroutine notices
// that the other side has gone.
func (c *driverConn) send(message any, data []byte) {
	c.sending.Lock()
	defer c.sending.Unlock()
	_ = c.encoder.Encode(message)
	_, _ = c.out.Write(data)
	_ = c.out.Flush()
}
