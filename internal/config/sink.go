package config

// A Sink is one entry of sinks.
type Sink struct {
	Type  string
	Place string
	Dir   string // the config's folder, from which the entry's paths start

	entry *node
}

func readSinks(c *Config, key string, n *node) error {
	if n.kind != listNode {
		return n.errorf("%s must be a list, such as [{type: csv, path: results.csv}]", key)
	}
	for _, entry := range n.items {
		kind := entry.get("type")
		if kind == nil {
			return entry.errorf("a sink must be a map with a \"type\", such as {type: csv, path: results.csv}")
		}
		name, err := kind.word("a sink's type")
		if err != nil {
			return err
		}
		c.Sinks = append(c.Sinks, Sink{Type: name, Place: entry.where(), Dir: c.Dir, entry: entry})
	}
	return nil
}

// Canonical returns the entry as text that its layout and the order of its keys do not
// change. It holds no password, so it may be stored.
func (s Sink) Canonical() string {
	if s.entry == nil {
		return ""
	}
	return s.entry.redacted().value().String()
}
