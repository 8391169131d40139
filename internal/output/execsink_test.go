package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/farmrun/farmrun/sink"
	"github.com/farmrun/farmrun/sink/sinktest"
)

func TestExecSinkPassesTheSuite(t *testing.T) {
	sinktest.Run(t, sinktest.Suite{
		Open: openExec,
		// A killed run's command may still be writing when the next starts, so each has a file.
		Options: map[string]any{"command": `cat > part.$$ && mv part.$$ done.$$`},
		Held: func(spec sink.Spec) (held []int, err error) {
			paths, err := filepath.Glob(spec.Path("done.*"))
			for _, path := range paths {
				data, err := os.ReadFile(path)
				if err != nil {
					return nil, err
				}
				for line := range bytes.Lines(data) {
					var r struct {
						N   int
						Seq int64  `json:"_seq"`
						ID  string `json:"_id"`
					}
					if err := json.Unmarshal(line, &r); err != nil || r.Seq == 0 || r.ID == "" {
						return nil, fmt.Errorf("line %q: %w", line, err)
					}
					held = append(held, r.N)
				}
			}
			return held, err
		},
	})
}
