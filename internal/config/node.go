package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/config/literal"
	"github.com/farmrun/farmrun/internal/value"
)

type nodeKind uint8

const (
	scalarNode nodeKind = iota
	listNode
	mapNode
)

// A node is YAML as it was typed, with its aliases and merge keys resolved.
type node struct {
	kind   nodeKind
	quoted bool   // text, whatever it looks like
	text   string // of a scalar
	keys   []string
	items  []*node // of a list, or one for each key

	source string // the file, flag or variable
	line   int    // 0 outside the file
}

func (n *node) where() string {
	if n.line == 0 {
		return n.source
	}
	return n.source + ":" + strconv.Itoa(n.line)
}

func (n *node) errorf(format string, args ...any) error {
	return errors.New(n.where() + ": " + hidePasswords(fmt.Sprintf(format, args...)))
}

func (n *node) get(key string) *node {
	if i := slices.Index(n.keys, key); i >= 0 {
		return n.items[i]
	}
	return nil
}

func (n *node) put(key string, item *node) {
	if i := slices.Index(n.keys, key); i >= 0 {
		n.items[i] = item
		return
	}
	n.keys, n.items = append(n.keys, key), append(n.items, item)
}

func (n *node) isNull() bool {
	return n.kind == scalarNode && !n.quoted && slices.Contains([]string{"", "~", "null", "Null", "NULL"}, n.text)
}

// String describes the node in a message.
func (n *node) String() string {
	switch {
	case n.kind == listNode:
		return "a list"
	case n.kind == mapNode:
		return "a map"
	case n.isNull():
		return "nothing"
	}
	return quote(n.text)
}

// quote removes passwords before it shortens text, which could leave one unrecognisable.
func quote(text string) string { return fmt.Sprintf("%.80q", hidePasswords(text)) }

func (n *node) value() value.Value { return n.appendValue(nil) }

func (n *node) appendValue(dst []byte) []byte {
	switch n.kind {
	case scalarNode:
		return n.appendScalar(dst)
	case listNode:
		dst = value.AppendList(dst, len(n.items))
	case mapNode:
		dst = value.AppendMap(dst, len(n.items))
	}
	for i, item := range n.items {
		if n.kind == mapNode {
			dst = value.AppendText(dst, n.keys[i])
		}
		dst = item.appendValue(dst)
	}
	return dst
}

// appendScalar does not ask the YAML library, for which 010 is 8 and 2024-01-02 a time.
func (n *node) appendScalar(dst []byte) []byte {
	if n.quoted {
		return value.AppendText(dst, n.text)
	}
	if n.isNull() {
		return value.AppendNull(dst)
	}
	text := []byte(n.text)
	if out, ok := literal.AppendNumber(dst, text); ok {
		return out
	}
	if truth, ok := literal.Bool(text); ok {
		return value.AppendBool(dst, truth)
	}
	if f, ok := literal.NonFinite(text); ok && strings.Contains(n.text, ".") {
		return value.AppendFloat(dst, f)
	}
	if strings.HasPrefix(n.text, "0x") || inThousands(n.text) {
		if i, err := strconv.ParseInt(n.text, 0, 64); err == nil {
			return value.AppendSpelled(dst, value.AppendInt(nil, i), n.text)
		}
	}
	return value.AppendText(dst, n.text)
}

// inThousands tells 1_000_000 from an identifier such as 2024_01.
func inThousands(text string) bool {
	groups := strings.Split(strings.TrimPrefix(text, "-"), "_")
	return len(groups) > 1 && len(groups[0]) <= 3 && !strings.HasPrefix(groups[0], "0") &&
		!slices.ContainsFunc(groups[1:], func(g string) bool { return len(g) != 3 })
}

// number reads a scalar in a place that only takes numbers, so quotes and leading zeros are no matter.
func (n *node) number() (value.Value, bool) {
	v, err := literal.Convert(nil, n.value(), value.Float)
	return v, err == nil && value.Value(v).Kind().IsNumber()
}

func (n *node) whole(name string, least, most int64) (int64, error) {
	v, _ := n.number()
	i, exact := v.Int()
	switch {
	case !exact && math.Abs(v.Float()) >= 1<<63:
		return 0, n.errorf("%s must be from %d to %d, not %v", name, least, most, n)
	case !exact:
		return 0, n.errorf("%s must be a whole number, not %v", name, n)
	case i < least:
		return 0, n.errorf("%s must be at least %d, not %d", name, least, i)
	case i > most:
		return 0, n.errorf("%s must be at most %d, not %d", name, most, i)
	}
	return i, nil
}

func (n *node) word(name string) (string, error) {
	if n.kind != scalarNode || n.isNull() {
		return "", n.errorf("%s must be text, not %v", name, n)
	}
	if strings.TrimSpace(n.text) == "" {
		return "", n.errorf("%s is empty; give it a value or leave it out", name)
	}
	if strings.ContainsRune(n.text, 0) {
		return "", n.errorf("%s has a NUL character; remove it", name)
	}
	return n.text, nil
}
