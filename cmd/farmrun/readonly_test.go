package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/farmrun/farmrun/internal/test/storetest"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestReadOnlyStoreOfFormat1IsReadAndLeftAlone(t *testing.T) {
	const nobody = 65534
	const check = "check --set name=new --set command=echo --store sqlite:sweep.db" // refuses, as a run would
	dir := t.TempDir()
	storetest.Check(t, os.Chmod(filepath.Dir(dir), 0o755))
	for name, from := range map[string]string{
		"farmrun":  testbed.Build(t, "./cmd/farmrun"),
		"sweep.db": "../../internal/test/compat/testdata/format1/sqlite/store.sqlite",
	} {
		data, err := os.ReadFile(from)
		storetest.Check(t, err)
		storetest.Check(t, os.WriteFile(filepath.Join(dir, name), data, 0o555))
	}
	config, err := os.ReadFile("../../internal/test/compat/testdata/format1/sqlite/sweep.yaml")
	storetest.Check(t, err)
	config, _, _ = bytes.Cut(config, []byte("sinks:"))
	storetest.Check(t, os.WriteFile(filepath.Join(dir, "sweep.yaml"), config, 0o444))

	for _, mode := range []os.FileMode{0o555, 0o777} {
		storetest.Check(t, os.Chmod(dir, mode))
		for args, want := range map[string]string{"export": ",NaN,", "status": "8 done", "report -o -": "</html>", check: "cannot write to SQLite file"} {
			cmd := exec.CommandContext(t.Context(), "./farmrun", append(strings.Fields(args), "sweep.yaml")...)
			cmd.Dir = dir
			if os.Getuid() == 0 { // who may write anywhere
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			}
			if out, err := cmd.CombinedOutput(); (err != nil) != (args == check) || !strings.Contains(string(out), want) {
				t.Errorf("%s in a folder of mode %o: %v\n%.500s", args, mode, err, out)
			}
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 3 {
		t.Errorf("the readers left files: %v", files)
	}
}
