package spool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
	"github.com/farmrun/farmrun/internal/value/codec"
)

// A segment is the magic, a 32-bit version, a frame with the Header, and a frame for each batch.
// A frame is a state byte, the payload's 64-bit length, its 64-bit checksum, and the payload.
// The checksum leaves out the state, which Drop overwrites.
const (
	magic       = "farmspool\n"
	version     = 1
	preamble    = len(magic) + 4
	frameHeader = 17

	waiting = 'w'
	dropped = 'd'
)

var (
	le = binary.LittleEndian

	errDamaged = errors.New("damaged or cut short")
)

// A label is all of a batch but its records, which follow it in the payload.
type label struct {
	Number     int64             `json:"number"`
	Run        int64             `json:"run"`
	Signatures []store.Signature `json:"signatures"`
}

func appendFrame(dst []byte, first any, rest []byte) ([]byte, error) {
	start := len(dst)
	dst, err := codec.Marshal(append(dst, make([]byte, frameHeader)...), first)
	if err != nil {
		return nil, err
	}
	dst = append(dst, rest...)
	payload := dst[start+frameHeader:]
	dst[start] = waiting
	le.PutUint64(dst[start+1:], uint64(len(payload)))
	le.PutUint64(dst[start+9:], xxh3.Hash(payload))
	return dst, nil
}

func encodeHeader(h Header) ([]byte, error) {
	return appendFrame(le.AppendUint32([]byte(magic), version), h, nil)
}

func encodeBatch(b *store.Batch) ([]byte, error) {
	return appendFrame(nil, label{b.Number, b.Run, b.Signatures}, b.Records)
}

// A reader reads the frames of a segment that lie from at to end.
type reader struct {
	file    io.ReaderAt
	at, end int64
}

// take checks n against the bytes that are there before it allocates.
func (r *reader) take(n uint64) ([]byte, error) {
	if n > uint64(r.end-r.at) {
		return nil, errDamaged
	}
	b := make([]byte, n)
	if got, err := r.file.ReadAt(b, r.at); got < len(b) {
		if errors.Is(err, io.EOF) {
			err = errDamaged
		}
		return nil, err
	}
	r.at += int64(n)
	return b, nil
}

func (r *reader) frame() (state byte, payload []byte, err error) {
	head, err := r.take(frameHeader)
	if err != nil {
		return 0, nil, err
	}
	payload, err = r.take(le.Uint64(head[1:]))
	if err != nil {
		return 0, nil, err
	}
	if xxh3.Hash(payload) != le.Uint64(head[9:]) {
		return 0, nil, errDamaged
	}
	return head[0], payload, nil
}

func (r *reader) header() (h Header, err error) {
	start, err := r.take(uint64(preamble))
	if err != nil {
		return h, err
	}
	v := le.Uint32(start[len(magic):])
	if string(start[:len(magic)]) != magic || v == 0 {
		return h, errDamaged
	}
	if v > version {
		return h, fmt.Errorf("its format is version %d, and this farmrun reads up to %d; "+
			"run the newer farmrun that wrote it, or delete the file to compute its tasks again", v, version)
	}
	_, payload, err := r.frame()
	if err == nil && (!wellFormed(payload) || codec.DecodeMap(payload, &h, false) != nil) {
		err = errDamaged
	}
	return h, err
}

// batch returns the next batch, or nil for one that was dropped.
func (r *reader) batch() (*store.Batch, error) {
	state, payload, err := r.frame()
	if err != nil || state == dropped {
		return nil, err
	}
	return decodeBatch(payload)
}

func decodeBatch(payload []byte) (*store.Batch, error) {
	var l label
	first, records, err := value.Next(payload)
	if err != nil || codec.DecodeMap(first, &l, false) != nil {
		return nil, errDamaged
	}
	b := &store.Batch{Number: l.Number, Run: l.Run, Signatures: l.Signatures, Records: records}
	if checkRecords(b) != nil {
		return nil, errDamaged
	}
	return b, nil
}

// checkRecords checks all that a store takes on trust.
func checkRecords(b *store.Batch) (err error) {
	var r store.Record
	for rest := b.Records; len(rest) > 0; {
		rest, err = r.Read(rest)
		if err != nil {
			return err
		}
		if int(r.Function) >= len(b.Signatures) || !wellFormed(r.Params) || !wellFormed(r.Body) {
			return store.ErrBadRecord
		}
	}
	return nil
}

func wellFormed(v value.Value) bool {
	_, rest, err := value.Next(v)
	return len(v) == 0 || err == nil && len(rest) == 0
}
