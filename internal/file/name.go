package file

import (
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"
)

// SafeName returns name itself where a file can have it, with room for a suffix. Otherwise it
// returns a similar one with a hash, so that different names stay different.
func SafeName(name string) string {
	const longest = 200
	safe := strings.NewReplacer("/", "_", "\x00", "_").Replace(name)
	safe = strings.ToValidUTF8(safe[:min(len(safe), longest)], "")
	if safe == name {
		return name
	}
	return fmt.Sprintf("%s-%016x", safe, xxh3.HashString(name))
}
