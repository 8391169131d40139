package team

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"time"
)

// A tape is a Post that plays letters from one member, and then fails.
type tape struct {
	from    int
	letters [][]byte
}

func (*tape) Send(int, []byte, []byte) error { return nil }

func (p *tape) Receive(time.Duration) (int, []byte, error) {
	if len(p.letters) == 0 {
		return 0, nil, io.EOF
	}
	next := p.letters[0]
	p.letters = p.letters[1:]
	return p.from, next, nil
}

func (l letter) bytes() []byte { return append(l.appendHead(nil), l.body...) }

func TestBadLettersBlameTheirSender(t *testing.T) {
	gather := newCall(kindGather, 0)
	for text, letters := range map[string][][]byte{
		"it is empty":           {{}},
		"tag 1 and 2 bytes":     {{tagChunk, 0}},
		"the limit is":          {letter{tag: tagChunk, call: gather, number: 1, size: 1 << 63}.bytes()},
		"does not fit":          {letter{tag: tagChunk, call: gather, number: 1, size: 1, body: []byte("ab")}.bytes()},
		"more than it had":      {letter{tag: tagCredit, credit: 1}.bytes()},
		"out of place":          {letter{tag: tagFailure, member: 2}.bytes()},
		"that were not cleared": {letter{tag: tagReport, body: make([]byte, 4*reportEvery+4)}.bytes()},
		"more than its credit":  slices.Repeat([][]byte{letter{tag: tagChunk, number: 2, body: noise[:maxChunk]}.bytes()}, wideWindow/maxChunk),
	} {
		_, err := New(&tape{1, letters}, 0, 2).Gather(t.Context(), 0, nil)
		wantBlame(t, []error{err}, 1, text)
	}
}

func FuzzLetters(f *testing.F) {
	for k := range kindClose {
		chunk := letter{tag: tagChunk, call: newCall(k, 0), number: 1, size: 4, body: []byte("ab")}.bytes()
		f.Add(chunk, chunk, uint8(k))
		f.Add(chunk, chunk, uint8(k)+3)
	}
	f.Add(letter{tag: tagReport, body: []byte{3, 0, 0, 0}}.bytes(), letter{tag: tagCredit}.bytes(), uint8(0))
	f.Add(letter{tag: tagCleared, number: 1}.bytes(), letter{tag: tagFailure, body: []byte("x")}.bytes(), uint8(4))
	f.Fuzz(func(t *testing.T, first, second []byte, choice uint8) {
		if l, err := decode(first); err == nil && !bytes.Equal(l.bytes(), first) {
			t.Fatalf("%x decodes to %+v", first, l)
		}
		rank := int(choice / 3 % 2)
		c := New(&tape{1 - rank, [][]byte{first, second}}, rank, 2)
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
