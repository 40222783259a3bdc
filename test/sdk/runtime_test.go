package sdk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// driver is a running program that uses an SDK.
type driver interface {
	// call sends a command and returns its answer, both as JSON.
	call(command []byte) ([]byte, error)
	// stored returns all that the SDK has stored, in no order.
	stored() (string, error)
	kill()
}

// runtime is an SDK in one of the places that it runs.
type runtime struct {
	name  string
	tools []string
	// start runs a driver whose queue is in dir.
	start func(dir string) (driver, error)
}

var (
	node     = runtime{"Node", []string{"npm", "node"}, program(nodeDriver)}
	chromium = runtime{"Chromium", []string{"npm", browserName()}, openTab}
	runtimes = []runtime{
		{"Go", nil, program(func() ([]string, error) { return []string{os.Args[0]}, nil })},
		node,
		chromium,
		{"DotNet", []string{"dotnet"}, program(csharpDriver("dotnet"))},
		{"Mono", []string{"dotnet", "mono"}, program(csharpDriver("mono"))},
	}
)

func (r runtime) require(t *testing.T) {
	t.Helper()
	for _, tool := range r.tools {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("QUESTLOG_TEST_ALL_SDKS") != "" {
			t.Fatal(err)
		} else if err != nil {
			t.Skipf("%s is not on PATH: `.ci/run sdk` installs it", tool)
		}
	}
}

// installed returns a folder in which the TypeScript SDK is installed from its packed tarball, beside the drivers.
var installed = sync.OnceValues(func() (string, error) {
	const source = "../../sdk/typescript"
	dir := filepath.Join(work, "js")
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(source, "node_modules")); err != nil {
		if _, err := run(source, "npm", "ci", "--no-audit", "--no-fund"); err != nil {
			return "", err
		}
	}
	tarball, err := run(source, "npm", "pack", "--silent", "--pack-destination", dir)
	if err == nil {
		_, err = run(dir, "npm", "install", "--offline", "--no-audit", "--no-fund", "--prefix", ".", "./"+tarball)
	}
	return dir, err
})

func nodeDriver() ([]string, error) {
	dir, err := installed()
	return []string{"node", filepath.Join(dir, "node.mjs")}, err
}

func csharpDriver(host string) func() ([]string, error) {
	return sync.OnceValues(func() ([]string, error) {
		dir := filepath.Join(work, host)
		_, err := run(".", "../../sdk/csharp/Tests~/build", host, dir)
		return []string{host, filepath.Join(dir, "Driver.exe")}, err
	})
}

// process is a driver that reads a command from each line of its input.
type process struct {
	dir     string
	cmd     *exec.Cmd
	in      io.Writer
	answers *bufio.Reader
}

func program(build func() ([]string, error)) func(dir string) (driver, error) {
	return func(dir string) (driver, error) {
		args, err := build()
		if err != nil {
			return nil, err
		}
		p := &process{dir: dir, cmd: command(".", args...)}
		p.cmd.Env, p.cmd.Stderr = append(p.cmd.Env, driverVariable+"=1"), os.Stderr
		in, inErr := p.cmd.StdinPipe()
		out, outErr := p.cmd.StdoutPipe()
		p.in, p.answers = in, bufio.NewReader(out)
		return p, errors.Join(inErr, outErr, p.cmd.Start())
	}
}

func (p *process) call(command []byte) ([]byte, error) {
	if _, err := fmt.Fprintf(p.in, "%s\n", command); err != nil {
		return nil, err
	}
	return p.answers.ReadBytes('\n')
}

func (p *process) stored() (all string, err error) {
	files, err := filepath.Glob(filepath.Join(p.dir, "*"))
	for _, file := range files {
		data, _ := os.ReadFile(file) // a running driver may have removed it
		all += filepath.Base(file) + "\n" + string(data) + "\n"
	}
	return all, err
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
