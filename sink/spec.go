package sink

import (
	"path/filepath"

	"github.com/farmrun/farmrun/internal/store"
)

// A Spec is a sink's entry in the config. The zero Spec is an entry with no options.
type Spec store.OpaqueEntry

func (s Spec) entry() store.SinkEntry { return store.OpaqueEntry(s).Get() }

// Decode fills the struct or map that v points to from the entry's options: all its keys
// but "type". A field's name is its json or yaml tag, else its Go name in any letter case.
// An option with no field is an error, and a field with no option keeps its value, so
// v may hold defaults.
func (s Spec) Decode(v any) error {
	if s.entry().Decode == nil {
		return nil
	}
	return s.entry().Decode(v)
}

// Campaign returns the campaign's name.
func (s Spec) Campaign() string {
	if s.entry().Campaign == nil {
		return ""
	}
	return s.entry().Campaign.Name
}

// Path returns the place of a file that the config names: a relative name starts at the
// config's folder, whatever the working directory is.
func (s Spec) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.entry().Dir, name)
}
