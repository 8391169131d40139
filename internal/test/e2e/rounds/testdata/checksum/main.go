// Checksum reports on the shared file "table" as each worker sees it.
package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/farmrun/farmrun/farm"
)

type params struct {
	Workers int `json:"workers"`
}

type view struct {
	Checksum uint32 `json:"checksum"`
	Host     string `json:"host"`
	File     string `json:"file"` // that is mapped, read-only and shared
}

func inspect(ctx context.Context, p params) (v view, err error) {
	if err := os.WriteFile(fmt.Sprint("here-", farm.Info(ctx).Rank), nil, 0o644); err != nil {
		return v, err
	}
	// Waiting for the others gives every worker a task.
	for here := []string{}; len(here) < p.Workers; here, _ = filepath.Glob("here-*") {
		time.Sleep(10 * time.Millisecond)
	}
	v.Checksum = crc32.ChecksumIEEE(farm.Shared(ctx, "table"))
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return v, err
	}
	v.File = string(regexp.MustCompile(`r--s .* (/.*table\.txt)`).FindSubmatch(maps)[1])
	v.Host, err = os.Hostname()
	return v, err
}

func main() { farm.Main(farm.Func("inspect", inspect)) }
