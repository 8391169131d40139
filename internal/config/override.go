package config

import (
	"encoding/json"
	"strings"
)

// Overrides are the settings that come from outside the file. They travel as JSON to programs
// of other releases, so fields may only be added.
type Overrides struct {
	Store string   // --store
	Set   []string // --set KEY=VALUE
	Env   []string // the entries of os.Environ that count; Load reads no other variable

	// Snapshot, if there is one, is loaded in place of the file and the fields above.
	Snapshot *Snapshot `json:",omitempty"`
}

// A Snapshot is what one Load read. Loading it gives the same Config in another process,
// whatever has become of the file and the variables.
type Snapshot struct {
	Path      string // absolute
	Text      string // of the file, as UTF-8
	Overrides []override
	Notices   []string // about the file's encoding, the variables and the flags
}

// maxSnapshot bounds a Snapshot's JSON, which waits in the launcher's stdin until rank 0 has
// started. MPICH's launcher ends the job if that fills a pipe of 64 KiB, and the flags and
// variables are in the request a second time.
const maxSnapshot = 30 << 10

// Snapshot returns what c was loaded from, or nil if that is too large to send to rank 0,
// which must then read the file itself.
func (c *Config) Snapshot() *Snapshot {
	if encoded, err := json.Marshal(c.snapshot); err != nil || len(encoded) > maxSnapshot {
		return nil
	}
	return c.snapshot
}

// An override is the text that a flag or a variable gives to a setting.
type override struct {
	Key    string
	Entry  *string `json:",omitempty"` // if it sets only this entry of a map
	Source string  // the flag or variable, for messages
	Text   string
	Quoted bool `json:",omitempty"` // text, even if it reads as null
}

// parseSetting reads the text as the whole value of s.
func (o override) parseSetting(s *setting) (*node, error) {
	if kind := s.schema["type"]; kind == "object" || kind == "array" {
		return o.parse()
	}
	// A shell line may start with [ too, so only what reads as a list is one.
	if s.key == "command" && !strings.HasPrefix(o.Text, "[ -") {
		if list, err := o.parse(); err == nil && list.kind == listNode {
			return list, nil
		}
	}
	return &node{text: o.Text, quoted: o.Quoted, source: o.Source}, nil
}

// parse reads a list, a map or quoted text as YAML. Anything else is one value, in which
// # and : mean nothing.
func (o override) parse() (*node, error) {
	if strings.IndexAny(strings.TrimSpace(o.Text), `[{"'`) != 0 {
		return &node{text: o.Text, source: o.Source}, nil
	}
	return (&parser{source: o.Source}).parse([]byte(o.Text))
}
