package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/farmrun/farmrun/internal/campaign/fingerprint"
	"github.com/farmrun/farmrun/internal/file"
)

// compileWithSources returns a binary that has the digests of its sources beside it. They are
// taken between two builds that give that binary, so no edit can have come between.
func compileWithSources(ctx context.Context, dir string, compile func() (string, error)) (string, error) {
	var earlier string
	var sources []byte
	for {
		binary, err := compile()
		if err != nil {
			return "", err
		}
		path := fingerprint.Sources(binary)
		if _, err := os.Stat(path); err == nil {
			return binary, nil
		}
		if binary == earlier {
			return binary, file.State(path, sources)
		}
		earlier = binary
		sources, err = hashSources(ctx, dir)
		if err != nil {
			return "", fmt.Errorf("cannot list the sources of %s: %w", dir, err)
		}
	}
}

// library matches farmrun's own packages, which a checkout of it has beside a user's.
var library = regexp.MustCompile(`^github.com/farmrun/farmrun/(farm|internal|master|worker|sink|python)(/|$)`)

// hashSources covers the packages that the program imports from its own module, its workspace, and
// modules that are replaced by a folder.
func hashSources(ctx context.Context, dir string) ([]byte, error) {
	const own = `{{with .Module}}{{if or .Main (and .Replace (not .Replace.Version))}}`
	const format = own + `{{"\n"}}own	{{$.DepOnly}}	{{$.ImportPath}}	{{$.Dir}}{{range $.CFiles}}	{{.}}{{end}}{{range $.CXXFiles}}	{{.}}{{end}}` +
		`{{range $.FFiles}}	{{.}}{{end}}{{range $.HFiles}}	{{.}}{{end}}{{range $.SFiles}}	{{.}}{{end}}{{range $.EmbedFiles}}	{{.}}{{end}}{{end}}{{end}}`
	out, err := goCommand(ctx, dir, []string{"CGO_ENABLED=1"}, "list", "-e", "-deps", "-f", format, ".")
	if err != nil {
		return nil, fmt.Errorf("%w:\n%s", err, out)
	}
	reader, digests := fingerprint.NewReader(dir, "", func(string) bool { return false }), map[string]string{}
	for line := range strings.SplitSeq(out, "\n") {
		fields := strings.Split(line, "\t")
		if fields[0] != "own" || fields[1] == "true" && library.MatchString(fields[2]) {
			continue
		}
		for _, name := range slices.Concat([]string{"*.go"}, fields[4:]) {
			if err := reader.Add(digests, reader.Name(filepath.Join(fields[3], name))); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(digests)
}
