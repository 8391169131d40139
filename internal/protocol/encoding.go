package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/farmrun/farmrun/internal/task"
	"github.com/farmrun/farmrun/internal/value"
)

// kinds gives each message its first byte. Ranks run one build, so the order may change.
var kinds = []reflect.Type{
	reflect.TypeFor[Report](), reflect.TypeFor[Assign](), reflect.TypeFor[TeamMessage](), reflect.TypeFor[Abort](),
	reflect.TypeFor[Hello](), reflect.TypeFor[Setup](), reflect.TypeFor[Begin](), reflect.TypeFor[Ready](),
	reflect.TypeFor[Recall](), reflect.TypeFor[Heartbeat](), reflect.TypeFor[Halt](), reflect.TypeFor[Reset](),
	reflect.TypeFor[Signalled](), reflect.TypeFor[Fault](), reflect.TypeFor[Stop](), reflect.TypeFor[Bye](),
	reflect.TypeFor[Share](), reflect.TypeFor[Chunk](), reflect.TypeFor[ChunkAck](), reflect.TypeFor[PieceHeld](),
	reflect.TypeFor[Unshare](),
}

// ErrMalformed says that bytes are not a message.
var ErrMalformed = errors.New("malformed message; is every rank running the same build of the program?")

// Encode returns the encoding of a message, with room for a tail of the given size, which
// the caller appends. Anything but a message of this package is a bug, and panics.
func Encode(m any, tail int) []byte {
	kind := slices.Index(kinds, reflect.TypeOf(m))
	if kind < 0 {
		panic(fmt.Sprintf("%T is not a message", m))
	}
	out := bytes.NewBuffer(append(make([]byte, 0, 64+tail), byte(kind)))
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(out)
	encoder.UseArrayEncodedStructs(true)
	encoder.UseCompactInts(true)
	if err := encoder.Encode(m); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// Decode returns a pointer to the message in b, and the tail that follows it.
func Decode(b []byte) (m any, tail []byte, err error) {
	if len(b) == 0 || int(b[0]) >= len(kinds) {
		return nil, nil, ErrMalformed
	}
	// The library allocates by declared lengths, so they are first checked against the bytes.
	fields, tail, err := value.Next(b[1:])
	if err != nil {
		return nil, nil, ErrMalformed
	}
	m = reflect.New(kinds[b[0]]).Interface()
	if msgpack.Unmarshal(fields, m) != nil {
		return nil, nil, ErrMalformed
	}
	return m, tail, nil
}

// A Spec carries a task.Spec of any registered kind, as a list of the kind's name and the spec.
type Spec struct{ task.Spec }

// EncodeMsgpack is part of msgpack.CustomEncoder.
func (s Spec) EncodeMsgpack(e *msgpack.Encoder) error {
	if s.Spec == nil {
		return e.EncodeNil()
	}
	return e.Encode([]any{task.KindOf(s.Spec), s.Spec})
}

// DecodeMsgpack is part of msgpack.CustomDecoder.
func (s *Spec) DecodeMsgpack(d *msgpack.Decoder) error {
	if n, err := d.DecodeArrayLen(); err != nil || n != 2 {
		return ErrMalformed
	}
	kind, err := d.DecodeString()
	s.Spec = task.NewSpec(kind)
	if err != nil || s.Spec == nil {
		return ErrMalformed
	}
	return d.Decode(s.Spec)
}
