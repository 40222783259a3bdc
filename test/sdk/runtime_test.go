package sdk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"sync"
	"testing"
)

// driver is a running program that uses an SDK.
type driver interface {
	// call sends a command and returns its answer, both as JSON.
	call(command []byte) ([]byte, error)
	// stored returns all that the SDK has stored for a game, in no order.
	stored(g *game) (string, error)
	// plant stores a text for a game, as an earlier run would have.
	plant(g *game, name, text string) error
	kill()
}

// runtime is an SDK in one of the places that it runs.
type runtime struct {
	name  string
	tools []string
	start func() (driver, error)
	// platform is what it gives the device's player, and isDevice is set if every player gets that.
	platform string
	isDevice bool
}

var (
	system = strings.Replace(goruntime.GOOS, "darwin", "macos", 1)

	golang   = runtime{"Go", nil, program(func() ([]string, error) { return []string{os.Args[0]}, nil }), system, false}
	node     = runtime{"Node", []string{"npm", "node"}, program(nodeDriver), system, false}
	chromium = runtime{"Chromium", []string{"npm", browserName()}, openTab, "web", true}
	dotNet   = runtime{"DotNet", []string{"dotnet"}, program(csharpDriver("dotnet", "dotnet")), system, false}
	// These two run the Unity layer on a stand-in for the engine.
	unity = runtime{"Unity", []string{"dotnet", "mono"}, program(csharpDriver("unity", "mono")), "ios", true}
	webGL = runtime{"WebGL", []string{"dotnet"}, program(csharpDriver("webgl", "dotnet")), "web", true}

	runtimes = []runtime{golang, node, chromium, dotNet, unity, webGL}
)

func (r runtime) missingTool() error {
	for _, tool := range r.tools {
		if _, err := exec.LookPath(tool); err != nil {
			return err
		}
	}
	return nil
}

func (r runtime) require(t *testing.T) {
	t.Helper()
	switch err := r.missingTool(); {
	case err == nil:
	case os.Getenv("QUESTLOG_TEST_ALL_SDKS") != "":
		t.Fatal(err)
	default:
		t.Skipf("%v: `.ci/run sdk` installs it", err)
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

func csharpDriver(target, host string) func() ([]string, error) {
	return sync.OnceValues(func() ([]string, error) {
		dir := filepath.Join(work, target)
		_, err := run(".", "../../sdk/csharp/Tests~/build", target, dir)
		return []string{host, filepath.Join(dir, "Driver.exe")}, err
	})
}

// process is a driver that reads a command from each line of its input.
type process struct {
	cmd     *exec.Cmd
	in      io.Writer
	answers *bufio.Reader
}

func program(build func() ([]string, error)) func() (driver, error) {
	return func() (driver, error) {
		args, err := build()
		if err != nil {
			return nil, err
		}
		p := &process{cmd: command(".", args...)}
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

func (p *process) stored(g *game) (all string, err error) {
	files, err := filepath.Glob(filepath.Join(g.dir, "*"))
	for _, file := range files {
		data, _ := os.ReadFile(file) // a running driver may have removed it
		all += filepath.Base(file) + "\n" + string(data) + "\n"
	}
	return all, err
}

func (p *process) plant(g *game, name, text string) error {
	return os.WriteFile(filepath.Join(g.dir, name), []byte(text), 0o600)
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
