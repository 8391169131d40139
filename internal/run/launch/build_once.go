package launch

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/farmrun/farmrun/internal/event"
)

// Under the user's own launcher every rank is a farmrun that must become the program before MPI
// starts, so the ranks can agree only through a file. The first to create the launch's record
// builds, and writes the outcome into it. That needs no locks, which cluster file systems may lack.

const (
	recordExtension = ".launch"
	// recordVariable tells the program where its record is.
	recordVariable = "FARMRUN_BUILD_RECORD"
	// buildWait is how long a rank waits for another's build, and how long a record lasts.
	buildWait = 30 * time.Minute
)

type buildRecord struct{ Binary, Error string }

// once returns the outcome of build, which only one rank of the launch calls.
func (c *binaryCache) once(ctx context.Context, launchID string, build func() (string, error)) (string, error) {
	path := filepath.Join(c.dir, fmt.Sprintf("%.16x%s", sha256.Sum256([]byte(launchID)), recordExtension))
	_ = os.Setenv(recordVariable, path) // a path is a valid value
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return awaitBuild(ctx, path)
	} else if err != nil {
		return "", err
	}
	binary, err := build()
	record := buildRecord{Binary: binary}
	if err != nil {
		record = buildRecord{Error: err.Error()}
	}
	return binary, errors.Join(err, json.NewEncoder(f).Encode(record), f.Close())
}

// awaitBuild opens the record anew each time, which makes NFS look at the server.
func awaitBuild(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, buildWait, fmt.Errorf(
		"the rank that builds it has not finished after %s; build it yourself, and name the binary in program", event.Duration(buildWait)))
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause = min(pause*5/4, time.Second) {
		text, err := os.ReadFile(path)
		var record buildRecord
		complete := json.Unmarshal(text, &record) == nil
		switch {
		case err != nil:
			return "", err
		case complete && record.Error != "":
			return "", errors.New(record.Error)
		case complete:
			return record.Binary, nil
		}
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// TakeBuildRecord returns the function that removes the record of this launch's build, if it has
// one. Rank 0 calls that once MPI has started, as every rank has read the record by then.
func TakeBuildRecord() (remove func()) {
	path := os.Getenv(recordVariable)
	_ = os.Unsetenv(recordVariable)       // a task may itself run a farmrun program
	return func() { _ = os.Remove(path) } // one that stays is removed by a later build
}
