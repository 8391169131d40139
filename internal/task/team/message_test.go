package team

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"time"
)

// A replay is a Transport that plays messages from one member, and then fails.
type replay struct {
	from     int
	messages [][]byte
}

func (*replay) Send(int, []byte, []byte) error { return nil }

func (p *replay) Receive(time.Duration) (int, []byte, error) {
	if len(p.messages) == 0 {
		return 0, nil, io.EOF
	}
	next := p.messages[0]
	p.messages = p.messages[1:]
	return p.from, next, nil
}

func (msg message) bytes() []byte { return append(msg.appendHead(nil), msg.body...) }

func TestBadMessagesBlameTheirSender(t *testing.T) {
	gather := newCall(kindGather, 0)
	for text, messages := range map[string][][]byte{
		"it is empty":           {{}},
		"tag 1 and 2 bytes":     {{tagChunk, 0}},
		"the limit is":          {message{tag: tagChunk, call: gather, number: 1, size: 1 << 63}.bytes()},
		"does not fit":          {message{tag: tagChunk, call: gather, number: 1, size: 1, body: []byte("ab")}.bytes()},
		"more than it had":      {message{tag: tagCredit, credit: 1}.bytes()},
		"out of place":          {message{tag: tagFailure, member: 2}.bytes()},
		"that were not cleared": {message{tag: tagReport, body: make([]byte, 4*reportEvery+4)}.bytes()},
		"more than its credit":  slices.Repeat([][]byte{message{tag: tagChunk, number: 2, body: noise[:maxChunk]}.bytes()}, wideWindow/maxChunk),
	} {
		_, err := New(&replay{1, messages}, 0, 2).Gather(t.Context(), 0, nil)
		wantBlame(t, []error{err}, 1, text)
	}
}

func FuzzMessages(f *testing.F) {
	for k := range kindClose {
		chunk := message{tag: tagChunk, call: newCall(k, 0), number: 1, size: 4, body: []byte("ab")}.bytes()
		f.Add(chunk, chunk, uint8(k))
		f.Add(chunk, chunk, uint8(k)+3)
	}
	f.Add(message{tag: tagReport, body: []byte{3, 0, 0, 0}}.bytes(), message{tag: tagCredit}.bytes(), uint8(0))
	f.Add(message{tag: tagCleared, number: 1}.bytes(), message{tag: tagFailure, body: []byte("x")}.bytes(), uint8(4))
	f.Fuzz(func(t *testing.T, first, second []byte, choice uint8) {
		if msg, err := decode(first); err == nil && !bytes.Equal(msg.bytes(), first) {
			t.Fatalf("%x decodes to %+v", first, msg)
		}
		rank := int(choice / 3 % 2)
		c := New(&replay{1 - rank, [][]byte{first, second}}, rank, 2)
		c.limit = 1 << 20
		var err error
		switch kind(choice % 3) {
		case kindBroadcast:
			_, err = c.Broadcast(t.Context(), 0, nil)
		case kindGather:
			_, err = c.Gather(t.Context(), 0, nil)
		default:
			_, err = c.Exchange(t.Context(), make([][]byte, 2))
		}
		final := c.Close(t.Context(), nil)
		if err != nil && !errors.Is(final, err) {
			t.Fatalf("the call said %v, but Close %v", err, final)
		}
		if e, ok := errors.AsType[*MemberError](final); ok && e.Member > 1 {
			t.Fatalf("%v blames no member", e)
		}
	})
}
