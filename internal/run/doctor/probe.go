package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/run/launch"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/transport"
	"github.com/farmrun/farmrun/internal/transport/mpi"
)

// ProbeFlag is the flag of `farmrun doctor` whose bytes go to Probe.
const ProbeFlag = "probe"

// A probe is one rank of a job that the doctor launched.
type probe struct {
	probeSpec
	host string

	mu       sync.Mutex // the watchdog reads these while MPI may be blocking the main thread
	rank     int
	phase    phase
	since    time.Time
	waitsFor string
}

// Probe runs one rank of the doctor's job. What it finds goes to stdout, faults too.
func Probe(specJSON []byte) error {
	var spec probeSpec
	if err := json.Unmarshal(specJSON, &spec); err != nil {
		return fmt.Errorf("--%s is for the doctor's own ranks: %w", ProbeFlag, err)
	}
	runtime.LockOSThread()
	job, _ := mpi.Launched()
	p := &probe{probeSpec: spec, host: launch.HostName(), rank: job.Rank, since: time.Now()}
	go p.watchdog() // for as long as the process lives
	p.pass(report{})
	p.pass(report{Problems: compareFiles(p.Files)})
	if err := p.overMPI(); err != nil {
		report{Phase: p.phase, Rank: p.rank, Host: p.host, Fault: err.Error()}.send()
		time.Sleep(p.Deadline) // the doctor ends the job; an exit could cost it the report
	}
	return nil
}

// pass goes on to the next phase, and reports this one if that is this rank's duty.
func (p *probe) pass(r report) {
	p.mu.Lock()
	r.Phase, r.Rank, r.Host = p.phase, p.rank, p.host
	p.phase++
	p.since = time.Now()
	p.mu.Unlock()
	if r.Phase <= phaseJoin || r.Rank == 0 {
		r.send()
	}
}

func (p *probe) waitFor(whom string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waitsFor = whom
}

// watchdog says whom a stuck probe waits for, and ends one that the launcher cannot reach.
func (p *probe) watchdog() {
	reported := phaseStart
	for range time.Tick(p.Deadline / 8) {
		p.mu.Lock()
		r, stuck := report{Phase: p.phase, Rank: p.rank, Host: p.host, WaitsFor: p.waitsFor}, time.Since(p.since)
		p.mu.Unlock()
		if stuck > 4*p.Deadline {
			os.Exit(1)
		}
		if stuck > p.Deadline/2 && r.WaitsFor != "" && reported != r.Phase {
			reported = r.Phase
			r.send()
		}
	}
}

func (p *probe) overMPI() error {
	world, err := mpi.Init()
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.rank = world.Rank()
	p.mu.Unlock()
	p.pass(report{Library: world.Library(), Binding: ownBinding()})
	transportLink, err := transport.MPI(world)
	if err != nil {
		return err
	}
	endpoint := transport.New(transportLink)
	if err := newTraffic(endpoint, p.host, p.waitFor).run(p.pass); err != nil {
		return err
	}
	var problems []string
	if p.rank == 0 {
		problems, err = p.checkStdinAndStore()
		if err != nil {
			return err
		}
	}
	p.pass(report{Problems: problems})
	return errors.Join(endpoint.Close(), world.Finalize())
}

// checkStdinAndStore shows that the launcher forwards stdin, and that a master here would reach the store.
func (p *probe) checkStdinAndStore() (problems []string, err error) {
	var s storeAccess
	if err := json.NewDecoder(os.Stdin).Decode(&s); err != nil {
		return nil, fmt.Errorf("rank 0 got nothing on stdin (%w), which is how farmrun talks to it; do not give the launcher a flag that redirects stdin", err)
	}
	if s.Store == "" || s.From == p.host {
		return nil, nil
	}
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // the name came from an environment, so it is valid
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.Deadline/2)
	defer cancel()
	st, err := store.Open(ctx, s.Store, s.Campaign)
	if err != nil {
		return []string{fmt.Sprintf("from %s, where the master runs: %v", p.host, err)}, nil
	}
	return nil, st.Close()
}

// A file is one that every host must see as the doctor does.
type file struct {
	Role, Path string
	Size       int64
	Digest     uint64 // of its start, since every rank reads that at once
}

func describeFile(role, path string) (file, error) {
	const start = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return file{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return file{}, err
	}
	digest := xxh3.New()
	_, err = io.Copy(digest, io.LimitReader(f, start))
	return file{role, path, info.Size(), digest.Sum64()}, err
}

// compareFiles says how this host's view of the files differs.
func compareFiles(files []file) (problems []string) {
	for _, want := range files {
		got, err := describeFile(want.Role, want.Path)
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s %s cannot be read (%v)", want.Role, want.Path, err))
		} else if got != want {
			problems = append(problems, fmt.Sprintf("%s %s is a different file", want.Role, want.Path))
		}
	}
	return problems
}

// A binding is the cores that a rank may use, and those that its launcher may, as lists like "0-3,8".
type binding struct{ Own, Launcher string }

// ownBinding gives empty lists where the system does not tell.
func ownBinding() binding {
	return binding{allowedCores("thread-self"), allowedCores(fmt.Sprint(os.Getppid()))}
}

func allowedCores(process string) string {
	status, _ := os.ReadFile("/proc/" + process + "/status") // without it the list is empty
	_, rest, _ := strings.Cut(string(status), "\nCpus_allowed_list:")
	list, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(list)
}
