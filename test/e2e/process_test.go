package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/questlog/questlog/examples"
	"github.com/questlog/questlog/internal/embedded"
	"github.com/questlog/questlog/internal/embedded/embeddedtest"
)

// bin holds the programs, built once for all the tests.
var bin string

var long = os.Getenv("QUESTLOG_TEST_LONG") != ""

func TestMain(m *testing.M) {
	embedded.RunEngineIfAsked()
	if role := os.Getenv(roleVariable); role != "" {
		runServer(role)
		return
	}
	defer embeddedtest.Prepare()()
	if testing.Short() && !embeddedtest.Benchmarking() {
		return
	}
	var err error
	if bin, err = os.MkdirTemp("", "questlog-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", bin, "../../cmd/...").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, out))
	}
	m.Run()
}

// command prepares a program with none of the caller's QUESTLOG_* settings.
func command(dir string, env []string, program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = filepath.Join(bin, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "QUESTLOG_") }), env...)
	return cmd
}

// try runs questlog in dir to its end.
func try(dir string, env []string, args ...string) (stdout, stderr string, err error) {
	var out, errs strings.Builder
	cmd := command(dir, env, "questlog", args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	err = cmd.Run()
	return out.String(), errs.String(), err
}

func questlog(t testing.TB, dir string, args ...string) string {
	t.Helper()
	stdout, stderr, err := try(dir, nil, args...)
	if err != nil {
		t.Fatalf("questlog %s: %v\n%s", strings.Join(args, " "), err, stderr)
	}
	return strings.TrimSpace(stdout)
}

// process is a program that runs until it is stopped, and can be started again.
type process struct {
	t    testing.TB
	name string
	make func() *exec.Cmd
	cmd  *exec.Cmd

	mu     sync.Mutex
	output bytes.Buffer
}

func spawn(t testing.TB, dir string, env []string, program string, args ...string) *process {
	t.Helper()
	p := &process{t: t, name: program, make: func() *exec.Cmd { return command(dir, env, program, args...) }}
	p.start()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			said := p.said()
			t.Logf("%s ended with:\n%s", p.name, said[max(len(said)-4000, 0):])
		}
	})
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (p *process) start() {
	p.t.Helper()
	p.cmd = p.make()
	p.cmd.Stdout, p.cmd.Stderr = p, p
	if err := p.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
}

// await returns the first group of a pattern, once the process has printed it.
func (p *process) await(pattern string) string {
	p.t.Helper()
	var found []string
	embeddedtest.WaitFor(p.t, p.name+" to print "+pattern, func() bool {
		found = regexp.MustCompile(pattern).FindStringSubmatch(p.said())
		return found != nil
	})
	return found[len(found)-1]
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// kill is kill -9. A process that has ended by itself fails the test.
func (p *process) kill() {
	if p.cmd.ProcessState != nil {
		return
	}
	p.signal(syscall.SIGKILL)
	if err := p.cmd.Wait(); p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		p.t.Errorf("%s had ended by itself: %v", p.name, err)
	}
}

// stop is SIGTERM, which must end the process cleanly.
func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	if err := p.cmd.Wait(); err != nil {
		p.t.Errorf("%s did not stop cleanly: %v", p.name, err)
	}
}

var nextPort atomic.Int32

// freeAddress returns a loopback address below the range that the system hands to
// outgoing connections, so that it stays free while its process is down.
func freeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", 20000+os.Getpid()%100*100+int(nextPort.Add(1)))
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

// project returns a folder with the example catalog and a config.
func project(t testing.TB, yaml string) string {
	t.Helper()
	dir := t.TempDir()
	catalog, _ := examples.Files.ReadFile("quests.csv")
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "quests.csv"), catalog, 0o600), os.WriteFile(filepath.Join(dir, "questlog.yaml"), []byte(yaml), 0o600)); err != nil {
		t.Fatal(err)
	}
	return dir
}

const playtest = `
quests: quests.csv
experiments:
  - id: x
    variants: [{name: a, director: random}, {name: b, director: cmab}, {name: c, director: adaptive, weight: 1}]
`
